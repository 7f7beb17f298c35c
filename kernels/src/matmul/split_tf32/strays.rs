//! A *stray* is an integer of 24 bits whose last bit the stage's [terms](super::integers) leave out.
//!
//! The warp that meets one adds that bit's products by itself, with `mma`, which needs no agreement
//! from the rest of its warpgroup. It does so only for the 8 values of k that have the stray.

use super::channels::{CORE_ROW_BYTES, LOW_OFFSET, SplitStage};
use super::integers::{Offers, Terms::LastBitsOfB};
use super::raw::Eights;
use crate::halves::tf32::{self, Marks, UNIT};
use crate::halves::{CORE_BYTES, is_fractional};
use crate::ptx::warp::{self, LANES, any};
use crate::ptx::{fresh_thread_id, mma, pinned, wgmma};
use core::array::from_fn;

/// From this bit on, the splitter's marks say which of a stage's eights have strays in B.
const FIRST_MARK: u32 = 28;
pub const MARKS: u32 = !0 << FIRST_MARK;
/// The least sum that integers need not give exactly, with room for what halves would round.
const BEYOND_INTEGERS: f32 = ((1 << 24) + 16) as f32;

/// Some of a value's bits, and what they must be.
type Pattern = (u32, f32);
/// An odd integer of 24 bits.
const STRAY: Pattern = (f32::INFINITY.to_bits() | Marks::FULL, ((1 << 23) + 1) as f32);
/// ±1. Any other factor takes a stray's product beyond 2²⁴.
const PARTNER: Pattern = (!0 >> 1, 1.0);

/// A bit for each of the `eights` in which a value fits a pattern.
#[inline(always)]
fn find<const N: usize>(eights: &[[f32; N]], (mask, wanted): Pattern) -> u32 {
    (0..eights.len()).fold(0, |found, eight| {
        let differences = eights[eight].map(|value| value.to_bits() & mask ^ wanted.to_bits());
        pinned(found | u32::from(differences.into_iter().fold(!0, u32::min) == 0) << eight)
    })
}

/// The splitter's marks for a warp's `values` of B, which start at a stage's `first`, and whose
/// columns have been `seen` so far.
#[inline(always)]
pub fn marks(values: &[f32], first: u32, seen: Marks) -> u32 {
    if warp::joined(seen.0) & (Marks::FULL | Marks::FRACTIONAL) != Marks::FULL {
        return 0;
    }
    warp::joined(find::<8>(values.as_chunks().0, STRAY) << (FIRST_MARK + first / 8))
}

/// Whether a stage with these `offers` may have any, given the joined `bits` of this thread's A.
#[inline(always)]
pub fn are_possible(offers: Offers, bits: u32) -> bool {
    offers.0.0 & (MARKS | LastBitsOfB as u32) | bits & Marks::FULL != 0
}

/// A bit for each eight of a stage in which A has a stray, or B has one and A a partner. The whole warp
/// calls this.
#[inline(always)]
pub fn search(a: Eights, offers: Offers) -> u32 {
    // A table's later stages are not marked.
    let of_b = if offers.0.has(LastBitsOfB as u32) { MARKS } else { offers.0.0 };
    let of_b = warp::joined(of_b >> FIRST_MARK);
    warp::joined(find(&a, STRAY) | of_b & find(&a, PARTNER))
}

/// Adds the products of the last bits in those `eights` to the `sums`.
///
/// # Safety
/// The whole warp calls this, and `b` may be read.
#[inline(always)]
pub unsafe fn add<const COLS: u32>(
    sums: &mut [f32],
    a: Eights,
    b: SplitStage<COLS>,
    mut eights: u32,
) {
    while eights != 0 {
        let eight = eights.trailing_zeros();
        let pick = |own, i: usize| if eight == i as u32 { a[i] } else { own };
        // SAFETY: the caller's promise.
        unsafe { add_eight(sums, (1..a.len()).fold(a[0], pick), b, eight) };
        eights &= eights - 1;
    }
}

#[inline(always)]
unsafe fn add_eight<const COLS: u32>(
    sums: &mut [f32],
    a: [f32; 4],
    b: SplitStage<COLS>,
    eight: u32,
) {
    let (a, lane) = (a.map(tf32::split), fresh_thread_id() % LANES);
    let (high_a, last_a) = (a.map(|it| it.high), a.map(|it| tf32::last_bit::<false>(it.low)));
    let first = b.halves + lane / 16 * LOW_OFFSET + 2 * eight * CORE_BYTES + lane % 16 * 16;
    let quads = sums.as_chunks_mut::<4>().0;
    for quad in 0..quads.len() {
        // SAFETY: the caller's promise.
        let b = unsafe { mma::load_cores!(first + quad as u32 * CORE_ROW_BYTES) };
        let [high_b, low_b]: [[f32; 2]; 2] = from_fn(|i| from_fn(|j| f32::from_bits(b[2 * i + j])));
        mma::add_tf32(&mut quads[quad], last_a, high_b);
        // Or ptxas would start every quad's load at once, and spill.
        warp::sync();
        mma::add_tf32(&mut quads[quad], high_a, low_b.map(tf32::last_bit::<true>));
    }
}

/// Whether a sample of the warp's sums are integers, and any is small enough to be promised. C has so
/// many `rows` and `cols` from the tile's corner on, and the zeros beyond those do not count.
#[inline(always)]
pub fn may_be_exact(sums: &[f32], [rows, cols]: [u32; 2]) -> bool {
    let (top, left) = wgmma::first_sum(fresh_thread_id());
    let (cols, mut least) = (cols.saturating_sub(left), [f32::INFINITY; 2]);
    for i in 0..sums.len() {
        let own = &mut least[i / 2 % 2];
        *own = if (i / 4 * 8 + i % 2) as u32 >= cols { *own } else { own.min(sums[i].abs()) };
    }
    let is_small =
        |row: usize| (top + 8 * (row as u32) < rows) & (least[row] < BEYOND_INTEGERS / UNIT);
    any(is_small(0) | is_small(1))
        && !any((0..sums.len() / 9).fold(false, |is, i| is | is_fractional(sums[9 * i] * UNIT)))
}
