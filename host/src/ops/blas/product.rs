//! Every product of BLAS's, as one problem.

use super::blend::Triangle;
use super::view::{Field, Scalar, View};
use crate::Result;
use crate::error::invalid;
use crate::matrix::Overlap;
use crate::ops::addresses::check_apart;

/// `C = alpha · A · B + beta · C + bias`, for each matrix of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Product {
    pub alpha: Scalar,
    pub a: View,
    pub b: View,
    pub beta: Scalar,
    /// Neither transposed nor conjugated.
    pub c: View,
    /// What beta multiplies, if that is not C. All of its columns may be the same one.
    pub addend: Option<View>,
    /// The address of a real number for each row.
    pub bias: Option<u64>,
    /// The only part of a single, square C that is touched.
    pub triangle: Option<Triangle>,
}

impl Product {
    pub fn new(alpha: Scalar, a: View, b: View, beta: Scalar, c: View) -> Self {
        Self { alpha, a, b, beta, c, addend: None, bias: None, triangle: None }
    }

    /// For one with no addend or bias, whose C may be transposed: the same work on C as it is stored.
    pub(super) fn into_stored(self) -> Self {
        if !self.c.is_transposed {
            return self;
        }
        let [a, b, c] = [self.b, self.a, self.c].map(View::transposed);
        let triangle = self.triangle.map(|it| Triangle { is_upper: !it.is_upper, ..it });
        Self { a, b, c, triangle, ..self }
    }

    /// Whether it is one real product and nothing more.
    pub fn is_plain(&self) -> bool {
        self.c.field == Field::Real && self.addend.is_none() && self.triangle.is_none()
    }

    /// Whether doing it twice would give another result.
    pub fn reads_c(&self) -> bool {
        !self.beta.is_zero() && self.addend.is_none()
    }

    /// Checks that the shapes agree, and that C is not empty and lies apart from the rest.
    pub fn check(&self) -> Result<()> {
        let Self { a, b, c, .. } = *self;
        let shape = |view: View| [view.rows, view.cols, view.count];
        if [shape(a), shape(b)] != [[c.rows, a.cols, c.count], [a.cols, c.cols, c.count]]
            || self.addend.is_some_and(|addend| shape(addend) != shape(c))
        {
            return Err(invalid!("the matrices' shapes do not agree"));
        }
        let has_no_terms = self.alpha.is_zero() || a.cols == 0;
        if shape(c).contains(&0) || (has_no_terms && !self.is_plain()) {
            return Err(invalid!("there is nothing to multiply"));
        }
        let written = c.checked("C")?;
        if Overlap::within(&written.layout) != Overlap::No {
            return Err(invalid!("the matrices of C overlap"));
        }
        let addend = self.addend.map(|addend| match addend.leading {
            0 if !addend.is_transposed => View { cols: 1, leading: addend.rows, ..addend },
            _ => addend,
        });
        let bias = self.bias.map(|bias| View::new(Field::Real, bias, [c.rows, 1], c.rows));
        for (name, view) in
            [("A", Some(a)), ("B", Some(b)), ("the addend", addend), ("the bias", bias)]
        {
            if let Some(view) = view {
                check_apart(("C", &written), (name, &view.checked(name)?), "")?;
            }
        }
        Ok(())
    }
}
