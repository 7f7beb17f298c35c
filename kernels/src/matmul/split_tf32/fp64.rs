//! The last resort: a tile in FP64, where any two floats have an exact product and no sum
//! overflows. Hopper's tensor cores do that as fast as its FP32 cores do FP32.
//!
//! A double is as large as two halves, and `mma` lays its sums out as `wgmma` does. So the stages
//! come and the results go as they do for TF32.

use super::channels::{Channels, SplitStage};
use super::layout::{STAGE, STEP};
use super::raw::Fragments;
use crate::ptx::{fresh_thread_id, mma, rolled, shared, warp::LANES};
use crate::view::Strided;
use core::array::from_fn;

/// Values of k in one instruction.
const PART: u32 = 8;

/// Where a stage has the two doubles of B that lane `q` of a column's four needs for a part. Neither
/// the stores nor the loads then share a bank. The padding takes room that only the first pass uses.
#[inline(always)]
fn pair<const COLS: u32>(stage: SplitStage<COLS>, part: u32, col: u32, q: u32) -> u32 {
    stage.halves + ((part * 4 + q) * (COLS + 2) + col) * 16
}

/// Writes a column's step in place of its halves.
///
/// # Safety
/// The stage has room, and this part of it has one thread.
#[inline(always)]
pub unsafe fn widen<const COLS: u32>(
    stage: SplitStage<COLS>,
    col: u32,
    step: u32,
    values: [f32; STEP as usize],
) {
    for index in 0..STEP / 2 {
        let (part, q) = (index / 4, index % 4);
        let doubles = [q, q + 4].map(|p| f64::from(values[(part * PART + p) as usize]));
        // SAFETY: the caller's promise.
        unsafe {
            shared::store_doubles!(pair(stage, step * (STEP / PART) + part, col, q), doubles)
        };
    }
}

/// This thread's part of a tile that is `len` deep.
///
/// # Safety
/// A whole warp calls this, and the splitter widens the tile's stages.
#[inline(always)]
pub unsafe fn sum_tile<const COLS: u32, const SUMS: usize>(
    a: &Strided,
    len: u32,
    channels: &mut Channels<COLS>,
) -> [f32; SUMS] {
    let (mut sums, fragments) = ([0.0; SUMS], Fragments::new(a));
    // SAFETY: the caller's promise. A stage is read only once it is full, and until it is freed.
    rolled(
        len.div_ceil(STAGE),
        #[inline(always)]
        |_| unsafe {
            let (raw, stage) = channels.await_next();
            let (mut a, lane) = (fragments.read(raw.a), fresh_thread_id() % LANES);
            raw.turn.leave();
            stage.turn.await_contents();
            rolled(
                STAGE / PART,
                #[inline(always)]
                |part| {
                    let doubles = a[0].map(f64::from);
                    a = from_fn(|i| a[(i + 1) % a.len()]);
                    for eight in 0..COLS / 8 {
                        let b = shared::load_doubles!(pair(
                            stage,
                            part,
                            8 * eight + lane / 4,
                            lane % 4
                        ));
                        mma::add_f64(&mut sums.as_chunks_mut().0[eight as usize], doubles, b);
                    }
                },
            );
            stage.turn.leave();
        },
    );
    from_fn(|i| sums[i] as f32)
}
