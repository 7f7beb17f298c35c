//! Takes PyTorch's FP32 attention where it calls the kernels that it has chosen.
//!
//! [`fused`] stands in for its fused kernels, beneath autograd and compiled graphs. [`unfused`] has
//! the calls for which it would write out the scores. A call that is declined goes on with its own
//! arguments, a few instructions later.

mod aten;
mod fused;
mod imports;
#[cfg(target_arch = "x86_64")]
mod unfused;

use aten::{Aten, Device, Tensor};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};
use warpline::attention::gain::{self, Work};
use warpline::cublas;

const ROUTINE: &str = "attention";

static ATEN: OnceLock<Aten> = OnceLock::new();
/// For tests with no GPU: the CPU's tensors are taken in place of a GPU's, and worked on here.
static STAND_IN: RwLock<Option<warpline::Device>> = RwLock::new(None);

/// Why a call is left to PyTorch.
#[derive(Clone, Copy)]
enum Declined {
    /// The switch is off, or it is not FP32 on a GPU. It is not counted.
    Foreign,
    Pinned,
    Small,
    NoGain,
    Unsupported,
    OutOfMemory,
    Error,
}

impl Declined {
    fn count(self) {
        let reason = match self {
            Self::Foreign => return,
            Self::Pinned => "attention-pinned",
            Self::Small => "attention-small",
            Self::NoGain => "attention-no-gain",
            Self::Unsupported => "attention-unsupported",
            Self::OutOfMemory => "attention-out-of-memory",
            Self::Error => "attention-error",
        };
        cublas::count_left(ROUTINE, reason);
    }
}

impl Aten {
    /// In a function that PyTorch calls, which it does only once this has been found.
    fn found() -> &'static Self {
        ATEN.get().expect("attention has been routed")
    }

    /// The device of a call's queries, if it may be ours.
    fn admit(&self, q: &Tensor) -> Result<Device, Declined> {
        if !cublas::is_on_for_torch() {
            return Err(Declined::Foreign);
        }
        let served = if stand_in().is_some() { self.cpu } else { self.cuda };
        let device = self.device_of_floats(q).filter(|device| device.0 == served);
        let device = device.ok_or(Declined::Foreign)?;
        if self.is_backend_pinned() { Err(Declined::Pinned) } else { Ok(device) }
    }

    /// Whether to take a call with these queries. It never depends on timing or on earlier calls.
    fn weigh(&self, work: Work, q: &Tensor, device: Device) -> Result<(), Declined> {
        if work.width.max(work.value_width) > gain::MAX_WIDTH.into() {
            Err(Declined::Unsupported)
        } else if cublas::is_forced() {
            Ok(())
        } else if !work.gains() {
            Err(Declined::Small)
        } else if self.suits(q, device).ok_or(Declined::Error)? {
            Ok(())
        } else {
            Err(Declined::NoGain)
        }
    }

    fn suits(&self, q: &Tensor, device: Device) -> Option<bool> {
        static KNOWN: Mutex<Vec<(Device, bool)>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().ok()?;
        if let Some(&(_, suits)) = known.iter().find(|(its, _)| *its == device) {
            return Some(suits);
        }
        let suits = stand_in().is_some() || {
            let (address, stream) = (self.address(q)?, self.current_stream(device)?);
            // SAFETY: the stream is PyTorch's.
            unsafe { gain::suits_the_gpu(address, stream) }.ok()?
        };
        known.push((device, suits));
        Some(suits)
    }
}

fn stand_in() -> Option<warpline::Device> {
    STAND_IN.read().unwrap_or_else(PoisonError::into_inner).clone()
}

pub fn count_taken(kernel: &'static str) {
    cublas::count_taken(ROUTINE, kernel, false);
}

/// From now on PyTorch's attention follows the switch, and what it would not fuse goes on to the
/// dispatch keys `detour`.
#[pyfunction]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn route_attention(detour: u64) -> PyResult<()> {
    let route = || {
        let aten = Aten::find()?;
        ATEN.get_or_init(|| aten);
        fused::divert()?;
        #[cfg(target_arch = "x86_64")]
        unfused::divert(detour)?;
        Ok::<_, String>(())
    };
    route().map_err(PyRuntimeError::new_err)
}

/// Counts a call that took the detour, and that Python then declined.
#[pyfunction]
pub fn decline_attention() {
    Declined::Unsupported.count();
}

/// Has the device of this name take the CPU's tensors as if they were a GPU's, or ends that.
#[pyfunction]
pub fn rehearse_attention(device: Option<&str>) -> PyResult<()> {
    let device = device.map(str::parse).transpose().map_err(crate::exception)?;
    *STAND_IN.write().unwrap_or_else(PoisonError::into_inner) = device;
    Ok(())
}
