//! `short-k`: its two tile sizes.

use super::direct::{self, Code, SHARED_BYTES};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::short_k::{DEPTH, THREADS, stride};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "short-k",
        op: Op::Matmul,
        teaches: "With little to sum, all that counts is how C is written",
        source: "kernels/src/matmul/short_k.rs",
        needs: Needs::Ampere,
        is_ordered: true,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [64, 256, 8],
    candidates,
    outruns_cublas: lead::where_timed,
};

fn candidates(ask: &Ask) -> Vec<Candidate> {
    if !ask.is_by_name && ask.gemm.k > (2 * DEPTH).into() {
        return Vec::new();
    }
    let code = |entry, [rows, cols]: [u32; 2], blocks: u32| {
        let shared_bytes = ask.gemm.k.min(DEPTH.into()) as u32 * stride(rows, cols) * 4;
        let resident = blocks.min(SHARED_BYTES / shared_bytes);
        let any = Code::for_any_layout(entry, [rows, cols, 1], THREADS, &fitted::SHORT_K);
        Code { flips: false, shared_bytes, resident, ..any }
    };
    let codes = [code("short_k_small", [32, 128], 8), code("short_k_narrow", [64, 64], 6)];
    direct::candidates(ask, &codes, "k is short, so the cost is writing C")
}
