//! What the page plays back.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use sim::{Access, AccessKind, Launch, Space};

use super::footprints::Footprints;
use super::leads::{Leads, WarpId};
use super::warp::FollowedWarp;
use super::writers::Serial;
use super::{Touch, WARP, linear, touched, volume};
use crate::Array;
use crate::buffer::{self, Buffer, Memory, Picture};

/// The most blocks whose threads are recorded.
const SAMPLED_BLOCKS: u64 = 256;
/// The frames of a whole run, which its launches share.
const FRAMES: u64 = 64;
/// A launch with no more warps than this has a frame for each warp, and not for each block.
const FEW_WARPS: u64 = 32;

/// The contents of each buffer whose values are printed, by its position.
pub(crate) type Values = BTreeMap<usize, Arc<Array>>;

pub(crate) struct Replay {
    frames: Vec<Frame>,
    /// For each sampled block and each of its warps, the lanes that touched memory.
    pub(crate) busy: HashMap<[u32; 3], [u32; WARP]>,
    pub(crate) footprints: Footprints,
    /// The warps with leads, and those of the first block and the last, which is where the edges are.
    pub(crate) warps: BTreeMap<WarpId, FollowedWarp>,
    /// The values before the launch.
    pub(crate) before: Values,
    values: Values,
    pub(crate) leads: Leads,
    /// For each buffer that has been written, which elements, in this launch or an earlier one.
    written: Vec<Vec<bool>>,
    grid: [u32; 3],
    pictures: Vec<Picture>,
    /// Whether warps or blocks are the actors of a frame.
    by_warp: bool,
    actors_per_frame: u64,
    /// The frame of each actor seen so far.
    frame_of: HashMap<([u32; 3], Option<u32>), usize>,
    /// The frame of the latest request to global memory, and how many such there have been.
    latest: usize,
    clock: u64,
}

/// The cells that one warp, one block or a batch of blocks read and wrote, for each buffer.
pub(crate) struct Frame {
    pub(crate) block: [u32; 3],
    pub(crate) warp: Option<u32>,
    pub(crate) actors: u64,
    pub(crate) read: Vec<Vec<bool>>,
    pub(crate) written: Vec<Vec<bool>>,
    /// How many elements of each cell it was the first to write.
    pub(crate) fresh: Vec<Vec<u32>>,
    pub(crate) is_at_fault: bool,
    /// The values just after its last write to any of them, if it made one.
    pub(crate) values: Values,
    /// When that was; or else when its first request came.
    time: u64,
}

impl Replay {
    pub(crate) fn new(
        launch: &Launch,
        memory: &Memory,
        launches: usize,
        leads: Leads,
        previous: Option<&mut Self>,
    ) -> Self {
        let blocks = volume(launch.grid);
        let warps = blocks.saturating_mul(volume(launch.block).div_ceil(WARP as u64));
        let by_warp = launches == 1 && warps <= FEW_WARPS;
        let frames = FRAMES.div_ceil(launches as u64);
        let pictures: Vec<_> = memory.buffers.iter().map(|it| Picture::of(it.layout)).collect();
        let printed = (0..pictures.len()).filter(|&at| pictures[at].prints_values());
        let values: Values =
            printed.map(|at| (at, Arc::new(memory.copy_out(&memory.buffers[at])))).collect();
        Self {
            frames: Vec::new(),
            busy: HashMap::new(),
            warps: BTreeMap::new(),
            before: values.clone(),
            values,
            footprints: Footprints::default(),
            leads,
            written: previous
                .map_or(vec![Vec::new(); pictures.len()], |it| std::mem::take(&mut it.written)),
            grid: launch.grid,
            pictures,
            by_warp,
            actors_per_frame: if by_warp { 1 } else { blocks.div_ceil(frames) },
            frame_of: HashMap::new(),
            latest: 0,
            clock: 0,
        }
    }

    /// Actors overlap in time. In this order, the values that their frames show never go back.
    pub(crate) fn frames(&self) -> Vec<&Frame> {
        let mut frames: Vec<_> = self.frames.iter().collect();
        frames.sort_by_key(|frame| frame.time);
        frames
    }

    /// Whether a block is in the sample: evenly spaced through the grid, with the first, the last
    /// and those with leads.
    pub(crate) fn samples(&self, block: [u32; 3]) -> bool {
        let (linear, blocks) = (linear(block, self.grid), volume(self.grid));
        linear.is_multiple_of(blocks.div_ceil(SAMPLED_BLOCKS))
            || linear == blocks - 1
            || self.leads.has_block(block)
    }

    pub(super) fn record(&mut self, access: &Access, serial: Serial, buffers: &[Buffer]) {
        let Access { block, warp, .. } = *access;
        let touches: Vec<_> = touched(access, buffers).collect();
        if self.samples(block) {
            let lanes = access.issuer.map_or(access.active, |lane| 1 << lane);
            self.busy.entry(block).or_default()[warp as usize] |= lanes;
            self.footprints.record(access, &touches);
        }
        let is_edge = block == [0; 3] || block == self.grid.map(|size| size - 1);
        if is_edge || self.leads.has_warp((block, warp)) {
            self.warps.entry((block, warp)).or_default().record(access, serial, &self.leads);
        }
        if access.space == Space::Global {
            self.paint(access, touches, buffers);
        }
    }

    /// Notes what the buffer at `address` holds after the latest request.
    pub(crate) fn watch(&mut self, address: u64, contents: &[u8], buffers: &[Buffer]) {
        let values = buffer::holding(buffers, address).and_then(|at| self.values.get_mut(&at));
        if let (Some(values), Some(frame)) = (values, self.frames.get_mut(self.latest)) {
            Arc::make_mut(values).bytes = Some(contents.to_vec());
            (frame.values, frame.time) = (self.values.clone(), self.clock);
        }
    }

    fn paint(&mut self, access: &Access, touches: Vec<Touch>, buffers: &[Buffer]) {
        self.clock += 1;
        self.latest = self.frame_for(access);
        let frame = &mut self.frames[self.latest];
        frame.is_at_fault |= self.leads.is_at_fault((access.block, access.warp));
        for (_, buffer, elements) in touches {
            for element in elements {
                let cell = self.pictures[buffer].cell(element as u64);
                if access.kind == AccessKind::Load {
                    frame.read[buffer][cell] = true;
                    continue;
                }
                let written = &mut self.written[buffer];
                written.resize(buffers[buffer].layout.len as usize, false);
                frame.written[buffer][cell] = true;
                frame.fresh[buffer][cell] += u32::from(!written[element]);
                written[element] = true;
            }
        }
    }

    /// Actors fill the frames in the order of their first requests.
    fn frame_for(&mut self, access: &Access) -> usize {
        let actor @ (block, warp) = (access.block, self.by_warp.then_some(access.warp));
        *self.frame_of.entry(actor).or_insert_with(|| {
            match self.frames.last_mut() {
                Some(frame) if frame.actors < self.actors_per_frame => frame.actors += 1,
                _ => {
                    self.frames.push(Frame {
                        block,
                        warp,
                        actors: 1,
                        read: blank(&self.pictures),
                        written: blank(&self.pictures),
                        fresh: blank(&self.pictures),
                        is_at_fault: false,
                        values: Values::new(),
                        time: self.clock,
                    });
                }
            }
            self.frames.len() - 1
        })
    }
}

/// Something for each cell of each picture.
fn blank<T: Clone + Default>(pictures: &[Picture]) -> Vec<Vec<T>> {
    pictures.iter().map(|picture| vec![T::default(); picture.cells as usize]).collect()
}
