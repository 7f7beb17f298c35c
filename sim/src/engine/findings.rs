//! Collects findings and words them.

use std::collections::{HashMap, HashSet};

use super::doubt::Uses;
use super::geometry::{Place, coordinates};
use super::marks::{Marks, UNSET};
use super::request::{Actor, Request};
use super::turn::Turn;
use super::{Run, Step, Stop};
use crate::lanes::{Lanes, first};
use crate::memory::address::{self, SHARED_OFFSET_BITS, SHARED_OFFSET_MASK};
use crate::syntax::unmangled;
use crate::{Finding, FindingKind};

/// What a record comes to. A warning holds the sentence on when its pattern does not work.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Verdict {
    Bug,
    Warning(&'static str),
    /// These three are doubts, which come to nothing unless the value concerned is used.
    BugIfUsed,
    WarningIfUsed(&'static str),
    /// A warning if the value only decides a branch or is checked by an atomic, otherwise a bug.
    Guess(&'static str),
}

struct Record {
    finding: Finding,
    pc: usize,
    verdict: Verdict,
    marks: Marks,
    /// For a read of unwritten memory, the array that it read.
    unwritten: Option<u64>,
    /// For a write that raced with earlier reads, their arrays.
    overtaken: HashSet<u64>,
}

impl Record {
    /// `Bug`, `Warning` or nothing.
    fn outcome(&self, uses: Uses) -> Option<Verdict> {
        let has = |marks: Marks| marks & self.marks != 0;
        match self.verdict {
            Verdict::Bug | Verdict::Warning(_) => Some(self.verdict),
            _ if !has(uses.results | uses.decisions) => None,
            Verdict::WarningIfUsed(caveat) => Some(Verdict::Warning(caveat)),
            Verdict::Guess(caveat) if has(uses.comparisons) || !has(uses.results) => {
                Some(Verdict::Warning(caveat))
            }
            _ => Some(Verdict::Bug),
        }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    records: Vec<Record>,
    positions: HashMap<(FindingKind, Verdict, usize), usize>,
    doubts: u32,
    /// The positions of the doubts about values that nothing has set.
    unset: HashSet<usize>,
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn has_doubts(&self) -> bool {
        self.doubts > 0
    }

    pub fn marks(&self, position: usize) -> Marks {
        self.records[position].marks
    }

    pub fn note_unset(&mut self, position: usize) {
        self.unset.insert(position);
    }

    /// The uses of values that nothing has set, and no other finding.
    pub fn into_unset(self, uses: Uses) -> Vec<Finding> {
        let records = self.records.into_iter().enumerate();
        let used = records.filter(|(at, it)| self.unset.contains(at) && it.outcome(uses).is_some());
        used.map(|(_, record)| record.finding).collect()
    }

    pub fn overtake(&mut self, position: usize, array: Option<u64>) {
        self.records[position].overtaken.extend(array);
    }

    /// The findings and the warnings, with one of either for each kind and instruction.
    pub fn into_lists(mut self, uses: Uses) -> (Vec<Finding>, Vec<Finding>) {
        self.records
            .retain_mut(|it| it.outcome(uses).map(|outcome| it.verdict = outcome).is_some());
        // A read that ran before the write it races with found nothing there. That is the same bug,
        // and leaving it out gives the same kind of finding in either order.
        let overtaken: HashSet<u64> =
            self.records.iter().flat_map(|it| &it.overtaken).copied().collect();
        self.records.retain(|it| it.unwritten.is_none_or(|array| !overtaken.contains(&array)));
        self.records.sort_by_key(|record| record.verdict != Verdict::Bug);
        let (mut findings, mut warnings, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for Record { mut finding, pc, verdict, .. } in self.records {
            match verdict {
                _ if !seen.insert((finding.kind, pc)) => {}
                Verdict::Warning(caveat) => {
                    finding.message.extend(["; ", caveat]);
                    warnings.push(finding);
                }
                _ => findings.push(finding),
            }
        }
        (findings, warnings)
    }
}

pub(super) fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

impl Run<'_> {
    pub(super) fn location(&self, pc: usize) -> String {
        let line = self.program.notes[pc].origin.line;
        match self.source(pc) {
            Some(source) => format!("{source} (PTX line {line})"),
            None => format!("PTX line {line}"),
        }
    }

    /// Returns the record's position. `detail` is only worded for the first of its kind at an
    /// instruction.
    pub(super) fn record(
        &mut self,
        kind: FindingKind,
        verdict: Verdict,
        place: Place,
        address: Option<u64>,
        occurrences: u32,
        detail: impl FnOnce(&Self) -> String,
    ) -> usize {
        if let Some(&position) = self.findings.positions.get(&(kind, verdict, place.pc)) {
            self.findings.records[position].finding.occurrences += u64::from(occurrences);
            return position;
        }
        let block = self.geometry.block_index(place.block);
        let thread = coordinates(place.thread, self.geometry.block);
        let message = format!(
            "{kind} in `{}`, block {}, thread {}, at {}: {}",
            self.program.name,
            triple(block),
            triple(thread),
            self.location(place.pc),
            detail(self)
        );
        let finding = Finding {
            kind,
            message,
            kernel: self.program.name.clone(),
            block,
            thread,
            address: address.map(|generic| match address::base_of(generic) {
                address::SHARED => generic & u64::from(SHARED_OFFSET_MASK),
                address::LOCAL => generic & u64::from(u32::MAX),
                _ => generic,
            }),
            global_address: address
                .filter(|&it| ![address::SHARED, address::LOCAL].contains(&address::base_of(it))),
            ptx_line: self.program.notes[place.pc].origin.line,
            source: self.source(place.pc),
            occurrences: occurrences.max(1).into(),
        };
        let Findings { records, positions, doubts, .. } = &mut self.findings;
        let is_doubt = !matches!(verdict, Verdict::Bug | Verdict::Warning(_));
        let marks = Marks::from(is_doubt) << (*doubts % UNSET.ilog2());
        *doubts += u32::from(is_doubt);
        positions.insert((kind, verdict, place.pc), records.len());
        let (pc, overtaken) = (place.pc, HashSet::new());
        records.push(Record { finding, pc, verdict, marks, unwritten: None, overtaken });
        records.len() - 1
    }

    /// As in "the 4-byte read at shared address 0xfc, byte 252 of `tile` (256 bytes)".
    pub(super) fn describe_access(&self, request: &Request, actor: Actor, piece: usize) -> String {
        let verb = match (actor.effect.reads, actor.effect.writes) {
            (true, true) => "atomic",
            (true, false) => "read",
            _ => "write",
        };
        format!("the {}-byte {verb} at {}", request.width, self.describe(request.address(piece)))
    }

    /// Says where a generic address lies.
    pub(super) fn describe(&self, generic: u64) -> String {
        let low = generic as u32;
        match address::base_of(generic) {
            address::SHARED => {
                // A small negative offset shows as one, not as a block far past the cluster.
                let is_negative = (low as i32) < 0;
                let offset = if is_negative { low } else { low & SHARED_OFFSET_MASK };
                let (name, bytes) = self.shared_variable(if is_negative { 0 } else { offset });
                let name = name.map_or("dynamic shared memory".to_owned(), |name| {
                    format!("`{}`", unmangled(name))
                });
                let peer = match low >> SHARED_OFFSET_BITS {
                    rank @ 1.. if !is_negative => format!(" in the cluster's block {}", rank - 1),
                    _ => String::new(),
                };
                let (byte, size) = (offset.wrapping_sub(bytes.start) as i32, bytes.len());
                format!("shared address {offset:#x}{peer}, byte {byte} of {name} ({size} bytes)")
            }
            address::LOCAL => format!("local address {low:#x}"),
            _ => format!("address {generic:#x}, {}", self.global.describe(generic)),
        }
    }

    pub(super) fn report_late_visit(&mut self, place: Place, offset: u32, peer: [u32; 3]) {
        let address = Some(address::SHARED + u64::from(offset));
        self.record(FindingKind::Race, Verdict::Bug, place, address, 1, |_| {
            let peer = triple(peer);
            format!(
                "nothing keeps block {peer} from exiting before this access \
                 to its shared address {offset:#x}"
            )
        });
    }
}

impl Turn<'_, '_> {
    pub fn place(&self, lane: usize) -> Place {
        let block = self.cluster.blocks[self.warp.rank].number;
        Place { block, thread: 32 * self.warp.index + lane as u32, pc: self.pc }
    }

    /// Records a finding that has no address.
    pub fn report(&mut self, kind: FindingKind, lane: usize, detail: impl FnOnce(&Run) -> String) {
        self.run.record(kind, Verdict::Bug, self.place(lane), None, 1, |run| detail(run));
    }

    /// Records a finding about a generic address, which `detail` is given in words.
    pub fn report_at(
        &mut self,
        kind: FindingKind,
        lane: usize,
        address: u64,
        detail: impl FnOnce(String) -> String,
    ) {
        self.run.record(kind, Verdict::Bug, self.place(lane), Some(address), 1, |run| {
            detail(run.describe(address))
        });
    }

    /// Records a finding that ends the launch.
    pub fn fail<T>(
        &mut self,
        kind: FindingKind,
        lane: usize,
        detail: impl FnOnce() -> String,
    ) -> Step<T> {
        self.report(kind, lane, |_| detail());
        Err(Stop::Finding)
    }

    /// Names the buffer or shared variable that an address lies in.
    pub fn array(&self, address: u64) -> u64 {
        self.target(address).map_or(0, |(_, bounds)| address::base_of(address) + bounds.start)
    }

    /// Records accesses that are misaligned, out of bounds or to unwritten memory.
    #[cold]
    pub fn report_access(
        &mut self,
        kind: FindingKind,
        request: &Request,
        faulty: Lanes,
        actor: Actor,
    ) -> usize {
        let (piece, is_unwritten) = (first(faulty), kind == FindingKind::Uninitialised);
        let (address, place) = (request.address(piece), self.place(actor.lane(piece)));
        let verdict = if is_unwritten { Verdict::BugIfUsed } else { Verdict::Bug };
        let position =
            self.run.record(kind, verdict, place, Some(address), faulty.count_ones(), |run| {
                let buffer = run.global.nearest(address).map(|at| &run.global.buffers[at]);
                let cause = match kind {
                    FindingKind::Misaligned => {
                        &format!("is not aligned to {} bytes", request.width)
                    }
                    FindingKind::Uninitialised => "finds nothing written there",
                    _ if buffer.is_some_and(|it| it.is_constant) && actor.effect.writes => {
                        "is to read-only memory"
                    }
                    _ => "is out of bounds",
                };
                format!("{}, {cause}", run.describe_access(request, actor, piece))
            });
        if is_unwritten {
            let array = self.array(address);
            self.run.findings.records[position].unwritten.get_or_insert(array);
        }
        position
    }
}
