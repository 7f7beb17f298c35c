//! What a caller asks of an operator, and why it may be refused.

use super::rung::{Op, Rung};
use crate::Error;
use crate::launch::Hardware;

/// What the caller asked for, beyond the operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    /// A kernel by name, or the chooser's pick.
    pub kernel: Option<&'static Rung>,
    /// Each output must be one chain of fused multiply-adds in order of k.
    pub ordered: bool,
    /// Threads a block in x and y, for a kernel that can be resized.
    pub block: Option<[u32; 2]>,
    /// The most scratch that the plan may use. After a failed allocation, choose again with less.
    pub scratch_limit: u64,
    /// What each launch adds to an estimate, for a caller whose host may be slower than its GPU.
    pub micros_a_launch: u8,
}

impl Default for Request {
    fn default() -> Self {
        let (kernel, block) = (None, None);
        Self { kernel, ordered: false, block, scratch_limit: u64::MAX, micros_a_launch: 0 }
    }
}

impl Request {
    /// Checks what it asks of `rung`, whatever the operands.
    pub fn admit(&self, rung: &Rung, op: Op, hardware: &Hardware) -> Result<(), PlanError> {
        let kernel = rung.name;
        if rung.op != op {
            return Err(PlanError::WrongOp { kernel, wanted: op.name() });
        }
        if !rung.needs.met_by(hardware) {
            let (needs, has) = (rung.needs.describe(), hardware.capability);
            return Err(PlanError::WrongGpu { kernel, needs, has });
        }
        if self.ordered && !rung.is_ordered {
            return Err(PlanError::NotOrdered { kernel });
        }
        let Some(block) = self.block else { return Ok(()) };
        let bad_block = |rule| Err(PlanError::BadBlock { kernel, block, rule });
        if !rung.is_resizable {
            Err(PlanError::FixedBlock { kernel })
        } else if !(1..=1024).contains(&(u64::from(block[0]) * u64::from(block[1]))) {
            bad_block("a block holds 1 to 1024 threads")
        } else if op == Op::Add && block[1] != 1 {
            bad_block("its blocks have one dimension")
        } else {
            Ok(())
        }
    }
}

/// A request that no plan can meet. Each is the caller's to correct.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PlanError {
    #[error("`{kernel}` is not a kernel for {wanted}; `warpline kernels` lists those that are")]
    WrongOp { kernel: &'static str, wanted: &'static str },
    #[error("`{kernel}` needs {needs}, and this device has {}.{}", .has.0, .has.1)]
    WrongGpu { kernel: &'static str, needs: &'static str, has: (u32, u32) },
    #[error("`{kernel}` does not sum in order of k; use precision `auto`, or name no kernel")]
    NotOrdered { kernel: &'static str },
    #[error(
        "`{kernel}` computes only C = A·B, with no alpha, beta, transpose, batch or bias; name no kernel"
    )]
    NotFullGemm { kernel: &'static str },
    #[error("`{kernel}` uses 32-bit offsets, and B spans 2³¹ elements or more; name no kernel")]
    TooLarge { kernel: &'static str },
    #[error("`{kernel}` has a fixed block size")]
    FixedBlock { kernel: &'static str },
    #[error("a block of {}×{} threads does not suit `{kernel}`: {rule}", .block[0], .block[1])]
    BadBlock { kernel: &'static str, block: [u32; 2], rule: &'static str },
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::WrongOp { .. }
            | PlanError::FixedBlock { .. }
            | PlanError::BadBlock { .. } => Self::InvalidInput(error.to_string()),
            _ => Self::Unsupported(error.to_string()),
        }
    }
}
