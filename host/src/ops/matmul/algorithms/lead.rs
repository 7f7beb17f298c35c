//! Where an algorithm that the chooser picks is, as a rule, faster than cuBLAS.

use crate::launch::Hardware;
use crate::ops::matmul::Gemm;

/// With a shorter k, the time goes on writing C, and cuBLAS adds a bias for less.
const SHORT_K: u64 = 32;
/// A batch whose outputs have no longer side fills the FP32 kernels' tiles better than cuBLAS's.
const TINY_SIDE: u64 = 16;

pub(super) fn wherever_chosen(gemm: &Gemm, _: &Hardware) -> bool {
    gemm.bias.is_none() || gemm.k >= SHORT_K
}

/// On the only GPUs on which it has been timed beside cuBLAS.
pub(super) fn where_timed(gemm: &Gemm, hardware: &Hardware) -> bool {
    wherever_chosen(gemm, hardware) && hardware.is_timed()
}

/// A batch can lose a quarter where a side is just over a tile's.
pub(super) fn except_in_batches(gemm: &Gemm, hardware: &Hardware) -> bool {
    where_timed(gemm, hardware) && (gemm.batch == 1 || gemm.m.max(gemm.n) <= TINY_SIDE)
}
