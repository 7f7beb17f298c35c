//! Small named wrappers for what Rust cannot say. They serve Warpline's own kernels, and may change
//! in any release.
//!
//! Wrappers that touch memory are macros, so that each serves any type of its width. Like the rest,
//! they pass a check for the host. The PTX manual is at
//! <https://docs.nvidia.com/cuda/parallel-thread-execution>.
//!
//! ```no_run
//! use warpline_kit::ptx::{fma, shared};
//!
//! let tile = shared::tile!(tile[8][8]);
//! // SAFETY: no other thread touches this element.
//! unsafe { shared::store!(tile.at(0, 0), fma(1.0, 2.0, 3.0)) };
//! ```

pub mod async_copy;
pub mod global;
pub mod hopper;
pub mod mbarrier;
pub mod mma;
pub mod shared;
pub mod warp;
pub mod wgmma;

use crate::asm;
pub use crate::sys::pinned;

/// `a * b + c` with one rounding. Rust never fuses the two operators by itself.
#[inline(always)]
pub fn fma(a: f32, b: f32, c: f32) -> f32 {
    crate::sys::fma(a, b, c)
}

/// `a * b - c`, likewise. LLVM would spend an instruction on the sign of a `c` that assembly gave.
#[inline(always)]
pub fn fms(a: f32, b: f32, c: f32) -> f32 {
    let result;
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "{{ .reg .f32 minus; neg.f32 minus, {3}; fma.rn.f32 {0}, {1}, {2}, minus; }}",
            out(reg32) result, in(reg32) a, in(reg32) b, in(reg32) c, options(pure, nomem),
        );
    }
    result
}

/// The greater of `size` and `value`'s magnitude, or NaN if either is. Needs sm_80.
#[inline(always)]
pub fn larger_size(size: f32, value: f32) -> f32 {
    let result;
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "{{ .reg .f32 size; abs.f32 size, {2}; max.NaN.f32 {0}, {1}, size; }}",
            out(reg32) result, in(reg32) size, in(reg32) value, options(pure, nomem),
        );
    }
    result
}

/// Calls `body` for `0..count`, at least once, in a loop that neither LLVM nor ptxas unrolls. Code
/// that runs once a tile would otherwise push the main loop out of the instruction cache.
#[inline(always)]
pub fn rolled(mut count: u32, mut body: impl FnMut(u32)) {
    let mut index = 0;
    loop {
        // SAFETY: this is a directive, and a comment that hides `count` from LLVM.
        unsafe { asm!(".pragma \"nounroll\"; // {}", inout(reg32) count, options(nomem)) };
        body(index);
        index += 1;
        if index >= count {
            break;
        }
    }
}

/// The thread's index in x, read anew. What is worked out from it then cannot be hoisted out of an
/// outer loop, to sit in registers that the inner one needs.
#[inline(always)]
pub fn fresh_thread_id() -> u32 {
    let id;
    // SAFETY: this reads a special register, which is below 1024.
    unsafe {
        asm!("mov.u32 {}, %tid.x;", out(reg32) id, options(nomem));
        core::hint::assert_unchecked(id < 1024);
    }
    id
}

/// The block's indices in x and y, likewise.
#[inline(always)]
pub fn fresh_block_id() -> (u32, u32) {
    let (x, y);
    // SAFETY: this reads special registers.
    unsafe {
        asm!(
            "mov.u32 {}, %ctaid.x; mov.u32 {}, %ctaid.y;",
            out(reg32) x, out(reg32) y, options(nomem),
        );
    }
    (x, y)
}

/// A barrier for the block, which also says whether any thread's `vote` was true.
#[inline(always)]
pub fn sync_threads_or(vote: bool) -> bool {
    let any: u32;
    // SAFETY: this touches no memory by itself.
    unsafe {
        asm!(
            "{{ .reg .pred vote; setp.ne.u32 vote, {1}, 0; bar.red.or.pred vote, 0, vote;",
            "selp.u32 {0}, 1, 0, vote; }}",
            out(reg32) any, in(reg32) u32::from(vote),
        );
    }
    any != 0
}

/// Some whole warps, with one of the block's 16 barriers to themselves. Barrier 0 is the block's.
#[derive(Clone, Copy)]
pub struct Team {
    /// The barrier's number.
    pub barrier: u32,
    /// How many threads meet there.
    pub threads: u32,
}

impl Team {
    /// Waits for the whole team.
    #[inline(always)]
    pub fn sync(self) {
        // SAFETY: this touches no memory by itself.
        unsafe { asm!("bar.sync {}, {};", in(reg32) self.barrier, in(reg32) self.threads) }
    }

    /// Counts as having come, and goes on.
    #[inline(always)]
    pub fn arrive(self) {
        // SAFETY: this touches no memory by itself.
        unsafe { asm!("bar.arrive {}, {};", in(reg32) self.barrier, in(reg32) self.threads) }
    }

    /// As [`Self::sync`], and says whether any thread's `vote` was true.
    #[inline(always)]
    pub fn any(self, vote: bool) -> bool {
        let any: u32;
        // SAFETY: this touches no memory by itself.
        unsafe {
            asm!(
                "{{ .reg .pred vote; setp.ne.u32 vote, {1}, 0; bar.red.or.pred vote, {2}, {3}, vote;",
                "selp.u32 {0}, 1, 0, vote; }}",
                out(reg32) any, in(reg32) u32::from(vote),
                in(reg32) self.barrier, in(reg32) self.threads,
            );
        }
        any != 0
    }
}

/// CUDA C's `__launch_bounds__` and `__cluster_dims__`: an entry's threads a block, the blocks
/// that must fit on a multiprocessor, and the blocks in a cluster. The build moves the directives
/// from this comment to the entry.
#[macro_export]
#[doc(hidden)]
macro_rules! __ptx_launch_bounds {
    ($entry:ident, threads = $threads:expr, blocks = $blocks:expr $(, cluster = $cluster:expr)?) => {
        #[cfg(target_os = "cuda")]
        core::arch::global_asm!(
            concat!(
                "// @entry ", stringify!($entry), " .maxntid {}, 1, 1 .minnctapersm {}",
                $(" .reqnctapercluster {}, 1, 1", $crate::ptx::nothing!($cluster))?
            ),
            const $threads, const $blocks $(, const $cluster)?
        );
    };
}
pub use __ptx_launch_bounds as launch_bounds;

/// Lets a macro repeat text once for each of its arguments without printing them.
#[macro_export]
#[doc(hidden)]
macro_rules! __ptx_nothing {
    ($($ignored:tt)*) => {
        ""
    };
}
pub use __ptx_nothing as nothing;

/// Calls `body` in one arm of a branch, and stops LLVM from merging its start or its end with the
/// other arm's. ptxas cannot keep a group of `wgmma`s together across a branch.
#[inline(always)]
pub fn apart(body: impl FnOnce()) {
    // SAFETY: this is a comment.
    let mark = || unsafe { asm!("// apart") };
    mark();
    body();
    mark();
}
