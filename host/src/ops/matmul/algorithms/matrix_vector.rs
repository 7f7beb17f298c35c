//! `matrix-vector`: a walk for each way that the matrix can be stored.

use super::cost::Fitted;
use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::matrix_vector::{
    BATCH, BLOCK_COLS, FEW_COLS, FEW_LANES, THREADS, WARP_COLS, WARPS,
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

static CODES: [Code; 3] = [
    Code {
        tiles_a_block: THREADS / FEW_LANES,
        ..along("matrix_vector_short", FEW_COLS, FEW_LANES, 1, &fitted::MATRIX_VECTOR_SHORT)
    },
    along("matrix_vector_along", WARP_COLS, 32, WARPS, &fitted::MATRIX_VECTOR_ALONG),
    Code {
        entries: [[Some("matrix_vector_across"), None]; 2],
        resident: 3,
        ..walk(BLOCK_COLS, WARPS, &fitted::MATRIX_VECTOR_ACROSS)
    },
];

/// `sharers` threads share each output, and each takes a batch of k at a time.
const fn walk(cols: u32, sharers: u32, prices: &'static Fitted) -> Code {
    let depth = sharers * BATCH as u32;
    Code { chains: depth, ..Code::for_any_layout("", [1, cols, depth], THREADS, prices) }
}

/// For a B that is stored along k. A tile has some `groups` of `lanes`, with `cols` for each.
const fn along(
    entry: &'static str,
    cols: u32,
    lanes: u32,
    groups: u32,
    prices: &'static Fitted,
) -> Code {
    Code {
        entries: [[None, Some(entry)]; 2],
        resident: 4,
        readers_of_a: Some(groups),
        ..walk(groups * cols, lanes, prices)
    }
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
