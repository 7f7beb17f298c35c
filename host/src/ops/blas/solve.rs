//! A triangular solve, as two of half the size with a product between them. Nothing is inverted, so
//! it is as stable as substitution.

use super::product::Product;
use super::view::{Scalar, View};
use crate::Result;
use crate::error::invalid;
use crate::ops::addresses::check_apart;

/// A large triangle is cut at a multiple of this, so that the products fill whole tiles.
const TILE: u64 = 128;

/// B becomes the X for which `A · X = alpha · B`, or on the right `X · A = alpha · B`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solve {
    pub alpha: Scalar,
    /// Square.
    pub a: View,
    pub b: View,
    pub is_on_right: bool,
    /// Of A as it is seen.
    pub is_upper: bool,
    /// A's diagonal is taken to be ones, and is not read.
    pub is_unit: bool,
}

impl Solve {
    /// Checks that there is something to solve, and that B lies apart from A.
    pub fn check(&self) -> Result<()> {
        if self.alpha.is_zero() || self.b.rows == 0 || self.b.cols == 0 {
            return Err(invalid!("there is nothing to solve"));
        }
        check_apart(("B", &self.b.checked("B")?), ("A", &self.a.checked("A")?), "")
    }

    /// What to do in its place, in order. `None` if A is a single number.
    pub fn halves(&self) -> Option<(Self, Product, Self)> {
        let Self { alpha, a, b, is_on_right, .. } = *self;
        let half = a.rows.div_ceil(2);
        let cut = if half >= TILE { half.next_multiple_of(TILE) } else { half };
        let (early, late) = ((0, cut), (cut, a.rows.checked_sub(cut).filter(|&rest| rest > 0)?));
        let (first, second) =
            if self.is_upper == is_on_right { (early, late) } else { (late, early) };
        let [solved, rest] = [first, second].map(|span| {
            if is_on_right { b.part((0, b.rows), span) } else { b.part(span, (0, b.cols)) }
        });
        let (left, right) = if is_on_right {
            (solved, a.part(first, second))
        } else {
            (a.part(second, first), solved)
        };
        Some((
            Self { a: a.part(first, first), b: solved, ..*self },
            Product::new(Scalar::new(-1.0, 0.0), left, right, alpha, rest),
            Self { alpha: Scalar::ONE, a: a.part(second, second), b: rest, ..*self },
        ))
    }
}
