//! The backward passes. Each finds the weights again from the forward pass's statistics, and owns
//! the rows that it writes, so nothing is added atomically.

use super::Sums;
use super::places::{Step, Task};
use super::products::{Dots, Own, Weights};
use super::rows::{Rows, Totals, column, first_column, for_each_octet, row};
use super::scores::Scores;
use crate::attention::softmax::{self, TOP_WEIGHT, weight};
use crate::attention::{Job, Note, Pass, Tiling, truncation};
use crate::ptx::wgmma::Accumulator;
use crate::ptx::{fma, fms, global, warp};
use core::array::from_fn;

/// A step's scores, with the second operand's dot products under way.
#[inline(always)]
unsafe fn scores<const T: Tiling, const N: usize>(
    job: &Job,
    own: &Own<T>,
    step: &Step<T>,
) -> (Scores<N>, Dots<T, N>)
where
    [f32; N]: Accumulator,
{
    let shape = &job.problem.shape;
    // SAFETY: the caller's promise.
    unsafe {
        let start_second = #[inline(always)]
        || {
            step.second.await_contents();
            own.start_dots(1, step.second, shape.value_width)
        };
        let first = own.start_dots(0, step.first, shape.width);
        // Wide tokens take several sums, and there are registers for only one operand's.
        if truncation::sums(T.width) > 1 {
            return (own.scores::<0, N>(job, step, first), start_second());
        }
        let second = start_second();
        (own.scores::<1, N>(job, step, first), second)
    }
}

/// What each row's dot products of the second operand are multiplied by.
#[inline(always)]
unsafe fn gains<const T: Tiling>(job: &Job, rows: &Rows<T>, own: &Own<T>) -> [f32; 2] {
    // SAFETY: the caller's promise.
    unsafe { own.sizes_of(job, rows, 1) }.map(|size| size * job.problem.dropout.gain)
}

/// The gradient of `q`.
pub struct Queries {
    totals: Totals,
    peaks: [f32; 2],
    sums: [f32; 2],
    gains: [f32; 2],
    deltas: [f32; 2],
    /// One more than the key that tops a sharp row, in the thread that has met it.
    tops: [u32; 2],
    /// This thread's part of the sum of such a row's other slopes.
    others: [f32; 2],
}

impl<const T: Tiling, const N: usize> Sums<T, N> for Queries
where
    [f32; N]: Accumulator,
{
    #[inline(always)]
    unsafe fn new(job: &Job, rows: &Rows<T>, own: &Own<T>) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let deltas = own.notes(job, rows, 1, Note::DELTA);
            Self {
                totals: [0.0; _],
                peaks: own.notes(job, rows, 0, Note::PEAK),
                sums: own.notes(job, rows, 1, Note::SUM),
                gains: gains(job, rows, own),
                // A row that the halves cannot hold has none.
                deltas: from_fn(|r| fma(own.sizes[r], 0.0, deltas[r])),
                tops: [0; 2],
                others: [0.0; 2],
            }
        }
    }

    #[inline(always)]
    unsafe fn add(&mut self, job: &Job, own: &Own<T>, step: &Step<T>) {
        // SAFETY: the caller's promise. Each operand is read between its arrival and its leaving.
        unsafe {
            let (Scores { values, factors }, mut second) = scores::<T, N>(job, own, step);
            let mut weights: [f32; N] =
                from_fn(|i| weight(fma(values[i], factors[row(i)], -self.peaks[row(i)])));
            weights.pin();
            let mut dots = second.finish::<0>(step.second);
            step.second.leave();
            own.drop(job, step, &mut dots);
            let mut slopes: [f32; N] =
                from_fn(|i| weights[i] * fma(dots[i], self.gains[row(i)], -self.deltas[row(i)]));
            if warp::any(softmax::is_sharp(self.sums[0]) | softmax::is_sharp(self.sums[1])) {
                self.set_tops_aside(step.token, &weights, &mut slopes);
            }
            if job.problem.gradients.scores.is_present() {
                self.write_slopes(job, &own.rows(), step.token, &slopes);
            }
            Weights::new(slopes, step.first).add_to(
                &mut self.totals,
                step.first,
                job.problem.shape.width,
                |_| (),
            );
            step.first.leave();
        }
    }

    #[inline(always)]
    unsafe fn write(mut self, job: &Job, rows: &Rows<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            rows.unbalance(job, &mut self.totals);
            let has_tops = warp::any(self.tops != [0, 0]);
            let top_slopes = if has_tops { self.add_tops(job, rows) } else { [f32::NAN; 2] };
            for r in 0..2 {
                let (note, value) = match first_column() {
                    0 => (Note::DELTA, self.deltas[r]),
                    _ => (Note::TOP_SLOPE, top_slopes[r]),
                };
                let address = job.tables.queries.note(1, rows.task.head, rows.token(r), note);
                global::store_if!(address, value, first_column() < 4 && rows.is_real(job, r));
            }
            let factors = self.sums.map(|sum| job.problem.scale * softmax::share(sum));
            rows.write(job, Pass::Queries, &self.totals, factors);
        }
    }
}

impl Queries {
    #[inline(always)]
    fn set_tops_aside<const N: usize>(
        &mut self,
        first_key: u32,
        weights: &[f32; N],
        slopes: &mut [f32; N],
    ) {
        let bars =
            self.sums.map(|sum| if softmax::is_sharp(sum) { TOP_WEIGHT } else { f32::INFINITY });
        let (mut tops, mut others) = ([0; 2], [0.0; 2]);
        for i in 0..N {
            let is_top = weights[i] > bars[row(i)];
            tops[row(i)] = if is_top { column(i) + 1 } else { tops[row(i)] };
            slopes[i] = if is_top { 0.0 } else { slopes[i] };
            others[row(i)] += slopes[i];
        }
        for r in 0..2 {
            self.tops[r] =
                if tops[r] == 0 { self.tops[r] } else { first_key + first_column() + tops[r] };
            self.others[r] += others[r];
        }
    }

    /// Adds each top key in FP32, and gives its slope, or NaN.
    #[inline(always)]
    unsafe fn add_tops<const T: Tiling>(&mut self, job: &Job, rows: &Rows<T>) -> [f32; 2] {
        let mut slopes = [0.0; 2];
        let (problem, shape, first) = (&job.problem, &job.problem.shape, first_column());
        let (keys, scores) = (&problem.k, &problem.gradients.scores);
        let Task { sequence, key_head, .. } = rows.task;
        let head = keys.token(sequence, key_head - sequence * shape.key_heads, 0);
        for r in 0..2 {
            let top = warp::combine(self.tops[r], 4, u32::max);
            let others = warp::sum_of(self.others[r], 4);
            let (slope, end) = if top == 0 { (0.0, 0) } else { (-others, shape.width) };
            let mut address = keys.channel(keys.step(head, 2, top.wrapping_sub(1)), first);
            // SAFETY: a top is a real key of a real row. The lane that met it wrote its slope as zero.
            unsafe {
                let add = #[inline(always)]
                |octet: usize| {
                    for i in octet + 2 * r..octet + 2 * r + 2 {
                        let value = global::load_or_zero!(address, first + column(i) < end);
                        self.totals[i] = fma(slope, value, self.totals[i]);
                        global::advance(
                            &mut address,
                            keys.strides[3] * if i % 2 == 0 { 1 } else { 7 },
                        );
                    }
                };
                for_each_octet::<T>(shape.width, add);
                if top != 0 && top == self.tops[r] {
                    let address = scores.channel(rows.in_tensor(job, scores)[r], top - 1);
                    global::store_if!(
                        address,
                        slope * softmax::share(self.sums[r]),
                        scores.is_present()
                    );
                }
            }
            slopes[r] = if top == 0 { f32::NAN } else { slope };
        }
        slopes
    }

    /// Writes a step's part of the scores' gradient.
    #[inline(always)]
    unsafe fn write_slopes<const T: Tiling, const N: usize>(
        &self,
        job: &Job,
        rows: &Rows<T>,
        first_key: u32,
        slopes: &[f32; N],
    ) {
        let (first, shares) = (first_key + first_column(), self.sums.map(softmax::share));
        let addresses = rows
            .in_tensor(job, &job.problem.gradients.scores)
            .map(|row| row + 4 * u64::from(first));
        let keys = job.problem.shape.keys.saturating_sub(first);
        let ends = [0, 1].map(|r| if rows.is_real(job, r) { keys } else { 0 });
        for i in 0..N {
            let address = addresses[row(i)] + u64::from(4 * column(i));
            // SAFETY: only real pairs are written.
            unsafe {
                global::store_if!(address, slopes[i] * shares[row(i)], column(i) < ends[row(i)])
            };
        }
    }
}

/// The gradients of `k` and `v`, or of the one that the tiling asks for.
pub struct Keys {
    of_keys: Totals,
    of_values: Totals,
    gains: [f32; 2],
}

impl<const T: Tiling, const N: usize> Sums<T, N> for Keys
where
    [f32; N]: Accumulator,
{
    #[inline(always)]
    unsafe fn new(job: &Job, rows: &Rows<T>, own: &Own<T>) -> Self {
        let gains = match T.pass {
            Pass::Values => [0.0; 2],
            // SAFETY: the caller's promise.
            _ => unsafe { gains(job, rows, own) },
        };
        Self { of_keys: [0.0; _], of_values: [0.0; _], gains }
    }

    #[inline(always)]
    unsafe fn add(&mut self, job: &Job, own: &Own<T>, step: &Step<T>) {
        let (shape, first, second) = (&job.problem.shape, step.first, step.second);
        let weigh = #[inline(always)]
        |Scores { mut values, factors }: Scores<N>| {
            // SAFETY: the caller's promise.
            unsafe {
                first.for_each_note::<N>(Note::PEAK, |i, peak| {
                    values[i] = weight(fms(values[i], factors[row(i)], peak));
                });
            }
            values.pin();
            values
        };
        // SAFETY: the caller's promise. Each operand is read between its arrival and its leaving.
        unsafe {
            if T.pass == Pass::Values {
                let mut weights =
                    weigh(own.scores::<0, N>(job, step, own.start_dots(0, first, shape.width)));
                own.drop(job, step, &mut weights);
                first.leave();
                second.await_contents();
                Weights::new(weights, second).add_to(
                    &mut self.of_values,
                    second,
                    shape.value_width,
                    |_| (),
                );
                return second.leave();
            }

            let (scores, mut dots) = scores::<T, N>(job, own, step);
            let mut weights = weigh(scores);
            let mut slopes = dots.finish::<0>(second);
            own.drop(job, step, &mut slopes);
            second.for_each_note::<N>(Note::DELTA, |i, delta| {
                slopes[i] = weights[i] * fms(slopes[i], self.gains[row(i)], delta);
            });
            second.for_each_note::<N>(Note::TOP_SLOPE, |i, top| {
                slopes[i] = if (weights[i] > TOP_WEIGHT) & !top.is_nan() { top } else { slopes[i] };
            });
            let split_slopes = #[inline(always)]
            |_: &mut Totals| Weights::new(slopes, first);
            let slopes = if T.pass == Pass::Keys {
                split_slopes(&mut self.of_values)
            } else {
                own.drop(job, step, &mut weights);
                Weights::new(weights, second).add_to(
                    &mut self.of_values,
                    second,
                    shape.value_width,
                    split_slopes,
                )
            };
            second.leave();
            slopes.add_to(&mut self.of_keys, first, shape.width, |_| ());
            first.leave();
        }
    }

    #[inline(always)]
    unsafe fn write(mut self, job: &Job, rows: &Rows<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            if T.pass != Pass::Keys {
                rows.write(job, Pass::Values, &self.of_values, [job.problem.dropout.gain; 2]);
            }
            // The queries' halves hold the scale.
            if T.pass != Pass::Values {
                rows.unbalance(job, &mut self.of_keys);
                rows.write(job, Pass::Keys, &self.of_keys, [1.0; 2]);
            }
        }
    }
}
