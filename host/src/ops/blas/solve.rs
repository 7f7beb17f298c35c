//! A triangular solve, and the launch for a small triangle. Nothing is inverted, so it is as
//! stable as substitution.

use super::view::{Field, Scalar, View};
use crate::Result;
use crate::error::invalid;
use crate::launch::{Hardware, Launch, Needs};
use crate::ops::addresses::check_apart;
use kernels::blas::substitute::{Job, SYSTEMS, THREADS, WIDTH};
use kernels::view::Strided;

/// B becomes the X for which `A · X = alpha · B`, or on the right `X · A = alpha · B`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Solve {
    pub alpha: Scalar,
    /// Square.
    pub a: View,
    /// Not conjugated.
    pub b: View,
    pub is_on_right: bool,
    /// Of A as it is seen.
    pub is_upper: bool,
    /// A's diagonal is taken to be ones, and is not read.
    pub is_unit: bool,
}

impl Solve {
    pub fn systems(&self) -> u64 {
        if self.is_on_right { self.b.rows } else { self.b.cols }
    }

    pub fn check(&self) -> Result<()> {
        if self.alpha.is_zero() || self.b.rows == 0 || self.b.cols == 0 {
            return Err(invalid!("there is nothing to solve"));
        }
        check_apart(("B", &self.b.checked("B")?), ("A", &self.a.checked("A")?), "")
    }

    /// Whether the unknowns are found from the first to the last.
    pub(super) fn is_forward(&self) -> bool {
        self.is_upper == self.is_on_right
    }

    /// If it has no [parts](Self::parts). On the right it is `Aᵀ · Xᵀ = alpha · Bᵀ`, and an upper
    /// triangle is a lower one from its far corner. A `is_settled` if no launch that may still be
    /// running writes it.
    pub(super) fn launch(&self, hardware: &Hardware, is_settled: bool) -> Launch {
        let [mut a, mut b] = [self.a, self.b]
            .map(|view| if self.is_on_right { view.transposed() } else { view }.strided());
        if !self.is_forward() {
            let upside_down = |it: Strided| Strided {
                row_stride: it.row_stride.wrapping_neg(),
                ..it.from((self.a.rows as usize - 1, 0))
            };
            (a, b) = (upside_down(upside_down(a).transposed()).transposed(), upside_down(b));
        }
        let multiprocessors = u64::from(hardware.multiprocessors);
        let is_wide =
            self.a.field == Field::Real && self.systems() > multiprocessors * u64::from(SYSTEMS);
        let blocks = self.systems().div_ceil((SYSTEMS * if is_wide { WIDTH } else { 1 }).into());
        // Blocks that start early crowd onto the first multiprocessors to fall idle.
        let would_crowd = multiprocessors / 4 < blocks && blocks <= multiprocessors;
        let overlaps = Needs::Hopper.met_by(hardware) && !would_crowd;
        let entry = match self.a.field {
            Field::Complex => "substitute_complex",
            Field::Real if is_wide => "substitute_wide",
            Field::Real if overlaps && is_settled => "substitute_early",
            Field::Real => "substitute_real",
        };
        let job = Job {
            a,
            b,
            systems: self.systems() as usize,
            alpha: self.alpha.parts(),
            side: self.a.rows as u32,
            is_unit: self.is_unit.into(),
            is_conjugated: self.a.is_conjugated.into(),
        };
        let mut launch = Launch::new(entry, [blocks as u32, 1, 1], [THREADS, 1, 1]).arg(job);
        launch.overlaps_previous = overlaps;
        launch
    }
}
