//! The products that a multiplier takes of a stage: three, or two if an operand has no low halves,
//! or four for some integers, or six of thirds. A stage of those is a single part.

use super::channels::{Ring, Stage};
use super::format::Format;
use crate::halves::operand::{
    CORE_ROW_BYTES, HALF_LINE_BYTES, LOW_OFFSET, THIRD_OFFSET, THIRDS_BYTES,
};
use crate::halves::truncation::{Loss, SumLength};
use crate::halves::{CORE_BYTES, Halves, product};
use crate::ptx::wgmma::{self, Accumulator, Descriptor};
use core::ops::Range;

/// `N` terms, for one half of a tile that is `COLS` wide. Each `N` has its own loops, which then
/// need no branch between their products.
#[derive(Clone, Copy)]
pub struct Terms<const COLS: u32, const N: u32> {
    pub half: u32,
    /// As [`Ruling::needs_lows`](super::ruling::Ruling::needs_lows).
    pub needs_lows: [bool; 2],
}

/// For each `unsafe` method, a whole warpgroup calls it, on a stage that is full.
impl<const COLS: u32, const N: u32> Terms<COLS, N> {
    const LOW_OFFSETS: [u32; 2] = [LOW_OFFSET, COLS * HALF_LINE_BYTES];

    /// Waits for the ring's next stage.
    #[inline(always)]
    pub fn next_full(self, ring: &mut Ring<COLS>) -> Stage {
        let stage = ring.next(if N == 6 { Format::THIRDS } else { Format::HALVES });
        stage.turn.await_contents();
        stage
    }

    /// Starts the product of some parts of a stage, from zero.
    #[inline(always)]
    pub unsafe fn start(self, product: &mut impl Accumulator, stage: Stage, parts: Range<u32>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.start_small(product, stage, parts.clone(), true);
            self.start_large(product, stage, parts);
        }
    }

    /// From zero, if these parts are the `first` of their sum.
    #[inline(always)]
    pub unsafe fn start_small(
        self,
        product: &mut impl Accumulator,
        stage: Stage,
        parts: Range<u32>,
        first: bool,
    ) {
        let offsets = [0, 1].map(|side| u32::from(self.needs_lows[side]) * Self::LOW_OFFSETS[side]);
        let factors = |part| {
            let [a, b] = self.halves(stage, part);
            [a.high.offset(offsets[0]), b.high.offset(offsets[1])]
        };
        // SAFETY: the caller's promise, and only halves that were copied are read.
        unsafe {
            match N {
                2 => product::start_small_term(product, factors, parts.clone(), first),
                6 => product::start_small_thirds(product, |term| self.thirds(stage, term), first),
                _ => product::start_small_terms(
                    product,
                    |part| self.halves(stage, part),
                    parts.clone(),
                    first,
                ),
            }
            if N == 4 {
                for [a, b] in parts.map(|part| self.halves(stage, part)) {
                    product.add(a.low, b.low);
                }
            }
        }
    }

    #[inline(always)]
    pub unsafe fn start_large(
        self,
        product: &mut impl Accumulator,
        stage: Stage,
        parts: Range<u32>,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match (N, self.thirds(stage, [0, 0])) {
                (6, [a, b]) => product.add_bf16(a, b),
                _ => product::start_large_terms(product, |part| self.halves(stage, part), parts),
            }
        }
    }

    #[inline(always)]
    pub fn loss(self, length: SumLength) -> Loss {
        match N {
            2 => length.loss_of_two_terms(),
            6 => SumLength::STAGE.loss(),
            _ => length.loss(),
        }
    }

    /// One of the thirds of this multiplier's A, and one of B's.
    #[inline(always)]
    fn thirds(self, stage: Stage, term: [u32; 2]) -> [Descriptor; 2] {
        let tiles =
            stage.descriptors([self.half * wgmma::ROWS * THIRDS_BYTES, 0], 8 * THIRDS_BYTES);
        [0, 1].map(|side| tiles[side].offset(term[side] * THIRD_OFFSET))
    }

    /// This multiplier's A and B, for one part.
    #[inline(always)]
    fn halves(self, stage: Stage, part: u32) -> [Halves<Descriptor>; 2] {
        let tiles =
            stage.descriptors([self.half * wgmma::ROWS * HALF_LINE_BYTES, 0], CORE_ROW_BYTES);
        [0, 1].map(|side| {
            Halves::at(tiles[side].offset(part * 2 * CORE_BYTES), Self::LOW_OFFSETS[side])
        })
    }
}
