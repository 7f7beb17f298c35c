//! The estimate of a method's time: a few counts, and a price for each. The counts follow from how
//! it divides the product and from the card's rates. The prices are in `fitted.rs`.

use super::slices::Slices;
use crate::launch::{FLOAT, Hardware};
use crate::ops::matmul::{Gemm, Operand};
use bytemuck::{Pod, Zeroable};

/// Cycles in a microsecond, at the clock that the prices were fitted at.
const CLOCK: f32 = 1980.0;
/// Operands of up to the first size stay in L2 from call to call, and past the second none do.
const CACHED_BYTES: [f32; 2] = [20e6, 55e6];

/// The prices of one tiling.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Prices {
    /// Microseconds to start and end, for all its launches but `finish`.
    pub start: f32,
    /// The time of its multiply-adds, over their time at the cores' peak.
    pub arithmetic: f32,
    /// Cycles for each 32 values that a block reads.
    pub read: f32,
    /// Cycles for each 32 outputs of a tile.
    pub output: f32,
    /// Cycles that a block waits for each stage, if no other has work.
    pub stage: f32,
}

/// The prices that every tiling shares.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Shared {
    /// What a read costs more, as a share, if its operand runs along k,
    pub along_k: f32,
    /// and if it is not in aligned quads.
    pub ragged_read: f32,
    /// Cycles more for each 32 outputs, if C is not in aligned quads,
    pub ragged_output: f32,
    /// and if it is written by columns.
    pub output_by_columns: f32,
    /// Microseconds that a tile waits for its first values and its last stores.
    pub tile: f32,
    /// The time of the bytes that blocks ask of L2, over their time from memory.
    pub requested: f32,
    /// The same on top, for those that L2 does not hold.
    pub missed: f32,
    /// The same for the bytes of a split pass.
    pub split: f32,
    /// Microseconds for each wave of its blocks, which a short k leaves mostly idle.
    pub split_wave: f32,
    /// The time of `finish`'s bytes, over their time from memory,
    pub finished: f32,
    /// and microseconds for its launch.
    pub finish: f32,
}

/// A tiling's prices, and its name in `fitted.rs`.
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
    /// values that it reads, all of them and those along k and those that are ragged,
    reads: [f32; 3],
    /// outputs of its tiles, and those inside C that are ragged and that go by columns,
    outputs: [f32; 3],
    /// and the tiles and stages that it takes one after another.
    tiles: f32,
    stages: f32,
    requested: f32,
    missed: f32,
    split: f32,
    split_waves: f32,
    /// Zero unless k is sliced.
    finished: f32,
}

impl Counts {
    /// The estimate. Instructions, waits and memory overlap, though never wholly.
    pub fn micros(&self, own: &Prices, shared: &Shared) -> f32 {
        let ([reads, along_k, ragged], [outputs, ragged_outputs, by_columns]) =
            (self.reads, self.outputs);
        let reads = own.read * (reads + shared.along_k * along_k + shared.ragged_read * ragged);
        let outputs = own.output * outputs
            + shared.ragged_output * ragged_outputs
            + shared.output_by_columns * by_columns;
        let instructions = own.arithmetic * self.arithmetic + (reads + outputs) / 32.0 / CLOCK;
        let waits = own.stage * self.stages / CLOCK + shared.tile * self.tiles;
        let memory = shared.requested * self.requested + shared.missed * self.missed;
        let overlapped = [instructions, waits, memory].map(|time| f64::from(time).powi(2));
        let finish =
            if self.finished > 0.0 { shared.finish + shared.finished * self.finished } else { 0.0 };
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
    /// The times that each slice is written.
    pub runs: u64,
    /// The values of A that pass through L1 for each that is used.
    pub spread_of_a: u64,
    /// What a pass before the main kernel writes, and its waves of blocks.
    pub split: (u64, f32),
}

impl Division {
    pub fn cost(&self, gemm: &Gemm, hardware: &Hardware, prices: &'static Fitted) -> Cost {
        let Self { tile: [rows, cols], slices, .. } = *self;
        let (down, across) = (gemm.m.div_ceil(rows.into()), gemm.n.div_ceil(cols.into()));
        let tasks = [across, gemm.batch, slices.count].into_iter().fold(down, u64::saturating_mul);
        let busiest = tasks.div_ceil(hardware.multiprocessors.into());
        let (waves, busiest) = (busiest.div_ceil(self.resident.into()) as f32, busiest as f32);
        let len = slices.len.min(gemm.k);
        let (stages, runs) = (len.div_ceil(self.depth.into()) as f32, self.runs as f32);
        // The part of a tile that lies inside C.
        let inside = [gemm.m as f32 / down as f32, gemm.n as f32 / across as f32];

        let [from_a, from_b] = inside.map(|lines| busiest * lines * len as f32);
        let reads = |a: bool, b: bool| f32::from(a) * from_a + f32::from(b) * from_b;
        let is_ragged = |x: Operand| !x.is_in_quads();
        let (outputs, written) = ((rows * cols) as f32, inside[0] * inside[1]);

        let bytes =
            [gemm.input_bytes(), gemm.output_bytes(), slices.scratch_bytes(gemm), self.split.0]
                .map(|bytes| bytes as f32);
        let [cached, uncached] = CACHED_BYTES;
        let missing = ((bytes.iter().sum::<f32>() - cached) / (uncached - cached)).clamp(0.0, 1.0);
        let byte = hardware.memory_time(1);
        let [inputs, c, partials, halves] = bytes.map(|bytes| bytes * byte);
        let fetched = tasks as f32 * (inside[0] + inside[1]) * (len * FLOAT) as f32 * byte;

        let counts = Counts {
            arithmetic: busiest * outputs * self.depth as f32 * stages / self.rate,
            reads: [
                from_a * self.spread_of_a as f32 + from_b,
                reads(!gemm.a.transposed, gemm.b.transposed),
                reads(is_ragged(gemm.a), is_ragged(gemm.b)),
            ],
            outputs: [
                outputs,
                written * f32::from(!gemm.is_in_quads()),
                written * f32::from(gemm.c.transposed),
            ]
            .map(|each| each * busiest * runs),
            tiles: waves * runs,
            stages: waves * stages,
            requested: fetched + c.max(partials),
            missed: missing * (inputs + c.max(partials)),
            split: halves * (1.0 + missing),
            split_waves: self.split.1,
            finished: if slices.count > 1 { partials + c } else { 0.0 },
        };
        Cost { prices, counts }
    }
}
