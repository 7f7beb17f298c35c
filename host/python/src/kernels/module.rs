//! One file of PTX, loaded on each device when it is first needed there.

use super::signature::{SIGNATURE_NOTE, STATICS_NOTE, Signature};
use super::types::{dtype_of, struct_named};
use crate::{device_for_host_arrays, exception, value_error};
use explain::Ptx;
use pyo3::prelude::*;
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use warpline::{Device, DeviceKind, Function, lent};

/// What has been loaded on a GPU stays, since a CUDA graph may replay it at any time. Text that
/// comes again takes the same module, unless it has variables, which must start afresh.
static RESIDENT: Mutex<BTreeMap<u32, Resident>> = Mutex::new(BTreeMap::new());

struct Resident {
    device: Device,
    modules: Vec<(Arc<str>, warpline::Module)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Simulator,
    Gpu(u32),
}

#[pyclass(frozen, module = "warpline._native")]
pub struct Module {
    pub(super) text: Arc<str>,
    /// Only the kernels' headers, if the simulator cannot read the rest.
    pub(super) ptx: Ptx,
    pub(super) signatures: Vec<Signature>,
    /// Where host arrays go, if the user has said.
    chosen: Option<Target>,
    /// Locked only with the GIL released.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    loaded: BTreeMap<Target, Loaded>,
    variables: Vec<(String, Vec<u8>)>,
}

struct Loaded {
    module: warpline::Module,
    /// By their positions among the entries.
    functions: BTreeMap<usize, Arc<Function>>,
}

#[pymethods]
impl Module {
    #[new]
    fn new(text: &str, path: PathBuf, device: &str) -> PyResult<Self> {
        let chosen = match (device, device.strip_prefix("gpu:").map(str::parse)) {
            ("auto", _) => None,
            ("sim", _) => Some(Target::Simulator),
            ("gpu", _) => Some(Target::Gpu(0)),
            (_, Some(Ok(ordinal))) => Some(Target::Gpu(ordinal)),
            _ => return Err(value_error(format!("{device:?} is not auto, gpu, gpu:N or sim"))),
        };
        let ptx = Ptx::parse(text, &path).or_else(|error| {
            let outline = Ptx::parse(&lent::outline(text), &path).ok();
            outline.filter(|it| !it.parsed().0.entries().is_empty()).ok_or(error)
        });
        let signatures = notes(text, SIGNATURE_NOTE).map(serde_json::from_str);
        let signatures = signatures.collect::<Result<_, _>>().map_err(|error| {
            value_error(format!("{path:?} has a signature that this release cannot read: {error}"))
        })?;
        let (text, ptx) = (text.into(), ptx.map_err(value_error)?);
        Ok(Self { text, ptx, signatures, chosen, state: Mutex::default() })
    }

    /// Its kernels' symbols.
    #[getter]
    fn symbols(&self) -> Vec<&str> {
        self.ptx.parsed().0.entries().iter().map(|entry| &*entry.name).collect()
    }

    /// The file beside it in which its kernels share their statics with others.
    #[getter]
    fn whole(&self) -> Option<&str> {
        notes(&self.text, STATICS_NOTE).next()
    }

    /// NumPy's form of a struct that one of its kernels takes.
    fn dtype<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut types = self.signatures.iter().flat_map(|it| &it.parameters);
        types.find_map(|(_, of)| struct_named(of, name)).map(|of| dtype_of(py, of)).transpose()
    }

    /// False if it has no such variable.
    fn set_variable(&self, py: Python<'_>, name: &str, bytes: &[u8]) -> PyResult<bool> {
        let (name, size) = match self.ptx.variable(name) {
            Ok(variable) => (variable.name, variable.size),
            Err(_) => return Ok(false),
        };
        if bytes.len() > size {
            return Err(value_error(format!("`{name}` has {size} bytes, not {}", bytes.len())));
        }
        py.detach(|| {
            let State { loaded, variables } = &mut *lock(&self.state);
            variables.retain(|(other, old)| *other != name || old.len() > bytes.len());
            variables.push((name.clone(), bytes.to_vec()));
            loaded.values().try_for_each(|loaded| loaded.module.set_variable(&name, bytes))
        })
        .map(|()| true)
        .map_err(exception)
    }
}

impl Module {
    pub(super) fn simulates(&self) -> bool {
        self.chosen == Some(Target::Simulator)
    }

    pub(super) fn target_for_host_arrays(&self) -> warpline::Result<Target> {
        Ok(match self.chosen {
            Some(target) => target,
            None if device_for_host_arrays()?.info().kind == DeviceKind::Gpu => Target::Gpu(0),
            None => Target::Simulator,
        })
    }

    /// The kernel at this position among the entries. Call it with the GIL released.
    pub(super) fn function(&self, target: Target, at: usize) -> warpline::Result<Arc<Function>> {
        let State { loaded, variables } = &mut *lock(&self.state);
        if let Some(function) = loaded.get(&target).and_then(|it| it.functions.get(&at)) {
            return Ok(Arc::clone(function));
        }
        let module = match loaded.get(&target) {
            Some(loaded) => loaded.module.clone(),
            None => {
                let module = self.load(target)?;
                variables.iter().try_for_each(|(name, bytes)| module.set_variable(name, bytes))?;
                module
            }
        };
        let function = Arc::new(module.function(&self.ptx.parsed().0.entries()[at].name)?);
        let loaded = loaded.entry(target).or_insert(Loaded { module, functions: BTreeMap::new() });
        loaded.functions.insert(at, Arc::clone(&function));
        Ok(function)
    }

    /// Gives up a simulator whose launch was interrupted, and so left its memory in disorder.
    pub(super) fn forget_simulator(&self) {
        lock(&self.state).loaded.remove(&Target::Simulator);
    }

    fn load(&self, target: Target) -> warpline::Result<warpline::Module> {
        let Target::Gpu(ordinal) = target else { return Device::sim().load_ptx(&self.text) };
        let (parsed, read) = self.ptx.parsed();
        // The compiler's own data, such as messages, never changes.
        let is_stateless =
            *read == *self.text && parsed.variables().all(|it| it.name.starts_with("data$"));
        let mut resident = lock(&RESIDENT);
        let Resident { device, modules } = match resident.entry(ordinal) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Resident { device: Device::gpu(ordinal)?, modules: Vec::new() })
            }
        };
        if let Some((_, module)) = modules.iter().find(|it| is_stateless && it.0 == self.text) {
            return Ok(module.clone());
        }
        let module = device.load_ptx(&self.text)?;
        modules.push((Arc::clone(&self.text), module.clone()));
        Ok(module)
    }
}

fn notes<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.strip_prefix(start))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
