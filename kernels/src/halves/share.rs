//! How a block of [`SPLIT_THREADS`] reads one chunk of one strip, whichever way the operand is stored.

use super::operand::*;
use crate::ptx::{fresh_thread_id, global, hopper, warp::LANES};
use crate::tile_order::divide;
use core::{array::from_fn, ops::Range};

/// Octets that a thread holds.
pub const OCTETS: usize = (STAGE / OCTET) as usize;

/// A thread's octets, one after another.
pub type Values = [f32; STAGE as usize];

/// A thread's part of the work: some octets of one line. Lanes and blocks are both numbered so
/// that neighbours read neighbouring addresses.
pub struct Share<const ALONG_K: bool> {
    operand: Operand,
    depth: Depth,
    matrix: u32,
    pub chunk: u32,
    /// Counted from the matrix's first line.
    pub line: u32,
    /// Which of the line's threads this is.
    sharer: u32,
}

impl<const ALONG_K: bool> Share<ALONG_K> {
    /// This thread's, in the operand's `block`th block.
    #[inline(always)]
    pub fn new(operand: Operand, depth: Depth, block: u32) -> Self {
        let (matrix, block) = match operand.batch_stride {
            0 => (0, block),
            panels => divide(block, panels * STRIPS * depth.chunks),
        };
        Self {
            matrix,
            ..Self::among(0..operand.panels, operand, depth, [block, fresh_thread_id()])
        }
    }

    /// That of a block's thread `id`, where the blocks cover some `panels` of the first matrix.
    #[inline(always)]
    pub fn among(
        panels: Range<u32>,
        operand: Operand,
        depth: Depth,
        [block, id]: [u32; 2],
    ) -> Self {
        let (warp, lane, first) = (id / LANES, id % LANES, panels.start * PANEL);
        let (chunk, line, sharer) = if ALONG_K {
            let (strip, chunk) = divide(block, depth.chunks);
            (chunk, strip * STRIP + warp % 4 * 8 + lane / 4, warp / 4 * 4 + lane % 4)
        } else {
            let (chunk, strip) = divide(block, (panels.end - panels.start) * STRIPS);
            (chunk, strip * STRIP + lane, warp)
        };
        Self { operand, depth, matrix: 0, chunk, line: first + line, sharer }
    }

    /// The stage in the chunk, and the octet in the stage, of the `index`th octet.
    #[inline(always)]
    pub fn octet(&self, index: u32) -> (u32, u32) {
        if ALONG_K { (self.sharer / 4 * 4 + index, self.sharer % 4) } else { (self.sharer, index) }
    }

    /// The place in the chunk of an octet's `i`th value.
    #[inline(always)]
    pub fn p(&self, index: u32, i: u32) -> u32 {
        let (stage, octet) = self.octet(index);
        stage * STAGE + within_stage(octet, i)
    }

    /// The values of k in the chunk.
    #[inline(always)]
    pub fn len(&self) -> u32 {
        (self.depth.k - self.chunk as usize * CHUNK as usize).min(CHUNK as usize) as u32
    }

    /// This thread's values, with zeros beyond the operand.
    ///
    /// # Safety
    /// The operand describes live memory.
    #[inline(always)]
    pub unsafe fn read(&self) -> Values {
        let start = self.chunk as usize * CHUNK as usize;
        let len = if self.line < self.operand.lines { self.len() } else { 0 };
        let mut source = self.operand.source.of_matrix(self.matrix);
        if ALONG_K {
            source.col_stride = 1;
        }
        let p = |i: usize| self.p(i as u32 / OCTET, i as u32 % OCTET);
        let address = |i| source.element((self.line as usize, start + p(i) as usize));
        let whole = p(STAGE as usize - 1) < len;
        hopper::overlap_until(address(0).addr());
        // SAFETY: `whole` or the test keeps each read inside the operand, and quads are aligned.
        unsafe {
            if ALONG_K && whole && address(0).addr().is_multiple_of(16) {
                let quads: [[f32; 4]; 2 * OCTETS] =
                    from_fn(|quad| global::load4!(address(4 * quad)));
                from_fn(|i| quads[i / 4][i % 4])
            } else if ALONG_K {
                let mut values = [0.0; _];
                for i in 0..STAGE as usize {
                    values[i] = global::load_or_zero!(address(i), p(i) < len);
                }
                values
            } else {
                // These are a whole stage. In order of k, each address is one step from the last.
                let (mut from, present) = (address(0), len.saturating_sub(p(0)));
                let stage: Values = from_fn(|i| {
                    let value = global::load_or_zero!(from, (i as u32) < present);
                    from = global::ahead(from, source.col_stride);
                    value
                });
                from_fn(|i| stage[within_stage(i as u32 / OCTET, i as u32 % OCTET) as usize])
            }
        }
    }

    /// The stage, in all of k, of the `index`th octet.
    #[inline(always)]
    pub fn stage(&self, index: u32) -> u32 {
        self.chunk * (CHUNK / STAGE) + self.octet(index).0
    }

    /// Whether the tables have that stage.
    #[inline(always)]
    pub fn has_stage(&self, index: u32) -> bool {
        self.stage(index) < self.depth.steps * (STEP / STAGE)
    }

    #[inline(always)]
    pub fn panel(&self) -> Panel {
        self.operand.panel(self.depth, self.matrix, self.line / PANEL)
    }
}

/// The place in a stage of an octet's `i`th value. A stage's k may be summed in any order that A and
/// B share, and with this one four lanes read 64 contiguous bytes.
#[inline(always)]
fn within_stage(octet: u32, i: u32) -> u32 {
    i / 4 * (STAGE / 2) + octet * 4 + i % 4
}
