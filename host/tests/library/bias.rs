//! Tensor cores truncate. What cancels that must work, and must leave exact results exact.

use crate::case::Case;
use crate::devices::{on, sized, tensor_kernels};
use crate::hard_inputs::{Generator, changed, positive};
use crate::real_inputs::{BIAS_INPUTS, SIXTEEN_BIT_INPUTS, normalised};
use crate::reference::{Problem, first_difference};
use itertools::iproduct;
use warpline::{Device, Matrix, Options};

on!(sim_small, sim_ampere, sim_ada, gpu: results_are_not_too_small_on_average);
fn results_are_not_too_small_on_average(device: &Device) {
    let shapes = sized(device, &[[128, 64, 256]][..], &[[512, 512, 64], [256, 256, 1024]]);
    let mut failures = Vec::new();
    for (&kernel, &shape @ [m, n, k], &inputs) in
        iproduct!(tensor_kernels(device), shapes, BIAS_INPUTS.iter().chain(SIXTEEN_BIT_INPUTS))
    {
        let (output, _) = Case { inputs, ..Case::new(shape, Some(kernel)) }.check(device);
        let (a, b) = inputs.1(m, n, k);
        let bias = Problem { shape, alpha: 1.0, beta: 0.0, a: &a, b: &b, c: &[] }.bias(&output);
        if !(-2e-8..=2e-8).contains(&bias) {
            failures.push(format!("{kernel}, {} at {shape:?}: {bias:.1e}", inputs.0));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

/// Whole numbers up to 2,048 in A and a few in B, with sums below 2²⁴.
fn integers(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    changed(
        [m, n, k],
        |_, _, a| (a * 500.0).round().clamp(-2048.0, 2048.0),
        |_, _, b| (b * 2.0).round(),
    )
}

/// The same in every other row and column, between lines of fractions.
fn some_integers(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let (a, b) = integers(m, n, k);
    changed(
        [m, n, k],
        |i, p, normal| if i % 2 == 0 { a[i * k + p] } else { normal },
        |p, j, normal| if j % 2 == 0 { b[p * n + j] } else { normal },
    )
}

on!(sim_small, sim_ampere, gpu: products_of_small_integers_are_exact);
fn products_of_small_integers_are_exact(device: &Device) {
    let inputs: [(_, Generator); 2] = [("integers", integers), ("some integers", some_integers)];
    let shapes =
        sized(device, [[20, 12, 40], [12, 20, 600]], [[300, 200, 100], [1100, 1300, 2000]]);
    for (&kernel, shape @ [_, n, _], inputs) in iproduct!(tensor_kernels(device), shapes, inputs) {
        let whole = |kernel| {
            let (output, _) = Case { inputs, ..Case::new(shape, Some(kernel)) }.check(device);
            let rows = output.chunks(n).step_by(2);
            rows.flat_map(|row| row.iter().step_by(2).copied()).collect::<Vec<_>>()
        };
        assert_eq!(
            first_difference(&whole(kernel), &whole("coalesced")),
            None,
            "{kernel}: {}",
            inputs.0
        );
    }
}

on!(sim_small, sim_ampere, gpu: squaring_a_markov_matrix_keeps_its_rows_sums);
fn squaring_a_markov_matrix_keeps_its_rows_sums(device: &Device) {
    // Each squaring doubles the error so far.
    let (side, squarings) = sized(device, (128, 4), (1024, 10));
    for &kernel in tensor_kernels(device) {
        let mut power = normalised(positive(side, 0, side).0, side);
        for _ in 0..squarings {
            let mut square = vec![0.0; side * side];
            let (a, c) = (Matrix::new(&power, side, side), Matrix::new(&mut square, side, side));
            device.gemm(1.0, a, a, 0.0, c, &Options::new().kernel(kernel)).unwrap();
            power = square;
        }
        let drift = power.iter().copied().map(f64::from).sum::<f64>() / side as f64 - 1.0;
        assert!(drift.abs() <= 2.5e-5 / f64::from(1 << (10 - squarings)), "{kernel}: {drift:.1e}");
    }
}
