//! The elements that each thread of the sampled blocks touches.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use sim::{Access, AccessKind};

use super::{Touch, WARP};

/// The most runs of elements that a launch remembers.
const MAX_RUNS: usize = 1 << 20;

/// A way to touch a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deed {
    Reads,
    Writes,
    Updates,
}

/// For each deed and buffer, the footprints of a block's threads, up to the last warp with any.
pub(crate) type BlockFootprints = BTreeMap<(Deed, usize), Vec<Footprint>>;

#[derive(Default)]
pub(crate) struct Footprints {
    pub(crate) blocks: HashMap<[u32; 3], BlockFootprints>,
    runs: usize,
}

/// Runs of elements, in no order. They may overlap.
#[derive(Default)]
pub(crate) struct Footprint {
    pub(crate) runs: Vec<Range<usize>>,
    /// For want of room, a run was stretched over elements that were not touched.
    pub(crate) is_loose: bool,
}

impl Footprints {
    pub(super) fn record(&mut self, access: &Access, touches: &[Touch]) {
        let block = self.blocks.entry(access.block).or_default();
        let deed = match access.kind {
            AccessKind::Load => Deed::Reads,
            AccessKind::Store => Deed::Writes,
            _ => Deed::Updates,
        };
        for touches in touches.chunk_by(|a, b| a.1 == b.1) {
            let threads = block.entry((deed, touches[0].1)).or_default();
            let first = access.warp as usize * WARP;
            threads.resize_with(threads.len().max(first + WARP), Footprint::default);
            for (lane, _, elements) in touches {
                let footprint = &mut threads[first + access.issuer.unwrap_or(*lane) as usize];
                self.runs += usize::from(footprint.add(elements, self.runs < MAX_RUNS));
            }
        }
    }
}

impl Footprint {
    /// Returns whether that took a new run.
    fn add(&mut self, elements: &Range<usize>, has_room: bool) -> bool {
        if let Some(last) = self.runs.last_mut() {
            let meets = last.start <= elements.end && elements.start <= last.end;
            if meets || !has_room {
                self.is_loose |= !meets;
                *last = last.start.min(elements.start)..last.end.max(elements.end);
                return false;
            }
        }
        self.runs.push(elements.clone());
        true
    }
}
