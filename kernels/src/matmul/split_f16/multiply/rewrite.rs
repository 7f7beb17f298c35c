//! Writes both operands again over their halves, in another [`Format`].
//!
//! It has no launch of its own, which every product would pay for. Blocks claim the work piece by
//! piece, so they wait only for blocks that are running, however few the GPU has room for. Whole
//! blocks write what the first tiles need. The writers do the [rest](Job::deferred), since they are
//! idle while those tiles are multiplied.

use super::channels::Channels;
use super::format::Format;
use crate::halves::bf16;
use crate::halves::share::{OCTETS, Share};
use crate::matmul::guard::Progress;
use crate::matmul::split_f16::layout::*;
use crate::matmul::split_f16::task::Task;
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::{Team, fresh_thread_id, global, mbarrier, rolled, shared, warp};
use core::{array::from_fn, ops::Range};
use cuda_std::thread;

/// Returns once the loader may copy any panel that is not deferred.
///
/// # Safety
/// Every block calls this as a whole, before it reads the tables. They have room for the format.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, channels: Channels<COLS>, format: Format) {
    let phase = Phase::<MULTIPLY_THREADS> { job, format };
    // SAFETY: the caller's promise.
    unsafe {
        phase.run(channels);
        if thread::thread_idx_x() == 0 {
            let is_in_thirds = u32::from(format == Format::THIRDS);
            global::raise!(&raw mut (*job.guard.verdict).is_in_thirds, is_in_thirds);
        }
        if thread::thread_idx_x() < warp::LANES {
            phase.await_end();
        }
    }
}

/// # Safety
/// Each block's whole writer calls this after [`run`], if the format is thirds.
#[inline(always)]
pub unsafe fn run_deferred<const COLS: u32>(job: &Job, channels: Channels<COLS>) {
    // SAFETY: the caller's promise.
    unsafe { Phase::<WARPGROUP> { job, format: Format::THIRDS }.run(channels) }
}

/// Returns once the loader may copy a task's thirds.
///
/// # Safety
/// Its whole warp calls this, while the writers run.
#[inline(always)]
pub unsafe fn await_deferred(job: &Job, task: &Task) {
    let phase = Phase::<WARPGROUP> { job, format: Format::THIRDS };
    if task.top / PANEL >= phase.panels(0).start || task.left / PANEL >= phase.panels(1).start {
        // SAFETY: the caller's promise.
        unsafe { phase.await_end() }
    }
}

/// The part of the work that teams of so many threads do. A *piece* is one chunk of one strip.
#[derive(Clone, Copy)]
struct Phase<'a, const THREADS: u32> {
    job: &'a Job,
    format: Format,
}

impl<const THREADS: u32> Phase<'_, THREADS> {
    const IS_DEFERRED: bool = THREADS < SPLIT_THREADS;

    /// Its panels of A (`side` 0) or of B.
    #[inline(always)]
    fn panels(self, side: usize) -> Range<u32> {
        let all = [self.job.a, self.job.b][side].panels;
        let urgent = all - if self.format == Format::THIRDS { self.job.deferred[side] } else { 0 };
        if Self::IS_DEFERRED { urgent..all } else { 0..urgent }
    }

    #[inline(always)]
    fn pieces(self, panels: &Range<u32>) -> u32 {
        (panels.end - panels.start) * STRIPS * self.job.depth.chunks
    }

    #[inline(always)]
    unsafe fn progress(self) -> *mut Progress {
        // SAFETY: the caller's promise that the verdict exists.
        unsafe { &raw mut (*self.job.guard.verdict).rewritten[usize::from(Self::IS_DEFERRED)] }
    }

    /// A whole team calls this.
    #[inline(always)]
    unsafe fn run<const COLS: u32>(self, channels: Channels<COLS>) {
        let (job, is_first) = (self.job, thread::thread_idx_x().is_multiple_of(THREADS));
        let team = Team { barrier: Self::IS_DEFERRED.into(), threads: THREADS };
        // SAFETY: the caller's promise. The counts change atomically, and give each piece to one team.
        // Claims take turns with two words, so one barrier parts each one's write from its reads.
        unsafe {
            let progress = self.progress();
            let claim = || {
                if is_first { global::fetch_add!(&raw mut (*progress).claimed, 1_u32) } else { 0 }
            };
            let announce = |claim: u32, turn: u32| {
                let word = channels.claim(turn % 2 + 2 * team.barrier);
                if is_first {
                    shared::store!(word, claim);
                }
                team.sync();
                warp::read_lane(shared::load!(word), 0)
            };
            let (mut end, mut written, mut piece) = (0, 0, announce(claim(), 0));
            // Backwards, since what the split pass read last may still be in L2.
            rolled(
                2,
                #[inline(always)]
                |turn| {
                    let (operand, panels) =
                        if turn == 0 { (job.b, self.panels(1)) } else { (job.a, self.panels(0)) };
                    end += self.pieces(&panels);
                    while piece < end {
                        let next = claim();
                        self.write_piece(operand, &panels, end - 1 - piece);
                        written += 1;
                        piece = announce(next, written);
                    }
                },
            );
            if is_first {
                global::release_add!(&raw mut (*progress).done, written);
            }
        }
    }

    /// Writes one `piece` of some `panels`. A small team plays a block's threads in turn.
    #[inline(always)]
    unsafe fn write_piece(self, operand: Operand, panels: &Range<u32>, piece: u32) {
        let (depth, format) = (self.job.depth, self.format);
        // SAFETY: the caller's promise that the whole team is here, and that the piece is its alone.
        rolled(
            SPLIT_THREADS / THREADS,
            #[inline(always)]
            |part| unsafe {
                let place = [piece, part * THREADS + fresh_thread_id() % THREADS];
                if operand.source.col_stride == 1 {
                    write(Share::<true>::among(panels.clone(), operand, depth, place), format);
                } else {
                    write(Share::<false>::among(panels.clone(), operand, depth, place), format);
                }
            },
        );
    }

    /// The loader's whole warp calls this.
    #[inline(always)]
    unsafe fn await_end(self) {
        let all = self.pieces(&self.panels(0)) + self.pieces(&self.panels(1));
        // SAFETY: the caller's promise.
        while unsafe { global::acquire!(&raw const (*self.progress()).done) } < all {}
        warp::sync();
        mbarrier::yield_global_to_copies();
    }
}

#[inline(always)]
unsafe fn write<const ALONG_K: bool>(share: Share<ALONG_K>, format: Format) {
    // SAFETY: the caller's promise.
    let (mut values, panel, line) = (unsafe { share.read() }, share.panel(), share.line % PANEL);
    // SAFETY: only stages that exist are written, and each octet has one thread.
    rolled(
        OCTETS as u32,
        #[inline(always)]
        |index| unsafe {
            let (stage, (_, octet)) = (share.stage(index), share.octet(index));
            if share.has_stage(index) && format == Format::THIRDS {
                let thirds = bf16::split::<4>(from_fn(|i| values.as_chunks().0[i]));
                let to = panel.thirds(stage, line, octet);
                for third in 0..thirds.len() {
                    global::store4!(to.wrapping_add(third * THIRD_OFFSET as usize), thirds[third]);
                }
            } else if share.has_stage(index) {
                let (to, quads) = (panel.halves(stage, line, octet), values.as_chunks::<4>().0);
                global::store4!(to, quads[0]);
                global::store4!(to.wrapping_add(LOW_OFFSET as usize), quads[1]);
            }
            values = from_fn(|i| values[(i + OCTET as usize) % values.len()]);
        },
    );
}
