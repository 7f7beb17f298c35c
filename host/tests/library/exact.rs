//! `auto` is exact where FP32 is: for lines with one value, and for integers.

use crate::case::{Case, Spacing};
use crate::devices::{self, on, sized, tensor_kernels};
use crate::hard_inputs::{Generator, changed};
use crate::real_inputs::{
    EXACT_INPUTS, is_in_pair, rounded, scattered, signed, whole, with_strays,
};
use crate::reference::{first_difference, same_bits, sample};
use itertools::iproduct;
use warpline::{Device, Report, SimOptions};

type Inputs = (&'static str, Generator);

/// The edges of the argument, and each route that a lone line can lie on.
const EDGES: &[Inputs] = &[
    ("triangles", |m, n, k| {
        let lower = |row, col, value| if col <= row { value } else { 0.0 };
        changed([m, n, k], lower, |p, j, b| lower(j, p, b))
    }),
    ("a few lone lines", |m, n, k| some_lone([m, n, k], [1.0, 1.0])),
    ("lone lines beyond FP16", |m, n, k| some_lone([m, n, k], [1e16, 1e-30])),
    ("lone lines beyond TF32", |m, n, k| some_lone([m, n, k], [1e30, 1e-39])),
    ("lone lines with subnormal results", |m, n, k| some_lone([m, n, k], [1e-20, 1e-20])),
    ("lone lines that meet NaN", |m, n, k| {
        let (mut a, mut b) = some_lone([m, n, k], [1.0, 1.0]);
        (a[k], b[1]) = (f32::NAN, f32::NAN);
        (a, b)
    }),
    ("lone lines that have NaN too", |m, n, k| {
        let (mut a, mut b) = some_lone([m, n, k], [1.0, 1.0]);
        let beside = (scattered(0, k) + 1) % k;
        (a[beside], b[beside * n], b[n - 1]) = (f32::NAN, f32::NAN, f32::NAN);
        (a, b)
    }),
    ("a selection from a table with NaN", |m, n, k| {
        let (a, mut b) = selection([m, n, k]);
        b[k / 2 * n + n / 2] = f32::NAN;
        (a, b)
    }),
    ("a selection with NaN among its zeros", |m, n, k| {
        let (mut a, b) = selection([m, n, k]);
        a[k - 1] = f32::NAN;
        (a, b)
    }),
    ("a selection but for its last row", |m, n, k| {
        let (mut a, b) = selection([m, n, k]);
        a[(m - 1) * k..].fill(0.3);
        (a, b)
    }),
    ("pairs that look lone", |m, n, k| {
        let value = |line, p, x| whole(x, 11) * f32::from([p, p ^ 4].contains(&scattered(line, k)));
        changed([m, n, k], value, |p, j, b| value(j, p, b))
    }),
    ("14-bit integers times signs", |m, n, k| {
        let small = |x: f32| (x * 0.4).round();
        changed([m, n, k], |_, _, a| whole(a, 14), |_, _, b| small(b))
    }),
    ("signs times 14-bit integers", |m, n, k| {
        changed([m, n, k], |_, _, a| (a * 0.4).round(), |_, _, b| whole(b, 14))
    }),
    ("wide integers that never meet", |m, n, k| {
        changed(
            [m, n, k],
            |_, p, a| whole(a, if p == 0 { 20 } else { 2 }),
            |p, _, b| whole(b, if p == 1 { 20 } else { 2 }),
        )
    }),
    ("one integer of 24 bits in each row", |m, n, k| {
        changed(
            [m, n, k],
            |_, p, a| whole(a, if p == k - 1 { 24 } else { 1 }),
            |_, _, b| whole(b, 1),
        )
    }),
    ("one integer of 24 bits in each column", |m, n, k| {
        changed([m, n, k], |_, _, a| whole(a, 1), |p, _, b| whole(b, if p == 0 { 24 } else { 1 }))
    }),
    ("a table of 24 bits times pairs", |m, n, k| {
        changed([m, n, k], |_, _, a| signed(a, 24), |p, j, b| pair([j, p, k], b))
    }),
    ("pairs times a table of 24 bits", |m, n, k| {
        changed([m, n, k], |i, p, a| pair([i, p, k], a), |_, _, b| signed(b, 24))
    }),
    ("a table of 24 bits meets late low halves", |m, n, k| {
        let a = |_, p, a| signed(a, if p + 1 == k { 1 } else { 24 });
        changed([m, n, k], a, |p, j, b| if p + 1 == k { 4097.0 } else { pair([j, p, k], b) })
    }),
    ("late low halves meet a table of 24 bits", |m, n, k| {
        let b = |p, _, b| signed(b, if p + 1 == k { 1 } else { 24 });
        changed([m, n, k], |i, p, a| if p + 1 == k { 4097.0 } else { pair([i, p, k], a) }, b)
    }),
    ("strays in both, beside low halves", |m, n, k| {
        let value = |line: usize, p, x| {
            let has_low_half = line.is_multiple_of(3) && p % 16 == 7 && p + 16 >= k;
            if has_low_half { 2049.0 } else { with_strays([line, p, k], x) }
        };
        changed([m, n, k], value, |p, j, b| value(j, p, b))
    }),
    ("counts with a long tail", |m, n, k| {
        changed([m, n, k], |_, p, a| count(p, a), |_, _, b| signed(b, 1))
    }),
    ("powers of two select from a table that turns fractional", |m, n, k| {
        let a = |i, p, _| f32::from(p == scattered(i, k)) * 2_f32.powi(i as i32 % 60 - 30);
        changed([m, n, k], a, |p, j, b| if p > k / 2 && j < 9 { b } else { signed(b, 24) })
    }),
    ("a table that turns fractional meets powers of two", |m, n, k| {
        let b = |p, j, _| f32::from(p == scattered(j, k)) * 2_f32.powi(j as i32 % 30);
        changed([m, n, k], |i, p, a| if p > k / 2 && i < 9 { a } else { signed(a, 24) }, b)
    }),
    ("short lone values times short ones", |m, n, k| {
        let a = |i, p, a| rounded(a, 11) * f32::from(p == scattered(i, k));
        changed([m, n, k], a, |_, _, b| rounded(b, 11))
    }),
    ("wide integers that cancel", |m, n, k| {
        let wide = |p, x| if p < 2 { 2049.0 + whole(x, 9) } else { 0.0 };
        changed(
            [m, n, k],
            |_, p, a| wide(p, a),
            |p, _, b| if p == 0 { -wide(p, b) } else { wide(p, b) },
        )
    }),
    ("wide integers that reach 2²⁴ - 1", |m, n, k| {
        // Without lo·lo, their sum would be odd and over 2²⁴.
        let value = |values: [f32; 3], p: usize| values.get(k - 1 - p).copied().unwrap_or(0.0);
        let (row, col) = ([2049.0, 2049.0, 4101.0], [4095.0, 4091.0, 1.0]);
        changed([m, n, k], |_, p, _| value(row, p), |p, _, _| value(col, p))
    }),
    ("wide integers in the first rows", |m, n, k| {
        let value = |is_wide, x| if is_wide { 2049.0 + whole(x, 10) } else { whole(x, 2) };
        changed([m, n, k], |i, p, a| value(i < 9 && p == 5, a), |p, _, b| value(p == 5, b))
    }),
    ("a huge integer meets zeros", |m, n, k| {
        changed(
            [m, n, k],
            |_, p, a| if p == 0 { 1e13 } else { whole(a, 6) },
            |p, _, b| whole(b, 6) * f32::from(p > 0),
        )
    }),
];

/// The `p`th value of a `line` that is ±1 in two of its `k` places.
fn pair([line, p, k]: [usize; 3], seed: f32) -> f32 {
    f32::from(is_in_pair(line, p, k)).copysign(seed)
}

/// The `p`th of a line of counts, most of which are tiny beside the first.
fn count(p: usize, seed: f32) -> f32 {
    if p == 0 { 4_194_304.0 + whole(seed, 22) } else { whole(seed, 3) }
}

/// Normal data times `scales`, in which every seventh row and every fifth column is lone.
fn some_lone(shape @ [.., k]: [usize; 3], scales: [f32; 2]) -> (Vec<f32>, Vec<f32>) {
    let kept =
        |line: usize, every, p| f32::from(!line.is_multiple_of(every) || p == scattered(line, k));
    changed(shape, |i, p, a| a * scales[0] * kept(i, 7, p), |p, j, b| b * scales[1] * kept(j, 5, p))
}

/// Normal data, but each third row of A is zero, and the others have one value.
fn selection(shape @ [.., k]: [usize; 3]) -> (Vec<f32>, Vec<f32>) {
    changed(shape, |i, p, a| a * f32::from(i % 3 != 0 && p == scattered(i, k)), |_, _, b| b)
}

/// A simulated Hopper leaves the last to simulated Amperes.
fn kernels(device: &Device) -> impl Iterator<Item = &'static str> + Clone {
    tensor_kernels(device).iter().copied().take(sized(device, 3, 4))
}

/// Whether the contract promises FP32's bits for the product of two lines.
fn is_promised(row: &[f32], col: &[f32]) -> bool {
    let is_lone = |line: &[f32]| line.iter().filter(|&&value| value != 0.0).count() == 1;
    let magnitude: f64 =
        row.iter().zip(col).map(|(&a, &b)| (f64::from(a) * f64::from(b)).abs()).sum();
    let are_whole = row.iter().chain(col).all(|value| value.fract() == 0.0);
    is_lone(row) || is_lone(col) || (are_whole && magnitude < f64::from(1 << 24))
}

/// Compares each promised output with one chain of FP32. There must be some.
fn compare(device: &Device, case: Case) -> Result<Report, String> {
    let Case { shape: [m, n, k], alpha, .. } = case;
    let (output, report) = case.try_check(device)?;
    let ((a, b), mut promised) = (case.inputs.1(m, n, k), 0);
    for j in sample(n, 72) {
        let col: Vec<_> = b[j..].iter().step_by(n).copied().collect();
        for i in sample(m, 72).into_iter().filter(|i| is_promised(&a[i * k..][..k], &col)) {
            let chain = a[i * k..].iter().zip(&col).fold(0.0, |sum, (a, &b)| a.mul_add(b, sum));
            let (got, want) = (output[i * n + j], alpha * chain);
            // A product that underflows may keep its sign.
            if got != want && !same_bits(got, want) {
                return Err(format!(
                    "{case:?} ran {}: C[{i}][{j}] is {got:e}, not {want:e}",
                    report.kernel
                ));
            }
            promised += 1;
        }
    }
    if promised == 0 { Err(format!("{case:?} has no exact output")) } else { Ok(report) }
}

on!(sim_small, sim_ampere, gpu: lone_lines_and_integers_have_fp32s_bits);
fn lone_lines_and_integers_have_fp32s_bits(device: &Device) {
    let on_a_gpu =
        [[300, 200, 16], [768, 768, 768], [1700, 1300, 1100], [70, 100, 5000], [3000, 40, 333]];
    let shapes = sized(device, &[[45, 70, 75], [260, 36, 16]][..], &on_a_gpu);
    let kernels = kernels(device).map(Some).chain(sized(device, None, Some(None)));
    let failures_of = |kernel, shape| -> Vec<_> {
        let judge = |(index, &inputs): (usize, _)| {
            let transposed = [index % 2 == 1, index % 3 == 1, index % 5 == 1];
            let case = Case { inputs, transposed, alpha: -2.0, ..Case::new(shape, kernel) };
            compare(device, case).err()
        };
        // Each shape pairs the inputs with other layouts.
        (shape[2]..).zip(EXACT_INPUTS.iter().chain(EDGES)).filter_map(judge).collect()
    };
    // The references take far longer than a GPU does.
    let failures: Vec<_> = std::thread::scope(|scope| {
        let spawn = |(kernel, &shape)| scope.spawn(move || failures_of(kernel, shape));
        let threads: Vec<_> = iproduct!(kernels, shapes).map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn edge(name: &str) -> Inputs {
    *EXACT_INPUTS.iter().chain(EDGES).find(|edge| edge.0 == name).unwrap()
}

#[test]
fn each_width_of_split_tf32_is_exact_whichever_way_a_runs() {
    let inputs = ["a few lone lines", "wide integers that reach 2²⁴ - 1"].map(edge);
    for (width, inputs, a) in iproduct!([32, 64, 96, 128], inputs, [false, true]) {
        let device = Device::sim_with(SimOptions::new().multiprocessors(1));
        let case = Case::new([123, width - 3, 70], Some("split-tf32"));
        let report = compare(&device, Case { inputs, transposed: [a, !a, false], ..case }).unwrap();
        assert_eq!(report.simulated[0].entry, format!("split_tf32_{width}"));
    }
}

#[test]
fn each_width_of_split_f16_is_exact_whichever_way_its_operands_run() {
    let names = ["triangles", "lone lines that meet NaN", "lone lines that have NaN too"];
    let widths = [("split_f16_narrow", 61), ("split_f16_wide", 125)];
    for ((entry, n), inputs, a, b) in
        iproduct!(widths, names.map(edge), [false, true], [false, true])
    {
        let device = Device::sim_with(SimOptions::new().multiprocessors(2));
        let case = Case::new([189, n, 70], Some("split-f16"));
        let report = compare(&device, Case { inputs, transposed: [a, b, false], ..case }).unwrap();
        assert_eq!((&*report.simulated[2].entry, report.fell_back), (entry, Some(false)));
    }
}

#[test]
fn selections_take_no_sums_on_split_f16() {
    let inputs: [Inputs; 2] = [("a selection", |m, n, k| selection([m, n, k])), THROUGHOUT[1]];
    let widths = [("split_f16_narrow", 61), ("split_f16_wide", 253)];
    for ((entry, n), inputs, a) in iproduct!(widths, inputs, [false, true]) {
        let device = Device::sim_with(SimOptions::new().multiprocessors(2));
        let case = Case {
            inputs,
            transposed: [a, a, false],
            ..Case::new([445, n, 40], Some("split-f16"))
        };
        let main = &compare(&device, case).unwrap().simulated[2];
        assert_eq!(main.entry, entry);
        assert!(main.report.totals.flops < 445 * n as u64 * 10, "{case:?}");
    }
}

on!(gpu: large_strides_keep_lone_lines_exact);
fn large_strides_keep_lone_lines_exact(device: &Device) {
    let (inputs, gaps) = (edge("a few lone lines"), [0, 1 << 30, 0]);
    compare(device, Case { inputs, gaps, ..Case::new([64, 64, 2], Some("split-f16")) }).unwrap();
}

/// Checks the named inputs on each width of `split-tf32`, whichever way A runs. Gives a description of
/// each case, and what `counter` reads for it and for normal data.
fn beside_normal(names: &[&str], counter: fn(&Report) -> u64) -> Vec<(String, [u64; 2])> {
    let measure = |(width, &name, a): (usize, &&str, bool)| {
        let device = Device::sim_with(SimOptions::new().multiprocessors(1));
        let usual = Case {
            transposed: [a, !a, false],
            ..Case::new([123, width - 3, 190], Some("split-tf32"))
        };
        let named = compare(&device, Case { inputs: edge(name), ..usual }).unwrap();
        (format!("{name}, {width} wide"), [&named, &usual.check(&device).1].map(counter))
    };
    iproduct!([32, 64, 96, 128], names, [false, true]).map(measure).collect()
}

#[test]
fn tables_of_24_bits_take_no_more_products_on_split_tf32() {
    let names = ["a table of 24 bits times pairs", "pairs times a table of 24 bits"];
    for (case, flops) in beside_normal(&names, |it| it.simulated[0].report.totals.flops) {
        let [wide, usual] = flops.map(|flops| flops as f64);
        assert!(wide / usual < 1.05, "{case}: {wide} beside {usual}");
    }
}

#[test]
fn strays_take_no_second_pass_on_split_tf32() {
    let names = [
        "a few 24-bit integers among signs, times signs",
        "signs times a few 24-bit integers among signs",
        "strays in both, beside low halves",
    ];
    let loaded = |it: &Report| it.simulated[0].report.totals.global_load.bytes;
    for (case, [with, usual]) in beside_normal(&names, loaded) {
        assert_eq!(with, usual, "{case}");
    }
}

#[test]
fn strays_are_ignored_once_no_result_inside_c_can_be_exact() {
    let (device, usual) = (devices::sim_small(), Case::new([123, 29, 640], Some("split-tf32")));
    let inputs: Inputs = ("large integers", |m, n, k| {
        changed([m, n, k], |_, _, a| whole(a, 24), |_, _, b| 8192.0 + whole(b, 12))
    });
    let [large, usual] = [Case { inputs, ..usual }, usual]
        .map(|case| case.check(&device).1.simulated[0].report.totals.flops as f64);
    assert!(large / usual < 1.25, "{large} beside {usual}");
}

#[test]
fn tiny_values_stay_on_fp16_if_high_halves_hold_them() {
    let fell_back = |inputs| {
        let case = Case { inputs, ..Case::new([40, 40, 300], Some("split-f16")) };
        case.check(&devices::sim_small()).1.fell_back.unwrap()
    };
    // The large counts meet zeros.
    assert!(!fell_back(("counts", |m, n, k| {
        changed([m, n, k], |_, p, a| count(p, a), |p, _, b| b * f32::from(p > 0))
    })));
    assert!(fell_back(("counts and a few fractions", |m, n, k| {
        let a = |_, p, a| count(p, a) + f32::from(p % 8 == 5) * 4.0 / 3.0;
        changed([m, n, k], a, |p, _, b| b * f32::from(p > 0))
    })));
}

#[test]
fn counts_with_a_long_tail_keep_the_contract_over_a_long_k() {
    fn tailed(seed: f32) -> f32 {
        (3.0 * seed).exp().floor().min(4e6)
    }
    let inputs: [Inputs; 2] = [
        ("times normal", |m, n, k| changed([m, n, k], |_, _, a| tailed(a), |_, _, b| b)),
        ("times one sign", |m, n, k| changed([m, n, k], |_, _, a| tailed(a), |_, _, b| b.abs())),
    ];
    for inputs in inputs {
        let case = Case { inputs, ..Case::new([60, 40, 6000], Some("split-f16")) };
        assert_eq!(case.check(&devices::sim_small()).1.fell_back, Some(false));
    }
}

#[test]
fn wide_integers_stay_on_fp16_and_take_a_fourth_product() {
    let (device, usual) = (devices::sim_small(), Case::new([40, 40, 300], Some("split-f16")));
    let wide =
        compare(&device, Case { inputs: edge("wide integers that cancel"), ..usual }).unwrap();
    assert_eq!(wide.fell_back, Some(false));
    let operations = |report: Report| report.simulated[2].report.totals.flops as f64;
    let ratio = operations(wide) / operations(usual.check(&device).1);
    assert!((1.3..1.34).contains(&ratio), "{ratio}");
}

/// Every output of these is promised, even where a batch cuts them up.
const THROUGHOUT: [Inputs; 3] = [
    ("selections", |m, n, k| {
        let (mut a, b) = changed([m, n, k], |_, _, a| a, |_, _, b| b);
        // A batch's matrices are runs of A, whose rows are all shorter than this.
        a.iter_mut().enumerate().for_each(|(at, a)| *a *= f32::from(at % 1601 == 0));
        (a, b)
    }),
    ("scalings", |m, n, k| {
        changed([m, n, k], |_, _, a| a, |p, j, b| b * f32::from(p == scattered(j, k)))
    }),
    ("integers", |m, n, k| changed([m, n, k], |_, _, a| whole(a, 13), |_, _, b| whole(b, 1))),
];

on!(sim_small, sim_ampere, gpu: every_kind_of_call_keeps_them);
fn every_kind_of_call_keeps_them(device: &Device) {
    let [wide, long] =
        sized(device, [[140, 200, 24], [8, 12, 1540]], [[1400, 2000, 240], [200, 120, 1540]]);
    for (kernel, inputs) in iproduct!(kernels(device), THROUGHOUT) {
        let plain = |shape| Case {
            inputs,
            alpha: 0.7,
            beta: 1.3,
            bias: Some(1),
            ..Case::new(shape, Some(kernel))
        };
        let batch = |spacing| Case { batch: 3, spacing, ..plain([20, 36, 70]) };
        for case in [
            plain(wide),
            plain(long),
            batch([Spacing::Apart(3); 3]),
            batch([Spacing::Shared, Spacing::Interleaved, Spacing::Interleaved]),
            Case { scratch_cap: Some(150_000), ..plain([sized(device, 8, 40), 300, 64]) },
        ] {
            let [(ours, _), (chain, _)] =
                [case, Case { kernel: None, ..case.ordered() }].map(|case| case.check(device));
            assert_eq!(first_difference(&ours, &chain), None, "{case:?}");
        }
    }
}
