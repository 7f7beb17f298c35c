//! What the survey's findings mean for one task.

use super::format::Format;
use crate::halves::piece::Trait;
use crate::halves::truncation::{Census, SumLength};
use crate::matmul::guard::{Profile, Route, suits_thirds};
use crate::matmul::split_f16::layout::{Job, PANEL, PART, STEP};
use crate::matmul::split_f16::task::Task;
use crate::ptx::hopper;

/// Ten flags, and above them the parts in each of the tensor cores' sums: 16 bits at most.
#[derive(Clone, Copy)]
pub struct Ruling(pub u32);

impl Ruling {
    const REFUSED: u32 = 1;
    const SKIPPED: u32 = 2;
    const B_HAS_PLAIN: u32 = 4;
    const WITHOUT_LOWS: [u32; 2] = [8, 16];
    const HAS_LONE: u32 = 32;
    const HAS_OUTLIERS: u32 = 64;
    const SUITS_THIRDS: u32 = 128;
    const NEEDS_LOW_TERMS: u32 = 256;
    const SELECTION: u32 = 512;
    const LENGTH_SHIFT: u32 = 10;
    pub const NONE: Self = Self(0);

    /// Waits for the survey. Also notes a refusal in the call's verdict.
    ///
    /// # Safety
    /// The survey came before, and the task exists.
    #[inline(always)]
    pub unsafe fn on(job: &Job, task: &Task) -> Self {
        let len = job.depth.slice_len(task.slice);
        let profiles @ [[own, of_b], [partners, _]] = [0, 1].map(|other| {
            let panel = ((task.top / PANEL) ^ other).min(job.a.panels - 1);
            job.guard.profiles_at(task.matrix, [panel, task.left / PANEL], task.slice)
        });
        let traits = [task.a, task.b].map(|panel| panel.traits(task.slice, 0).cast());
        hopper::await_previous_launch_with(
            [own, of_b, partners, traits[0], traits[1]].map(<*mut _>::addr),
        );
        // SAFETY: the caller's promise.
        unsafe {
            // All the loads come first, so that they are in flight together.
            let profiles = profiles.map(|both| Profile::read(both));
            let (a, b) = (Census::of(task.a, task.slice), Census::of(task.b, task.slice));

            let [route, partners_route] = profiles.map(|profiles| Route::between(profiles, len));
            let is_refused = route.is_refused();
            if is_refused {
                job.guard.refuse(task.matrix);
            }
            let are_few = profiles.map(|[a, b]| a.fullness + b.fullness < 2.0);
            // The writer's stores are wider, so a short sum of zeros is quicker than a selection.
            let are_blank = profiles.map(|[a, b]| a.peak * b.peak == 0.0);
            let would_gain = !(are_blank[0] & are_blank[1]) | (len > 2 * STEP);
            let is_selection =
                are_few[0] & are_few[1] & would_gain & !is_refused & !partners_route.is_refused();
            let length = SumLength::choose(len, &a, &b);
            // The cluster's blocks share B, so its ruling must not depend on their A.
            let without_lows = match [&a, &b].map(|census| census.any(Trait::Inexact)) {
                [_, false] => Self::WITHOUT_LOWS[1],
                [false, true] => Self::WITHOUT_LOWS[0],
                [true, true] => 0,
            };
            Self(
                (u32::from(is_refused) * Self::REFUSED)
                    | (u32::from(is_refused && partners_route.is_refused()) * Self::SKIPPED)
                    | (u32::from(b.any(Trait::Plain)) * Self::B_HAS_PLAIN)
                    | without_lows
                    | (u32::from(a.any(Trait::Lone) | b.any(Trait::Lone)) * Self::HAS_LONE)
                    | (u32::from(a.any(Trait::Outlying) | b.any(Trait::Outlying))
                        * Self::HAS_OUTLIERS)
                    | (u32::from(suits_thirds(profiles[0], len)) * Self::SUITS_THIRDS)
                    | (u32::from(route == Route::Fp16InFourTerms) * Self::NEEDS_LOW_TERMS)
                    | (u32::from(is_selection) * Self::SELECTION)
                    | (length.0 / PART) << Self::LENGTH_SHIFT,
            )
        }
    }

    /// What it comes to once the halves are rewritten. No value is then left out, and no task skipped.
    #[inline(always)]
    pub fn rewritten_as(self, format: Format) -> Self {
        let refused = u32::from(!self.suits_thirds()) * Self::REFUSED;
        match format {
            Format::THIRDS => Self(self.0 & (Self::B_HAS_PLAIN | Self::HAS_LONE) | refused),
            _ => Self::NONE,
        }
    }

    /// The guard refused this block's tile, so nothing is written.
    #[inline(always)]
    pub fn is_refused(self) -> bool {
        self.0 & Self::REFUSED != 0
    }

    /// It refused the other block's too. Otherwise both take part, since each copies B for both.
    #[inline(always)]
    pub fn is_skipped(self) -> bool {
        self.0 & Self::SKIPPED != 0
    }

    /// Both blocks' tiles are [selections](super::selection).
    #[inline(always)]
    pub fn is_selection(self) -> bool {
        self.0 & Self::SELECTION != 0
    }

    #[inline(always)]
    pub fn suits_thirds(self) -> bool {
        self.0 & Self::SUITS_THIRDS != 0
    }

    /// Whether any column of the panel of B is [plain](Trait::Plain).
    #[inline(always)]
    pub fn b_has_plain(self) -> bool {
        self.0 & Self::B_HAS_PLAIN != 0
    }

    /// Whether either panel has a [lone](crate::matmul::lone) line.
    #[inline(always)]
    pub fn has_lone(self) -> bool {
        self.0 & Self::HAS_LONE != 0
    }

    #[inline(always)]
    pub fn has_outliers(self) -> bool {
        self.0 & Self::HAS_OUTLIERS != 0
    }

    /// Whether the low halves of A, and of B, are copied and multiplied. One operand's are left out
    /// if they are all zero, as they are for values that have been through FP16 or BF16.
    #[inline(always)]
    pub fn needs_lows(self) -> [bool; 2] {
        Self::WITHOUT_LOWS.map(|flag| self.0 & flag == 0)
    }

    /// Whether lo·lo counts, if both have low halves.
    #[inline(always)]
    pub fn needs_low_terms(self) -> bool {
        self.0 & Self::NEEDS_LOW_TERMS != 0
    }

    #[inline(always)]
    pub fn sum_length(self) -> SumLength {
        SumLength((self.0 >> Self::LENGTH_SHIFT) * PART)
    }
}
