//! Kernels of the caller's own, launched by name with their arguments checked against the PTX.

use crate::array::Untyped;
use crate::device::{Backend, cpu_runs_no_ptx, gpu, lock};
use crate::error::invalid;
use crate::launch::fit;
use crate::{Device, DeviceSlice, DeviceSliceMut, Geometry, Result, SimLaunch};
use bytemuck::Pod;
use sim::ParameterKind;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

/// PTX loaded on a GPU or the simulator, by [`Device::load_ptx`].
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    text: String,
    /// What the host has put in each variable, for [`Call::explain`](crate::Call).
    settings: Mutex<BTreeMap<String, Vec<u8>>>,
    parsed: sim::Module,
    on_gpu: Option<gpu::Module>,
    device: Device,
}

/// One kernel of a [`Module`], which it keeps loaded.
pub struct Function {
    // Dropped first, so that the wait in `Loaded::drop` comes before the unloading.
    on_gpu: Option<gpu::Function>,
    entry: sim::Entry,
    module: Module,
}

/// An argument of a launch. Numbers convert with `Arg::from`.
#[derive(Clone, Debug)]
pub struct Arg<'a> {
    pub(crate) bytes: Vec<u8>,
    kind: ParameterKind,
    pub(crate) array: Option<Untyped<'a>>,
}

impl Device {
    /// Loads PTX from any compiler. If a GPU refuses it, the error holds the driver's log.
    pub fn load_ptx(&self, ptx: &str) -> Result<Module> {
        let on_gpu = match self.backend() {
            Backend::Gpu(gpu) => Some(gpu.load(ptx)?),
            Backend::Sim(_) => None,
            Backend::Cpu => return Err(cpu_runs_no_ptx()),
        };
        let parsed = sim::Module::parse(ptx)?;
        Ok(Module(Arc::new(Loaded {
            text: ptx.to_owned(),
            settings: Mutex::default(),
            parsed,
            on_gpu,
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
        let (Loaded { parsed, on_gpu, device, .. }, bytes) =
            (&*self.0, bytemuck::cast_slice(values));
        if !parsed.variables().any(|variable| variable.name == name && variable.size >= bytes.len())
        {
            let known = parsed.variables().filter(|variable| !variable.name.contains('$'));
            let known =
                known.map(|variable| format!("`{}` of {} bytes", variable.name, variable.size));
            return Err(invalid!(
                "the module has no variable `{name}` with room for {} bytes; it has [{}]",
                bytes.len(),
                Vec::from_iter(known).join(", ")
            ));
        }
        let mut settings = lock(&self.0.settings);
        let setting = settings.entry(name.to_owned()).or_default();
        setting.splice(..bytes.len().min(setting.len()), bytes.iter().copied());
        match (device.backend(), on_gpu) {
            // SAFETY: the variable is at least as long as `bytes`.
            (Backend::Gpu(gpu), Some(module)) => unsafe {
                gpu.write(gpu.variable(module, name)?, bytes)
            },
            (Backend::Sim(simulator), _) => simulator.write_variable(parsed, name, bytes),
            _ => Err(cpu_runs_no_ptx()),
        }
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

    /// # Safety
    /// As for [`Self::launch`], from which it differs in leaving any findings in the report.
    pub(crate) unsafe fn run(
        &self,
        geometry: Geometry,
        args: &[Arg<'_>],
    ) -> Result<Option<SimLaunch>> {
        let Loaded { parsed, device, .. } = &*self.module.0;
        self.check(args)?;
        let bytes = args.iter().map(|arg| arg.bytes.as_slice());
        match (device.backend(), &self.on_gpu) {
            (Backend::Gpu(gpu), Some(function)) => {
                // SAFETY: the arguments fit, and the caller vouches for the kernel.
                unsafe { gpu.launch(function, geometry, &bytes.collect::<Vec<_>>()) }?;
                Ok(None)
            }
            (Backend::Sim(simulator), _) => {
                self.check_fit(geometry)?;
                simulator.launch(parsed, &self.entry.name, geometry, bytes).map(Some)
            }
            _ => Err(cpu_runs_no_ptx()),
        }
    }

    pub(crate) fn check_fit(&self, geometry: Geometry) -> Result<()> {
        let Loaded { parsed, text, device, .. } = &*self.module.0;
        fit::check((parsed, text), &self.entry.name, geometry, device.info().capability)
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

impl<'a> Arg<'a> {
    /// A `*const T` to an array or a view.
    pub fn pointer<T: Pod>(view: impl Into<DeviceSlice<'a, T>>) -> Self {
        let view = view.into();
        let bytes = view.address().to_le_bytes().to_vec();
        Self { bytes, kind: ParameterKind::Pointer, array: Some(view.untyped()) }
    }

    /// A `*mut T` to an array or a view.
    pub fn pointer_mut<T: Pod>(view: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        Self::pointer(view.into().into_shared())
    }

    /// A Rust `&[T]`: one parameter that holds the address and the length.
    pub fn slice<T: Pod>(view: impl Into<DeviceSlice<'a, T>>) -> Self {
        let view = view.into();
        let bytes = [view.address(), view.len() as u64].map(u64::to_le_bytes).concat();
        Self { bytes, kind: ParameterKind::Bytes, array: Some(view.untyped()) }
    }

    /// As [`slice`](Self::slice), for a kernel that writes.
    pub fn slice_mut<T: Pod>(view: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        Self::slice(view.into().into_shared())
    }

    /// Any plain value, such as an array or a `#[repr(C)]` struct.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// Any other value, as its bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), kind: ParameterKind::Bytes, array: None }
    }
}

macro_rules! number_args {
    ($kind:ident: $($number:ty),*) => {$(
        impl From<$number> for Arg<'_> {
            fn from(number: $number) -> Self {
                Self { kind: ParameterKind::$kind, ..Self::bytes(&number.to_le_bytes()) }
            }
        }
    )*};
}

number_args!(Integer: u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
number_args!(Float: f32, f64);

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
