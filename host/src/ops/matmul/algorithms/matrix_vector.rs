//! `matrix-vector`: a walk for each way that the matrix can be stored.

use super::cost::Weights;
use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::matrix_vector::{
    BATCH, BLOCK_COLS, DEEP_WARPS, FEW_COLS, FEW_LANES, THREADS, WARP_COLS, WARPS,
};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "matrix-vector",
        op: Op::Matmul,
        teaches: "With nothing to reuse, stream the matrix once",
        source: "kernels/src/matmul/matrix_vector.rs",
        needs: Needs::AnyGpu,
        is_ordered: false,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [1, 256, 256],
    candidates,
    outruns_cublas: lead::where_timed,
};

/// Up to so many rows, reading the matrix again for each may be quickest.
const FEW: u64 = 16;

static CODES: [Code; 4] = [
    Code {
        tiles_a_block: THREADS / FEW_LANES,
        ..walk(
            [None, Some("matrix_vector_short")],
            FEW_COLS,
            FEW_LANES,
            THREADS,
            4,
            &fitted::MATRIX_VECTOR_SHORT,
        )
    },
    walk(
        [None, Some("matrix_vector_along")],
        WARPS * WARP_COLS,
        32,
        THREADS,
        4,
        &fitted::MATRIX_VECTOR_ALONG,
    ),
    walk(
        [Some("matrix_vector_across"), None],
        BLOCK_COLS,
        WARPS,
        THREADS,
        3,
        &fitted::MATRIX_VECTOR_ACROSS,
    ),
    walk(
        [Some("matrix_vector_deep"), None],
        32,
        DEEP_WARPS,
        DEEP_WARPS * 32,
        1,
        &fitted::MATRIX_VECTOR_DEEP,
    ),
];

/// `sharers` threads share each output, and each takes a batch of k at a time.
const fn walk(
    entries: [Option<&'static str>; 2],
    cols: u32,
    sharers: u32,
    threads: u32,
    resident: u32,
    weights: &'static Weights,
) -> Code {
    let depth = sharers * BATCH as u32;
    let any = Code::for_any_layout("", [1, cols, depth], threads, weights);
    Code { entries: [entries; 2], chains: depth, resident, ..any }
}

fn candidates(ask: &Ask) -> Vec<Candidate> {
    if !ask.is_by_name && ask.gemm.m.min(ask.gemm.n) > FEW {
        return Vec::new();
    }
    direct::candidates(
        ask,
        &CODES,
        "one operand is a vector, or a few, so the cost is reading the other",
    )
}
