//! What is left to NVIDIA's library without being planned. The limits for triangles were timed on an
//! H100, with operands at new addresses, so they cover the planning too.

use crate::ops::blas::{Cholesky, Field, Solve, Task};

/// With fewer multiply-adds, a product takes the GPU little longer than an empty launch does.
const PLAIN: f64 = (1 << 22) as f64;
/// With fewer, one that needs copies cannot repay their launches.
const WITH_COPIES: f64 = (1 << 30) as f64;

pub fn is_small(task: &Task) -> bool {
    match task {
        Task::Product(product) => {
            task.multiply_adds() < if product.is_plain() { PLAIN } else { WITH_COPIES }
        }
        Task::Solve(solve) => {
            let fits = |&(side, systems): &_| solve.a.rows >= side && solve.systems() >= systems;
            !least_solves(solve).iter().any(fits)
        }
        // cuSOLVER is slower with an upper triangle.
        Task::Cholesky(Cholesky { a, .. }) => a.rows < if a.is_transposed { 1024 } else { 5120 },
    }
}

/// Sides, and the systems from which they gain. On the left cuBLAS has a quick kernel for one system,
/// and for a few if A is not transposed. On the right our complex products copy the unknowns.
fn least_solves(solve: &Solve) -> &'static [(u64, u64)] {
    match (solve.a.field, solve.is_on_right) {
        (Field::Real, true) => &[(128, 1)],
        (Field::Real, false) if solve.a.is_transposed => &[(128, 2)],
        (Field::Real, false) => &[(128, 16), (8192, 2)],
        (Field::Complex, true) => &[(2048, 256)],
        (Field::Complex, false) => &[(2048, 256), (128, 4096)],
    }
}
