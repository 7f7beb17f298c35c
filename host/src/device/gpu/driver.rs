//! Starts the driver, and turns its result codes into errors.

use super::library::{LAST_FAILURE, LIBRARY_NAME, NO_DEVICE, NOT_SUPPORTED, as_ours, load};
use super::symbols::{cuGetErrorName, cuGetErrorString};
use crate::error::invalid;
use crate::{DriverError, Error, Result};
use cust::sys::CUresult;
use std::ffi::{CStr, c_char};
use std::fmt::Display;

const OUT_OF_MEMORY: i32 = 2;
const STUB_LIBRARY: i32 = 34;
const NOT_READY: i32 = 600;
fn no_device() -> Error {
    let cause = "the NVIDIA driver sees none; check `nvidia-smi` and CUDA_VISIBLE_DEVICES";
    Error::NoGpu(cause.to_owned())
}

/// Opens and starts the driver.
fn init() -> Result<()> {
    load()?;
    with_cust(|| cust::init(cust::CudaFlags::empty())).0.ok_or_else(|| match LAST_FAILURE.get().1 {
        NO_DEVICE => no_device(),
        STUB_LIBRARY => Error::NoGpu(format!(
            "the {LIBRARY_NAME} on the library path is the toolkit's stub; install the NVIDIA driver"
        )),
        _ => failure("starting the CUDA driver").into(),
    })
}

/// The outcome of a call through cust, whose failure has been recorded.
pub(super) struct FromCust<T>(Option<T>);

pub(super) fn with_cust<T>(call: impl FnOnce() -> cust::error::CudaResult<T>) -> FromCust<T> {
    FromCust(as_ours(call).ok())
}

/// Whether the work that a query asked about has finished.
pub(super) fn has_finished(answer: CUresult) -> Result<bool> {
    if answer as i32 == NOT_READY {
        Ok(false)
    } else {
        answer.check("polling the GPU").map(|()| true)
    }
}

/// Gives the outcome of a driver call, made directly or through cust, the operation's name.
pub(crate) trait Check<T>: Sized {
    fn succeeded(self) -> Option<T>;

    fn check(self, operation: impl Display) -> Result<T> {
        self.succeeded().ok_or_else(|| failure(operation).into())
    }

    /// As `check`, for a call that allocates `requested` bytes on the current device.
    fn check_allocation(self, operation: &'static str, requested: u64) -> Result<T> {
        self.succeeded().ok_or_else(|| match failure(operation) {
            error if error.code == OUT_OF_MEMORY => {
                let free = with_cust(cust::memory::mem_get_info).0.map(|(free, _)| free as u64);
                Error::OutOfMemory { operation, requested, free }
            }
            error => error.into(),
        })
    }
}

impl Check<()> for CUresult {
    fn succeeded(self) -> Option<()> {
        (self == Self::CUDA_SUCCESS).then_some(())
    }
}

impl<T> Check<T> for FromCust<T> {
    fn succeeded(self) -> Option<T> {
        self.0
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(Box::new(error))
    }
}

/// Describes this thread's latest failed call.
#[cold]
pub(super) fn failure(operation: impl Display) -> DriverError {
    let (function, code) = LAST_FAILURE.get();
    let words = |ask: unsafe fn(i32, *mut *const c_char) -> CUresult| {
        let mut text = std::ptr::null();
        // SAFETY: the driver takes any code, and on success points `text` at a static string.
        unsafe { ask(code, &mut text).succeeded().map(|()| CStr::from_ptr(text).to_string_lossy()) }
    };
    let text = match (words(cuGetErrorName), words(cuGetErrorString)) {
        (Some(name), Some(text)) => format!("{name}: {text}"),
        _ => "the driver has no text for it".to_owned(),
    };
    let operation = operation.to_string();
    DriverError { operation, function, code, text, remedy: remedy(code), log: String::new() }
}

fn remedy(code: i32) -> &'static str {
    match code {
        1 => "check the sizes, addresses and launch geometry",
        OUT_OF_MEMORY => "free some device memory or use smaller operands",
        3 | 4 => "CUDA cannot be used after a fork, or while the process exits",
        46 | 216 => "another process holds the GPU; see its compute mode in `nvidia-smi`",
        201 | 400 | 709 => "check that the stream and its context still exist",
        209 | 218 => "check that the PTX is valid and that its target suits this GPU",
        221 => "install the driver's libnvidia-ptxjitcompiler",
        222 => "the PTX is newer than the driver: update the NVIDIA driver",
        223 => "unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT",
        NOT_SUPPORTED => "update the NVIDIA driver",
        700 | 710 | 714..=719 => {
            "a kernel faulted, here or earlier, and the GPU stays unusable until the process \
             restarts; run the kernel on the simulator to find the line"
        }
        701 => "use fewer threads a block",
        702 => "the display's watchdog stopped a kernel; use smaller operands or another GPU",
        802 => "start nvidia-fabricmanager",
        803 | 804 => "the driver's library and kernel module differ; reboot or reinstall it",
        900..=910 => "this cannot be done while a CUDA graph is being captured",
        _ => "check `nvidia-smi` and `warpline doctor`",
    }
}

/// The first driver that gives streams and contexts ids, and that compiles PTX for Hopper.
const OLDEST_DRIVER: (u32, u32) = (12, 0);

/// The newest version of CUDA that the driver supports.
pub(crate) fn driver_version() -> Result<(u32, u32)> {
    load()?;
    let version = with_cust(cust::CudaApiVersion::get).check("reading the driver's version")?;
    Ok((version.major() as u32, version.minor() as u32))
}

pub(super) fn start() -> Result<()> {
    init()?;
    match driver_version()? {
        (major, minor) if (major, minor) < OLDEST_DRIVER => Err(Error::Unsupported(format!(
            "the NVIDIA driver supports CUDA {major}.{minor}, and 12.0 is needed; \
             update it to release 525 or later"
        ))),
        _ => Ok(()),
    }
}

/// How many GPUs there are: at least one.
pub(crate) fn count() -> Result<u32> {
    start()?;
    match with_cust(cust::device::Device::num_devices).check("counting the GPUs")? {
        0 => Err(no_device()),
        count => Ok(count),
    }
}

pub(super) fn find(ordinal: u32) -> Result<cust::device::Device> {
    let count = count()?;
    if ordinal >= count {
        return Err(invalid!("there is no gpu:{ordinal}; the last is gpu:{}", count - 1));
    }
    with_cust(|| cust::device::Device::get_device(ordinal)).check("finding the GPU")
}
