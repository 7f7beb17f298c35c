//! Watches every memory request of a launch, and keeps a bounded record of them.

mod footprints;
mod leads;
mod replay;
mod warp;
mod writers;

use std::collections::BTreeMap;
use std::ops::Range;

use sim::{Access, AccessKind, Space};

pub(crate) use self::footprints::{BlockFootprints, Deed, Footprint};
pub(crate) use self::leads::{Leads, MAX_WRITERS, WarpId};
pub(crate) use self::replay::{Frame, Replay};
pub(crate) use self::warp::{FollowedWarp, Kept};
pub(crate) use self::writers::{Serial, Writer, Writers};
use crate::buffer::{self, Buffer};
use crate::pattern::{WARP, active_addresses, badness, excess, lanes};

pub(crate) struct Recorder {
    /// By instruction, and by whether the memory is shared: `cp.async` touches both.
    pub(crate) tallies: BTreeMap<(usize, bool), Tally>,
    /// For each buffer, the bytes that lanes have loaded from it.
    pub(crate) loaded: Vec<u64>,
    /// Only the page needs this.
    pub(crate) replay: Option<Replay>,
}

pub(crate) struct Tally {
    pub(crate) requests: u64,
    pub(crate) fewest_sectors: u64,
    /// Sectors beyond the fewest, or bank conflicts.
    pub(crate) waste: u64,
    pub(crate) worst: Access,
    /// What its lanes asked for.
    pub(crate) bytes: u64,
    /// The address, if it only ever went to one.
    pub(crate) only_address: Option<u64>,
}

impl Recorder {
    pub(crate) fn new(buffers: &[Buffer], replay: Option<Replay>) -> Self {
        Self { tallies: BTreeMap::new(), loaded: vec![0; buffers.len()], replay }
    }

    pub(crate) fn record(&mut self, access: &Access, serial: Serial, buffers: &[Buffer]) {
        let key = (access.instruction, access.space == Space::Shared);
        let first = || Tally {
            requests: 0,
            fewest_sectors: 0,
            waste: 0,
            worst: access.clone(),
            bytes: 0,
            only_address: active_addresses(access).next(),
        };
        let tally = self.tallies.entry(key).or_insert_with(first);
        let bytes = u64::from(access.active.count_ones() * access.width);
        tally.requests += 1;
        tally.bytes += bytes;
        tally.only_address.take_if(|only| active_addresses(access).any(|address| address != *only));
        tally.fewest_sectors += u64::from(access.fewest_sectors);
        tally.waste += u64::from(excess(access));
        if badness(access) > badness(&tally.worst) {
            tally.worst = access.clone();
        }
        if access.kind == AccessKind::Load
            && let Some(buffer) = target(access, buffers)
        {
            self.loaded[buffer] += bytes;
        }
        if let Some(replay) = &mut self.replay {
            replay.record(access, serial, buffers);
        }
    }
}

/// The buffer that a request is aimed at.
pub(crate) fn target(access: &Access, buffers: &[Buffer]) -> Option<usize> {
    let mut addresses = active_addresses(access).filter(|_| access.space == Space::Global);
    addresses.find_map(|address| buffer::nearest(buffers, address))
}

/// A lane, the position of a buffer, and the elements that the lane reaches there.
type Touch = (u32, usize, Range<usize>);

/// Each lane that reaches a buffer. The simulator skips a faulty access, though it lets a wide load
/// hang over the end.
pub(crate) fn touched(access: &Access, buffers: &[Buffer]) -> impl Iterator<Item = Touch> {
    let width = u64::from(access.width);
    let lanes = (0..).zip(lanes(access)).filter(|_| access.space == Space::Global);
    lanes.filter_map(move |(lane, address)| {
        let address = address.filter(|address| address.is_multiple_of(width))?;
        let index = buffer::holding(buffers, address)?;
        let (start, layout) = (address - buffers[index].address, buffers[index].layout);
        let end = layout.bytes().min(start + width);
        let elements = start / layout.element_bytes()..end.div_ceil(layout.element_bytes());
        (end == start + width || access.kind == AccessKind::Load).then_some((
            lane,
            index,
            elements.start as usize..elements.end as usize,
        ))
    })
}

pub(crate) fn volume(extent: [u32; 3]) -> u64 {
    extent.into_iter().fold(1, |product, size| product.saturating_mul(size.into()))
}

/// The block or the thread with this number.
pub(crate) fn coordinates(number: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [number % x, number / x % y, number / x / y]
}

/// The number of a block or a thread, counted with x first.
fn linear(index: [u32; 3], extent: [u32; 3]) -> u64 {
    let axes = index.into_iter().zip(extent).rev();
    axes.fold(0, |sum, (index, size)| sum * u64::from(size) + u64::from(index))
}
