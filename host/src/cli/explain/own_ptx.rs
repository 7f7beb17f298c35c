//! Entries of someone's PTX, with the arguments given on the command line.

use std::path::Path;

use explain::words::inert;
use explain::{Arg, Array, Element, Formula, Ptx, Workload};

use super::Args;
use super::arg_spec::{ArgSpec, Contents, Fill, Passing};
use super::budget::{Budget, is_vast, open_ptx};
use crate::cli::files::{Hints, read_array};
use crate::cli::{Failure, Result};
use crate::launch::{Geometry, fit};

/// The entry named, and the one after `--vs`. Each has buffers of its own, with the same values.
pub(super) fn workloads(path: &Path, args: &Args) -> Result<Vec<Workload>> {
    let mut budget = Budget::default();
    let grid = args.grid.expect("clap requires --grid with --ptx");
    let first = Kernel {
        ptx: open_ptx(path)?,
        entry: args.entry.as_deref(),
        grid,
        block: args.block,
        shared: args.shared,
    };
    let mut workloads = vec![first.workload(args, &mut budget)?];
    if args.vs.is_some() || args.vs_ptx.is_some() {
        let second = Kernel {
            ptx: args.vs_ptx.as_deref().map_or(Ok(first.ptx), open_ptx)?,
            entry: args.vs.as_deref().or(first.entry),
            grid: args.vs_grid.unwrap_or(grid),
            block: args.vs_block.or(first.block),
            shared: args.vs_shared.or(first.shared),
        };
        workloads.push(second.workload(args, &mut budget)?);
    }
    if let Some(other) = &args.vs_ptx {
        for (workload, file) in workloads.iter_mut().zip([path, other]) {
            workload.rename(|kernel| format!("{kernel} in {}", file.display()));
        }
    }
    Ok(workloads)
}

struct Kernel<'a> {
    ptx: Ptx,
    entry: Option<&'a str>,
    grid: [u32; 3],
    block: Option<[u32; 3]>,
    shared: Option<u32>,
}

impl Kernel<'_> {
    fn workload(&self, args: &Args, budget: &mut Budget) -> Result<Workload> {
        let entry = self.ptx.entry(self.entry)?;
        let block = (self.block.or(entry.required_block))
            .ok_or_else(|| Failure::Input("the PTX fixes no block size, so give --block".into()))?;
        let launch =
            sim::Launch::new(&entry.name, self.grid, block).shared_bytes(self.shared.unwrap_or(0));
        if let Some(card) = args.card {
            let geometry = Geometry::new(self.grid, block).shared_bytes(launch.shared_bytes);
            fit::check(self.ptx.parsed().0, &entry.name, geometry, card.capability)?;
        }
        let [hints, expected_hints] = args.text.hints();
        let mut maker = Maker { budget: std::mem::take(budget), ..Maker::new(hints, args.seed) };
        let mut workload = Workload::of(&self.ptx, launch, maker.arguments(&args.arguments)?)?;
        for (variable, spec) in &args.settings {
            workload.set(&self.ptx, variable, &maker.argument(spec)?)?;
        }
        *budget = maker.budget;
        for expect in &args.expects {
            let values = read_array(&expect.path, Element::F64, &expected_hints)?;
            workload.expect(&expect.buffer, values).map_err(|error| {
                Failure::Input(inert(&format!("--expect {}: {error}", expect.path.display())))
            })?;
        }
        workload.tolerance(args.rtol, args.atol);
        Ok(workload)
    }
}

/// The values that specs describe, with random ones drawn from `seed`.
pub(crate) fn make_arguments(specs: &[ArgSpec], hints: Hints, seed: u64) -> Result<Vec<Arg>> {
    Maker::new(hints, seed).arguments(specs)
}

/// Makes the values that specs describe.
pub(crate) struct Maker {
    budget: Budget,
    hints: Hints,
    random: fastrand::Rng,
    /// The most elements that a buffer is made with. A larger one is only imagined.
    most_made: u64,
}

impl Maker {
    pub(crate) fn new(hints: Hints, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { budget: Budget::default(), hints, random, most_made: u64::MAX }
    }

    /// For a prediction, which touches little of a large buffer.
    pub(crate) fn imagining(self) -> Self {
        Self { most_made: 1 << 18, ..self }
    }

    pub(crate) fn making(self) -> Self {
        Self { most_made: u64::MAX, ..self }
    }

    pub(crate) fn arguments(&mut self, specs: &[ArgSpec]) -> Result<Vec<Arg>> {
        specs.iter().map(|spec| self.argument(spec)).collect()
    }

    pub(crate) fn argument(&mut self, spec: &ArgSpec) -> Result<Arg> {
        Ok(match spec {
            ArgSpec::Scalar(element, bytes) => Arg::Scalar(*element, bytes.clone()),
            ArgSpec::Struct(fields) => Arg::Struct(self.arguments(fields)?),
            ArgSpec::StructPointer(fields) => Arg::StructPointer(self.arguments(fields)?),
            ArgSpec::Buffer(passing, contents) => match (passing.clone(), self.array(contents)?) {
                (Passing::Pointer, array) => Arg::Pointer(array),
                (Passing::Slice, array) => Arg::Slice(array),
                (Passing::Numba, array) => Arg::NumbaArray(array),
                (Passing::TensorMap { tile, swizzle_bytes }, array) => {
                    Arg::TensorMap { array, tile, swizzle_bytes }
                }
            },
        })
    }

    fn array(&mut self, contents: &Contents) -> Result<Array> {
        match contents {
            Contents::Typed { element, shape, fill }
                if length(shape) > self.most_made && !matches!(fill, Fill::Values(_)) =>
            {
                let formula = match fill {
                    Fill::Each(number) => Formula::Each(number.clone()),
                    Fill::Ramp => Formula::Ramp,
                    Fill::Random => Formula::Random(self.random.u64(..)),
                    _ => Formula::Each(vec![0; element.size()]),
                };
                Ok(Array::imagined(*element, shape, formula))
            }
            // The simulator takes memory only for the pages of these that a kernel writes.
            Contents::Typed { element, shape, fill: Fill::Each(number) }
                if is_vast(*element, shape) =>
            {
                Ok(Array::filled(*element, shape, number.clone()))
            }
            Contents::Typed { element, shape, fill: Fill::Nothing } if is_vast(*element, shape) => {
                Ok(Array::uninitialised(*element, shape))
            }
            Contents::Typed { element, shape, fill } => {
                self.budget.take(*element, shape)?;
                self.filled(*element, shape, fill)
            }
            Contents::File(asked, path) => {
                let array = read_array(path, asked.unwrap_or(Element::F32), &self.hints)?;
                if let Some(asked) = asked.filter(|&asked| asked != array.element()) {
                    let (path, own) = (path.display(), array.element());
                    return Err(Failure::Input(format!("{path} holds {own}, not {asked}")));
                }
                self.budget.take(array.element(), array.shape())?;
                Ok(array)
            }
        }
    }

    fn filled(&mut self, element: Element, shape: &[u64], fill: &Fill) -> Result<Array> {
        let len = length(shape);
        Ok(match fill {
            Fill::Nothing => Array::uninitialised(element, shape),
            Fill::Each(bytes) => Array::new(element, shape, bytes.repeat(len as usize))?,
            Fill::Values(bytes) => Array::new(element, shape, bytes.clone())?,
            Fill::Ramp => Array::from_fn(element, shape, |at| at as f64),
            Fill::Random if element.is_float() => {
                Array::from_fn(element, shape, |_| self.random.f64())
            }
            Fill::Random => {
                // Never negative and below the length, so that they can serve as indices.
                let end = len.min(1 << (8 * element.size() - 1));
                Array::from_fn(element, shape, |_| self.random.u64(..end) as f64)
            }
        })
    }
}

fn length(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |len, &size| len.saturating_mul(size))
}
