//! From a checked problem to launches, with one module for each algorithm. Everything here is
//! pure, and shared by the GPU and the simulator, so that CI tests the real launch arithmetic.

pub(crate) mod add;
pub(crate) mod cards;
mod hardware;
mod launch;
pub(crate) mod matmul;
mod problem;
mod rung;

pub(crate) use hardware::{Hardware, Needs};
pub(crate) use launch::Launch;
pub(crate) use problem::{Add, Gemm, Operand};
pub(crate) use rung::Rung;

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

/// Cuts `0..len` into `(start, length)` pieces of at most `most`.
pub(crate) fn pieces(len: u64, most: u64) -> impl Iterator<Item = (u64, u64)> + Clone {
    (0..len.div_ceil(most)).map(move |piece| (piece * most, most.min(len - piece * most)))
}
