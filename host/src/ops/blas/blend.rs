//! The launch of `Y = alpha · X + beta · Y`.

use super::view::{Field, Scalar, View};
use crate::launch::Launch;
use kernels::blas::blend::{Job, THREADS, TILE};

/// The half of a square matrix that is read and written, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Triangle {
    pub is_upper: bool,
    /// Its diagonal is real.
    pub is_hermitian: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Blend {
    pub alpha: Scalar,
    pub x: View,
    pub beta: f32,
    /// Neither transposed nor conjugated.
    pub y: View,
    pub triangle: Option<Triangle>,
    /// As [`Job::turned`].
    pub turned: u64,
}

impl Blend {
    /// `Y = alpha · X`.
    pub fn copy(alpha: Scalar, x: View, y: View) -> Self {
        Self { alpha, x, beta: 0.0, y, triangle: None, turned: 0 }
    }

    /// What it reads and writes.
    pub fn bytes(&self) -> u64 {
        let View { field, rows, cols, count, .. } = self.y;
        rows * cols * count * field.bytes() * (2 + u64::from(self.turned != 0))
    }

    pub fn launch(&self) -> Launch {
        let Self { alpha, x, beta, y, triangle, turned } = *self;
        let tiles = [y.rows, y.cols].map(|side| side.div_ceil(TILE.into()) as u32);
        let job = Job {
            shape: [y.rows, y.cols],
            x_steps: x.steps(),
            y_steps: [y.leading, y.step],
            turned,
            band: match triangle {
                None => [i64::MIN, i64::MAX],
                Some(Triangle { is_upper: true, .. }) => [i64::MIN, 0],
                Some(Triangle { is_upper: false, .. }) => [0, i64::MAX],
            },
            tiles,
            alpha: alpha.parts(),
            beta,
            sign: if x.is_conjugated { -1.0 } else { 1.0 },
            is_hermitian: triangle.is_some_and(|triangle| triangle.is_hermitian).into(),
        };
        let entry = if y.field == Field::Real { "blend_real" } else { "blend_complex" };
        Launch::new(entry, [tiles[0] * tiles[1] * y.count as u32, 1, 1], [THREADS, 1, 1])
            .arg(x.address)
            .arg(y.address)
            .arg(job)
    }
}
