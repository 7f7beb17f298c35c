//! Whether two layouts share an element, in a time that does not grow with their size.
//!
//! They may interleave without sharing one, as two blocks of a larger matrix do, or the heads of a
//! `[tokens, heads, d]` tensor. Walk forwards from the first element of one and backwards from the
//! last of the other: they meet if some columns, rows and matrices of both add up to the distance.

use super::Layout;
use crate::Result;
use crate::error::invalid;
use std::ops::{Range, RangeInclusive};

/// Two distinct strides need no search, and the three or four of ordinary layouts a few tries.
const MOST_TRIES: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overlap {
    No,
    Yes,
    /// They interleave so irregularly that the search gave up.
    Unknown,
}

/// From 0 to `most` steps of one `size`.
#[derive(Clone, Copy)]
struct Steps {
    size: u64,
    most: u64,
}

impl Overlap {
    /// Of two checked layouts, each with the position of its first element.
    pub fn between((x_first, x): (u64, &Layout), (y_first, y): (u64, &Layout)) -> Self {
        let [x, y] = [(x_first, x), (y_first, y)].map(|(first, of)| {
            let axes = [(1, of.cols), (of.stride, of.rows), (of.batch_stride, of.count)];
            (first..first + of.span() as u64, axes.map(|(size, count)| (size as u64, count as u64)))
        });
        Self::of_strides((&x.0, &x.1), (&y.0, &y.1))
    }

    /// Of any two arrays, each as its extent and the stride and the length of each axis.
    pub fn of_strides(
        (x, x_axes): (&Range<u64>, &[(u64, u64)]),
        (y, y_axes): (&Range<u64>, &[(u64, u64)]),
    ) -> Self {
        if x.start.max(y.start) >= x.end.min(y.end) {
            return Self::No;
        }
        let mut steps = vec![Steps { size: 1, most: 0 }];
        for &(size, count) in x_axes.iter().chain(y_axes) {
            if size > 0 && count > 1 {
                steps.push(Steps { size, most: count - 1 });
            }
        }
        let mut tries_left = MOST_TRIES;
        search(&merged(steps), y.end - 1 - x.start, &mut tries_left)
    }

    /// An error unless there is none. `why` follows the words that there is one.
    pub fn rule_out(self, written: &str, other: &str, why: &str) -> Result<()> {
        match self {
            Self::No => Ok(()),
            Self::Yes => Err(invalid!("{written} overlaps {other}{why}")),
            Self::Unknown => Err(invalid!(
                "{written} and {other} interleave too irregularly to rule out an overlap; give \
                 {written} memory of its own"
            )),
        }
    }

    /// Of the matrices of one checked layout. This is never unknown.
    pub fn within(batch: &Layout) -> Self {
        if batch.count <= 1 {
            return Self::No;
        }
        // Any two lie as the first and a later one do.
        let (later, later_layout) = batch.part_of_batch(1..batch.count);
        Self::between((0, &batch.part_of_batch(0..1).1), (later.start as u64, &later_layout))
    }
}

impl Steps {
    fn reach(&self) -> u64 {
        self.size * self.most
    }

    /// How many of them leave a rest of `distance` that is at most `others_reach`.
    fn useful(&self, distance: u64, others_reach: u64) -> RangeInclusive<u64> {
        let fewest = distance.saturating_sub(others_reach).div_ceil(self.size);
        fewest..=self.most.min(distance / self.size)
    }
}

/// Sorts by size, and counts steps as smaller ones wherever those fill the gaps between them.
fn merged(mut steps: Vec<Steps>) -> Vec<Steps> {
    steps.sort_unstable_by_key(|steps| steps.size);
    let mut kept: Vec<Steps> = Vec::with_capacity(steps.len());
    for large in steps {
        let fills = |small: &&mut Steps| {
            large.size <= small.reach() + small.size && large.size.is_multiple_of(small.size)
        };
        match kept.iter_mut().find(fills) {
            Some(small) => small.most += large.reach() / small.size,
            None => kept.push(large),
        }
    }
    kept
}

/// Whether merged `steps`, the first of which have size 1, can add up to `distance`.
fn search(steps: &[Steps], distance: u64, tries_left: &mut u32) -> Overlap {
    let reach: u64 = steps.iter().map(Steps::reach).sum();
    let useful = |of: &Steps| of.useful(distance, reach - of.reach());
    let is_reached = match steps {
        _ if distance > reach => false,
        [] | [_] => true,
        [columns, small] => distance % small.size <= columns.most,
        [columns, small, large] => {
            let (fewest, most) = useful(large).into_inner();
            let rest = distance - most * large.size;
            fewest <= most
                && least_remainder(rest, large.size, most - fewest, small.size) <= columns.most
        }
        _ => {
            let choices = |&index: &usize| useful(&steps[index]).size_hint().0;
            let index = (1..steps.len()).min_by_key(choices).expect("there are several");
            let others = [&steps[..index], &steps[index + 1..]].concat();
            for taken in useful(&steps[index]) {
                let Some(left) = tries_left.checked_sub(1) else { return Overlap::Unknown };
                *tries_left = left;
                match search(&others, distance - taken * steps[index].size, tries_left) {
                    Overlap::No => {}
                    verdict => return verdict,
                }
            }
            false
        }
    };
    if is_reached { Overlap::Yes } else { Overlap::No }
}

/// The least of `(start + i · step) % modulus` for `i` up to `last`, by Euclid's algorithm.
fn least_remainder(start: u64, step: u64, last: u64, modulus: u64) -> u64 {
    let (start, step) = (start % modulus, step % modulus);
    let end = start + last * step;
    match end / modulus {
        0 => start,
        // Only the value after a wrap can be less. Taken backwards, those are such a series too.
        wraps => start.min(least_remainder(end % modulus, modulus, wraps - 1, step)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::{Itertools, iproduct};
    use proptest::prelude::*;

    fn layout(cols: usize, [rows, stride]: [usize; 2], [count, apart]: [usize; 2]) -> Layout {
        Layout { stride, count, batch_stride: apart, ..Layout::dense(rows, cols) }
    }

    fn elements(first: u64, of: Layout) -> impl Iterator<Item = u64> {
        iproduct!(0..of.count, 0..of.rows, 0..of.cols).map(move |(matrix, row, col)| {
            first + (matrix * of.batch_stride + row * of.stride + col) as u64
        })
    }

    fn verdict(overlaps: bool) -> Overlap {
        if overlaps { Overlap::Yes } else { Overlap::No }
    }

    fn small_layouts() -> impl Strategy<Value = Layout> {
        (0..4_usize, 0..7_usize, 0..40_usize, 0..7_usize, 0..60_usize).prop_map(
            |(cols, rows, gap, count, apart)| layout(cols, [rows, cols + gap], [count, apart]),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn the_verdict_is_that_of_comparing_every_element(
            (x_first, y_first) in (0..80_u64, 0..80_u64),
            (x, y) in (small_layouts(), small_layouts()),
        ) {
            let in_x: Vec<_> = elements(x_first, x).collect();
            let shared = elements(y_first, y).any(|element| in_x.contains(&element));
            prop_assert_eq!(Overlap::between((x_first, &x), (y_first, &y)), verdict(shared));
            prop_assert_eq!(Overlap::within(&x), verdict(!in_x.iter().all_unique()));
        }
    }

    #[test]
    fn ordinary_layouts_are_decided_at_any_size() {
        let many = 100_000_000;
        // Heads of 64 and of 48 columns, side by side in the rows of one tensor.
        let heads = |cols| layout(cols, [many, 112 * 5000], [5000, cols]);
        // Records that each hold a 7×5 and a 7×3 matrix.
        let records = |cols, every: usize| layout(cols, [7, cols + 1], [many, 70 * every]);
        for (x, y, y_first) in [
            (heads(64), heads(48), 64 * 5000),
            (records(5, 1), records(3, 1), 41),
            (records(5, 1), records(3, 3), 41),
        ] {
            assert_eq!([&x, &y].map(Overlap::within), [Overlap::No; 2]);
            assert_eq!(Overlap::between((0, &x), (y_first, &y)), Overlap::No);
            assert_eq!(Overlap::between((0, &x), (y_first - 1, &y)), Overlap::Yes);
        }
        // Coprime strides first meet after as many matrices as a row is long.
        let coprime = |count| layout(1, [many, 1_000_003], [count, 999_983]);
        assert_eq!(Overlap::within(&coprime(1_000_003)), Overlap::No);
        assert_eq!(Overlap::within(&coprime(1_000_004)), Overlap::Yes);
    }

    #[test]
    fn a_search_that_would_be_long_is_given_up() {
        let even = |stride: usize, apart: usize| layout(1, [5000, 2 * stride], [5000, 2 * apart]);
        let (x, y) = (even(10_007, 10_009), even(10_037, 10_039));
        assert_eq!(Overlap::between((0, &x), (1, &y)), Overlap::Unknown);
    }
}
