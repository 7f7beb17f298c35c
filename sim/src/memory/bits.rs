//! Ranges of a set of bits.

use std::ops::Range;

/// The words of a bit set that `range` touches, each with the bits that it covers.
#[inline(always)]
pub(super) fn words(mut range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    std::iter::from_fn(move || {
        let (word, bit) = (range.start / 64, range.start % 64);
        let count = range.len().min(64 - bit);
        range.start += count;
        (count != 0).then(|| (word, u64::MAX >> (64 - count) << bit))
    })
}

/// The longest runs of ones within `range`.
pub(super) fn runs(set: &[u64], range: Range<usize>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (word, covered) in words(range) {
        let mut bits = set[word] & covered;
        while bits != 0 {
            let first = bits.trailing_zeros();
            let end = first + (bits >> first).trailing_ones();
            let run = 64 * word + first as usize..64 * word + end as usize;
            match runs.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => runs.push(run),
            }
            bits &= u64::MAX.unbounded_shl(end);
        }
    }
    runs
}
