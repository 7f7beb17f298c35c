//! The splitter: a warpgroup that turns each stage of B into halves, in the layout that `wgmma` reads.
//! A thread keeps to one column, or in a narrow tile to one step of each of its stages.

use super::channels::{CORE_ROW_BYTES, Channels, LOW_OFFSET, SplitStage};
use super::fp64;
use super::integers;
use super::layout::{Job, STAGE, STEP, sharers, splitters};
use super::raw::Steps;
use super::schedule::{Pass, Tasks};
use super::watch::Column;
use crate::halves::{CORE_BYTES, tf32};
use crate::ptx::{hopper::WARPGROUP, mbarrier, rolled, shared, warp};
use crate::view::Strided;
use core::intrinsics::unlikely;
use cuda_std::thread;

/// A thread takes `N` steps of each stage.
///
/// # Safety
/// A whole warpgroup calls this, while the copier and the multipliers run.
#[inline(always)]
pub unsafe fn run<const COLS: u32, const N: usize>(job: &Job, mut tasks: Tasks) {
    let (mut channels, id) = (Channels::<COLS>::first(), thread::thread_idx_x() % WARPGROUP);
    let (col, first) = if sharers(COLS) == 1 { (id, 0) } else { (id % COLS, id / COLS) };
    // A warp with no columns has nothing to do but meet the others between the passes.
    tasks.count *= u32::from(warp::agreed(id < splitters(COLS)));
    // SAFETY: the caller's promise. Each step of a column has one thread.
    unsafe {
        tasks.for_each(
            Pass::Tf32,
            #[inline(always)]
            |_, task| split::<COLS, N>(task.operands(job), &mut channels, id, (col, first)),
        );
        if Pass::Tf32.advance(false) {
            tasks.for_each(
                Pass::Fp64,
                #[inline(always)]
                |_, task| widen::<COLS, N>(task.operands(job), &mut channels, (col, first)),
            );
        }
    }
}

/// Takes each of a task's stages from the copier to the multipliers. Thread `id` has the steps of
/// column `col` from the `first`.
#[inline(always)]
unsafe fn split<const COLS: u32, const N: usize>(
    (_, b, len): (Strided, Strided, u32),
    channels: &mut Channels<COLS>,
    id: u32,
    (col, first): (u32, u32),
) {
    let (source, mut column) = (Steps::new::<COLS>(&b, col, first), Column::default());
    // SAFETY: the caller's promise. A stage is read once it is full, and written once it has room.
    rolled(
        len.div_ceil(STAGE),
        #[inline(always)]
        |index| unsafe {
            let (raw, stage) = channels.await_next();
            let steps = source.read(raw.b);
            stage.turn.await_room();
            raw.turn.leave();
            let lifts = column.note::<COLS, N>(steps, index, first);
            for i in 0..N {
                write_halves(stage, (col, first + i as u32), steps[i], lifts[i]);
            }
            if unlikely(column.has_last_bits) {
                write_last_bits::<COLS, N>(stage, (col, first), raw.b);
            }
            column.publish(stage, id);
            mbarrier::yield_to_copies();
            stage.turn.hand_over();
        },
    );
}

/// The same in FP64. It reads a step at a time, since the doubles of two would spill.
#[inline(always)]
unsafe fn widen<const COLS: u32, const N: usize>(
    (_, b, len): (Strided, Strided, u32),
    channels: &mut Channels<COLS>,
    (col, first): (u32, u32),
) {
    // SAFETY: as above.
    rolled(
        len.div_ceil(STAGE),
        #[inline(always)]
        |_| unsafe {
            let (raw, stage) = channels.await_next();
            stage.turn.await_room();
            rolled(N as u32, |i| {
                let [values] = Steps::new::<COLS>(&b, col, first + i).read(raw.b);
                fp64::widen(stage, col, first + i, values);
            });
            raw.turn.leave();
            stage.turn.hand_over();
        },
    );
}

/// Where a column's step starts, in cores whose rows lie `stride` bytes apart.
#[inline(always)]
fn offset((col, step): (u32, u32), stride: u32) -> u32 {
    col / 8 * stride + step * (STEP / 4) * CORE_BYTES + col % 8 * 16
}

#[inline(always)]
unsafe fn write_halves<const COLS: u32>(
    stage: SplitStage<COLS>,
    place: (u32, u32),
    values: [f32; STEP as usize],
    lift: f32,
) {
    let first = offset(place, CORE_ROW_BYTES);
    let halves = values.map(|value| tf32::split_and_lift(value, lift));
    for core in 0..STEP / 4 {
        let quad: [_; 4] = halves.as_chunks().0[core as usize];
        let to = stage.halves + first + core * CORE_BYTES;
        // SAFETY: the caller's promise.
        unsafe {
            shared::store4!(to, quad.map(|halves| halves.high));
            shared::store4!(to + LOW_OFFSET, quad.map(|halves| halves.low));
        }
    }
}

/// Writes them over the `raw` values, from the low halves of this thread's `N` steps. Keeping those
/// in registers would spill.
#[inline(always)]
unsafe fn write_last_bits<const COLS: u32, const N: usize>(
    stage: SplitStage<COLS>,
    place: (u32, u32),
    raw: u32,
) {
    // Every thread has then read its raw values.
    integers::splitter::<COLS>().sync();
    let (from, to) = (
        stage.halves + LOW_OFFSET + offset(place, CORE_ROW_BYTES),
        raw + offset(place, LOW_OFFSET),
    );
    // SAFETY: the caller's promise. The multipliers keep the raw stage until they have read these.
    unsafe {
        for step in 0..N as u32 {
            let cores = [0, 1, 2, 3].map(|core| (step * (STEP / 4) + core) * CORE_BYTES);
            let lows = cores.map(|core| shared::load4!(from + core));
            for i in 0..cores.len() {
                shared::store4!(to + cores[i], lows[i].map(tf32::last_bit::<true>));
            }
        }
    }
}
