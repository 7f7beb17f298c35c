//! Where work runs: a GPU, the simulator or the CPU.

pub(crate) mod execute;
pub(crate) mod gpu;
pub(crate) mod simulator;

pub use simulator::SimOptions;

use crate::error::invalid;
use crate::launch::Hardware;
use crate::{Error, Options, Result};
use execute::Executor;
use gpu::Gpu;
use simulator::Simulator;
use std::ffi::c_void;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A GPU, the simulator or the CPU, behind the same calls.
///
/// A device runs its work in the order that it was given. Clones share that order, and their
/// arrays; any thread may use one.
#[derive(Clone)]
pub struct Device(Arc<(Backend, DeviceInfo)>);

pub(crate) enum Backend {
    Gpu(Gpu),
    Sim(Simulator),
    Cpu,
}

/// What a [`Device`] is. Figures that do not apply to the CPU are zero there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Which of the three it is.
    pub kind: DeviceKind,
    /// The `N` of `gpu:N`.
    pub ordinal: u32,
    /// Its name, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// Its compute capability, major and minor.
    pub capability: (u32, u32),
    /// How many multiprocessors it has.
    pub multiprocessors: u32,
    /// The size of its memory.
    pub memory_bytes: u64,
}

/// The kinds of [`Device`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// An NVIDIA GPU.
    Gpu,
    /// The simulator, which runs the same PTX and checks every access.
    Sim,
    /// The host's processor.
    Cpu,
}

impl Device {
    /// The first GPU, or the CPU if there is none. A GPU that is present but failing is an error.
    pub fn auto() -> Result<Self> {
        match Self::gpu(0) {
            Err(Error::NoGpu(_)) => Ok(Self::cpu()),
            result => result,
        }
    }

    /// The GPU with this number, counted from 0 as CUDA does.
    pub fn gpu(ordinal: u32) -> Result<Self> {
        let (gpu, info) = Gpu::open(ordinal)?;
        Ok(Self(Arc::new((Backend::Gpu(gpu), info))))
    }

    /// The simulator, planning as for an H100. A fault in a kernel is an [`Error::Finding`].
    pub fn sim() -> Self {
        Self::sim_with(SimOptions::new())
    }

    /// The simulator, planning as for another GPU.
    pub fn sim_with(options: SimOptions) -> Self {
        let (simulator, info) = Simulator::new(options);
        Self(Arc::new((Backend::Sim(simulator), info)))
    }

    /// The host's processor.
    pub fn cpu() -> Self {
        let info = DeviceInfo {
            kind: DeviceKind::Cpu,
            ordinal: 0,
            name: "CPU".to_owned(),
            capability: (0, 0),
            multiprocessors: 0,
            memory_bytes: 0,
        };
        Self(Arc::new((Backend::Cpu, info)))
    }

    /// How many GPUs there are. If there are none, [`Error::NoGpu`] says why.
    pub fn gpu_count() -> Result<u32> {
        gpu::count()
    }

    /// The newest version of CUDA that the NVIDIA driver supports, major and minor.
    pub fn driver_version() -> Result<(u32, u32)> {
        gpu::driver_version()
    }

    /// What this device is.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.1
    }

    /// The bytes of device memory that are free now. The CPU has none of its own.
    pub fn free_memory(&self) -> Result<u64> {
        match self.backend() {
            Backend::Gpu(gpu) => gpu.free_memory(),
            Backend::Sim(simulator) => Ok(simulator.free_memory()),
            Backend::Cpu => Ok(0),
        }
    }

    /// Waits for all queued work, and reports any fault in it.
    pub fn wait(&self) -> Result<()> {
        match self.backend() {
            Backend::Gpu(gpu) => gpu.wait(),
            Backend::Sim(_) | Backend::Cpu => Ok(()),
        }
    }

    /// Times what `work` queues, and waits for it: by CUDA events on a GPU, by the clock on the
    /// CPU. The simulator refuses: it measures no time, though each launch's report predicts one.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        match self.backend() {
            Backend::Gpu(gpu) => gpu.time(work),
            Backend::Sim(_) => Err(Error::Unsupported(
                "the simulator measures no time; its reports have predictions".to_owned(),
            )),
            Backend::Cpu => {
                let start = Instant::now();
                work().map(|()| start.elapsed())
            }
        }
    }

    /// A GPU's `CUstream`, so that other CUDA libraries can queue work in order with ours.
    /// Null on other devices.
    pub fn raw_stream(&self) -> *mut c_void {
        match self.backend() {
            Backend::Gpu(gpu) => gpu.raw_stream(),
            _ => std::ptr::null_mut(),
        }
    }

    /// A GPU's `CUcontext`: its primary context. Null on other devices.
    pub fn raw_context(&self) -> *mut c_void {
        match self.backend() {
            Backend::Gpu(gpu) => gpu.raw_context(),
            _ => std::ptr::null_mut(),
        }
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.0.0
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// What the chooser may know. The CPU runs no plans, and has none.
    pub(crate) fn hardware(&self) -> Option<&Hardware> {
        match self.backend() {
            Backend::Gpu(gpu) => Some(gpu.hardware()),
            Backend::Sim(simulator) => Some(simulator.hardware()),
            Backend::Cpu => None,
        }
    }

    /// The device memory that a call on host operands may take.
    pub(crate) fn memory_budget(&self, options: &Options<'_>) -> Result<u64> {
        let free = self.free_memory()?;
        // A GPU rounds each allocation up, and needs room for the kernels' code.
        let reserve = if let Backend::Gpu(_) = self.backend() { free / 16 } else { 0 };
        Ok((free - reserve).min(options.memory_cap.unwrap_or(u64::MAX)))
    }

    pub(crate) fn with_executor<T>(
        &self,
        work: impl FnOnce(&dyn Executor) -> Result<T>,
    ) -> Result<T> {
        match self.backend() {
            Backend::Gpu(gpu) => gpu.with_executor(work),
            Backend::Sim(simulator) => work(simulator),
            Backend::Cpu => Err(cpu_runs_no_ptx()),
        }
    }
}

pub(crate) fn too_little_memory(requested: u64, budget: u64) -> Error {
    let operation = "fitting the smallest part of the work into the device's memory or its cap";
    Error::OutOfMemory { operation, requested, free: Some(budget) }
}

pub(crate) fn cpu_runs_no_ptx() -> Error {
    Error::Unsupported("the cpu device cannot run PTX; use a GPU or `sim`".to_owned())
}

/// Opens `auto`, `gpu`, `gpu:N`, `sim` or `cpu`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Self::auto(),
            "gpu" => Self::gpu(0),
            "sim" => Ok(Self::sim()),
            "cpu" => Ok(Self::cpu()),
            _ => match name.strip_prefix("gpu:").map(str::parse) {
                Some(Ok(ordinal)) => Self::gpu(ordinal),
                _ => Err(invalid!("{name:?} is not a device; use auto, gpu, gpu:N, sim or cpu")),
            },
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeviceInfo { kind, ordinal, name, .. } = self.info();
        match kind {
            DeviceKind::Gpu => write!(f, "gpu:{ordinal} ({name})"),
            DeviceKind::Sim => f.write_str("sim"),
            DeviceKind::Cpu => f.write_str("cpu"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(self.info()).finish()
    }
}

/// Locks even after a panic in a caller's progress callback, which leaves our data whole.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
