//! Barriers in shared memory that count threads' arrivals and copied bytes, and the bulk copies
//! (TMA) that report to them (PTX manual: `mbarrier`, `cp.async.bulk`).

use crate::asm;

/// A phase ends when all its arrivals have come and all its expected bytes have landed. The next
/// then starts by itself, so a waiter names the phase by its parity.
#[derive(Clone, Copy)]
pub struct Barrier(u32);

impl Barrier {
    /// Bytes of shared memory that one takes.
    pub const BYTES: u32 = 8;

    /// # Safety
    /// These 8 aligned bytes of shared memory serve only as this barrier, in every block of the
    /// cluster, and are initialised before any other use.
    #[inline(always)]
    pub unsafe fn at(address: u32) -> Self {
        Self(address)
    }

    /// Its place in shared memory.
    #[inline(always)]
    pub fn address(self) -> u32 {
        self.0
    }

    /// Sets how many arrivals end each phase.
    #[inline(always)]
    pub fn init(self, arrivals: u32) {
        // SAFETY: the promise of `at`.
        unsafe {
            asm!("mbarrier.init.shared::cta.b64 [{}], {};", in(reg32) self.0, in(reg32) arrivals)
        }
    }

    /// Makes this thread's `init`s known to the cluster and its copy engines, at the next barrier.
    #[inline(always)]
    pub fn publish_inits() {
        // SAFETY: this touches no memory by itself.
        unsafe { asm!("fence.mbarrier_init.release.cluster;") }
    }

    /// Arrives. This thread's earlier accesses come before whatever follows a wait for the phase.
    #[inline(always)]
    pub fn arrive(self) {
        // SAFETY: the promise of `at`.
        unsafe { asm!("mbarrier.arrive.shared::cta.b64 _, [{}];", in(reg32) self.0) }
    }

    /// Arrives once every [copy](super::async_copy) that this thread has started has landed.
    #[inline(always)]
    pub fn arrive_after_copies(self) {
        // SAFETY: the promise of `at`.
        unsafe { asm!("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [{}];", in(reg32) self.0) }
    }

    /// Arrives at this barrier's twin in the cluster's block number `rank`.
    #[inline(always)]
    pub fn arrive_in(self, rank: u32) {
        // SAFETY: the promise of `at`.
        unsafe {
            asm!(
                "{{ .reg .b32 twin; mapa.shared::cluster.u32 twin, {}, {};",
                "mbarrier.arrive.shared::cluster.b64 _, [twin]; }}",
                in(reg32) self.0, in(reg32) rank,
            );
        }
    }

    /// Arrives, and has the phase last until `bytes` have been copied too.
    #[inline(always)]
    pub fn arrive_expecting(self, bytes: u32) {
        // SAFETY: the promise of `at`.
        unsafe {
            asm!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", in(reg32) self.0, in(reg32) bytes);
        }
    }

    /// Waits for the end of the phase with this parity. On a new barrier, parity 1 has ended.
    #[inline(always)]
    pub fn wait(self, parity: u32) {
        let mut ended: u32 = 0;
        while ended == 0 {
            // SAFETY: the promise of `at`.
            unsafe {
                asm!(
                    "{{ .reg .pred ended; mbarrier.try_wait.parity.shared::cta.b64 ended, [{1}], {2};",
                    "selp.u32 {0}, 1, 0, ended; }}",
                    out(reg32) ended, in(reg32) self.0, in(reg32) parity,
                );
            }
        }
    }
}

/// Orders this thread's accesses to shared memory before bulk copies and `wgmma` that follow the next barrier.
#[inline(always)]
pub fn yield_to_copies() {
    // SAFETY: this touches no memory by itself.
    unsafe { asm!("fence.proxy.async.shared::cta;") }
}

/// The same for global memory, and the accesses that are ordered before this.
#[inline(always)]
pub fn yield_global_to_copies() {
    // SAFETY: this touches no memory by itself.
    unsafe { asm!("fence.proxy.async.global;") }
}

/// Starts to copy `bytes` from global to shared memory, all multiples of 16, and counts them on
/// `barrier`. With `blocks`, a mask of ranks, one read serves the same place and barrier in each.
#[macro_export]
#[doc(hidden)]
macro_rules! __mbarrier_bulk_copy {
    ($to:expr, $from:expr, $bytes:expr, $barrier:expr) => {
        $crate::asm!(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
            in(reg32) $to, in(reg64) $from, in(reg32) $bytes, in(reg32) $barrier.address(),
        )
    };
    ($to:expr, $from:expr, $bytes:expr, $barrier:expr, blocks = $blocks:expr) => {
        $crate::asm!(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster",
            "[{}], [{}], {}, [{}], {};",
            in(reg32) $to, in(reg64) $from, in(reg32) $bytes, in(reg32) $barrier.address(),
            in(reg16) $blocks,
        )
    };
}
pub use __mbarrier_bulk_copy as bulk_copy;
