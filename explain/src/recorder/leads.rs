//! The requests that an earlier run of the same launch showed to be worth a look.

use std::collections::{BTreeMap, HashSet};

use sim::{Access, FindingKind, Launch, Report};

use super::writers::{Serial, Writer};
use super::{WARP, coordinates, linear};
use crate::pattern::lanes;

/// The most findings of a launch whose warps are followed.
const MAX_FAULTS: usize = 4;
/// The most warps of a launch that are followed to their wrong writes, and the most writes of each.
pub(crate) const MAX_WRITERS: usize = 64;
const WRITES_PER_WARP: usize = 16;

/// A block, and a warp within it.
pub(crate) type WarpId = ([u32; 3], u32);

#[derive(Default)]
pub(crate) struct Leads {
    pub(crate) faults: Vec<Fault>,
    /// The last writes of wrong elements.
    pub(crate) writes: BTreeMap<WarpId, HashSet<Serial>>,
}

/// Where a finding was.
pub(crate) struct Fault {
    pub(crate) warp: WarpId,
    kind: FindingKind,
    instructions: Vec<usize>,
    address: Option<u64>,
}

impl Leads {
    /// `writers` are those of wrong elements.
    pub(crate) fn of(
        launch: &Launch,
        report: &Report,
        writers: impl Iterator<Item = Writer>,
    ) -> Self {
        // These take long to reach, and are no one warp's doing.
        let is_stuck = |kind| matches!(kind, FindingKind::Deadlock | FindingKind::StepLimit);
        let findings = report.findings.iter().filter(|finding| !is_stuck(finding.kind));
        let fault = |finding: &sim::Finding| {
            let is_named = |&at: &usize| report.instructions[at].ptx_line == finding.ptx_line;
            Fault {
                warp: (finding.block, linear(finding.thread, launch.block) as u32 / WARP as u32),
                kind: finding.kind,
                instructions: (0..report.instructions.len()).filter(is_named).collect(),
                address: finding.address,
            }
        };
        let mut writes = BTreeMap::<_, HashSet<_>>::new();
        for Writer { block, thread, serial, .. } in writers {
            let warp = (coordinates(block, launch.grid), u32::from(thread) / WARP as u32);
            let has_room = writes
                .get(&warp)
                .map_or(writes.len() < MAX_WRITERS, |serials| serials.len() < WRITES_PER_WARP);
            if has_room {
                writes.entry(warp).or_default().insert(serial);
            }
        }
        Self { faults: findings.take(MAX_FAULTS).map(fault).collect(), writes }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.faults.is_empty() && self.writes.is_empty()
    }

    pub(crate) fn is_at_fault(&self, warp: WarpId) -> bool {
        self.faults.iter().any(|fault| fault.warp == warp)
    }

    pub(crate) fn has_warp(&self, warp: WarpId) -> bool {
        self.is_at_fault(warp) || self.writes.contains_key(&warp)
    }

    pub(crate) fn has_block(&self, block: [u32; 3]) -> bool {
        self.faults.iter().any(|fault| fault.warp.0 == block)
            || self.writes.range((block, 0)..(block, u32::MAX)).next().is_some()
    }

    /// The kind of finding that names a request, and the lanes at its address.
    pub(crate) fn fault_in(&self, access: &Access) -> Option<(FindingKind, u32)> {
        let mut faults = self.faults.iter().filter(|fault| {
            fault.warp == (access.block, access.warp)
                && fault.instructions.contains(&access.instruction)
        });
        faults.find_map(|fault| {
            let holds = |start: u64| {
                fault.address.is_none_or(|at| at.wrapping_sub(start) < access.width.into())
            };
            let named = (0..).zip(lanes(access)).filter(|(_, address)| address.is_some_and(holds));
            Some((fault.kind, named.map(|(lane, _)| 1 << lane).reduce(|a, b| a | b)?))
        })
    }
}
