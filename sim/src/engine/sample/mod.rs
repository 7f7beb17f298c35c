//! Runs chosen blocks of a launch, each alone, and tells a listener what they do. It looks for no
//! races, works out no tensor products and shortens long loops, and memory ends as it began.

mod skip;
mod touch;

pub(crate) use touch::{Merged, Store, Touch};

use std::cell::RefCell;

use self::skip::{Rules, Skipper};
use super::block::Cluster;
use super::cost::Memo;
use super::doubt::Uses;
use super::paths::State;
use super::turn::{Flow, Turn};
use super::warp::Warp;
use super::{Geometry, Run, Stop};
use crate::lanes::Lanes;
use crate::memory::Global;
use crate::program::loops::Loop;
use crate::program::{Control, Op, Program};
use crate::syntax::Unit;
use crate::{Error, Finding, Options};

/// Instructions in a turn. Caches should see warps mingle, as they do on a GPU.
const TURN: u32 = 48;

pub(crate) trait Listener {
    /// A warp, numbered through its cluster, is about to execute an instruction that stands for
    /// `weight` executions.
    fn instruction(&mut self, warp: usize, pc: usize, lanes: Lanes, weight: f64);
    fn touch(&mut self, touch: &Touch);
}

/// What a [`Run`] has besides, when it is a sample.
pub(super) struct Sample<'a> {
    listener: &'a RefCell<dyn Listener + 'a>,
    rules: Rules<'a>,
    /// By instruction.
    merged: &'a [Option<Merged>],
    memos: Vec<Memo>,
    /// By warp, with whether it is to leave the loop in which it waits for other blocks.
    skippers: Vec<(Skipper, bool)>,
    turn: u32,
}

/// A launch, ready for any of its clusters to run.
pub(crate) struct Sampler<'a> {
    run: Run<'a>,
    cluster: Cluster,
    warps: Vec<Warp>,
}

/// A kernel and what is known of it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub unit: &'a Unit,
    pub program: &'a Program,
    pub geometry: &'a Geometry,
    pub loops: &'a [Loop],
    pub merged: &'a [Option<Merged>],
}

/// How far to run a cluster.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// About how many of the cluster's instructions stand for a long loop; `None` to run it all.
    pub window: Option<f64>,
    /// Warps pass mbarriers and counted barriers without waiting, so each role of a pipeline can
    /// shorten its own loops.
    pub is_loose: bool,
    /// The work after which it is left unfinished.
    pub most_work: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub ending: Ending,
    pub has_skipped: bool,
    /// It waited for other blocks, and was let go on without them.
    pub has_waited: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Finished,
    /// With how many times its work so far it would do at least, and whether that is all.
    Unfinished(f64, bool),
    /// By a trap or a deadlock.
    Failed,
}

/// Lends `work` a sampler, and then undoes all that it ran.
pub(crate) fn with_sampler<'a, T>(
    Subject { unit, program, geometry, loops, merged }: Subject<'a>,
    global: &mut Global,
    options: &Options<'a>,
    listener: &'a RefCell<dyn Listener + 'a>,
    work: impl FnOnce(&mut Sampler) -> T,
) -> T {
    let mut options =
        Options { observer: None, watcher: None, progress: None, footprint: false, ..*options };
    options.step_limit = u64::MAX;
    let (before, rules) =
        (global.checkpoint(), Rules { program, loops, window: None, is_loose: false });
    let memos = program.code.iter().map(|_| Memo::default()).collect();
    let sample = Sample { listener, rules, merged, memos, skippers: Vec::new(), turn: 0 };
    let run = Run {
        sample: Some(Box::new(sample)),
        ..Run::new(unit, program, geometry, global, options)
    };
    let mut sampler = Sampler { run, cluster: Cluster::default(), warps: Vec::new() };
    let result = work(&mut sampler);
    drop(sampler);
    global.imagined.written = Default::default();
    global.end_launch(before, true, false);
    result
}

impl<'a> Sampler<'a> {
    /// All that has been done so far, in about the time of a simple instruction.
    pub fn work(&self) -> u64 {
        self.run.work + 2 * self.run.steps + 2 * self.run.messages.work
    }

    /// The bugs met since the last call.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.run.findings).into_lists(Uses::default()).0
    }

    fn sample(&mut self) -> &mut Sample<'a> {
        self.run.sample.as_mut().expect("a sampler's run is a sample")
    }

    /// Runs the cluster of this number, counted with x first.
    pub fn run(&mut self, number: u64, effort: Effort) -> Result<Outcome, Error> {
        self.start(number, effort);
        let (end, mut outcome) = (self.work().saturating_add(effort.most_work), Outcome::default());
        while self.warps.iter().any(|warp| warp.registers.live != 0) {
            if self.work() > end {
                let outlooks = self.sample().skippers.iter().filter_map(|it| it.0.outlook());
                let (times, is_whole) =
                    outlooks.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((1.0, false));
                outcome.ending = Ending::Unfinished(times, is_whole);
                break;
            }
            match self.round() {
                Ok(true) => {}
                Ok(false) if self.release() => outcome.has_waited = true,
                Err(Stop::Error(error)) => return Err(*error),
                _ => {
                    outcome.ending = Ending::Failed;
                    break;
                }
            }
        }
        outcome.has_skipped = self.sample().skippers.iter().any(|it| it.0.has_skipped);
        Ok(outcome)
    }

    fn start(&mut self, number: u64, effort: Effort) {
        let Self { run, cluster, warps } = self;
        let (geometry, size) = (run.geometry, u64::from(run.geometry.cluster_blocks));
        cluster.start(run, (number % u64::from(geometry.clusters)) as u32, 0);
        warps.resize_with(geometry.warps as usize * cluster.blocks.len(), Warp::default);
        for (rank, warps) in warps.chunks_mut(geometry.warps as usize).enumerate() {
            cluster.blocks[rank].index = geometry.block_index(number * size + rank as u64);
            for (index, warp) in (0..).zip(warps) {
                warp.start(run, &cluster.blocks[rank], rank, index);
            }
        }
        run.work += 64
            + 16 * warps.len() as u64
            + 2 * run.program.code.len() as u64
            + cluster.shared[0].memory.bytes.len() as u64 / 128;
        let (count, sample) = (warps.len(), self.sample());
        sample.rules.window = effort.window.map(|window| window / count as f64);
        sample.rules.is_loose = effort.is_loose;
        sample.skippers = (0..count).map(|_| Default::default()).collect();
    }

    /// Gives each warp a turn. Returns whether any did anything.
    fn round(&mut self) -> Result<bool, Stop> {
        let mut has_acted = false;
        for at in 0..self.warps.len() {
            if self.warps[at].registers.live != 0 {
                self.sample().turn = TURN;
                let Self { run, cluster, warps } = self;
                has_acted |= Turn { run, cluster, warp: &mut warps[at], pc: 0 }.take()?;
            }
        }
        Ok(has_acted)
    }

    /// Lets go the warps that poll global memory in vain. Returns whether there were any.
    fn release(&mut self) -> bool {
        let mut has_any = false;
        for at in 0..self.warps.len() {
            let warp = &self.warps[at];
            let polls = warp.spin.mbarrier.is_none()
                && warp.paths.0.iter().any(|path| matches!(path.state, State::Stuck(_)));
            let is_released = &mut self.sample().skippers[at].1;
            has_any |= polls && !*is_released;
            *is_released |= polls;
        }
        self.run.changes += 1;
        has_any
    }
}

impl Turn<'_, '_> {
    /// See [`Effort::is_loose`].
    pub(super) fn is_loose(&self) -> bool {
        self.run.sample.as_ref().is_some_and(|sample| sample.rules.is_loose)
    }

    /// Comes before each instruction of a sample. `Yield` puts it off.
    pub(super) fn watch_sample(&mut self, lanes: Lanes, active: Lanes) -> Flow {
        let (program, pc, warp) = (self.run.program, self.pc, &mut *self.warp);
        let Some(sample) = &mut self.run.sample else { return Flow::Continue };
        if sample.turn == 0 {
            return Flow::Yield;
        }
        let number = warp.rank * self.run.geometry.warps as usize + warp.index as usize;
        let (skipper, is_released) = &mut sample.skippers[number];
        if *is_released
            && let (Op::Control(Control::Branch(target)), Some(which)) =
                (&program.code[pc].op, skipper.innermost())
            && let [jumps_in, falls_in] =
                [*target, pc + 1].map(|it| sample.rules.loops[which].holds(program, it))
            && program.code[pc].is_conditional_branch()
            && jumps_in != falls_in
        {
            let guard = program.code[pc].guard;
            warp.registers.set_predicate(
                guard.predicate,
                lanes,
                if falls_in { !guard.flip } else { guard.flip },
            );
            *is_released = false;
            return Flow::Yield;
        }
        sample.turn -= 1;
        let weight = skipper.arrive(
            sample.rules,
            pc,
            warp.paths.0[0].stack.len(),
            &mut warp.registers,
            lanes,
        );
        sample.listener.borrow_mut().instruction(number, pc, active, weight);
        Flow::Continue
    }
}
