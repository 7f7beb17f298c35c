//! Bytes, and what is known about them.

pub(crate) mod address;
mod aliases;
mod bits;
mod bytes;
mod copies;
mod global;
pub(crate) mod imagined;
mod touched;
mod undo;

pub(crate) use aliases::Aliases;
pub(crate) use global::{Buffer, Element, Global, Tracking, Use};

use std::ops::Range;

use self::bits::{runs, words};
use self::bytes::Bytes;
use crate::lanes::{Lanes, Row, each, is_run};

/// Bytes that remember whether they have been written.
#[derive(Default)]
pub(crate) struct Memory {
    pub bytes: Bytes,
    /// One bit a byte.
    unwritten: Vec<u64>,
    unwritten_count: usize,
}

impl Memory {
    pub fn filled(bytes: Vec<u8>) -> Self {
        Self { bytes: Bytes::Plain(bytes), ..Self::default() }
    }

    /// `size` bytes that repeat `element`, or with none are unwritten, if the host has room.
    pub fn new(size: usize, element: Option<&[u8]>) -> Option<Self> {
        let mut memory =
            Self { bytes: Bytes::repeating(element.unwrap_or(&[0xff]), size)?, ..Self::default() };
        if element.is_none() {
            memory.forget();
        }
        Some(memory)
    }

    /// Makes this `size` unwritten bytes. They hold NaN, so that using them shows in the result.
    pub fn reset(&mut self, size: usize) {
        match self.bytes.len() == size {
            true => self.bytes.fill(0xff),
            false => self.bytes = Bytes::Plain(vec![0xff; size]),
        }
        self.forget();
    }

    fn forget(&mut self) {
        let size = self.bytes.len();
        self.unwritten.clear();
        self.unwritten.resize(size.div_ceil(64), u64::MAX);
        self.unwritten_count = size;
    }

    #[inline(always)]
    fn is_all_written(&self) -> bool {
        self.unwritten_count == 0
    }

    /// Whether nothing in `range` has been written.
    pub fn is_blank(&self, range: Range<usize>) -> bool {
        !self.is_all_written() && words(range).all(|(word, bits)| !self.unwritten[word] & bits == 0)
    }

    pub fn mark_written(&mut self, range: Range<usize>) {
        if !self.is_all_written() {
            words(range).for_each(|(word, bits)| self.mark_word(word, bits));
        }
    }

    /// The lanes whose aligned access of up to 16 bytes takes in an unwritten byte.
    #[inline(always)]
    pub fn unwritten_lanes(&self, offsets: &Row, lanes: Lanes, width: u32) -> Lanes {
        let is_clear = |range| words(range).all(|(word, bits)| self.unwritten[word] & bits == 0);
        let is_written = self.is_all_written() || run(offsets, lanes, width).is_some_and(is_clear);
        let checked = if is_written { 0 } else { lanes };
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
        if self.is_all_written() {
            return;
        }
        if let Some(range) = run(offsets, lanes, width) {
            return words(range).for_each(|(word, bits)| self.mark_word(word, bits));
        }
        for lane in each(lanes) {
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

    /// A copy of some bytes, which knows what they do.
    pub fn part(&self, range: Range<usize>) -> Self {
        let mut part = Self::filled(self.bytes[range.clone()].to_vec());
        self.holes(range).into_iter().for_each(|hole| part.mark_unwritten(hole));
        part
    }

    /// Puts such a copy at `offset`.
    pub fn paste(&mut self, offset: usize, part: &Self) {
        self.write(offset, &part.bytes);
        for hole in part.holes(0..part.bytes.len()) {
            self.mark_unwritten(offset + hole.start..offset + hole.end);
        }
    }

    pub fn mark_unwritten(&mut self, range: Range<usize>) {
        self.unwritten.resize(self.bytes.len().div_ceil(64), 0);
        for (word, bits) in words(range) {
            self.unwritten_count += (!self.unwritten[word] & bits).count_ones() as usize;
            self.unwritten[word] |= bits;
        }
    }
}

/// The bytes of a request whose 32 lanes lie side by side.
#[inline(always)]
pub(crate) fn run(offsets: &Row, lanes: Lanes, width: u32) -> Option<Range<usize>> {
    let start = offsets[0] as usize;
    is_run(offsets, lanes, width).then(|| start..start + 32 * width as usize)
}
