//! `staged-f64`: the FP64 tensor cores, fed through shared memory.
//!
//! Each load of `direct-f64` touches eight lines of L1, and serves one warp. Here a block copies
//! its operands in aligned quads, whatever their alignment, two stages ahead, and its warps share
//! them. A multiply-add then takes so few instructions that there is time to write a large C.
//!
//! The launch says how the warps lie: across C in x, down it in y, and along k in z. So a few
//! entries give tiles that fit most small matrices.
//!
//! These gain little or nothing: writing C in quads or a block at a time, a fourth stage, and delaying
//! some blocks so that their arithmetic falls while others write.

#[cfg(feature = "sm_90a")]
mod block;
#[cfg(feature = "sm_90a")]
mod copy;
mod divisor;
#[cfg(feature = "sm_90a")]
mod reader;

pub use divisor::Divisor;

/// Rows of C that a warp sums.
pub const ROWS: u32 = 32;
/// Values of k in one instruction.
pub const STEP: u32 = 8;
/// One stage is multiplied while the others fill.
pub const STAGES: u32 = 3;

/// How a block keeps its operands in shared memory.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Staging {
    /// A's part of a stage,
    pub a: Part,
    /// and B's.
    pub b: Part,
    /// Values of k in a stage: a multiple of [`STEP`].
    pub depth: u32,
    /// The size of a stage.
    pub bytes: u32,
    /// The tiles in each C,
    pub tiles: Divisor,
    /// and in a row of them.
    pub across: Divisor,
}

/// One operand's part of a stage. It lies as it does in global memory, in *runs* of neighbouring
/// addresses, and each value is as far past a multiple of 16 bytes in both.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Part {
    /// The addresses of the whole operand's start and end. Nothing outside them is read.
    pub bounds: [usize; 2],
    /// No copy for a tile goes so many bytes past its first value.
    pub reach: usize,
    /// Bytes from one run to the next in global memory,
    pub source_stride: usize,
    /// from one sweep to the next,
    pub jump: usize,
    /// and from one stage to the next.
    pub advance: usize,
    /// Bytes from one run to the next in shared memory.
    pub stride: u32,
    /// Where it starts in a stage: a multiple of 16.
    pub offset: u32,
    /// 1 if its runs go along k, and otherwise 0.
    pub is_along_k: u16,
    /// 1 if its copies are to go past L1.
    pub skips_l1: u16,
    /// The floats that may come before a run in its first quad: 0 or 3.
    pub margin: u32,
    /// Threads that copy a run, a quad each.
    pub quads: Divisor,
    /// Runs that the block copies at a time.
    pub sweep: u32,
}

/// An entry's sizes.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    /// The entry's name.
    pub entry: &'static str,
    /// Columns of C that a warp sums.
    pub cols: u32,
    /// Warps that a multiprocessor's registers hold.
    pub resident_warps: u32,
}

macro_rules! patches {
    ($($entry:ident: $cols:literal, warps = $warps:literal;)*) => {
        /// Every entry.
        pub const PATCHES: &[Patch] =
            &[$(Patch { entry: stringify!($entry), cols: $cols, resident_warps: $warps }),*];
        $(
            #[cfg(feature = "sm_90a")]
            crate::ptx::launch_bounds!($entry, threads = $warps * 32, blocks = 1);

            /// # Safety
            /// `product` describes live memory, with a k up to [`LONGEST_K`](super::patch::LONGEST_K),
            /// and `staging` suits it and the block. There is a block in x for each tile of each C,
            /// with shared memory for the stages that it fills, and for each warp's patch.
            #[cfg(feature = "sm_90a")]
            #[cuda_std::kernel]
            pub unsafe fn $entry(product: super::Product, staging: Staging) {
                // SAFETY: the caller's promise.
                unsafe { block::run::<{ $cols / 8 }>(product, staging) }
            }
        )*
    };
}

patches! {
    staged_f64_8: 8, warps = 24;
    staged_f64_16: 16, warps = 20;
    staged_f64_24: 24, warps = 16;
    staged_f64_32: 32, warps = 16;
}
