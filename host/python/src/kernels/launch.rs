//! `kernel[grid, block](arguments)`.

use super::arguments::{Mangling, Packer};
use super::module::{Module, Target};
use super::operand::{Loan, TORCH};
use super::signature::Type;
use crate::interrupt::unwinding;
use crate::{exception, stream_at, value_error};
use explain::sim::{Entry, Finding, FindingKind};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use warpline::lent::{Arguments, Simulated, written_places};
use warpline::{Geometry, raw};

/// One of the kernels that `load` found. `kernel[grid, block](*args)` launches it, and
/// `kernel[grid, block, shared_bytes]` gives each block dynamic shared memory.
#[pyclass(frozen, module = "warpline")]
pub struct Kernel {
    module: Py<Module>,
    /// Among the module's entries.
    position: usize,
    /// Those of a Rust kernel that take room.
    parameters: Option<Vec<(String, Type)>>,
    /// How many of the last parameters may be left out, as Triton's scratch may.
    optional: usize,
    mangling: Mangling,
    /// With no signature, the places of the addresses that it is seen to write through.
    written: Vec<(usize, usize)>,
}

/// A kernel with its grid and block, to be called with its arguments.
#[pyclass(frozen, module = "warpline._native")]
pub struct Launch {
    kernel: Py<Kernel>,
    geometry: Geometry,
    has_blocks: bool,
}

/// Where arrays on a GPU are worked on. With no stream, the launch is waited for.
type Place = (u32, Option<usize>);

impl Kernel {
    fn entry(&self) -> &Entry {
        &self.module.get().ptx.parsed().0.entries()[self.position]
    }

    fn misused(&self) -> PyErr {
        let name = explain::shown(&self.entry().name);
        PyTypeError::new_err(format!(
            "launch it as {name}[grid, block](...), or {name}[grid, block, shared_bytes](...)"
        ))
    }

    fn pack<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Packer<'py>> {
        let (mut values, mut packer) = (Vec::from_iter(args), Packer::default());
        let (declared, given) =
            (&self.entry().parameters, args.len() + keywords.map_or(0, |it| it.len()));
        let taken = match &self.parameters {
            Some(parameters) => {
                let named = parameters.iter().skip(args.len());
                values.extend(named.map_while(|(name, _)| keywords?.get_item(name).ok()?));
                if values.len() == parameters.len() {
                    packer.pack_rust(parameters, &values)?;
                }
                values.len()
            }
            None => packer.pack_foreign(declared, &values, &self.mangling, &self.written)?,
        };
        let packed = &mut packer.arguments.parameters;
        if (declared.len() - self.optional..declared.len()).contains(&packed.len()) {
            packed.resize(declared.len(), vec![0; 8]);
        }
        if taken != given || !packed.iter().map(Vec::len).eq(declared.iter().map(|it| it.size)) {
            let names =
                keywords.map_or(String::new(), |it| format!(", with the names {}", it.keys()));
            return Err(PyTypeError::new_err(format!(
                "{} cannot take these {given} arguments{names}",
                self.__repr__()
            )));
        }
        Ok(packer)
    }
}

#[pymethods]
impl Kernel {
    /// The module's kernel of this name, mangled or as its source has it.
    #[new]
    fn new(module: Py<Module>, name: &str) -> PyResult<Self> {
        let Module { text, ptx, signatures, .. } = module.get();
        let entry = ptx.entry(Some(name)).map_err(value_error)?;
        let position = ptx.parsed().0.entries().iter().take_while(|&it| it != entry).count();
        let signature = signatures.iter().find(|signature| signature.name == entry.name);
        let sized = signature.map(|it| it.parameters.iter().filter(|(_, of)| of.size() > 0));
        let parameters = sized.map(|parameters| parameters.cloned().collect());
        let optional = ptx.optional_parameters(entry);
        let mangling = Mangling::of(entry);
        let written = signature.is_none().then(|| written_places(text, entry));
        let written = written.into_iter().flatten().collect();
        Ok(Self { module, position, parameters, optional, mangling, written })
    }

    fn __getitem__(kernel: Bound<'_, Self>, shape: &Bound<'_, PyAny>) -> PyResult<Launch> {
        let parts = shape.cast::<PyTuple>().ok().filter(|parts| matches!(parts.len(), 2 | 3));
        let parts = parts.ok_or_else(|| Self::misused(kernel.get()))?;
        let (grid, block) = (three("grid", &parts.get_item(0)?)?, parts.get_item(1)?);
        let block = match kernel.get().entry().required_block {
            Some(required) if block.is_none() => required,
            _ => three("block", &block)?,
        };
        let shared_bytes = match parts.len() {
            3 => whole("shared_bytes", &parts.get_item(2)?)?,
            _ => 0,
        };
        let geometry = Geometry::new(grid, block).shared_bytes(shared_bytes);
        Ok(Launch { kernel: kernel.unbind(), geometry, has_blocks: !grid.contains(&0) })
    }

    #[pyo3(signature = (*_args, **_keywords))]
    fn __call__(
        &self,
        _args: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        Err(self.misused())
    }

    fn __repr__(&self) -> String {
        let Entry { name, parameters, .. } = self.entry();
        let list: Vec<_> = match (&self.parameters, &self.mangling) {
            (Some(typed), _) => typed.iter().map(|(name, of)| format!("{name}: {of}")).collect(),
            (_, Mangling::Cpp(types)) => types.clone(),
            _ => parameters.iter().map(explain::describe).collect(),
        };
        format!("{}({})", explain::shown(name), list.join(", "))
    }
}

#[pymethods]
impl Launch {
    #[pyo3(signature = (*args, **keywords))]
    fn __call__(
        &self,
        args: &Bound<'_, PyTuple>,
        keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        let (py, kernel) = (args.py(), self.kernel.get());
        let Packer { arguments, loans, written, .. } = kernel.pack(args, keywords)?;
        let place = match loans.is_empty() && !kernel.module.get().simulates() {
            true => py.import("warpline._libraries")?.call_method0("current_place")?.extract()?,
            false => common_place(&loans, &arguments)?,
        };
        if !self.has_blocks {
            return Ok(());
        }
        if let Some(torch) = TORCH.get(py) {
            written
                .iter()
                .try_for_each(|tensor| torch.mark_written.call1(py, (tensor,)).map(drop))?;
        }
        match place {
            Some(place) => {
                let waits = loans.iter().any(|loan| loan.stream.is_none());
                py.detach(|| self.on_gpu(place, &arguments, waits)).map_err(exception)
            }
            None => self.on_host_arrays(py, &arguments),
        }
    }
}

impl Launch {
    fn on_gpu(
        &self,
        (gpu, stream): Place,
        arguments: &Arguments,
        waits: bool,
    ) -> warpline::Result<()> {
        let (kernel, stream) = (self.kernel.get(), stream_at(stream.unwrap_or(0)));
        let function = kernel.module.get().function(Target::Gpu(gpu), kernel.position)?;
        // SAFETY: the arguments fit, their library orders their use on the stream, and the module
        // is never unloaded. The kernel's author vouches for what it does.
        unsafe { function.launch_lent(stream, self.geometry, arguments) }?;
        match arguments.arrays.iter().find(|array| waits && !array.addresses.is_empty()) {
            // SAFETY: the stream is the same.
            Some(array) => unsafe { raw::wait(stream, array.addresses.start) },
            None => Ok(()),
        }
    }

    fn on_host_arrays(&self, py: Python<'_>, arguments: &Arguments) -> PyResult<()> {
        let (kernel, module) = (self.kernel.get(), self.kernel.get().module.get());
        let launched = py.detach(|| {
            let launched = unwinding(|check| {
                let function =
                    module.function(module.target_for_host_arrays()?, kernel.position)?;
                // SAFETY: the arguments fit, and the call keeps their arrays alive.
                unsafe { function.launch_staged(self.geometry, arguments, check) }
            });
            launched.inspect_err(|_| module.forget_simulator())
        });
        let Some(Simulated { report, underrun }) = launched?.map_err(exception)? else {
            return Ok(());
        };
        let rows = |findings: &[Finding]| {
            Vec::from_iter(findings.iter().map(|it| {
                let (file, line) = it.source.as_ref().map(|it| (it.file.clone(), it.line)).unzip();
                (it.kind.name(), it.message.clone(), file, line)
            }))
        };
        let mut findings = rows(&report.findings);
        findings.extend(underrun.map(|array| {
            let message = format!("a thread wrote before the start of `{array}`");
            (FindingKind::OutOfBounds.name(), message, None, None)
        }));
        let told = (&report.output, findings, rows(&report.warnings));
        py.import("warpline._load")?.call_method1("tell", told).map(drop)
    }
}

/// `None` for host arrays.
fn common_place(loans: &[Loan], arguments: &Arguments) -> PyResult<Option<Place>> {
    let named = || loans.iter().zip(&arguments.arrays).map(|(loan, array)| (loan, &array.name));
    let Some((first, first_name)) = named().next() else { return Ok(None) };
    if let Some((other, name)) = named().find(|(loan, _)| loan.gpu != first.gpu) {
        let [here, there] = [first, other]
            .map(|it| it.gpu.map_or("the host".to_owned(), |gpu| format!("gpu:{gpu}")));
        return Err(value_error(format!(
            "{first_name} is on {here} and {name} is on {there}; they must be on one device"
        )));
    }
    let mut streams = named().filter_map(|(loan, name)| Some((loan.stream?, name)));
    let leader = streams.next();
    if let Some((stream, one)) = leader
        && let Some((_, other)) = streams.find(|(other, _)| *other != stream)
    {
        return Err(value_error(format!(
            "{one} and {other} are of libraries whose current streams differ; make one stream \
             current in both, or convert an array with `from_dlpack`"
        )));
    }
    Ok(first.gpu.map(|gpu| (gpu, leader.map(|(stream, _)| stream))))
}

fn three(name: &str, size: &Bound<'_, PyAny>) -> PyResult<[u32; 3]> {
    let mut sizes = [1; 3];
    if !size.is_instance_of::<PyTuple>() && !size.is_instance_of::<PyList>() {
        sizes[0] = whole(name, size)?;
    } else if matches!(size.len()?, 1..=3) {
        for (to, from) in sizes.iter_mut().zip(size.try_iter()?) {
            *to = whole(name, &from?)?;
        }
    } else {
        return Err(value_error(format!(
            "{name} has {} sizes; it takes one to three",
            size.len()?
        )));
    }
    Ok(sizes)
}

fn whole(name: &str, value: &Bound<'_, PyAny>) -> PyResult<u32> {
    value.extract().map_err(|error: PyErr| match error.is_instance_of::<PyTypeError>(value.py()) {
        true => PyTypeError::new_err(format!("{name} takes integers, not {value:?}")),
        false => value_error(format!("{name} takes integers from 0 to 2**32 - 1, not {value}")),
    })
}
