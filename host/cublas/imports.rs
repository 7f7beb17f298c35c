//! For other stand-ins than that for cuBLAS: one library's functions and imports, by name.

use super::image::with_images;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The function that some loaded library exports as `name`.
///
/// # Safety
/// `F` is that function's type.
pub unsafe fn find_function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise.
    with_images(|all| all.iter().find_map(|image| unsafe { image.function(name) }))
}

/// Sends the loaded `library`'s calls of `name` to `replacement` for good, having stored where they
/// went in `original`. False if it makes no such calls.
///
/// # Safety
/// `replacement` is a function of the same type, which lasts as long as the process.
pub unsafe fn divert_import(
    library: &str,
    name: &str,
    replacement: usize,
    original: &AtomicUsize,
) -> bool {
    let diverted = with_images(|all| {
        let image = all.iter().find(|image| image.name() == library.as_bytes())?;
        let (_, slot) = image.imports().find(|(its_name, _)| *its_name == name.as_bytes())?;
        if slot.get() != replacement {
            // A slot that is not yet bound leads to a stub, which would fill it in again.
            let look_up = || all.iter().find_map(|image| image.export(name));
            let target = if image.contains(slot.get()) { look_up()? } else { slot.get() };
            original.store(target, Ordering::Release);
            // SAFETY: the caller's promise.
            unsafe { slot.set(replacement) };
        }
        Some(slot.get() == replacement)
    });
    diverted == Some(true)
}
