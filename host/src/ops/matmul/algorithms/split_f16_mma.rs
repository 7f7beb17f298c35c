//! `split-f16-mma`: the cards and products that get it, its settings and its launches.

use super::halves::{self, Halves};
use super::slices::Slices;
use super::{Algorithm, Ask, Candidate, Method, direct, lead, pipelined, split_k};
use crate::launch::{Hardware, Launch, Needs};
use crate::ops::matmul::Gemm;
use crate::ops::{Op, Rung};
use kernels::matmul::split_f16::{Operand, PANEL, STEP};
use kernels::matmul::split_f16_mma::{FP32_TILING, SHARED_BYTES, Settings, THREADS};
use sim::TensorCores;
use std::fmt;

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "split-f16-mma",
        op: Op::Matmul,
        teaches: "Tensor cores: three FP16 products stand for one in FP32",
        source: "kernels/src/matmul/split_f16_mma/mod.rs",
        needs: Needs::Ampere,
        is_ordered: false,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [128, 128, 512],
    candidates,
    outruns_cublas: lead::wherever_chosen,
};

/// What a card's published rates must predict, for `auto` to take this kernel there.
const LEAST_GAIN: f32 = 1.3;
/// The share of the FP32 kernels' speed that `auto` must keep if the guard refuses every tile.
const LEAST_IF_REFUSED: f32 = 0.8;

/// FP16 multiply-adds in a microsecond that the main loop gets from an H200's multiprocessor. It is
/// bound there by its other work, so faster tensor cores would add nothing.
const FASTEST_LOOP: f32 = 1.58e6;
/// The share of the FP32 cores' peak that a refused tile gets, on an H200.
const FP32_EFFICIENCY: f32 = 0.75;
/// The microseconds that a block spends before its main loop.
const START: f32 = 2.0;

#[derive(Clone, Copy, Debug)]
struct SplitF16Mma {
    halves: Halves,
    settings: Settings,
}

fn candidates(ask: &Ask) -> Vec<Candidate> {
    let Ask { gemm, hardware, is_by_name, .. } = ask;
    // Hopper has `split-f16`.
    let suits_card = hardware.card.tensor_gain() >= LEAST_GAIN && !Needs::Hopper.met_by(hardware);
    let slowest_if_refused = match (is_by_name, suits_card && split_is_cheap(gemm, hardware)) {
        (true, _) => f32::INFINITY,
        (false, true) => fp32_micros(ask) / LEAST_IF_REFUSED,
        (false, false) => return Vec::new(),
    };
    let run_len = direct::chain_limit(gemm, hardware) as u32 * FP32_TILING.groups;
    let settings = Settings {
        run_len: run_len.next_multiple_of(FP32_TILING.depth),
        rounds_as_ampere: u32::from(TensorCores::of(hardware.capability) == TensorCores::Ampere),
    };
    let reason = "the card's tensor cores are fast enough, and each input is used often enough to \
                  repay splitting it";
    let methods = halves::cuts(gemm, gemm.tiles(PANEL, PANEL), hardware.multiprocessors.into())
        .map(|slices| Halves { slices, is_one_tile: false, has_room_for_thirds: false })
        .map(|halves| SplitF16Mma { halves, settings })
        .filter(|method| method.micros_if_refused(gemm, hardware) <= slowest_if_refused);
    ask.weigh(methods, |method| method.micros_in_fp16(gemm, hardware), (|method| method, reason))
}

/// Whether the split pass alone leaves refused data its share of the FP32 cores' best. The FP32
/// kernels' own estimates are fitted on Hopper, and are unsure on a card with slow memory.
fn split_is_cheap(gemm: &Gemm, hardware: &Hardware) -> bool {
    let rate = hardware.rates().fp32 * FP32_EFFICIENCY * hardware.multiprocessors as f32;
    let arithmetic = gemm.tiles(1, 1) as f32 * gemm.k as f32 / rate;
    let split = 2.0 * hardware.memory_time(gemm.input_bytes());
    arithmetic >= LEAST_IF_REFUSED * (arithmetic + split)
}

/// The estimate for the fastest FP32 kernel that takes the same kind of product.
fn fp32_micros(ask: &Ask) -> f32 {
    let ask = &Ask { micros_a_launch: 0, ..*ask };
    let algorithms = [&pipelined::ALGORITHM, &split_k::ALGORITHM].into_iter();
    let candidates = algorithms.flat_map(|algorithm| (algorithm.candidates)(ask));
    candidates.map(|candidate| candidate.micros).fold(f32::INFINITY, f32::min)
}

impl SplitF16Mma {
    fn micros_in_fp16(&self, gemm: &Gemm, hardware: &Hardware) -> f32 {
        self.micros(gemm, hardware, hardware.rates().fp16.min(FASTEST_LOOP) / 3.0, 1)
    }

    fn micros_if_refused(&self, gemm: &Gemm, hardware: &Hardware) -> f32 {
        let runs = self.halves.slices.len.min(gemm.k).div_ceil(self.settings.run_len.into());
        self.micros(gemm, hardware, hardware.rates().fp32 * FP32_EFFICIENCY, runs)
    }

    /// The time if a block does `rate` multiply-adds a microsecond, and writes its tile `runs` times.
    fn micros(&self, gemm: &Gemm, hardware: &Hardware, rate: f32, runs: u64) -> f32 {
        let (rates, slices @ Slices { count, len }) = (hardware.rates(), self.halves.slices);
        let [panel_bytes, ..] = Operand::panel_bytes(&self.halves.depth(gemm.k));
        let halves: f32 = (halves::all_panels(gemm).into_iter())
            .map(|panels| hardware.memory_time(panels.saturating_mul(panel_bytes)))
            .sum();
        let split = hardware.memory_time(gemm.input_bytes()) + halves;

        // A multiprocessor holds one block, so a block's start and end overlap nothing.
        let blocks = gemm.tiles(PANEL, PANEL).saturating_mul(count);
        let waves = blocks.div_ceil(hardware.multiprocessors.into()) as f32;
        let depth = len.min(gemm.k).div_ceil(STEP.into()) as f32 * STEP as f32;
        let each_output = depth / rate + runs as f32 * rates.write;
        let main = waves * (START + (PANEL * PANEL) as f32 * each_output);

        let finish = match slices.scratch_bytes(gemm) {
            0 => 0.0,
            bytes => rates.launch + hardware.memory_time(bytes.saturating_add(gemm.output_bytes())),
        };
        3.0 * rates.launch + split + main.max(halves) + finish
    }
}

impl Method for SplitF16Mma {
    fn scratch_bytes(&self, gemm: &Gemm) -> u64 {
        self.halves.scratch_bytes(gemm)
    }

    fn fallback_flag(&self) -> Option<u64> {
        Some(halves::FALLBACK_FLAG)
    }

    fn launch_count(&self) -> u32 {
        halves::LAUNCHES as u32 + self.halves.slices.launch_count()
    }

    fn launch(&self, gemm: &Gemm, scratch: u64, launches: &mut Vec<Launch>) {
        let (job, partials, _) = self.halves.lay_out(gemm, scratch);
        let grid = [gemm.tiles(PANEL, PANEL) as u32, job.depth.slices, 1];
        let main = Launch::new("split_f16_mma", grid, [THREADS, 1, 1]).shared(SHARED_BYTES);
        launches.extend(halves::launches(job, "split_f16_mma_survey"));
        launches.push(main.arg(job).arg(self.settings));
        launches.extend(self.halves.slices.finish(gemm, partials));
    }
}

impl fmt::Display for SplitF16Mma {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tiles of {PANEL}×{PANEL}{}", self.halves.slices)
    }
}
