//! Which kernels a shape takes.

use kernels::attention::{FUSED, PREPARE, Pass, Shape, TILE, Tiling, plain};

/// With no more queries than this, reading the keys is nearly all of the time.
const FEW_QUERIES: u32 = 8;
/// FP32 rounds a shorter dot product so seldom that halves, with two bits fewer, fall behind it.
const FEWEST_CHANNELS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Route {
    /// The tensor cores, on tokens padded to `width`, which each block may split for itself.
    Fused { width: u32, is_direct: bool },
    /// FP32, with the keys of a forward pass cut into slices or not.
    Plain { is_sliced: bool },
}

impl Route {
    /// The fastest on Hopper. It does not depend on the batch, and so neither do a row's bits.
    pub fn fastest(shape: &Shape, is_backward: bool, has_statistics: bool) -> Self {
        // A backward pass needs the very scores that its statistics were made from.
        if shape.queries <= FEW_QUERIES && !has_statistics {
            return Self::Plain { is_sliced: shape.keys > plain::SLICE };
        }
        if shape.width.min(shape.value_width) < FEWEST_CHANNELS {
            return Self::Plain { is_sliced: false };
        }
        let width = shape.width.max(shape.value_width).next_power_of_two().max(PREPARE[0].1);
        // Each task splits the stream again, which pays where a key head has only one or two.
        let is_short = match is_backward {
            true => shape.group() == 1 && shape.queries.max(shape.keys) <= TILE,
            false => shape.group().saturating_mul(shape.queries.div_ceil(2 * TILE)) <= 2,
        };
        let direct = Self::Fused { width, is_direct: true };
        Self::Fused { width, is_direct: is_short && direct.passes(is_backward).next().is_some() }
    }

    /// Its fused kernels, in order.
    pub fn passes(
        self,
        is_backward: bool,
    ) -> impl Iterator<Item = &'static (&'static str, Tiling)> {
        FUSED.iter().filter(move |(_, it)| {
            self == Self::Fused { width: it.width, is_direct: it.is_direct() }
                && is_backward == (it.pass != Pass::Forward)
        })
    }
}
