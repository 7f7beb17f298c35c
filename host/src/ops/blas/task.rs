//! Any of the routines, with its operands.

use super::cholesky::Cholesky;
use super::product::Product;
use super::solve::Solve;
use super::view::View;
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(clippy::large_enum_variant, reason = "products are the largest, and by far the most")]
pub(crate) enum Task {
    Product(Product),
    Solve(Solve),
    Cholesky(Cholesky),
}

impl Task {
    /// The matrix that it writes.
    pub fn output(&self) -> View {
        match self {
            Self::Product(product) => product.c,
            Self::Solve(solve) => solve.b,
            Self::Cholesky(cholesky) => cholesky.a,
        }
    }

    /// Those of real numbers that it takes to compute no more than is asked.
    pub fn multiply_adds(&self) -> f64 {
        let View { field, rows, cols, count, .. } = self.output();
        let depth = match self {
            Self::Product(Product { a, triangle: None, .. }) => a.cols as f64,
            Self::Product(Product { a, .. }) | Self::Solve(Solve { a, .. }) => a.cols as f64 / 2.0,
            Self::Cholesky(_) => cols as f64 / 6.0,
        };
        depth
            * [rows, cols, count, field.floats().pow(2)]
                .map(|size| size as f64)
                .iter()
                .product::<f64>()
    }

    /// Whether doing it twice would give another result.
    pub fn reads_output(&self) -> bool {
        !matches!(self, Self::Product(product) if !product.reads_c())
    }

    /// Checks that there is something to do, and that the operands can be addressed and lie apart.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Product(product) => product.check(),
            Self::Solve(solve) => solve.check(),
            Self::Cholesky(cholesky) => cholesky.check(),
        }
    }
}
