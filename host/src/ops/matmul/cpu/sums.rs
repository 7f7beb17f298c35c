//! The sums of one tile. matrixmultiply packs its inputs, which pays only if each is used often, so
//! thin products have loops that read them where they lie.

use crate::launch::steps;
use crate::{Matrix, Options, Precision, Result};
use std::array::from_fn;

/// The longest FP32 sum under `auto`: its error stays near 3e-7. Longer ones are finished in FP64.
const DEPTH: usize = 256;
/// A product with no more rows, or no more columns, is thin.
const THIN: usize = 4;
/// The sums that a dot product keeps side by side, in vector registers.
const LANES: usize = 16;

type Input<'a> = Matrix<&'a [f32]>;

/// `A · B` for each of `count` matrices, row-major.
pub(super) fn of(
    a: Input<'_>,
    b: Input<'_>,
    count: usize,
    options: &Options<'_>,
) -> Result<Vec<f32>> {
    let (m, n, k) = (a.rows(), b.cols(), a.cols());
    if options.precision == Precision::Auto && n <= THIN && k <= LANES {
        return Ok(narrow(a, b, count));
    }
    let mut sums = Vec::with_capacity(count * m * n);
    for matrix in 0..count {
        let [a, b] = [a, b].map(|input| input.part_of_batch(matrix..matrix + 1));
        let ([a_down, a_across], [b_down, b_across]) = (a.layout.steps(), b.layout.steps());
        sums.append(&mut match options.precision {
            Precision::Ordered => ordered_product(a, b, options),
            _ if m.min(n) <= THIN && k > LANES && (a_across, b_down) == (1, 1) => {
                dots(a, b, options)
            }
            _ if m == 1 && b_across == 1 => in_stages(a, b, scaled_rows, options),
            _ if n == 1 && a_down == 1 => {
                in_stages(b.transposed(), a.transposed(), scaled_rows, options)
            }
            _ => in_stages(a, b, packed, options),
        }?);
    }
    Ok(sums)
}

/// For a tiny B: each row of C is one vector register.
fn narrow(a: Input<'_>, b: Input<'_>, count: usize) -> Vec<f32> {
    let (m, n, k) = (a.rows(), b.cols(), a.cols());
    let ([a_down, a_across], [b_down, b_across]) = (a.layout.steps(), b.layout.steps());
    let (mut sums, mut b_rows) = (vec![0.0; count * m * n + THIN], [[0.0_f32; THIN]; LANES]);
    for matrix in 0..count {
        let [in_a, in_b] = [a, b].map(|input| matrix * input.layout.batch_stride);
        for (inner, b_row) in b_rows[..k].iter_mut().enumerate() {
            *b_row = from_fn(|col| b.data[in_b + inner * b_down + col.min(n - 1) * b_across]);
        }
        for row in 0..m {
            let mut sum = [0.0; THIN];
            for (inner, b_row) in b_rows[..k].iter().enumerate() {
                let a = a.data[in_a + row * a_down + inner * a_across];
                sum = from_fn(|col| sum[col] + a * b_row[col]);
            }
            // The next row overwrites the spare columns.
            sums[(matrix * m + row) * n..][..THIN].copy_from_slice(&sum);
        }
    }
    sums.truncate(count * m * n);
    sums
}

/// For A's rows and B's columns that each lie without gaps.
fn dots(a: Input<'_>, b: Input<'_>, options: &Options<'_>) -> Result<Vec<f32>> {
    let (n, k, [a_down, _], [_, b_across]) =
        (b.cols(), a.cols(), a.layout.steps(), b.layout.steps());
    let dot = |index: usize| {
        let (x, y) = (&a.data[index / n * a_down..][..k], &b.data[index % n * b_across..][..k]);
        let mut total = 0.0;
        for (x, y) in x.chunks(DEPTH * LANES).zip(y.chunks(DEPTH * LANES)) {
            options.check_stop()?;
            let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
            let add = |sums: [f32; LANES], (x, y): (&[f32; LANES], &[f32; LANES])| {
                from_fn(|lane| sums[lane] + x[lane] * y[lane])
            };
            let lanes = x.iter().zip(y).fold([0.0; LANES], add);
            let rest = x_rest.iter().zip(y_rest).map(|(x, y)| x * y);
            total += lanes.into_iter().chain(rest).map(f64::from).sum::<f64>();
        }
        Ok(total as f32)
    };
    (0..a.rows() * n).map(dot).collect()
}

/// Has `stage` overwrite its output with the product over each [`DEPTH`] of k, and adds those up.
fn in_stages(
    a: Input<'_>,
    b: Input<'_>,
    stage: fn(Input<'_>, Input<'_>, &mut [f32]),
    options: &Options<'_>,
) -> Result<Vec<f32>> {
    let (m, n) = (a.rows(), b.cols());
    let (mut part, mut total) = (vec![0.0_f32; m * n], vec![0.0_f64; m * n]);
    for depth in steps(a.cols(), DEPTH) {
        options.check_stop()?;
        stage(a.window(0..m, depth.clone()), b.window(depth, 0..n), &mut part);
        total.iter_mut().zip(&part).for_each(|(total, &part)| *total += f64::from(part));
    }
    Ok(total.into_iter().map(|total| total as f32).collect())
}

/// For one row of A, and rows of B that lie without gaps.
fn scaled_rows(a: Input<'_>, b: Input<'_>, c: &mut [f32]) {
    const TOGETHER: usize = 8;
    let (n, k) = (c.len(), a.cols());
    let term = |inner| (a.get(0, inner), &b.data[inner * b.layout.steps()[0]..][..n]);
    c.fill(0.0);
    // Several rows at a time keep more of the memory's latency hidden.
    for group in 0..k / TOGETHER {
        let terms: [_; TOGETHER] = from_fn(|index| term(group * TOGETHER + index));
        for (col, c) in c.iter_mut().enumerate() {
            *c = terms.iter().fold(*c, |sum, (scale, row)| sum + scale * row[col]);
        }
    }
    for (scale, row) in (k - k % TOGETHER..k).map(term) {
        c.iter_mut().zip(row).for_each(|(c, b)| *c += scale * b);
    }
}

fn packed(a: Input<'_>, b: Input<'_>, c: &mut [f32]) {
    let (m, n, k) = (a.rows(), b.cols(), a.cols());
    let ([a_down, a_across], [b_down, b_across]) = (a.layout.steps(), b.layout.steps());
    let (a, b, c) = (a.data.as_ptr(), b.data.as_ptr(), c[..m * n].as_mut_ptr());
    // SAFETY: each matrix lies inside its slice.
    unsafe {
        #[rustfmt::skip]
        matrixmultiply::sgemm(
            m, k, n,
            1.0, a, a_down as isize, a_across as isize, b, b_down as isize, b_across as isize,
            0.0, c, n as isize, 1,
        );
    }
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
