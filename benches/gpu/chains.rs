//! Products that feed one another, where a one-sided error would add up.

use anyhow::Result;
use benches::{Accuracy, Group, Target};
use warpline::DeviceArray;

use crate::compare::{Keep, Reference};
use crate::gpu::{Gpu, Product};
use crate::inputs::{Operand, normalised, positive, uniform};
use crate::problem::Problem;
use crate::product::{Ours, Rival};
use crate::session::{Contest, Session};
use crate::timing::Clock;

const SIDE: usize = 1024;
const SQUARE: Problem = Problem::cube(SIDE);

pub fn run(session: &mut Session) -> Result<()> {
    session.compare(Group::Chains, "1000 rotations", Some(Target::PeersError), |gpu| {
        chain(gpu, Some(&orthogonal()), &uniform(SIDE * SIDE, Operand::B), 1000)
    })?;
    session.compare(Group::Chains, "10 Markov squarings", Some(Target::Error(2.5e-5)), |gpu| {
        chain(gpu, None, &normalised(positive(SIDE, 0, SIDE).0, SIDE), 10)
    })
}

/// Repeats X ← Q·X, or with no `q`, X ← X·X. The time is the first link's, and the error the last's.
fn chain(gpu: &Gpu, q: Option<&[f32]>, x: &[f32], links: usize) -> Result<Contest> {
    let (device, comparer) = (&gpu.device, &gpu.comparer);
    let first_link =
        Product::new(gpu, SQUARE, [device.upload(q.unwrap_or(x))?, device.upload(x)?])?;
    let q = q.map(|q| device.upload(q)).transpose()?;
    let in_fp32 = |multiply: &dyn Fn([&DeviceArray; 2], &mut DeviceArray) -> Result<()>| {
        let first = [device.upload(x)?, gpu.output(x.len())?];
        repeat(q.as_ref(), first, links, multiply)
    };
    let ours = in_fp32(&|operands, c| {
        SQUARE.enqueue(device, operands, c, &Ours::Auto.options()).map(drop)
    })?;
    let peer = in_fp32(&|operands, c| gpu.cublas.sgemm(SQUARE, operands, c))?;

    let wide_q = q.as_ref().map(|q| comparer.widen(q, Keep::Values)).transpose()?;
    let first = [comparer.widen(&device.upload(x)?, Keep::Values)?, device.alloc_of(x.len())?];
    let exact = repeat(wide_q.as_ref(), first, links, &|operands, c| {
        gpu.cublas.dgemm(SQUARE, operands, c)
    })?;
    let reference = Reference { exact, scale: comparer.widen(&peer, Keep::Magnitudes)? };
    let accuracy = Accuracy {
        ours: comparer.error(&ours, &reference)?,
        peer: comparer.error(&peer, &reference)?,
    };
    let contest = first_link.contest(gpu, Ours::Auto, Rival::Cublas, Clock::Events)?;
    Ok(Contest { accuracy: Some(accuracy), ..contest })
}

fn repeat<T>(
    q: Option<&T>,
    [mut x, mut spare]: [T; 2],
    links: usize,
    multiply: &dyn Fn([&T; 2], &mut T) -> Result<()>,
) -> Result<T> {
    for _ in 0..links {
        multiply([q.unwrap_or(&x), &x], &mut spare)?;
        std::mem::swap(&mut x, &mut spare);
    }
    Ok(x)
}

/// Random rows, made orthonormal by Gram and Schmidt's method in FP64.
fn orthogonal() -> Vec<f32> {
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    let mut rows: Vec<Vec<f64>> = Vec::new();
    for random in uniform(SIDE * SIDE, Operand::A).chunks(SIDE) {
        let mut row: Vec<_> = random.iter().copied().map(f64::from).collect();
        for earlier in &rows {
            let overlap = dot(&row, earlier);
            row.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= overlap * earlier);
        }
        let length = dot(&row, &row).sqrt();
        rows.push(row.iter().map(|value| value / length).collect());
    }
    rows.concat().into_iter().map(|value| value as f32).collect()
}
