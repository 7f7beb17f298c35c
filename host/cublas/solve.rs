//! Runs a triangular solve. It is halved while the product between the halves is large, and cuBLAS
//! solves the triangles that are left.

use super::declined::Declined;
use super::library::{SUCCESS, Solver};
use super::product::{Lane, Stop, Taken};
use super::switch;
use crate::ops::blas::{Product, Solve};

/// A triangle is halved if its side is longer than this,
const SIDE: u64 = 128;
/// and if the product has this many multiply-adds, which repay two more calls.
const MULTIPLY_ADDS: f64 = (1 << 26) as f64;
/// With fewer systems to solve, the time goes on reading the triangle.
const SYSTEMS: u64 = 128;

/// # Safety
/// The problem is valid for the solver's handle, whose stream is the lane's.
pub unsafe fn run(problem: &Solve, lane: Lane, cublas: &Solver) -> Result<Taken, Stop> {
    if !is_worth_halving(problem) && !switch::is_forced() {
        return Err(Declined::Small.into());
    }
    problem.check().map_err(Declined::from)?;
    let halves = problem.halves().ok_or(Declined::Small)?;
    // The largest product decides for the whole, before anything is written.
    // SAFETY: the caller's promise.
    unsafe {
        let kernel = lane.kernel_for(&halves.1)?;
        run_halves(&halves, lane, cublas).map(|()| Taken { kernel, is_replayed: false })
    }
}

fn is_worth_halving(&Solve { a, b, is_on_right, .. }: &Solve) -> bool {
    let systems = if is_on_right { b.rows } else { b.cols };
    let floats = (a.rows / 2).saturating_mul(a.field.floats()) as f64;
    a.rows > SIDE && systems >= SYSTEMS && floats * floats * systems as f64 >= MULTIPLY_ADDS
}

/// # Safety
/// As for [`run`], of which these are parts.
unsafe fn run_halves(
    (first, product, second): &(Solve, Product, Solve),
    lane: Lane,
    cublas: &Solver,
) -> Result<(), Stop> {
    let checked = |status| match status {
        SUCCESS => Ok(()),
        _ => {
            Err(Stop::Spoilt(format!("cuBLAS returned {status} for a part of a triangular solve")))
        }
    };
    // SAFETY: the caller's promise.
    unsafe {
        let solve = |part: &Solve| match part.halves().filter(|_| is_worth_halving(part)) {
            Some(halves) => run_halves(&halves, lane, cublas),
            None => checked(cublas.solve(part)),
        };
        solve(first)?;
        match lane.multiply(product) {
            Err(Stop::Declined(_)) => checked(cublas.multiply(product))?,
            Err(spoilt) => return Err(spoilt),
            Ok(_) => {}
        }
        solve(second)
    }
}
