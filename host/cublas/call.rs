//! One call to cuBLAS or cuSOLVER: runs it or leaves it, and counts it.

use super::declined::Declined;
use super::lane::{Lane, Stop};
use super::library::SUCCESS;
use super::route::Route;
use super::stats;
use crate::ops::blas::{Field, Task};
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
    HermitianUpdate,
    Solve,
    Cholesky,
}

pub struct Call {
    pub stream: usize,
    pub task: Task,
}

impl Routine {
    fn name(self, field: Field) -> &'static str {
        let names = match self {
            Self::Gemm | Self::LtMatmul => ["sgemm", "cgemm"],
            Self::RankUpdate => ["ssyrk", "csyrk"],
            Self::HermitianUpdate => ["ssyrk", "cherk"],
            Self::Solve => ["strsm", "ctrsm"],
            Self::Cholesky => ["spotrf", "cpotrf"],
        };
        names[field as usize]
    }

    /// Its library's `STATUS_EXECUTION_FAILED`.
    fn failure(self) -> i32 {
        if self == Self::Cholesky { 6 } else { 13 }
    }
}

/// The status for the caller, or `None` if the original is to have the call.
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
        let Call { stream, task } = call?;
        let output = task.output().address;
        // PyTorch answers a failure of cuBLASLt by trying cuBLAS, on the same C.
        if spoilt == Some(output) && task.reads_output() {
            return Err(Stop::Spoilt(
                "the output of a product that failed is partly written".into(),
            ));
        }
        // SAFETY: the caller's promise.
        unsafe { Lane::new(route.caller, stream).run(&task) }.inspect_err(|stop| {
            if routine == Routine::LtMatmul && matches!(stop, Stop::Spoilt(_)) {
                SPOILT.set(Some(output));
            }
        })
    };
    // A panic has printed its message. A status leaves the program a chance to save its work.
    let Ok(outcome) = catch_unwind(AssertUnwindSafe(run)) else { return Some(routine.failure()) };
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
            Some(routine.failure())
        }
    }
}
