//! One launch under `explain`.

use crate::interrupt::unwinding;
use crate::value_error;
use explain::{Arg, Array, Element, Options, Ptx, Workload, sim};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// An argument, as `warpline._explain` lays it out.
#[derive(FromPyObject)]
pub enum Argument {
    /// The element's name, and its bytes.
    Scalar(String, PyBackedBytes),
    /// The same with a shape, and how the array is passed.
    Array(String, PyBackedBytes, Vec<u64>, String),
    /// The name of an earlier buffer.
    Again(String),
    Struct(Vec<Argument>),
}

/// `_explain._Launch`.
#[derive(FromPyObject)]
pub struct Launch {
    /// `None` to read it from `path`.
    text: Option<String>,
    path: PathBuf,
    entry: Option<String>,
    grid: [u32; 3],
    block: Option<[u32; 3]>,
    shared: u32,
    args: Vec<Argument>,
    variables: BTreeMap<String, Argument>,
    seed: u64,
    sms: u32,
}

/// The report as JSON, as text and as a page, and what each of `buffers` holds afterwards.
#[pyfunction]
pub fn simulate(
    py: Python<'_>,
    launch: Launch,
    buffers: Vec<String>,
) -> PyResult<([String; 3], Vec<Bound<'_, PyBytes>>)> {
    let (reports, arrays) = py.detach(|| {
        let runs = [unwinding(|check| launch.run(check))?.map_err(value_error)?];
        let arrays = buffers.iter().map(|name| runs[0].buffer(name).map_err(value_error));
        let reports = [explain::json, explain::text, explain::page].map(|report| report(&runs));
        PyResult::Ok((reports, arrays.collect::<PyResult<Vec<_>>>()?))
    })?;
    Ok((reports, arrays.iter().map(|array| PyBytes::new(py, array.bytes())).collect()))
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

impl Launch {
    fn run(&self, progress: &dyn Fn(f64)) -> Result<explain::Run> {
        let ptx = match &self.text {
            Some(text) => Ptx::parse(text, &self.path)?,
            None => Ptx::open(&self.path)?,
        };
        let entry = ptx.entry(self.entry.as_deref())?;
        let block = self.block.or(entry.required_block);
        let block = block.ok_or("the PTX fixes no block size, so give `block`")?;
        let launch = sim::Launch::new(&entry.name, self.grid, block).shared_bytes(self.shared);
        let mut workload = Workload::of(&ptx, launch, converted(&self.args)?)?;
        for (variable, value) in &self.variables {
            workload.set(&ptx, variable, &value.convert()?)?;
        }
        let mut options = Options::default();
        (options.seed, options.multiprocessors) = (self.seed, self.sms);
        options.progress = Some(progress);
        Ok(workload.run(&options)?)
    }
}

impl Argument {
    fn convert(&self) -> Result<Arg> {
        let element = |name: &str| Element::named(name).ok_or("an unknown type");
        Ok(match self {
            Self::Scalar(name, bytes) if name == "struct" => Arg::Bytes(bytes.to_vec()),
            Self::Scalar(name, bytes) => Arg::Scalar(element(name)?, bytes.to_vec()),
            Self::Array(name, bytes, shape, passing) => {
                let array = Array::new(element(name)?, shape, bytes.to_vec())?;
                match passing.as_str() {
                    "slice" => Arg::Slice(array),
                    "structs" => Arg::StructSlice(array),
                    "numba" => Arg::NumbaArray(array),
                    _ => Arg::Pointer(array),
                }
            }
            Self::Again(buffer) => Arg::PointerTo(buffer.clone()),
            Self::Struct(fields) => Arg::Struct(converted(fields)?),
        })
    }
}

fn converted(arguments: &[Argument]) -> Result<Vec<Arg>> {
    arguments.iter().map(Argument::convert).collect()
}
