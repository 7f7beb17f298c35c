//! `register-tiles`: the full GEMM that every GPU can run.

use super::direct::{self, Code};
use super::{Algorithm, Ask, Candidate, fitted, lead};
use crate::launch::Needs;
use crate::ops::{Op, Rung};
use kernels::matmul::register_tiles::{DEPTH, THREADS, TILE};

pub(crate) static ALGORITHM: Algorithm = Algorithm {
    rung: Rung {
        name: "register-tiles",
        op: Op::Matmul,
        teaches: "4×4 outputs a thread, so that a load feeds many multiply-adds",
        source: "kernels/src/matmul/register_tiles.rs",
        needs: Needs::AnyGpu,
        is_ordered: true,
        is_resizable: false,
    },
    is_full_gemm: true,
    typical_shape: [64; 3],
    candidates,
    outruns_cublas: lead::where_timed,
};

static CODES: [Code; 1] = [Code {
    resident: 2,
    ..Code::for_any_layout("register_tiles", [TILE, TILE, DEPTH], THREADS, &fitted::REGISTER_TILES)
}];

fn candidates(ask: &Ask) -> Vec<Candidate> {
    if !ask.is_by_name && Needs::Ampere.met_by(&ask.hardware) {
        return Vec::new();
    }
    direct::candidates(ask, &CODES, "the faster kernels need `cp.async`, which this GPU lacks")
}
