//! `matrix-vector`: a walk for each way that the matrix can be stored.

use super::cost::Fitted;
use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::matmul::Gemm;
use crate::ops::{Op, Rung};
use kernels::matmul::matrix_vector::{ACROSS, ALONG, GROUP_COLS, NARROW_BATCH, THREADS, WARPS};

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
    along(ALONG[0], &fitted::MATRIX_VECTOR_SHORT),
    along(ALONG[1], &fitted::MATRIX_VECTOR_ALONG),
    across(ACROSS[0]),
    across(ACROSS[1]),
];

/// `sharers` threads share each output, and each takes a `batch` of k at a time.
const fn walk([rows, cols, batch]: [u32; 3], sharers: u32, prices: &'static Fitted) -> Code {
    let depth = sharers * batch;
    Code { chains: depth, ..Code::for_any_layout("", [rows, cols, depth], THREADS, prices) }
}

/// For a B that is stored across k.
const fn across((entry, tile): (&'static str, [u32; 3])) -> Code {
    Code {
        entries: [[Some(entry), None]; 2],
        resident: 3,
        ..walk(tile, WARPS, &fitted::MATRIX_VECTOR_ACROSS)
    }
}

/// For a narrow B that is stored across k. A warp takes `cols` columns, in as many rows as fit.
fn narrow(cols: u32) -> Code {
    Code {
        entries: [[Some("matrix_vector_narrow"), None]; 2],
        resident: 3,
        tiles_a_block: WARPS,
        complete: |launch, code, _| launch.arg(code.cols),
        // Each load of A brings as few values as a load of B brings rows.
        spread: |code, _| [code.cols as f32, 1.0],
        flips: true,
        ..walk([1, cols, NARROW_BATCH as u32], 32 / cols, &fitted::MATRIX_VECTOR_NARROW)
    }
}

/// For a B that is stored along k. A tile is what so many `lanes` take.
const fn along(
    (entry, [lanes, batch, resident]): (&'static str, [u32; 3]),
    prices: &'static Fitted,
) -> Code {
    Code {
        entries: [[None, Some(entry)]; 2],
        resident,
        tiles_a_block: THREADS / lanes,
        // They read all of A along k, however it is stored.
        spread: |_, Gemm { a, .. }| {
            [if a.transposed { a.stride.clamp(1, 32) as f32 } else { 1.0 }, 1.0]
        },
        ..walk([1, GROUP_COLS, batch], lanes, prices)
    }
}

fn candidates(ask: &Ask) -> Vec<Candidate> {
    if !ask.is_by_name && ask.gemm.m.min(ask.gemm.n) > FEW {
        return Vec::new();
    }
    // The fewest equal parts of the matrix's side that are at most so wide.
    let side = ask.gemm.m.max(ask.gemm.n);
    let [few, many] = [8, 32].map(|most| side.div_ceil(side.div_ceil(most)) as u32);
    let widths = [few].into_iter().chain((many > few).then_some(many));
    let codes: Vec<_> = CODES.into_iter().chain(widths.map(narrow)).collect();
    direct::candidates(
        ask,
        &codes,
        "one operand is a vector, or a few, so the cost is reading the other",
    )
}
