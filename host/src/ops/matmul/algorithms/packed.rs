//! `packed`: tiles cut to fit the matrices.

use super::direct::{self, Code, SHARED_BYTES};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::packed::columns::{ROWS, THREADS};
use kernels::matmul::packed::tiles::{MOST_THREADS, Packing, SIDE};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "packed",
        op: Op::Matmul,
        teaches: "With tiny matrices, a block takes many",
        source: "kernels/src/matmul/packed/mod.rs",
        needs: Needs::Ampere,
        is_ordered: true,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [256, 4, 4],
    candidates,
    outruns_cublas: lead::except_in_batches,
};

static CODES: [Code; 1] = [Code {
    tiles_a_block: THREADS,
    resident: 3,
    ..Code::for_any_layout("packed_columns", [ROWS, 1, 4], THREADS, &fitted::PACKED_COLUMNS)
}];

/// Floats of shared memory for each thread, which leave a multiprocessor room for many blocks.
const ROOM: u32 = 56;

fn candidates(ask: &Ask) -> Vec<Candidate> {
    // The fewest equal parts of a side that are at most so long.
    let part = |side: u64, most: u32| side.div_ceil(side.div_ceil(most.into())) as u32;
    let cols = part(ask.gemm.n, 64).next_multiple_of(SIDE);
    let mut codes = Vec::from(CODES);
    for most_threads in [MOST_THREADS / 4, MOST_THREADS] {
        let rows =
            part(ask.gemm.m, (most_threads / (cols / SIDE) * SIDE).min(128)).next_multiple_of(SIDE);
        let mut packing = Packing { rows, cols, depth: 1, tiles: 1 };
        let deepest = ROOM * packing.team() / (Packing::padded(rows) + Packing::padded(cols));
        packing.depth = part(ask.gemm.k, deepest.min(64));
        packing.tiles = (MOST_THREADS / 2 / packing.team()).max(1);
        let (threads, bytes) =
            (packing.tiles * packing.team(), packing.tiles * packing.floats() * 4);
        // A team of one would copy everything by itself, and never beats a thread for each column.
        if packing.team() > 1 && codes.iter().all(|code| (code.rows, code.cols) != (rows, cols)) {
            codes.push(Code {
                shared_bytes: bytes,
                resident: (3 * MOST_THREADS / threads.next_multiple_of(32))
                    .min(SHARED_BYTES / bytes),
                tiles_a_block: packing.tiles,
                is_packed: true,
                flips: false,
                ..Code::for_any_layout(
                    "packed_tiles",
                    [rows, cols, packing.depth],
                    threads,
                    &fitted::PACKED_TILES,
                )
            });
        }
    }
    direct::candidates(ask, &codes, "the matrices are too small or narrow to fill a block's tile")
}
