//! An operand, and the tables in scratch that hold its FP16 halves.
//!
//! A *line* is a vector that runs along the summed index, k: a row of A, or a column of B.

use crate::view::Strided;

/// Lines whose halves lie together.
pub const PANEL: u32 = 128;
/// Lines that a block of the split pass takes.
pub const STRIP: u32 = 32;
/// Strips in a panel.
pub const STRIPS: u32 = PANEL / STRIP;
/// Values of k in a stage: what one copy brings to shared memory.
pub const STAGE: u32 = 32;
/// Values of k in a part: what one instruction takes.
pub const PART: u32 = 16;
/// The most values of k that the tensor cores sum by themselves.
pub const STEP: u32 = 2 * STAGE;
/// Values of k that share a scale, in each line.
pub const CHUNK: u32 = 512;
/// The most chunks in a slice, so that a float can count its values.
pub const MAX_SLICE_CHUNKS: u32 = 1 << 15;

/// Bytes of a line in a stage: its high halves and its low ones.
pub const LINE_BYTES: u32 = STAGE * 4;
/// Bytes of a line's thirds in a part, which is their stage.
pub const THIRDS_BYTES: u32 = PART * 6;
/// The most outliers in one chunk of one strip. If it has more tiny values, none is listed.
pub const MAX_OUTLIERS: u32 = 4;

/// Words for the traits of a strip's lines: whole quads.
pub const TRAITS: usize = 8;

/// Threads in a block of the split pass: one for each stage of each line.
pub const SPLIT_THREADS: u32 = STRIP * CHUNK / STAGE;

/// How k is cut.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Depth {
    /// The summed size.
    pub k: usize,
    /// Steps in k, the last padded with zeros.
    pub steps: u32,
    /// Chunks in k.
    pub chunks: u32,
    /// Chunks in every slice but the last.
    pub slice_chunks: u32,
    /// Slices in k. Each gives its own m×n result.
    pub slices: u32,
}

/// One operand, and its tables in scratch.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Operand {
    /// The caller's matrix, with lines as its rows.
    pub source: Strided,
    /// `[panel][stage]`: the halves, as the tensor cores read them. Another format may take their place.
    pub halves: *mut u8,
    /// `[panel][chunk][line]`: what the split pass learns of each piece.
    pub pieces: *mut [u32; 4],
    /// `[panel][chunk]`: what the sums are multiplied by after each chunk, for every line.
    pub factors: *mut u16,
    /// `[panel][chunk][strip]`: the outliers.
    pub outliers: *mut [u32; MAX_OUTLIERS as usize],
    /// `[panel][slice][strip]`: which lines have each trait.
    pub traits: *mut [u32; TRAITS],
    /// `[panel][slice][line]`: where a line has its only value.
    pub lone: *mut u32,
    /// How many lines a matrix has.
    pub lines: u32,
    /// How many panels hold them, the last padded with zeros.
    pub panels: u32,
    /// Panels from one matrix's to the next's in each table: `panels`, or 0 if the batch shares it.
    pub batch_stride: u32,
    /// Panels in each table.
    pub all_panels: u32,
}

#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
pub(crate) use places::*;

#[cfg(any(feature = "sm_80", feature = "sm_90a"))]
mod places {
    use super::*;
    use crate::halves::CORE_BYTES;
    use core::ops::Range;

    /// Values of k in a core, the tensor cores' unit: 16 bytes from each of 8 lines.
    pub const OCTET: u32 = 8;
    /// Bytes of a line's high halves in a stage, or of its low ones.
    pub const HALF_LINE_BYTES: u32 = LINE_BYTES / 2;
    /// Bytes from one core to the next across k.
    pub const CORE_ROW_BYTES: u32 = 8 * HALF_LINE_BYTES;
    /// Bytes from a core of high halves to the core of their low halves. A stage has all its high
    /// halves first, so that they can be copied alone.
    pub const LOW_OFFSET: u32 = PANEL * HALF_LINE_BYTES;
    /// Bytes of a panel in a stage.
    pub const STAGE_BYTES: u32 = PANEL * LINE_BYTES;

    /// Bytes from a core of one third to that of the next. Eight lines' thirds lie together.
    pub const THIRD_OFFSET: u32 = PART / OCTET * CORE_BYTES;

    impl Depth {
        /// The chunks of a slice.
        #[inline(always)]
        pub fn slice(&self, slice: u32) -> Range<u32> {
            slice * self.slice_chunks..self.chunks.min((slice + 1) * self.slice_chunks)
        }

        /// The values of k in a slice.
        #[inline(always)]
        pub fn slice_len(&self, slice: u32) -> u32 {
            let most = (self.slice_chunks * CHUNK) as usize;
            most.min(self.k - slice as usize * most) as u32
        }

        /// The steps of some chunks.
        #[inline(always)]
        pub fn steps_of(&self, chunks: Range<u32>) -> Range<u32> {
            chunks.start * (CHUNK / STEP)..self.steps.min(chunks.end * (CHUNK / STEP))
        }

        /// The stages of a slice.
        #[inline(always)]
        pub fn stages_of(&self, slice: u32) -> Range<u32> {
            let steps = self.steps_of(self.slice(slice));
            steps.start * (STEP / STAGE)..steps.end * (STEP / STAGE)
        }
    }

    /// One panel's part of each table.
    #[derive(Clone, Copy)]
    pub struct Panel {
        operand: Operand,
        depth: Depth,
        /// Its place in the tables.
        index: usize,
        /// Its first line in its matrix.
        first: u32,
    }

    impl Operand {
        #[inline(always)]
        pub(crate) fn panel(self, depth: Depth, matrix: u32, panel: u32) -> Panel {
            let index = (matrix * self.batch_stride + panel) as usize;
            Panel { operand: self, depth, index, first: panel * PANEL }
        }
    }

    impl Panel {
        /// How many of its lines are not padding.
        #[inline(always)]
        pub fn lines(&self) -> u32 {
            PANEL.min(self.operand.lines - self.first)
        }

        /// The high halves of a line's `octet` in a stage.
        #[inline(always)]
        pub fn halves(&self, stage: u32, line: u32, octet: u32) -> *mut u8 {
            let stage = self.index * (self.depth.steps * (STEP / STAGE)) as usize + stage as usize;
            let within = line / 8 * CORE_ROW_BYTES + octet * CORE_BYTES + line % 8 * 16;
            self.operand.halves.wrapping_add(stage * STAGE_BYTES as usize + within as usize)
        }

        /// Its first thirds, likewise.
        #[inline(always)]
        pub fn thirds(&self, stage: u32, line: u32, octet: u32) -> *mut u8 {
            let (part, octet) = (stage * (STAGE / PART) + octet / 2, octet % 2);
            let part = self.index * (self.depth.steps * (STEP / PART)) as usize + part as usize;
            let within = line / 8 * 8 * THIRDS_BYTES + octet * CORE_BYTES + line % 8 * 16;
            self.operand
                .halves
                .wrapping_add(part * (PANEL * THIRDS_BYTES) as usize + within as usize)
        }

        #[inline(always)]
        fn chunk(&self, chunk: u32) -> usize {
            self.index * self.depth.chunks as usize + chunk as usize
        }

        #[inline(always)]
        pub fn piece(&self, chunk: u32, line: u32) -> *mut [u32; 4] {
            self.operand.pieces.wrapping_add(self.chunk(chunk) * PANEL as usize + line as usize)
        }

        /// A line's factor, as the top half of a float. Each 64 lines are ordered so that the 16
        /// columns which a thread holds of a product lie together.
        #[inline(always)]
        pub fn factor(&self, chunk: u32, line: u32) -> *mut u16 {
            let within = line / 64 * 64 + line % 8 / 2 * 16 + line % 64 / 8 * 2 + line % 2;
            self.operand.factors.wrapping_add(self.chunk(chunk) * PANEL as usize + within as usize)
        }

        /// A strip's [`Outlier`]s in a chunk, in order. The next strip's follow, and then the next
        /// chunk's.
        #[inline(always)]
        pub fn outliers(&self, chunk: u32, strip: u32) -> *mut [u32; MAX_OUTLIERS as usize] {
            self.operand.outliers.wrapping_add(self.chunk(chunk) * STRIPS as usize + strip as usize)
        }

        /// A word for each trait, with a bit for each line of the strip.
        #[inline(always)]
        pub fn traits(&self, slice: u32, strip: u32) -> *mut [u32; TRAITS] {
            self.operand.traits.wrapping_add(self.slice(slice) * STRIPS as usize + strip as usize)
        }

        /// The place in the slice of a line's only value that is not zero, or else `u32::MAX`.
        #[inline(always)]
        pub fn lone(&self, slice: u32, line: u32) -> *mut u32 {
            self.operand.lone.wrapping_add(self.slice(slice) * PANEL as usize + line as usize)
        }

        #[inline(always)]
        fn slice(&self, slice: u32) -> usize {
            self.index * self.depth.slices as usize + slice as usize
        }
    }

    /// The place, in its panel and chunk, of a tiny value that was left out of the halves. The
    /// value stays in the source.
    #[derive(Clone, Copy, PartialEq)]
    pub struct Outlier(pub u32);

    impl Outlier {
        /// Fills the rest of a list.
        pub const NONE: Self = Self(u32::MAX);

        #[inline(always)]
        pub fn new(line: u32, p: u32) -> Self {
            Self(p * PANEL + line)
        }

        #[inline(always)]
        pub fn line(self) -> u32 {
            self.0 % PANEL
        }

        #[inline(always)]
        pub fn p(self) -> u32 {
            self.0 / PANEL
        }
    }
}
