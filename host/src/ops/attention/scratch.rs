//! Where a part's tables lie in scratch.

use super::route::Route;
use crate::launch::{FLOAT, Tables};
use kernels::attention::{Job, NOTE_BYTES, PASSES, REPAIR_ROWS, plain};

/// Gives the job the tables that its route needs, from `address` on, and returns their bytes.
pub(super) fn lay_out(Job { problem, tables }: &mut Job, route: Route, address: u64) -> u64 {
    let (shape, is_backward, mut scratch) =
        (&problem.shape, problem.is_backward(), Tables::at(address));
    let mut take = |count: u64, bytes: u64| scratch.take(count.saturating_mul(bytes));
    // Each query's delta and top slope pass from one backward kernel to the next.
    if is_backward {
        tables.queries.notes[1] = take(tables.queries.all_tokens(), NOTE_BYTES.into());
    }
    if route == (Route::Plain { is_sliced: true }) {
        let rows = u64::from(tables.queries.heads) * u64::from(shape.queries);
        let floats =
            u64::from(shape.keys.div_ceil(plain::SLICE)) * u64::from(shape.value_width + 2);
        tables.partials = take(rows, floats * FLOAT);
    }
    let Route::Fused { width, is_direct } = route else { return scratch.bytes };

    tables.tickets = take(PASSES.into(), 4);
    for (side, results) in [(&mut tables.queries, 1), (&mut tables.keys, 2)] {
        side.repairs = take(1 + side.all_tokens() / u64::from(REPAIR_ROWS) * results, 16);
    }
    if problem.mask.values.is_present() {
        let mut count: u64 = 1;
        for (axis, tiles) in shape.tiles().into_iter().enumerate().rev() {
            if problem.mask.values.strides[axis] != 0 {
                tables.sights.strides[axis] = 4 * count as i64;
                count *= u64::from(tiles);
            }
        }
        (tables.sights.first, tables.sight_count) = (take(count, 4), count as u32);
    }
    if !is_direct {
        let (queries, keys, token_bytes) =
            (&mut tables.queries, &mut tables.keys, u64::from(width) * FLOAT);
        tables.balance = take(keys.heads.into(), token_bytes);
        for operand in 0..2 {
            keys.halves[operand] = take(keys.all_tokens(), token_bytes);
            keys.notes[operand] = take(keys.all_tokens(), NOTE_BYTES.into());
        }
        queries.notes[0] = take(queries.all_tokens(), NOTE_BYTES.into());
        for operand in 0..1 + usize::from(is_backward) {
            queries.halves[operand] = take(queries.all_tokens(), token_bytes);
        }
    }
    scratch.bytes
}
