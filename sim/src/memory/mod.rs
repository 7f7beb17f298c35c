//! Bytes, and what is known about them.

pub(crate) mod address;
mod aliases;
mod bits;
mod global;
mod touched;

pub(crate) use aliases::Aliases;
pub(crate) use global::{Buffer, Element, Global, Tracking, Use};

use std::ops::Range;

use self::bits::{runs, words};
use crate::lanes::{Lanes, Row, each};

/// Bytes that remember whether they have been written.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    pub bytes: Vec<u8>,
    /// One bit a byte.
    unwritten: Vec<u64>,
    unwritten_count: usize,
}

impl Memory {
    pub fn filled(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Makes this `size` unwritten bytes. They hold NaN, so that using them shows in the result.
    pub fn reset(&mut self, size: usize) {
        self.bytes.clear();
        self.bytes.resize(size, 0xff);
        self.unwritten.clear();
        self.unwritten.resize(size.div_ceil(64), u64::MAX);
        self.unwritten_count = size;
    }

    #[inline(always)]
    fn is_all_written(&self) -> bool {
        self.unwritten_count == 0
    }

    pub fn mark_written(&mut self, range: Range<usize>) {
        if !self.is_all_written() {
            words(range).for_each(|(word, bits)| self.mark_word(word, bits));
        }
    }

    /// The lanes whose aligned access of up to 16 bytes takes in an unwritten byte.
    #[inline(always)]
    pub fn unwritten_lanes(&self, offsets: &Row, lanes: Lanes, width: u32) -> Lanes {
        let checked = if self.is_all_written() { 0 } else { lanes };
        let bits =
            |lane: usize| self.unwritten[offsets[lane] as usize / 64] >> (offsets[lane] % 64);
        each(checked).fold(0, |all, lane| all | u32::from(bits(lane) << (64 - width) != 0) << lane)
    }

    /// The same for each word of the access.
    #[cold]
    pub fn unwritten_words(&self, offsets: &Row, lanes: Lanes, width: u32) -> [Lanes; 4] {
        [0, 4, 8, 12].map(|at| {
            let lanes = if at < width { lanes } else { 0 };
            self.unwritten_lanes(&offsets.map(|it| it.wrapping_add(at)), lanes, width.min(4))
        })
    }

    #[inline(always)]
    pub fn mark_lanes_written(&mut self, offsets: &Row, lanes: Lanes, width: u32) {
        for lane in each(if self.is_all_written() { 0 } else { lanes }) {
            self.mark_word(offsets[lane] as usize / 64, ((1 << width) - 1) << (offsets[lane] % 64));
        }
    }

    #[inline(always)]
    fn mark_word(&mut self, word: usize, bits: u64) {
        self.unwritten_count -= (self.unwritten[word] & bits).count_ones() as usize;
        self.unwritten[word] &= !bits;
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..offset + bytes.len()].copy_from_slice(bytes);
        self.mark_written(offset..offset + bytes.len());
    }

    /// The positions in `range`, from its start, that have not been written.
    pub fn holes(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let holes =
            if self.is_all_written() { vec![] } else { runs(&self.unwritten, range.clone()) };
        holes.into_iter().map(|hole| hole.start - range.start..hole.end - range.start).collect()
    }

    pub fn mark_unwritten(&mut self, range: Range<usize>) {
        self.unwritten.resize(self.bytes.len().div_ceil(64), 0);
        for (word, bits) in words(range) {
            self.unwritten_count += (!self.unwritten[word] & bits).count_ones() as usize;
            self.unwritten[word] |= bits;
        }
    }
}
