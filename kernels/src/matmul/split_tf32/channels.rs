//! The shared memory through which the loaders hand stages on, and the barriers that guard it.

use super::layout::*;
use super::raw::Raw;
use crate::halves::CORE_BYTES;
use crate::pipeline::{Signals, Turn};
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{Team, shared};
use crate::view::Strided;
use cuda_std::thread;

/// Bytes from a core of high halves to the core of their low halves. A core is four values deep.
pub const LOW_OFFSET: u32 = STAGE / 4 * CORE_BYTES;
/// Bytes from one core to the next across k.
pub const CORE_ROW_BYTES: u32 = 2 * LOW_OFFSET;

/// This thread's warpgroup.
#[inline(always)]
pub fn warpgroup() -> Team {
    Team { barrier: 1 + thread::thread_idx_x() / WARPGROUP, threads: WARPGROUP }
}

/// A place in the sequence of stages, which runs on from one tile to the next. A stage of A stays
/// until it has been multiplied, and one of B only until it has been split.
#[derive(Clone, Copy)]
pub struct Stage<const COLS: u32> {
    /// Where the block's shared memory starts.
    first: u32,
    pub count: u32,
    /// Byte offsets in the two rings.
    a: u32,
    b: u32,
}

impl<const COLS: u32> Stage<COLS> {
    const BUFFERS: Buffers = Buffers(COLS);
    pub const AHEAD: u32 = Self::BUFFERS.ahead();
    const RING_OF_A: u32 = BARRIER_BYTES + LOADERS * Self::BUFFERS.halves_bytes();
    const RING_OF_B: u32 = Self::RING_OF_A + (Self::AHEAD + LOADERS) * Buffers::raw_bytes(ROWS);
    const STRIPS: u32 = Self::RING_OF_B + Self::AHEAD * Buffers::raw_bytes(COLS);

    /// A whole warp calls this.
    #[inline(always)]
    pub fn first() -> Self {
        // Unless a shuffle hides the address, ptxas reads a slow special register for it at each stage.
        Self { first: warp::read_lane(shared::dynamic(), 0), count: 0, a: 0, b: 0 }
    }

    /// Prepares the barriers.
    ///
    /// # Safety
    /// The whole block calls this, once, with a barrier before it uses any stage. Its dynamic
    /// shared memory has no other use.
    #[inline(always)]
    pub unsafe fn open() {
        if thread::thread_idx_x() == 0 {
            for count in 0..LOADERS {
                let stage = Self { first: shared::dynamic(), count, a: 0, b: 0 };
                stage.turn().signals.init(1, MULTIPLIERS / LANES);
                // SAFETY: the caller's promise.
                unsafe { shared::store!(stage.request(), 0_u32) };
            }
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, stages: u32) {
        let next = |offset: u32, bytes: u32, ring| {
            let offset = offset + stages * bytes;
            if offset >= ring { offset - ring } else { offset }
        };
        self.count += stages;
        self.a = next(self.a, Buffers::raw_bytes(ROWS), Self::RING_OF_B - Self::RING_OF_A);
        self.b = next(self.b, Buffers::raw_bytes(COLS), Self::STRIPS - Self::RING_OF_B);
    }

    /// `source` is the task's A.
    #[inline(always)]
    pub fn a(self, source: &Strided) -> Raw {
        Raw::new(self.first + Self::RING_OF_A + self.a, ROWS, source).skewed_as(source)
    }

    #[inline(always)]
    pub fn b(self, job: &Job) -> Raw {
        Raw::new(self.first + Self::RING_OF_B + self.b, COLS, &job.b)
    }

    /// The first core of B's halves.
    #[inline(always)]
    pub fn halves(self) -> u32 {
        self.first + BARRIER_BYTES + self.count % LOADERS * Self::BUFFERS.halves_bytes()
    }

    /// The marks of a column's step.
    #[inline(always)]
    pub fn marks(self, col: u32, step: u32) -> u32 {
        self.halves() + COLS * STAGE * 8 + (step * COLS + col) * 4
    }

    /// A word for each loader: one past its latest stage that needs lo·lo.
    #[inline(always)]
    fn request(self) -> u32 {
        self.first + LOADERS * Signals::BYTES + self.count % LOADERS * 4
    }

    /// # Safety
    /// It has room, and has not been handed over.
    #[inline(always)]
    pub unsafe fn ask_for_low_terms(self) {
        // SAFETY: the caller's promise, and the change is atomic.
        unsafe { shared::reduce!("max", self.request(), self.count + 1) };
    }

    /// # Safety
    /// It may be read.
    #[inline(always)]
    pub unsafe fn wants_low_terms(self) -> bool {
        // SAFETY: the caller's promise.
        let request: u32 = unsafe { shared::load!(self.request()) };
        request > self.count
    }

    /// A multiplying warp's own buffer for outputs.
    #[inline(always)]
    pub fn strip(warp: u32) -> u32 {
        shared::dynamic() + Self::STRIPS + warp * Self::BUFFERS.strip_bytes()
    }

    #[inline(always)]
    fn turn(self) -> Turn {
        // SAFETY: these bytes are kept for them, and `open` initialises them.
        let signals = unsafe { Signals::at(self.first + self.count % LOADERS * Signals::BYTES) };
        Turn { signals, parity: self.count / LOADERS % 2 }
    }

    /// Waits until its halves may be written. The place of the A that is [`Self::AHEAD`] stages on
    /// is then free too.
    #[inline(always)]
    pub fn await_room(self) {
        self.turn().await_room();
    }

    /// One thread says that its loader has made it.
    #[inline(always)]
    pub fn hand_over(self) {
        self.turn().signals.full.arrive();
    }

    /// Waits until its A and its halves may be read.
    #[inline(always)]
    pub fn await_contents(self) {
        self.turn().await_contents();
    }

    /// A whole warp says that it has finished with it.
    #[inline(always)]
    pub fn leave(self) {
        self.turn().leave();
    }
}
