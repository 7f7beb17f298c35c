//! `packed`: tiles cut to fit the matrices.

use super::direct::{self, Code, SHARED_BYTES};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::matmul::{Gemm, Operand};
use crate::ops::{Op, Rung};
use kernels::matmul::packed::columns::{ENTRIES, THREADS};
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

/// Floats of shared memory for each thread, which leave a multiprocessor room for many blocks.
const ROOM: u32 = 56;

fn candidates(ask: &Ask) -> Vec<Candidate> {
    // The fewest equal parts of a side that are at most so long.
    let part = |side: u64, most: u32| side.div_ceil(side.div_ceil(most.into())) as u32;
    let cols = part(ask.gemm.n, 64).next_multiple_of(SIDE);
    let mut codes = Vec::from(ENTRIES.map(|(entry, rows, depth)| Code {
        tiles_a_block: THREADS,
        resident: 3,
        spread: lines_a_load,
        ..Code::for_any_layout(entry, [rows, 1, depth], THREADS, &fitted::PACKED_COLUMNS)
    }));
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
                complete: |launch, &Code { rows, cols, depth, tiles_a_block: tiles, .. }, _| {
                    launch.arg(Packing { rows, cols, depth, tiles })
                },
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

/// The lines of L1 that a warp's load touches, in A and in B, if each thread takes a column.
fn lines_a_load(code: &Code, gemm: &Gemm) -> [f32; 2] {
    // The lanes go along C's rows, then down, and then on to the next matrices.
    let cols = gemm.n.min(32) as f32;
    let rows = (32.0 / cols).min(gemm.m.div_ceil(code.rows.into()) as f32);
    let matrices = (32.0 / cols / rows).min(gemm.batch as f32);
    // For `places` in each matrix, which are so many lines `apart`.
    let lines = |x: Operand, is_along_k: bool, places: f32, apart: u32| {
        let stride = apart as f32 * if is_along_k { x.stride as f32 } else { 1.0 };
        let lines = matrices * (places * stride / 32.0).min(places).max(1.0);
        if matrices > 1.0 {
            lines.min(matrices * x.batch_stride as f32 / 32.0).max(1.0)
        } else {
            lines
        }
    };
    [lines(gemm.a, !gemm.a.transposed, rows, code.rows), lines(gemm.b, gemm.b.transposed, cols, 1)]
}
