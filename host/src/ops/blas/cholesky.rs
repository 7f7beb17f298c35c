//! A Cholesky factorisation, as those of its left and right columns with a product between them.

use super::blend::Triangle;
use super::product::Product;
use super::solve::{Solve, cut};
use super::task::Task;
use super::view::{Field, Scalar, View};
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
    done: u64,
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

    /// What to do in its place, in order. `None` if one launch does it.
    pub(super) fn parts(&self) -> Option<Vec<Task>> {
        let Self { a, done, .. } = *self;
        let (cols, below) = ((0, a.cols), (a.cols, a.rows - a.cols));
        let Some(cut) = cut(a.cols, a.field) else {
            let (top, b) = (a.part(cols, cols), a.part(below, cols));
            let (a, alpha) = (top.transposed().conjugated(), Scalar::ONE);
            let solve = Solve { alpha, a, b, is_on_right: true, is_upper: true, is_unit: false };
            let parts = vec![Task::Cholesky(Self { a: top, ..*self }), Task::Solve(solve)];
            return (b.rows > 0).then_some(parts);
        };
        let (left, right) = ((0, cut), (cut, a.cols - cut));
        let update = |rows, triangle| {
            let (b, c) = (a.part(right, left).transposed().conjugated(), a.part(rows, right));
            let product = Product::new(Scalar::MINUS_ONE, a.part(rows, left), b, Scalar::ONE, c);
            Task::Product(Product { triangle, ..product }.into_stored())
        };
        let lower = Triangle { is_upper: false, is_hermitian: a.field == Field::Complex };
        let rest = Self { a: a.part((cut, a.rows - cut), right), done: done + cut, ..*self };
        let parts = [
            Task::Cholesky(Self { a: a.part((0, a.rows), left), ..*self }),
            update(right, Some(lower)),
            update(below, None),
            Task::Cholesky(rest),
        ];
        Some(parts.into_iter().filter(|part| part.output().cols * part.output().rows > 0).collect())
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
