//! `staged-f64`: the ways to arrange a block's warps, and the layout of its stages.

use super::direct::{self, Code, SHARED_BYTES};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::{FLOAT, Launch, Needs};
use crate::ops::matmul::{Gemm, Operand};
use crate::ops::{Op, Rung};
use kernels::matmul::patch::{LONGEST_K, shared_bytes};
use kernels::matmul::staged_f64::{Divisor, PATCHES, Part, ROWS, STAGES, STEP, Staging};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "staged-f64",
        op: Op::Matmul,
        teaches: "The FP64 tensor cores take so few instructions that copies and stores fit beside them",
        source: "kernels/src/matmul/staged_f64/mod.rs",
        needs: Needs::Hopper,
        is_ordered: false,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [128, 128, 64],
    candidates,
    outruns_cublas: lead::where_timed,
};

/// For each patch, the ways that a block's warps lie: across C, down it, and along k.
const WARPS: [&[[u32; 3]]; 4] = [
    &[[1, 2, 1], [1, 4, 1], [1, 4, 2], [1, 2, 4]],
    &[[1, 2, 1], [2, 1, 1], [1, 4, 2]],
    &[[2, 2, 1], [1, 4, 1], [2, 1, 2]],
    &[[1, 2, 1], [2, 2, 1], [1, 1, 4]],
];
/// With fewer multiply-adds it seldom wins, and is not worth the host's time to estimate.
const LEAST_WORK: u64 = 1 << 22;
/// If a multiprocessor's stages take more, L1 has no room for the copies on their way from memory.
const CROWDED_BYTES: u32 = 160_000;
/// An operand so large comes from memory.
const STREAMED_BYTES: usize = 30_000_000;

fn candidates(ask: &Ask) -> Vec<Candidate> {
    let Ask { gemm, hardware, is_by_name, .. } = ask;
    let suits = gemm.tiles(1, 1).saturating_mul(gemm.k) >= LEAST_WORK;
    if gemm.k > LONGEST_K || !(*is_by_name || suits && hardware.has_fast_fp64()) {
        return Vec::new();
    }
    let codes = PATCHES.iter().zip(WARPS).flat_map(|(patch, ways)| {
        // Sharers need a few steps each.
        let ways = ways
            .iter()
            .filter(|[.., sharers]| *sharers == 1 || gemm.k > u64::from(2 * sharers * STEP));
        ways.map(|&[abreast, stacked, sharers]| {
            let (rows, cols) = (stacked * ROWS, abreast * patch.cols);
            let ((depth, stages), warps) = (ring(gemm.k, sharers), abreast * stacked * sharers);
            let about_bytes = stages * (rows + cols) * (depth + 6) * 4;
            Code {
                block: [32 * abreast, stacked, sharers],
                // Sums in FP64 can be of any length.
                chains: u32::MAX,
                shared_bytes: warps * shared_bytes(ROWS, patch.cols),
                resident: (patch.resident_warps / warps).min(SHARED_BYTES / about_bytes),
                complete: with_staging,
                flips: true,
                ..Code::for_any_layout(
                    patch.entry,
                    [rows, cols, sharers * STEP],
                    0,
                    &fitted::STAGED_F64,
                )
            }
        })
    });
    let reason = "k is short or C is narrow, so operands are not worth splitting";
    direct::candidates(ask, &codes.collect::<Vec<_>>(), reason)
}

/// The depth of a stage, which cuts `k` into the fewest equal parts of a few steps, and the stages
/// that are used.
fn ring(k: u64, sharers: u32) -> (u32, u32) {
    let parts = k.div_ceil((STEP * (2 * sharers).max(4)).into());
    let depth = (k.div_ceil(parts) as u32).next_multiple_of(sharers * STEP);
    (depth, parts.min(STAGES.into()) as u32)
}

fn with_staging(launch: Launch, code: &Code, gemm: &Gemm) -> Launch {
    let Code { rows, cols, block: [x, y, sharers], .. } = *code;
    let ((depth, stages), threads) = (ring(gemm.k, sharers), x * y * sharers);
    let (a, middle) = part(gemm, [rows, depth], threads, 0);
    let (b, bytes) = part(&gemm.transposed(), [cols, depth], threads, middle);
    // An operand that many blocks read still needs L1, or they would queue for its lines in L2.
    let is_crowded = stages * bytes * code.resident > CROWDED_BYTES;
    let [a, b] = [a, b].map(|part @ Part { bounds: [first, end], .. }| Part {
        skips_l1: (is_crowded && end - first > STREAMED_BYTES).into(),
        ..part
    });
    let counts = [gemm.tiles(rows, cols) / gemm.batch, gemm.n.div_ceil(cols.into())];
    let [tiles, across] = counts.map(|count| Divisor::new(count as u32));
    let staging = Staging { a, b, depth, bytes, tiles, across };
    // The estimate of the stages' size errs high, so one more block may fit.
    launch.shared(code.shared_bytes.max(stages * bytes)).resident(code.resident + 1).arg(staging)
}

/// A's part of a stage, from byte `offset` on, and where that ends.
fn part(gemm: &Gemm, [rows, depth]: [u32; 2], threads: u32, offset: u32) -> (Part, u32) {
    let Gemm { m, k, batch, a: a @ Operand { transposed, .. }, .. } = *gemm;
    let lines = m.min(rows.into()) as u32;
    let (runs, len, room) = match transposed {
        false => (rows, depth, depth),
        true => (depth, lines, rows),
    };
    let margin = if a.is_in_quads() { 0 } else { 3 };
    let quads = (len + margin).div_ceil(4);
    let sweep = threads / quads;
    let least = room.max(4 * quads);
    let stride = (least..least + 16)
        .filter(|&stride| u64::from(stride % 4) == a.stride % 4)
        .min_by_key(|&stride| if transposed { passes(1, stride) } else { passes(stride, 1) })
        .expect("every fourth stride suits");
    // The bytes from the first value to the end of so many matrices, lines and values of k.
    let span = |matrices: u64, lines: u64, len: u64| {
        let last =
            a.view().of_matrix(matrices as u32 - 1).element((lines as usize - 1, len as usize - 1));
        last.addr() + FLOAT as usize - a.address as usize
    };
    let part = Part {
        bounds: [0, span(batch, m, k)].map(|bytes| a.address as usize + bytes),
        reach: span(1, lines.into(), k) + 32,
        source_stride: (a.stride * FLOAT) as usize,
        jump: (a.stride * FLOAT).wrapping_mul(sweep.into()) as usize,
        advance: span(1, 1, u64::from(depth) + 1) - FLOAT as usize,
        stride: 4 * stride,
        offset,
        is_along_k: (!transposed).into(),
        skips_l1: 0,
        margin,
        quads: Divisor::new(quads),
        sweep,
    };
    (part, offset + (4 * (runs * stride + margin)).next_multiple_of(128))
}

/// The passes in which shared memory serves a warp four values of k from each of eight lines.
fn passes(to_line: u32, to_value: u32) -> u32 {
    let mut banks = [0; 32];
    (0..32).for_each(|lane| banks[((lane / 4 * to_line + lane % 4 * to_value) % 32) as usize] += 1);
    banks.into_iter().fold(0, u32::max)
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn a_divisor_is_exact_on_both_sides_of_its_last_multiple() {
        const MOST: u32 = (1 << 31) - 1;
        let around_powers =
            (1..31).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
        for divisor in (1..3000).chain(around_powers).chain([MOST]) {
            let multiple = MOST / divisor * divisor;
            for dividend in [0, divisor - 1, divisor, multiple - 1, multiple, MOST] {
                let expected = (dividend / divisor, dividend % divisor);
                assert_eq!(
                    Divisor::new(divisor).divide(dividend),
                    expected,
                    "{dividend} / {divisor}"
                );
            }
        }
    }
}
