//! The elements that each thread of the sampled blocks touches.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use sim::{Access, AccessKind};

use super::{WARP, touched};
use crate::buffer::Buffer;

/// The most runs of elements that a launch remembers.
const MAX_RUNS: usize = 1 << 20;

/// A way to touch a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deed {
    Reads,
    Writes,
    Updates,
}

/// For each deed and buffer, the footprints of a block's threads, up to the last that has one.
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
    pub(super) fn record(&mut self, access: &Access, buffers: &[Buffer]) {
        let block = self.blocks.entry(access.block).or_default();
        let deed = match access.kind {
            AccessKind::Load => Deed::Reads,
            AccessKind::Store => Deed::Writes,
            _ => Deed::Updates,
        };
        for (lane, buffer, elements) in touched(access, buffers) {
            let thread = access.warp as usize * WARP + access.issuer.unwrap_or(lane) as usize;
            let threads = block.entry((deed, buffer)).or_default();
            threads.resize_with(threads.len().max(thread + 1), Footprint::default);
            let Footprint { runs, is_loose } = &mut threads[thread];
            let meets = |run: &Range<usize>| run.start <= elements.end && elements.start <= run.end;
            match runs.last_mut() {
                Some(last) if meets(last) || self.runs >= MAX_RUNS => {
                    *is_loose |= !meets(last);
                    *last = last.start.min(elements.start)..last.end.max(elements.end);
                }
                _ => {
                    self.runs += 1;
                    runs.push(elements);
                }
            }
        }
    }
}
