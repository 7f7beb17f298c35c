//! The two 8-bit float formats.

use rustc_apfloat::ieee::{Double, Float8E4M3FN, Float8E5M2};
use rustc_apfloat::{Float, FloatConvert};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fp8 {
    /// It has no infinity, and one NaN of each sign.
    E4M3,
    /// The upper byte of an f16.
    E5M2,
}

impl Fp8 {
    pub fn parse(name: &str) -> Option<Self> {
        match name {
            "e4m3" => Some(Self::E4M3),
            "e5m2" => Some(Self::E5M2),
            _ => None,
        }
    }

    fn fraction_bits(self) -> i32 {
        if self == Self::E4M3 { 3 } else { 2 }
    }

    pub fn least_exponent(self) -> i32 {
        if self == Self::E4M3 { -6 } else { -14 }
    }

    pub fn value(self, bits: u8) -> f64 {
        let wide: Double = match self {
            Self::E4M3 => Float8E4M3FN::from_bits(bits.into()).convert(&mut false).value,
            Self::E5M2 => Float8E5M2::from_bits(bits.into()).convert(&mut false).value,
        };
        f64::from_bits(wide.to_bits() as u64)
    }

    /// The nearest finite value, with ties to even: `.rn.satfinite`, which is all that PTX offers.
    /// `rustc_apfloat` takes over twice as long.
    pub fn nearest(self, value: f64) -> u8 {
        if value.is_nan() {
            return 0x7f;
        }
        let magnitude = value.abs().min(if self == Self::E4M3 { 448.0 } else { 57_344.0 });
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(self.least_exponent());
        let steps = (magnitude * 2f64.powi(self.fraction_bits() - exponent)).round_ties_even();
        let bits = ((exponent - self.least_exponent()) << self.fraction_bits()) + steps as i32;
        bits as u8 | u8::from(value.is_sign_negative()) << 7
    }
}
