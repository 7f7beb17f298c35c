//! The three-term product. Tensor cores truncate as they add, so a sum starts from zero, and takes
//! all its small terms first, while it is still small enough to keep their bits.

use super::Halves;
use crate::ptx::wgmma::{self, Accumulator, Descriptor, Fragment};
use core::ops::Range;
use cuda_std::f16;
use warpline_kit::mma::{A, B, Sums};

impl<A: Copy> Halves<A> {
    /// The factors of lo·hi and of hi·lo.
    #[inline(always)]
    pub fn small_terms<B: Copy>(self, b: Halves<B>) -> [(A, B); 2] {
        [(self.low, b.high), (self.high, b.low)]
    }
}

impl Halves<Descriptor> {
    /// A tile of high halves, whose low halves lie `low_offset` bytes further on.
    #[inline(always)]
    pub(crate) fn at(high: Descriptor, low_offset: u32) -> Self {
        Self { high, low: high.offset(low_offset) }
    }
}

/// One warp's product of 16 FP16 values of k.
#[inline(always)]
pub fn of_warp(a: Halves<A<f16>>, b: Halves<B<f16>>) -> Sums {
    let ([one, other], mut sums) = (a.small_terms(b), Sums::ZERO);
    sums += one.0 * one.1;
    sums += other.0 * other.1;
    sums += a.high * b.high;
    sums
}

/// Starts a warpgroup's lo·hi + hi·lo, from zero if these `parts` are the `first` of their sum.
/// A part is 16 FP16 values of k, and `operands` says where its halves lie.
///
/// # Safety
/// As for [`Accumulator::set`].
#[inline(always)]
pub unsafe fn start_small_terms(
    product: &mut impl Accumulator,
    operands: impl Fn(u32) -> [Halves<Descriptor>; 2],
    parts: Range<u32>,
    first: bool,
) {
    wgmma::begin();
    for part in parts.clone() {
        let [a, b] = operands(part);
        let [one, other] = a.small_terms(b);
        // SAFETY: the caller's promise.
        unsafe {
            if first && part == parts.start {
                product.set(one.0, one.1);
            } else {
                product.add(one.0, one.1);
            }
            product.add(other.0, other.1);
        }
    }
}

/// As [`start_small_terms`] where one of them is zero. `factors` gives the other's, for a part.
///
/// # Safety
/// As for [`Accumulator::set`].
#[inline(always)]
pub unsafe fn start_small_term(
    product: &mut impl Accumulator,
    factors: impl Fn(u32) -> [Descriptor; 2],
    parts: Range<u32>,
    first: bool,
) {
    wgmma::begin();
    for part in parts.clone() {
        let [a, b] = factors(part);
        // SAFETY: the caller's promise.
        unsafe { if first && part == parts.start { product.set(a, b) } else { product.add(a, b) } }
    }
}

/// Starts hi·hi, after the small terms.
///
/// # Safety
/// As for [`Accumulator::set`].
#[inline(always)]
pub unsafe fn start_large_terms(
    product: &mut impl Accumulator,
    operands: impl Fn(u32) -> [Halves<Descriptor>; 2],
    parts: Range<u32>,
) {
    for part in parts {
        let [a, b] = operands(part);
        // SAFETY: the caller's promise.
        unsafe { product.add(a.high, b.high) };
    }
}

/// Starts a warpgroup's product of 16 TF32 values of k, from zero unless it `keeps` its value. Each 8
/// have the factors of so many terms, of which hi·hi is the last.
///
/// # Safety
/// As for [`Accumulator::set`].
#[inline(always)]
pub unsafe fn start_tf32<const TERMS: usize>(
    product: &mut impl Accumulator,
    factors: [[(Fragment, Descriptor); TERMS]; 2],
    keeps: bool,
) {
    wgmma::begin();
    // SAFETY: the caller's promise.
    unsafe {
        for small in 0..2 * (TERMS - 1) {
            let (a, b) = factors[small / (TERMS - 1)][small % (TERMS - 1)];
            product.add_tf32(a, b, keeps || small > 0);
        }
        for eight in 0..2 {
            let (a, b) = factors[eight][TERMS - 1];
            product.add_tf32(a, b, true);
        }
    }
    wgmma::commit();
}

/// Starts the five small terms of a part in thirds, from zero if it is the `first` of its sum.
/// `factors` says where a third of A and one of B lie.
///
/// # Safety
/// As for [`Accumulator::set`].
#[inline(always)]
pub unsafe fn start_small_thirds(
    product: &mut impl Accumulator,
    factors: impl Fn([u32; 2]) -> [Descriptor; 2],
    first: bool,
) {
    const TERMS: [[u32; 2]; 5] = [[2, 0], [0, 2], [1, 1], [1, 0], [0, 1]];
    wgmma::begin();
    for term in 0..TERMS.len() {
        let [a, b] = factors(TERMS[term]);
        // SAFETY: the caller's promise.
        unsafe { if first && term == 0 { product.set_bf16(a, b) } else { product.add_bf16(a, b) } }
    }
}
