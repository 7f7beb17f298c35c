//! Sorts the mask's tiles, so that the passes skip the hidden ones and read only the mixed ones.

use crate::attention::softmax::HIDDEN;
use crate::attention::{Job, Sight, TILE};
use crate::ptx::global;
use crate::ptx::warp::{self, LANES};
use cuda_std::thread;

/// Queries read at a time.
const ROWS: u32 = 8;

/// Sorts the tile whose word is the `index`th of the table.
///
/// # Safety
/// A whole warp calls this, on a problem that has a mask.
#[inline(always)]
pub unsafe fn sort(job: &Job, index: u32) {
    let (shape, mask, sights) = (&job.problem.shape, &job.problem.mask, &job.tables.sights);
    let extents = shape.tiles();
    let (mut place, mut rest) = ([0; 4], index);
    for axis in (0..4).rev() {
        if sights.strides[axis] != 0 {
            (place[axis], rest) = (rest % extents[axis], rest / extents[axis]);
        }
    }
    let [sequence, head, mut query, key] = [place[0], place[1], place[2] * TILE, place[3] * TILE];
    let end = if sights.strides[2] == 0 { 1 } else { shape.queries.min(query + TILE) };
    let (values, key) = (&mask.values, key + thread::thread_idx_x() % LANES);
    let head = values.token(sequence, head, 0);
    // Repeating the last key or query changes no verdict.
    let columns = [0, LANES].map(|right| values.channel(head, (key + right).min(shape.keys - 1)));

    let (mut hides, mut leaves) = (true, true);
    while query < end && (hides || leaves) {
        let pair =
            |i: usize| (values.step(columns[i % 2], 2, (query + i as u32 / 2).min(end - 1)), true);
        // SAFETY: every pair is a real one.
        let biases: [f32; 2 * ROWS as usize] = unsafe { mask.read(pair) };
        let all_are = |wanted| {
            warp::ballot(
                (0..biases.len()).fold(false, |differs, i| differs | (biases[i] != wanted)),
            ) == 0
        };
        (hides, leaves) = (hides & all_are(HIDDEN), leaves & all_are(0.0));
        query += ROWS;
    }
    let sight = match (hides, leaves) {
        (true, _) => Sight::HIDDEN,
        (_, true) => Sight::CLEAR,
        _ => Sight::MASKED,
    };
    if thread::thread_idx_x().is_multiple_of(LANES) {
        // SAFETY: the table has a word for each tile.
        unsafe { global::store!(sights.first + 4 * u64::from(index), sight) };
    }
}
