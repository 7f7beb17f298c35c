//! When each piece of work is predicted to end, which is the time that events give.

use std::collections::HashMap;

use cuda::Mark;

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
