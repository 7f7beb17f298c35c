//! Whether PyTorch's attention is worth taking. It serves the Python package alone.

use super::route::Route;
use crate::Result;
use crate::device::gpu;
use kernels::attention::{Shape, TILE};
use std::ffi::c_void;

pub use kernels::attention::MAX_WIDTH;

/// A forward pass, as PyTorch would run it.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Work {
    /// Of queries, in the whole batch.
    pub heads: f64,
    /// Of keys, in the whole batch.
    pub key_heads: f64,
    pub queries: f64,
    pub keys: f64,
    pub width: f64,
    pub value_width: f64,
    pub is_causal: bool,
    pub is_masked: bool,
    /// Whether a backward pass may follow. It goes where the forward one went.
    pub is_training: bool,
    /// Whether PyTorch would run one kernel. If not, it writes out the scores.
    pub is_fused: bool,
}

/// Each time is the GPU's, in microseconds, by a rough fit to random shapes. Ours errs long, by
/// about a fifth on an H200, which leaves room for an H100's slower memory.
impl Work {
    /// With these heads, tokens and widths of q and of v, and no flag set.
    pub fn of([heads, queries, width]: [f64; 3], [key_heads, keys, value_width]: [f64; 3]) -> Self {
        Self { heads, key_heads, queries, keys, width, value_width, ..Self::default() }
    }

    /// Whether Warpline is faster on a GPU that [suits](suits_the_gpu) it.
    pub fn gains(&self) -> bool {
        // A shorter call waits for the host, where our launches are more.
        let floor =
            if self.is_fused && !self.is_masked && !self.is_training { 50.0 } else { 110.0 };
        let theirs = self.theirs();
        theirs > floor
            && self.ours(false) < theirs
            && (!self.is_training || self.ours(true) < self.theirs_backward())
    }

    fn widest(&self) -> f64 {
        self.width.max(self.value_width)
    }

    /// The tiles of scores, of so many queries and keys, that are not masked out for being causal.
    fn tiles(&self, [queries, keys]: [f64; 2]) -> f64 {
        let seen =
            if self.is_causal { self.keys.min(self.queries / 2.0 + 32.0) } else { self.keys };
        self.heads * (self.queries / queries).ceil() * (seen / keys).ceil()
    }

    fn theirs(&self) -> f64 {
        let (Self { heads, queries, keys, .. }, width) = (*self, self.widest());
        if !self.is_fused {
            let (scores, floats) = (queries * keys, (queries + 2.0 * keys) * width);
            return heads * (scores * (1.1e-5 + 6.9e-8 * width) + 4e-6 * floats + 1.5e-3);
        }
        // Its tile; and a tile's time, on a busy GPU and on an idle one.
        let (tile, busy, alone) = match width {
            ..=64.0 => ([64.0, 64.0], 0.031, 6.0),
            ..=128.0 => ([64.0, 128.0], 0.08, 10.0),
            _ => ([32.0, 128.0], 0.08, 10.0),
        };
        5.0 + f64::max(self.tiles(tile) * busy, (keys / tile[1]).ceil() * alone)
    }

    fn theirs_backward(&self) -> f64 {
        let busy = self.tiles([64.0; 2]) * (self.widest() / 64.0).ceil() * 0.075;
        if self.is_fused { busy.max(2.1 * self.theirs()) } else { 1.1 * self.theirs() }
    }

    fn ours(&self, is_backward: bool) -> f64 {
        let Self { heads, key_heads, queries, keys, width, value_width, .. } = *self;
        let (group, tile) = ((heads / key_heads).max(1.0), f64::from(TILE));
        let shape = Shape {
            batch: 1,
            heads: group as u32,
            key_heads: 1,
            queries: queries as u32,
            keys: keys as u32,
            width: width as u32,
            value_width: value_width as u32,
        };
        let Route::Fused { width, is_direct } =
            Route::fastest(&shape, is_backward, self.is_training)
        else {
            let (quads, rounds) =
                (key_heads * (group * queries / 4.0).ceil(), (self.widest() / 64.0).ceil());
            return 8.0 + quads * (0.018 + 8e-5 * self.widest() + 2.4e-4 * keys * rounds);
        };
        let (width, [of_queries, of_keys]) =
            (f64::from(width), [queries, keys].map(|n| (n / tile).ceil()));
        // For a tile: its split beforehand, and its step on a busy GPU and on an idle one.
        let (split, busy, alone) = match is_direct {
            true => (0.0, 1.1e-4 * (width + 60.0), 0.03 * (width + 40.0)),
            false => (2.4e-4 * width, 7.5e-5 * (width + 20.0), 0.016 * (width + 40.0)),
        };
        let split = split * (heads * of_queries + 2.0 * key_heads * of_keys);
        let busy = busy * (self.tiles([tile; 2]) + heads * of_queries);
        15.0 + match is_backward {
            false => split + busy.max(alone * of_keys),
            true => 2.0 * split + 3.0 * busy.max(alone * of_keys.max(group * of_queries)),
        }
    }
}

/// Whether the GPU that holds `address` is one on which [`Work::gains`] was measured.
///
/// # Safety
/// `stream` is null or a live `CUstream`.
pub unsafe fn suits_the_gpu(address: u64, stream: *mut c_void) -> Result<bool> {
    // SAFETY: the caller's promise.
    unsafe { gpu::on_stream(stream, &[("q", address)], |on| Ok(on.hardware().is_timed())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work([heads, queries, keys, width]: [f64; 4], is_training: bool) -> Work {
        let sized = Work::of([heads, queries, width], [heads, keys, width]);
        Work { is_training, is_fused: true, ..sized }
    }

    #[test]
    fn long_sequences_and_many_short_ones_are_taken() {
        for sizes in [
            [160.0, 1500.0, 1500.0, 64.0],
            [3072.0, 128.0, 128.0, 32.0],
            [12288.0, 49.0, 49.0, 32.0],
        ] {
            assert!(work(sizes, false).gains() && work(sizes, true).gains(), "{sizes:?}");
        }
    }

    #[test]
    fn what_was_measured_to_lose_is_not() {
        assert!(!work([4.0, 64.0, 64.0, 64.0], false).gains());
        assert!(!work([10380.0, 13.0, 13.0, 240.0], false).gains());
        let only_forward_gains = [24375.0, 13.0, 13.0, 40.0];
        assert!(work(only_forward_gains, false).gains() && !work(only_forward_gains, true).gains());
    }
}
