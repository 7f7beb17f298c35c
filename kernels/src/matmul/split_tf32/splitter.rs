//! The splitter: a warpgroup that turns each stage of B into halves, in the layout that `wgmma` reads.
//! A thread keeps to one column, or in a narrow tile to one step of each of its stages.

use super::channels::{CORE_ROW_BYTES, Channels, LOW_OFFSET, SplitStage};
use super::fp64;
use super::layout::{Job, STAGE, STEP, sharers};
use super::raw::Steps;
use super::schedule::{Pass, Task, Tasks};
use super::watch::Column;
use crate::halves::{CORE_BYTES, tf32};
use crate::ptx::{hopper::WARPGROUP, mbarrier, rolled, shared, warp};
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
    tasks.count *=
        u32::from(COLS * sharers(COLS) == WARPGROUP || warp::agreed(id < COLS * sharers(COLS)));
    // SAFETY: the caller's promise. Each step of a column has one thread.
    unsafe {
        tasks.for_each(
            Pass::Tf32,
            #[inline(always)]
            |_, task| {
                let mut column = Column::default();
                for_each_stage::<COLS, N>(
                    (job, task),
                    &mut channels,
                    (col, first),
                    #[inline(always)]
                    |stage, index, steps| {
                        let lifts = column.note(steps, index * STAGE + first * STEP, stage);
                        for i in 0..N {
                            write_halves(stage, (col, first + i as u32), steps[i], lifts[i]);
                        }
                        column.publish(stage, id);
                    },
                );
            },
        );
        if Pass::Tf32.advance(false) {
            tasks.for_each(
                Pass::Fp64,
                #[inline(always)]
                |_, task| {
                    for_each_stage::<COLS, N>(
                        (job, task),
                        &mut channels,
                        (col, first),
                        #[inline(always)]
                        |stage, _, steps| {
                            for i in 0..N {
                                fp64::widen(stage, col, first + i as u32, steps[i]);
                            }
                        },
                    );
                },
            );
        }
    }
}

/// Takes each of a task's stages from the copier to the multipliers. `write` gets a stage that has
/// room, its index, and the steps of column `col` from the `first`.
#[inline(always)]
unsafe fn for_each_stage<const COLS: u32, const N: usize>(
    (job, task): (&Job, Task),
    channels: &mut Channels<COLS>,
    (col, first): (u32, u32),
    mut write: impl FnMut(SplitStage<COLS>, u32, [[f32; STEP as usize]; N]),
) {
    let (_, b, len) = task.operands(job);
    let source = Steps::new::<COLS>(&b, col, first);
    rolled(
        len.div_ceil(STAGE),
        #[inline(always)]
        |index| {
            let (raw, split) = (channels.next_raw(), channels.next_split());
            raw.turn.await_contents();
            // SAFETY: the stage is full.
            let steps = unsafe { source.read(raw.b) };
            split.turn.await_room();
            raw.turn.leave();
            write(split, index, steps);
            mbarrier::yield_to_copies();
            split.turn.hand_over();
        },
    );
}

#[inline(always)]
unsafe fn write_halves<const COLS: u32>(
    stage: SplitStage<COLS>,
    (col, step): (u32, u32),
    values: [f32; STEP as usize],
    lift: f32,
) {
    let first = col / 8 * CORE_ROW_BYTES + step * (STEP / 4) * CORE_BYTES + col % 8 * 16;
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
