//! The forward pass in FP32, and the sum of its slices.

use super::pairs::{COLUMNS, Quad, Turn, for_each_quad, lane, warp_index};
use super::sums::{Room, Streamed};
use super::{BLOCKS, SLICE, THREADS};
use crate::attention::softmax::{self, Compensated, HIDDEN, offset, weight};
use crate::attention::{Job, Pass, Problem};
use crate::ptx::{global, launch_bounds, warp};
use cuda_std::{kernel, thread};

launch_bounds!(attention_plain_forward, threads = THREADS, blocks = BLOCKS);
launch_bounds!(attention_plain_join, threads = THREADS, blocks = BLOCKS);

/// # Safety
/// The job's addresses are valid.
#[kernel]
pub unsafe fn attention_plain_forward(job: Job) {
    let room = Room::new();
    let slices = if job.tables.partials == 0 { 1 } else { job.problem.shape.keys.div_ceil(SLICE) };
    // SAFETY: the caller's promise.
    unsafe {
        let visit = #[inline(always)]
        |quad, slice| attend(&job, room, &quad, slice);
        for_each_quad(&job, Pass::Forward, slices, visit);
    }
}

/// Where a slice's result lies, with its peak and sum after it.
#[inline(always)]
fn partial(problem: &Problem, partials: u64, head: u32, query: u32, slice: u32) -> u64 {
    let shape = &problem.shape;
    let row = u64::from(head) * u64::from(shape.queries) + u64::from(query);
    let index = row * u64::from(shape.keys.div_ceil(SLICE)) + u64::from(slice);
    partials + index * u64::from(4 * (shape.value_width + 2))
}

#[inline(always)]
unsafe fn attend(job: &Job, room: Room, quad: &Quad, slice: u32) {
    let partials = job.tables.partials;
    let (problem, shape, width) = (&job.problem, &job.problem.shape, job.problem.shape.value_width);
    let keys = Streamed { tensor: &problem.k, is_keys: true, width: shape.width };
    let values = Streamed { tensor: &problem.v, is_keys: true, width };
    let end = if partials == 0 { shape.keys } else { shape.keys.min((slice + 1) * SLICE) };
    let (mut peak, mut sum) = (HIDDEN, Compensated::default());
    // SAFETY: the caller's promise.
    unsafe {
        room.open(job, quad, [(&problem.q, shape.width)]);
        let visit = #[inline(always)]
        |turn: &Turn| {
            if !warp::any(turn.is_seen()) {
                return;
            }
            let score = softmax::score(room.dot(0, keys, turn), problem.scale, turn.bias);
            let new_peak = peak.max(warp::max_of(score, COLUMNS));
            let (fade, weight) =
                (weight(peak - offset(new_peak)), weight(score - offset(new_peak)));
            (peak, sum) = (new_peak, sum.faded_plus(fade, weight));
            room.add(values, turn, weight * turn.pair.gain(job), fade);
        };
        quad.for_each_turn(job, slice * SLICE..end, visit);

        let [its_peak, its_sum] = room.swap([peak, warp::sum_of(sum.sum, COLUMNS)]);
        let peak = offset(warp::max_of(its_peak, COLUMNS));
        let fade = weight(its_peak - peak);
        let sum = warp::sum_of(its_sum * fade, COLUMNS);
        let out = |r| {
            let row = quad.row(job, r);
            let of_slice = partial(problem, partials, row.query_head(problem), row.query, slice);
            if partials == 0 { row.query_in(&problem.out) } else { of_slice }
        };
        let r = lane() / COLUMNS;
        if (warp_index() == 0) & lane().is_multiple_of(COLUMNS) & quad.wants(r) {
            if partials != 0 {
                global::store!(out(r) + u64::from(4 * width), peak);
                global::store!(out(r) + u64::from(4 * width + 4), sum);
            } else if problem.statistics.is_present() {
                problem.write_statistics(quad.row(job, r).query_in(&problem.statistics), peak, sum);
            }
        }
        room.close(quad, fade * softmax::share(sum), |r, channel, total| {
            global::store_if!(out(r) + u64::from(4 * channel), total, channel < width);
        });
    }
}

/// A block joins one row's slices, with a thread for each channel.
///
/// # Safety
/// The slices have been written, and the grid has a block for each query of each head.
#[kernel]
pub unsafe fn attention_plain_join(job: Job) {
    const BATCH: u32 = 8;
    let (problem, shape, channel) = (&job.problem, &job.problem.shape, thread::thread_idx_x());
    let (head, query) =
        (thread::block_idx_x() / shape.queries, thread::block_idx_x() % shape.queries);
    if channel >= shape.value_width {
        return;
    }
    let (slices, mut first) = (shape.keys.div_ceil(SLICE), 0);
    // In FP32, the error of these chains would grow with the keys.
    let (mut total, mut peak, mut sum) = (0.0_f64, HIDDEN, 0.0_f64);
    // SAFETY: the caller's promise.
    unsafe {
        while first < slices {
            let parts: [[f32; 3]; BATCH as usize] = core::array::from_fn(|i| {
                let (slice, width) = (first + i as u32, shape.value_width);
                let at = partial(problem, job.tables.partials, head, query, slice);
                [channel, width, width + 1]
                    .map(|index| global::load_or_zero!(at + u64::from(4 * index), slice < slices))
            });
            for i in 0..BATCH as usize {
                let [value, its_peak, its_sum] = parts[i];
                let its_peak = if its_sum == 0.0 { HIDDEN } else { its_peak };
                let new_peak = peak.max(its_peak);
                let fade = f64::from(weight(peak - offset(new_peak)));
                let its_sum = f64::from(its_sum * weight(its_peak - offset(new_peak)));
                total = total * fade + its_sum * f64::from(value);
                (peak, sum) = (new_peak, sum * fade + its_sum);
            }
            first += BATCH;
        }
        let (total, sum) = (total as f32, sum as f32);
        let (sequence, head) = (head / shape.heads, head % shape.heads);
        let out = problem.out.token(sequence, head, query);
        global::store!(out + u64::from(4 * channel), total * softmax::share(sum));
        if channel == 0 && problem.statistics.is_present() {
            problem.write_statistics(problem.statistics.token(sequence, head, query), peak, sum);
        }
    }
}
