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

/// One instruction from registers to a register, as in `pure!("neg.f32", reg32, x: reg32)`.
macro_rules! pure {
    ($opcode:expr, $result:ident $(, $operand:ident: $class:ident)*) => {{
        #[cfg(target_os = "cuda")]
        {
            let result;
            // SAFETY: the instruction touches only these registers.
            unsafe {
                core::arch::asm!(
                    concat!($opcode, " {}", $(", {}", crate::ptx::nothing!($operand),)* ";"),
                    out($result) result, $(in($class) $operand,)* options(pure, nomem, nostack),
                );
            }
            result
        }
        #[cfg(not(target_os = "cuda"))]
        {
            let _ = ($($operand,)*);
            crate::sys::off_the_gpu()
        }
    }};
}
pub(crate) use pure;

/// Stands for any result of the GPU's.
#[cfg(not(target_os = "cuda"))]
pub fn off_the_gpu<T>() -> T {
    panic!("this function runs only in a kernel")
}
