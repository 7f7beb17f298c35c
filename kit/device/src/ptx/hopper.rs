//! Hopper's ways to arrange threads: clusters, register budgets and overlapped launches (PTX
//! manual: `barrier.cluster`, `setmaxnreg`, `griddepcontrol`).

use crate::asm;

/// Threads in a warpgroup: four warps that issue `wgmma` together, and share a register budget.
pub const WARPGROUP: u32 = 128;

/// This block's number in its cluster.
#[inline(always)]
pub fn cluster_rank() -> u32 {
    let rank;
    // SAFETY: this reads a special register.
    unsafe { asm!("mov.u32 {}, %cluster_ctarank;", out(reg32) rank, options(pure, nomem)) };
    rank
}

/// A barrier for every thread of the cluster.
#[inline(always)]
pub fn sync_cluster() {
    // SAFETY: this touches no memory by itself.
    unsafe { asm!("barrier.cluster.arrive;", "barrier.cluster.wait;") }
}

/// The same, but it orders only what a fence has published. That saves half a microsecond.
#[inline(always)]
pub fn meet_cluster() {
    // SAFETY: this touches no memory by itself.
    unsafe { asm!("barrier.cluster.arrive.relaxed;", "barrier.cluster.wait;") }
}

/// Lowers this warpgroup's registers a thread to `COUNT`, and frees the rest for the block.
///
/// # Safety
/// The whole warpgroup calls this together.
#[inline(always)]
pub unsafe fn shrink_registers<const COUNT: u32>() {
    // SAFETY: the caller's promise; ptxas keeps the code that follows within the budget.
    unsafe { asm!("setmaxnreg.dec.sync.aligned.u32 {};", const COUNT) }
}

/// Raises this warpgroup's registers a thread to `COUNT`, once others have freed enough.
///
/// # Safety
/// The whole warpgroup calls this together.
#[inline(always)]
pub unsafe fn grow_registers<const COUNT: u32>() {
    // SAFETY: the caller's promise.
    unsafe { asm!("setmaxnreg.inc.sync.aligned.u32 {};", const COUNT) }
}

/// Lets the next launch's blocks start once every block of this one has come this far.
#[inline(always)]
pub fn release_next_launch() {
    // SAFETY: this touches no memory.
    unsafe { asm!("griddepcontrol.launch_dependents;") }
}

/// Waits until the launch before this one has ended, and its writes can be seen.
#[inline(always)]
pub fn await_previous_launch() {
    // SAFETY: this touches no memory by itself.
    unsafe { asm!("griddepcontrol.wait;") }
}

/// The same, but not before all these aligned `addresses` are known, so that working them out costs
/// no time. ptxas would move a plain wait ahead of that work.
#[inline(always)]
pub fn await_previous_launch_with<const N: usize>(addresses: [usize; N]) {
    let mixed = addresses.iter().fold(0, |mixed, address| mixed | address);
    // SAFETY: this touches no memory by itself.
    unsafe {
        asm!(
            "{{ .reg .pred waits; setp.ne.u64 waits, {}, 1; @waits griddepcontrol.wait; }}",
            in(reg64) mixed,
        );
    }
}

/// Marks where a kernel waits for the launch before it, if the two overlap: once the aligned
/// `address` is known, and before any access to global memory. What comes earlier then costs no time.
/// It suits any target, since the build puts the wait in only for Hopper.
#[inline(always)]
pub fn overlap_until(address: usize) {
    // SAFETY: this touches no memory. The test stops ptxas from moving the wait up.
    unsafe {
        asm!(
            "{{ .reg .pred waits; setp.ne.u64 waits, {}, 1; not.pred waits, waits; }}",
            in(reg64) address,
        );
    }
}
