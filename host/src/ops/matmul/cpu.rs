//! A product on the host's processor.

use super::product::Operands;
use crate::launch::steps;
use crate::matrix::{Layout, Matrix};
use crate::{Choice, Options, Precision, Report, Result, threads};
use std::sync::atomic::{AtomicUsize, Ordering};

/// C is computed in tiles of this size, a band of rows to a thread.
const TILE_ROWS: usize = 128;
const TILE_COLS: usize = 512;
/// The longest FP32 sum under `auto`: its error stays near 3e-7. Longer ones are finished in FP64.
const DEPTH: usize = 256;

type Input<'a> = Matrix<&'a [f32]>;

pub(super) fn choose(options: &Options<'_>) -> Result<Choice> {
    match options.precision {
        Precision::Auto => Choice::on_cpu("cpu-blocked", "short FP32 sums, added in FP64", options),
        Precision::Ordered => {
            Choice::on_cpu("cpu-ordered", "fused multiply-adds in order of k", options)
        }
    }
}

/// The product of checked operands.
pub(crate) fn gemm(operands: Operands<'_>, options: &Options<'_>) -> Result<Report> {
    let Operands { scalars: [alpha, beta], mut a, mut b, c, bias } = operands;
    let report = Report::of(choose(options)?.kernel, options);
    // C is written along its stored rows, so a transposed one is computed as Bᵀ · Aᵀ.
    let Layout { rows: m, cols: n, count, transposed, .. } = c.layout;
    if transposed {
        (a, b) = (b.transposed(), a.transposed());
    }
    if c.layout.len() == 0 {
        return Ok(report);
    }
    let k = if alpha == 0.0 { 0 } else { a.cols() };
    let finish = |sum: f32, c: f32| match (k, beta) {
        (0, 0.0) => 0.0,
        (0, _) => beta * c,
        (_, 0.0) => alpha * sum,
        _ => alpha.mul_add(sum, beta * c),
    };
    let (c, bands) = (c.among_threads(), m.div_ceil(TILE_ROWS));
    let (tiles, done) = (count * bands * n.div_ceil(TILE_COLS), AtomicUsize::new(0));
    threads::for_each(count * bands, options, |task| {
        let (matrix, band) = (task / bands, task % bands);
        let [a, b] = [a, b].map(|input| input.part_of_batch(matrix..matrix + 1));
        let rows = band * TILE_ROWS..m.min((band + 1) * TILE_ROWS);
        for cols in steps(n, TILE_COLS) {
            let (a, b) = (a.window(rows.clone(), 0..k), b.window(0..k, cols.clone()));
            let sums = match options.precision {
                Precision::Auto => blocked_product(a, b, options)?,
                Precision::Ordered => ordered_product(a, b, options)?,
            };
            for (row, sums) in rows.clone().zip(sums.chunks(cols.len())) {
                let write = |c: &mut [f32], _| {
                    c.iter_mut().zip(sums).for_each(|(c, &sum)| *c = finish(sum, *c));
                    match bias {
                        Some(bias) if transposed => c.iter_mut().for_each(|c| *c += bias[row]),
                        Some(bias) => {
                            c.iter_mut().zip(&bias[cols.clone()]).for_each(|(c, b)| *c += b)
                        }
                        None => {}
                    }
                };
                // SAFETY: each row of each matrix is in one task.
                unsafe { c.update((matrix * m + row) * n + cols.start, cols.len(), write) };
            }
            options.tell((done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / tiles as f64);
        }
        Ok(())
    })?;
    Ok(report)
}

fn blocked_product(a: Input<'_>, b: Input<'_>, options: &Options<'_>) -> Result<Vec<f32>> {
    let (m, n) = (a.rows(), b.cols());
    let (mut part, mut total) = (vec![0.0_f32; m * n], vec![0.0_f64; m * n]);
    for depth in steps(a.cols(), DEPTH) {
        options.check_stop()?;
        let (a, b) = (a.window(0..m, depth.clone()), b.window(depth.clone(), 0..n));
        let ([a_down, a_across], [b_down, b_across]) = (a.layout.steps(), b.layout.steps());
        let (a, b, c) = (a.data.as_ptr(), b.data.as_ptr(), part.as_mut_ptr());
        // SAFETY: each window lies inside its slice, and `part` holds m×n.
        unsafe {
            #[rustfmt::skip]
            matrixmultiply::sgemm(
                m, depth.len(), n,
                1.0, a, a_down as isize, a_across as isize, b, b_down as isize, b_across as isize,
                0.0, c, n as isize, 1,
            );
        }
        total.iter_mut().zip(&part).for_each(|(total, &part)| *total += f64::from(part));
    }
    Ok(total.into_iter().map(|total| total as f32).collect())
}

fn ordered_product(a: Input<'_>, b: Input<'_>, options: &Options<'_>) -> Result<Vec<f32>> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        /// Without the feature, each `mul_add` is a call into the maths library.
        #[target_feature(enable = "fma")]
        fn with_fma(a: Input<'_>, b: Input<'_>, options: &Options<'_>) -> Result<Vec<f32>> {
            fused_chains(a, b, options)
        }
        // SAFETY: this processor has the feature.
        return unsafe { with_fma(a, b, options) };
    }
    fused_chains(a, b, options)
}

/// Advances every output's chain together, so that the innermost loop runs along a row.
#[inline(always)]
fn fused_chains(a: Input<'_>, b: Input<'_>, options: &Options<'_>) -> Result<Vec<f32>> {
    let n = b.cols();
    let (mut sums, mut b_row) = (vec![0.0_f32; a.rows() * n], vec![0.0; n]);
    for inner in 0..a.cols() {
        if inner % DEPTH == 0 {
            options.check_stop()?;
        }
        b_row.iter_mut().enumerate().for_each(|(col, value)| *value = b.get(inner, col));
        for (row, sums) in sums.chunks_exact_mut(n).enumerate() {
            let a = a.get(row, inner);
            for (sum, &b) in sums.iter_mut().zip(&b_row) {
                *sum = a.mul_add(b, *sum);
            }
        }
    }
    Ok(sums)
}
