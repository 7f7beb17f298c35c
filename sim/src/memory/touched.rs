//! Which bytes of a buffer one kind of access has reached.

use super::bits::{runs, words};
use crate::Extents;
use crate::lanes::{Lanes, Row, each, is_run};

/// One bit a byte. Pages of it that are never set cost nothing.
#[derive(Default)]
pub(crate) struct Touched {
    bits: Vec<u64>,
    lowest: u32,
    highest: u32,
}

impl Touched {
    /// Notes aligned accesses of up to 16 bytes to a buffer of `size` bytes.
    #[inline(always)]
    pub fn mark(&mut self, size: usize, offsets: &Row, lanes: Lanes, width: u32) {
        if self.bits.is_empty() {
            *self = Self { bits: vec![0; size.div_ceil(64)], lowest: u32::MAX, highest: 0 };
        }
        if is_run(offsets, lanes, width) {
            let start = offsets[0] as usize;
            words(start..start + 32 * width as usize).for_each(|(at, bits)| self.bits[at] |= bits);
            (self.lowest, self.highest) =
                (self.lowest.min(offsets[0]), self.highest.max(offsets[31]));
            return;
        }
        for offset in each(lanes).map(|lane| offsets[lane]) {
            self.bits[offset as usize / 64] |= ((1 << width) - 1) << (offset % 64);
            (self.lowest, self.highest) = (self.lowest.min(offset), self.highest.max(offset));
        }
    }

    /// Appends what was reached, for a buffer at `base`.
    pub fn list(&self, base: u64, extents: &mut Extents) {
        let end = (self.highest as usize + 16).min(64 * self.bits.len());
        let found = runs(&self.bits, self.lowest as usize..end).into_iter();
        extents.extend(found.map(|run| base + run.start as u64..base + run.end as u64));
    }
}
