//! The shared memory through which the warpgroups hand work on, and the barriers that guard it.

use super::format::Format;
use crate::halves::CORE_BYTES;
use crate::matmul::split_f16::layout::{
    CLUSTER, LINE_BYTES, MOST_TASKS, PANEL, THIRDS_BYTES, ring_stages,
};
use crate::matmul::split_f16::strip::FinishedTile;
use crate::pipeline::{Cursor, Signals, Turn};
use crate::ptx::hopper::{self, WARPGROUP};
use crate::ptx::{mbarrier::Barrier, shared, warp::LANES, wgmma::Descriptor};
use cuda_std::thread;

/// Warpgroups that multiply. Each has half the tile's rows.
const MULTIPLIERS: u32 = 2;

#[derive(Clone, Copy)]
pub struct Channels<const COLS: u32> {
    first: u32,
}

/// One turn of one place in the ring.
#[derive(Clone, Copy)]
pub struct Stage {
    /// The first place's tiles of A and of B: high halves and then low ones, or thirds.
    first: [u32; 2],
    /// Bytes from there to this place's.
    offset: u32,
    pub turn: Turn,
}

impl Stage {
    /// Its tile of A, and of B.
    #[inline(always)]
    pub fn tiles(self) -> [u32; 2] {
        self.first.map(|first| first + self.offset)
    }

    /// Those tiles, each from a byte on. Only the last step differs from stage to stage, which keeps
    /// the others off the way from a barrier to its products.
    #[inline(always)]
    pub fn descriptors(self, skipped: [u32; 2], across_k: u32) -> [Descriptor; 2] {
        [0, 1].map(|side| {
            Descriptor::new(self.first[side] + skipped[side], CORE_BYTES, across_k)
                .offset(self.offset)
        })
    }
}

/// A warpgroup's way round the ring.
pub struct Ring<const COLS: u32> {
    channels: Channels<COLS>,
    cursor: Cursor,
}

impl<const COLS: u32> Channels<COLS> {
    /// The most places that the ring has, in any format.
    const STAGES: u32 = 8;
    const RESULTS: u32 = ring_stages(COLS) * (PANEL + COLS) * LINE_BYTES;
    const TASKS: u32 = Self::RESULTS + PANEL * COLS * 4;
    const WORDS: u32 = Self::TASKS + (MOST_TASKS + 1) * 16;
    const BARRIERS: u32 = Self::WORDS + 32;

    /// # Safety
    /// The whole cluster calls this, once, and its dynamic shared memory has no other use.
    #[inline(always)]
    pub unsafe fn open() -> Self {
        let channels = Self { first: shared::dynamic() };
        if thread::thread_idx_x() == 0 {
            for place in 0..Self::STAGES {
                // A loader writes B to both blocks, so it waits for the warps of both.
                channels.signals(place).init(1, CLUSTER * MULTIPLIERS * WARPGROUP / LANES);
            }
            for half in 0..MULTIPLIERS {
                channels.results(half).init(WARPGROUP, WARPGROUP / MULTIPLIERS);
            }
            Barrier::publish_inits();
        }
        hopper::meet_cluster();
        channels
    }

    #[inline(always)]
    fn signals(self, buffer: u32) -> Signals {
        // SAFETY: these bytes lie past the buffers, and `open` initialises them.
        unsafe { Signals::at(self.first + Self::BARRIERS + buffer * Signals::BYTES) }
    }

    #[inline(always)]
    pub fn ring(self) -> Ring<COLS> {
        Ring { channels: self, cursor: Cursor::default() }
    }

    /// The address of the block's task for this turn.
    #[inline(always)]
    pub fn task(self, turn: u32) -> u32 {
        self.first + Self::TASKS + turn * 16
    }

    /// The address of the elected [`Format`].
    #[inline(always)]
    pub fn format(self) -> u32 {
        self.first + Self::WORDS
    }

    /// That of one of four words for the pieces which the block [rewrites](super::rewrite).
    #[inline(always)]
    pub fn claim(self, index: u32) -> u32 {
        self.format() + 4 + index * 4
    }

    /// The signals for one multiplier's half of the finished tile.
    #[inline(always)]
    pub fn results(self, half: u32) -> Signals {
        self.signals(Self::STAGES + half)
    }

    #[inline(always)]
    pub fn finished(self) -> FinishedTile<COLS> {
        FinishedTile(self.first + Self::RESULTS)
    }

    /// One of four more, in the place of a ring that is not used.
    #[inline(always)]
    pub fn in_ring<const WIDTH: u32>(self, index: u32) -> FinishedTile<WIDTH> {
        const { assert!(4 * PANEL * WIDTH * 4 <= Self::RESULTS) };
        FinishedTile(self.first + index * PANEL * WIDTH * 4)
    }
}

impl<const COLS: u32> Ring<COLS> {
    /// Stages of thirds are smaller, so the ring has more of them.
    #[inline(always)]
    pub fn next(&mut self, format: Format) -> Stage {
        let sizes = |line_bytes: u32| {
            let places = Channels::<COLS>::RESULTS / ((PANEL + COLS) * line_bytes);
            (line_bytes, places.min(Channels::<COLS>::STAGES))
        };
        let (line_bytes, places) =
            if format == Format::THIRDS { sizes(THIRDS_BYTES) } else { sizes(LINE_BYTES) };
        let Cursor { place, parity } = self.cursor;
        // SAFETY: a cursor stays inside its ring.
        unsafe { core::hint::assert_unchecked(place < places) };
        let (a, offset) = (self.channels.first, place * (PANEL + COLS) * line_bytes);
        let turn = Turn { signals: self.channels.signals(place), parity };
        self.cursor.advance(places);
        Stage { first: [a, a + PANEL * line_bytes], offset, turn }
    }
}
