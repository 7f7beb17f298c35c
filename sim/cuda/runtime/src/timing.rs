//! When each piece of work is predicted to end, which is the time that events give.

use std::collections::HashMap;

use cuda::Mark;
use sim::{Counters, Launch, Machine, Module, Options, Prediction, Report};

use crate::work::Origin;

/// A part of the GPU that does one thing at a time, beside the others.
#[derive(Clone, Copy)]
pub(crate) enum Engine {
    Kernels,
    Upload,
    Download,
}

/// In microseconds of the GPU's work. The host's takes none.
#[derive(Default)]
pub(crate) struct Timing {
    /// Of each piece of work, by the mark that follows it.
    ends: HashMap<Mark, f64>,
    /// The end of the last piece of work in each stream, and on each engine.
    streams: HashMap<u64, f64>,
    engines: [f64; 3],
    pub has_been_read: bool,
}

impl Timing {
    /// Returns the end of some work, which starts once all that it follows has ended.
    pub fn pass(&mut self, origin: &Origin, work: Option<(Engine, f64)>) -> f64 {
        let own = self.streams.entry(origin.stream).or_default();
        let earlier = origin.clock.marks().filter_map(|mark| self.ends.get(&mark));
        *own = earlier.fold(*own, |latest, &end| latest.max(end));
        if let Some((engine, microseconds)) = work {
            let free = &mut self.engines[engine as usize];
            *free = free.max(*own) + microseconds;
            *own = *free;
        }
        self.ends.insert(origin.mark, *own);
        *own
    }
}

/// Programs launch one small kernel thousands of times, and to predict each would double their run.
/// So one that has done the same work twice running keeps its prediction for as long as it does.
#[derive(Default)]
pub(crate) struct Predictions(HashMap<Shape, (Counters, Option<Prediction>)>);

/// An entry, its grid and block, and its dynamic shared memory.
type Shape = (String, [[u32; 3]; 2], u32);

impl Predictions {
    /// As [`Machine::launch`].
    pub fn launch(
        &mut self,
        machine: &mut Machine,
        (module, launch): (&Module, &Launch),
        options: &Options,
    ) -> Result<Report, sim::Error> {
        let shape = (launch.entry.clone(), [launch.grid, launch.block], launch.shared_bytes);
        let (totals, kept) = self.0.entry(shape).or_default();
        let (mut options, gpu) = (*options, options.predict);
        options.predict = gpu.filter(|_| kept.is_none());
        let mut report = machine.launch(module, launch, &options)?;
        let is_same = std::mem::replace(totals, report.totals) == report.totals;
        match (kept.take(), gpu) {
            (Some(prediction), _) if is_same => report.prediction = Some(prediction),
            // Only what the launch has left can now be sampled, and the host has yet to get that.
            (Some(_), Some(gpu)) if report.completed => {
                options.host_memory = None;
                report.prediction = machine.predict(module, launch, &gpu, &options).ok();
            }
            _ => {}
        }
        *kept = report.prediction.clone().filter(|_| is_same);
        Ok(report)
    }
}
