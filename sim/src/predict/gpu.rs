//! What a prediction knows of a GPU: its data sheet, and rates measured on an H100.
//!
//! Each measured rate names its row of `benches/predictions/rates.tsv`. Another card is taken to
//! have the same latencies in cycles, and the same rates for each multiprocessor and cycle.

use crate::Registers;

/// A card's data sheet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpu {
    /// As in `H100`.
    pub name: &'static str,
    /// Compute capability, major and minor.
    pub capability: (u32, u32),
    /// How many it has.
    pub multiprocessors: u32,
    /// TFLOP/s on the FP32 cores.
    pub fp32: f32,
    /// TFLOP/s on the tensor cores, for FP16 with FP32 sums and no sparsity.
    pub fp16: f32,
    /// GB/s of memory.
    pub bandwidth: f32,
    /// MiB of L2.
    pub l2: f32,
}

/// Where a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// Between the GPU and the host's ordinary memory.
    Pageable,
    /// Between the GPU and pinned memory.
    Pinned,
    /// From the GPU's memory to itself.
    OnDevice,
    /// From nowhere: a `memset` on the GPU.
    Fill,
}

/// Cycles until a result can be used, from the rows named `latency`.
pub(super) mod latency {
    pub const ARITHMETIC: f32 = 4.0;
    pub const FP64: f32 = 8.0;
    pub const SPECIAL: f32 = 17.0;
    pub const SHUFFLE: f32 = 24.0;
    pub const SHARED: f32 = 24.0;
    pub const L1: f32 = 34.0;
    pub const L2: f32 = 285.0;
    pub const MEMORY: f32 = 711.0;
    pub const TENSOR: f32 = 26.0;
    /// `branch` has both: from a comparison to a branch on it, and from a jump to its target.
    pub const PREDICATE: f32 = 13.0;
    pub const JUMP: f32 = 10.0;
    /// `barrier latency` and `barrier 1024`: for any block, and more for each of its warps.
    pub const BARRIER: [f32; 2] = [12.0, 2.0];
    /// `shared_add_float alone`: one try of the loop that stands for such an atomic.
    pub const SHARED_SWAP: f32 = 92.0;
    /// `blocks of 1024`: from one block's end to the first instruction of the next.
    pub const BLOCK: f32 = 355.0;
}

/// `launch`, in microseconds: from one kernel's end to that of an empty one queued behind it.
pub(super) const LAUNCH: f64 = 1.71;
/// `blocks of 32`, in cycles.
pub(super) const BLOCK_START: f64 = 1.19;
/// `memory read` and `memory copy`: the share of the published bandwidth that each reaches.
pub(super) const MEMORY_SHARE: [f64; 2] = [0.95, 0.885];
/// `memory random read` and `memory random write`: the bytes that could stream in the time of one
/// access on its own.
pub(super) const SCATTERED_BYTES: [f64; 2] = [98.0, 233.0];
/// `l2 random 64`: the share of L2 that data can fill when every multiprocessor reads it.
pub(super) const L2_SHARE: f64 = 0.5;
/// `once over 32` and `once over 64`: the shares of L2 up to which a launch's data is still there
/// when it runs again, and from which none is.
pub(super) const L2_KEEPS: [f64; 2] = [0.67, 1.2];

/// What one line's part of a request costs, in cycles of one multiprocessor: at least the first,
/// and the second for each sector.
#[derive(Clone, Copy)]
pub(super) struct Toll(f32, f32);

impl Toll {
    /// `l2 random 4` and `l2 read`.
    pub const L2_LOAD: Self = Self(1.93, 1.01);
    /// `l2 write random` and `l2 write`.
    pub const L2_STORE: Self = Self(3.96, 2.04);
    /// `l2 write random` and `l2 write stride 32`: of sectors that are only partly written.
    pub const L2_PARTIAL_STORE: Self = Self(3.96, 2.57);
    /// `add_integer random 4M` and `add_integer in order 4M`.
    pub const L2_ATOMIC: Self = Self(2.93, 2.52);
    /// The rows named `port`: for a multiprocessor that has L2 to itself.
    pub const LINK_LOAD: Self = Self(1.0, 0.32);
    pub const LINK_STORE: Self = Self(2.0, 1.0);

    pub fn of(self, sectors: u32) -> f32 {
        self.0.max(self.1 * sectors as f32)
    }
}

/// `l1 rate`: the least cycles that a request to global memory takes of L1.
pub(super) const L1_REQUEST: f32 = 1.13;
/// `l1 stride 132`
pub(super) const L1_LINES_A_CYCLE: f32 = 4.0;
/// `add_integer in order 1k`: the bytes whose atomics queue at one place.
pub(super) const ATOMIC_SPAN: u64 = 512;
/// `add_integer one word` and `add_float one word`, in cycles: an update of one sector in such a
/// queue, and one of a float that must wait for the last.
pub(super) const ATOMIC_TURN: [f64; 2] = [1.45, 3.48];
/// `mma rate`: the share of Hopper's tensor rate that it reaches without `wgmma`.
pub(super) const MMA_SHARE: f32 = 0.63;
/// `pinned` and `pageable`, which are copies and no kernels: bytes a microsecond.
const HOST_RATES: [f64; 2] = [54_900.0, 8_500.0];

/// What a compute capability fixes of a multiprocessor, from CUDA's programming guide.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Multiprocessor {
    /// The most warps that it holds.
    pub warps: u32,
    /// The most blocks.
    pub blocks: u32,
    /// Its shared memory.
    pub shared_bytes: u32,
    /// The shared memory that the driver takes for each block.
    pub reserved_bytes: u32,
    /// Shared memory and L1 together.
    cache_bytes: u32,
    /// Results a cycle.
    pub(super) fp32_lanes: f32,
    pub(super) fp64_lanes: f32,
}

impl Multiprocessor {
    /// That of a compute capability from 7.0 on.
    pub fn of(capability: (u32, u32)) -> Self {
        let (warps, blocks, shared, cache, fp32_lanes, fp64_lanes) = match capability {
            (7, 0) => (64, 32, 96, 128, 64.0, 32.0),
            (7, 2) => (64, 32, 96, 128, 64.0, 2.0),
            (..8, _) => (32, 16, 64, 96, 64.0, 2.0),
            (8, 0) => (64, 32, 164, 192, 64.0, 32.0),
            (8, 7) => (48, 16, 164, 192, 128.0, 2.0),
            (8, ..9) => (48, 16, 100, 128, 128.0, 2.0),
            (9 | 10, _) => (64, 32, 228, 256, 128.0, 64.0),
            (11, _) => (48, 24, 228, 256, 128.0, 2.0),
            _ => (48, 24, 100, 128, 128.0, 2.0),
        };
        let reserved_bytes = if capability.0 < 8 { 0 } else { 1024 };
        let (shared_bytes, cache_bytes) = (shared << 10, cache << 10);
        Self { warps, blocks, shared_bytes, reserved_bytes, cache_bytes, fp32_lanes, fp64_lanes }
    }

    /// The most shared memory that one block may ask for.
    pub fn block_shared_bytes(&self) -> u32 {
        self.shared_bytes - self.reserved_bytes
    }

    /// The least shared memory for a block that leaves room for no more than so many `blocks`.
    pub fn shared_bytes_to_hold(&self, blocks: u32) -> u32 {
        (self.shared_bytes / (blocks + 1) + 1).saturating_sub(self.reserved_bytes)
    }

    /// What so many blocks leave of L1. It is no perfect cache, and holds about seven eighths of
    /// what it could.
    pub(super) fn l1_bytes(&self, blocks: u32, shared_bytes: u32) -> u32 {
        (self.cache_bytes / 8 * 7).saturating_sub(blocks * (shared_bytes + self.reserved_bytes))
    }

    /// How many blocks of so many warps it holds at once, and what leaves no room for another.
    pub fn fits(&self, warps: u32, registers: Registers, shared_bytes: u32) -> (u32, &'static str) {
        let taken = shared_bytes.saturating_add(self.reserved_bytes).div_ceil(128).max(1);
        let counts = [
            (self.warps / warps, "warps"),
            (self.blocks, "blocks"),
            (registers.most_warps() / warps, "registers"),
            (self.shared_bytes / 128 / taken, "shared memory"),
        ];
        counts.into_iter().min_by_key(|it| it.0).unwrap_or_default()
    }
}

impl Gpu {
    /// The SXM model, on which the rates were measured.
    pub const H100: Self = Self {
        name: "H100",
        capability: (9, 0),
        multiprocessors: 132,
        fp32: 66.9,
        fp16: 989.4,
        bandwidth: 3350.0,
        l2: 50.0,
    };

    /// The predicted time of a copy.
    pub fn copy_microseconds(&self, bytes: u64, route: Route) -> f64 {
        let (bytes, fits) = (bytes as f64, |bytes| bytes <= L2_KEEPS[0] * self.l2_bytes());
        let through_l2 = |toll: Toll| {
            bytes / 32.0 * f64::from(toll.1) / f64::from(self.multiprocessors) / self.megahertz()
        };
        LAUNCH
            + match route {
                Route::Pinned => bytes / HOST_RATES[0],
                Route::Pageable => bytes / HOST_RATES[1],
                Route::Fill if fits(bytes) => through_l2(Toll::L2_STORE),
                Route::Fill => bytes / self.memory_rate(MEMORY_SHARE[0]),
                Route::OnDevice if fits(2.0 * bytes) => {
                    through_l2(Toll::L2_LOAD) + through_l2(Toll::L2_STORE)
                }
                Route::OnDevice => 2.0 * bytes / self.memory_rate(MEMORY_SHARE[1]),
            }
    }

    /// What each of its multiprocessors has.
    pub fn multiprocessor(&self) -> Multiprocessor {
        Multiprocessor::of(self.capability)
    }

    /// The clock at which the FP32 rate is published.
    pub(super) fn megahertz(&self) -> f64 {
        let lanes = self.multiprocessor().fp32_lanes * self.multiprocessors as f32;
        f64::from(self.fp32 * 1e6 / (2.0 * lanes))
    }

    /// FP16 operations that a multiprocessor's tensor cores do in a cycle.
    pub(super) fn tensor_operations(&self) -> f32 {
        self.fp16 / self.fp32 * 2.0 * self.multiprocessor().fp32_lanes
    }

    /// Bytes a microsecond.
    pub(super) fn memory_rate(&self, share: f64) -> f64 {
        share * f64::from(self.bandwidth) * 1e3
    }

    pub(super) fn l2_bytes(&self) -> f64 {
        f64::from(self.l2) * f64::from(1 << 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_may_have_the_shared_memory_that_nvidia_publishes() {
        for (kibibytes, capabilities) in [
            (64, &[(7, 5)][..]),
            (96, &[(7, 0), (7, 2)]),
            (99, &[(8, 6), (8, 9), (12, 0)]),
            (163, &[(8, 0), (8, 7)]),
            (227, &[(9, 0), (10, 0), (11, 0)]),
        ] {
            for &it in capabilities {
                assert_eq!(Multiprocessor::of(it).block_shared_bytes(), kibibytes << 10, "{it:?}");
            }
        }
    }

    #[test]
    fn shared_memory_can_hold_a_multiprocessor_to_any_few_blocks() {
        let hopper = Multiprocessor::of((9, 0));
        let fitting = |bytes| hopper.fits(1, Registers { count: 32, spilled_bytes: None }, bytes).0;
        for blocks in 1..12 {
            assert_eq!(fitting(hopper.shared_bytes_to_hold(blocks)), blocks);
        }
    }

    #[test]
    fn blocks_with_no_shared_memory_take_from_l1_only_what_the_driver_reserves() {
        let taken = |it: Multiprocessor| it.l1_bytes(0, 0) - it.l1_bytes(16, 0);
        assert_eq!([(7, 5), (9, 0)].map(Multiprocessor::of).map(taken), [0, 16 << 10]);
    }
}
