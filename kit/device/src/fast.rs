//! Approximate maths in a few instructions, as CUDA C's `__expf` and its kin. Subnormal
//! inputs and results count as zero.

use core::f32::consts::{LN_2, LOG2_E};

use crate::ptx::fma;
use crate::sys::pure;

macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident = $opcode:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(x: f32) -> f32 {
            pure!(concat!($opcode, ".approx.ftz.f32"), reg32, x: reg32)
        }
    )*};
}

instructions! {
    /// 2ˣ, within 2 ulps.
    exp2 = "ex2";
    /// The logarithm to base 2: within 2⁻²² between 0.5 and 2, and 2 ulps elsewhere.
    log2 = "lg2";
    /// The sine, within 2⁻²⁰ between −π and π, and worse further out.
    sin = "sin";
    /// The cosine, within 2⁻²⁰ between −π and π, and worse further out.
    cos = "cos";
    /// √x, within 2 ulps.
    sqrt = "sqrt";
    /// 1/√x, within 2 ulps.
    rsqrt = "rsqrt";
    /// 1/x, within 2 ulps.
    recip = "rcp";
}

/// eˣ, within 2 + 1.2·|x| ulps.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

/// The natural logarithm: within 2⁻²¹ between 0.5 and 2, and 3 ulps elsewhere.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}

/// The hyperbolic tangent, within 2⁻²¹.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    fma(-2.0, recip(exp2(x * (2.0 * LOG2_E)) + 1.0), 1.0)
}

/// xʸ for a positive x. The error grows with the size of y·ln x.
#[inline(always)]
pub fn powf(x: f32, y: f32) -> f32 {
    exp2(y * log2(x))
}

/// x/y, within 2 ulps while |y| is below 2¹²⁶.
#[inline(always)]
pub fn div(x: f32, y: f32) -> f32 {
    pure!("div.approx.ftz.f32", reg32, x: reg32, y: reg32)
}
