//! Judges attention against FP64, beside the same formulas in FP32, which stand in for PyTorch.

use super::case::{Case, NAMES, Results, SEED, Values};
use itertools::iproduct;
use kernels::attention::Dropout;
use rayon::prelude::*;
use std::f64::consts::LOG2_E;
use warpline::Device;

/// A line that is smaller has elements which a float cannot hold in full.
const SMALLEST_NORM: f64 = 1e-30;
/// A shorter column's error says more about how near to zero it fell, so all heads' are joined.
const SHORTEST_COLUMN: usize = 8;
/// PyTorch's tensor-core instruction sums so many terms, and adds that to one running total.
const TILE: usize = 8;

/// Rounds as FP32 does, or not at all.
#[derive(Clone, Copy)]
struct Arithmetic {
    is_fp32: bool,
}

impl Arithmetic {
    fn round(self, value: f64) -> f64 {
        if self.is_fp32 { f64::from(value as f32) } else { value }
    }

    /// The sum of `a[i] · b[i · stride]`. A zero in `a` hides anything.
    fn dot(self, a: &[f64], b: &[f64], stride: usize) -> f64 {
        let (mut total, mut tile, mut index) = (0.0, 0.0, 0);
        while index < a.len() {
            if a[index] != 0.0 {
                tile = self.round(tile + a[index] * b[index * stride]);
            }
            index += 1;
            if index % TILE == 0 || index == a.len() {
                (total, tile) = (self.round(total + tile), 0.0);
            }
        }
        total
    }

    /// Each row of `weights` times the `rows`, which are `width` wide.
    fn weighted(self, weights: &[Vec<f64>], rows: &[f64], width: usize) -> Vec<f64> {
        iproduct!(weights, 0..width).map(|(row, at)| self.dot(row, &rows[at..], width)).collect()
    }

    /// The [`Results`], each in row-major order.
    fn results(self, case: &Case) -> [Vec<f64>; 5] {
        let ([batch, heads, queries, keys], [_, key_heads, _, width]) =
            (case.pairs(), case.k.shape);
        let (value_width, group) = (case.v.shape[3], heads / key_heads);
        let scale = f64::from(case.scale.unwrap_or((width as f64).powf(-0.5) as f32));
        let dropout =
            Dropout { threshold: (case.dropout * 2_f64.powi(32)) as u32, ..Dropout::default() };
        let mut results = [const { Vec::new() }; 5];
        for (sequence, key_head) in iproduct!(0..batch, 0..key_heads) {
            // A group's heads are so many more queries.
            let its_heads = key_head * group..(key_head + 1) * group;
            let rows = |of: &Values, heads: std::ops::Range<usize>| -> Vec<f64> {
                let indices = iproduct!(heads, 0..of.shape[2], 0..of.shape[3]);
                indices
                    .map(|(head, token, at)| of.get([sequence, head, token, at]).into())
                    .collect()
            };
            let [k, v] = [&case.k, &case.v].map(|of| rows(of, key_head..key_head + 1));
            let [q, of_out] = [&case.q, &case.out_gradient].map(|of| rows(of, its_heads.clone()));
            let (mut kept, mut slopes) = (Vec::new(), Vec::new());
            for (row, (head, query)) in iproduct!(its_heads, 0..queries).enumerate() {
                let score = |key| {
                    let added =
                        case.mask.as_ref().map_or(0.0, |it| it.get([sequence, head, query, key]));
                    if added == f32::NEG_INFINITY || (case.is_causal && key > query) {
                        return f64::NEG_INFINITY;
                    }
                    let dot = self.dot(&q[row * width..][..width], &k[key * width..], 1);
                    self.round(self.round(dot * scale) + f64::from(added))
                };
                let die = Dropout::die(SEED, false, (sequence * heads + head) as u32, query as u32);
                let gain = |key: usize| {
                    let other = Dropout::die(
                        SEED,
                        true,
                        (sequence * key_heads + key_head) as u32,
                        key as u32,
                    );
                    if dropout.keeps(die, other) { (1.0 - case.dropout).recip() } else { 0.0 }
                };
                let [forward, weights] = self.softmax((0..keys).map(score).collect());
                let drop_out = |of: &[f64]| -> Vec<_> {
                    (0..keys).map(|key| self.round(of[key] * gain(key))).collect()
                };
                let out = self.weighted(&[drop_out(&forward)], &v, value_width);
                let of_out = &of_out[row * value_width..][..value_width];
                let of_weights: Vec<_> = (0..keys)
                    .map(|key| gain(key) * self.dot(of_out, &v[key * value_width..], 1))
                    .collect();
                let mean = match self.is_fp32 {
                    true => self.dot(of_out, &out, 1),
                    false => self.dot(&weights, &of_weights, 1),
                };
                let slope = |key: usize| match weights[key] {
                    0.0 => 0.0,
                    weight => self.round(weight * (of_weights[key] - mean)),
                };
                slopes.push((0..keys).map(slope).collect::<Vec<_>>());
                kept.push(drop_out(&weights));
                results[0].extend(out);
            }
            let transposed = |rows: &[Vec<f64>]| -> Vec<Vec<f64>> {
                (0..keys).map(|key| rows.iter().map(|row| row[key]).collect()).collect()
            };
            let scaled = |sums: Vec<f64>| sums.into_iter().map(|sum| self.round(sum * scale));
            results[1].extend(scaled(self.weighted(&slopes, &k, width)));
            results[2].extend(scaled(self.weighted(&transposed(&slopes), &q, width)));
            results[3].extend(self.weighted(&transposed(&kept), &of_out, value_width));
            results[4].extend(slopes.concat());
        }
        results
    }

    /// The weights as a forward pass has them, and as a backward pass does.
    fn softmax(self, scores: Vec<f64>) -> [Vec<f64>; 2] {
        let greatest = scores.iter().copied().fold(f64::MIN, f64::max);
        // A GPU has only powers of two.
        let power = |exponent: f64| self.round(self.round(self.round(exponent) * LOG2_E).exp2());
        let powers: Vec<_> = scores.iter().map(|score| power(score - greatest)).collect();
        let sum = self.dot(&powers, &[1.0], 0).max(f64::MIN_POSITIVE);
        let forward: Vec<_> = powers.iter().map(|power| self.round(power / sum)).collect();
        // PyTorch keeps only this. Where it has lost the sum, as under a mask of the least float,
        // its gradients are wrong and set no bound.
        let logarithm = self.round(greatest + sum.ln());
        let backward = match self.is_fp32 && logarithm != greatest {
            true => scores.iter().map(|score| power(score - logarithm)).collect(),
            false => forward.clone(),
        };
        [forward, backward]
    }
}

/// The root mean square of the relative errors of each head's rows, and that of its columns'.
/// A line that should be zeros has no relative error, and need only be finite.
fn errors(got: &[f64], exact: &[f64], [_, _, rows, cols]: [usize; 4]) -> [f64; 2] {
    let rows = if rows < SHORTEST_COLUMN { exact.len() / cols } else { rows };
    let heads = exact.len() / (rows * cols);
    let mut lines = [vec![[0.0; 2]; heads * rows], vec![[0.0; 2]; heads * cols]];
    for (at, (got, exact)) in got.iter().zip(exact).enumerate() {
        for (lines, line) in
            lines.iter_mut().zip([at / cols, at / (rows * cols) * cols + at % cols])
        {
            lines[line][0] += (got - exact).powi(2);
            lines[line][1] += exact.powi(2);
        }
    }
    lines.map(|lines| {
        let counted = lines.iter().filter(|[error, norm]| *norm > 0.0 || !error.is_finite());
        let squares: Vec<_> =
            counted.map(|[error, norm]| error / norm.max(SMALLEST_NORM.powi(2))).collect();
        (squares.iter().sum::<f64>() / squares.len().max(1) as f64).sqrt()
    })
}

/// Each measure of `results` that breaks the contract, in words.
pub fn faults(case: &Case, results: &Results) -> Vec<String> {
    let [exact, fp32] = [false, true].map(|is_fp32| Arithmetic { is_fp32 }.results(case));
    let mut faults = Vec::new();
    for (index, result) in results.iter().enumerate() {
        let got: Vec<_> = result.data.iter().map(|&value| value.into()).collect();
        let [ours, theirs] = [&got, &fp32[index]].map(|of| errors(of, &exact[index], result.shape));
        for ((lines, ours), theirs) in ["rows", "columns"].into_iter().zip(ours).zip(theirs) {
            let is_within = ours <= f64::max(1e-6, 2.0 * theirs);
            if !is_within {
                faults.push(format!(
                    "{}'s {lines} err by {ours:.1e} (FP32: {theirs:.1e})",
                    NAMES[index]
                ));
            }
        }
    }
    faults
}

/// Runs every case, and then fails if any broke the contract.
#[track_caller]
pub fn check<N: std::fmt::Debug + Send>(
    device: &Device,
    cases: impl IntoIterator<Item = (N, Case)>,
) {
    let runs: Vec<_> =
        cases.into_iter().map(|(name, case)| (name, case.run(device), case)).collect();
    let judge = |(name, results, case): (N, Results, Case)| {
        let faults = faults(&case, &results);
        (!faults.is_empty()).then(|| format!("{name:?}: {}", faults.join("; ")))
    };
    let failures: Vec<_> = runs.into_par_iter().filter_map(judge).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn the_judge_sees_one_small_row_that_is_wrong_and_one_nan() {
    let mut case = Case::new([1, 1, 1], [9, 9], [8, 8]);
    case.out_gradient.update(|[.., query, _], value| if query == 4 { value * 1e-9 } else { value });
    let mut results = case.run(&Device::cpu());
    assert_eq!(faults(&case, &results), [""; 0]);
    results[1].update(|[.., query, _], value| if query == 4 { value * 1.0001 } else { value });
    assert!(matches!(&faults(&case, &results)[..], [fault] if fault.starts_with("dq's rows")));
    results[0].data[5] = f32::NAN;
    assert_eq!(faults(&case, &results).len(), 3);
}
