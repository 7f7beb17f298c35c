//! `auto` on the data that people really multiply, and on the worst that there is.

use anyhow::Result;
use benches::Group;
use benches::Target::{Ratio, Unbiased};

use crate::inputs::{
    BIAS_INPUTS, CONCENTRATED_INPUTS, DENSE_INPUTS, EXACT_INPUTS, Input, List, RBF,
    SIXTEEN_BIT_INPUTS, changed, with_a,
};
use crate::matmul::against_cublas;
use crate::problem::Problem;
use crate::product::{Ours, Rival};
use crate::session::Session;
use crate::timing::Clock;

const NORMAL: List = BIAS_INPUTS.split_at(1).0;

const ONE_ODD_VALUE: List = &[
    ("one NaN", |m, n, k| with_a([m, n, k], |i, p, a| if (i, p) == (5, 7) { f32::NAN } else { a })),
    ("one Inf", |m, n, k| {
        with_a([m, n, k], |i, p, a| if (i, p) == (5, 7) { f32::INFINITY } else { a })
    }),
    ("three odd rows", |m, n, k| {
        with_a([m, n, k], |i, p, a| if i % 1500 == 0 && p > 0 { a * 1e-9 } else { a })
    }),
];

/// Every tile of the first two takes thirds, and of the last FP64.
const WORST: List = &[
    CONCENTRATED_INPUTS[1],
    ("subnormals times 1e30", |m, n, k| {
        changed([m, n, k], |_, _, a| a * 1e-40, |_, _, b| b * 1e30)
    }),
    ("1e35 times 1e-35", |m, n, k| changed([m, n, k], |_, _, a| a * 1e35, |_, _, b| b * 1e-35)),
];

/// Each input of `list` on `problem`, with its name.
pub fn each(list: List, problem: Problem) -> impl Iterator<Item = (String, Problem)> {
    list.iter().enumerate().map(move |(index, (name, _))| {
        (format!("{name} at {problem}"), Problem { input: Input::Listed(list, index), ..problem })
    })
}

fn at_least(
    session: &mut Session,
    group: Group,
    list: List,
    problem: Problem,
    least: f64,
) -> Result<()> {
    each(list, problem).try_for_each(|(name, problem)| {
        against_cublas(session, group, &name, problem, Ours::Auto, Some(Ratio(least)))
    })
}

pub fn normal(session: &mut Session) -> Result<()> {
    for (side, least) in [(2048, 3.3), (4096, 4.1), (8192, 4.4)] {
        at_least(session, Group::Normal, NORMAL, Problem::cube(side), least)?;
    }
    Ok(())
}

pub fn dense(session: &mut Session) -> Result<()> {
    let square = Problem::cube(4096);
    at_least(session, Group::Dense, DENSE_INPUTS, square, 3.3)?;
    let transposed = Problem { transposed: [true, false], ..square };
    at_least(session, Group::Dense, &DENSE_INPUTS[5..6], transposed, 3.3)
}

pub fn concentrated(session: &mut Session) -> Result<()> {
    for (side, least) in [(4096, 2.3), (2048, 1.6)] {
        at_least(session, Group::Concentrated, CONCENTRATED_INPUTS, Problem::cube(side), least)?;
    }
    at_least(session, Group::Concentrated, &[RBF], Problem::new(8192, 64, 8192), 1.3)
}

pub fn exact(session: &mut Session) -> Result<()> {
    let shapes = [
        Problem::cube(4096),
        Problem::cube(768),
        Problem::new(4096, 64, 4096),
        Problem::new(1024, 1024, 128),
    ];
    shapes
        .into_iter()
        .try_for_each(|shape| at_least(session, Group::Exact, EXACT_INPUTS, shape, 0.9))
}

pub fn sixteen_bits(session: &mut Session) -> Result<()> {
    let either_operand = &SIXTEEN_BIT_INPUTS[..2];
    for (side, least) in [(4096, 5.2), (8192, 6.0)] {
        at_least(session, Group::SixteenBits, either_operand, Problem::cube(side), least)?;
    }
    Ok(())
}

pub fn worst(session: &mut Session) -> Result<()> {
    at_least(session, Group::Worst, ONE_ODD_VALUE, Problem::cube(4096), 1.9)?;
    for side in [640, 768, 896, 1024, 1152, 1536, 2048, 4096] {
        at_least(session, Group::Worst, WORST, Problem::cube(side), 0.8)?;
    }
    Ok(())
}

/// On a shape for each tensor-core kernel.
pub fn bias(session: &mut Session) -> Result<()> {
    let shapes = [Problem::cube(2048), Problem::new(4096, 64, 4096)];
    let inputs = |shape| each(BIAS_INPUTS, shape).chain(each(SIXTEEN_BIT_INPUTS, shape));
    shapes.into_iter().flat_map(inputs).try_for_each(|(name, problem)| {
        against_cublas(session, Group::Bias, &name, problem, Ours::Auto, Some(Unbiased))
    })
}

pub fn sustained(session: &mut Session) -> Result<()> {
    let gelu = &DENSE_INPUTS[2..3];
    let problems = [(NORMAL, 4096), (gelu, 4096), (NORMAL, 8192)];
    problems.into_iter().flat_map(|(list, side)| each(list, Problem::cube(side))).try_for_each(
        |(name, problem)| {
            session.compare(Group::Sustained, &name, None, |gpu| {
                problem.contest(gpu, Ours::Auto, Rival::Cublas, Clock::Sustained)
            })
        },
    )
}
