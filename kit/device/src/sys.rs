//! The instructions behind the public modules. Those that threads execute together are LLVM's
//! intrinsics: it would feel free to copy an `asm!` into the two arms of a branch.

macro_rules! intrinsics {
    ($($link:literal fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[cfg(target_os = "cuda")]
        unsafe extern "unadjusted" {
            #[link_name = concat!("llvm.nvvm.", $link)]
            pub safe fn $name($($argument: $type),*) $(-> $result)?;
        }

        #[cfg(not(target_os = "cuda"))]
        pub fn $name($(_: $type),*) $(-> $result)? {
            crate::sys::off_the_gpu()
        }
    )*};
}

intrinsics! {
    "read.ptx.sreg.laneid" fn lane() -> u32;
    "read.ptx.sreg.tid.x" fn thread_x() -> u32;
    "read.ptx.sreg.tid.y" fn thread_y() -> u32;
    "read.ptx.sreg.tid.z" fn thread_z() -> u32;
    "read.ptx.sreg.ntid.x" fn threads_x() -> u32;
    "read.ptx.sreg.ntid.y" fn threads_y() -> u32;
    "read.ptx.sreg.ntid.z" fn threads_z() -> u32;
    "read.ptx.sreg.ctaid.x" fn block_x() -> u32;
    "read.ptx.sreg.ctaid.y" fn block_y() -> u32;
    "read.ptx.sreg.ctaid.z" fn block_z() -> u32;
    "read.ptx.sreg.nctaid.x" fn blocks_x() -> u32;
    "read.ptx.sreg.nctaid.y" fn blocks_y() -> u32;
    "read.ptx.sreg.nctaid.z" fn blocks_z() -> u32;
    "isspacep.global" fn is_global(address: *const u8) -> bool;
    "reflect" fn reflect(name: *const u8) -> u32;
    "shfl.sync.idx.i32" fn shuffle(lanes: u32, value: u32, lane: u32, last: u32) -> u32;
    "shfl.sync.bfly.i32" fn shuffle_xor(lanes: u32, value: u32, mask: u32, last: u32) -> u32;
    "shfl.sync.up.i32" fn shuffle_up(lanes: u32, value: u32, by: u32, first: u32) -> u32;
    "shfl.sync.down.i32" fn shuffle_down(lanes: u32, value: u32, by: u32, last: u32) -> u32;
    "vote.ballot.sync" fn ballot(lanes: u32, vote: bool) -> u32;
    "vote.any.sync" fn any(lanes: u32, vote: bool) -> bool;
    "vote.all.sync" fn all(lanes: u32, vote: bool) -> bool;
    "bar.warp.sync" fn sync_warp(lanes: u32);
    "barrier.cta.sync.aligned.all" fn sync_block(barrier: u32);
    "barrier.cta.red.or.aligned.all" fn block_any(barrier: u32, vote: bool) -> bool;
    "barrier.cta.red.and.aligned.all" fn block_all(barrier: u32, vote: bool) -> bool;
    "barrier.cta.red.popc.aligned.all" fn block_count(barrier: u32, vote: bool) -> u32;
}

/// Goes beside assembly that a warp must execute together: LLVM does not copy a block with a vote.
/// No lane takes part in this one, and the adapter removes it.
#[inline(always)]
pub fn keep_together() {
    all(0, false);
}

/// Nothing defines this function: the adapter makes each call a cast, which Rust cannot write.
#[inline(always)]
pub fn shared_offset(address: *const u8) -> u32 {
    #[cfg(target_os = "cuda")]
    {
        unsafe extern "C" {
            safe fn __shared_offset(address: *const u8) -> u32;
        }
        __shared_offset(address)
    }
    #[cfg(not(target_os = "cuda"))]
    {
        let _ = address;
        off_the_gpu()
    }
}

/// Whether the kernels are compiled for Ampere or later. This crate itself never is, so LLVM
/// answers where the caller is inlined, and drops the other branch.
#[inline(always)]
pub fn has_ampere() -> bool {
    reflect(c"__CUDA_ARCH".as_ptr().cast()) >= 800
}

#[cfg(target_os = "cuda")]
pub use core::intrinsics::fmaf32 as fma;

#[cfg(not(target_os = "cuda"))]
pub fn fma(_: f32, _: f32, _: f32) -> f32 {
    off_the_gpu()
}

/// `value`, worked out by this point. LLVM would otherwise put that off until its first use, and
/// keep all that it depends on in registers.
#[inline(always)]
pub fn pinned(mut value: u32) -> u32 {
    // SAFETY: this is a comment.
    unsafe { crate::asm!("// {}", inout(reg32) value, options(nomem)) };
    value
}

/// One instruction from registers to a register, as in `pure!("neg.f32", reg32, x: reg32)`.
macro_rules! pure {
    ($opcode:expr, $result:ident $(, $operand:ident: $class:ident)*) => {{
        let result;
        // SAFETY: the instruction touches only these registers.
        unsafe {
            crate::asm!(
                concat!($opcode, " {}", $(", {", stringify!($operand), "}",)* ";"),
                out($result) result, $($operand = in($class) $operand,)* options(pure, nomem, nostack),
            );
        }
        result
    }};
}
pub(crate) use pure;

/// Stands for any result of the GPU's.
#[cfg(not(target_os = "cuda"))]
pub fn off_the_gpu<T>() -> T {
    panic!("this function runs only in a kernel")
}
