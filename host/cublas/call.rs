//! One call to cuBLAS: runs it or leaves it, and counts it.

use super::declined::Declined;
use super::library::{EXECUTION_FAILED, Handle, SUCCESS};
use super::product::{Lane, Stop};
use super::route::Route;
use super::{solve, stats};
use crate::ops::blas::{Field, Product, Solve};
use std::cell::Cell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    /// The address of a C that the last call, through cuBLASLt, has left partly written.
    static SPOILT: Cell<Option<u64>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routine {
    Gemm,
    LtMatmul,
    RankUpdate,
    Solve,
}

pub struct Call {
    pub handle: Handle,
    pub stream: usize,
    pub problem: Problem,
}

#[allow(clippy::large_enum_variant, reason = "it lives on the stack, for one call")]
pub enum Problem {
    Product(Product),
    Solve(Solve),
}

impl Routine {
    fn name(self, field: Field) -> &'static str {
        let names = match self {
            Self::Gemm | Self::LtMatmul => ["sgemm", "cgemm"],
            Self::RankUpdate => ["ssyrk", "cherk"],
            Self::Solve => ["strsm", "ctrsm"],
        };
        names[field as usize]
    }
}

/// The status for the caller, or `None` if cuBLAS is to have the call.
///
/// # Safety
/// `call` is a valid one to the route's library.
pub unsafe fn offer(
    route: &Route,
    routine: Routine,
    field: Field,
    call: Result<Call, Declined>,
) -> Option<i32> {
    let spoilt = SPOILT.take();
    let run = || {
        let Call { handle, stream, problem } = call?;
        let lane = Lane::new(route.caller, stream);
        // SAFETY: the caller's promise.
        unsafe {
            match problem {
                // PyTorch answers a failure of cuBLASLt by trying cuBLAS, on the same C.
                Problem::Product(product)
                    if spoilt == Some(product.c.address) && product.reads_c() =>
                {
                    Err(Stop::Spoilt(
                        "the output of a product that failed is partly written".into(),
                    ))
                }
                Problem::Product(product) => lane.multiply(&product).inspect_err(|stop| {
                    if routine == Routine::LtMatmul && matches!(stop, Stop::Spoilt(_)) {
                        SPOILT.set(Some(product.c.address));
                    }
                }),
                Problem::Solve(problem) => {
                    solve::run(&problem, lane, &route.library.solver(field, handle)?)
                }
            }
        }
    };
    // A panic has printed its message. A status leaves the program a chance to save its work.
    let Ok(outcome) = catch_unwind(AssertUnwindSafe(run)) else { return Some(EXECUTION_FAILED) };
    match outcome {
        Ok(taken) => {
            stats::count_taken(routine.name(field), taken.kernel, taken.is_replayed);
            Some(SUCCESS)
        }
        Err(Stop::Declined(reason)) => {
            stats::count_left(routine.name(field), reason.name());
            None
        }
        Err(Stop::Spoilt(cause)) => {
            // A status cannot tell the cause.
            let _ = writeln!(std::io::stderr(), "warpline: {cause}");
            Some(EXECUTION_FAILED)
        }
    }
}
