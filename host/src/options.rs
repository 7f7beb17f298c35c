//! What a caller may ask for, beyond the operands.

use crate::Result;
use crate::error::invalid;
use crate::launch::ALIGNMENT;
use std::fmt;

/// The most scratch that one call takes, and that a GPU's pool keeps while it is idle.
pub(crate) const MOST_SCRATCH_BYTES: u64 = 2 << 30;

/// How a product's sums may be formed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// The fastest kernel that is as accurate as FP32 on the given input.
    #[default]
    Auto,
    /// Each output is one chain of FP32 fused multiply-adds in order of k, so every device gives
    /// the same bits.
    Ordered,
}

/// The settings of one call. The defaults suit most.
///
/// ```
/// use warpline::{Options, Precision};
/// let options = Options::new().precision(Precision::Ordered).memory_cap(256 << 20);
/// ```
#[derive(Clone, Copy, Default)]
#[must_use]
pub struct Options<'a> {
    pub(crate) kernel: Option<&'a str>,
    pub(crate) precision: Precision,
    pub(crate) block: Option<[u32; 2]>,
    pub(crate) memory_cap: Option<u64>,
    /// Its address and its length in bytes.
    pub(crate) workspace: Option<(u64, u64)>,
    pub(crate) check_fallback: bool,
    progress: Option<&'a (dyn Fn(f64) + Sync)>,
    stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl<'a> Options<'a> {
    /// The defaults: the library picks the kernel, under [`Precision::Auto`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the [`Kernel`](crate::Kernel) of this name.
    pub fn kernel(self, name: &'a str) -> Self {
        Self { kernel: Some(name), ..self }
    }

    /// Sets how a product's sums may be formed. Add is always exact.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Sets the threads of a block, for a kernel that allows it. For add, `y` is 1.
    pub fn block(self, x: u32, y: u32) -> Self {
        Self { block: Some([x, y]), ..self }
    }

    /// Limits the device memory that the call itself takes: scratch, and the copies of operands
    /// in host memory, which are then worked on a part at a time.
    pub fn memory_cap(self, bytes: u64) -> Self {
        Self { memory_cap: Some(bytes), ..self }
    }

    /// Has a call take its scratch from these `bytes` at a 256-byte aligned device `address`,
    /// and allocate none. [`Choice::scratch_bytes`](crate::Choice::scratch_bytes) or
    /// [`raw::scratch_bytes`](crate::raw::scratch_bytes) says how many it wants.
    ///
    /// # Safety
    /// For each call with these options, the memory is on the call's device and apart from the
    /// operands, and nothing else uses or frees it until the work is done. Later calls on the same
    /// stream may use it.
    pub unsafe fn workspace(self, address: u64, bytes: u64) -> Self {
        Self { workspace: Some((address, bytes)), ..self }
    }

    /// Fills in [`Report::fell_back`](crate::Report::fell_back). A call to a guarded kernel then
    /// waits for the GPU.
    pub fn check_fallback(self, check: bool) -> Self {
        Self { check_fallback: check, ..self }
    }

    /// Has long work call `progress` now and then, from any thread, with the fraction done.
    /// It must not use the device.
    pub fn progress(self, progress: &'a (dyn Fn(f64) + Sync)) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Has long work on the CPU call `stop` often, from each of its threads, and end with
    /// [`Error::Stopped`](crate::Error::Stopped) once it is true.
    pub fn stop_when(self, stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { stop: Some(stop), ..self }
    }

    pub(crate) fn check_stop(&self) -> Result<()> {
        if self.stop.is_some_and(|stop| stop()) { Err(crate::Error::Stopped) } else { Ok(()) }
    }

    pub(crate) fn tell(&self, fraction: f64) {
        if let Some(progress) = self.progress {
            progress(fraction);
        }
    }
}

pub(crate) fn check_workspace(address: u64, bytes: u64) -> Result<()> {
    if bytes > 0 && (address == 0 || !address.is_multiple_of(ALIGNMENT)) {
        return Err(invalid!(
            "the workspace ({address:#x}) is null or not aligned to {ALIGNMENT} bytes"
        ));
    }
    Ok(())
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("kernel", &self.kernel)
            .field("precision", &self.precision)
            .field("block", &self.block)
            .field("memory_cap", &self.memory_cap)
            .field("workspace", &self.workspace)
            .field("check_fallback", &self.check_fallback)
            .finish_non_exhaustive()
    }
}
