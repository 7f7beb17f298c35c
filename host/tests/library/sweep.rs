//! The chooser's pick, in both precisions: the reference BLAS tester's sweep, the same around
//! each tile edge, and each regime of shapes.

use crate::case::{Case, check_all};
use crate::devices::{on, sized};
use crate::hard_inputs::Random;
use itertools::iproduct;
use warpline::{Device, DeviceKind, Precision};

const SMALL: [usize; 6] = [0, 1, 2, 3, 5, 9];
const TILE_EDGES: [usize; 4] = [32, 64, 128, 256];
const PRECISIONS: [Precision; 2] = [Precision::Auto, Precision::Ordered];
const TRANSPOSES: [[bool; 3]; 4] =
    [[false, false, false], [true, false, false], [false, true, false], [true, true, false]];

/// Every alpha, beta and transpose, with leading dimensions one above the least.
fn variants(shape: [usize; 3]) -> Vec<Case> {
    let variants = iproduct!([0.0, 1.0, 0.7], [0.0, 1.0, 1.3], TRANSPOSES, PRECISIONS);
    let case = |(alpha, beta, transposed, precision)| Case {
        alpha,
        beta,
        transposed,
        precision,
        gaps: [1; 3],
        ..Case::new(shape, None)
    };
    variants.map(case).collect()
}

/// `count` of the cases, the same ones each time.
fn some(mut cases: Vec<Case>, count: usize, device: &Device) -> Vec<Case> {
    let mut random = Random(device.info().multiprocessors.into());
    (0..count.min(cases.len())).map(|_| cases.swap_remove(random.below(cases.len()))).collect()
}

on!(sim, sim_turing, cpu, gpu: blas_sweep);
fn blas_sweep(device: &Device) {
    let cases = iproduct!(SMALL, SMALL, SMALL).flat_map(|shape| variants(shape.into())).collect();
    let count = if device.info().kind == DeviceKind::Sim { 400 } else { usize::MAX };
    check_all(device, some(cases, count, device));
}

on!(sim, sim_small, sim_ampere, sim_turing, cpu, gpu: around_tile_edges);
fn around_tile_edges(device: &Device) {
    let around = |edge: usize| [edge - 1, edge, edge + 1];
    let sides: Vec<_> = TILE_EDGES.into_iter().flat_map(around).chain([1, 9]).collect();
    let depths = [&sides[..], &around(512)].concat();
    let most_work = sized(device, 600_000, usize::MAX);
    let shapes = iproduct!(&sides, &sides, &depths).map(|(&m, &n, &k)| [m, n, k]);
    let shapes = shapes.filter(|shape| shape.iter().product::<usize>() <= most_work);
    let cases = shapes.flat_map(variants).filter(|case| case.alpha != 0.0).collect();
    let cases = some(cases, sized(device, 24, 1000), device).into_iter().enumerate();
    // Without a gap, a size on the edge has aligned rows.
    check_all(device, cases.map(|(index, case)| Case { gaps: [index % 2; 3], ..case }));
}

/// Each transpose and precision of each shape, with and without alpha and beta in turn.
fn regime(device: &Device, shapes: &[[usize; 3]]) {
    let cases = iproduct!(shapes, TRANSPOSES, PRECISIONS).enumerate();
    let case = |(index, (&shape, transposed, precision))| {
        let (alpha, beta) = if index % 3 == 0 { (0.7, 1.3) } else { (1.0, 0.0) };
        Case { alpha, beta, transposed, precision, ..Case::new(shape, None) }
    };
    check_all(device, cases.map(case));
}

on!(sim, cpu, gpu: matrix_times_vector);
fn matrix_times_vector(device: &Device) {
    let small = [[70, 1, 520], [1, 67, 259]];
    regime(device, &sized(device, small, [[7680, 1, 1280], [1, 3001, 2563]]));
}

on!(gpu: matrices_beyond_l2_times_vectors);
fn matrices_beyond_l2_times_vectors(device: &Device) {
    // They are read by other loads.
    let shapes = [[1, 3600, 3500], [3, 3601, 3501], [400_001, 1, 33], [1, 12, 1_100_000]];
    let case = |(shape, transposed)| Case { transposed, ..Case::new(shape, Some("matrix-vector")) };
    check_all(device, iproduct!(shapes, TRANSPOSES).map(case));
}

on!(sim, cpu, gpu: skinny_shapes);
fn skinny_shapes(device: &Device) {
    let small = [[68, 4, 132], [3, 131, 70], [65, 16, 65]];
    regime(device, &sized(device, small, [[1760, 16, 1760], [35, 8457, 512], [2049, 3, 1027]]));
}

on!(sim, cpu, gpu: long_k);
fn long_k(device: &Device) {
    let small = [[5, 6, 1100], [1, 1, 2051]];
    regime(device, &sized(device, small, [[64, 64, 65536], [130, 17, 40_001]]));
}

on!(sim_small, gpu: short_k);
fn short_k(device: &Device) {
    regime(device, &sized(device, [[260, 136, 4]], [[3072, 2560, 64]]));
}

on!(cpu: thin_tiles_and_groups_of_matrices);
fn thin_tiles_and_groups_of_matrices(device: &Device) {
    regime(device, &[[2100, 3, 3], [1, 2100, 18], [2100, 1, 18], [2, 1, 9000]]);
    let cases = iproduct!([[3, 1, 3], [2, 5, 17]], 0..8, [None, Some(0)]);
    check_all(
        device,
        cases.map(|(shape, transposes, bias)| Case {
            batch: 2000 / shape[1],
            transposed: [1, 2, 4].map(|bit| transposes & bit != 0),
            gaps: [transposes % 2; 3],
            beta: 1.3,
            bias,
            ..Case::new(shape, None)
        }),
    );
}

on!(gpu: middle_sizes);
fn middle_sizes(device: &Device) {
    regime(device, &[[256; 3], [512; 3], [1024; 3], [1281, 700, 1000]]);
}

on!(gpu: large_squares);
fn large_squares(device: &Device) {
    regime(device, &[[2048; 3], [2561, 2305, 1027]]);
}
