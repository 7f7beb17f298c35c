//! `split-k`: its two tile shapes.

use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::split_k::{SQUARE, THIN};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "split-k",
        op: Op::Matmul,
        teaches: "With few outputs, warps and blocks share out the sums too",
        source: "kernels/src/matmul/split_k.rs",
        needs: Needs::Ampere,
        is_ordered: false,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [16, 16, 512],
    candidates,
    outruns_cublas: lead::except_in_batches,
};

pub(super) static CODES: [Code; 2] =
    [Code::tiled(&SQUARE, &fitted::SPLIT_K), Code::tiled(&THIN, &fitted::SPLIT_K)];

fn candidates(ask: &Ask) -> Vec<Candidate> {
    direct::candidates(ask, &CODES, "C is small or thin, so warps share out its sums")
}
