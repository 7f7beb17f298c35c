//! The rungs with a thread for each output. They run only by name.

use super::{Algorithm, Ask, Candidate, Method};
use crate::launch::{Launch, Needs, pieces, pointer};
use crate::ops::matmul::Gemm;
use crate::ops::{Op, PlanError, Rung};
use kernels::matmul::shared_tiles;
use kernels::view::{Matrix, Shape};
use std::fmt;

/// The most blocks that a grid holds in y.
const MAX_GRID_Y: u64 = 65_535;

pub(crate) static NAIVE: Algorithm = algorithm(
    Rung {
        name: "naive",
        teaches: "One output a thread, rows on x",
        source: "kernels/src/matmul/naive.rs",
        ..RESIZABLE
    },
    |ask| offer(ask, "naive", [16, 16], RowsOn::X),
);

pub(crate) static COALESCED: Algorithm = algorithm(
    Rung {
        name: "coalesced",
        teaches: "Columns on x, so that a warp's loads lie side by side",
        source: "kernels/src/matmul/coalesced.rs",
        ..RESIZABLE
    },
    |ask| offer(ask, "coalesced", [16, 16], RowsOn::Y),
);

pub(crate) static SHARED_TILES: Algorithm = algorithm(
    Rung {
        name: "shared-tiles",
        teaches: "A block loads each tile once, into shared memory",
        source: "kernels/src/matmul/shared_tiles.rs",
        is_resizable: false,
        ..RESIZABLE
    },
    |ask| offer(ask, "shared_tiles", [shared_tiles::TILE; 2], RowsOn::Y),
);

const RESIZABLE: Rung = Rung {
    name: "",
    op: Op::Matmul,
    teaches: "",
    source: "",
    needs: Needs::AnyGpu,
    is_ordered: true,
    is_resizable: true,
};

const fn algorithm(rung: Rung, candidates: fn(&Ask) -> Vec<Candidate>) -> Algorithm {
    Algorithm {
        rung,
        is_full_gemm: false,
        typical_shape: [64; 3],
        candidates,
        outruns_cublas: |_, _| false,
    }
}

/// `entry(a, b, c, shape)`.
#[derive(Debug)]
struct Textbook {
    entry: &'static str,
    block: [u32; 2],
    rows_on: RowsOn,
}

/// The grid's axis along which the rows of C lie.
#[derive(Clone, Copy, Debug)]
enum RowsOn {
    X,
    Y,
}

fn offer(ask: &Ask, entry: &'static str, block: [u32; 2], rows_on: RowsOn) -> Vec<Candidate> {
    let method = Textbook { entry, block: ask.block.unwrap_or(block), rows_on };
    ask.weigh(
        ask.is_by_name.then_some(method).into_iter(),
        |_| f32::INFINITY,
        (|method| method, super::BY_NAME),
    )
}

/// Refuses what these short kernels leave to the later rungs.
pub(crate) fn admit(kernel: &'static str, gemm: &Gemm) -> Result<(), PlanError> {
    let transposed = gemm.a.transposed || gemm.b.transposed || gemm.c.transposed;
    if transposed || gemm.alpha != 1.0 || gemm.beta != 0.0 || gemm.batch > 1 || gemm.bias.is_some()
    {
        return Err(PlanError::NotFullGemm { kernel });
    }
    // A and C can be cut between rows, but every output needs all the rows of B.
    if gemm.k.saturating_mul(gemm.b.stride).max(gemm.n) >= Matrix::MAX_SPAN {
        return Err(PlanError::TooLarge { kernel });
    }
    Ok(())
}

impl Method for Textbook {
    fn scratch_bytes(&self, _: &Gemm) -> u64 {
        0
    }

    /// One launch for each part of C that fits a grid and 32-bit offsets.
    fn launch(&self, gemm: &Gemm, _: u64, launches: &mut Vec<Launch>) {
        let Self { entry, block: [x, y], rows_on } = *self;
        let on_y = MAX_GRID_Y * u64::from(y);
        let addressable = ((Matrix::MAX_SPAN - 1) / gemm.a.stride.max(gemm.c.stride).max(1)).max(1);
        let (most_rows, most_cols) = match rows_on {
            RowsOn::X => (addressable, on_y),
            RowsOn::Y => (addressable.min(on_y), Matrix::MAX_SPAN),
        };
        let parts = pieces(gemm.m, most_rows)
            .flat_map(|rows| pieces(gemm.n, most_cols).map(move |cols| gemm.part(rows, cols)));
        let launch = |Gemm { m, n, k, a, b, c, .. }| {
            let [m, n, k] = [m, n, k].map(|size| size as u32);
            let (along_x, along_y) = match rows_on {
                RowsOn::X => (m, n),
                RowsOn::Y => (n, m),
            };
            Launch::new(entry, [along_x.div_ceil(x), along_y.div_ceil(y), 1], [x, y, 1])
                .arg(pointer::<f32>(a.address))
                .arg(pointer::<f32>(b.address))
                .arg(pointer::<f32>(c.address))
                // A stride too long for this is in a part of one row, and is never used.
                .arg(Shape { m, n, k, strides: [a, b, c].map(|x| x.view().row_stride as u32) })
        };
        launches.extend(parts.map(launch));
    }
}

impl fmt::Display for Textbook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blocks of {}×{} threads", self.block[0], self.block[1])
    }
}
