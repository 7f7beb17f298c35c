//! Which steps a task needs, and what each seat needs of them.

use super::places::{Label, SIGHT_BITS, Task};
use crate::attention::{Job, Pass, Sight, TILE, Tiling};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, global, pinned};

/// The most seats that a block may have.
const SEATS: u32 = 4;

/// Calls `visit` with each step that some seat needs, and the one after it. A task that needs none
/// gets one that is hidden from all. Each lane judges a step for a seat.
///
/// Queries are streamed from the last to the first, so that under a causal mask the tasks of a
/// head read the same ones at the same time.
///
/// # Safety
/// A whole warp calls this, once the mask's tiles are sorted.
#[inline(always)]
pub unsafe fn for_each<const T: Tiling>(
    job: &Job,
    task: Task,
    seats: u32,
    mut visit: impl FnMut(Label, Option<Label>),
) {
    let (group, steps) = (job.tables.group, job.tables.sides(T.pass).1.tokens.div_ceil(T.step));
    let count = if T.pass.owns_keys() { steps * group } else { steps };
    let label = |index: u32, sights| match T.pass.owns_keys() {
        true => {
            let (back, member) = divide(index, group);
            Label { head: task.head * group + member, token: (steps - 1 - back) * T.step, sights }
        }
        false => Label { head: task.key_head, token: index * T.step, sights },
    };
    let (mut held, mut first, mut needed, mut judged) = ((0, 0), 0, 0, 0);
    loop {
        while needed == 0 && first < count {
            let (index, seat) =
                (first + fresh_thread_id() % LANES / SEATS, fresh_thread_id() % SEATS);
            // SAFETY: the caller's promise.
            let sight = unsafe { sight::<T>(job, task, seat, label(index.min(count - 1), 0)) };
            let sight = if index < count && seat < seats { sight } else { Sight::HIDDEN };
            judged = warp::combine(sight << (seat * SIGHT_BITS), SEATS, |a, b| a | b);
            (needed, first) = (warp::ballot(seat == 0 && judged != 0), first + LANES / SEATS);
        }
        let (lane, is_last) = (needed.trailing_zeros() % LANES, needed == 0);
        let next = (first - LANES / SEATS + lane / SEATS, warp::read_lane(judged, lane));
        if held.1 != 0 || is_last {
            visit(label(held.0, held.1), (!is_last).then(|| label(next.0, next.1)));
        }
        // Asked again in the open, it would have LLVM copy `visit` for the last step.
        if pinned(needed) == 0 {
            return;
        }
        (held, needed) = (next, needed & (needed - 1));
    }
}

#[inline(always)]
unsafe fn sight<const T: Tiling>(
    job: &Job,
    task: Task,
    seat: u32,
    Label { head, token, .. }: Label,
) -> u32 {
    let (problem, table, own) = (&job.problem, &job.tables.sights, job.tables.sides(T.pass).0);
    let (owns_keys, sequence, first) =
        (T.pass.owns_keys(), pinned(task.sequence), pinned(task.first) + seat * TILE);
    let query_head =
        (if owns_keys { head } else { pinned(task.head) }) - sequence * problem.shape.heads;
    let (query, key) = if owns_keys { (token, first) } else { (first, token) };
    let (place, is_real) = ([sequence, query_head, query / TILE, key / TILE], first < own.tokens);
    let offset = (0..4).fold(0, |offset, axis| offset + place[axis] * table.strides[axis] as u32);
    let (word, has_word) = (table.first + u64::from(offset), is_real & table.is_present());
    // SAFETY: the table has a word for each real tile.
    let of_mask = unsafe { global::load_or!("b32", word, has_word, Sight::CLEAR) };

    let of_first = problem.reach(owns_keys, first);
    let of_last = problem.reach(owns_keys, (first + TILE).min(own.tokens) - 1);
    let is_met = token < of_last.end && token + T.step > of_first.start;
    let is_whole = token >= of_last.start && token + T.step <= of_first.end;
    match is_met && of_mask != Sight::HIDDEN {
        _ if !is_real => Sight::HIDDEN,
        // Every pair's slope is then written, even if it is zero.
        false if T.pass == Pass::Queries && problem.gradients.scores.is_present() => Sight::MASKED,
        false => Sight::HIDDEN,
        true => of_mask.max(if is_whole { Sight::CLEAR } else { Sight::CROSSED }),
    }
}

/// The task with this ticket, if there are so many. Each owns `tokens`. The heads of a `section`
/// fit in L2 together, and under a causal mask its longest tasks come first.
#[inline(always)]
pub fn task<const T: Tiling>(job: &Job, tokens: u32, section: u32, ticket: u32) -> Option<Task> {
    let (own, owns_keys) = (job.tables.sides(T.pass).0, T.pass.owns_keys());
    let in_head = pinned(own.tokens).div_ceil(tokens);
    if ticket >= own.heads * in_head {
        return None;
    }
    let first_head = divide(ticket, section * in_head).0 * section;
    let (rank, head) = divide(ticket - first_head * in_head, section.min(own.heads - first_head));
    let (first, head) =
        ((if owns_keys { rank } else { in_head - 1 - rank }) * tokens, first_head + head);
    let key_head = if owns_keys { head } else { divide(head, job.tables.group).0 };
    Some(Task { head, first, sequence: divide(head, own.sequence_heads).0, key_head })
}

/// The quotient and the remainder. The divisor is hidden from LLVM, which would otherwise keep
/// more in registers than there is room for.
#[inline(always)]
fn divide(dividend: u32, divisor: u32) -> (u32, u32) {
    let divisor = pinned(divisor);
    // SAFETY: no size is zero.
    unsafe { core::hint::assert_unchecked(divisor != 0) };
    (dividend / divisor, dividend % divisor)
}
