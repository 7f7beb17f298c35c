//! A stage of one operand in shared memory, as it is. It runs the same way as in global memory, so
//! that its copies are coalesced, and padding spreads the reads over the banks.
//!
//! Stored rows also keep their *skew*: how far they start past a multiple of 16 bytes. They can then
//! be copied in aligned quads whatever their alignment. Rows four apart have the same skew, so a
//! thread needs few addresses. Only a B that runs along k has none, since it is read in quads.

use super::layout::{ROWS, STAGE, STEP};
use crate::ptx::{fresh_thread_id, mma, pinned, shared, warp::LANES};
use crate::view::Strided;
use core::array::from_fn;

/// How a task's operand lies in each stage. Its addresses count from that operand's part of one.
#[derive(Clone, Copy)]
pub struct Raw {
    /// Rows of A or columns of B: a power of two, and a constant.
    pub lines: u32,
    pub is_along_k: bool,
    /// The first stored row's skew in floats, and what each later one adds, modulo 4.
    skew: (u32, u32),
}

impl Raw {
    /// For `source`, or any part of it that starts at multiples of 4.
    #[inline(always)]
    pub fn of_a(source: &Strided) -> Self {
        let is_along_k = source.col_stride == 1;
        let stride = if is_along_k { source.row_stride } else { source.col_stride };
        Self { lines: ROWS, is_along_k, skew: (source.first.addr() as u32 / 4, stride as u32) }
    }

    #[inline(always)]
    pub fn of_b<const COLS: u32>(source: &Strided) -> Self {
        let Self { is_along_k, skew, .. } = Self::of_a(source);
        Self {
            lines: COLS.next_power_of_two(),
            is_along_k,
            skew: if is_along_k { (0, 0) } else { skew },
        }
    }

    #[inline(always)]
    pub fn skew_of(self, row: u32) -> u32 {
        self.skew.0.wrapping_add(self.skew.1.wrapping_mul(row)) % 4
    }

    /// Whether any stored row has a skew.
    #[inline(always)]
    pub fn is_skewed(self) -> bool {
        !(self.skew.0 | self.skew.1).is_multiple_of(4)
    }

    /// Bytes from one stored row to the next.
    #[inline(always)]
    pub fn stride(self) -> u32 {
        4 * if self.is_along_k { STAGE + 4 } else { self.lines + 8 }
    }

    /// Bytes to the next line, and to the next value of k.
    #[inline(always)]
    fn strides(self) -> (u32, u32) {
        if self.is_along_k { (self.stride(), 4) } else { (4, self.stride()) }
    }

    /// Where a line's `p`th value lies.
    #[inline(always)]
    fn at(self, line: u32, p: u32) -> u32 {
        let (to_line, to_value) = self.strides();
        line * to_line + p * to_value + 4 * self.skew_of(if self.is_along_k { line } else { p })
    }
}

/// Where the splitter's thread finds its values of a task's B, in any stage.
#[derive(Clone, Copy)]
pub struct Steps {
    raw: Raw,
    /// The first four.
    first: [u32; 4],
}

impl Steps {
    /// For column `col`, from step `first` on.
    #[inline(always)]
    pub fn new<const COLS: u32>(source: &Strided, col: u32, first: u32) -> Self {
        let raw = Raw::of_b::<COLS>(source);
        Self { raw, first: from_fn(|i| pinned(raw.at(col, first * STEP + i as u32))) }
    }

    /// # Safety
    /// `stage` is B's part of a full stage.
    #[inline(always)]
    pub unsafe fn read<const N: usize>(self, stage: u32) -> [[f32; STEP as usize]; N] {
        let mut steps = [[0.0; _]; N];
        let quads = steps.as_flattened_mut().as_chunks_mut::<4>().0;
        // SAFETY: the caller's promise, and columns that run along k are aligned.
        unsafe {
            if self.raw.is_along_k {
                for quad in 0..quads.len() {
                    quads[quad] = shared::load4!(stage + self.first[0] + 16 * quad as u32);
                }
            } else {
                for quad in 0..quads.len() {
                    let skipped = 4 * quad as u32 * self.raw.stride();
                    quads[quad] = self.first.map(|first| shared::load!(stage + first + skipped));
                }
            }
        }
        steps
    }
}

/// A thread's values of A for each 8 of a stage's k, as the tensor cores take them.
pub type Eights = [[f32; 4]; (STAGE / 8) as usize];

/// Where a multiplier's thread finds its values of a task's A, in any stage.
#[derive(Clone, Copy)]
pub struct Fragments {
    /// Its rows are aligned runs along k, which `ldmatrix` can read.
    is_in_cores: bool,
    first: u32,
    strides: (u32, u32),
}

impl Fragments {
    #[inline(always)]
    pub fn new(source: &Strided) -> Self {
        let (raw, id) = (Raw::of_a(source), fresh_thread_id());
        let (top, lane, is_in_cores) = (id / LANES * 16, id % LANES, source.is_in_quads());
        let (row, p) = if is_in_cores { (lane % 16, lane / 16 * 4) } else { (lane / 4, lane % 4) };
        Self { is_in_cores, first: pinned(raw.at(top + row, p)), strides: raw.strides() }
    }

    /// # Safety
    /// The whole warp calls this, and `stage` is A's part of a full stage.
    #[inline(always)]
    pub unsafe fn read(self, stage: u32) -> Eights {
        let (first, (to_line, to_value)) = (stage + self.first, self.strides);
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_in_cores {
                from_fn(|eight| mma::load_cores!(first + 32 * eight as u32).map(f32::from_bits))
            } else {
                from_fn(|eight| {
                    from_fn(|i| {
                        let (below, later) =
                            (i as u32 % 2 * 8, 8 * eight as u32 + i as u32 / 2 * 4);
                        shared::load!(first + below * to_line + later * to_value)
                    })
                })
            }
        }
    }
}
