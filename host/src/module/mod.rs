//! Kernels of the caller's own, launched by name with their arguments checked against the PTX.

mod arg;
#[doc(hidden)]
pub mod lent;
mod outline;
mod writes;

pub use arg::Arg;

use crate::device::{Backend, cpu_runs_no_ptx, gpu, lock};
use crate::error::invalid;
use crate::launch::fit;
use crate::{Device, Error, Geometry, Result, SimLaunch};
use bytemuck::Pod;
use sim::ParameterKind;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// PTX loaded on a GPU or the simulator, by [`Device::load_ptx`].
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    text: String,
    /// What the host has put in each variable, for [`Call::explain`](crate::Call).
    settings: Mutex<BTreeMap<String, Vec<u8>>>,
    /// On a GPU, only the kernels' headers.
    parsed: sim::Module,
    on_gpu: Option<gpu::Module>,
    /// Whether it has run on a stream other than its device's.
    has_strayed: AtomicBool,
    device: Device,
}

/// One kernel of a [`Module`], which it keeps loaded.
pub struct Function {
    // Dropped first, so that the wait in `Loaded::drop` comes before the unloading.
    on_gpu: Option<gpu::Function>,
    entry: sim::Entry,
    module: Module,
}

impl Device {
    /// Loads PTX from any compiler. If a GPU refuses it, the error holds the driver's log.
    pub fn load_ptx(&self, ptx: &str) -> Result<Module> {
        let (on_gpu, parsed) = match self.backend() {
            Backend::Gpu(gpu) => (Some(gpu.load(ptx)?), sim::Module::parse(&outline::of(ptx))?),
            Backend::Sim(_) => (None, sim::Module::parse(ptx)?),
            Backend::Cpu => return Err(cpu_runs_no_ptx()),
        };
        Ok(Module(Arc::new(Loaded {
            text: ptx.to_owned(),
            settings: Mutex::default(),
            parsed,
            on_gpu,
            has_strayed: false.into(),
            device: self.clone(),
        })))
    }
}

impl Module {
    /// The kernel of this name. If there is none, the error lists those that there are.
    pub fn function(&self, name: &str) -> Result<Function> {
        let entry = self.0.parsed.entry(name)?.clone();
        let on_gpu = match (self.0.device.backend(), &self.0.on_gpu) {
            (Backend::Gpu(gpu), Some(module)) => Some(gpu.function(module, name)?),
            _ => None,
        };
        Ok(Function { on_gpu, entry, module: self.clone() })
    }

    /// Overwrites the start of a variable in constant or global memory, after the work that is
    /// queued: CUDA C's `cudaMemcpyToSymbol`.
    pub fn set_variable<T: Pod>(&self, name: &str, values: &[T]) -> Result<()> {
        let (Loaded { parsed, on_gpu, has_strayed, device, .. }, bytes) =
            (&*self.0, bytemuck::cast_slice(values));
        let absent = |known: String| {
            let len = bytes.len();
            invalid!("the module has no variable `{name}` with room for {len} bytes{known}")
        };
        match (device.backend(), on_gpu) {
            (Backend::Gpu(gpu), Some(module)) => {
                let found = gpu.variable(module, name)?.filter(|&(_, size)| size >= bytes.len());
                let (address, _) = found.ok_or_else(|| absent(String::new()))?;
                if has_strayed.load(Ordering::Relaxed) {
                    gpu.wait_for_all()?;
                }
                // SAFETY: the variable is at least as long as `bytes`.
                unsafe { gpu.write(address, bytes) }?;
            }
            (Backend::Sim(simulator), _) => {
                if !parsed.variables().any(|it| it.name == name && it.size >= bytes.len()) {
                    let known = parsed.variables().filter(|it| !it.name.contains('$'));
                    let known = known.map(|it| format!("`{}` of {} bytes", it.name, it.size));
                    return Err(absent(format!("; it has [{}]", Vec::from_iter(known).join(", "))));
                }
                simulator.write_variable(parsed, name, bytes)?;
            }
            _ => return Err(cpu_runs_no_ptx()),
        }
        let mut settings = lock(&self.0.settings);
        let setting = settings.entry(name.to_owned()).or_default();
        setting.splice(..bytes.len().min(setting.len()), bytes.iter().copied());
        Ok(())
    }

    pub(crate) fn settings(&self) -> BTreeMap<String, Vec<u8>> {
        lock(&self.0.settings).clone()
    }

    pub(crate) fn text(&self) -> &str {
        &self.0.text
    }

    pub(crate) fn device(&self) -> &Device {
        &self.0.device
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // Queued work may still be running this code.
        let _ = self.device.wait();
    }
}

impl Function {
    /// Queues the kernel, once the number, sizes and kinds of `args` fit its parameters.
    /// The simulator runs it at once, and returns its counters and what it printed; a GPU prints
    /// at the next [`Device::wait`].
    ///
    /// # Safety
    /// On a GPU, the kernel must stay within the memory that it is given, write only through
    /// [`Arg::pointer_mut`] and [`Arg::slice_mut`] arguments, and be free of races.
    /// On the simulator every launch is safe.
    pub unsafe fn launch(&self, geometry: Geometry, args: &[Arg<'_>]) -> Result<Option<SimLaunch>> {
        // SAFETY: the caller's promise.
        unsafe { self.run(geometry, args) }?.map(SimLaunch::unless_faulty).transpose()
    }

    /// Queues the kernel on another library's `stream`, where a CUDA graph may capture it. The stream
    /// is in the primary context of this GPU, as those of the CUDA runtime are, or in a green one.
    /// [`Device::borrow`] makes arguments of that library's memory.
    ///
    /// # Safety
    /// As for [`Self::launch`], and `stream` is null or a live `CUstream`. Nothing orders its work
    /// with the device's, so the caller does. The module and the arrays outlive the work, and any
    /// graph that has captured it.
    pub unsafe fn launch_on(
        &self,
        stream: *mut c_void,
        geometry: Geometry,
        args: &[Arg<'_>],
    ) -> Result<()> {
        self.check(args)?;
        let bytes = Vec::from_iter(args.iter().map(|arg| arg.bytes.as_slice()));
        let arrays = args.iter().filter_map(|arg| arg.array.as_ref()).filter(|it| it.bytes > 0);
        let operands = Vec::from_iter(arrays.map(|array| ("an argument", array.address)));
        // SAFETY: the arguments fit, and the rest is the caller's promise.
        unsafe { self.queue_on(stream, geometry, &bytes, &operands) }
    }

    /// # Safety
    /// As for [`Self::launch_on`], and `bytes` fit the parameters. `operands` are checked.
    unsafe fn queue_on(
        &self,
        stream: *mut c_void,
        geometry: Geometry,
        bytes: &[&[u8]],
        operands: &[(&str, u64)],
    ) -> Result<()> {
        let Loaded { device, has_strayed, .. } = &*self.module.0;
        let (Backend::Gpu(gpu), Some(function)) = (device.backend(), &self.on_gpu) else {
            return Err(Error::Unsupported(format!("{device} has no streams; use `launch`")));
        };
        has_strayed.store(true, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { gpu.launch_on(stream, operands, function, geometry, bytes) }
    }

    /// # Safety
    /// As for [`Self::launch`], from which it differs in leaving any findings in the report.
    pub(crate) unsafe fn run(
        &self,
        geometry: Geometry,
        args: &[Arg<'_>],
    ) -> Result<Option<SimLaunch>> {
        self.check(args)?;
        let bytes = Vec::from_iter(args.iter().map(|arg| arg.bytes.as_slice()));
        // SAFETY: the arguments fit, and the caller vouches for the kernel.
        unsafe { self.run_bytes(geometry, &bytes, &|_| {}) }
    }

    /// # Safety
    /// As for [`Self::launch`], and `bytes` fit the parameters.
    unsafe fn run_bytes(
        &self,
        geometry: Geometry,
        bytes: &[&[u8]],
        progress: &dyn Fn(f64),
    ) -> Result<Option<SimLaunch>> {
        let Loaded { parsed, device, .. } = &*self.module.0;
        match (device.backend(), &self.on_gpu) {
            // SAFETY: the caller's promise.
            (Backend::Gpu(gpu), Some(function)) => unsafe {
                gpu.launch(function, geometry, bytes).map(|()| None)
            },
            (Backend::Sim(simulator), _) => {
                let (name, bytes) = (&self.entry.name, bytes.iter().copied());
                fit::check(parsed, name, geometry, device.info().capability)?;
                simulator.launch(parsed, name, geometry, bytes, progress).map(Some)
            }
            _ => Err(cpu_runs_no_ptx()),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.entry.name
    }

    pub(crate) fn module(&self) -> &Module {
        &self.module
    }

    pub(crate) fn check(&self, args: &[Arg<'_>]) -> Result<()> {
        use ParameterKind::{Float, Integer, Pointer};
        let sim::Entry { name, parameters, .. } = &self.entry;
        if args.len() != parameters.len() {
            let (wanted, given) = (parameters.len(), args.len());
            return Err(invalid!("`{name}` takes {wanted} arguments, and was given {given}"));
        }
        for (number, (arg, parameter)) in (1..).zip(args.iter().zip(parameters)) {
            // nvcc declares pointers as integers, and structs as bytes: only these pairs clash.
            let clash = matches!(
                (arg.kind, parameter.kind),
                (Float, Integer | Pointer) | (Integer | Pointer, Float)
            );
            if clash || arg.bytes.len() != parameter.size {
                return Err(invalid!(
                    "argument {number} of `{name}` must be {}, and is {}",
                    describe(parameter.kind, parameter.size),
                    describe(arg.kind, arg.bytes.len()),
                ));
            }
            if let Some(array) = &arg.array {
                self.module.0.device.check_is_owner("an argument", array.device)?;
            }
        }
        Ok(())
    }
}

fn describe(kind: ParameterKind, size: usize) -> String {
    match kind {
        ParameterKind::Integer => format!("an integer of {size} bytes"),
        ParameterKind::Float => format!("a float of {size} bytes"),
        ParameterKind::Pointer => "a pointer".to_owned(),
        _ => format!("a value of {size} bytes"),
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.parsed.entries().iter().map(|entry| &entry.name).collect();
        write!(f, "Module({names:?} on {})", self.0.device)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function({} on {})", self.entry.name, self.module.0.device)
    }
}
