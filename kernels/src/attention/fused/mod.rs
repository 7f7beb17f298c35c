//! A pass on the tensor cores. Each *multiplier*, a warpgroup, owns the tile in one *seat* of its
//! block's task, and adds the stream to it a step at a time. While one works out its weights,
//! another has the tensor cores.
//!
//! Halves reach shared memory in one of two ways. For long sequences `prepare` has split every
//! token once, and they come round a [`ring`]. For short ones memory is the limit, so each block
//! splits what it needs, [`direct`]ly from the caller's floats.

mod backward;
mod direct;
mod forward;
mod places;
mod products;
mod ring;
mod rows;
mod scores;
mod steps;

use super::{Job, Pass, Tiling};
use crate::ptx::wgmma::Accumulator;
use places::Step;
use products::Own;
use rows::Rows;

/// What a pass keeps for a thread's rows, through one task. The thread holds `N` of a step's scores.
///
/// A whole warpgroup calls each method, on a job whose addresses are valid.
trait Sums<const T: Tiling, const N: usize> {
    /// The seat's tile has come.
    unsafe fn new(job: &Job, rows: &Rows<T>, own: &Own<T>) -> Self;

    /// Adds a step whose first operand has come, and leaves both of its places.
    unsafe fn add(&mut self, job: &Job, own: &Own<T>, step: &Step<T>);

    unsafe fn write(self, job: &Job, rows: &Rows<T>);
}

/// A lane that splits a token holds `CHANNELS` of it.
///
/// # Safety
/// As for the entries.
#[inline(always)]
pub unsafe fn run<const T: Tiling, const N: usize, const CHANNELS: usize>(job: &Job, section: u32)
where
    [f32; N]: Accumulator,
{
    macro_rules! with {
        ($sums:ty) => {
            match T.is_direct() {
                true => direct::run::<T, N, CHANNELS, $sums>(job, section),
                false => ring::run::<T, N, $sums>(job, section),
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        match T.pass {
            Pass::Forward => with!(forward::Forward),
            Pass::Queries => with!(backward::Queries),
            _ => with!(backward::Keys),
        }
    }
}
