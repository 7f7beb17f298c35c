//! Sends the process's calls to cuBLAS through our replacements.
//!
//! A call to another library goes through a slot that the dynamic linker fills, so we write the
//! slots. No name of cuBLAS's is exported from here. The linker therefore finds each library, and
//! each version of a symbol, exactly as it would without us.
//!
//! Libraries that come later are met at the next call to `dlsym`, which we also divert. It comes in
//! time: the CUDA runtime inside cuBLAS must look up the driver before anything can be multiplied.
//! The same hook serves programs that look cuBLAS's functions up by name.

use super::functions;
use super::image::{self, Image, with_images};
use super::library::Library;
use super::route::{Caller, Route};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// What [`image::loads`] was when every image had been seen.
static SEEN: AtomicU64 = AtomicU64::new(0);
static HAS_TORCH: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// An allocator may call `dlsym` on our behalf.
    static IS_IN_HOOK: Cell<bool> = const { Cell::new(false) };
}

/// Whether some call of PyTorch's has been diverted.
pub fn has_torch() -> bool {
    HAS_TORCH.load(Ordering::Relaxed)
}

/// Diverts the calls of every image that has been loaded since the last time.
pub fn catch_up() {
    loop {
        let loads = image::loads();
        if loads == SEEN.load(Ordering::Acquire) {
            return;
        }
        // Another thread's library is listed before its slots are filled. This waits for it.
        // SAFETY: any bits are a `Dl_info`, and the address is only compared.
        unsafe { libc::dladdr(std::ptr::null(), &mut std::mem::zeroed()) };
        with_images(|images| {
            if image::loads() == loads {
                let new = (loads - SEEN.load(Ordering::Acquire)) as usize;
                images.iter().rev().take(new).for_each(|image| divert(image, images));
                SEEN.store(loads, Ordering::Release);
            }
        });
    }
}

fn divert(image: &Image<'_>, all: &[Image<'_>]) {
    let (dlsym, hook) = (real_dlsym(), dlsym_hook as *const () as usize);
    if image.contains(hook) {
        return;
    }
    // What the linker binds from now on, and what it has bound already.
    let mut dlsyms = image.exports("dlsym");
    let caller = Caller::of(image);
    for (name, slot) in image.imports() {
        if name == b"dlsym" {
            dlsyms.push(slot);
        } else if let Some(function) = functions::named(name)
            && let Some(caller) = caller
            && !function.is_replacement(slot.get())
            && let Some(route) = route(function.name, slot.get(), Some(image), caller, all)
            && let Some(replacement) = function.replacement(route)
        {
            // SAFETY: it takes the same arguments, and passes on what it does not do.
            unsafe { slot.set(replacement) };
            HAS_TORCH
                .fetch_or(caller == Caller::Torch && slot.get() == replacement, Ordering::Relaxed);
        }
    }
    for word in dlsyms.iter().filter(|word| word.get() == dlsym) {
        // SAFETY: as above.
        unsafe { word.set(hook) };
    }
}

/// The route for calls to `name` that now go to `target`, if it is known which library they reach.
fn route(
    name: &str,
    target: usize,
    importer: Option<&Image<'_>>,
    caller: Caller,
    all: &[Image<'_>],
) -> Option<Route> {
    let holder = all.iter().find(|image| image.contains(target))?;
    let home = if Library::is_home_of(holder, name) {
        holder
    } else {
        let is_wanted = |image: &&Image<'_>| {
            Library::is_home_of(image, name)
                && importer.is_some_and(|it| it.needs(image))
                && image.export(name).is_some()
        };
        all.iter().find(is_wanted)?
    };
    // A slot that is not yet bound leads to the importer's own stub. Any other leads to the library, or
    // to somebody's wrapper of it.
    let is_unbound = importer.is_some_and(|importer| importer.contains(target));
    let original = if is_unbound { home.export(name)? } else { target };
    Some(Route { original, caller, library: Library::of(home) })
}

/// Our own slot is never diverted.
fn real_dlsym() -> usize {
    libc::dlsym as *const () as usize
}

/// Comes back in two registers.
#[repr(C)]
struct Answer {
    /// What `dlsym` is to return, or 0 if the real one is to decide.
    found: usize,
    real_dlsym: usize,
}

unsafe extern "C" fn before_dlsym(handle: *mut c_void, name: *const c_char) -> Answer {
    let mut found = None;
    if !IS_IN_HOOK.replace(true) {
        catch_up();
        // SAFETY: these are the arguments of a call to `dlsym`.
        found = unsafe { look_up(handle, name) };
        IS_IN_HOOK.set(false);
    }
    Answer { found: found.unwrap_or(0), real_dlsym: real_dlsym() }
}

/// # Safety
/// As for `dlsym`.
unsafe fn look_up(handle: *mut c_void, name: *const c_char) -> Option<usize> {
    // A wrapper asks for the next definition. It has been given the call by us, if we did not want it.
    if handle == libc::RTLD_NEXT {
        return None;
    }
    // SAFETY: the caller's promise.
    let function = functions::named(unsafe { CStr::from_ptr(name) }.to_bytes())?;
    // SAFETY: as above.
    let target = unsafe { libc::dlsym(handle, name) }.addr();
    function.replacement(with_images(|all| route(function.name, target, None, Caller::Other, all))?)
}

/// What `dlsym` finds depends on who calls it, which it tells by its return address. So this jumps
/// to it, with the stack as the caller left it.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn dlsym_hook() {
    std::arch::naked_asm!(
        "endbr64; push rdi; push rsi; push rax",
        "call {}",
        "pop rsi; pop rsi; pop rdi",
        "test rax, rax; jz 2f; ret",
        "2: jmp rdx",
        sym before_dlsym,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn dlsym_hook() {
    std::arch::naked_asm!(
        "stp x29, x30, [sp, #-32]!; stp x0, x1, [sp, #16]",
        "bl {}",
        "mov x17, x0; mov x16, x1",
        "ldp x0, x1, [sp, #16]; ldp x29, x30, [sp], #32",
        "cbz x17, 2f; mov x0, x17; ret",
        "2: br x16",
        sym before_dlsym,
    )
}
