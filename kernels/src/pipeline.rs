//! Handing buffers in shared memory from the warps that fill them to the warps that read them.
//!
//! A buffer has two barriers, and is used in *turns*: it is filled, read, and left. A barrier tells
//! one turn from the next only by its parity, so each side counts its own.

use crate::ptx::mbarrier::Barrier;
use crate::ptx::warp::{self, LANES};
use cuda_std::thread;

/// A buffer's two signals.
#[derive(Clone, Copy)]
pub struct Signals {
    /// It may be read.
    pub full: Barrier,
    /// It may be written.
    pub empty: Barrier,
}

impl Signals {
    /// Bytes of shared memory that they take.
    pub const BYTES: u32 = 2 * Barrier::BYTES;

    /// # Safety
    /// As for [`Barrier::at`], for [`Self::BYTES`].
    #[inline(always)]
    pub unsafe fn at(address: u32) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self { full: Barrier::at(address), empty: Barrier::at(address + Barrier::BYTES) } }
    }

    /// Sets how many arrivals fill the buffer, and how many empty it. One thread calls this, and a
    /// barrier follows.
    #[inline(always)]
    pub fn init(self, writers: u32, readers: u32) {
        self.full.init(writers);
        self.empty.init(readers);
    }
}

/// One turn of one buffer.
#[derive(Clone, Copy)]
pub struct Turn {
    pub signals: Signals,
    /// 0 for the buffer's first turn.
    pub parity: u32,
}

impl Turn {
    /// Waits until the buffer may be written.
    #[inline(always)]
    pub fn await_room(self) {
        self.signals.empty.wait(self.parity ^ 1);
    }

    /// Waits until it may be read.
    #[inline(always)]
    pub fn await_contents(self) {
        self.signals.full.wait(self.parity);
    }

    /// A whole warp says that it has finished reading, as one arrival.
    #[inline(always)]
    pub fn leave(self) {
        self.leave_if(true);
    }

    /// The same if `wanted`, with no branch.
    #[inline(always)]
    pub fn leave_if(self, wanted: bool) {
        arrive_as_one(self.signals.empty, wanted);
    }

    /// Likewise, that it has finished writing.
    #[inline(always)]
    pub fn hand_over(self) {
        arrive_as_one(self.signals.full, true);
    }

    /// A whole warp, whose `wgmma`s have ended, says so to each of the cluster's `blocks`.
    #[inline(always)]
    pub fn leave_in_cluster(self, blocks: u32) {
        // Pinned, or LLVM would merge two such tests, and copy the wait between them into both arms.
        let lane = crate::ptx::pinned(thread::thread_idx_x() % LANES);
        if lane < blocks {
            self.signals.empty.arrive_in(lane);
        }
    }
}

#[inline(always)]
fn arrive_as_one(barrier: Barrier, wanted: bool) {
    warp::sync();
    if warp::elect() & wanted {
        barrier.arrive();
    }
}

/// One side's way round a ring of buffers.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// The buffer whose turn is next.
    pub place: u32,
    /// The parity of that turn.
    pub parity: u32,
}

impl Cursor {
    /// Moves on, in a ring of so many `places`.
    #[inline(always)]
    pub fn advance(&mut self, places: u32) {
        self.place += 1;
        if self.place == places {
            (self.place, self.parity) = (0, self.parity ^ 1);
        }
    }
}
