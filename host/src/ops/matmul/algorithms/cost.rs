//! The estimate of a method's time: a few counts, and a price for each. The counts follow from how
//! it divides the product and from the card's rates. The prices are in `fitted.rs`.

use super::slices::Slices;
use crate::launch::Hardware;
use crate::ops::matmul::{Gemm, Operand};
use bytemuck::{Pod, Zeroable};

/// Cycles in a microsecond, at the clock that the prices were fitted at.
const CLOCK: f32 = 1980.0;
/// Operands of up to the first size stay in L2 from call to call, and past the second none do.
const CACHED_BYTES: [f32; 2] = [20e6, 55e6];

/// The prices of one kernel.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Prices {
    /// Microseconds to start and end, for all its launches but `finish`.
    pub start: f32,
    /// The time of its multiply-adds, over their time at the cores' peak.
    pub arithmetic: f32,
    /// Cycles for each 32 values that a block reads.
    pub read: f32,
    /// Cycles for each 32 outputs of a tile,
    pub output: f32,
    /// and more if C's rows are not aligned quads.
    pub ragged: f32,
    /// Cycles that a block waits for each stage, if no other has work,
    pub stage: f32,
    /// and microseconds for a tile's first values and last stores.
    pub tile: f32,
    /// The time of the bytes that L2 does not hold, over their time at the memory's peak.
    pub missed: f32,
}

/// The prices that every kernel shares.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shared {
    /// What a read costs more, as a share, if its operand is not in aligned quads, and runs along k
    pub ragged_along_k: f32,
    /// or across it.
    pub ragged_across_k: f32,
    /// What a wait costs more, as a share, if L2 holds none of the operands.
    pub uncached_wait: f32,
    /// The time of a split pass's bytes, over their time from memory.
    pub split: f32,
    /// Microseconds for each wave of its blocks, which a short k leaves mostly idle.
    pub split_wave: f32,
    /// The time of `finish`'s bytes, over their time from memory,
    pub finished: f32,
    /// and microseconds for its launch, which double if L2 holds none of the operands.
    pub finish: f32,
}

/// A kernel's prices, and its name in `fitted.rs`.
#[derive(Debug)]
pub(crate) struct Fitted(
    #[cfg_attr(not(feature = "tuning"), allow(dead_code))] pub &'static str,
    pub Prices,
);

/// What a method would do. Bytes are given as their microseconds from memory.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// For the busiest multiprocessor: microseconds of multiply-adds at its peak,
    arithmetic: f32,
    /// values that it reads, all of them and the ragged ones along k and across it,
    reads: [f32; 3],
    /// outputs of its tiles, and those inside C that are ragged,
    outputs: [f32; 2],
    /// and the tiles and stages that it takes one after another.
    tiles: f32,
    stages: f32,
    /// The share of its operands that L2 does not hold, and their bytes.
    missing: f32,
    missed: f32,
    split: f32,
    split_waves: f32,
    /// Zero unless k is sliced.
    finished: f32,
}

impl Counts {
    /// The estimate. Instructions, waits and memory overlap, though never wholly.
    pub fn micros(&self, own: &Prices, shared: &Shared) -> f32 {
        let ([reads, along_k, across_k], [outputs, ragged_outputs]) = (self.reads, self.outputs);
        let reads = own.read
            * (reads + shared.ragged_along_k * along_k + shared.ragged_across_k * across_k);
        let outputs = own.output * outputs + own.ragged * ragged_outputs;
        let instructions = own.arithmetic * self.arithmetic + (reads + outputs) / 32.0 / CLOCK;
        let waits = own.stage * self.stages / CLOCK + own.tile * self.tiles;
        let waits = waits * (1.0 + shared.uncached_wait * self.missing);
        let memory = own.missed * self.missed;
        let overlapped = [instructions, waits, memory].map(|time| f64::from(time).powi(2));
        let finish = shared.finish * (1.0 + self.missing) + shared.finished * self.finished;
        let finish = if self.finished > 0.0 { finish } else { 0.0 };
        own.start
            + shared.split * self.split
            + shared.split_wave * self.split_waves
            + overlapped.iter().sum::<f64>().sqrt() as f32
            + finish
    }
}

pub(crate) struct Cost {
    pub prices: &'static Fitted,
    pub counts: Counts,
}

/// How a method divides a product.
pub(super) struct Division {
    /// A tile's rows and columns.
    pub tile: [u32; 2],
    /// The values of k in a stage.
    pub depth: u32,
    /// The tiles that a multiprocessor works on at once.
    pub resident: u32,
    /// Multiply-adds in a microsecond, for one multiprocessor at its peak.
    pub rate: f32,
    pub slices: Slices,
    /// The warps that take turns along k, and each hand over a sum for every output.
    pub sharers: u32,
    /// The times that each slice is written.
    pub runs: u64,
    /// The waits in each run that are as long as that for its first values.
    pub starts: f32,
    /// The warps that work on a tile.
    pub warps: f32,
    /// The values of A, and of B, that pass through L1 for each that is used.
    pub spread: [f32; 2],
    /// What a pass before the main kernel writes, and its waves of blocks.
    pub split: (u64, f32),
}

impl Division {
    pub fn cost(&self, gemm: &Gemm, hardware: &Hardware, prices: &'static Fitted) -> Cost {
        let Self { tile: [rows, cols], slices, .. } = *self;
        let (down, across) = (gemm.m.div_ceil(rows.into()), gemm.n.div_ceil(cols.into()));
        let tasks = [across, gemm.batch, slices.count].into_iter().fold(down, u64::saturating_mul);
        let busiest = tasks.div_ceil(hardware.multiprocessors.into());
        let waves = busiest.div_ceil(self.resident.into()) as f32;
        // Its warps are shared among four schedulers, and the busiest of those counts.
        let busiest = (busiest as f32 * self.warps / 4.0).ceil() * 4.0 / self.warps;
        let len = slices.len.min(gemm.k);
        let (stages, runs) = (len.div_ceil(self.depth.into()) as f32, self.runs as f32);
        // The part of a tile that lies inside C.
        let inside = [gemm.m as f32 / down as f32, gemm.n as f32 / across as f32];

        let [from_a, from_b] = inside.map(|lines| busiest * lines * len as f32);
        let ragged = |along_k: bool| {
            let counts =
                |x: Operand, runs_along_k| f32::from(!x.is_in_quads() && runs_along_k == along_k);
            counts(gemm.a, !gemm.a.transposed) * from_a + counts(gemm.b, gemm.b.transposed) * from_b
        };
        let (outputs, written) = ((rows * cols) as f32, inside[0] * inside[1]);

        let bytes =
            [gemm.input_bytes(), gemm.output_bytes(), slices.scratch_bytes(gemm), self.split.0]
                .map(|bytes| bytes as f32);
        let [cached, uncached] = CACHED_BYTES;
        let missing = ((bytes.iter().sum::<f32>() - cached) / (uncached - cached)).clamp(0.0, 1.0);
        let byte = hardware.memory_time(1);
        let [inputs, c, partials, halves] = bytes.map(|bytes| bytes * byte);

        let counts = Counts {
            arithmetic: busiest * outputs * self.depth as f32 * stages / self.rate,
            reads: [from_a * self.spread[0] + from_b * self.spread[1], ragged(true), ragged(false)],
            outputs: [outputs * self.sharers as f32, written * f32::from(!gemm.is_in_quads())]
                .map(|each| each * busiest * runs),
            tiles: waves * runs * self.starts,
            stages: waves * stages,
            missing,
            missed: missing * (inputs + c.max(partials)),
            split: halves * (1.0 + missing),
            split_waves: self.split.1,
            finished: if slices.count > 1 { partials + c } else { 0.0 },
        };
        Cost { prices, counts }
    }
}
