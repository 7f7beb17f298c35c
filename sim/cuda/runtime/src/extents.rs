//! Sets of addresses, as ranges in order.

use std::ops::Range;

use sim::Extents;

/// The lowest address in both sets.
pub(crate) fn first_common(mut a: &[Range<u64>], mut b: &[Range<u64>]) -> Option<u64> {
    loop {
        let (x, y) = (a.first()?, b.first()?);
        if x.start.max(y.start) < x.end.min(y.end) {
            return Some(x.start.max(y.start));
        }
        if x.end <= y.start {
            a = &a[a.partition_point(|it| it.end <= y.start)..];
        } else {
            b = &b[b.partition_point(|it| it.end <= x.start)..];
        }
    }
}

/// The set of all addresses in any of these ranges.
pub(crate) fn union(ranges: impl IntoIterator<Item = Range<u64>>) -> Extents {
    let mut all: Extents = ranges.into_iter().filter(|it| !it.is_empty()).collect();
    all.sort_by_key(|range| range.start);
    all.dedup_by(|next, kept| {
        let joins = next.start <= kept.end;
        kept.end = if joins { kept.end.max(next.end) } else { kept.end };
        joins
    });
    all
}

/// The parts of `set` that are not in `holes`.
pub(crate) fn without(set: &[Range<u64>], holes: &[Range<u64>]) -> Extents {
    let mut parts = Vec::new();
    for range in set {
        let mut start = range.start;
        let near = &holes[holes.partition_point(|hole| hole.end <= start)..];
        for hole in near.iter().take_while(|hole| hole.start < range.end) {
            parts.push(start..hole.start);
            start = hole.end;
        }
        parts.push(start..range.end);
    }
    parts.retain(|part| !part.is_empty());
    parts
}

pub(crate) fn bytes(set: &[Range<u64>]) -> u64 {
    set.iter().map(|range| range.end - range.start).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_meet_join_and_part_at_their_edges() {
        let (a, b) = ([0..4, 8..12, 20..24], [4..8, 12..21]);
        assert_eq!(first_common(&a, &b), Some(20));
        assert_eq!(first_common(&a[..2], &b), None);
        assert_eq!(union([8..9, 0..4, 1..2, 4..5, 7..7]), [0..5, 8..9]);
        assert_eq!(without(&a, &[2..9, 10..11, 20..30]), [0..2, 9..10, 11..12]);
    }
}
