//! What a kernel says about itself.

use crate::launch::Needs;

/// The operation that a [`Kernel`](crate::Kernel) performs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// `c = a + b`.
    Add,
    /// `C = A · B`.
    Matmul,
}

impl Op {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Matmul => "matmul",
        }
    }
}

/// One kernel of the ladder. The module that plans it defines it.
#[derive(Debug)]
pub(crate) struct Rung {
    /// What `--kernel` calls it. Unique across operations.
    pub name: &'static str,
    pub op: Op,
    /// The one idea that it adds.
    pub teaches: &'static str,
    /// Where to start reading, from the top of the repository.
    pub source: &'static str,
    pub needs: Needs,
    /// It can meet [`Precision::Ordered`](crate::Precision::Ordered), and does if named.
    pub is_ordered: bool,
    /// The caller may choose its block size.
    pub is_resizable: bool,
}
