//! `pipelined`: its four tile sizes.

use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::pipelined::{COMPACT, LARGE, MEDIUM, SMALL};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "pipelined",
        op: Op::Matmul,
        teaches: "Warp tiles, and copies that run ahead of the arithmetic",
        source: "kernels/src/matmul/pipelined/mod.rs",
        needs: Needs::Ampere,
        is_ordered: true,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [64; 3],
    candidates,
    outruns_cublas: lead::except_in_batches,
};

pub(super) static CODES: [Code; 4] = [
    Code::tiled(&LARGE, &fitted::PIPELINED),
    Code::tiled(&MEDIUM, &fitted::PIPELINED),
    Code::tiled(&COMPACT, &fitted::PIPELINED),
    Code::tiled(&SMALL, &fitted::PIPELINED_SMALL),
];

fn candidates(ask: &Ask) -> Vec<Candidate> {
    let reason = match ask.ordered {
        true => "it is the fastest kernel that sums in order of k",
        false => {
            "C has tiles enough for the FP32 cores, and nothing faster suits this shape and GPU"
        }
    };
    direct::candidates(ask, &CODES, reason)
}
