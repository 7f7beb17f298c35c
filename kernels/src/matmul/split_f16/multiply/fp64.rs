//! A tile of [floats](Format::FLOATS) in FP64, where any two have an exact product and
//! no sum overflows. An octet's first four floats lie in the place of its high halves, and the
//! others in that of its low ones. `mma` lays its sums out as `wgmma` does.

use super::channels::Ring;
use super::format::Format;
use crate::halves::CORE_BYTES;
use crate::matmul::split_f16::layout::*;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, hopper::WARPGROUP, mma, rolled, wgmma};
use core::array::from_fn;

/// This thread's part of one `half` of a tile, from the ring's next `stages`.
///
/// # Safety
/// A whole warp of a multiplier calls this, while the loader brings floats.
#[inline(always)]
pub unsafe fn sum_tile<const COLS: u32, const SUMS: usize>(
    ring: &mut Ring<COLS>,
    half: u32,
    stages: u32,
) -> [f32; SUMS] {
    let mut sums = [0.0; SUMS];
    rolled(
        stages,
        #[inline(always)]
        |_| {
            let (stage, id) = (ring.next(Format::FLOATS), fresh_thread_id() % WARPGROUP);
            let [of_a, of_b] = stage.tiles();
            let top = half * wgmma::ROWS + id / LANES * 16;
            // An octet of 16 lines is four cores: the upper lines' and the lower's, for each quad.
            let read = |tile: u32, low_offset: u32, line: u32, octet: u32| {
                let (line, quad) = (line + id % 16, id % LANES / 16);
                let within = line / 8 * CORE_ROW_BYTES + octet * CORE_BYTES + line % 8 * 16;
                // SAFETY: the caller's promise. The stage is full, and is left only after this.
                let words = unsafe { mma::load_cores!(tile + quad * low_offset + within) };
                words.map(|word| f64::from(f32::from_bits(word)))
            };
            stage.turn.await_contents();
            for octet in 0..STAGE / OCTET {
                let a = read(of_a, LOW_OFFSET, top, octet);
                for sixteen in 0..COLS / 16 {
                    let b =
                        read(of_b + sixteen * 2 * CORE_ROW_BYTES, COLS * HALF_LINE_BYTES, 0, octet);
                    for i in 0..2 {
                        let sums = &mut sums.as_chunks_mut().0[2 * sixteen as usize + i];
                        mma::add_f64(sums, a, [b[i], b[i + 2]]);
                    }
                }
            }
            warp::sync();
            stage.turn.leave_in_cluster(CLUSTER);
        },
    );
    from_fn(|i| sums[i] as f32)
}
