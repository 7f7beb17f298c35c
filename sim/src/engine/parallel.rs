//! Runs the rest of a launch on several cores, if that changes nothing.
//!
//! Each core takes clusters as they come, and runs them on its own copy of memory with every check.
//! Their work is kept only if none found anything, none used an atomic or a flag in global memory,
//! and none touched a byte that another wrote. Every cluster then saw what it would have seen on
//! one core. Otherwise it is all dropped, and the launch goes on as if nothing had been tried.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use super::Run;
use crate::program::{Op, Program, Special};
use crate::{Options, Progress, limits};

/// The work that pays for starting a core, and the bytes that it copies in the time of each unit.
const STARTING_WORK: u64 = 1 << 17;
const BYTES_PER_WORK: u64 = 8;
/// For all the copies of memory together.
const MOST_COPIED_BYTES: u64 = 1 << 30;
/// The work that a core takes at a time.
const BATCH_WORK: u64 = 1 << 17;

/// What the schedule and the output need of a cluster that has run elsewhere.
pub(super) struct Finished {
    pub steps: u64,
    pub output: String,
}

/// Whether anything but its inputs could tell a cluster when or where it runs.
fn senses_order(program: &Program) -> bool {
    program.uses_heap()
        || program.is_cooperative()
        || program.specials.iter().any(|&(_, special)| special == Special::Multiprocessor)
        || program.code.iter().any(|instruction| matches!(instruction.op, Op::Clock(_)))
}

impl Run<'_> {
    fn is_uneventful(&self) -> bool {
        self.findings.is_empty() && !self.global.has_strong_access()
    }

    /// How many cores are worth starting for this much work.
    fn cores_for(&self, work: u64) -> usize {
        let bytes = self.global.copied_bytes();
        let useful = work / (STARTING_WORK + bytes / BYTES_PER_WORK);
        match useful.min(MOST_COPIED_BYTES / bytes.max(1)) as usize {
            ..2 => 1,
            _ if !self.is_uneventful() || senses_order(self.program) => 1,
            useful if self.options.cores > 0 => useful.min(self.options.cores),
            useful => useful.min(thread::available_parallelism().map_or(1, usize::from)),
        }
    }

    /// Tries the clusters of these `numbers`, which are all that are left. `runner` makes what runs
    /// one, and says whether it reached its end without waiting for another.
    pub(super) fn share_out<R: FnMut(&mut Run, u32) -> bool>(
        &mut self,
        numbers: &[u32],
        runner: impl Fn() -> R + Sync,
    ) -> Option<HashMap<u32, Finished>> {
        let Run { unit, program, geometry, .. } = *self;
        let Options { seed, multiprocessors, tensor_cores, step_limit, .. } = self.options;
        let each = (self.work / u64::from(geometry.clusters - numbers.len() as u32)).max(1);
        let cores = self.cores_for(each * numbers.len() as u64).min(numbers.len());
        if cores < 2 {
            return None;
        }
        let batches = Vec::from_iter(numbers.chunks(BATCH_WORK.div_ceil(each) as usize));
        let (next, global, halves) = (AtomicUsize::new(0), &*self.global, &self.halves);
        let work = |results: mpsc::Sender<Option<Vec<_>>>| {
            let (mut global, mut run_cluster) = (global.copy_for_core(), runner());
            let options =
                Options { seed, multiprocessors, tensor_cores, step_limit, ..Options::default() };
            let mut run = Run::new(unit, program, geometry, &mut global, options);
            (run.halves, run.keeps_footprint) = (halves.clone(), true);
            while let Some(&batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let finished = batch.iter().map(|&number| {
                    let start = run.steps;
                    run_cluster(&mut run, number).then_some(())?;
                    let (steps, output) = (run.steps - start, std::mem::take(&mut run.output));
                    Some((number, Finished { steps, output }))
                });
                let finished: Option<_> = finished.collect();
                let is_usable = run.is_uneventful() && run.halves == *halves;
                // With nobody left to listen, the attempt is over.
                results.send(finished.filter(|_| is_usable)).ok().filter(|()| is_usable)?;
            }
            Some(((run.tally, run.has_awaited), global))
        };

        let mut finished = HashMap::new();
        let cores: Vec<_> = thread::scope(|scope| {
            let (sender, results) = mpsc::channel();
            let start = |sender| thread::Builder::new().spawn_scoped(scope, || work(sender)).ok();
            let threads: Vec<_> = vec![sender; cores].into_iter().filter_map(start).collect();
            let (mut steps, mut printed) = (self.steps, self.output.len());
            for batch in results {
                for (number, cluster) in batch? {
                    (steps, printed) = (steps + cluster.steps, printed + cluster.output.len());
                    finished.insert(number, cluster);
                }
                (printed <= limits::OUTPUT_BYTES).then_some(())?;
                let (all, size) =
                    (u64::from(geometry.clusters), u64::from(geometry.cluster_blocks));
                let blocks_done = (all - (numbers.len() - finished.len()) as u64) * size;
                let progress = Progress { blocks_done, blocks: all * size, steps };
                self.options.progress.inspect(|tell| tell(progress));
            }
            threads.into_iter().map(|thread| thread.join().ok()?).collect::<Option<_>>()
        })?;

        let copies = Vec::from_iter(cores.iter().map(|(_, global)| global));
        (finished.len() == numbers.len() && self.global.merge(&copies)).then_some(())?;
        for ((tally, has_awaited), _) in cores {
            self.tally.add(tally);
            self.has_awaited |= has_awaited;
        }
        Some(finished)
    }
}
