//! A Cholesky factorisation, and the launch for a small matrix.

use super::view::{Field, View};
use crate::Result;
use crate::error::invalid;
use crate::launch::{Launch, pointer};
use crate::ops::addresses::check_address;
use kernels::blas::cholesky::{Job, threads};

/// A's lower triangle becomes the L for which `L · Lᴴ = A`. An upper triangle is seen transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cholesky {
    /// Some columns of the whole matrix, from its diagonal down. It is not conjugated.
    pub a: View,
    /// The address of [`Job::info`].
    pub info: u64,
    /// The columns before these, which have been taken out of them.
    pub(super) done: u64,
}

impl Cholesky {
    pub fn new(a: View, info: u64) -> Self {
        Self { a, info, done: 0 }
    }

    pub fn check(&self) -> Result<()> {
        if self.a.rows == 0 {
            return Err(invalid!("there is nothing to factor"));
        }
        self.a.checked("A").and(check_address("info", self.info, 1))
    }

    /// If it has no [parts](Self::parts).
    pub(super) fn launch(&self) -> Launch {
        let Self { a, info, done } = *self;
        let (side, rows_before) = (a.rows as u16, done as u32);
        // As cuSOLVER does, which lets a NaN in an upper triangle pass.
        let reports_nan = (!a.is_transposed).into();
        let is_complex = a.field == Field::Complex;
        let entry = if is_complex { "cholesky_complex" } else { "cholesky_real" };
        Launch::new(entry, [1, 1, 1], [threads(is_complex), 1, 1]).arg(Job {
            a: a.strided(),
            info: pointer(info),
            side,
            reports_nan,
            rows_before,
        })
    }
}
