//! libdevice's maths. Most of it is `libm`'s.

use core::f32::consts::LOG2_E;

use super::{circular, log_gamma, special, supply};
use crate::fast;

macro_rules! from_libm {
    ($parameters:tt -> $result:ty: $($name:ident)*) => {
        $(from_libm!(@one $name $parameters $result);)*
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) $result:ty) => {
        supply!(fn $name($($argument: $type),*) -> $result { libm::$name($($argument),*) });
    };
}

from_libm!((x: f64) -> f64: acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp10 exp2
    expm1 log log10 log1p log2 sin sinh tan tanh);
from_libm!((x: f32) -> f32: acosf acoshf asinf asinhf atanf atanhf cbrtf coshf erff erfcf exp10f
    exp2f expm1f logf log10f log1pf log2f sinhf tanf);
from_libm!((x: f64, y: f64) -> f64: atan2 fdim fmod hypot nextafter pow remainder);
from_libm!((x: f32, y: f32) -> f32: atan2f fdimf fmodf hypotf nextafterf powf remainderf);
from_libm!((x: f64, n: i32) -> f64: ldexp scalbn);
from_libm!((x: f32, n: i32) -> f32: ldexpf scalbnf);
from_libm!((x: f64) -> i32: ilogb);
from_libm!((x: f32) -> i32: ilogbf);

/// Functions whose `f32` form is the `f64` one, rounded: shorter ones lose too many digits.
macro_rules! through_f64 {
    ($($single:ident = $double:expr),*) => {
        supply!($(fn $single(x: f32) -> f32 { $double(x.into()) as f32 })*);
    };
}

// The other Bessel functions stay undefined, and the adapter sends their callers to `absolute`.
through_f64!(j0f = libm::j0, j1f = libm::j1, y0f = libm::y0, y1f = libm::y1, lgammaf = lgamma);
supply! {
    fn lgamma(x: f64) -> f64 { log_gamma::lgamma(x) }
}

macro_rules! from_special {
    ($($double:ident $single:ident),*) => {$(
        supply!(fn $double(x: f64) -> f64 { special::$double(x) });
        through_f64!($single = $double);
    )*};
}

from_special!(sinpi sinpif, cospi cospif, erfinv erfinvf, erfcinv erfcinvf, erfcx erfcxf,
    normcdf normcdff, normcdfinv normcdfinvf, logb logbf, tgamma tgammaf);

/// Writes a second result.
fn give<T>(to: *mut T, value: T) {
    // SAFETY: cuda_std declares these functions unsafe, and their callers vouch for the pointers.
    unsafe { to.write(value) }
}

/// What is written the same in both widths.
macro_rules! both_widths {
    ($float:ty, $sqrt:ident, $round:ident, $rint:ident: $rsqrt:ident $rcbrt:ident $cbrt:ident
     $powi:ident $nearbyint:ident $llrint:ident $llround:ident $frexp:ident $modf:ident $remquo:ident
     $sincos:ident = $sin_cos:path, $sincospi:ident $nan:ident $finite:ident $isinf:ident $isnan:ident $signbit:ident) => {
        supply! {
            fn $rsqrt(x: $float) -> $float { 1.0 / core::intrinsics::$sqrt(x) }
            fn $rcbrt(x: $float) -> $float { 1.0 / $cbrt(x) }
            fn $powi(x: $float, n: i32) -> $float {
                // Each multiplication rounds, so only a few stay within the bound.
                match n {
                    -1 => 1.0 / x,
                    0 => 1.0,
                    1 => x,
                    2 => x * x,
                    3 => x * x * x,
                    4 => (x * x) * (x * x),
                    _ => libm::pow(x.into(), n.into()) as $float,
                }
            }
            fn $nearbyint(x: $float) -> $float { core::intrinsics::$rint(x) }
            fn $llrint(x: $float) -> i64 { core::intrinsics::$rint(x) as i64 }
            fn $llround(x: $float) -> i64 { core::intrinsics::$round(x) as i64 }
            fn $frexp(x: $float, exponent: *mut i32) -> $float {
                let (fraction, power) = libm::$frexp(x);
                give(exponent, power);
                fraction
            }
            fn $modf(x: $float, whole: *mut $float) -> $float {
                let (fraction, integer) = libm::$modf(x);
                give(whole, integer);
                fraction
            }
            fn $remquo(x: $float, y: $float, quotient: *mut i32) -> $float {
                let (remainder, low_bits) = libm::$remquo(x, y);
                give(quotient, low_bits);
                remainder
            }
            fn $sincos(x: $float, sine: *mut $float, cosine: *mut $float) {
                let (sin, cos) = $sin_cos(x);
                give(sine, sin);
                give(cosine, cos);
            }
            fn $sincospi(x: $float, sine: *mut $float, cosine: *mut $float) {
                give(sine, sinpi(x.into()) as $float);
                give(cosine, cospi(x.into()) as $float);
            }
            fn $nan(_tag: *mut i8) -> $float { <$float>::NAN }
            fn $finite(x: $float) -> i32 { x.is_finite().into() }
            fn $isinf(x: $float) -> i32 { x.is_infinite().into() }
            fn $isnan(x: $float) -> i32 { x.is_nan().into() }
            fn $signbit(x: $float) -> i32 { x.is_sign_negative().into() }
        }
    };
}

both_widths!(f64, sqrtf64, roundf64, round_ties_even_f64: rsqrt rcbrt cbrt powi nearbyint llrint llround
    frexp modf remquo sincos = libm::sincos, sincospi nan isfinited isinfd isnand signbitd);
both_widths!(f32, sqrtf32, roundf32, round_ties_even_f32: rsqrtf rcbrtf cbrtf powif nearbyintf llrintf
    llroundf frexpf modff remquof sincosf = circular::sin_cos, sincospif nanf finitef isinff isnanf signbitf);

supply! {
    /// 2ⁿ·2ʳ, with the GPU's own 2ʳ. `libm`'s has branches and a division.
    fn expf(x: f32) -> f32 {
        use crate::ptx::fma;
        const LOG2_E_REST: f32 = (core::f64::consts::LOG2_E - LOG2_E as f64) as f32;
        // Adding this rounds to an integer, and leaves it in the low bits as an exponent.
        const SHIFT: f32 = (3 << 22) as f32 + 127.0;
        #[expect(clippy::manual_clamp, reason = "these are two instructions, and drop a NaN")]
        let shifted = (x * LOG2_E).max(-126.0).min(127.0) + SHIFT;
        let rest = fma(x, LOG2_E_REST, fma(x, LOG2_E, SHIFT - shifted));
        fast::exp2(rest) * f32::from_bits(shifted.to_bits() << 23)
    }
    fn sinf(x: f32) -> f32 { circular::sin_cos(x).0 }
    fn cosf(x: f32) -> f32 { circular::sin_cos(x).1 }
    /// Near zero `fast`'s formula cancels, and a polynomial fitted by least squares takes over.
    fn tanhf(x: f32) -> f32 {
        use crate::ptx::fma;
        const TERMS: [f32; 5] = [-0.333_333, 0.133_319_15, -0.053_783_294, 0.020_794_617, -0.005_893_945];
        let (square, [a, b, c, d, e]) = (x * x, TERMS);
        let series = fma(fma(fma(fma(e, square, d), square, c), square, b), square, a);
        let (near, far) = (fma(x * square, series, x), fast::tanh(x.abs()));
        core::hint::select_unpredictable(square < 0.36, near, far).copysign(x)
    }
    fn saturatef(x: f32) -> f32 { if x > 0.0 { x.min(1.0) } else { 0.0 } }
    fn frsqrt_rn(x: f32) -> f32 { rsqrt(x.into()) as f32 }

    fn fast_sinf(x: f32) -> f32 { fast::sin(x) }
    fn fast_cosf(x: f32) -> f32 { fast::cos(x) }
    fn fast_tanf(x: f32) -> f32 { fast::div(fast::sin(x), fast::cos(x)) }
    fn fast_sincosf(x: f32, sine: *mut f32, cosine: *mut f32) {
        give(sine, fast::sin(x));
        give(cosine, fast::cos(x));
    }
    fn fast_expf(x: f32) -> f32 { fast::exp(x) }
    fn fast_exp10f(x: f32) -> f32 { fast::exp2(x * core::f32::consts::LOG2_10) }
    fn fast_logf(x: f32) -> f32 { fast::ln(x) }
    fn fast_log2f(x: f32) -> f32 { fast::log2(x) }
    fn fast_log10f(x: f32) -> f32 { fast::log2(x) * core::f32::consts::LOG10_2 }
    fn fast_powf(x: f32, y: f32) -> f32 { fast::powf(x, y) }
    fn fast_fdividef(x: f32, y: f32) -> f32 { fast::div(x, y) }
}
