//! A stage of one operand in shared memory, as it is. It runs the same way as in global memory, so
//! that its copies are coalesced, and padding spreads the reads over the banks.
//!
//! A's stored rows also keep their *skew*: how far they start past a multiple of 16 bytes. They can
//! then be copied in aligned quads whatever their alignment. Rows four apart have the same skew, so
//! each thread that reads them needs only one. A copy may so read up to three floats past a tile's
//! edge, but never outside A.

use super::layout::{ROWS, STAGE, STEP};
use crate::ptx::{
    async_copy, fresh_thread_id, hopper::WARPGROUP, mma, pinned, shared, warp::LANES,
};
use crate::view::Strided;
use core::array::from_fn;

/// `lines` rows of A or columns of B: a power of two, and a constant.
#[derive(Clone, Copy)]
pub struct Raw {
    address: u32,
    lines: u32,
    is_along_k: bool,
    /// The first stored row's skew in floats, and what each later one adds, modulo 4.
    skew: (u32, u32),
}

impl Raw {
    /// The stage at `address` for an operand that is stored as `source` is.
    #[inline(always)]
    pub fn new(address: u32, lines: u32, source: &Strided) -> Self {
        Self {
            address,
            lines: lines.next_power_of_two(),
            is_along_k: source.col_stride == 1,
            skew: (0, 0),
        }
    }

    /// The same with the skew of `source`, or of any part of it that starts at multiples of 4.
    #[inline(always)]
    pub fn skewed_as(self, source: &Strided) -> Self {
        let stride = if self.is_along_k { source.row_stride } else { source.col_stride };
        Self { skew: (source.first.addr() as u32 / 4, stride as u32), ..self }
    }

    /// Bytes to the next line, and to the next value of k.
    #[inline(always)]
    fn strides(self) -> (u32, u32) {
        if self.is_along_k { ((STAGE + 4) * 4, 4) } else { (4, (self.lines + 8) * 4) }
    }

    /// The address of a line's `p`th value.
    #[inline(always)]
    fn at(self, line: u32, p: u32) -> u32 {
        let (to_line, to_value) = self.strides();
        self.address + line * to_line + p * to_value
    }

    /// `N` steps of a line, from its `p`th value, which starts a quad. There is no skew.
    ///
    /// # Safety
    /// The stage is full.
    #[inline(always)]
    pub unsafe fn read<const N: usize>(self, line: u32, p: u32) -> [[f32; STEP as usize]; N] {
        let (first, mut steps) = (self.at(line, p), [[0.0; _]; N]);
        let values = steps.as_flattened_mut();
        // SAFETY: the caller's promise, and lines are aligned.
        unsafe {
            if self.is_along_k {
                for quad in 0..values.len() / 4 {
                    values.as_chunks_mut().0[quad] = shared::load4!(first + 16 * quad as u32);
                }
            } else {
                for i in 0..values.len() {
                    values[i] = shared::load!(first + i as u32 * self.strides().1);
                }
            }
        }
        steps
    }

    /// Starts to copy the stage from `source`, with zeros beyond its `len` values of k, and any of the
    /// operand's values beyond its `lines`.
    ///
    /// # Safety
    /// A whole warpgroup calls this. Those values exist, and no thread still reads the stage. If it
    /// `has_margins`, so do the three floats on either side of each stored row.
    #[inline(always)]
    pub unsafe fn fill(self, source: Strided, (lines, len): (u32, u32), has_margins: bool) {
        let ((to_line, to_value), Self { address, skew, .. }) = (self.strides(), self);
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_along_k {
                let (shape, from) = ((self.lines, STAGE), (source.first, source.row_stride));
                Rows { shape, present: (lines, len), from, to: (address, to_line), skew }
                    .copy(has_margins);
            } else {
                let (shape, from) = ((STAGE, self.lines), (source.first, source.col_stride));
                Rows { shape, present: (len, lines), from, to: (address, to_value), skew }
                    .copy(has_margins);
            }
        }
    }
}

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
        let (raw, id) = (Raw::new(0, ROWS, source).skewed_as(source), fresh_thread_id());
        let (top, lane, is_in_cores) = (id / LANES * 16, id % LANES, source.is_in_quads());
        let (row, p) = if is_in_cores { (lane % 16, lane / 16 * 4) } else { (lane / 4, lane % 4) };
        let skew = skew_of(raw.skew, if raw.is_along_k { row } else { p });
        Self { is_in_cores, first: pinned(raw.at(top + row, p) + 4 * skew), strides: raw.strides() }
    }

    /// Its values for each 8 of k, as the tensor cores take them.
    ///
    /// # Safety
    /// The whole warp calls this, and the stage is full.
    #[inline(always)]
    pub unsafe fn read(self, stage: Raw) -> [[f32; 4]; (STAGE / 8) as usize] {
        let (first, (to_line, to_value)) = (stage.address + self.first, self.strides);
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

/// A thread's way through the whole stages of an operand whose stored rows are aligned quads. All that
/// [`Raw::fill`] works out for each stage is then known from the start.
pub struct Stream<const LINES: u32> {
    from: *mut f32,
    /// Bytes from one of its quads to the next, and from one stage to the next.
    steps: [u32; 2],
    /// Bytes to its first quad in a stage, and from there to the next.
    to: (u32, u32),
    /// How many of its quads are not padding.
    present: u32,
}

impl<const LINES: u32> Stream<LINES> {
    const WIDTH: u32 = LINES.next_power_of_two();
    const QUADS: u32 = Self::WIDTH * STAGE / 4 / WARPGROUP;

    /// Whether it can read `source`, of which so many `lines` exist.
    #[inline(always)]
    pub fn suits(source: &Strided, lines: u32) -> bool {
        let has_short_steps = (source.row_stride | source.col_stride) < (1 << 30) / STAGE as usize;
        let is_whole_across_k =
            source.transposed().is_in_quads() & lines.min(LINES).is_multiple_of(4);
        has_short_steps & (source.is_in_quads() | is_whole_across_k)
    }

    #[inline(always)]
    pub fn new(source: &Strided, lines: u32) -> Self {
        let (raw, id) = (Raw::new(0, LINES, source), fresh_thread_id() % WARPGROUP);
        let (line, p, (lines_on, p_on)) = if raw.is_along_k {
            (id / (STAGE / 4), id % (STAGE / 4) * 4, (WARPGROUP / (STAGE / 4), 0))
        } else {
            (id % (Self::WIDTH / 4) * 4, id / (Self::WIDTH / 4), (0, WARPGROUP / (Self::WIDTH / 4)))
        };
        let rest = lines.min(LINES).saturating_sub(line);
        let [to_line, to_value] =
            [source.row_stride, source.col_stride].map(|stride| 4 * stride as u32);
        Self {
            from: source.element((line as usize, p as usize)),
            steps: [lines_on * to_line + p_on * to_value, STAGE * to_value],
            to: (raw.at(line, p), raw.at(lines_on, p_on)),
            present: if raw.is_along_k {
                rest.div_ceil(WARPGROUP / (STAGE / 4))
            } else {
                rest.min(1) * Self::QUADS
            },
        }
    }

    /// Starts to copy its next stage.
    ///
    /// # Safety
    /// A whole warpgroup calls this. Those values exist, and the stage has room.
    #[inline(always)]
    pub unsafe fn fill(&mut self, stage: Raw) {
        // Pinned, or LLVM would keep each quad's address and test in registers of their own.
        let (present, step) = (pinned(self.present), pinned(self.steps[0]));
        for quad in 0..Self::QUADS {
            let to = stage.address + self.to.0 + quad * self.to.1;
            let from = self.from.wrapping_byte_add(quad as usize * step as usize);
            // SAFETY: the caller's promise, and nothing is read of the padding.
            unsafe { async_copy::start4!(to, from, u32::from(quad < present)) };
        }
        self.from = self.from.wrapping_byte_add(self.steps[1] as usize);
    }
}

#[inline(always)]
fn skew_of((first, step): (u32, u32), row: u32) -> u32 {
    first.wrapping_add(step.wrapping_mul(row)) % 4
}

/// Runs of neighbouring addresses, to be copied.
struct Rows {
    /// How many there are, and their length.
    shape: (u32, u32),
    /// The same for the part that is not padding.
    present: (u32, u32),
    /// The first, and the elements to the next.
    from: (*mut f32, usize),
    /// The first, and the bytes to the next.
    to: (u32, u32),
    skew: (u32, u32),
}

impl Rows {
    #[inline(always)]
    unsafe fn copy(&self, has_margins: bool) {
        let ends =
            (self.from.0.addr() / 4) | self.from.1 | self.present.1.min(self.shape.1) as usize;
        let is_ragged = !ends.is_multiple_of(4);
        // SAFETY: the caller's promise, and quads are aligned.
        unsafe {
            if is_ragged && !has_margins {
                return self.copy_by::<1>();
            }
            self.copy_by::<4>();
            // A skewed row reaches into one more quad.
            let row = fresh_thread_id() % WARPGROUP;
            if is_ragged && row < self.shape.0 {
                let (skew, col) = (skew_of(self.skew, row), self.shape.1);
                let from =
                    self.from.0.wrapping_add(row as usize * self.from.1 + (col - skew) as usize);
                let is_present = row < self.present.0 && col < self.present.1.min(col) + skew;
                async_copy::start4!(
                    self.to.0 + row * self.to.1 + col * 4,
                    from,
                    u32::from(is_present)
                );
            }
        }
    }

    /// A thread keeps to its own `WIDTH` columns.
    #[inline(always)]
    unsafe fn copy_by<const WIDTH: u32>(&self) {
        let (id, across) = (fresh_thread_id() % WARPGROUP, self.shape.1 / WIDTH);
        let (row, col, down) = (id / across, id % across * WIDTH, WARPGROUP / across);
        // Quads start early, and single floats land late.
        let early = if WIDTH == 4 { skew_of(self.skew, row) } else { 0 };
        let late =
            |sweep: u32| if WIDTH == 4 { 0 } else { skew_of(self.skew, row + sweep * down % 4) };
        let is_wanted = col < self.present.1.min(self.shape.1) + early;
        let rows = if is_wanted { self.present.0.saturating_sub(row) } else { 0 };
        let rows = pinned(rows);
        let first = self.from.0.wrapping_sub(early as usize);
        let mut from = first.wrapping_add(row as usize * self.from.1 + col as usize);
        for sweep in 0..self.shape.0 / down {
            let to =
                self.to.0 + row * self.to.1 + (col + late(sweep)) * 4 + sweep * down * self.to.1;
            let is_present = u32::from(sweep * down < rows);
            // SAFETY: the caller's promise, and nothing is read of the padding.
            unsafe {
                if WIDTH == 4 {
                    async_copy::start4!(to, from, is_present);
                } else {
                    async_copy::start!(to, from, is_present);
                }
            }
            from = from.wrapping_add(down as usize * self.from.1);
        }
    }
}
