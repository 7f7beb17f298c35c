//! What the survey's findings mean for one task.

use crate::halves::piece::Trait;
use crate::halves::truncation::{Census, SumLength};
use crate::matmul::guard::Route;
use crate::matmul::split_f16::layout::{Job, PANEL};
use crate::matmul::split_f16::task::Task;

/// Three flags, and above them the length of the tensor cores' sums.
#[derive(Clone, Copy)]
pub struct Ruling(pub u32);

impl Ruling {
    const REFUSED: u32 = 1;
    const SKIPPED: u32 = 2;
    const B_IS_INEXACT: u32 = 4;
    const LENGTH_SHIFT: u32 = 3;

    /// Also notes a refusal in the call's verdict.
    ///
    /// # Safety
    /// The survey has ended.
    #[inline(always)]
    pub unsafe fn on(job: &Job, task: &Task) -> Self {
        let len = job.depth.slice_len(task.slice);
        // SAFETY: the caller's promise.
        unsafe {
            let [route, partners_route] = [0, 1].map(|other| {
                let panel = ((task.top / PANEL) ^ other).min(job.a.panels - 1);
                job.guard.route(task.matrix, [panel, task.left / PANEL], task.slice, len)
            });
            let (a, b) = (Census::of(task.a, task.slice), Census::of(task.b, task.slice));

            let is_refused = route != Route::Fp16;
            if is_refused {
                job.guard.refuse(task.matrix);
            }
            let length = SumLength::choose(len, &a, &b);
            Self(
                (u32::from(is_refused) * Self::REFUSED)
                    | (u32::from(is_refused && partners_route != Route::Fp16) * Self::SKIPPED)
                    | (u32::from(b.any(Trait::Inexact)) * Self::B_IS_INEXACT)
                    | length.0 << Self::LENGTH_SHIFT,
            )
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

    /// Whether any value of the panel of B has a low half.
    #[inline(always)]
    pub fn b_is_inexact(self) -> bool {
        self.0 & Self::B_IS_INEXACT != 0
    }

    #[inline(always)]
    pub fn sum_length(self) -> SumLength {
        SumLength(self.0 >> Self::LENGTH_SHIFT)
    }
}
