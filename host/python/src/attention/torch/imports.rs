//! PyTorch's functions, by name.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};
use warpline::cublas::{divert_import, find_function};

/// # Safety
/// `F` is the type of the function called `name`, or a pointer to the data.
pub unsafe fn function<F: Copy>(name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    unsafe { find_function(name) }.ok_or_else(|| format!("it lacks {name}"))
}

/// A function of type `F` that one of its libraries calls through an import table.
pub struct Import<F> {
    library: &'static str,
    name: &'static str,
    original: AtomicUsize,
    kind: PhantomData<F>,
}

impl<F: Copy> Import<F> {
    /// # Safety
    /// `F` is the type of the function called `name`.
    pub const unsafe fn new(library: &'static str, name: &'static str) -> Self {
        Self { library, name, original: AtomicUsize::new(0), kind: PhantomData }
    }

    /// Sends the library's calls to `replacement`, for good.
    pub fn divert(&self, replacement: F) -> Result<(), String> {
        let Self { library, name, original, .. } = self;
        // SAFETY: `F` is the function's type, and the package is never unloaded.
        let is_diverted = unsafe {
            divert_import(library, name, std::mem::transmute_copy(&replacement), original)
        };
        if is_diverted { Ok(()) } else { Err(format!("{library} does not import {name}")) }
    }

    /// Where the calls went.
    ///
    /// # Safety
    /// They have been diverted.
    pub unsafe fn original(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.original.load(Ordering::Acquire)) }
    }
}
