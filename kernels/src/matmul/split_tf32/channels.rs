//! The two rings in shared memory through which stages are handed on, and the barriers that guard them.

use super::layout::*;
use crate::halves::CORE_BYTES;
use crate::pipeline::{Cursor, Signals, Turn};
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::shared;
use crate::ptx::warp::{self, LANES};
use cuda_std::thread;

/// Bytes from a core of high halves to the core of their low halves. A core is four values deep.
pub const LOW_OFFSET: u32 = STAGE / 4 * CORE_BYTES;
/// Bytes from one core to the next across k.
pub const CORE_ROW_BYTES: u32 = 2 * LOW_OFFSET;

/// A warp's way round both rings, which runs on from one tile to the next.
#[derive(Clone, Copy)]
pub struct Channels<const COLS: u32> {
    /// Where the block's shared memory starts.
    first: u32,
    raw: Cursor,
    split: Cursor,
}

/// A stage of both operands as they are. The splitter reads its B, and the multipliers its A.
#[derive(Clone, Copy)]
pub struct RawStage {
    /// Where each starts.
    pub a: u32,
    /// The splitter may write its last bits over it, as cores whose rows lie [`LOW_OFFSET`] apart.
    pub b: u32,
    pub turn: Turn,
}

/// A stage of B's halves.
#[derive(Clone, Copy)]
pub struct SplitStage<const COLS: u32> {
    /// Its first core.
    pub halves: u32,
    pub turn: Turn,
}

impl<const COLS: u32> Channels<COLS> {
    const BUFFERS: Buffers = Buffers(COLS);
    const RAW_PLACES: u32 = Self::BUFFERS.raw_places();
    const SPLIT_PLACES: u32 = Self::BUFFERS.split_places();
    const RAW_RING: u32 = BARRIER_BYTES + Self::SPLIT_PLACES * Self::BUFFERS.split_bytes();
    const STRIPS: u32 = Self::RAW_RING + Self::RAW_PLACES * Self::BUFFERS.raw_bytes();

    /// A whole warp calls this.
    #[inline(always)]
    pub fn first() -> Self {
        // Unless a shuffle hides the address, ptxas reads a slow special register for it at each stage.
        let first = warp::read_lane(shared::dynamic(), 0);
        Self { first, raw: Cursor::default(), split: Cursor::default() }
    }

    /// Prepares the barriers.
    ///
    /// # Safety
    /// The whole block calls this, once, with a barrier before it uses any stage. Its dynamic
    /// shared memory has no other use.
    #[inline(always)]
    pub unsafe fn open() {
        const { assert!((Self::RAW_PLACES + Self::SPLIT_PLACES) * Signals::BYTES <= BARRIER_BYTES) };
        let (channels, place) = (Self::first(), thread::thread_idx_x());
        let [splitters, multipliers] =
            [splitters(COLS), MULTIPLIERS].map(|threads| threads / LANES);
        if place < Self::RAW_PLACES {
            channels.signals(Self::SPLIT_PLACES + place).init(WARPGROUP, splitters + multipliers);
        }
        if place < Self::SPLIT_PLACES {
            channels.signals(place).init(splitters, multipliers);
        }
    }

    #[inline(always)]
    fn signals(self, index: u32) -> Signals {
        // SAFETY: these bytes are kept for them, and `open` initialises them.
        unsafe { Signals::at(self.first + index * Signals::BYTES) }
    }

    #[inline(always)]
    pub fn next_raw(&mut self) -> RawStage {
        let Cursor { place, parity } = self.raw;
        self.raw.advance(Self::RAW_PLACES);
        let a = self.first + Self::RAW_RING + place * Self::BUFFERS.raw_bytes();
        RawStage {
            a,
            b: a + Buffers::operand_bytes(ROWS),
            turn: Turn { signals: self.signals(Self::SPLIT_PLACES + place), parity },
        }
    }

    #[inline(always)]
    pub fn next_split(&mut self) -> SplitStage<COLS> {
        let Cursor { place, parity } = self.split;
        self.split.advance(Self::SPLIT_PLACES);
        SplitStage {
            halves: self.first + BARRIER_BYTES + place * Self::BUFFERS.split_bytes(),
            turn: Turn { signals: self.signals(place), parity },
        }
    }

    /// The next stage of both rings, once the raw one may be read.
    #[inline(always)]
    pub fn await_next(&mut self) -> (RawStage, SplitStage<COLS>) {
        let (raw, split) = (self.next_raw(), self.next_split());
        raw.turn.await_contents();
        (raw, split)
    }

    /// A multiplying warp's own buffer for outputs.
    #[inline(always)]
    pub fn strip(warp: u32) -> shared::Tile {
        let first = shared::dynamic() + Self::STRIPS + warp * Self::BUFFERS.strip_bytes();
        shared::Tile { first, stride: COLS + 8 }
    }
}

impl<const COLS: u32> SplitStage<COLS> {
    /// Two words, for what the splitter's thread `id` has found in its task so far.
    #[inline(always)]
    pub fn findings(self, id: u32) -> u32 {
        self.halves + COLS * STAGE * 8 + id * 8
    }
}
