//! Which bytes of a buffer one kind of access has reached.

use std::ops::Range;

use super::bits::{runs, words};
use crate::lanes::{Lanes, Row, each, first, has, is_run, lanes_where, row};

/// One bit a byte. Pages of it that are never set cost nothing.
#[derive(Clone, Default)]
pub(crate) struct Touched {
    bits: Vec<u64>,
    /// The words of `bits` that may have any set.
    used: Range<usize>,
}

impl Touched {
    /// Notes aligned accesses of up to 16 bytes to a buffer of `size` bytes.
    #[inline(always)]
    pub fn mark(&mut self, size: usize, offsets: &Row, lanes: Lanes, width: u32) {
        let leader = offsets[first(lanes)];
        if self.is_empty() {
            let word = leader as usize / 64;
            *self = Self { bits: vec![0; size.div_ceil(64)], used: word..word };
        }
        if is_run(offsets, lanes, width) {
            let bytes = leader as usize..leader as usize + 32 * width as usize;
            return words(bytes).for_each(|(word, bits)| self.set(word, bits));
        }
        // Lanes that are side by side, or at one address, are marked together.
        let offsets = row(|lane| if has(lanes, lane) { offsets[lane] } else { leader });
        let steps = row(|lane| offsets[lane].wrapping_sub(offsets[lane.max(1) - 1]));
        let ends = lanes_where(|lane| steps[lane] > width) >> 1 | 1 << 31;
        let mut start = 0;
        for end in each(ends) {
            let bytes = offsets[start] as usize..offsets[end] as usize + width as usize;
            words(bytes).for_each(|(word, bits)| self.set(word, bits));
            start = end + 1;
        }
    }

    #[inline(always)]
    fn set(&mut self, word: usize, bits: u64) {
        self.bits[word] |= bits;
        self.used = self.used.start.min(word)..self.used.end.max(word + 1);
    }

    pub fn is_empty(&self) -> bool {
        self.bits.is_empty()
    }

    pub fn meets(&self, other: &Self) -> bool {
        let mut common = self.used.start.max(other.used.start)..self.used.end.min(other.used.end);
        common.any(|word| self.bits[word] & other.bits[word] != 0)
    }

    pub fn join(&mut self, other: &Self) {
        if self.is_empty() {
            return self.clone_from(other);
        }
        other.used.clone().for_each(|word| self.set(word, other.bits[word]));
    }

    /// The offsets that were reached.
    pub fn runs(&self) -> Vec<Range<usize>> {
        runs(&self.bits, 64 * self.used.start..64 * self.used.end)
    }
}
