//! From a step's dot products to its scores, under the mask; and dropout.

use super::places::Step;
use super::products::{Dots, Own};
use super::rows::{column, first_column, row};
use crate::attention::softmax::{self, HIDDEN};
use crate::attention::{Job, MAX_WIDTH, Note, Sight, Tiling};
use crate::ptx::wgmma::Accumulator;
use crate::ptx::{global, warp};
use core::array::from_fn;

/// A step's scores, each of which is still to be multiplied by its row's factor.
pub struct Scores<const N: usize> {
    pub values: [f32; N],
    pub factors: [f32; 2],
}

/// The whole warpgroup calls each method, before it leaves the step's first operand.
impl<const T: Tiling> Own<T> {
    /// Waits for `dots`, which were started before `LATER` other products, and makes them scores.
    #[inline(always)]
    pub unsafe fn scores<const LATER: u32, const N: usize>(
        &self,
        job: &Job,
        step: &Step<T>,
        mut dots: Dots<T, N>,
    ) -> Scores<N>
    where
        [f32; N]: Accumulator,
    {
        // SAFETY: the caller's promise.
        unsafe {
            if step.sight == Sight::CLEAR {
                return Scores { values: dots.finish::<LATER>(step.first), factors: self.sizes };
            }
            // The mask is read while the tensor cores work, where there are registers for it.
            let finished = (T.width == MAX_WIDTH).then(
                #[inline(always)]
                || dots.finish::<LATER>(step.first),
            );
            let biases: [f32; N] = self.biases(job, step);
            let values = finished.unwrap_or_else(
                #[inline(always)]
                || dots.finish::<LATER>(step.first),
            );
            let values = from_fn(|i| softmax::score(values[i], self.sizes[row(i)], biases[i]));
            Scores { values, factors: [1.0; 2] }
        }
    }

    #[inline(always)]
    unsafe fn biases<const N: usize>(&self, job: &Job, step: &Step<T>) -> [f32; N] {
        // SAFETY: the caller's promise.
        let (problem, owns_keys, rows) = (&job.problem, T.pass.owns_keys(), unsafe { self.rows() });
        let (first, tokens) = (step.token + first_column(), [rows.token(0), rows.token(1)]);
        let reaches = tokens.map(|token| problem.reach(owns_keys, token));
        let is_in_reach = |i: usize| {
            let reach = &reaches[row(i)];
            first.wrapping_sub(reach.start).wrapping_add(column(i)) < reach.end - reach.start
        };
        if step.sight == Sight::CROSSED {
            return from_fn(|i| if is_in_reach(i) { 0.0 } else { HIDDEN });
        }

        let (mask, values) = (&problem.mask, &problem.mask.values);
        let (head, down, across) =
            if owns_keys { (step.head, 3, 2) } else { (rows.task.head, 2, 3) };
        let sequence = rows.task.sequence;
        let corner = values.step(
            values.token(sequence, head - sequence * problem.shape.heads, 0),
            across,
            first,
        );
        let mut addresses = tokens.map(|token| values.step(corner, down, token));
        let stride = values.strides[across];
        let is_in_pairs = !owns_keys
            && mask.is_boolean == 0
            && stride == 4
            && (addresses[0] | addresses[1]).is_multiple_of(8)
            && is_in_reach(N - 3)
            && is_in_reach(N - 1);
        // SAFETY: only pairs in reach are read.
        unsafe {
            if !owns_keys && !warp::any(!is_in_pairs) {
                let mut biases = [0.0; N];
                for i in (0..N / 2).map(|pair| 2 * pair) {
                    [biases[i], biases[i + 1]] =
                        global::load2!(addresses[row(i)] + u64::from(4 * column(i)));
                }
                return biases;
            }
            mask.read(
                #[inline(always)]
                |i| {
                    let address = addresses[row(i)];
                    global::advance(
                        &mut addresses[row(i)],
                        if i % 2 == 0 { stride } else { 7 * stride },
                    );
                    (address, is_in_reach(i))
                },
            )
        }
    }

    /// Sets the dropped pairs' values to zero.
    #[inline(always)]
    pub unsafe fn drop<const N: usize>(&self, job: &Job, step: &Step<T>, values: &mut [f32; N]) {
        let dropout = &job.problem.dropout;
        if dropout.seed == 0 {
            return;
        }
        // SAFETY: the caller has not left the first operand.
        unsafe {
            let dice = self.notes(job, &self.rows(), 0, Note::DIE).map(f32::to_bits);
            step.first.for_each_note::<N>(Note::DIE, |i, die| {
                values[i] =
                    if dropout.keeps(dice[row(i)], die.to_bits()) { values[i] } else { 0.0 };
            });
        }
    }
}
