//! The power of two that brings a *piece*, one chunk of one line, into FP16's range.

/// A piece's largest value is scaled to between 2¹⁵ and FP16's largest, 65,504.
const PEAK_EXPONENT: i32 = 15;
/// From here up, a scaled value is *held*: its halves are within 2⁻²² of it. Anything smaller, but
/// for zero, is *tiny*. NaN is neither, and passes through the halves as it should.
pub const SMALLEST_HELD: f32 = 0.125;
/// FP16's smallest normal value. Its multiples below [`SMALLEST_HELD`] fit a high half, so they may
/// count as held too.
pub const SMALLEST_NORMAL: f32 = 1.0 / (1 << 14) as f32;
/// The most that the halves lose of a scaled tiny value: half of FP16's finest spacing.
pub const TINY_ERROR: f32 = 1.0 / (1 << 25) as f32;
/// Peaks lie within 2 to the ± this, so that the product of two units is a normal float.
const RANGE: i32 = 48;
/// The peaks of a line's pieces lie within 2 to the this of each other, so that sums carried from
/// one scale to the next neither overflow nor underflow.
pub const MAX_SPREAD: u32 = 32;

const BIAS: i32 = 127;

/// A piece's scale, as the biased exponent of its peak.
#[derive(Clone, Copy, PartialEq)]
pub struct Scale(pub u32);

impl Scale {
    /// The piece is all zeros, and any scale will do.
    pub const ANY: Self = Self(0);

    /// The scale for a piece whose largest magnitude is `peak`.
    #[inline(always)]
    pub fn for_peak(peak: f32) -> Self {
        // A peak that FP16 would round up to the next power of two counts as that power.
        let exponent = (peak.to_bits() + (1 << 12)) >> 23;
        if peak == 0.0 { Self::ANY } else { Self(exponent.max((BIAS - RANGE) as u32)) }
    }

    /// Whether the piece holds Inf or a value that is too large.
    #[inline(always)]
    pub fn is_out_of_range(self) -> bool {
        self.0 > (BIAS + RANGE) as u32
    }

    /// The exponent of what a scaled 1 stands for.
    #[inline(always)]
    pub fn unit(self) -> i32 {
        if self == Self::ANY { 0 } else { self.0 as i32 - BIAS - PEAK_EXPONENT }
    }

    #[inline(always)]
    pub fn apply(self, value: f32) -> f32 {
        value * power_of_two(-self.unit())
    }
}

/// Exact for the exponents of normal floats.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + BIAS) as u32) << 23)
}
