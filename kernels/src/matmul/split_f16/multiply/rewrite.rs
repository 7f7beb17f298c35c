//! Writes both operands again over their halves, in another [`Format`].
//!
//! It has no launch of its own, which every product would pay for. Blocks claim the work piece by
//! piece, so they wait only for blocks that are running, however few the GPU has room for.

use super::channels::Channels;
use super::format::Format;
use crate::halves::bf16;
use crate::halves::share::{OCTETS, Share};
use crate::matmul::split_f16::layout::*;
use crate::ptx::{global, mbarrier, rolled, shared, warp};
use core::array::from_fn;
use cuda_std::thread;

/// Returns once the loader may copy any of it.
///
/// # Safety
/// Every block calls this as a whole, before it reads the tables. They have room for the format.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, channels: Channels<COLS>, format: Format) {
    const { assert!(MULTIPLY_THREADS == SPLIT_THREADS) };
    let (verdict, is_first) = (job.guard.verdict, thread::thread_idx_x() == 0);
    // SAFETY: the caller's promise. The counts change atomically, and give each piece to one block.
    // Claims take turns with two words, so one barrier parts each one's write from its reads.
    unsafe {
        let claim =
            || if is_first { global::fetch_add!(&raw mut (*verdict).claimed, 1_u32) } else { 0 };
        let announce = |claim: u32, turn: u32| {
            if is_first {
                shared::store!(channels.claim(turn), claim);
            }
            thread::sync_threads();
            warp::read_lane(shared::load!(channels.claim(turn)), 0)
        };
        let (mut operand, mut end, mut written, mut piece) = (job.b, 0, 0, announce(claim(), 0));
        // Backwards, since what the split pass read last may still be in L2.
        rolled(
            2,
            #[inline(always)]
            |_| {
                end += operand.panels * STRIPS * job.depth.chunks;
                while piece < end {
                    let next = claim();
                    if operand.source.col_stride == 1 {
                        write(Share::<true>::new(operand, job.depth, end - 1 - piece), format);
                    } else {
                        write(Share::<false>::new(operand, job.depth, end - 1 - piece), format);
                    }
                    written += 1;
                    piece = announce(next, written);
                }
                operand = job.a;
            },
        );
        if is_first {
            global::raise!(&raw mut (*verdict).is_in_thirds, u32::from(format == Format::THIRDS));
            global::release_add!(&raw mut (*verdict).rewritten, written);
            while global::acquire!(&raw const (*verdict).rewritten) < end {}
        }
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
