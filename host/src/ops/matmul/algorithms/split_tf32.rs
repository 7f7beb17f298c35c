//! `split-tf32`: its settings for a product, its scratch and its launches, alone or as the
//! fall-back of another kernel.

use super::cost::{Cost, Division};
use super::direct::chain_limit;
use super::slices::Slices;
use super::{Algorithm, Ask, Candidate, Method, fitted, lead};
use crate::launch::{Hardware, Launch, Needs};
use crate::ops::matmul::Gemm;
use crate::ops::{Op, Rung};
use kernels::matmul::guard::{Guard, PANEL};
use kernels::matmul::split_tf32::*;
use std::fmt;

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "split-tf32",
        op: Op::Matmul,
        teaches: "Three TF32 products on the tensor cores, split on the way there",
        source: "kernels/src/matmul/split_tf32/mod.rs",
        needs: Needs::Hopper,
        is_ordered: false,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [128, 64, 128],
    candidates,
    outruns_cublas: lead::where_timed,
};

#[derive(Debug)]
struct Code {
    entry: &'static str,
    cols: u32,
}

static CODES: [Code; 4] = [
    Code { entry: "split_tf32_32", cols: 32 },
    Code { entry: "split_tf32_64", cols: 64 },
    Code { entry: "split_tf32_96", cols: 96 },
    Code { entry: "split_tf32_128", cols: 128 },
];

#[derive(Clone, Copy, Debug)]
pub(super) struct SplitTf32 {
    code: &'static Code,
    /// It runs on Cᵀ = Bᵀ · Aᵀ, which its tiles fit better.
    flipped: bool,
    slices: Slices,
    multiprocessors: u64,
}

fn candidates(ask: &Ask) -> Vec<Candidate> {
    let Ask { gemm, hardware, .. } = ask;
    // The total is rounded once a step, so a slice can be that many times as long as a chain.
    let fewest = gemm.k.div_ceil(chain_limit(gemm, hardware) * u64::from(STEP));
    let multiprocessors = u64::from(hardware.multiprocessors);
    let ways = CODES.iter().flat_map(|code| [(code, false), (code, true)]);
    let methods = ways.flat_map(|(code, flipped)| {
        let tiles = gemm.flipped(flipped).tiles(ROWS, code.cols);
        // As few slices as may be, or as many as make a whole number of rounds.
        let first_round = tiles.saturating_mul(fewest).div_ceil(multiprocessors);
        let counts = [0, first_round, first_round + 1, first_round + 2, first_round + 3]
            .map(|rounds| (rounds.saturating_mul(multiprocessors) / tiles).max(fewest));
        Slices::each(gemm.k, counts, STAGE.into()).map(move |slices| SplitTf32 {
            code,
            flipped,
            slices,
            multiprocessors,
        })
    });
    let reason = "the inputs are used too few times to repay a pass that splits them";
    ask.weigh(methods, |method| ask.estimate(method), (|method| method, reason))
}

impl SplitTf32 {
    /// The settings for redoing tiles of a product that another kernel cut into `slices`, and their
    /// estimate for redoing all.
    pub fn as_fall_back(ask: &Ask, slices: Slices, is_one_tile: bool) -> (Self, f32) {
        let multiprocessors = ask.hardware.multiprocessors.into();
        // Each of its tiles must lie inside one of the guard's.
        let codes = CODES.iter().filter(|code| is_one_tile || PANEL.is_multiple_of(code.cols));
        let ways = codes.flat_map(|code| [(code, false), (code, true)]);
        let methods = ways.map(|(code, flipped)| Self { code, flipped, slices, multiprocessors });
        let priced = methods.map(|method| (method, ask.estimate(&method)));
        priced.min_by(|one, other| one.1.total_cmp(&other.1)).expect("some width fits")
    }

    /// The launch that computes the tiles which `guard` refuses, or with none, every tile.
    pub fn main_launch(&self, gemm: &Gemm, partials: u64, mut guard: Guard) -> Launch {
        let gemm = gemm.flipped(self.flipped);
        if self.flipped {
            guard.profiles.reverse();
            guard.batch_strides.reverse();
        }
        let tasks = gemm.tiles(ROWS, self.code.cols) * self.slices.count;
        let waves = tasks.div_ceil(self.multiprocessors * u64::from(MOST_TASKS));
        let blocks = tasks.min(waves * self.multiprocessors);
        let job = Job {
            a: gemm.a.view(),
            b: gemm.b.view().transposed(),
            output: self.slices.output(&gemm, partials),
            guard,
            k: gemm.k as usize,
            slice_len: self.slices.len as u32,
            slices: self.slices.count as u32,
            batch: gemm.batch as usize,
        };
        Launch::new(self.code.entry, [blocks as u32, 1, 1], [THREADS, 1, 1])
            .shared(Buffers(self.code.cols).bytes())
            .arg(job)
    }
}

impl Method for SplitTf32 {
    fn scratch_bytes(&self, gemm: &Gemm) -> u64 {
        self.slices.scratch_bytes(gemm)
    }

    fn cost(&self, gemm: &Gemm, hardware: &Hardware) -> Option<Cost> {
        let division = Division {
            tile: [ROWS, self.code.cols],
            depth: STEP,
            resident: 1,
            // Three products, at half of FP16's rate.
            rate: hardware.rates().fp16 / 6.0,
            slices: self.slices,
            sharers: 1,
            runs: 1,
            // A ragged tile's last stage is copied float by float, which takes as long as another start.
            starts: if gemm.a.is_in_quads() && gemm.b.is_in_quads() { 1.0 } else { 2.0 },
            warps: 8.0,
            spread: [1.0; 2],
            split: (0, 0.0),
        };
        Some(division.cost(&gemm.flipped(self.flipped), hardware, &fitted::SPLIT_TF32))
    }

    fn launch_count(&self) -> u32 {
        self.slices.launch_count()
    }

    fn launch(&self, gemm: &Gemm, scratch: u64, launches: &mut Vec<Launch>) {
        launches.push(self.main_launch(gemm, scratch, Guard::NONE));
        launches.extend(self.slices.finish(gemm, scratch));
    }
}

impl fmt::Display for SplitTf32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, cols) =
            if self.flipped { (self.code.cols, ROWS) } else { (ROWS, self.code.cols) };
        write!(f, "tiles of {rows}×{cols}{}", self.slices)
    }
}
