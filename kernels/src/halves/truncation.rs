//! Tensor cores cut their sums towards zero. Two things make that harmless: short sums, and a gain
//! that gives back what they lose on average. The figures are fitted: see docs/accuracy.md.

use super::operand::{Depth, PART, Panel, STAGE, STEP, STRIP, STRIPS, TRAITS};
use super::piece::Trait;
use crate::ptx::global;
use core::array::from_fn;

/// Up to this length of k, one step can be most of a result, however even the data.
const SHORT_K: u32 = 3 * STEP;

/// Which of a panel's lines have each trait, in one slice.
pub struct Census {
    strips: [[u32; TRAITS]; STRIPS as usize],
    lines: u32,
}

impl Census {
    /// # Safety
    /// The survey has ended.
    #[inline(always)]
    pub unsafe fn of(panel: Panel, slice: u32) -> Self {
        let strips = from_fn(|strip| {
            let from = panel.traits(slice, strip as u32).cast::<[u32; 4]>();
            // SAFETY: the caller's promise.
            let traits: [[u32; 4]; TRAITS / 4] =
                from_fn(|quad| unsafe { global::load4!(from.wrapping_add(quad)) });
            from_fn(|i| traits[i / 4][i % 4])
        });
        Self { strips, lines: panel.lines() }
    }

    #[inline(always)]
    pub fn any(&self, wanted: Trait) -> bool {
        (0..self.strips.len()).fold(0, |lines, i| lines | self.strips[i][wanted as usize]) != 0
    }

    /// Bias is an average, which a few lines hardly move.
    #[inline(always)]
    pub fn many(&self, wanted: Trait) -> bool {
        let count = |i: usize| self.strips[i][wanted as usize].count_ones();
        4 * (0..self.strips.len()).map(count).sum::<u32>() > self.lines
    }
}

/// How many values of k the tensor cores sum by themselves, from zero. Longer is faster.
#[derive(Clone, Copy, PartialEq)]
pub struct SumLength(pub u32);

impl SumLength {
    /// One instruction's. Its bias is nearly the same for any data.
    pub const PART: Self = Self(PART);
    pub const STAGE: Self = Self(STAGE);
    pub const STEP: Self = Self(STEP);

    /// Products of one sign are all cut the same way, and so are those after a dominant one.
    #[inline(always)]
    pub fn choose(k: u32, a: &Census, b: &Census) -> Self {
        if k <= SHORT_K || (a.many(Trait::Solid) && b.many(Trait::Solid)) {
            Self::PART
        } else if a.any(Trait::Uneven)
            || b.any(Trait::Uneven)
            || (a.any(Trait::OneSided) && b.any(Trait::OneSided))
        {
            Self::STAGE
        } else {
            Self::STEP
        }
    }

    /// What such a sum loses on Hopper.
    #[inline(always)]
    pub const fn loss(self) -> Loss {
        Loss::of(match self {
            Self::PART => 4.2e-8,
            Self::STAGE => 4.7e-8,
            _ => 8.7e-8,
        })
    }

    /// The same if one operand has no low halves. Its products have fewer bits to lose.
    #[inline(always)]
    pub const fn loss_of_two_terms(self) -> Loss {
        if matches!(self, Self::STEP) { Loss::of(7.9e-8) } else { self.loss() }
    }
}

/// The part of its size that a sum loses on average, as a fraction of 2⁻²³.
#[derive(Clone, Copy)]
pub struct Loss(u32);

impl Loss {
    #[inline(always)]
    pub const fn of(part: f32) -> Self {
        Self((part / f32::EPSILON * (1_u64 << 32) as f32) as u32)
    }
}

/// The bias is less than the step from 1 to the next float. So some sums are multiplied by that
/// float as they join the total, evenly spread, and the others by 1. It costs nothing: the addition
/// becomes a multiply-add.
#[derive(Clone, Copy)]
pub struct Gain {
    /// A fraction, which carries when a sum is due its gain.
    phase: u32,
    /// 1, or 0 for a row whose products may be exact, and so lose nothing.
    last_bit: u32,
}

impl Gain {
    /// For a thread's rows of a panel of A, which lie 8 apart from `first`, in one strip.
    /// A [plain](Trait::Plain) row that meets a plain column gets none.
    ///
    /// # Safety
    /// The survey has ended.
    #[inline(always)]
    pub unsafe fn of_rows<const ROWS: usize>(
        a: &Panel,
        (depth, slice): (&Depth, u32),
        first: u32,
        b_has_plain: bool,
    ) -> [Self; ROWS] {
        let traits = a.traits(slice, first / STRIP).cast::<u32>();
        // SAFETY: the caller's promise.
        unsafe {
            let plain: u32 = global::load!(traits.wrapping_add(Trait::Plain as usize));
            let exact = if b_has_plain { plain >> (first % STRIP) } else { 0 };
            from_fn(|i| {
                let (chunk, below) = (depth.slice(slice).start, 8 * i as u32);
                let peak = global::load!(a.piece(chunk, first + below));
                Self::new(exact >> below & 1 == 0, peak)
            })
        }
    }

    /// A short k has too few sums for their gains to average out in one row, so rows start at
    /// different phases. Those come from the fraction of a row's `peak`, so that neither its
    /// place nor a power of two changes its bits.
    #[inline(always)]
    pub fn new(is_inexact: bool, peak: f32) -> Self {
        const SCRAMBLE: u32 = 0x9e37_79b1;
        Self {
            phase: (peak.to_bits() << 9 >> 9).wrapping_mul(SCRAMBLE),
            last_bit: is_inexact.into(),
        }
    }

    /// What the row's next sum is multiplied by.
    #[inline(always)]
    pub fn next(&mut self, Loss(share): Loss) -> f32 {
        let is_due;
        (self.phase, is_due) = self.phase.overflowing_add(share);
        f32::from_bits(1_f32.to_bits() | (self.last_bit & u32::from(is_due)))
    }
}
