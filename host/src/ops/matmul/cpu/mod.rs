//! A product on the host's processor.

mod sums;

use super::product::Operands;
use crate::matrix::Layout;
use crate::{Choice, Options, Precision, Report, Result, threads};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A task takes a tile of this many rows and columns. If C is thinner, the tile grows the other way.
const TILE: [usize; 2] = [128, 512];
const LONGEST_SIDE: usize = 2048;
/// Matrices with few multiply-adds share a task, which then has about this many.
const LEAST_WORK: usize = 1 << 14;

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
    // Lines that are long and lie without gaps are read well in a tile of any size.
    let grown = |side: usize, other: usize, k_step: usize| match k_step == 1 && k > TILE[side] {
        true => TILE[side],
        false => (TILE[0] * TILE[1] / other.min(TILE[1 - side])).min(LONGEST_SIDE),
    };
    let (tile_rows, tile_cols) =
        (grown(0, n, a.layout.steps()[1]), grown(1, m, b.layout.steps()[0]));
    let [bands, strips] = [m.div_ceil(tile_rows), n.div_ceil(tile_cols)];
    let together =
        if bands * strips > 1 { 1 } else { LEAST_WORK.div_ceil(m * n).div_ceil(k.max(1)) };
    let (tasks, done) = (count.div_ceil(together) * bands * strips, AtomicUsize::new(0));
    let c = c.among_threads();
    threads::for_each(tasks, options, |task| {
        let part =
            |index: usize, step: usize, len: usize| index * step..len.min((index + 1) * step);
        let matrices = part(task / (bands * strips), together, count);
        let (rows, cols) =
            (part(task / strips % bands, tile_rows, m), part(task % strips, tile_cols, n));
        let a = a.part_of_batch(matrices.clone());
        let b = b.part_of_batch(matrices.clone());
        let (a, b) = (a.window(rows.clone(), 0..k), b.window(0..k, cols.clone()));
        let sums = sums::of(a, b, matrices.len(), options)?;
        // Whole rows are written together, unless each needs a look at the bias.
        let line = if strips == 1 && bias.is_none() { sums.len() } else { cols.len() };
        for (index, sums) in sums.chunks(line).enumerate() {
            let row = rows.start + index;
            let write = |c: &mut [f32], run: Range<usize>| {
                let outputs = c.iter_mut().zip(&sums[run]);
                match (k, beta) {
                    (0, 0.0) => outputs.for_each(|(c, _)| *c = 0.0),
                    (0, _) => outputs.for_each(|(c, _)| *c *= beta),
                    (_, 0.0) => outputs.for_each(|(c, sum)| *c = alpha * sum),
                    _ => outputs.for_each(|(c, &sum)| *c = alpha.mul_add(sum, beta * *c)),
                }
                match bias {
                    Some(bias) if transposed => c.iter_mut().for_each(|c| *c += bias[row % m]),
                    Some(bias) => c.iter_mut().zip(&bias[cols.clone()]).for_each(|(c, b)| *c += b),
                    None => {}
                }
            };
            // SAFETY: each element of each matrix is in one task.
            unsafe { c.update((matrices.start * m + row) * n + cols.start, line, write) };
        }
        options.tell((done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / tasks as f64);
        Ok(())
    })?;
    Ok(report)
}
