//! Work that the host has not waited for, and what it touches. Whatever else touches the same
//! bytes, with nothing to order the two, races with it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use cuda::Clock;
use sim::Footprint;

use crate::extents::first_common;
use crate::work::Origin;

/// How far back in its stream a piece of work looks for one that it repeats.
const RECENT: usize = 8;

#[derive(Clone)]
pub(crate) struct Unfinished {
    pub origin: Rc<Origin>,
    pub footprint: Rc<Footprint>,
    /// The host's pages that it only reads, and those that it writes.
    pub pages: Rc<[Vec<Range<u64>>; 2]>,
}

pub(crate) struct Conflict {
    pub earlier: Rc<Origin>,
    pub address: u64,
    /// Whether the earlier one writes there, and whether the later does.
    pub writes: [bool; 2],
}

/// By stream, in order.
#[derive(Default)]
pub(crate) struct Pending(BTreeMap<u64, Vec<Unfinished>>);

impl Pending {
    pub fn insert(&mut self, work: Unfinished) {
        let list = self.0.entry(work.origin.stream).or_default();
        // Whatever races with the earlier of two alike races with the later too.
        let mut recent = list.len().saturating_sub(RECENT)..list.len();
        if let Some(at) = recent.find(|&at| list[at].footprint == work.footprint) {
            list.remove(at);
        }
        list.push(work);
    }

    /// Forgets all that comes before `clock`.
    pub fn finish(&mut self, clock: &Clock) {
        self.0.retain(|_, list| {
            list.drain(..list.partition_point(|work| clock.covers(work.origin.mark)));
            !list.is_empty()
        });
    }

    /// All that does not come before `clock`, the latest of each stream first.
    pub fn beside<'a>(&'a self, clock: &'a Clock) -> impl Iterator<Item = &'a Unfinished> {
        let is_unordered = |work: &&Unfinished| !clock.covers(work.origin.mark);
        self.0.values().flat_map(move |list| list.iter().rev().take_while(is_unordered))
    }
}

impl Unfinished {
    /// Whether `later` reads a flag that this sets behind a fence. They may then be in order.
    pub fn signals(&self, later: &[Range<u64>]) -> bool {
        self.footprint.releases && first_common(&self.footprint.strong_writes, later).is_some()
    }

    pub fn conflict(&self, later: &Footprint) -> Option<Conflict> {
        if self.signals(&later.strong_reads) || self.signals(&later.strong_writes) {
            return None;
        }
        // Each set, whether it is of writes, and whether they are strong.
        fn sets(it: &Footprint) -> [(&[Range<u64>], bool, bool); 4] {
            [
                (&it.writes, true, false),
                (&it.strong_writes, true, true),
                (&it.reads, false, false),
                (&it.strong_reads, false, true),
            ]
        }
        let pairs = sets(&self.footprint).into_iter().flat_map(|a| sets(later).map(|b| (a, b)));
        pairs.filter(|(a, b)| (a.1 || b.1) && !(a.2 && b.2)).find_map(|(a, b)| {
            let address = first_common(a.0, b.0)?;
            Some(Conflict { earlier: Rc::clone(&self.origin), address, writes: [a.1, b.1] })
        })
    }
}
