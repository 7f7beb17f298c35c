//! `split-f16-mma` by name, since `auto` never takes it on Hopper.

use anyhow::{Context, Result};
use benches::Group;
use benches::Target::{Ratio, RatioAtHalfError, Unbiased};
use warpline::Kernel;

use crate::inputs::{BIAS_INPUTS, CONCENTRATED_INPUTS};
use crate::matmul::against_cublas;
use crate::problem::Problem;
use crate::product::{Ours, Rival};
use crate::real_data::each;
use crate::session::Session;
use crate::timing::Clock;

const NAME: &str = "split-f16-mma";

pub fn run(session: &mut Session) -> Result<()> {
    let kernel = Kernel::all().find(|kernel| kernel.name() == NAME).context(NAME)?;
    if !kernel.runs_on(&session.gpu.device) {
        return Ok(());
    }
    let ours = Ours::Named(kernel);
    for (side, target) in [(2048, None), (4096, Some(RatioAtHalfError(2.2)))] {
        let problem = Problem::cube(side);
        against_cublas(
            session,
            Group::Mma,
            &format!("uniform at {problem}"),
            problem,
            ours,
            target,
        )?;
    }
    // The guard refuses every tile of a sharp softmax.
    for side in [2048, 4096] {
        for (name, problem) in each(&CONCENTRATED_INPUTS[1..2], Problem::cube(side)) {
            session.compare(Group::Mma, &name, Some(Ratio(0.8)), |gpu| {
                problem.contest(gpu, ours, Rival::Ordered, Clock::Events)
            })?;
        }
    }
    for (name, problem) in each(BIAS_INPUTS, Problem::cube(1024)) {
        against_cublas(
            session,
            Group::Bias,
            &format!("{name}, {NAME}"),
            problem,
            ours,
            Some(Unbiased),
        )?;
    }
    Ok(())
}
