//! `matrix-vector`: a walk for each way that the matrix can be stored.

use super::cost::Fitted;
use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::{Launch, Needs};
use crate::ops::matmul::Gemm;
use crate::ops::{Op, Rung};
use kernels::matmul::matrix_vector::{
    ACROSS, ALONG, CELL_BYTES, NARROW, SHORT, Sharing, THREADS, WARPS,
};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "matrix-vector",
        op: Op::Matmul,
        teaches: "With nothing to reuse, stream the matrix once",
        source: "kernels/src/matmul/matrix_vector/mod.rs",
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

/// Smaller teams share a block of so many threads. Larger blocks would load the multiprocessors less
/// evenly, and smaller ones could not be started fast enough.
const LEAST_THREADS: u32 = 128;
/// Threads in a block that has a multiprocessor to itself.
const MOST_THREADS: u32 = 512;

fn candidates(ask: &Ask) -> Vec<Candidate> {
    let Gemm { m, n, k, batch, .. } = ask.gemm;
    if !ask.is_by_name && m.min(n) > FEW {
        return Vec::new();
    }
    let shorts = [8, 16, 32].map(|sharers| along(SHORT, sharers, &fitted::MATRIX_VECTOR_SHORT));
    let longs = [32, 64, 128].map(|sharers| along(ALONG, sharers, &fitted::MATRIX_VECTOR_ALONG));
    // The threads abreast for the fewest equal parts of the matrix's side that need at most so many.
    let side = m.max(n).div_ceil(NARROW.cols.into());
    let [few, many] = [16, 32].map(|most| side.div_ceil(side.div_ceil(most)) as u32);
    let widths = [few].into_iter().chain((many > few).then_some(many));
    let narrows = widths.flat_map(|width| [32, 64, 128, 256].map(|threads| narrow(width, threads)));
    // Or a part for each multiprocessor, in whole lines, which needs no slices.
    let width = side.saturating_mul(batch).div_ceil(ask.hardware.multiprocessors.into());
    let largest =
        (side > 32 && width <= 64).then(|| narrow(width.next_multiple_of(8) as u32, MOST_THREADS));
    // Beyond a warp, most of a thread's loads must have something to read.
    let teams = shorts.into_iter().chain(longs).chain(narrows).chain(largest).filter(|code| {
        let (threads, depth) = (code.block[0] * code.block[1], u64::from(code.depth));
        if threads > 32 { depth / 2 < k } else { depth / 8 < k.max(16) }
    });
    // Loads of quads seldom lose to the first of these.
    let acrosses =
        ACROSS.into_iter().skip(is_in_quads(&ask.gemm.flipped(m > n)).into()).map(across);
    let codes: Vec<_> = acrosses.chain(teams).collect();
    let reason = "one operand is a vector, or a few, so the cost is reading the other";
    direct::candidates(ask, &codes, reason)
}

/// Whether B's rows are whole, aligned quads.
fn is_in_quads(gemm: &Gemm) -> bool {
    gemm.b.is_in_quads() && gemm.n.is_multiple_of(4)
}

/// `sharers` threads share each output, and each takes a `batch` of k at a time.
fn walk([rows, cols, batch]: [u32; 3], sharers: u32, prices: &'static Fitted) -> Code {
    let depth = sharers * batch;
    Code { chains: depth, ..Code::for_any_layout("", [rows, cols, depth], THREADS, prices) }
}

/// For a wide B that is stored across k.
fn across((entry, tile): (&'static str, [u32; 3])) -> Code {
    Code {
        entries: [[Some(entry), None]; 2],
        resident: 3,
        ..walk(tile, WARPS, &fitted::MATRIX_VECTOR_ACROSS)
    }
}

/// For any B that is stored across k. Up to so many `threads` lie `width` abreast.
fn narrow(width: u32, threads: u32) -> Code {
    let (Sharing { entry, cols, batch, resident, .. }, sharers) = (NARROW, threads / width);
    let tiles_a_block = LEAST_THREADS.div_ceil(threads);
    Code {
        entries: [[Some(entry), None]; 2],
        block: [width, sharers, tiles_a_block],
        shared_bytes: tiles_a_block * threads * CELL_BYTES,
        resident: resident / (tiles_a_block * threads),
        tiles_a_block,
        complete: with_all_of_l1,
        // Each load of A brings as few values as a load of B brings rows. Only quads fill their lines.
        spread: |&Code { block: [width, ..], .. }, gemm| {
            [
                width as f32,
                if is_in_quads(gemm) { 1.0 } else { (32.0 / width as f32).clamp(1.0, 4.0) },
            ]
        },
        ..walk([1, cols * width, batch], sharers, &fitted::MATRIX_VECTOR_NARROW)
    }
}

/// For a B that is stored along k. A tile is what so many `sharers` take.
fn along(sharing: Sharing, sharers: u32, prices: &'static Fitted) -> Code {
    let Sharing { entry, cols, batch, lanes, resident } = sharing;
    let any = walk([1, cols, batch], sharers, prices);
    Code {
        entries: [[None, Some(entry)]; 2],
        block: [sharers, 1, LEAST_THREADS / sharers],
        shared_bytes: if sharers > lanes { LEAST_THREADS * CELL_BYTES } else { 0 },
        resident: resident / LEAST_THREADS,
        tiles_a_block: LEAST_THREADS / sharers,
        complete: if lanes < 32 { with_all_of_l1 } else { any.complete },
        // They read all of A along k, however it is stored.
        spread: |_, Gemm { a, .. }| {
            [if a.transposed { a.stride.clamp(1, 32) as f32 } else { 1.0 }, 1.0]
        },
        ..any
    }
}

/// For loads that take part of a line, and leave the rest in L1 for the next.
fn with_all_of_l1(launch: Launch, _: &Code, _: &Gemm) -> Launch {
    launch.resident(None)
}
