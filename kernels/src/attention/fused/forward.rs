//! The forward pass: a softmax that is kept up to date as the keys stream past.

use super::Sums;
use super::places::Step;
use super::products::{Own, Weights};
use super::rows::{Rows, Totals, first_column, row};
use super::scores::Scores;
use crate::attention::softmax::{self, Compensated, HIDDEN, offset, weight};
use crate::attention::{Job, Pass, Tiling};
use crate::ptx::wgmma::Accumulator;
use crate::ptx::{fma, pinned, warp};
use core::array::from_fn;

pub struct Forward {
    totals: Totals,
    /// Each row's greatest score so far.
    peaks: [f32; 2],
    /// This thread's part of each row's sum of weights.
    sums: [Compensated; 2],
}

impl<const T: Tiling, const N: usize> Sums<T, N> for Forward
where
    [f32; N]: Accumulator,
{
    #[inline(always)]
    unsafe fn new(_: &Job, _: &Rows<T>, _: &Own<T>) -> Self {
        Self { totals: [0.0; _], peaks: [HIDDEN; 2], sums: Default::default() }
    }

    #[inline(always)]
    unsafe fn add(&mut self, job: &Job, own: &Own<T>, step: &Step<T>) {
        let shape = &job.problem.shape;
        // SAFETY: the caller's promise. Each operand is read between its arrival and its leaving.
        unsafe {
            let dots = own.start_dots::<N>(0, step.first, shape.width);
            let Scores { values, factors } = own.scores::<0, N>(job, step, dots);

            let greatest = by_rows(&values, f32::max);
            let peaks: [f32; 2] =
                from_fn(|r| self.peaks[r].max(warp::max_of(greatest[r], 4) * factors[r]));
            let fades: [f32; 2] = from_fn(|r| weight(self.peaks[r] - offset(peaks[r])));
            let mut weights: [f32; N] =
                from_fn(|i| weight(fma(values[i], factors[row(i)], -offset(peaks[row(i)]))));
            let sums = by_rows(&weights, |a, b| a + b);
            (self.peaks, self.sums) =
                (peaks, from_fn(|r| self.sums[r].faded_plus(fades[r], sums[r])));
            own.drop(job, step, &mut weights);
            step.first.leave();

            step.second.await_contents();
            let fade = #[inline(always)]
            |totals: &mut Totals| {
                if warp::any(fades != [1.0; 2]) {
                    for i in 0..T.width as usize / 2 {
                        totals[i] = f32::from_bits(pinned((totals[i] * fades[row(i)]).to_bits()));
                    }
                }
            };
            Weights::new(weights, step.second).add_to(
                &mut self.totals,
                step.second,
                shape.value_width,
                fade,
            );
            step.second.leave();
        }
    }

    #[inline(always)]
    unsafe fn write(self, job: &Job, rows: &Rows<T>) {
        let (problem, sums) = (&job.problem, self.sums.map(|it| warp::sum_of(it.sum, 4)));
        // SAFETY: the caller's promise, and only real rows are written.
        unsafe {
            rows.write(
                job,
                Pass::Forward,
                &self.totals,
                sums.map(|sum| problem.dropout.gain * softmax::share(sum)),
            );
            if problem.statistics.is_present() {
                let addresses = rows.in_tensor(job, &problem.statistics);
                for r in 0..2 {
                    if first_column() == 0 && rows.is_real(job, r) {
                        problem.write_statistics(addresses[r], self.peaks[r], sums[r]);
                    }
                }
            }
        }
    }
}

/// Combines this thread's values in each row, in two chains for each.
#[inline(always)]
fn by_rows<const N: usize>(values: &[f32; N], combine: impl Fn(f32, f32) -> f32) -> [f32; 2] {
    let mut chains: [f32; 4] = from_fn(|i| values[i]);
    for i in 4..N {
        chains[i % 4] = combine(chains[i % 4], values[i]);
    }
    [combine(chains[0], chains[1]), combine(chains[2], chains[3])]
}
