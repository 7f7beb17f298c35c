//! Every matmul kernel in the catalog, by name.

use crate::case::{Case, check_all};
use crate::devices::{every_way, kernels, on, sized};
use itertools::iproduct;
use std::collections::BTreeSet;
use warpline::{Device, Matrix, Op, Options, SimOptions};

const EMPTY: [[usize; 3]; 4] = [[0, 0, 0], [0, 3, 2], [3, 0, 2], [2, 3, 0]];
const TINY: [[usize; 3]; 5] = [[1, 1, 1], [1, 7, 3], [7, 1, 3], [2, 3, 1], [3, 2, 70]];
const RAGGED: [[usize; 3]; 4] = [[17, 33, 9], [64, 64, 64], [130, 9, 67], [9, 260, 35]];
const ON_A_GPU: [[usize; 3]; 5] =
    [[512, 512, 512], [1025, 769, 515], [2100, 2310, 130], [35, 4100, 1030], [1100, 3, 4099]];

on!(sim, sim_small, sim_turing, cpu, gpu: ragged_tiny_and_empty_shapes);
fn ragged_tiny_and_empty_shapes(device: &Device) {
    let shapes = [&EMPTY[..], &TINY, &RAGGED, sized(device, &[], &ON_A_GPU)].concat();
    let cases = iproduct!(every_way(device, Op::Matmul), shapes);
    check_all(device, cases.map(|(kernel, shape)| Case::new(shape, kernel)));
}

on!(sim, sim_small, gpu: strides_and_alignments);
fn strides_and_alignments(device: &Device) {
    // Aligned rows with ragged ends; then each operand alone misaligned, by its start or its rows.
    let layouts = [
        ([1, 3, 3], [0, 0, 0]),
        ([1, 3, 3], [1, 0, 0]),
        ([1, 3, 3], [0, 2, 0]),
        ([1, 3, 3], [0, 0, 3]),
        ([2, 3, 3], [0, 0, 0]),
        ([1, 40, 3], [0, 0, 0]),
        ([1, 3, 5], [0, 0, 0]),
    ];
    let shape = sized(device, [19, 37, 23], [531, 1061, 279]);
    let cases = iproduct!(every_way(device, Op::Matmul), layouts);
    check_all(
        device,
        cases.map(|(kernel, (gaps, offsets))| Case { gaps, offsets, ..Case::new(shape, kernel) }),
    );
}

on!(sim, sim_small, sim_ampere, gpu: alpha_beta_and_transposes);
fn alpha_beta_and_transposes(device: &Device) {
    let full = kernels(device, Op::Matmul).into_iter().filter(|kernel| kernel.is_full_gemm());
    let shapes = sized(device, [[36, 44, 20], [21, 10, 37]], [[1300, 1548, 260], [777, 515, 1031]]);
    let cases = iproduct!(full, shapes, 0..8).map(|(kernel, shape, transposes)| Case {
        transposed: [1, 2, 4].map(|bit| transposes & bit != 0),
        alpha: -0.7,
        beta: [0.0, 1.3, 1.0][transposes % 3],
        ..Case::new(shape, Some(kernel.name()))
    });
    check_all(device, cases);
}

on!(sim, gpu: any_block_size);
fn any_block_size(device: &Device) {
    let resizable = kernels(device, Op::Matmul).into_iter().filter(|kernel| kernel.is_resizable());
    let cases = iproduct!(resizable, [[1, 1], [32, 32], [7, 3], [1024, 1], [1, 1024]]);
    let case = |(kernel, block): (warpline::Kernel, _)| Case {
        block: Some(block),
        ..Case::new([35, 19, 5], Some(kernel.name()))
    };
    check_all(device, cases.map(case));
}

/// For each tiling that the chooser ever picks on these devices, the cheapest case that gets it in
/// each transpose. It is ragged on every side, and is tried with rows aligned and not.
fn a_case_for_each_tiling(
    devices: &[Device],
    sides: &[usize],
    depths: &[usize],
) -> Vec<(Device, Case)> {
    let mut shapes: Vec<_> =
        iproduct!(sides, sides, depths).map(|(&m, &n, &k)| [m, n, k]).collect();
    shapes.sort_by_key(|[m, n, k]| m * n * k);
    let (mut seen, mut cases) = (BTreeSet::new(), Vec::new());
    for (shape @ [m, n, k], device) in iproduct!(shapes, devices) {
        for (kernel, transposes) in iproduct!(kernels(device, Op::Matmul), 0..4) {
            if transposes > 0 && !kernel.is_full_gemm() {
                continue;
            }
            let transposed @ [flips_a, flips_b, _] =
                [transposes & 1 != 0, transposes & 2 != 0, false];
            let matrix = |rows, cols, flips| match flips {
                true => Matrix::new((), cols, rows).transposed(),
                false => Matrix::new((), rows, cols),
            };
            let (a, b) = (matrix(m, k, flips_a), matrix(k, n, flips_b));
            let choice = device.choose_matmul(a, b, &Options::new().kernel(kernel.name())).unwrap();
            let tiling = choice.settings.split(',').next().unwrap().to_owned();
            if !seen.insert((kernel.name(), tiling, transposes)) {
                continue;
            }
            let row_lens = [if flips_a { m } else { k }, if flips_b { k } else { n }, n];
            for gaps in [[0; 3], row_lens.map(|len| len.wrapping_neg() % 4)] {
                let case = Case { transposed, gaps, ..Case::new(shape, Some(kernel.name())) };
                cases.push((device.clone(), case));
            }
        }
    }
    cases
}

#[test]
fn every_matmul_entry_runs_on_the_simulator() {
    let devices =
        [1, 2, 132].map(|count| Device::sim_with(SimOptions::new().multiprocessors(count)));
    let mut ran = BTreeSet::new();
    let deep = a_case_for_each_tiling(
        &devices,
        &[1, 15, 31, 47, 63, 95, 127, 191, 255],
        &[133, 517, 1029],
    );
    for (device, case) in deep.into_iter().chain(a_case_for_each_tiling(&devices, &[7, 127], &[3]))
    {
        ran.extend(case.check(&device).1.simulated.into_iter().map(|launch| launch.entry));
    }
    ran.extend(Case::new([2, 2, 0], None).check(&devices[0]).1.simulated.pop().map(|it| it.entry));
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/generated")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let entries = names.filter_map(|name| Some(name.strip_suffix(".ptx")?.to_owned()));
    let is_matmul = |e: &str| {
        !matches!(
            e.split('_').next(),
            Some("add" | "attention" | "blend" | "cholesky" | "substitute")
        )
    };
    let missed: Vec<_> = entries.filter(|e| is_matmul(e) && !ran.contains(e)).collect();
    assert!(missed.is_empty(), "no shape here leads the chooser to {missed:?}");
}

on!(gpu: every_tiling);
fn every_tiling(device: &Device) {
    let sides = [15, 35, 47, 127, 255, 511, 767, 1023, 1535, 2047, 4095, 8191];
    let cases = a_case_for_each_tiling(std::slice::from_ref(device), &sides, &[1029]);
    check_all(device, cases.into_iter().map(|(_, case)| case));
}
