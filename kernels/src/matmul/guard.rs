//! The guard: which arithmetic a tile of C needs, decided on the GPU before any product is taken.
//!
//! FP16 halves hold a value to 2⁻²² of itself down to about 2⁻¹⁸ of its neighbours' peak. Smaller
//! values lose bits, which matters only if they are much of some result. So the guard bounds what
//! is lost from above, and Σ|a||b| from below, for all of a tile's outputs at once. Both bounds
//! come from a few numbers about each line. docs/accuracy.md has the proof. It also keeps
//! integers off the halves where those would round them.

pub use crate::halves::operand::PANEL;

/// Which matrices of a batch have a tile that cannot use FP16, and what became of them. Its fields start as zero, and are
/// only raised.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Verdict {
    /// One past the last such matrix.
    pub refused: u32,
    /// The complement of the first.
    pub first_refused: u32,
    /// 1 if so many were refused that all went to thirds, as far as those reach.
    pub is_in_thirds: u32,
    /// For the panels that are written in another format at once, and for those that are deferred.
    pub rewritten: [Progress; 2],
}

/// Counts of some work's pieces.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Progress {
    /// Those that have been taken,
    pub claimed: u32,
    /// and those that are finished.
    pub done: u32,
}

/// One panel in one slice of k: the worst of its lines, in each respect. Lines of zeros are
/// multiplied exactly, and do not count.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Profile {
    /// The largest magnitude, NaN aside.
    pub peak: f32,
    /// A bound on the norm of what the halves lose, over the line's peak. It is infinite for a
    /// line that cannot be scaled.
    pub loss: f32,
    /// How many values are zero, or too small to be held in full.
    pub missing: f32,
    /// The sum, over the other values, of log₂(peak / magnitude).
    pub depth: f32,
    /// The largest magnitude in a line that has several values, if they may all be integers.
    pub whole_peak: f32,
    /// 2 if a line has NaN, or else 1 if one has several values. Below a sum of 2, two panels need no sums.
    pub fullness: f32,
}

/// The verdict and the profiles of a call, in scratch.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Guard {
    /// Null if the call has no guard.
    pub verdict: *mut Verdict,
    /// `[matrix][panel][slice]`, for the rows of A and for the columns of B.
    pub profiles: [*mut Profile; 2],
    /// Profiles from one panel's to the next's. With 0 they share them, and tiles share a route.
    pub panel_stride: usize,
    /// Panels from one matrix's to the next's, in each operand: 0 if the batch shares it.
    pub batch_strides: [u32; 2],
}

impl Guard {
    /// No guard.
    pub const NONE: Self = Self {
        verdict: core::ptr::null_mut(),
        profiles: [core::ptr::null_mut(); 2],
        panel_stride: 0,
        batch_strides: [0; 2],
    };
}

#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(super) use device::*;

#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
#[cfg_attr(feature = "sm_80", allow(dead_code, reason = "only Hopper has three routes"))]
mod device {
    use super::{Guard, Profile};
    use crate::halves::bf16;
    use crate::matmul::split_tf32::{LARGEST_SUM, LARGEST_VALUE};
    use crate::ptx::global;
    use warpline_kit::fast;

    /// What is lost may be 2 to the minus this of Σ|a||b|: 4 of the contract's 16 units.
    const BITS: f32 = 21.0;

    /// The arithmetic for a tile, from the fastest.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Route {
        Fp16,
        /// With lo·lo too, which some integers need.
        Fp16InFourTerms,
        Tf32,
        Fp64,
    }

    impl Guard {
        /// The profile of a panel of A (`operand` 0) or of B (1), counted through the batch.
        #[inline(always)]
        pub(in crate::matmul) fn profile(
            &self,
            operand: usize,
            panel: u32,
            slice: u32,
        ) -> *mut Profile {
            self.profiles[operand].wrapping_add(panel as usize * self.panel_stride + slice as usize)
        }

        #[inline(always)]
        pub(in crate::matmul) fn is_one_tile(&self) -> bool {
            self.panel_stride == 0
        }

        /// Notes in the verdict that a tile of `matrix` cannot use FP16.
        ///
        /// # Safety
        /// The split pass has ended.
        #[inline(always)]
        pub(in crate::matmul) unsafe fn refuse(&self, matrix: u32) {
            // SAFETY: the caller's promise, and the changes are atomic.
            unsafe {
                global::raise!(&raw mut (*self.verdict).refused, matrix + 1);
                global::raise!(&raw mut (*self.verdict).first_refused, !matrix);
            }
        }

        /// A range that holds every such matrix, and whether the operands are in thirds.
        ///
        /// # Safety
        /// Every tile has been judged.
        #[inline(always)]
        pub(in crate::matmul) unsafe fn read_verdict(&self) -> (core::ops::Range<u32>, bool) {
            // SAFETY: the caller's promise.
            let [end, first, is_in_thirds]: [u32; 3] = [0, 1, 2].map(|word| unsafe {
                global::load!(self.verdict.cast::<u32>().wrapping_add(word))
            });
            (!first..end, is_in_thirds != 0)
        }

        /// Where two panels of a matrix have their profiles, in one slice.
        #[inline(always)]
        pub(in crate::matmul) fn profiles_at(
            &self,
            matrix: u32,
            panels: [u32; 2],
            slice: u32,
        ) -> [*mut Profile; 2] {
            [0, 1].map(|side| {
                self.profile(side, matrix * self.batch_strides[side] + panels[side], slice)
            })
        }
    }

    impl Profile {
        /// # Safety
        /// The survey has ended, and the profiles exist.
        #[inline(always)]
        pub unsafe fn read(both: [*mut Self; 2]) -> [Self; 2] {
            both.map(|from| {
                // SAFETY: the caller's promise.
                let ([peak, loss, missing, depth], [whole_peak, fullness]) = unsafe {
                    (global::load4!(from), global::load2!(&raw const (*from).whole_peak))
                };
                Self { peak, loss, missing, depth, whole_peak, fullness }
            })
        }
    }

    impl Route {
        /// Where two panels meet, in a slice that is `len` long. Every main kernel waits for this,
        /// so it has no branch, and no exact division or root.
        #[inline(always)]
        pub fn between([a, b]: [Profile; 2], len: u32) -> Self {
            let (len, overlap) = (len as f32, Overlap::of(a, b, len as f32));
            let [in_three_terms, in_four_terms] = integers_are_safe(a, b, overlap);
            let suits_tf32 = is_in_range([a, b], len, LARGEST_VALUE);
            match (in_four_terms & halves_suffice(a, b, overlap, len), in_three_terms, suits_tf32) {
                (true, true, _) => Self::Fp16,
                (true, false, _) => Self::Fp16InFourTerms,
                (false, _, true) => Self::Tf32,
                (false, _, false) => Self::Fp64,
            }
        }

        /// Whether `split-f16` leaves the tile to another format.
        #[inline(always)]
        pub fn is_refused(self) -> bool {
            matches!(self, Self::Tf32 | Self::Fp64)
        }
    }

    /// Whether BF16 thirds will do there. They lose nothing and round no integer, so only their range counts.
    #[inline(always)]
    pub fn suits_thirds(profiles: [Profile; 2], len: u32) -> bool {
        is_in_range(profiles, len as f32, bf16::LARGEST_VALUE)
    }

    /// Whether no scaled value or sum can overflow.
    #[inline(always)]
    fn is_in_range([a, b]: [Profile; 2], len: f32, largest_value: f32) -> bool {
        (a.peak.max(b.peak) < largest_value) & (a.peak * b.peak * len < LARGEST_SUM)
    }

    /// A bound on Σ|a||b| from below, in units of the two lines' peaks.
    #[derive(Clone, Copy)]
    struct Overlap {
        /// At so many places or more, both values are held.
        places: f32,
        /// Their products' mean is at least their geometric mean, which is at least 2^-depth.
        depth: f32,
    }

    impl Overlap {
        #[inline(always)]
        fn of(a: Profile, b: Profile, len: f32) -> Self {
            let places = len - a.missing - b.missing;
            Self { places, depth: (a.depth + b.depth) * fast::recip(places) }
        }

        /// Whether Σ|a||b| is at least `sum` times 2 to the `bits`.
        #[inline(always)]
        fn reaches(self, sum: f32, bits: f32) -> bool {
            (self.places > 0.0)
                & (log2_ceiling(sum * fast::recip(self.places)) + self.depth <= -bits)
        }
    }

    /// Whether FP16 will do where these panels meet. Everything is in units of the two lines' peaks.
    #[inline(always)]
    fn halves_suffice(a: Profile, b: Profile, overlap: Overlap, len: f32) -> bool {
        // By Cauchy and Schwarz, since no value is over its peak.
        let lost = (a.loss + b.loss) * fast::sqrt(len);
        (lost == 0.0) | overlap.reaches(lost, BITS)
    }

    /// Whether three products of halves, and whether four, are exact for every two lines of integers
    /// whose Σ|a||b| is below 2²⁴.
    ///
    /// Halves hold any integer below 2²³, and lo·lo is zero unless both factors are over 2¹¹. Every
    /// partial sum is then an integer no larger than Σ|a||b|, from which the tensor cores cut
    /// nothing. Otherwise the two peaks' product is at least 2²², and four such are out of range.
    #[inline(always)]
    fn integers_are_safe(a: Profile, b: Profile, overlap: Overlap) -> [bool; 2] {
        let (less, more) = (a.whole_peak.min(b.whole_peak), a.whole_peak.max(b.whole_peak));
        let is_unpromised = (less == 0.0) | overlap.reaches(4.0, 0.0);
        [less <= 2048.0, true]
            .map(|has_terms| is_unpromised | has_terms & (more < (1 << 23) as f32))
    }

    /// A positive float's bits, read as a fixed-point number, are at most 0.0861 short of its
    /// logarithm. The rest of the margin covers the rounding of a value to its high half, and
    /// the approximate roots and reciprocals.
    #[inline(always)]
    pub fn log2_ceiling(value: f32) -> f32 {
        (value.to_bits() as i32 - 1_f32.to_bits() as i32) as f32 / (1 << 23) as f32 + 0.09
    }
}
