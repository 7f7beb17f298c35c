//! Where two arrays differ by more than a tolerance.

use crate::Array;
use crate::array::product;
use crate::words::{grouped, number};

/// How far a float may be from the right one: `absolute + relative · |right|`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tolerance {
    pub(crate) relative: f64,
    pub(crate) absolute: f64,
}

/// The elements in which two arrays differ.
pub(crate) struct Difference {
    pub(crate) first: usize,
    count: u64,
    /// Of those that are numbers on both sides.
    largest: f64,
}

impl Difference {
    pub(crate) fn of(
        found: &Array,
        right: &Array,
        tolerance: Tolerance,
        is_wrong_anyway: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        if found.element == right.element && found.bytes() == right.bytes() {
            return Self::among(found, right, is_wrong_anyway);
        }
        Self::among(found, right, |at| is_wrong_anyway(at) || !agree(found, right, at, tolerance))
    }

    fn among(found: &Array, right: &Array, differs: impl Fn(usize) -> bool) -> Option<Self> {
        let mut wrong = (0..product(&found.shape) as usize).filter(|&at| differs(at)).peekable();
        let start = Self { first: *wrong.peek()?, count: 0, largest: 0.0 };
        Some(wrong.fold(start, |Self { first, count, largest }, at| Self {
            first,
            count: count + 1,
            largest: largest.max((found.float(at) - right.float(at)).abs()),
        }))
    }

    /// As in `2 of 64, by at most 0.5.`
    pub(crate) fn extent(&self, array: &Array) -> String {
        let share = format!("{} of {}", grouped(self.count), grouped(product(&array.shape)));
        if array.element.is_float() && self.largest > 0.0 {
            format!("{share}; the largest difference is {}.", number(self.largest as f32))
        } else {
            format!("{share}.")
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
