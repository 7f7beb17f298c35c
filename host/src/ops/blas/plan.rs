//! The launches of a [`Task`], and whether they are worth it.

use super::steps::{Grain, Step, Steps};
use super::task::Task;
use crate::launch::{self, Hardware, Launch, Needs, Plan as _};
use crate::ops::matmul::parts::Parts;
use crate::ops::{Problem, Request};
use crate::{Error, Result};

/// Smaller blocks waste less on the diagonal, but each halving splits both operands once more.
/// The copies leave their products most of the scratch that a pool keeps.
const GRAIN: Grain = Grain { diagonal: 1024, copies: 768 << 20 };
/// No product of cuBLAS's was seen to reach more of the FP32 cores' rate.
const VENDORS_SHARE: f64 = 0.85;
/// The most microseconds that an H100 takes over a round of blocks that finish triangles.
const FINISH: f32 = 25.0;

pub(crate) struct Plan {
    launches: Launches,
    kernel: &'static str,
    scratch_bytes: u64,
    outruns_vendor: bool,
}

enum Launches {
    Plain(Parts),
    /// These are planned again at the scratch's address, where some of their operands lie.
    Composed {
        task: Task,
        grain: Grain,
        request: Request,
        hardware: Hardware,
    },
}

/// A task for a caller who has none.
pub(crate) struct WithoutScratch(pub Task);

impl Problem for Task {
    type Plan = Plan;

    fn plan(&self, request: &Request, hardware: &Hardware) -> Result<Plan> {
        Plan::new(self, request, hardware, GRAIN)
    }
}

impl Problem for WithoutScratch {
    type Plan = Plan;

    fn plan(&self, request: &Request, hardware: &Hardware) -> Result<Plan> {
        self.0.plan(&Request { scratch_limit: 0, ..*request }, hardware)
    }
}

impl Plan {
    pub(super) fn new(
        task: &Task,
        request: &Request,
        hardware: &Hardware,
        grain: Grain,
    ) -> Result<Self> {
        let Steps { all, scratch_bytes: requested, .. } = Steps::of(task, 0, grain);
        let lacking =
            Error::OutOfMemory { operation: "copying the operands", requested, free: None };
        let scratch_limit = request.scratch_limit.checked_sub(requested).ok_or(lacking)?;
        let request = Request { scratch_limit, ..*request };
        let launch = hardware.rates().launch + f32::from(request.micros_a_launch);
        let time = |parts: &Parts| parts.first.micros * parts.count() as f32;
        let (mut micros, mut products) = (0.0, Vec::new());
        for step in &all {
            match step {
                Step::Blend(blend) => micros += launch + hardware.memory_time(blend.bytes()),
                Step::Substitute(solve) => {
                    let blocks = solve.launch(hardware, false).grid[0];
                    micros += FINISH * blocks.div_ceil(hardware.multiprocessors) as f32;
                }
                Step::Factor(_) => micros += FINISH,
                Step::Multiply(gemm) => products.push(gemm.plan(&request, hardware)?),
            }
        }
        micros += products.iter().map(time).sum::<f32>();
        let scratch_bytes =
            requested + products.iter().map(Parts::scratch_bytes).max().unwrap_or(0);
        let longest = products.into_iter().max_by(|one, other| time(one).total_cmp(&time(other)));
        let is_plain = matches!(all[..], [Step::Multiply(_)]);

        // On Hopper, solves, factorisations and plain products with their usual scratch have been
        // timed beside NVIDIA's libraries. Anything else must beat the best that those could do.
        let rate = f64::from(hardware.rates().fp32) * f64::from(hardware.multiprocessors);
        let beats_peak = f64::from(micros) < task.multiply_adds() / (VENDORS_SHARE * rate);
        let multiplies_faster = longest.as_ref().is_some_and(Parts::outruns_vendor);
        let outruns_vendor = (multiplies_faster && ((is_plain && scratch_limit > 0) || beats_peak))
            || (hardware.is_timed() && !matches!(task, Task::Product(_)));
        let kernel = longest.as_ref().map_or("substitution", Parts::kernel);
        let launches = match longest.filter(|_| is_plain) {
            Some(parts) => Launches::Plain(parts),
            None => Launches::Composed { task: *task, grain, request, hardware: *hardware },
        };
        Ok(Self { launches, kernel, scratch_bytes, outruns_vendor })
    }
}

impl launch::Plan for Plan {
    fn kernel(&self) -> &'static str {
        self.kernel
    }

    fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    fn launches(&self, scratch: u64) -> Vec<Launch> {
        let (task, grain, request, hardware) = match &self.launches {
            Launches::Plain(parts) => return parts.launches(scratch),
            Launches::Composed { task, grain, request, hardware } => {
                (task, grain, request, hardware)
            }
        };
        let steps = Steps::of(task, scratch, *grain);
        let overlapping = |mut launch: Launch| {
            launch.overlaps_previous = Needs::Hopper.met_by(hardware);
            vec![launch]
        };
        let launches = |(index, step): (usize, &Step)| match step {
            Step::Blend(blend) => overlapping(blend.launch()),
            Step::Factor(cholesky) => overlapping(cholesky.launch()),
            // A solve never writes A, and its first launch starts after whatever did.
            Step::Substitute(solve) => {
                let mut launch =
                    solve.launch(hardware, index > 0 && matches!(task, Task::Solve(_)));
                launch.overlaps_previous &= index > 0;
                vec![launch]
            }
            Step::Multiply(gemm) => {
                let parts = gemm.plan(request, hardware).expect("it has been planned before");
                assert!(steps.scratch_bytes + parts.scratch_bytes() <= self.scratch_bytes);
                parts.launches(scratch + steps.scratch_bytes)
            }
        };
        steps.all.iter().enumerate().flat_map(launches).collect()
    }

    fn outruns_vendor(&self) -> bool {
        self.outruns_vendor
    }
}
