//! Counts instructions and requests, and builds the report.

use std::collections::BTreeMap;

use super::Run;
use super::cost::{self, Cost, Memo};
use super::doubt::Uses;
use super::request::{Request, SHARED_HIGH};
use super::schedule::Scheduler;
use super::turn::Turn;
use crate::lanes::{Lanes, first, has, lanes_where};
use crate::memory::address;
use crate::program::Program;
use crate::{
    Access, AccessKind, Counters, Footprint, InstructionReport, LineReport, Report, SourceLine,
    Space, Traffic,
};

/// Which counters a request goes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    MatrixLoad,
    Store,
    Atomic,
    /// The shared side of `cp.async`.
    Copy,
    /// With the lane that asked for it.
    BulkLoad(u8),
    BulkStore(u8),
}

impl Kind {
    fn issuer(self) -> Option<u32> {
        match self {
            Self::BulkLoad(lane) | Self::BulkStore(lane) => Some(lane.into()),
            _ => None,
        }
    }

    pub fn access(self) -> AccessKind {
        match self {
            Self::Load | Self::MatrixLoad | Self::BulkLoad(_) => AccessKind::Load,
            Self::Store | Self::Copy | Self::BulkStore(_) => AccessKind::Store,
            Self::Atomic => AccessKind::Atomic,
        }
    }

    fn is_bulk(self) -> bool {
        self.issuer().is_some()
    }
}

/// A memory instruction that has run.
#[derive(Default)]
struct Site {
    counters: Counters,
    global: Memo,
    shared: Memo,
}

pub(super) struct Tally {
    /// Executions and active lanes of each instruction.
    executed: Vec<[u64; 2]>,
    sites: Vec<Option<Box<Site>>>,
    pub idle_threads: u64,
}

impl Tally {
    pub fn new(program: &Program) -> Self {
        let sites = program.code.iter().map(|_| None).collect();
        Self { executed: vec![[0; 2]; program.code.len()], sites, idle_threads: 0 }
    }

    #[inline(always)]
    pub fn execute(&mut self, pc: usize, lanes: Lanes) {
        let [executions, active] = &mut self.executed[pc];
        *executions += 1;
        *active += u64::from(lanes.count_ones());
    }

    pub fn add(&mut self, other: Self) {
        let counts = self.executed.as_flattened_mut().iter_mut();
        counts.zip(other.executed.as_flattened()).for_each(|(own, theirs)| *own += theirs);
        for (own, theirs) in self.sites.iter_mut().zip(other.sites) {
            theirs.inspect(|theirs| own.get_or_insert_default().counters += theirs.counters);
        }
        self.idle_threads += other.idle_threads;
    }

    /// Undoes `execute`, for lanes that turn out to wait and will come again.
    pub fn retract(&mut self, pc: usize, lanes: Lanes) {
        let [executions, active] = &mut self.executed[pc];
        *executions -= 1;
        *active -= u64::from(lanes.count_ones());
    }
}

impl Counters {
    #[inline(always)]
    fn traffic(&mut self, space: Space, kind: Kind) -> &mut Traffic {
        match (kind, space) {
            (Kind::Load | Kind::MatrixLoad, Space::Global) => &mut self.global_load,
            (Kind::Load | Kind::MatrixLoad, Space::Shared) => &mut self.shared_load,
            (Kind::Store, Space::Global) => &mut self.global_store,
            (Kind::Store, Space::Shared) => &mut self.shared_store,
            (Kind::Atomic, Space::Global) => &mut self.global_atomic,
            (Kind::Atomic, Space::Shared) => &mut self.shared_atomic,
            (Kind::Copy, _) => &mut self.shared_copy,
            (Kind::BulkLoad(_), _) => &mut self.bulk_load,
            (Kind::BulkStore(_), _) => &mut self.bulk_store,
        }
    }
}

impl Turn<'_, '_> {
    #[inline(always)]
    pub fn count(&mut self, request: &Request, kind: Kind) {
        const VARIABLES: u32 = (address::region(address::FIRST_VARIABLE) >> 32) as u32;
        const ALLOCATIONS: u32 = (address::region(address::FIRST_ALLOCATION) >> 32) as u32;
        const WINDOWS: u32 = (address::FIRST_WINDOW >> 32) as u32;
        if self.run.sample.is_some() {
            return self.show(request, kind);
        }
        let is_global =
            |lane: usize| request.high[lane].wrapping_sub(WINDOWS) >= VARIABLES - WINDOWS;
        let global = request.lanes & lanes_where(is_global);
        if global != 0
            && (request.high[first(global)] >= ALLOCATIONS || !self.is_constant(request, global))
        {
            self.count_in(Space::Global, request, global, kind);
        }
        if global != request.lanes {
            let region = |high: u32| high / WINDOWS;
            let shared = request.lanes
                & lanes_where(|lane| region(request.high[lane]) == region(SHARED_HIGH));
            if shared != 0 {
                self.count_in(Space::Shared, request, shared, kind);
            }
        }
    }

    pub fn is_constant(&self, request: &Request, lanes: Lanes) -> bool {
        let index = self.run.global.nearest(request.address(first(lanes)));
        index.is_some_and(|index| self.run.global.buffers[index].is_constant)
    }

    #[inline(always)]
    fn count_in(&mut self, space: Space, request: &Request, lanes: Lanes, kind: Kind) {
        let site = self.run.tally.sites[self.pc].get_or_insert_default();
        let cost = match space {
            Space::Global => site.global.cost(request, lanes, || cost::global(request, lanes)),
            Space::Shared => site
                .shared
                .cost(request, lanes, || cost::shared(request, lanes, kind == Kind::Load)),
        };
        *site.counters.traffic(space, kind) += Traffic {
            requests: 1,
            active_lanes: lanes.count_ones().into(),
            bytes: (lanes.count_ones() * request.width).into(),
            sectors: cost.sectors.into(),
            fewest_sectors: cost.fewest_sectors.into(),
            bank_conflicts: cost.bank_conflicts.into(),
        };
        if !kind.is_bulk() {
            self.warp.idle &= !lanes;
        }
        if let Some(observer) = self.run.options.observer {
            observer(&self.observed(space, request, lanes, kind, cost));
        }
    }

    fn observed(
        &self,
        space: Space,
        request: &Request,
        lanes: Lanes,
        kind: Kind,
        cost: Cost,
    ) -> Access {
        Access {
            block: self.cluster.blocks[self.warp.rank].index,
            warp: self.warp.index,
            instruction: self.pc,
            execution: self.run.tally.executed[self.pc][0],
            space,
            kind: kind.access(),
            bulk: kind.is_bulk(),
            issuer: kind.issuer(),
            width: request.width,
            active: lanes,
            stray: lanes & !self.sound_lanes(request),
            addresses: std::array::from_fn(|lane| match space {
                _ if !has(lanes, lane) => 0,
                Space::Global => request.address(lane),
                Space::Shared => (request.low[lane] & address::SHARED_OFFSET_MASK).into(),
            }),
            sectors: cost.sectors.into(),
            fewest_sectors: cost.fewest_sectors.into(),
            bank_conflicts: cost.bank_conflicts.into(),
        }
    }
}

impl Run<'_> {
    pub(super) fn source(&self, pc: usize) -> Option<SourceLine> {
        let (file, line) = self.program.notes[pc].origin.source?;
        Some(SourceLine { file: self.unit.files.get(&file)?.clone(), line })
    }

    fn instruction_report(&self, pc: usize) -> InstructionReport {
        let (note, [warp_instructions, active_lanes]) =
            (&self.program.notes[pc], self.tally.executed[pc]);
        let mut traffic =
            self.tally.sites[pc].as_ref().map(|site| site.counters).unwrap_or_default();
        // Each lane's bulk copy is one request, though its sectors are counted piece by piece.
        for bulk in [&mut traffic.bulk_load, &mut traffic.bulk_store] {
            if bulk.requests > 0 {
                (bulk.requests, bulk.active_lanes) = (active_lanes, active_lanes);
            }
        }
        let flops = active_lanes * note.flops_per_lane;
        InstructionReport {
            ptx_line: note.origin.line,
            text: note.text.clone(),
            source: self.source(pc),
            counters: Counters { warp_instructions, active_lanes, flops, ..traffic },
        }
    }

    pub(super) fn report(self, completed: bool, uses: Uses, scheduler: Scheduler) -> Report {
        let instructions: Vec<_> =
            (0..self.program.code.len()).map(|pc| self.instruction_report(pc)).collect();
        let (mut totals, mut lines) = (Counters::default(), BTreeMap::<_, Counters>::new());
        for instruction in instructions.iter().filter(|it| it.counters.warp_instructions > 0) {
            totals += instruction.counters;
            if let Some(source) = &instruction.source {
                *lines.entry(source).or_default() += instruction.counters;
            }
        }
        let lines = lines
            .into_iter()
            .map(|(source, counters)| LineReport { source: source.clone(), counters });
        let (findings, warnings) = self.findings.into_lists(uses);
        Report {
            findings,
            warnings,
            completed,
            totals,
            lines: lines.collect(),
            instructions,
            output: self.output,
            schedule: scheduler.into_schedule(self.steps),
            idle_threads: self.tally.idle_threads,
            footprint: match self.options.footprint {
                true => self.global.footprint(self.program.can_release),
                false => Footprint::default(),
            },
            prediction: None,
        }
    }
}
