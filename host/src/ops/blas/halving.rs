//! A solve or a factorisation that is too large for one launch, as two smaller ones with products
//! between them.

use super::blend::Triangle;
use super::cholesky::Cholesky;
use super::product::Product;
use super::solve::Solve;
use super::task::Task;
use super::view::{Field, Scalar};
use kernels::blas::longest_side;

/// Where to cut a triangle that is too large for one launch. All its last pieces but one are whole.
fn cut(side: u64, field: Field) -> Option<u64> {
    let longest = longest_side(field == Field::Complex).into();
    (side > longest).then(|| side.div_ceil(2).next_multiple_of(longest))
}

impl Solve {
    /// What to do in its place, in order. `None` if one launch does it.
    pub(super) fn parts(&self) -> Option<Vec<Task>> {
        let Self { alpha, a, b, is_on_right, .. } = *self;
        let cut = cut(a.rows, a.field)?;
        let (early, late) = ((0, cut), (cut, a.rows - cut));
        let (first, second) = if self.is_forward() { (early, late) } else { (late, early) };
        let [solved, rest] = [first, second].map(|span| {
            if is_on_right { b.part((0, b.rows), span) } else { b.part(span, (0, b.cols)) }
        });
        let (left, right) = if is_on_right {
            (solved, a.part(first, second))
        } else {
            (a.part(second, first), solved)
        };
        Some(vec![
            Task::Solve(Self { a: a.part(first, first), b: solved, ..*self }),
            Task::Product(Product::new(Scalar::MINUS_ONE, left, right, alpha, rest).into_stored()),
            Task::Solve(Self { alpha: Scalar::ONE, a: a.part(second, second), b: rest, ..*self }),
        ])
    }
}

impl Cholesky {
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
}
