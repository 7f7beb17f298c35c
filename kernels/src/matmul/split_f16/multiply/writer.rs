//! The writer: takes each finished tile to C. Each of its warps has a strip of rows to itself.

use super::channels::Channels;
use super::format::Format;
use super::rewrite;
use super::schedule::for_each_task;
use crate::matmul::split_f16::layout::{Job, STRIP};
use crate::matmul::split_f16::strip::{Extras, Strip};
use crate::ptx::{fresh_thread_id, hopper::WARPGROUP, warp::LANES, wgmma};

/// # Safety
/// A whole warpgroup calls this, while the multipliers run.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, channels: Channels<COLS>, format: Format) {
    let mut parity = 0;
    // SAFETY: the caller's promise. The finished tile is touched between its two signals.
    unsafe {
        if core::intrinsics::unlikely(format == Format::THIRDS && job.deferred != [0; 2]) {
            rewrite::run_deferred(job, channels);
        }
        for_each_task(
            job,
            channels,
            #[inline(always)]
            |task, ruling| {
                let top = fresh_thread_id() % WARPGROUP / LANES * STRIP;
                let results = channels.results(top / wgmma::ROWS);
                let extras =
                    Extras::of::<COLS>(job, task, top, [ruling.has_outliers(), ruling.has_lone()]);
                let strip =
                    Strip::new(job, task, channels.finished(), top, Some((results.full, parity)));
                if !ruling.is_refused() && task.top + top < job.output.rows {
                    strip.finish(extras);
                } else {
                    strip.await_sums();
                }
                results.empty.arrive();
                parity ^= 1;
            },
        );
    }
}
