//! The backward passes in FP32.

use super::pairs::{COLUMNS, Pair, Quad, Turn, for_each_quad, lane, warp_index};
use super::sums::{Room, Streamed};
use super::{BLOCKS, THREADS};
use crate::attention::softmax::{self, TOP_WEIGHT};
use crate::attention::{Job, Note, Pass};
use crate::ptx::{fma, global, launch_bounds, rolled, warp};
use cuda_std::kernel;

launch_bounds!(attention_plain_queries, threads = THREADS, blocks = BLOCKS);
launch_bounds!(attention_plain_keys, threads = THREADS, blocks = BLOCKS);

/// The gradient of `q`, and that of the scores.
///
/// # Safety
/// The job's addresses are valid, with notes on the queries' second operand.
#[kernel]
pub unsafe fn attention_plain_queries(job: Job) {
    let room = Room::new();
    // SAFETY: the caller's promise.
    unsafe {
        let visit = #[inline(always)]
        |quad, _| of_queries(&job, room, &quad);
        for_each_quad(&job, Pass::Queries, 1, visit);
    }
}

/// The gradients of `k` and `v`.
///
/// # Safety
/// As for [`attention_plain_queries`], which came before.
#[kernel]
pub unsafe fn attention_plain_keys(job: Job) {
    let room = Room::new();
    // SAFETY: the caller's promise.
    unsafe {
        let visit = #[inline(always)]
        |quad, copy| of_keys(&job, room, &quad, copy == 1);
        for_each_quad(&job, Pass::Keys, 2, visit);
    }
}

fn note(job: &Job, pair: &Pair, note: Note) -> u64 {
    job.tables.queries.note(1, pair.query_head(&job.problem), pair.query, note)
}

#[inline(always)]
unsafe fn of_queries(job: &Job, room: Room, quad: &Quad) {
    let (problem, shape, gradients) = (&job.problem, &job.problem.shape, &job.problem.gradients);
    let keys = Streamed { tensor: &problem.k, is_keys: true, width: shape.width };
    let values = Streamed { tensor: &problem.v, is_keys: true, width: shape.value_width };
    let (scores, row) = (&gradients.scores, quad.row(job, lane() / COLUMNS));
    // SAFETY: the caller's promise.
    unsafe {
        room.open(job, quad, [(&problem.q, shape.width), (&gradients.out, shape.value_width)]);
        let [peak, sum] = problem.read_statistics(row.query_in(&problem.statistics), true);
        let mut delta = 0.0;
        rolled(shape.value_width.div_ceil(COLUMNS), |round| {
            let channel = round * COLUMNS + lane() % COLUMNS;
            let [out, gradient] = [&problem.out, &gradients.out].map(|tensor| {
                global::load_or_zero!(
                    tensor.channel(row.query_in(tensor), channel),
                    channel < shape.value_width
                )
            });
            delta = fma(out, gradient, delta);
        });
        let (delta, mut top, mut others) = (warp::sum_of(delta, COLUMNS), 0, 0.0);

        let visit = #[inline(always)]
        |turn: &Turn| {
            let mut slope = 0.0;
            if warp::any(turn.is_seen()) {
                let weight = softmax::weight(
                    softmax::score(room.dot(0, keys, turn), problem.scale, turn.bias) - peak,
                );
                let dot = room.dot(1, values, turn);
                if softmax::is_sharp(sum) && weight > TOP_WEIGHT {
                    top = turn.pair.key + 1;
                } else if turn.is_seen() {
                    slope = weight * fma(dot, turn.pair.gain(job), -delta);
                }
                others += slope;
                room.add(keys, turn, slope, 1.0);
            }
            let is_written = turn.is_real && scores.is_present();
            global::store_if!(
                turn.pair.among_scores(scores),
                slope * softmax::share(sum),
                is_written
            );
        };
        quad.for_each_turn(job, 0..shape.keys, visit);

        let greatest = |top| warp::combine(top, COLUMNS, u32::max);
        let [top, others] =
            room.swap([f32::from_bits(greatest(top)), warp::sum_of(others, COLUMNS)]);
        let (top, slope, share) =
            (greatest(top.to_bits()), -warp::sum_of(others, COLUMNS), softmax::share(sum));
        let row = quad.row(job, lane() / COLUMNS).with_key(top.saturating_sub(1));
        if (warp_index() == 0) & lane().is_multiple_of(COLUMNS) & quad.wants(lane() / COLUMNS) {
            global::store!(note(job, &row, Note::DELTA), delta);
            global::store!(
                note(job, &row, Note::TOP_SLOPE),
                if top == 0 { f32::NAN } else { slope }
            );
            global::store_if!(
                row.among_scores(scores),
                slope * share,
                top != 0 && scores.is_present()
            );
        }
        let top_factor = if top == 0 { 0.0 } else { slope * share * problem.scale };
        room.close(quad, share * problem.scale, |r, channel, total| {
            let [top, factor] =
                [top, top_factor.to_bits()].map(|word| warp::read_lane(word, r * COLUMNS));
            let (row, is_real) =
                (quad.row(job, r).with_key(top.saturating_sub(1)), channel < shape.width);
            let key = global::load_or_zero!(
                problem.k.channel(row.key_in(&problem.k), channel),
                is_real && top != 0
            );
            let to = gradients.q.channel(row.query_in(&gradients.q), channel);
            global::store_if!(to, fma(f32::from_bits(factor), key, total), is_real);
        });
    }
}

#[inline(always)]
unsafe fn of_keys(job: &Job, room: Room, quad: &Quad, is_values: bool) {
    let (problem, shape) = (&job.problem, &job.problem.shape);
    let queries = Streamed { tensor: &problem.q, is_keys: false, width: shape.width };
    let gradients =
        Streamed { tensor: &problem.gradients.out, is_keys: false, width: shape.value_width };
    // SAFETY: the caller's promise.
    unsafe {
        room.open(job, quad, [(&problem.k, shape.width), (&problem.v, shape.value_width)]);
        let visit = #[inline(always)]
        |turn: &Turn| {
            if !warp::any(turn.is_seen()) {
                return;
            }
            let score = softmax::score(room.dot(0, queries, turn), problem.scale, turn.bias);
            let [peak, sum] =
                problem.read_statistics(turn.pair.query_in(&problem.statistics), true);
            let (weight, gain, share) =
                (softmax::weight(score - peak), turn.pair.gain(job), softmax::share(sum));
            if is_values {
                return room.add(gradients, turn, weight * gain * share, 1.0);
            }
            let dot = room.dot(1, gradients, turn);
            let [delta, top]: [f32; 2] =
                [Note::DELTA, Note::TOP_SLOPE].map(|it| global::load!(note(job, &turn.pair, it)));
            let slope = if weight > TOP_WEIGHT && !top.is_nan() {
                top
            } else {
                weight * fma(dot, gain, -delta)
            };
            room.add(queries, turn, slope * share * problem.scale, 1.0);
        };
        quad.for_each_turn(job, 0..shape.queries, visit);
        room.close(quad, 1.0, |r, channel, total| {
            let (to, width) = problem.result(if is_values { Pass::Values } else { Pass::Keys });
            global::store_if!(
                to.channel(quad.row(job, r).key_in(&to), channel),
                total,
                channel < width
            );
        });
    }
}
