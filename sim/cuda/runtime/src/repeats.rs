//! Programs time a kernel by launching it a hundred times. The simulator is deterministic, so a
//! launch that finds every byte that it read last time unchanged need only write the same bytes.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use sim::{Extents, Launch, Machine, Module, Options, Report};

use crate::extents::{self, union};
use crate::timing::Predictions;

const MOST_LAUNCHES: usize = 8;
/// For the inputs and outputs of one launch.
const MOST_BYTES: u64 = 256 << 20;

struct Remembered {
    module: Rc<Module>,
    launch: Launch,
    report: Rc<Report>,
    inputs: Extents,
    outputs: Extents,
    /// What the inputs held before it and the outputs after. Only a second run knows where to look.
    contents: Option<[Vec<u8>; 2]>,
}

#[derive(Default)]
pub(crate) struct Repeats {
    launches: VecDeque<Remembered>,
    predictions: Predictions,
}

/// The bytes in each range, if all have been written and none freed.
fn views<'m>(machine: &'m Machine, extents: &Extents) -> Option<Vec<&'m [u8]>> {
    let view = |range: &Range<u64>| {
        let length = range.end - range.start;
        machine.unwritten(range.start, length).ok().filter(Vec::is_empty)?;
        machine.view(range.start, length).ok()
    };
    extents.iter().map(view).collect()
}

fn are_equal(parts: &[&[u8]], mut whole: &[u8]) -> bool {
    parts.iter().all(|&part| whole.split_off(..part.len()) == Some(part))
}

impl Repeats {
    /// Launches, or repeats a launch; the flag says that it did the latter. `is_shared` tells the
    /// addresses whose contents lie with the host.
    pub fn launch(
        &mut self,
        machine: &mut Machine,
        (module, launch): (Rc<Module>, &Launch),
        options: &Options,
        is_shared: impl Fn(&Extents) -> bool,
    ) -> Result<(Rc<Report>, bool), sim::Error> {
        let is_same = |it: &Remembered| Rc::ptr_eq(&it.module, &module) && it.launch == *launch;
        let last = self.launches.iter().position(is_same).and_then(|at| self.launches.remove(at));
        let before = last.as_ref().and_then(|last| views(machine, &last.inputs));
        if let (Some(known), Some(before)) = (&last, &before)
            && let Some([inputs, outputs]) = &known.contents
            && are_equal(before, inputs)
            && known.outputs.iter().all(|range| machine.view(range.start, 0).is_ok())
        {
            let mut rest = &outputs[..];
            for range in &known.outputs {
                let bytes = rest.split_off(..(range.end - range.start) as usize);
                machine.write(range.start, bytes.unwrap_or_default())?;
            }
            let report = Rc::clone(&known.report);
            self.launches.extend(last);
            return Ok((report, true));
        }

        let before = before.map(|parts| parts.concat());
        let report = Rc::new(self.predictions.launch(machine, (&module, launch), options)?);
        let touched = &report.footprint;
        let joined = |sets: &[&Extents]| union(sets.iter().copied().flatten().cloned());
        let inputs = joined(&[&touched.reads, &touched.strong_reads, &touched.strong_writes]);
        let outputs = joined(&[&touched.writes, &touched.strong_writes]);
        if report.findings.is_empty()
            && extents::bytes(&inputs) + extents::bytes(&outputs) <= MOST_BYTES
            && !(module.uses_heap(&launch.entry) || is_shared(&inputs) || is_shared(&outputs))
        {
            let before = before.filter(|_| last.is_some_and(|last| last.inputs == inputs));
            let contents =
                before.and_then(|before| Some([before, views(machine, &outputs)?.concat()]));
            let (launch, report) = (launch.clone(), Rc::clone(&report));
            self.launches.push_back(Remembered {
                module,
                launch,
                report,
                inputs,
                outputs,
                contents,
            });
            self.launches.drain(..self.launches.len().saturating_sub(MOST_LAUNCHES));
        }
        Ok((report, false))
    }
}
