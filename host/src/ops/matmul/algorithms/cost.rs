//! The estimate of a method's time. It counts the same few things for every entry, and each entry
//! has its own weights for them, which the benchmarks fit: see docs/kernels.md.

use super::slices::Slices;
use crate::launch::{FLOAT, Hardware};
use crate::ops::matmul::{Gemm, Operand};
use std::ops::Range;

pub(crate) const TERMS: usize = 34;

/// The terms that add to the time as they are.
const SERIAL: Range<usize> = 0..7;
/// The terms of the busiest multiprocessor's instructions, of one block's waits, and of memory.
/// These three overlap, but never wholly.
const OVERLAPPING: [Range<usize>; 3] = [7..17, 17..26, 26..TERMS];

/// Operands of up to the first size stay in L2 from call to call, and past the second none do.
const CACHED_BYTES: [f32; 2] = [20e6, 55e6];

#[derive(Debug)]
pub(crate) struct Weights {
    /// Its name in `fitted.rs`.
    #[cfg_attr(not(feature = "tuning"), allow(dead_code))]
    pub name: &'static str,
    pub of_terms: [f32; TERMS],
}

/// What a method would do. Each term is scaled to be roughly its own microseconds.
pub(crate) struct Cost {
    pub weights: &'static Weights,
    pub terms: [f32; TERMS],
}

/// How a method divides a product.
pub(super) struct Division {
    /// A tile's rows and columns.
    pub tile: [u32; 2],
    /// The values of k that it takes at a time.
    pub depth: u32,
    /// The tiles that a multiprocessor works on at once.
    pub resident: u32,
    /// Multiply-adds in a microsecond, for one multiprocessor at its peak.
    pub rate: f32,
    pub slices: Slices,
    /// The times that each slice is written.
    pub runs: u64,
    /// What a pass before the main kernel writes, and its waves of blocks.
    pub prepared: (u64, f32),
}

impl Division {
    pub fn cost(&self, gemm: &Gemm, hardware: &Hardware, weights: &'static Weights) -> Cost {
        let Self { tile: [rows, cols], slices, prepared: (prepared, preparing_waves), .. } = *self;
        let (down, across) = (gemm.m.div_ceil(rows.into()), gemm.n.div_ceil(cols.into()));
        let tasks = [across, gemm.batch, slices.count].into_iter().fold(down, u64::saturating_mul);
        let busiest = tasks.div_ceil(hardware.multiprocessors.into());
        let waves = busiest.div_ceil(self.resident.into()) as f32;
        let len = slices.len.min(gemm.k);
        let (stages, runs) = (len.div_ceil(self.depth.into()) as f32, self.runs as f32);
        // The part of a tile that lies inside C.
        let inside = [gemm.m as f32 / down as f32, gemm.n as f32 / across as f32];

        let (rates, busiest) = (hardware.rates(), busiest as f32);
        let arithmetic = busiest * (rows * cols * self.depth) as f32 * stages / self.rate;
        let [tiles_written, written] = [(rows * cols) as f32, inside[0] * inside[1]]
            .map(|outputs| busiest * runs * outputs * rates.write);
        let [from_a, from_b] = inside.map(|lines| busiest * lines * len as f32 * rates.write / 8.0);
        let waiting = waves * stages * self.depth as f32 / 128.0;

        let partials = slices.scratch_bytes(gemm);
        let footprint = [gemm.input_bytes(), gemm.output_bytes(), partials, prepared];
        let footprint: f32 = footprint.into_iter().map(|bytes| bytes as f32).sum();
        let [cached, uncached] = CACHED_BYTES;
        let missed = ((footprint - cached) / (uncached - cached)).clamp(0.0, 1.0);
        let [inputs, outputs, partials, prepared] =
            [gemm.input_bytes(), gemm.output_bytes(), partials, prepared]
                .map(|bytes| hardware.memory_time(bytes));
        let results = outputs.max(partials);
        let fetched =
            hardware.memory_time(FLOAT) * tasks as f32 * (inside[0] + inside[1]) * len as f32;

        let when = |condition: bool| f32::from(condition);
        let is_ragged = |x: Operand| when(!x.is_in_quads());
        let (a_along, b_along) = (when(!gemm.a.transposed), when(gemm.b.transposed));
        let (a_ragged, b_ragged) = (is_ragged(gemm.a), is_ragged(gemm.b));
        let of_inputs =
            |a: f32, b: f32| (a * gemm.m as f32 + b * gemm.n as f32) / (gemm.m + gemm.n) as f32;
        let (c_ragged, c_across) = (when(!gemm.is_in_quads()), when(gemm.c.transposed));
        let is_sliced = when(slices.count > 1);
        let terms = [
            rates.launch,
            rates.launch * is_sliced,
            is_sliced * (partials + outputs) * (1.0 + c_ragged) / 2.0,
            is_sliced * (slices.count as f32).sqrt() / 16.0,
            prepared * (1.0 + missed),
            preparing_waves,
            (1.0 + c_ragged) * runs / 4.0,
            // Instructions.
            arithmetic,
            tiles_written,
            written * c_ragged,
            written * c_across,
            from_a * a_along,
            from_a * a_ragged,
            from_b * b_along,
            from_b * b_ragged,
            from_a * (1.0 - a_along),
            from_b * (1.0 - b_along),
            // Waits.
            waiting,
            waiting * missed,
            waiting * (a_along + b_along) / 4.0,
            waves * runs,
            waves * runs * missed,
            waves * (runs - 1.0),
            waiting * (1.0 - a_along) / 4.0,
            waiting * (1.0 - b_along) / 4.0,
            waves * runs * c_ragged,
            // Memory.
            inputs * missed,
            inputs * missed * of_inputs(a_along, b_along) / 4.0,
            inputs * of_inputs(a_ragged, b_ragged) / 4.0,
            fetched / 2.0,
            results * missed,
            results / 2.0,
            results * c_ragged * missed / 2.0,
            results * c_across,
        ];
        Cost { weights, terms }
    }
}

impl Cost {
    pub fn micros(&self) -> f32 {
        micros(&self.terms, &self.weights.of_terms)
    }
}

pub(crate) fn micros(terms: &[f32; TERMS], weights: &[f32; TERMS]) -> f32 {
    let sum = |range: Range<usize>| range.map(|i| f64::from(terms[i] * weights[i])).sum::<f64>();
    let overlapped: f64 = OVERLAPPING.map(|range| sum(range).powi(2)).iter().sum();
    (sum(SERIAL) + overlapped.sqrt()) as f32
}
