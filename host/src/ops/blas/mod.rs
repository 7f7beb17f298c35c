//! BLAS's level 3 in single precision, composed from the real product: complex products, products
//! into a triangle (`syrk`, `syrkx`, `herk`) and triangular solves; and from those, LAPACK's
//! Cholesky factorisation. Matrices here are column-major.

mod blend;
mod cholesky;
mod halving;
mod plan;
mod product;
mod solve;
mod steps;
mod task;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use blend::Triangle;
pub(crate) use cholesky::Cholesky;
pub(crate) use plan::WithoutScratch;
pub(crate) use product::Product;
pub(crate) use solve::Solve;
pub(crate) use task::Task;
pub(crate) use view::{Field, Scalar, View};
