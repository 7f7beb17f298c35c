//! What a block or a thread touches, in words.

use std::ops::Range;

use crate::array::product;
use crate::buffer::Buffer;
use crate::recorder::{BlockFootprints, Deed, Footprint};
use crate::words::{counted, grouped, listed};

/// The most buffers named for each deed.
const MAX_NAMED: usize = 4;

/// What some threads of a block touch together, as in `reads a[0–3], and writes c[0]`.
pub(super) fn touches(
    block: &BlockFootprints,
    threads: Range<usize>,
    buffers: &[Buffer],
) -> String {
    let verbs = [(Deed::Reads, "reads"), (Deed::Writes, "writes"), (Deed::Updates, "updates")];
    let clauses = verbs.into_iter().filter_map(|(deed, verb)| {
        let parts = block.range((deed, 0)..(deed, usize::MAX)).filter_map(|(&(_, buffer), all)| {
            elements(all.get(threads.start..threads.end.min(all.len()))?, &buffers[buffer])
        });
        let mut parts: Vec<_> = parts.collect();
        if parts.len() > MAX_NAMED {
            let more = parts.drain(MAX_NAMED..).count();
            parts.push(counted(more, "more buffer"));
        }
        (!parts.is_empty()).then(|| format!("{verb} {}", listed(&parts)))
    });
    clauses.collect::<Vec<_>>().join(", and ")
}

/// A slice, where the elements make one. Otherwise their count, with the first and the last.
fn elements(footprints: &[Footprint], buffer: &Buffer) -> Option<String> {
    let mut runs: Vec<_> = footprints.iter().flat_map(|it| it.runs.iter().cloned()).collect();
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let meets = next.start <= run.end;
        run.end = run.end.max(if meets { next.end } else { 0 });
        meets
    });
    let [first, last] =
        [runs.first()?.start, runs.last()?.end - 1].map(|at| buffer.element_name(at));
    if footprints.iter().any(|footprint| footprint.is_loose) {
        return Some(format!("elements from {first} to {last}"));
    }
    let count: usize = runs.iter().map(Range::len).sum();
    let slice: Vec<_> =
        (0..buffer.shape.len()).map(|axis| span(&runs, &buffer.shape, axis)).collect();
    if slice.iter().map(Range::len).product::<usize>() == count {
        let axis = |span: &Range<usize>| match span.len() {
            1 => span.start.to_string(),
            _ => format!("{}–{}", span.start, span.end - 1),
        };
        let axes: Vec<_> = slice.iter().map(axis).collect();
        Some(format!("{}[{}]", buffer.name, axes.join(", ")))
    } else {
        Some(format!("{} elements from {first} to {last}", grouped(count as u64)))
    }
}

/// The indices along one axis that some runs lie within.
fn span(runs: &[Range<usize>], shape: &[u64], axis: usize) -> Range<usize> {
    let (size, stride) = (shape[axis] as usize, product(&shape[axis + 1..]) as usize);
    let spans = runs.iter().map(|run| {
        let (first, last) = (run.start / stride, (run.end - 1) / stride);
        if first / size == last / size { first % size..last % size + 1 } else { 0..size }
    });
    spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}
