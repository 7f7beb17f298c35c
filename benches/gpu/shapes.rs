//! `auto` on many shapes: the suite, batches, and a sweep of random ones.

use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};
use benches::Target::Ratio;
use benches::{Group, Work};
use warpline::{Matrix, Options};

use crate::inputs::{Input, Operand, Random};
use crate::matmul::against_cublas;
use crate::problem::Problem;
use crate::product::Ours;
use crate::session::{Contest, Session};
use crate::timing::{Clock, Race};

/// Chooses the sweep's shapes. The default is not among those that the estimates are fitted on.
const SEED_VARIABLE: &str = "WARPLINE_SEED";
const SWEEP_SHAPES: usize = 120;
const SWEEP_BATCHES: usize = 40;
pub const LONGEST_SIDE: f64 = 23_000.0;
/// The logarithms of the least and the most multiply-adds in a random shape.
pub const VOLUMES: RangeInclusive<f64> = 22.0..=36.0;

pub fn suite(session: &mut Session) -> Result<()> {
    listed(include_str!("shapes.csv"))?.into_iter().try_for_each(|problem| {
        let least = match problem.sizes {
            [512, 512, 512] => 1.5,
            [1024, 1024, 1024] => 2.6,
            _ => 0.95,
        };
        at_least(session, Group::Suite, [problem], least)
    })
}

pub fn batches(session: &mut Session) -> Result<()> {
    let batches = listed(include_str!("batches.csv"))?;
    let spoilt =
        batches[..4].iter().map(|&problem| Problem { input: Input::OneBadMatrix, ..problem });
    at_least(session, Group::Batches, batches.iter().copied(), 0.95)?;
    at_least(session, Group::BadMatrix, spoilt, 0.95)
}

fn at_least(
    session: &mut Session,
    group: Group,
    problems: impl IntoIterator<Item = Problem>,
    least: f64,
) -> Result<()> {
    problems.into_iter().try_for_each(|problem| {
        against_cublas(
            session,
            group,
            &problem.to_string(),
            problem,
            Ours::Auto,
            Some(Ratio(least)),
        )
    })
}

fn listed(table: &str) -> Result<Vec<Problem>> {
    let problem = |line: &str| {
        let [batch, m, n, k, transposes, _what] = line.split(',').collect::<Vec<_>>()[..] else {
            bail!("a table of shapes has a malformed line: {line}");
        };
        Ok(Problem {
            transposed: [transposes.starts_with('T'), transposes.ends_with('T')],
            batch: batch.parse()?,
            ..Problem::new(m.parse()?, n.parse()?, k.parse()?)
        })
    };
    table.lines().skip(1).map(problem).collect()
}

/// A size whose logarithm is spread evenly up to that of `most`.
pub fn draw_size(random: &mut Random, most: f64) -> usize {
    most.powf(f64::from(random.signed()) / 2.0 + 0.5).round() as usize
}

/// Products without end, with sides of any size and any transposes.
pub fn draw(seed: u64) -> impl Iterator<Item = Problem> {
    let mut random = Random(seed);
    std::iter::repeat_with(move || {
        let [m, n, k] = [(); 3].map(|()| draw_size(&mut random, LONGEST_SIDE));
        Problem { transposed: [(); 2].map(|()| random.signed() > 0.0), ..Problem::new(m, n, k) }
    })
}

/// Makes a batch of smaller products from one that was drawn.
pub fn batched(problem: Problem, random: &mut Random) -> Problem {
    Problem {
        sizes: problem.sizes.map(|side| (side as f64).powf(0.75) as usize),
        batch: 1 + draw_size(random, 50_000.0),
        ..problem
    }
}

/// Whether its operands take under 2 GB.
pub fn is_modest(problem: &Problem) -> bool {
    problem.lens().iter().sum::<usize>() < 1 << 29
}

/// The single products, and the batches, that a `seed` draws.
pub fn drawn(seed: u64) -> [Vec<Problem>; 2] {
    let has_work = |problem: &Problem| VOLUMES.contains(&problem.volume().log2());
    let mut random = Random(!seed);
    let batches = draw(seed).map(|problem| batched(problem, &mut random)).filter(has_work);
    [
        draw(seed).filter(has_work).take(SWEEP_SHAPES).collect(),
        batches.filter(is_modest).take(SWEEP_BATCHES).collect(),
    ]
}

pub fn sweep(session: &mut Session) -> Result<()> {
    let [products, batches] =
        drawn(std::env::var(SEED_VARIABLE).map_or(Ok(7001), |seed| seed.parse())?);
    at_least(session, Group::Sweep, products, 0.95)?;
    at_least(session, Group::RandomBatches, batches, 0.95)
}

/// A product with a bias for each column, beside the same without.
pub fn column_bias(session: &mut Session) -> Result<()> {
    let problem @ Problem { sizes: [m, n, k], .. } = Problem::new(8192, 3072, 768);
    session.compare(Group::ColumnBias, &problem.to_string(), Some(Ratio(0.971)), |gpu| {
        let inputs = || gpu.operands(problem);
        let ([a, b], plain) = (inputs()?, inputs()?);
        let (bias, device) = (gpu.uniform(n, Operand::A)?, gpu.device.clone());
        let (row, options) = (bias.to_vec()?, Options::new());
        let with_bias = move |c: &mut _| {
            let (a, b, c) = (Matrix::new(&a, m, k), Matrix::new(&b, k, n), Matrix::new(c, m, n));
            device.enqueue_gemm_with_bias(1.0, a, b, 0.0, c, &bias, &options)
        };
        let device = gpu.device.clone();
        let without = move |c: &mut _| problem.enqueue(&device, plain.each_ref(), c, &options);

        let (mut ours, mut peers) = (gpu.output(m * n)?, gpu.output(m * n)?);
        let report = with_bias(&mut ours)?;
        without(&mut peers)?;
        let expected =
            peers.to_vec()?.into_iter().zip(row.iter().cycle()).map(|(c, bias)| c + bias);
        ensure!(expected.eq(ours.to_vec()?), "the result is not the product plus the bias");
        let race = Race::new(
            &gpu.timer,
            Clock::Events,
            Box::new(move || Ok(with_bias(&mut ours).map(drop)?)),
            Box::new(move || without(&mut peers).map(drop)),
        );
        Ok(Contest { race, work: Work::Matmul([m, n, k]), peer: "No bias", report, accuracy: None })
    })
}
