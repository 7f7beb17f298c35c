//! The values that the command line gives a kernel.

use explain::{Arg, Array, Element, Formula, Ptx, Workload, product};

use super::arg_spec::{ArgSpec, Contents, Fill, Passing};
use super::args::LaunchFlags;
use super::budget::{Budget, is_vast};
use crate::cli::files::{Hints, read_array};
use crate::cli::{Failure, Result};
use crate::launch::{Geometry, cards::Card, fit};

/// Those of `--arg` and `--set`.
#[derive(Clone)]
pub(crate) struct Values<'a> {
    arguments: Vec<Arg>,
    settings: Vec<(&'a str, Arg)>,
}

impl Values<'_> {
    /// One launch on them, unless `card` would refuse it.
    pub(crate) fn workload(
        self,
        ptx: &Ptx,
        entry: &str,
        geometry: Geometry,
        card: Option<&Card>,
    ) -> Result<Workload> {
        if let Some(card) = card {
            fit::check(ptx.parsed().0, entry, geometry, card.capability)?;
        }
        let Geometry { grid, block, shared_bytes } = geometry;
        let launch = sim::Launch::new(entry, grid, block).shared_bytes(shared_bytes);
        let mut workload = Workload::of(ptx, launch, self.arguments)?;
        for (variable, value) in &self.settings {
            workload.set(ptx, variable, value)?;
        }
        Ok(workload)
    }
}

/// Makes the values that specs describe.
pub(crate) struct Maker {
    pub(super) budget: Budget,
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

    pub(crate) fn values<'a>(&mut self, flags: &'a LaunchFlags) -> Result<Values<'a>> {
        let arguments = self.arguments(&flags.arguments)?;
        // A variable's array is copied, so it must be made.
        self.most_made = u64::MAX;
        let settings =
            flags.settings.iter().map(|(name, spec)| Ok((&name[..], self.argument(spec)?)));
        Ok(Values { arguments, settings: settings.collect::<Result<_>>()? })
    }

    pub(crate) fn arguments(&mut self, specs: &[ArgSpec]) -> Result<Vec<Arg>> {
        specs.iter().map(|spec| self.argument(spec)).collect()
    }

    fn argument(&mut self, spec: &ArgSpec) -> Result<Arg> {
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
                if product(shape) > self.most_made && !matches!(fill, Fill::Values(_)) =>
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
        let len = product(shape);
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
