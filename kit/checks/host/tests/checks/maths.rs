//! Each function against reference.txt, which reference.py makes with mpmath.

use std::f64::consts::PI;

use warpline::{Arg, Geometry, Result, bf16, f16};

use crate::{load, threads};

const ULPS: f64 = 4.0;

/// Launches the kernel `NAME_SUFFIX` on points of a type, and widens its results.
macro_rules! apply {
    ($loaded:expr, $suffix:ident, $float:ty, $name:expr, $points:expr) => {{
        let (device, kernels) = $loaded;
        let column = |at: usize| Vec::from_iter($points.iter().map(|point| point[at] as $float));
        let (x, y) = (device.upload_of(&column(0))?, device.upload_of(&column(1))?);
        let mut results = device.alloc_of::<$float>(x.len())?;
        let kernel = kernels.function(&format!("{}_{}", $name, stringify!($suffix)))?;
        let args = [Arg::slice(&x), Arg::slice(&y), Arg::slice_mut(&mut results)];
        unsafe { kernel.launch(Geometry::covering(x.len(), 64), &args) }?;
        Vec::from_iter(results.to_vec()?.into_iter().map(f64::from))
    }};
}

/// The gap from `value` to the next number of that width.
fn ulp(value: f64, is_single: bool) -> f64 {
    let (single, double) = (value.abs() as f32, value.abs());
    if is_single { f64::from(single.next_up() - single) } else { double.next_up() - double }
}

/// The distance in `unit`s. It is infinite where only one of the two is NaN.
fn error(got: f64, expected: f64, unit: f64) -> f64 {
    let distance = (got - expected).abs() / unit;
    match got == expected || got.is_nan() && expected.is_nan() {
        true => 0.0,
        false if distance.is_nan() => f64::INFINITY,
        false => distance,
    }
}

#[test]
fn every_function_is_within_its_bound() -> Result<()> {
    let (loaded, mut misses) = (load(), vec![]);
    for line in include_str!("reference.txt").lines() {
        let words: Vec<_> = line.split(' ').collect();
        let (name, is_single) = (words[0], words[1] == "f32");
        let parse = |word: &&str| {
            if is_single {
                word.parse::<f32>().unwrap().into()
            } else {
                word.parse::<f64>().unwrap()
            }
        };
        let numbers = Vec::from_iter(words[2..].iter().map(parse));
        let points = numbers.as_chunks::<3>().0;
        let results = match words[1] {
            "f32" => apply!(&loaded, f32, f32, name, points),
            "f64" => apply!(&loaded, f64, f64, name, points),
            _ => apply!(&loaded, absolute, f64, name, points),
        };
        let errors = points.iter().zip(results).map(|(&[x, y, expected], got)| {
            let unit = match (words[1], name) {
                ("absolute", "yn") => expected.abs().max(1.0) * y.max(16.0) * f64::EPSILON / ULPS,
                ("absolute", _) => expected.abs().max(1.0) * 16.0 * f64::EPSILON / ULPS,
                _ => ulp(expected, is_single),
            };
            (
                error(got, expected, unit),
                format!("{name}({x:e}, {y:e}) in {} is {got:e}, not {expected:e}", words[1]),
            )
        });
        let (worst, case) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{worst} ulps: {case}");
        misses.extend((worst > ULPS).then_some(case));
    }
    assert!(misses.is_empty(), "{misses:#?}");
    Ok(())
}

fn sweep(from: f64, to: f64) -> Vec<[f64; 2]> {
    (0..20_000)
        .map(|i| [f64::from((from + (to - from) * f64::from(i) / 2e4) as f32), 3.0])
        .collect()
}

#[test]
fn exp_is_within_4_ulps_from_underflow_to_overflow() -> Result<()> {
    let mut points = sweep(-105.0, 90.0);
    points.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e30, -1e30, 0.0].map(|x| [x, 0.0]));
    for ([x, _], got) in points.iter().zip(apply!(&load(), f32, f32, "exp", points)) {
        let expected = f64::from(x.exp() as f32);
        assert!(error(got, expected, ulp(expected, true)) <= ULPS, "exp({x}) is {got}");
    }
    Ok(())
}

#[test]
fn sin_cos_and_tanh_are_within_4_ulps_at_every_size() -> Result<()> {
    let any_bits = (0..20_000_u32).map(|i| f32::from_bits(i.wrapping_mul(0x9e37_79b9)));
    let near_zeros = (1..70_000).step_by(7).map(|i| (f64::from(i) * PI / 2.0) as f32);
    // The last is the float nearest to a multiple of π/2.
    let edges = [-0.0, f32::INFINITY, f32::MAX, 1e5, 1e5_f32.next_up(), 7.729_179e28];
    let mut points = sweep(-4.0, 4.0);
    points.extend(any_bits.chain(near_zeros).chain(edges).map(|x| [x.into(), 0.0]));
    let loaded = load();
    for (name, exact) in [("sin", f64::sin as fn(_) -> _), ("cos", f64::cos), ("tanh", f64::tanh)] {
        for (&[x, _], got) in points.iter().zip(apply!(&loaded, f32, f32, name, points)) {
            let expected = f64::from(exact(x) as f32);
            assert!(error(got, expected, ulp(expected, true)) <= ULPS, "{name}({x}) is {got}");
            assert!(got.is_nan() || got.signum() == expected.signum(), "{name}({x}) is {got}");
        }
    }
    Ok(())
}

#[test]
fn bf16_rounds_to_the_nearest_and_ties_to_even() -> Result<()> {
    let (device, kernels) = load();
    let bits = [0x3f80_8000, 0x3f81_8000, 0x3f80_8001, 0xff7f_ffff, 0x0001_8000, 0x7f80_0001];
    let values = bits.map(f32::from_bits);
    let (x, mut rounded) = (device.upload(&values)?, device.alloc_of(values.len())?);
    unsafe { kernels.round_to_bf16(&x, &mut rounded).launch(threads(32)) }?;
    let rounded = rounded.to_vec()?;
    assert_eq!(rounded[..5], values.map(bf16::from_f32)[..5]);
    assert!(rounded[5].is_nan());
    Ok(())
}

#[test]
fn the_remainder_is_exact() -> Result<()> {
    let points = [[1e10, 3.0], [1.0, 0.1]];
    assert_eq!(apply!(&load(), f32, f32, "rem", points), [1.0, f64::from(0.099_999_99_f32)]);
    Ok(())
}

#[test]
fn fast_maths_keeps_its_documented_bounds() -> Result<()> {
    type Case = (&'static str, [f64; 2], fn(f64) -> f64, fn(f64, f64) -> f64);
    let loaded = load();
    let two_ulps = |_, exact| 2.0 * ulp(exact, true);
    let cases: [Case; 14] = [
        ("tanh", [-50.0, 50.0], f64::tanh, |_, _| 2_f64.powi(-21)),
        ("exp2", [-100.0, 100.0], f64::exp2, two_ulps),
        ("exp", [-80.0, 80.0], f64::exp, |x, exact| (2.0 + 1.2 * x.abs()) * ulp(exact, true)),
        ("log2", [0.5, 2.0], f64::log2, |_, _| 2_f64.powi(-22)),
        ("log2", [2.0, 1e4], f64::log2, two_ulps),
        ("ln", [0.5, 2.0], f64::ln, |_, _| 2_f64.powi(-21)),
        ("ln", [2.0, 1e4], f64::ln, |_, exact| 3.0 * ulp(exact, true)),
        ("sin", [-PI, PI], f64::sin, |_, _| 2_f64.powi(-20)),
        ("cos", [-PI, PI], f64::cos, |_, _| 2_f64.powi(-20)),
        ("sqrt", [0.1, 1e4], f64::sqrt, two_ulps),
        ("rsqrt", [0.1, 1e4], |x| x.sqrt().recip(), two_ulps),
        ("recip", [0.1, 1e4], f64::recip, two_ulps),
        ("div", [0.1, 1e4], |x| x / 3.0, two_ulps),
        ("powf", [0.5, 2.0], |x| x.powi(3), |_, exact| 1e-6 * exact),
    ];
    for (name, [from, to], exact, bound) in cases {
        let points = sweep(from, to);
        for (&[x, _], got) in points.iter().zip(apply!(&loaded, fast, f32, name, points)) {
            let rounded = f64::from(exact(x) as f32);
            assert!(
                (got - rounded).abs() <= bound(x, rounded),
                "{name}({x}) is {got}, not {rounded}"
            );
        }
    }
    Ok(())
}

#[test]
fn rounding_modes_and_bit_functions_do_as_named() -> Result<()> {
    let (device, kernels) = load();
    let (mut results, big) = (device.alloc_of(1)?, i32::MIN + 1);
    unsafe { kernels.rounding_and_bits(1.0 / 3.0, big, &mut results).launch(threads(1)) }?;
    let (results, big) = (results.to_vec()?[0], i64::from(big));
    assert_eq!(results[..7], [1, 1, 1, -1, 1, (1 << 31) + 256, 128 - (1 << 31)]);
    assert_eq!(results[7..], [big, big, 2, big + (1 << 30), 32, 0x5555_0180, 0x3555, -2, 15]);
    Ok(())
}

#[test]
fn halves_add_with_one_rounding() -> Result<()> {
    let (device, kernels) = load();
    // 1 + 2, the largest twice, and the smallest twice.
    let upload = |bits: [u16; 3]| device.upload_of(&bits.map(f16::from_bits));
    let (a, b) = (upload([0x3c00, 0x7bff, 1])?, upload([0x4000, 0x7bff, 1])?);
    let mut sums = device.alloc_of(3)?;
    unsafe { kernels.add_halves(&a, &b, &mut sums).launch(threads(32)) }?;
    assert_eq!(sums.to_vec()?, [0x4200, 0x7c00, 2].map(f16::from_bits));
    Ok(())
}
