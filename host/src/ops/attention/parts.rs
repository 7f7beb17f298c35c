//! Cuts a call into parts of fewer heads, which need less scratch and give the same bits.

use crate::launch::pieces;
use kernels::attention::{Job, Problem, Shape, Side, TILE, Tables, Tensor};

/// The kernels count a part's tokens, rows and blocks in 32 bits.
const MOST_TOKENS: u64 = 1 << 30;

/// The numbers of key heads that a part may have, largest first: whole sequences, and then some of
/// one's.
pub(super) fn sizes(shape: Shape) -> impl Iterator<Item = u32> + Clone {
    let halving = |all| std::iter::successors(Some(all), |&n: &u32| (n > 1).then(|| n.div_ceil(2)));
    let rows = u64::from(shape.group()) * u64::from(shape.queries.next_multiple_of(TILE));
    let tokens = rows.max(shape.keys.next_multiple_of(TILE).into());
    let sequences = halving(shape.batch).map(move |batch| batch * shape.key_heads);
    let sizes = sequences.chain(halving(shape.key_heads).skip(1));
    sizes.filter(move |&size| tokens.saturating_mul(size.into()) < MOST_TOKENS)
}

/// Each part of `size` key heads, with no addresses in its tables. The first is the largest.
pub(super) fn jobs(whole: &Problem, size: u32) -> impl Iterator<Item = Job> {
    let cut = |len: u32, most: u32| {
        pieces(len.into(), most.into()).map(|(at, len)| (at as u32, len as u32))
    };
    let Shape { batch, key_heads, .. } = whole.shape;
    cut(batch, (size / key_heads).max(1)).flat_map(move |sequences| {
        cut(key_heads, size).map(move |heads| job(whole, sequences, heads))
    })
}

/// So many sequences from the first, and so many key heads of each.
fn job(whole: &Problem, (sequence, batch): (u32, u32), (key_head, key_heads): (u32, u32)) -> Job {
    let (shape, group) = (whole.shape, whole.shape.group());
    let mut problem =
        Problem { shape: Shape { batch, heads: key_heads * group, key_heads, ..shape }, ..*whole };
    let Problem { q, k, v, out, statistics, mask, gradients: of, .. } = &mut problem;
    let start_at = |head| {
        move |tensor: &mut Tensor| {
            if tensor.is_present() {
                tensor.first = tensor.token(sequence, head, 0);
            }
        }
    };
    let by_query = [q, out, statistics, &mut mask.values, &mut of.out, &mut of.q, &mut of.scores];
    by_query.into_iter().for_each(start_at(key_head * group));
    [k, v, &mut of.k, &mut of.v].into_iter().for_each(start_at(key_head));

    let side = |each: u32, tokens: u32| Side {
        first_head: ((sequence * shape.key_heads + key_head) * each).into(),
        heads: batch * key_heads * each,
        sequence_heads: key_heads * each,
        tokens,
        padded: tokens.next_multiple_of(TILE),
        ..Side::default()
    };
    let (queries, keys) = (side(group, shape.queries), side(1, shape.keys));
    let is_in_quads = is_in_quads(&problem).into();
    Job { problem, tables: Tables { queries, keys, group, is_in_quads, ..Tables::default() } }
}

fn is_in_quads(problem: &Problem) -> bool {
    let Problem { shape, q, k, v, out, gradients, .. } = problem;
    let read = [q, k, v, out, &gradients.out];
    (shape.width | shape.value_width).is_multiple_of(4)
        && read[..if problem.is_backward() { 5 } else { 3 }].iter().all(|tensor| {
            let [sequence, head, token, channel] = tensor.strides;
            channel == 4 && (tensor.first | (sequence | head | token) as u64).is_multiple_of(16)
        })
}
