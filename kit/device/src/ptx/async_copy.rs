//! Copies from global to shared memory that pass no register and block no thread (PTX manual:
//! `cp.async`). The data may be read only after [`wait`] and, from other threads, a barrier.

use crate::asm;

/// Starts to copy one float, and has L2 fetch the rest of its line. If `present`, a `u32`, is
/// zero, it writes zero and reads nothing.
#[macro_export]
#[doc(hidden)]
macro_rules! __async_copy_start {
    ($to:expr, $from:expr, $present:expr) => {
        $crate::asm!(
            "{{ .reg .pred absent; setp.eq.u32 absent, {2}, 0;",
            "cp.async.ca.shared.global.L2::128B [{0}], [{1}], 4, absent; }}",
            in(reg32) $to, in(reg64) $from, in(reg32) $present,
        )
    };
}
pub use __async_copy_start as start;

/// The same for an aligned quad. It has L2 fetch the rest of the 256 bytes.
#[macro_export]
#[doc(hidden)]
macro_rules! __async_copy_start4 {
    ($to:expr, $from:expr, $present:expr) => {
        $crate::asm!(
            "{{ .reg .pred absent; setp.eq.u32 absent, {2}, 0;",
            "cp.async.cg.shared.global.L2::256B [{0}], [{1}], 16, absent; }}",
            in(reg32) $to, in(reg64) $from, in(reg32) $present,
        )
    };
}
pub use __async_copy_start4 as start4;

/// Starts to copy one float if `wanted`, with no branch.
#[macro_export]
#[doc(hidden)]
macro_rules! __async_copy_start_if {
    ($to:expr, $from:expr, $wanted:expr) => {
        $crate::asm!(
            "{{ .reg .pred wanted; setp.ne.u32 wanted, {2}, 0;",
            "@wanted cp.async.ca.shared.global [{0}], [{1}], 4; }}",
            in(reg32) $to, in(reg64) $from, in(reg32) u32::from($wanted),
        )
    };
}
pub use __async_copy_start_if as start_if;

/// Starts to copy an aligned quad if `wanted`, with no branch. With `"ca"` it goes through L1, which
/// merges a warp's requests where quads do not line up with sectors. With `"cg"` it needs no room there.
#[macro_export]
#[doc(hidden)]
macro_rules! __async_copy_start4_if {
    ($cache:literal, $to:expr, $from:expr, $wanted:expr) => {
        $crate::asm!(
            "{{ .reg .pred wanted; setp.ne.u32 wanted, {2}, 0;",
            concat!("@wanted cp.async.", $cache, ".shared.global.L2::128B [{0}], [{1}], 16; }}"),
            in(reg32) $to, in(reg64) $from, in(reg32) u32::from($wanted),
        )
    };
}
pub use __async_copy_start4_if as start4_if;

/// Closes the group of copies that this thread has started since the last call.
#[inline(always)]
pub fn commit() {
    // SAFETY: this touches no memory by itself.
    unsafe { asm!("cp.async.commit_group;") }
}

/// Waits until at most `pending`, a constant up to 3, of this thread's groups are unfinished.
#[inline(always)]
pub fn wait(pending: u32) {
    // SAFETY: this touches no memory by itself.
    unsafe {
        match pending {
            0 => asm!("cp.async.wait_group 0;"),
            1 => asm!("cp.async.wait_group 1;"),
            2 => asm!("cp.async.wait_group 2;"),
            _ => asm!("cp.async.wait_group 3;"),
        }
    }
}
