//! What BLAS's other routines need besides a product.

pub mod blend;
