//! Where two arrays differ by more than a tolerance.

use std::sync::Arc;

use crate::Array;
use crate::array::product;
use crate::words::{grouped, number};

/// How far a float may be from the right one: `absolute + relative · |right|`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tolerance {
    pub(crate) relative: f64,
    pub(crate) absolute: f64,
}

/// The elements in which a buffer is not what it should be.
pub(crate) struct Difference {
    /// Its position among the buffers.
    pub(crate) buffer: usize,
    pub(crate) found: Array,
    pub(crate) right: Arc<Array>,
    /// In order, and at least one.
    pub(crate) elements: Vec<u32>,
}

impl Difference {
    pub(crate) fn of(
        buffer: usize,
        found: Array,
        right: Arc<Array>,
        tolerance: Tolerance,
        is_wrong_anyway: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let are_equal = found.element == right.element && found.bytes() == right.bytes();
        let differs =
            |at| is_wrong_anyway(at) || !(are_equal || agree(&found, &right, at, tolerance));
        let elements: Vec<_> =
            (0..product(&found.shape) as u32).filter(|&at| differs(at as usize)).collect();
        (!elements.is_empty()).then_some(Self { buffer, found, right, elements })
    }

    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> {
        self.elements.iter().map(|&at| at as usize)
    }

    /// As in `2 of 64; the largest difference is 0.5.`
    pub(crate) fn extent(&self) -> String {
        let Self { found, right, elements, .. } = self;
        let [count, len] = [elements.len() as u64, product(&found.shape)].map(grouped);
        let distances = self.positions().map(|at| (found.float(at) - right.float(at)).abs());
        let largest = distances.fold(0.0, f64::max);
        if found.element.is_float() && largest > 0.0 {
            format!("{count} of {len}; the largest difference is {}.", number(largest as f32))
        } else {
            format!("{count} of {len}.")
        }
    }
}

fn agree(found: &Array, right: &Array, at: usize, tolerance: Tolerance) -> bool {
    if let (Some(found), Some(right)) = (found.integer(at), right.integer(at)) {
        return found == right;
    }
    let (x, y) = (found.float(at), right.float(at));
    let is_near = found.element.is_float()
        && (x - y).abs() <= tolerance.absolute + tolerance.relative * y.abs();
    x == y || x.is_nan() && y.is_nan() || x.is_finite() && y.is_finite() && is_near
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tolerance_excuses_a_nan_an_infinity_or_an_integer() {
        let loose = Tolerance { relative: 1.0, absolute: 1.0 };
        let floats = |x: f32, y: f32| agree(&[x][..].into(), &[y][..].into(), 0, loose);
        assert!(
            floats(1.0, 2.0) && floats(f32::NAN, f32::NAN) && floats(f32::INFINITY, f32::INFINITY)
        );
        assert!(!floats(f32::NAN, 1.0) && !floats(1.0, f32::NAN) && !floats(1.0, f32::INFINITY));
        assert!(!agree(&[i64::MAX][..].into(), &[i64::MAX - 1][..].into(), 0, loose));
        assert!(agree(&[-3_i8][..].into(), &[-3_i64][..].into(), 0, loose));
    }
}
