//! Floating point in every format and rounding mode: in hardware where the CPU has the operation,
//! otherwise by `rustc_apfloat`.

use half::{bf16, f16};
pub(crate) use rustc_apfloat::Round;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use crate::syntax::{Class, Type};

const NEAREST: Round = Round::NearestTiesToEven;
const QUIET: u64 = 1 << 51;
/// The low bits of an f32 that TF32 lacks.
const TF32_DROPPED: u64 = 0x1fff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Half,
    Brain,
    Tf32,
    Single,
    Double,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    SquareRoot,
}

/// The bits of an f32 result. A GPU has one NaN, whatever the inputs.
#[inline(always)]
pub(crate) fn canonical(value: f32) -> u32 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }
}

/// Evaluates `$body` with `$soft` as the software type of `$format`.
macro_rules! in_software {
    ($format:expr, $soft:ident => $body:expr) => {
        match $format {
            Format::Half => in_software!(@ Half, $soft, $body),
            Format::Brain => in_software!(@ BFloat, $soft, $body),
            Format::Tf32 | Format::Single => in_software!(@ Single, $soft, $body),
            Format::Double => in_software!(@ Double, $soft, $body),
        }
    };
    (@ $type:ty, $soft:ident, $body:expr) => {{
        type $soft = $type;
        $body
    }};
}

impl Format {
    /// The format of a type, or of each half of a packed one.
    pub fn of(of: Type) -> Option<Self> {
        Some(match (of.class, of.bits) {
            (Class::Brain, _) => Self::Brain,
            (Class::Tf32, _) => Self::Tf32,
            (Class::Float, 32) if !of.packed => Self::Single,
            (Class::Float, 64) => Self::Double,
            (Class::Float, _) => Self::Half,
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::Brain => 16,
            Self::Tf32 | Self::Single => 32,
            Self::Double => 64,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The exponent of the smallest normal number.
    pub fn least_exponent(self) -> i32 {
        match self {
            Self::Half => -14,
            Self::Brain | Self::Tf32 | Self::Single => -126,
            Self::Double => -1022,
        }
    }

    pub fn nan(self) -> u64 {
        match self {
            Self::Double => 0xfff8 << 48,
            Self::Tf32 => (self.sign() - 1) & !TF32_DROPPED,
            _ => self.sign() - 1,
        }
    }

    /// The exact value. Every format fits in an f64.
    #[inline(always)]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Half => f16::from_bits(bits as u16).to_f64_const(),
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::Tf32 => f32::from_bits((bits & !TF32_DROPPED) as u32).into(),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Double => f64::from_bits(bits),
        }
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.round(value, NEAREST)
    }

    pub fn round(self, value: f64, round: Round) -> u64 {
        let single = value as f32;
        let excess = f64::from(single) - value;
        let odd = || f32::from_bits(to_odd(single.to_bits().into(), single.into(), excess) as u32);
        match (self, round) {
            (Self::Double, _) if value.is_nan() => value.to_bits() | QUIET,
            (Self::Double, _) => value.to_bits(),
            _ if value.is_nan() => self.nan(),
            (Self::Single, NEAREST) => single.to_bits().into(),
            (Self::Single, Round::TowardNegative) if excess > 0.0 => {
                single.next_down().to_bits().into()
            }
            (Self::Single, Round::TowardNegative) => single.to_bits().into(),
            (Self::Half, NEAREST) => f16::from_f32(odd()).to_bits().into(),
            (Self::Brain, NEAREST) => bf16::from_f32(odd()).to_bits().into(),
            (Self::Tf32, _) => {
                let bits = u64::from(single.to_bits());
                let increment = match round {
                    Round::NearestTiesToAway => 0x1000,
                    NEAREST => 0xfff + (bits >> 13 & 1),
                    _ => 0,
                };
                (bits + increment) & !TF32_DROPPED
            }
            _ => in_software!(self, Soft => {
                let exact = Double::from_bits(value.to_bits().into());
                let rounded: Soft = exact.convert_r(round, &mut false).value;
                rounded.to_bits() as u64
            }),
        }
    }

    /// A quiet NaN with the sign and the leading payload of `nan`.
    pub fn nan_like(self, nan: f64) -> u64 {
        let (bits, infinity) = (nan.to_bits() | QUIET, self.nearest(f64::INFINITY));
        let payload = bits << 12 >> (64 - infinity.trailing_zeros());
        ((bits >> 63) * self.sign()) | infinity | payload
    }

    pub fn round_integer(self, value: i128, round: Round) -> u64 {
        if value.unsigned_abs() <= 1 << 53 {
            return self.round(value as i64 as f64, round);
        }
        in_software!(self, Soft => Soft::from_i128_r(value, round).value.to_bits() as u64)
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        let magnitude = self.value(bits).abs();
        magnitude != 0.0
            && magnitude < f64::from_bits(((self.least_exponent() + 1023) as u64) << 52)
    }

    /// `.ftz`: a subnormal becomes a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// `.sat`: clamps to [0, 1], with NaN as 0.
    pub fn saturate(self, bits: u64) -> u64 {
        let value = self.value(bits);
        if value > 0.0 { self.nearest(value.min(1.0)) } else { 0 }
    }

    /// `min` or `max` of the low bits of each. A NaN counts only if both are.
    pub fn extreme(self, a: u64, b: u64, is_min: bool) -> u64 {
        let (x, y) = (self.value(a), self.value(b));
        self.mask()
            & match (x.is_nan(), y.is_nan()) {
                (true, true) => self.nearest(y),
                (false, false) if x.total_cmp(&y).is_lt() == is_min => a,
                (false, true) => a,
                _ => b,
            }
    }

    /// `.satfinite`: an infinity becomes the largest finite value of its sign.
    pub fn finite(self, bits: u64) -> u64 {
        let step = if self == Self::Tf32 { TF32_DROPPED + 1 } else { 1 };
        if self.value(bits).is_infinite() { bits - step } else { bits }
    }

    /// `.relu`
    pub fn rectify(self, bits: u64) -> u64 {
        if bits & self.sign() != 0 { 0 } else { bits }
    }

    pub fn compute(self, op: Arithmetic, inputs: [u64; 3], round: Round) -> u64 {
        let [a, b, c] = inputs.map(|bits| self.value(bits));
        let wide = match op {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::MultiplyAdd => a.mul_add(b, c),
            Arithmetic::Divide => a / b,
            Arithmetic::SquareRoot => a.sqrt(),
        };
        if wide.is_nan() {
            // Only f64 keeps the payload of a NaN input.
            let inputs = if op == Arithmetic::Divide { [a, b, c] } else { [b, c, a] };
            let payload = inputs.into_iter().find(|input| input.is_nan());
            return payload.map_or(self.nan(), |nan| self.nearest(nan));
        }
        // Rounding twice is harmless when the first has over twice the digits, except for an FMA.
        if round == NEAREST && (self == Self::Double || op != Arithmetic::MultiplyAdd) {
            return self.nearest(wide);
        }
        // The product of narrower floats is exact, and so is the error of this sum. `expf` is here.
        if op == Arithmetic::MultiplyAdd && self != Self::Double && wide.is_normal() {
            let (product, part) = (a * b, wide - a * b);
            let excess = (wide - part - product) + (part - c);
            return self.round(f64::from_bits(to_odd(wide.to_bits(), wide, excess)), round);
        }
        in_software!(self, Soft => {
            let [x, y, z] = inputs.map(|bits| Soft::from_bits((bits & self.mask()).into()));
            let result = match op {
                Arithmetic::Add => x.add_r(y, round),
                Arithmetic::Subtract => x.sub_r(y, round),
                Arithmetic::Multiply => x.mul_r(y, round),
                Arithmetic::MultiplyAdd => x.mul_add_r(y, z, round),
                Arithmetic::Divide => x.div_r(y, round),
                Arithmetic::SquareRoot if self == Self::Double => return directed_root(a, round),
                Arithmetic::SquareRoot => return self.round(wide, round),
            };
            result.value.to_bits() as u64
        })
    }
}

/// Of the two floats around an exact value, the one whose last bit is set, so that rounding it to a
/// narrower format rounds the exact value. `nearest` has these `bits`, and is `excess` too large.
fn to_odd(bits: u64, nearest: f64, excess: f64) -> u64 {
    match excess.abs() > 0.0 {
        true => (bits - u64::from((excess > 0.0) == nearest.is_sign_positive())) | 1,
        false => bits,
    }
}

fn directed_root(square: f64, round: Round) -> u64 {
    let root = square.sqrt();
    // Scaling keeps the residual of a tiny square from underflowing.
    let scale = if square < 1.0 { 2f64.powi(256) } else { 1.0 };
    let excess = (root * scale).mul_add(root * scale, -(square * scale * scale));
    let rounded = match round {
        Round::TowardPositive if excess < 0.0 => root.next_up(),
        Round::TowardZero | Round::TowardNegative if excess > 0.0 => root.next_down(),
        _ => root,
    };
    rounded.to_bits()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_fused_multiply_add_has_the_bits_of_the_software_s() {
        let mut random = fastrand::Rng::with_seed(1);
        for format in [Format::Half, Format::Brain, Format::Single] {
            for round in [NEAREST, Round::TowardNegative, Round::TowardZero].repeat(50_000) {
                // Sparse bits make ties, zeros and subnormals; dense ones overflow.
                let inputs = [(); 3].map(|()| {
                    let [a, b] = [random.u64(..), random.u64(..)];
                    [a, a & b, a | b][random.usize(..3)] & format.mask()
                });
                let right = in_software!(format, Soft => {
                    let [x, y, z] = inputs.map(|bits| Soft::from_bits(bits.into()));
                    let sum = x.mul_add_r(y, z, round).value;
                    if sum.is_nan() { format.nan() } else { sum.to_bits() as u64 }
                });
                assert_eq!(
                    format.compute(Arithmetic::MultiplyAdd, inputs, round),
                    right,
                    "{inputs:x?}"
                );
            }
        }
    }
}
