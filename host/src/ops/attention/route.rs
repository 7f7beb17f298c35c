//! Which kernels a shape takes.

use kernels::attention::{FUSED, PREPARE, Pass, Shape, TILE, Tiling, plain};

/// With no more queries than this, reading the keys is nearly all of the time.
const FEW_QUERIES: u32 = 8;
/// FP32 rounds a shorter dot product so seldom that halves, with two bits fewer, fall behind it.
const FEWEST_CHANNELS: u32 = 4;
/// A row's total is rounded at each step of the keys. With more than this, steps shorter than a
/// tile would take its error to the contract's floor.
const MANY_KEYS: u32 = 1 << 16;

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
        let is_few = shape.queries <= FEW_QUERIES && !has_statistics;
        if is_few || shape.width.min(shape.value_width) < FEWEST_CHANNELS {
            // With more queries, the slices' results would outgrow V.
            let is_sliced =
                !is_backward && shape.queries <= plain::SLICE && shape.keys > plain::SLICE;
            return Self::Plain { is_sliced };
        }
        let width = shape.width.max(shape.value_width).next_power_of_two().max(PREPARE[0].1);
        // Each task splits the stream again, which pays where a key head has only one or two.
        let is_short = match is_backward {
            true => shape.group() == 1 && shape.queries.max(shape.keys) <= TILE,
            false => shape.group().saturating_mul(shape.queries.div_ceil(2 * TILE)) <= 2,
        };
        let mut direct = Self::Fused { width, is_direct: true }.passes(is_backward);
        let is_direct =
            is_short && direct.any(|(_, it)| it.step == TILE || shape.keys <= MANY_KEYS);
        Self::Fused { width, is_direct }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_rows_take_the_routes_that_round_their_totals_least() {
        for (queries, keys, width, route) in [
            (8, 4096, 64, Route::Fused { width: 64, is_direct: true }),
            (8, 100_000, 64, Route::Fused { width: 64, is_direct: false }),
            (8, 100_000, 32, Route::Fused { width: 32, is_direct: true }),
            (300, 100_000, 1, Route::Plain { is_sliced: true }),
        ] {
            let shape = Shape {
                batch: 1,
                heads: 2,
                key_heads: 1,
                queries,
                keys,
                width,
                value_width: width,
            };
            assert_eq!(Route::fastest(&shape, false, true), route, "{shape:?}");
        }
    }
}
