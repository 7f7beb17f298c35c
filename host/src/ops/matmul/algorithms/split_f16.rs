//! `split-f16`: its settings for a product, its scratch and its launches.

use super::cost::{Cost, Division};
use super::halves::{self, Halves};
use super::slices::Slices;
use super::split_tf32::SplitTf32;
use super::{Algorithm, Ask, Candidate, Method, fitted, lead};
use crate::launch::{Hardware, Launch, Needs};
use crate::ops::matmul::Gemm;
use crate::ops::{Op, Rung};
use crate::options::MOST_SCRATCH_BYTES;
use kernels::matmul::split_f16::*;
use std::fmt;

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "split-f16",
        op: Op::Matmul,
        teaches: "FP32 accuracy from three FP16 products on the tensor cores",
        source: "kernels/src/matmul/split_f16/mod.rs",
        needs: Needs::Hopper,
        is_ordered: false,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [128, 128, 512],
    candidates,
    outruns_cublas: lead::where_timed,
};

/// Beyond so much scratch, room for thirds could make a product go in more parts.
const MOST_WITH_THIRDS: u64 = MOST_SCRATCH_BYTES / 2;
/// The fall-back must be so much quicker than thirds, since integers of 24 bits slow only it.
const FALLBACK_MARGIN: f32 = 1.1;

#[derive(Clone, Copy, Debug)]
struct SplitF16 {
    tiles: Tiles,
    /// What computes the tiles that the guard refuses. It is picked only for settings that are kept.
    fallback: Option<SplitTf32>,
}

/// How the main kernel divides its work.
#[derive(Clone, Copy, Debug)]
struct Tiles {
    pub cols: u32,
    pub slices: Slices,
    /// The clusters that the GPU holds at once.
    pub clusters: u64,
    /// As [`Halves::has_room_for_thirds`].
    pub has_room_for_thirds: bool,
    /// False if they are narrow and judged as one, since the main kernel then takes any route.
    pub needs_fallback: bool,
}

impl Tiles {
    /// A task is one slice of a cluster's tiles.
    pub fn tasks(&self, gemm: &Gemm) -> u64 {
        gemm.tiles(CLUSTER * PANEL, self.cols).saturating_mul(self.slices.count)
    }

    /// With so few tiles, redoing one takes as long as redoing all, and would come on top of the
    /// time for the others. So the guard judges them as one, unless they are of several
    /// matrices or slices.
    fn is_small(&self, gemm: &Gemm) -> bool {
        [gemm.batch, self.slices.count] == [1, 1]
            && gemm.tiles(PANEL, PANEL) <= self.clusters * u64::from(CLUSTER) * 2 / 3
    }

    /// As [`Job::deferred`], for a launch of so many `clusters`: panels that their first tasks do
    /// not read, and no more than the writers can finish meanwhile.
    fn deferred(&self, job: &Job, clusters: u32) -> [u32; 2] {
        // With a shorter k, a task takes hardly longer than one piece of the rewriting.
        if !self.has_room_for_thirds || job.depth.chunks < 2 {
            return [0; 2];
        }
        let (down, across) = (job.a.panels.div_ceil(CLUSTER), job.b.lines.div_ceil(self.cols));
        let rows = clusters.div_ceil(BAND * across) * BAND * CLUSTER;
        let cols = (clusters.div_ceil(BAND.min(down)) * self.cols).div_ceil(PANEL);
        let most = self.cols / 3 / job.depth.slices;
        let of_a = job.a.panels.saturating_sub(rows).min(most);
        [of_a, job.b.panels.saturating_sub(cols).min(most - of_a)]
    }

    fn division(&self, gemm: &Gemm, hardware: &Hardware) -> Division {
        let (Tiles { cols, slices, .. }, depth) = (*self, self.halves(gemm).depth(gemm.k));
        let [a, b] = halves::all_panels(gemm);
        let (panels, [halves, ..]) = (a.saturating_add(b), Operand::panel_bytes(&depth));
        let split_blocks = panels as f32 * (STRIPS * depth.chunks) as f32;
        let waves = (split_blocks / (SPLIT_BLOCKS * hardware.multiprocessors) as f32).ceil();
        Division {
            tile: [PANEL, cols],
            depth: STEP,
            resident: 1,
            rate: hardware.rates().fp16 / 3.0,
            slices,
            sharers: 1,
            runs: 1,
            starts: 1.0,
            warps: 8.0,
            spread: [1.0; 2],
            split: (panels.saturating_mul(halves), waves),
        }
    }

    fn halves(&self, gemm: &Gemm) -> Halves {
        let Self { slices, has_room_for_thirds, .. } = *self;
        Halves { slices, is_one_tile: self.is_small(gemm), has_room_for_thirds }
    }
}

fn candidates(ask: &Ask) -> Vec<Candidate> {
    let Ask { gemm, hardware, .. } = ask;
    let clusters = u64::from(hardware.multiprocessors / CLUSTER).max(1);
    let room = ask.scratch_limit.min(MOST_WITH_THIRDS);
    let methods = [PANEL, PANEL / 2].into_iter().flat_map(|cols| {
        halves::cuts(gemm, gemm.tiles(CLUSTER * PANEL, cols), clusters).map(move |slices| {
            // The matrices of a batch are judged apart, and thirds are for all or none.
            let has_room_for_thirds = gemm.batch == 1;
            let mut tiles =
                Tiles { cols, slices, clusters, has_room_for_thirds, needs_fallback: true };
            tiles.has_room_for_thirds &= tiles.halves(gemm).scratch_bytes(gemm) <= room;
            tiles.needs_fallback = cols == PANEL || !tiles.is_small(gemm);
            SplitF16 { tiles, fallback: None }
        })
    });
    let reason = "each input is used often enough for the tensor cores to repay splitting it";
    let complete = |method: SplitF16| method.with_fallback(ask);
    ask.weigh(methods, |method| ask.estimate(method), (complete, reason))
}

impl SplitF16 {
    /// Unless the kernel was named, it also gives up thirds if the fall-back would be quicker, as it is
    /// where a pass over the operands is much of the time.
    fn with_fallback(self, ask: &Ask) -> Self {
        let (Ask { gemm, hardware, .. }, mut tiles) = (ask, self.tiles);
        if !tiles.needs_fallback {
            return self;
        }
        let (fallback, micros) = SplitTf32::as_fall_back(ask, tiles.slices, tiles.is_small(gemm));
        let halves @ Division { depth, rate, split: (bytes, _), .. } =
            tiles.division(gemm, hardware);
        // Twice the products, once the running blocks have moved 10 bytes for each 4 of halves.
        let split = (bytes.saturating_mul(5) / 2, 0.0);
        let thirds = Division { depth: depth / 2, rate: rate / 2.0, split, ..halves };
        // Its launches have started already.
        let in_thirds = cost(&thirds, gemm, hardware).micros() - fitted::SPLIT_F16.1.start;
        tiles.has_room_for_thirds &= ask.is_by_name || in_thirds < FALLBACK_MARGIN * micros;
        Self { tiles, fallback: Some(fallback) }
    }
}

fn cost(division: &Division, gemm: &Gemm, hardware: &Hardware) -> Cost {
    // A cluster's second block is busy even if it lies below C.
    let m = gemm.m.next_multiple_of((CLUSTER * PANEL).into()) - u64::from(PANEL) + 1;
    division.cost(&Gemm { m: m.max(gemm.m), ..*gemm }, hardware, &fitted::SPLIT_F16)
}

impl Method for SplitF16 {
    fn scratch_bytes(&self, gemm: &Gemm) -> u64 {
        self.tiles.halves(gemm).scratch_bytes(gemm)
    }

    fn cost(&self, gemm: &Gemm, hardware: &Hardware) -> Option<Cost> {
        let mut division = self.tiles.division(gemm, hardware);
        // A fall-back with nothing to do takes as long as one more wave of the split pass.
        division.split.1 += f32::from(self.tiles.needs_fallback);
        Some(cost(&division, gemm, hardware))
    }

    fn fallback_flag(&self) -> Option<u64> {
        Some(halves::FALLBACK_FLAG)
    }

    fn launch_count(&self) -> u32 {
        halves::LAUNCHES as u32
            + self.tiles.slices.launch_count()
            + u32::from(self.tiles.needs_fallback)
    }

    fn launch(&self, gemm: &Gemm, scratch: u64, launches: &mut Vec<Launch>) {
        let Tiles { cols, slices, clusters, .. } = self.tiles;
        let (job, partials, _) = self.tiles.halves(gemm).lay_out(gemm, scratch);
        let tasks = self.tiles.tasks(gemm);
        let room = tasks.div_ceil(clusters * u64::from(MOST_TASKS)) * clusters;
        // The fewest blocks that need no more rounds. The idle multiprocessors save power, which
        // the others get as clock.
        let rounds = tasks.div_ceil(room);
        let blocks = tasks.div_ceil(rounds) as u32 * CLUSTER;
        let main = if cols == PANEL { "split_f16_wide" } else { "split_f16_narrow" };
        launches.extend(halves::launches(job, "split_f16_survey"));
        let main = Launch::new(main, [blocks, 1, 1], [MULTIPLY_THREADS, 1, 1]);
        let deferred = self.tiles.deferred(&job, blocks / CLUSTER);
        launches.push(main.shared(shared_bytes(cols)).arg(Job { deferred, ..job }));
        launches.extend(self.fallback.map(|tf32| tf32.main_launch(gemm, partials, job.guard)));
        launches.extend(slices.finish(gemm, partials));
    }
}

impl fmt::Display for SplitF16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tiles of {PANEL}×{}{}", self.tiles.cols, self.tiles.slices)
    }
}
