use cuda_std::{FloatExt, intrinsics::*, prelude::*};
use warpline_kit::prelude::*;

/// For each function, a kernel such as `sin_f32` that applies it to each x and y.
macro_rules! kernels {
    ($suffix:ident, $float:ty, |$x:ident, $y:ident| $($name:ident => $result:expr,)*) => {$(
        #[kernel]
        #[allow(unused_variables)]
        pub unsafe fn ${concat($name, _, $suffix)}(x: &[$float], y: &[$float], results: Output<$float>) {
            let Some(own) = results.own() else { return };
            let ($x, $y) = (x[own.index()], y[own.index()]);
            own.set($result);
        }
    )*};
}

macro_rules! maths {
    ($float:ident, $exp10:ident, $erfinv:ident, $rsqrt:ident, $remainder:ident) => {
        kernels!($float, $float, |x, y|
            acos => x.acos(), acosh => x.acosh(), asin => x.asin(), asinh => x.asinh(),
            atan => x.atan(), atan2 => x.atan2(y), atanh => x.atanh(), cbrt => x.cbrt(),
            cos => x.cos(), cosh => x.cosh(), exp => x.exp(), exp2 => x.exp2(),
            exp_m1 => x.exp_m1(), hypot => x.hypot(y), ln => x.ln(), ln_1p => x.ln_1p(),
            log => x.log(y), log2 => x.log2(), log10 => x.log10(), powf => x.powf(y),
            powi => x.powi(y as i32), sin => x.sin(), sinh => x.sinh(), sqrt => x.sqrt(),
            tan => x.tan(), tanh => x.tanh(), sin_cos => x.sin_cos().1, rem => x % y,
            rem_euclid => x.rem_euclid(y), floor => x.floor(), ceil => x.ceil(),
            round => x.round(), trunc => x.trunc(), mul_add => x.mul_add(y, -1.0),
            cospi => x.cospi(), sinpi => x.sinpi(), sincospi => x.sincospi().0,
            erf => x.error_function(), erfc => x.complementary_error_function(),
            erfcinv => x.inv_complementary_error_function(),
            erfcx => x.scaled_complementary_error_function(), gamma => FloatExt::gamma(x),
            log_gamma => x.log_gamma(), norm_cdf => x.norm_cdf(),
            inv_norm_cdf => x.inv_norm_cdf(), rcbrt => x.rcbrt(),
            ldexp => x.ldexp(y as i32), frexp => x.frexp().0, exp10 => $exp10(x),
            erfinv => $erfinv(x), rsqrt => $rsqrt(x), remainder => $remainder(x, y),
        );
    };
}

maths!(f32, exp10f, erfinvf, rsqrtf, remainderf);
maths!(f64, exp10, erfinv, rsqrt, remainder);

kernels!(f32, f32, |x, y| j0 => x.j0(), j1 => x.j1(), y0 => x.y0(), y1 => x.y1(),);
kernels!(absolute, f64, |x, y|
    j0 => absolute::j0(x), j1 => absolute::j1(x), jn => absolute::jn(y as i32, x),
    y0 => absolute::y0(x), y1 => absolute::y1(x), yn => absolute::yn(y as i32, x),
);

kernels!(fast, f32, |x, y|
    exp2 => fast::exp2(x), exp => fast::exp(x), log2 => fast::log2(x), ln => fast::ln(x),
    sin => fast::sin(x), cos => fast::cos(x), sqrt => fast::sqrt(x),
    rsqrt => fast::rsqrt(x), recip => fast::recip(x), div => fast::div(x, y),
    powf => fast::powf(x, y), tanh => fast::tanh(x),
);

/// `third` is 1/3 and `big` is 2³¹ + 1 as a bit pattern, where the compiler cannot see them.
#[kernel]
pub unsafe fn rounding_and_bits(third: f64, big: i32, results: *mut [i64; 16]) {
    let bits = |x: f32| i64::from(x.to_bits());
    *results = [
        bits(double2float_ru(third)) - bits(double2float_rd(third)),
        bits(fadd_ru(1.0, 1e-9)) - bits(fadd_rz(1.0, 1e-9)),
        double_as_longlong(ddiv_ru(1.0, 3.0)) - double_as_longlong(ddiv_rd(1.0, 3.0)),
        double2int_rd(-third).into(),
        float2ll_ru(third as f32),
        uint2float_ru(big) as i64,
        int2float_rz(big) as i64,
        umax(big, 5).into(),
        uhadd(big, big).into(),
        umulhi(big, 4).into(),
        brev(big + 2).into(),
        ffs(big - 1).into(),
        byte_perm(big, 0x55, 0x4c03).into(),
        float2half_rn(third as f32).into(),
        logb(third) as i64,
        sad(big >> 30, 3, 10).into(),
    ];
}

#[kernel]
pub unsafe fn add_halves(a: &[f16], b: &[f16], sums: Output<f16>) {
    if let Some(own) = sums.own() {
        own.set(a[own.index()] + b[own.index()]);
    }
}

#[kernel]
pub unsafe fn round_to_bf16(x: &[f32], rounded: Output<bf16>) {
    if let Some(own) = rounded.own() {
        own.set(bf16::from_f32(x[own.index()]));
    }
}

/// Holds all of `x` in registers at once.
#[kernel]
pub unsafe fn many_registers(x: *mut [f32; 100]) {
    let mut values = [0.0; 100];
    let at = x.add(thread::index_1d() as usize).cast::<f32>();
    for (i, value) in values.iter_mut().enumerate() {
        *value = at.add(i).read_volatile();
    }
    for (i, &value) in values.iter().rev().enumerate() {
        at.add(i).write_volatile(value);
    }
}
