//! The functions of libdevice that `libm` lacks, or has too coarsely.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};
use core::intrinsics::{fmaf64 as fma, round_ties_even_f64 as rint, sqrtf64 as sqrt};

use libm::{erf, erfc, exp, log};

use crate::ptx::rolled;

/// What rounding took from each constant.
const PI_REST: f64 = 1.224_646_799_147_353_2e-16;
const FRAC_1_SQRT_2_REST: f64 = -4.833_646_656_726_457e-17;

/// sin π(x + `quarters`/2). The reduction to a quarter of a turn is exact.
fn sin_of_turns(x: f64, quarters: i64) -> f64 {
    let x = x - 2.0 * rint(0.5 * x);
    let nearest = rint(2.0 * x);
    let rest = x - 0.5 * nearest;
    let (angle, quarter) = (fma(rest, PI, rest * PI_REST), nearest as i64 + quarters);
    let size = if quarter & 1 == 0 { libm::sin(angle) } else { libm::cos(angle) };
    if quarter & 2 == 0 { size } else { 0.0 - size }
}

pub fn sinpi(x: f64) -> f64 {
    let sine = sin_of_turns(x, 0);
    if sine == 0.0 { sine.copysign(x) } else { sine }
}

pub fn cospi(x: f64) -> f64 {
    sin_of_turns(x, 1)
}

pub fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => libm::ilogb(x).into(),
        _ => x * x,
    }
}

/// exp(x²)·erfc(x).
pub fn erfcx(x: f64) -> f64 {
    if x > 12.0 {
        // erfc is about to underflow, and the asymptotic series has converged.
        let ratio = 0.5 / (x * x);
        let series =
            (0..14).rev().fold(1.0, |tail, k| fma(-f64::from(2 * k + 1) * ratio, tail, 1.0));
        return 0.5 * FRAC_2_SQRT_PI * series / x;
    }
    let square = x * x;
    let product = exp(square) * erfc(x);
    if product.is_finite() { fma(product, fma(x, x, -square), product) } else { product }
}

pub fn normcdf(x: f64) -> f64 {
    let z = -x * FRAC_1_SQRT_2;
    if !(0.0..30.0).contains(&z) {
        return 0.5 * erfc(z);
    }
    // In the tail, the rounding of z would cost about 2z² ulps.
    let lost = fma(-x, FRAC_1_SQRT_2_REST, fma(-x, FRAC_1_SQRT_2, -z));
    0.5 * fma(-lost * FRAC_2_SQRT_PI, exp(-z * z), erfc(z))
}

pub fn erfinv(y: f64) -> f64 {
    if y.abs() > 0.5 {
        return erfcinv_of_small(1.0 - y.abs()).copysign(y);
    }
    // Newton's method, from the tangent at zero.
    let mut x = y / FRAC_2_SQRT_PI;
    rolled(5, |_| x -= (erf(x) - y) * exp(x * x) / FRAC_2_SQRT_PI);
    x.copysign(y)
}

pub fn erfcinv(y: f64) -> f64 {
    match y {
        0.5..=1.5 => erfinv(1.0 - y),
        _ if y > 1.5 => -erfcinv_of_small(2.0 - y),
        _ => erfcinv_of_small(y),
    }
}

pub fn normcdfinv(p: f64) -> f64 {
    0.0 - SQRT_2 * erfcinv(2.0 * p)
}

fn erfcinv_of_small(y: f64) -> f64 {
    if y == 0.0 {
        return f64::INFINITY;
    }
    // Newton's method on ln erfc, which is nearly a parabola and never underflows.
    let target = log(y);
    let mut x = sqrt(-target);
    rolled(6, |_| {
        let scaled = erfcx(x);
        x += (fma(-x, x, -target) + log(scaled)) * scaled / FRAC_2_SQRT_PI;
    });
    // Where x is small, the logarithms' own rounding shows.
    if x < 3.0 { x + (erfc(x) - y) * exp(x * x) / FRAC_2_SQRT_PI } else { x }
}

/// Γ(1 + r) times or over the factors between there and x. `libm`'s is up to 6 ulps off.
pub fn tgamma(x: f64) -> f64 {
    /// A Chebyshev fit of (1/Γ(1 + r) − 1)/r for |r| ≤ ½, from the highest power down.
    const FIT: [f64; 16] = [
        5.1041498417163275e-09,
        4.939580133523849e-09,
        -2.056750434568255e-07,
        1.1335045480626792e-06,
        -1.250484796492716e-06,
        -2.01349556850396e-05,
        0.0001280502813722699,
        -0.00021524166229467653,
        -0.0011651675917944975,
        0.007218943245911072,
        -0.00962197152787899,
        -0.04219773455552084,
        0.1665386113822915,
        -0.042002635034095515,
        -0.6558780715202539,
        0.5772156649015329,
    ];
    let whole = rint(x);
    // Poles, and results that overflow or vanish.
    if !(-185.0..172.0).contains(&x) || x <= 0.0 && x == whole {
        return libm::tgamma(x);
    }
    let (rest, whole) = (x - whole, whole as i32);
    let reciprocal = fma(FIT.into_iter().fold(0.0, |sum, term| fma(sum, rest, term)), rest, 1.0);

    // Each factor is exact, and their product is kept in two parts, scaled so as not to overflow.
    let scale = if whole.abs() > 100 { 1.0 / (1_u128 << 127) as f64 } else { 1.0 };
    let (mut high, mut low) = (scale, 0.0);
    for step in if whole > 0 { 1..whole } else { whole..1 } {
        let factor = rest + f64::from(step);
        let product = high * factor;
        (high, low) = (product, fma(low, factor, fma(high, factor, -product)));
    }
    match whole {
        1.. => (high + low) / reciprocal / scale,
        _ => scale / fma(high, reciprocal, low * reciprocal),
    }
}
