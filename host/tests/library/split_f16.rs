//! `split-f16` and `split-f16-mma` by name: which inputs the guard keeps on FP16 halves, and what
//! happens to the rest.

use crate::accuracy::named;
use crate::case::{Case, check_all};
use crate::devices::{self, on, sized};
use crate::hard_inputs::{EVERYDAY_INPUTS, Generator, changed};
use crate::real_inputs::{CONCENTRATED_INPUTS, DENSE_INPUTS};
use itertools::iproduct;
use warpline::{Device, Report, SimOptions};

const SPLIT_F16: Option<&str> = Some("split-f16");

/// Values of k that share a scale.
const CHUNK: usize = 512;
/// Too far below a value near 1 to share its scale.
const TINY: f32 = 1.234_567_8e-9;

/// The guarded kernels that a device has. A simulated Hopper leaves the second to simulated Amperes.
fn guarded_kernels(device: &Device) -> &'static [&'static str] {
    match device.info().capability {
        (9, 0) => sized(device, &["split-f16"][..], &["split-f16", "split-f16-mma"]),
        (8.., _) => &["split-f16-mma"],
        _ => &[],
    }
}

#[test]
fn a_gpu_without_the_instructions_gets_a_clear_error() {
    for (device, kernel, needs) in [
        (devices::sim_ampere(), "split-f16", "9.0"),
        (devices::sim_turing(), "split-f16-mma", "8.0"),
    ] {
        let refusal = Case::new([4, 4, 4], Some(kernel)).try_check(&device).unwrap_err();
        assert!(refusal.contains(&format!("needs compute capability {needs}")), "{refusal}");
    }
}

/// Checks each product on each guarded kernel, and whether it fell back.
#[track_caller]
fn expect_path(device: &Device, fell_back: bool, cases: impl Iterator<Item = Case>) {
    let wrong = |case: Case| match case.try_check(device) {
        Ok((_, report)) if report.fell_back == Some(fell_back) => None,
        Ok((_, report)) => Some(format!("{case:?}: fell back: {:?}", report.fell_back)),
        Err(problem) => Some(problem),
    };
    let cases = iproduct!(cases, guarded_kernels(device))
        .map(|(case, &kernel)| Case { kernel: Some(kernel), ..case });
    let failures: Vec<_> = cases.filter_map(wrong).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn case(shape: [usize; 3], inputs: (&'static str, Generator)) -> Case {
    Case { inputs, ..Case::new(shape, SPLIT_F16) }
}

on!(sim_small, sim_ampere, gpu: everyday_data_stays_on_fp16);
fn everyday_data_stays_on_fp16(device: &Device) {
    let shape = sized(device, [16, 16, 128], [2048; 3]);
    expect_path(device, false, EVERYDAY_INPUTS.iter().map(|&inputs| case(shape, inputs)));
}

on!(sim_small, sim_ampere, gpu: dense_data_and_nan_stay_on_fp16);
fn dense_data_and_nan_stay_on_fp16(device: &Device) {
    let shape = sized(device, [40, 24, 600], [2048; 3]);
    let inputs = DENSE_INPUTS.iter().copied().chain([named("NaN")]);
    let cases = iproduct!(inputs, [false, true])
        .map(|(inputs, a)| Case { transposed: [a, false, false], ..case(shape, inputs) });
    expect_path(device, false, cases);
}

on!(sim_small, sim_ampere, gpu: data_beyond_fp16_falls_back);
fn data_beyond_fp16_falls_back(device: &Device) {
    let hard = ["a huge column meets a zero row", "two scaled inner indices", "Inf"].map(named);
    let inputs = hard.into_iter().chain(CONCENTRATED_INPUTS.iter().copied());
    let shapes = sized(device, &[[16, 16, 128]][..], &[[2048; 3], [130, 100, 40_000]]);
    expect_path(device, true, iproduct!(shapes, inputs).map(|(&shape, i)| case(shape, i)));
}

/// One row needs TF32: its peak meets zeros, and the rest is far below.
pub fn an_odd_row(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    changed(
        [m, n, k],
        |i, p, a| if (i, p) == (m / 2, 0) { 1e12 } else { a },
        |p, _, b| if p == 0 { 0.0 } else { b },
    )
}

/// That row, and a column that needs FP64.
fn every_route(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let (a, mut b) = an_odd_row(m, n, k);
    b[k * n - 1] = f32::INFINITY;
    (a, b)
}

on!(sim_small, sim_ampere, gpu: tiles_on_different_routes_fit_together);
fn tiles_on_different_routes_fit_together(device: &Device) {
    // The fall-back turns the product round if n is the larger.
    let on_a_gpu = [[1400, 1300, 300], [1300, 2400, 1100], [600, 500, 20_000], [8300, 8200, 70]];
    let shapes = sized(device, &[[260, 130, 40], [130, 260, 40]][..], &on_a_gpu);
    let cases = iproduct!(shapes, 0..4).map(|(&shape, layout)| Case {
        transposed: [layout & 1 != 0, layout & 2 != 0, false],
        alpha: 0.7,
        beta: 1.3,
        ..case(shape, ("every route", every_route))
    });
    expect_path(device, true, cases);
}

/// The simulated operations of the launches whose entries start with `prefix`.
fn operations(report: &Report, prefix: &str) -> u64 {
    let launches = report.simulated.iter().filter(|launch| launch.entry.starts_with(prefix));
    launches.map(|launch| launch.report.totals.flops).sum()
}

/// Every row is like that one.
fn odd_rows(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    changed(
        [m, n, k],
        |_, p, a| if p == 0 { 1e12 } else { a },
        |p, _, b| if p == 0 { 0.0 } else { b },
    )
}

/// So most tiles take thirds, and the last row's are beyond those.
fn odd_rows_and_inf(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let (mut a, b) = odd_rows(m, n, k);
    a[m * k - 1] = f32::INFINITY;
    (a, b)
}

#[test]
fn the_fall_back_takes_only_the_tiles_that_the_main_kernel_cannot() {
    const TILE: u64 = 2 * 128 * 64 * 64;
    let tiles = |inputs: Generator, scratch_cap| {
        let case = Case { scratch_cap, ..case([512, 64, 64], ("odd", inputs)) };
        let report = case.check(&devices::sim_small()).1;
        assert_eq!(report.fell_back, Some(true));
        operations(&report, "split_tf32") / TILE
    };
    // TF32 takes three products for a tile, and FP64 one.
    assert_eq!(tiles(an_odd_row, None), 3);
    assert_eq!(tiles(odd_rows, None), 0);
    assert_eq!(tiles(odd_rows_and_inf, None), 1);
    // There is room for halves, and none for thirds.
    assert_eq!(tiles(odd_rows, Some(200_000)), 12);
}

#[test]
fn the_fall_back_turns_round_if_its_tiles_then_fit_better() {
    for (batch, transposed) in iproduct!([1, 2], [false, true]) {
        let an_odd_column: Generator = |m, n, k| {
            changed(
                [m, n, k],
                |_, _, a| a,
                |p, j, b| if (p, j) == (0, 300) { f32::INFINITY } else { b },
            )
        };
        let thin = case([9, 500, 70], ("an odd column", an_odd_column));
        let report =
            Case { batch, transposed: [transposed; 3], ..thin }.check(&devices::sim_small()).1;
        assert_eq!(report.fell_back, Some(true));
        assert_eq!(report.simulated.last().unwrap().entry, "split_tf32_32");
    }
}

on!(gpu: thin_products_beyond_fp16_keep_the_contract);
fn thin_products_beyond_fp16_keep_the_contract(device: &Device) {
    let shapes = [[161, 7858, 6517], [1961, 220, 14188], [304, 5944, 4976]];
    let cases = iproduct!(shapes, [false, true]).map(|(shape, transposed)| Case {
        kernel: None,
        transposed: [transposed; 3],
        ..case(shape, ("odd rows", odd_rows))
    });
    check_all(device, cases);
}

on!(sim_small, gpu: a_product_changes_format_in_any_layout);
fn a_product_changes_format_in_any_layout(device: &Device) {
    // One tile, several, and slices of k.
    let on_a_gpu = [[700, 500, 1100], [2500, 1300, 600], [300, 100, 40_000]];
    let shapes = sized(device, [[70, 50, 75], [390, 70, 40], [9, 12, 1100]], on_a_gpu);
    let inputs: [(_, Generator); 2] = [("odd rows", odd_rows), ("and Inf", odd_rows_and_inf)];
    let cases = iproduct!(shapes, inputs, [false, true]).map(|(shape, inputs, transposed)| Case {
        transposed: [transposed, transposed, false],
        offsets: [usize::from(transposed), 1, 0],
        alpha: 0.7,
        beta: 1.3,
        ..case(shape, inputs)
    });
    expect_path(device, true, cases);
}

on!(sim_small, gpu: later_panels_change_format_during_the_first_tiles);
fn later_panels_change_format_during_the_first_tiles(device: &Device) {
    // Panels of B beyond the first tiles', and of A beyond the first band's.
    let shapes =
        sized(device, [[9, 300, 520], [1600, 9, 520]], [[700, 9000, 1100], [5000, 2000, 700]]);
    let cases = iproduct!(shapes, [false, true]).map(|(shape, transposed)| Case {
        transposed: [transposed, transposed, false],
        ..case(shape, ("odd rows", odd_rows))
    });
    expect_path(device, true, cases);
}

#[test]
fn floats_for_fp64_replace_every_panel_before_any_tile() {
    // It is judged as one tile, and its narrow tiles take two rounds.
    let device = Device::sim_with(SimOptions::new().multiprocessors(10));
    let (_, report) = case([9, 330, 520], named("Inf")).check(&device);
    let last = report.simulated.last().unwrap();
    assert_eq!((&*last.entry, last.grid[0]), ("split_f16_narrow", 6));
}

const BEYOND_FP16: [&str; 2] = ["Inf", "inner index scaled by 2^±16"];

#[test]
fn fp64_patches_of_each_height_cover_c() {
    for (multiprocessors, rows) in [(6, 190), (4, 190), (4, 250), (2, 300)] {
        let device = Device::sim_with(SimOptions::new().multiprocessors(multiprocessors));
        expect_path(
            &device,
            true,
            BEYOND_FP16.into_iter().map(|name| case([rows, 70, 137], named(name))),
        );
    }
}

on!(gpu: each_size_of_fall_back);
fn each_size_of_fall_back(device: &Device) {
    let cases =
        iproduct!((630..2200).step_by(129), BEYOND_FP16.into_iter().chain(["near f32::MAX"]));
    expect_path(device, true, cases.map(|(side, name)| case([side, side, 517], named(name))));
}

#[test]
fn a_block_takes_no_more_tasks_than_its_list_holds() {
    let device = Device::sim_with(SimOptions::new().multiprocessors(2));
    let all_inf: Generator = |m, n, k| changed([m, n, k], |_, _, _| f32::INFINITY, |_, _, b| b);
    let (_, report) = case([4, 66_000, 4], ("Inf", all_inf)).check(&device);
    let blocks = |index: usize| report.simulated[index].grid[0];
    assert!(blocks(2) > 2 && blocks(3) > 2, "{} and {}", blocks(2), blocks(3));
}

/// Three tiny values in A, each of which a column of B picks out, so that it alone is a result.
pub fn outliers_in_a(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let picked = |col: usize| col * (k - 1) / (n - 1);
    let places = [(0, picked(0)), (m / 2, picked(n / 2)), (m - 1, picked(n - 1))];
    let in_a = |i, p, a| if places.contains(&(i, p)) { TINY } else { a };
    changed([m, n, k], in_a, |p, j, _| f32::from(p == picked(j)))
}

fn outliers_in_b(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let (b_transposed, a_transposed) = outliers_in_a(n, m, k);
    let (in_a, in_b) = (|i, p, _| a_transposed[p * m + i], |p, j, _| b_transposed[j * k + p]);
    changed([m, n, k], in_a, in_b)
}

/// The last output is the product of two tiny values, which must be counted once.
fn outliers_that_meet(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let line = |p, large_at| if p == k - 1 { TINY } else { f32::from(p == large_at) };
    changed(
        [m, n, k],
        |i, p, a| if i == m - 1 { line(p, k - 2) } else { a },
        |p, j, b| if j == n - 1 { line(p, k - 3) } else { b },
    )
}

fn changing_scales(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let scale = |line: usize, p: usize| 2_f32.powi(((line + 3 * (p / CHUNK)) % 7) as i32 * 2 - 6);
    changed([m, n, k], |i, p, a| a * scale(i, p), |p, j, b| b / scale(2 * j, p))
}

fn chunks_of_zeros(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let kept = |line: usize, p: usize| f32::from(line >> (p / CHUNK % 3) & 1 != 0);
    let (a, b) = changing_scales(m, n, k);
    changed([m, n, k], |i, p, _| a[i * k + p] * kept(i, p), |p, j, _| b[p * n + j] * kept(!j, p))
}

on!(sim_small, sim_ampere, gpu: outliers_and_changes_of_scale_stay_on_fp16);
fn outliers_and_changes_of_scale_stay_on_fp16(device: &Device) {
    let inputs: [(_, Generator); 5] = [
        ("outliers in A", outliers_in_a),
        ("outliers in B", outliers_in_b),
        ("outliers that meet", outliers_that_meet),
        ("scales that change between chunks", changing_scales),
        ("chunks of zeros", chunks_of_zeros),
    ];
    // Several chunks; an odd number of panels; on a GPU also several waves, and slices of k.
    let on_a_gpu = [[100, 90, 1600], [384, 260, 70], [2400, 2300, 1100], [130, 100, 40_000]];
    let shapes = sized(device, &[[9, 12, 1100], [260, 12, 40]][..], &on_a_gpu);
    let cases = iproduct!(shapes, inputs).enumerate().map(|(index, (&shape, inputs))| Case {
        transposed: [index % 2 == 1, index % 3 == 1, false],
        ..case(shape, inputs)
    });
    expect_path(device, false, cases);
}

#[test]
fn a_long_k_is_sliced_on_either_path() {
    for inputs in [("outliers in A", outliers_in_a as Generator), named("Inf")] {
        let case = Case { alpha: 0.7, beta: 1.3, ..case([8, 8, 1540], inputs) };
        let (_, report) = case.check(&Device::sim());
        let mut launches = report.simulated.iter();
        let slices = launches.find(|launch| launch.entry == "split_f16_survey").unwrap().grid[1];
        assert!(slices > 1 && report.fell_back == Some(inputs.0 == "Inf"), "{case:?}: {slices}");
    }
}
