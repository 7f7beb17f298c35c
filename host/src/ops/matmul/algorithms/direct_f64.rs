//! `direct-f64`: its patches, and the ways to arrange a block's warps.

use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::direct_f64::{PATCHES, STEP};
use kernels::matmul::patch::{LONGEST_K, shared_bytes};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "direct-f64",
        op: Op::Matmul,
        teaches: "A small product is all start and end, so load straight into the FP64 tensor cores",
        source: "kernels/src/matmul/direct_f64.rs",
        needs: Needs::Hopper,
        is_ordered: false,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [64, 32, 128],
    candidates,
    outruns_cublas: lead::where_timed,
};

/// A block's warps down C, and along k.
const WARPS: [[u32; 2]; 5] = [[1, 4], [1, 8], [2, 2], [2, 4], [4, 1]];
/// With more multiply-adds, and a C that is not thin, the FP16 and TF32 tensor cores always win.
const SMALL: u64 = 1 << 30;
const THIN: u64 = 72;

fn candidates(ask: &Ask) -> Vec<Candidate> {
    let Ask { gemm, hardware, is_by_name, .. } = ask;
    let suits = gemm.tiles(1, 1).saturating_mul(gemm.k) <= SMALL || gemm.m.min(gemm.n) <= THIN;
    if gemm.k > LONGEST_K || !(*is_by_name || suits && hardware.has_fast_fp64()) {
        return Vec::new();
    }
    let prices = [&fitted::DIRECT_F64_8, &fitted::DIRECT_F64_16];
    let codes = PATCHES.iter().zip(prices).flat_map(|(patch, prices)| {
        WARPS.map(|[stacked, sharers]| {
            let sizes = [stacked * patch.rows, patch.cols, sharers * patch.steps * STEP];
            Code {
                block: [32, stacked, sharers],
                // Sums in FP64 can be of any length.
                chains: u32::MAX,
                shared_bytes: stacked * sharers * shared_bytes(patch.rows, patch.cols),
                resident: patch.resident_warps / (stacked * sharers),
                flips: true,
                ..Code::for_any_layout(patch.entry, sizes, 0, prices)
            }
        })
    });
    let reason = "the product is small or thin, so the shortest way to the cores is the fastest";
    direct::candidates(ask, &codes.collect::<Vec<_>>(), reason)
}
