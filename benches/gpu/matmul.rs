//! The matmul comparisons, and their targets on an H200.

use anyhow::{Context, Result};
use benches::Group;
use benches::Target::{self, Microseconds, Ratio, RatioAtHalfError};
use warpline::{Kernel, Op};

use crate::inputs::{EVERYDAY_INPUTS, HARD_INPUTS, Input, positive};
use crate::nvcc::OnX;
use crate::problem::Problem;
use crate::product::{Ours, Rival};
use crate::session::Session;
use crate::timing::Clock;

const SQUARE: Problem = Problem::cube(4096);
const OBLONG: Problem = Problem::new(8192, 4096, 6144);
const RAGGED: Problem = Problem::new(8205, 5921, 2949);

const FOR_OTHER_SHAPES: [&str; 6] =
    ["direct-f64", "staged-f64", "split-k", "matrix-vector", "short-k", "packed"];
const SIDES: [usize; 12] = [128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192];

/// Naive against coalesced, each beside the same kernel from nvcc.
pub fn mapping(session: &mut Session) -> Result<()> {
    for (name, on_x) in [("naive", OnX::Rows), ("coalesced", OnX::Columns)] {
        let kernel = Kernel::all().find(|kernel| kernel.name() == name).context(name)?;
        session.compare(Group::Mapping, name, Some(Ratio(0.95)), |gpu| {
            SQUARE.contest(gpu, Ours::Named(kernel), Rival::Nvcc(on_x), Clock::Events)
        })?;
    }
    Ok(())
}

/// Every rung that is meant for a large square, if this GPU can run it.
pub fn ladder(session: &mut Session) -> Result<()> {
    let device = session.gpu.device.clone();
    let is_rung = |k: &Kernel| k.op() == Op::Matmul && !FOR_OTHER_SHAPES.contains(&k.name());
    for kernel in Kernel::all().filter(|k| is_rung(k) && k.runs_on(&device)) {
        against_cublas(session, Group::Ladder, kernel.name(), SQUARE, Ours::Named(kernel), None)?;
    }
    Ok(())
}

pub fn large_shapes(session: &mut Session) -> Result<()> {
    for (problem, ordered, split) in [
        (Problem::cube(2048), None, 3.2),
        (SQUARE, Some(0.97), 4.0),
        (OBLONG, Some(0.97), 4.3),
        (Problem::cube(8192), None, 4.3),
        (RAGGED, Some(0.90), 4.3),
    ] {
        let name = problem.to_string();
        if let Some(least) = ordered {
            let target = Some(Ratio(least));
            against_cublas(session, Group::Ordered, &name, problem, Ours::Ordered, target)?;
        }
        let target = Some(RatioAtHalfError(split));
        against_cublas(session, Group::SplitF16, &name, problem, Ours::Auto, target)?;
    }
    Ok(())
}

pub fn hard_inputs(session: &mut Session) -> Result<()> {
    let (fast, fallback) = (Some(Ratio(2.7)), Some(Ratio(0.8)));
    for (index, (name, _)) in HARD_INPUTS.iter().enumerate() {
        let problem = Problem { input: Input::Listed(HARD_INPUTS, index), ..Problem::cube(2048) };
        let target = if index < EVERYDAY_INPUTS.len() { fast } else { fallback };
        against_cublas(session, Group::Inputs, name, problem, Ours::Auto, target)?;
    }
    let long = Problem {
        input: Input::Listed(&[("all-positive", positive)], 0),
        ..Problem::new(2048, 2048, 32768)
    };
    let name = format!("all-positive at {long}");
    against_cublas(session, Group::Inputs, &name, long, Ours::Auto, fallback)
}

/// Shapes from the regimes between the suite's, to show that the chooser's rules hold there too.
pub fn thin(session: &mut Session) -> Result<()> {
    for problem in [
        Problem::new(8, 4096, 4096),
        Problem::new(64, 4096, 4096),
        Problem::new(128, 4096, 4096),
        Problem::new(1024, 1024, 128),
        Problem::new(4096, 4096, 16),
        Problem::new(128, 128, 16384),
        Problem::cube(640),
    ] {
        let name = problem.to_string();
        against_cublas(session, Group::Thin, &name, problem, Ours::Auto, Some(Ratio(0.9)))?;
    }
    Ok(())
}

pub fn sizes(session: &mut Session) -> Result<()> {
    for problem in SIDES.map(Problem::cube) {
        let name = problem.to_string();
        against_cublas(session, Group::SizesAuto, &name, problem, Ours::Auto, None)?;
        against_cublas(session, Group::SizesOrdered, &name, problem, Ours::Ordered, None)?;
    }
    Ok(())
}

/// A product small enough for one launch.
pub fn host_time(session: &mut Session) -> Result<()> {
    let problem = Problem::cube(128);
    let name = format!("matmul {problem}");
    session.compare(Group::HostTime, &name, Some(Microseconds(10.0)), |gpu| {
        problem.contest(gpu, Ours::Auto, Rival::Cublas, Clock::Host)
    })
}

pub fn against_cublas(
    session: &mut Session,
    group: Group,
    name: &str,
    problem: Problem,
    ours: Ours,
    target: Option<Target>,
) -> Result<()> {
    session.compare(group, name, target, |gpu| {
        problem.contest(gpu, ours, Rival::Cublas, Clock::Events)
    })
}
