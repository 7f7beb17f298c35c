//! Opens the driver's library on first use, so that programs start on machines without it.

use crate::{Error, Result};
use cust::sys::CUresult;
use libloading::Library;
use std::cell::Cell;
use std::sync::LazyLock;

pub(super) const LIBRARY_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub(super) const NO_DEVICE: i32 = 100;
pub(super) const NOT_SUPPORTED: i32 = 801;

static LIBRARY: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    // SAFETY: the driver's initialisers are sound to run at any time, from any thread.
    unsafe { Library::new(LIBRARY_NAME) }.map_err(|error| error.to_string())
});

thread_local! {
    /// The function that failed last on this thread, and its true code, which cust cannot hold.
    pub(super) static LAST_FAILURE: Cell<(&'static str, i32)> = const { Cell::new(("cust", 999)) };
    static CALLING_CUST: Cell<bool> = const { Cell::new(false) };
}

/// Opens the driver's library.
pub(super) fn load() -> Result<()> {
    LIBRARY.as_ref().map(drop).map_err(|cause| {
        if cfg!(target_os = "macos") {
            return Error::NoGpu("NVIDIA makes no driver for macOS".to_owned());
        }
        Error::NoGpu(format!(
            "the NVIDIA driver could not be loaded ({cause}); install it to use a GPU"
        ))
    })
}

/// The driver's function of this name, if it has one.
///
/// # Safety
/// `F` is that function's type.
pub(super) unsafe fn look_up<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    unsafe { LIBRARY.as_ref().ok()?.get::<F>(name.as_bytes()).ok().map(|symbol| *symbol) }
}

/// The function that a program linked to the driver would call, which may be a preloaded one.
///
/// # Safety
/// `F` is that function's type.
#[cfg(target_os = "linux")]
pub(super) unsafe fn look_up_as_linked<F: Copy>(name: &str) -> Option<F> {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};
    // SAFETY: as for `LIBRARY` and `look_up`. Our own definition is hidden, and so is not found.
    unsafe {
        // A preloaded function looks for the driver's among the global names.
        std::mem::forget(Library::open(Some(LIBRARY_NAME), RTLD_GLOBAL | RTLD_LAZY).ok());
        let global = Library::this().get::<F>(name.as_bytes()).map(|symbol| *symbol);
        global.ok().or_else(|| look_up(name))
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) use look_up as look_up_as_linked;

/// The code for a call to a function that was not found.
pub(super) fn missing_function() -> i32 {
    if LIBRARY.is_ok() { NOT_SUPPORTED } else { NO_DEVICE }
}

/// Runs `work`, whose calls through cust are this library's and not the program's.
pub(super) fn as_ours<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            CALLING_CUST.set(self.0);
        }
    }
    let _restore = Restore(CALLING_CUST.replace(true));
    work()
}

pub(super) fn is_calling_cust() -> bool {
    CALLING_CUST.get()
}

/// Remembers a failure of `function`, and returns a code that cust's closed enum can hold.
#[inline]
pub(super) fn record(function: &'static str, code: i32) -> CUresult {
    if code == 0 {
        return CUresult::CUDA_SUCCESS;
    }
    LAST_FAILURE.set((function, code));
    match code {
        1..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600 => {}
        700..=705 | 708..=720 | 800..=809 | 900..=911 => {}
        _ => return CUresult::CUDA_ERROR_UNKNOWN,
    }
    // SAFETY: the enum is `repr(i32)`, and these are its discriminants as of CUDA 11.4.
    unsafe { std::mem::transmute::<i32, CUresult>(code) }
}
