//! Attention's launches.

use super::route::Route;
use super::{parts, scratch};
use crate::launch::{self, FLOAT, Hardware, Launch, Needs};
use crate::ops::{self, Request};
use crate::{Error, Result};
use kernels::attention::{
    Job, OCTET, PREPARE, PREPARE_THREADS, Problem, Side, TILE, Tiling, plain,
};

/// Halves that L2 keeps while the tasks that stream them run.
const CACHED_BYTES: u64 = 24 << 20;
const WARP: u32 = 32;
const WARPGROUP: u32 = 4 * WARP;

/// A call, as parts that take turns with one scratch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    problem: Problem,
    route: Route,
    /// Key heads in a part.
    part: u32,
    multiprocessors: u32,
    is_hopper: bool,
}

impl ops::Problem for Problem {
    type Plan = Plan;

    fn plan(&self, request: &Request, hardware: &Hardware) -> Result<Plan> {
        const FRUGAL: Route = Route::Plain { is_sliced: false };
        let (multiprocessors, is_hopper) =
            (hardware.multiprocessors, Needs::Hopper.met_by(hardware));
        let fastest =
            match Route::fastest(&self.shape, self.is_backward(), self.statistics.is_present()) {
                Route::Fused { .. } if !is_hopper => FRUGAL,
                route => route,
            };
        let plans = [fastest, FRUGAL].into_iter().flat_map(|route| {
            parts::sizes(self.shape).map(move |part| Plan {
                problem: *self,
                route,
                part,
                multiprocessors,
                is_hopper,
            })
        });
        let fitting =
            plans.clone().find(|plan| launch::Plan::scratch_bytes(plan) <= request.scratch_limit);
        fitting.or_else(|| plans.last()).ok_or_else(|| {
            Error::Unsupported("the heads that share a head of keys hold 2³⁰ tokens or more".into())
        })
    }
}

impl launch::Plan for Plan {
    fn kernel(&self) -> &'static str {
        match self.route {
            Route::Fused { .. } => "attention-fused",
            Route::Plain { .. } => "attention-plain",
        }
    }

    fn scratch_bytes(&self) -> u64 {
        let largest = parts::jobs(&self.problem, self.part).next();
        largest.map_or(0, |mut job| scratch::lay_out(&mut job, self.route, 0))
    }

    fn launches(&self, address: u64) -> Vec<Launch> {
        let mut launches = Vec::with_capacity(6);
        for mut job in parts::jobs(&self.problem, self.part) {
            scratch::lay_out(&mut job, self.route, address);
            if let Route::Fused { width, is_direct } = self.route {
                launches.push(self.prepare(&job, width, is_direct));
            }
            let passes = self.route.passes(self.problem.is_backward());
            launches.extend(passes.map(|&(entry, tiling)| self.fused(&job, entry, tiling)));
            self.plain(&job, &mut launches);
        }
        launches.iter_mut().for_each(|launch| launch.overlaps_previous = self.is_hopper);
        launches
    }
}

impl Plan {
    fn prepare(&self, job: &Job, width: u32, is_direct: bool) -> Launch {
        let tables = &job.tables;
        let tokens = tables.queries.all_tokens() + tables.keys.all_tokens();
        // Long runs spread a warp's fixed costs, once there are warps enough for a few waves.
        let enough = u64::from(self.multiprocessors) * 128;
        let run =
            [TILE, TILE / 2, TILE / 4].into_iter().find(|&run| tokens >= enough * u64::from(run));
        let run = if is_direct { 0 } else { run.unwrap_or(OCTET) };
        let warps = tokens.checked_div(run.into()).unwrap_or(1) as u32 + tables.sight_count;
        let (entry, _) = PREPARE[(width / PREPARE[0].1).ilog2() as usize];
        let grid = [warps.div_ceil(PREPARE_THREADS / WARP), 1, 1];
        Launch::new(entry, grid, [PREPARE_THREADS, 1, 1]).arg(*job).arg(run)
    }

    fn fused(&self, job: &Job, entry: &'static str, tiling: Tiling) -> Launch {
        let ((own, streamed), most) = (job.tables.sides(tiling.pass), tiling.multipliers);
        let seats = if tiling.is_direct() { most.min(own.padded / TILE) } else { most };
        let (tasks, resident) =
            (own.heads * own.tokens.div_ceil(seats * TILE), self.multiprocessors * tiling.blocks);
        let section = if job.problem.mask.is_causal == 0 {
            1
        } else {
            let bytes = streamed.all_tokens() * u64::from(2 * tiling.width) * FLOAT;
            // The last section's short tasks must be enough to even out its long ones.
            let sections = (bytes.div_ceil(CACHED_BYTES) as u32).min(tasks / (2 * resident));
            own.heads.div_ceil(sections.max(1))
        };
        let (blocks, threads) = match tiling.is_direct() {
            true => (tasks, seats * WARPGROUP),
            false => (tasks.min(resident), tiling.threads()),
        };
        Launch::new(entry, [blocks, 1, 1], [threads, 1, 1])
            .shared(tiling.shared_bytes(seats))
            .arg(*job)
            .arg(section)
    }

    /// All the rows, or after the fused passes those that they listed.
    fn plain(&self, job: &Job, launches: &mut Vec<Launch>) {
        let (shape, tables) = (&job.problem.shape, &job.tables);
        let mut launch = |entry, side: &Side, blocks_a_head: u32| {
            let is_repair = side.repairs != 0;
            let most = if is_repair { self.multiprocessors * plain::BLOCKS } else { u32::MAX };
            let grid = [most.min(tables.keys.heads * blocks_a_head), 1, 1];
            let mut launch = Launch::new(entry, grid, [plain::THREADS, 1, 1]).arg(*job);
            launch.fallback_flag = is_repair.then_some(side.repairs);
            launches.push(launch);
        };
        let rows = tables.group * shape.queries;
        let quads = rows.div_ceil(plain::ROWS);
        if job.problem.is_backward() {
            launch("attention_plain_queries", &tables.queries, quads);
            launch("attention_plain_keys", &tables.keys, 2 * shape.keys.div_ceil(plain::ROWS));
        } else if self.route == (Route::Plain { is_sliced: true }) {
            launch(
                "attention_plain_forward",
                &tables.queries,
                quads * shape.keys.div_ceil(plain::SLICE),
            );
            launch("attention_plain_join", &tables.queries, rows);
        } else {
            launch("attention_plain_forward", &tables.queries, quads);
        }
    }
}
