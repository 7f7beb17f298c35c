//! Executes a [`Program`]. A launch runs clusters; a cluster gives its warps turns; a turn runs
//! the instructions of one warp. Without clusters in the PTX, a cluster is one block.

mod access;
mod alu;
mod barrier;
mod block;
mod bulk;
mod collective;
mod control;
mod copy;
mod cost;
mod countdown;
mod doubt;
mod exchange;
mod external;
mod findings;
mod flight;
mod fragment;
mod gates;
mod geometry;
mod marks;
mod mbarrier;
mod moves;
mod ordering;
mod padding;
mod parallel;
mod paths;
mod printf;
mod proxies;
mod races;
mod request;
pub(crate) mod sample;
mod schedule;
mod spin;
mod tally;
mod transfer;
mod turn;
mod types;
mod unset;
mod warp;
mod wgmma;

pub(crate) use geometry::Geometry;

use std::cell::Cell;
use std::collections::HashMap;

use doubt::{Contests, Trace, Uses};
use findings::Findings;
use races::Echoes;
use schedule::Scheduler;
use tally::Tally;

use crate::memory::{Global, Tracking};
use crate::program::Program;
use crate::race::Messages;
use crate::syntax::Unit;
use crate::{Access, Error, Finding, Options, Report};

/// Why a launch ends early.
enum Stop {
    /// A finding, already recorded, after which nothing can run.
    Finding,
    /// The same, for the step limit.
    Endless,
    /// The buffer at this position was written after reads that went unrecorded.
    Retrack(usize),
    Error(Box<Error>),
}

/// A set of addresses, hashed to one bit each.
type Locations = u128;

type Step<T = ()> = Result<T, Stop>;

/// The state that all of a launch shares.
struct Run<'a> {
    unit: &'a Unit,
    program: &'a Program,
    geometry: &'a Geometry,
    options: Options<'a>,
    global: &'a mut Global,
    tally: Tally,
    findings: Findings,
    messages: Messages,
    echoes: Echoes,
    contests: Contests,
    /// What the program has said of pairs of instructions.
    pairs: HashMap<(usize, usize), bool>,
    /// Which halves of 8-byte elements each 4-byte access has reached.
    halves: HashMap<usize, [bool; 2]>,
    /// Present in the run that follows doubtful values.
    trace: Option<Box<Trace>>,
    /// Present when only a [sample] of the launch runs.
    sample: Option<Box<sample::Sample<'a>>>,
    output: String,
    /// Warp instructions executed.
    steps: u64,
    /// The clock that orders accesses.
    now: u32,
    /// Counts the events that could end a wait.
    changes: u64,
    /// The same as `steps`, with each weighed by about how long it takes to simulate.
    work: u64,
    /// Since these were last cleared: the global locations that strong accesses have read and
    /// changed, and whether a warp has given way.
    polled: Locations,
    signalled: Locations,
    has_given_way: bool,
    /// Whether one that gave way was about to look at a flag.
    is_about_to_poll: bool,
    /// Whether this is the trial that looks for [values that nothing has set](unset).
    is_trial: bool,
    /// Whether a thread has waited for the launch before.
    has_awaited: bool,
    /// Set when full turns take too long for progress to be sampled between them.
    has_short_turns: bool,
    /// For the caller, or to tell whether [other cores](parallel) may take over.
    keeps_footprint: bool,
}

impl<'a> Run<'a> {
    fn new(
        unit: &'a Unit,
        program: &'a Program,
        geometry: &'a Geometry,
        global: &'a mut Global,
        options: Options<'a>,
    ) -> Self {
        Self {
            unit,
            program,
            geometry,
            options,
            global,
            tally: Tally::new(program),
            findings: Findings::default(),
            messages: Messages::default(),
            echoes: Echoes::default(),
            contests: Contests::default(),
            pairs: HashMap::new(),
            halves: HashMap::new(),
            trace: None,
            sample: None,
            output: String::new(),
            steps: 0,
            now: 1,
            changes: 0,
            work: 0,
            polled: 0,
            signalled: 0,
            has_given_way: false,
            is_about_to_poll: false,
            is_trial: false,
            has_awaited: false,
            has_short_turns: false,
            keeps_footprint: options.footprint || options.cores != 1,
        }
    }

    /// Advances the clock, and returns a time later than every access so far.
    fn tick(&mut self) -> u32 {
        self.now += 1;
        self.now
    }
}

/// Runs a launch's first blocks, undoes them, and returns their uses of values that nothing set.
fn trial(
    unit: &Unit,
    program: &Program,
    geometry: &Geometry,
    global: &mut Global,
    options: &Options<'_>,
) -> Vec<Finding> {
    if program.unset.is_empty() && !program.has_own_memory {
        return Vec::new();
    }
    let (observer, watcher, progress) = (None, None, None);
    let options = Options { observer, watcher, progress, footprint: false, cores: 1, ..*options };
    let before = global.checkpoint();
    global.buffers.iter_mut().for_each(|buffer| buffer.tracking = Tracking::Tracked);
    let mut run = Run::new(unit, program, geometry, global, options);
    (run.trace, run.is_trial) = (Some(Box::default()), true);
    // Whatever stops it will stop the launch itself.
    _ = Scheduler::new(&run).run(&mut run);
    let uses = run.trace.map(|trace| trace.finish()).unwrap_or_default();
    let findings = run.findings.into_unset(uses);
    global.end_launch(before, true, false);
    findings
}

/// Runs a launch. It starts again when a buffer proves to need tracking, and once more to follow
/// doubtful values. Every run takes the same course.
pub(crate) fn launch(
    unit: &Unit,
    program: &Program,
    geometry: &Geometry,
    global: &mut Global,
    options: &Options<'_>,
) -> Result<Report, Error> {
    let (mut tracked, mut tracks_all, before) = (None, false, global.checkpoint());
    // An observer and a watcher must see each event once, so a new run skips those of the last.
    let (events, shown) = (Cell::new(0_u64), Cell::new(0));
    let is_new = || {
        events.set(events.get() + 1);
        shown.replace(shown.get().max(events.get())) < events.get()
    };
    let (observer, watcher) = (options.observer, options.watcher);
    let observe = |access: &Access| observer.iter().filter(|_| is_new()).for_each(|it| it(access));
    let watch = |at, bytes: &[u8]| watcher.iter().filter(|_| is_new()).for_each(|it| it(at, bytes));
    let unset = trial(unit, program, geometry, global, options);
    let (mut options, mut trace) = (*options, None);
    options.observer = observer.map(|_| &observe as _);
    options.watcher = watcher.map(|_| &watch as _);
    if observer.is_some() || watcher.is_some() {
        options.cores = 1;
    }
    loop {
        events.set(0);
        for (index, buffer) in global.buffers.iter_mut().enumerate() {
            if !buffer.is_constant && (tracks_all || tracked == Some(index)) {
                buffer.tracking = Tracking::Tracked;
            }
        }
        let mut run =
            Run { trace: trace.take(), ..Run::new(unit, program, geometry, global, options) };
        let mut scheduler = Scheduler::new(&run);
        let outcome = match scheduler.run(&mut run) {
            Err(Stop::Error(error)) => Some(Err(*error)),
            Err(Stop::Retrack(index)) => {
                tracks_all = tracked.replace(index).is_some();
                None
            }
            // To run a launch that never ends twice would double the wait, so its doubts all stand.
            Err(Stop::Endless) => Some(Ok(run.report(false, Uses::ALL, scheduler))),
            _ if run.trace.is_none() && run.findings.has_doubts() => {
                trace = Some(Box::new(Trace::new(run.contests)));
                (options.observer, options.watcher, options.progress) = (None, None, None);
                options.cores = 1;
                None
            }
            ending => {
                let uses = run.trace.take().map(|trace| trace.finish()).unwrap_or_default();
                Some(Ok(run.report(ending.is_ok(), uses, scheduler)))
            }
        };
        let undo = !matches!(outcome, Some(Ok(_)));
        global.end_launch(before, undo, geometry.overlaps_previous);
        if let Some(outcome) = outcome {
            return outcome.map(|mut report| {
                report.findings.extend(unset);
                report
            });
        }
    }
}
