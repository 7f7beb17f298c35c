//! The last step of a product that was cut along k: adds the slices' results, in a fixed order,
//! and applies alpha, beta and the bias. With no slices it only scales C, as BLAS asks for k = 0.

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Loads that a thread has in flight.
pub const BATCH: u32 = 8;

#[cfg(feature = "sm_75")]
mod device {
    use super::{BATCH, THREADS};
    use crate::matmul::Output;
    use crate::ptx::{global, hopper, launch_bounds, warp};
    use core::array::from_fn;
    use cuda_std::{kernel, thread};

    launch_bounds!(finish, threads = THREADS, blocks = 4);

    /// `1 << sharing` lanes of a warp share each output, or quad of them, for when outputs are few and slices many.
    ///
    /// # Safety
    /// `partials` holds `slices` dense m×n matrices for each C of the batch, and `sharing` is at most 5.
    #[kernel]
    pub unsafe fn finish(
        partials: *const f32,
        slices: u32,
        sharing: u32,
        batch: u32,
        output: Output,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if output.is_in_quads() && output.c.batch_stride.is_multiple_of(4) {
                add_by::<4>(partials, slices, sharing, batch, output);
            } else {
                add_by::<1>(partials, slices, sharing, batch, output);
            }
        }
    }

    /// A lane takes `WIDTH` neighbouring outputs at a time.
    #[inline(always)]
    unsafe fn add_by<const WIDTH: usize>(
        partials: *const f32,
        slices: u32,
        sharing: u32,
        batch: u32,
        output: Output,
    ) {
        let cols = (output.cols as usize).max(1);
        let each = (output.rows as usize * cols).max(1);
        let outputs = each * batch as usize;
        let per_warp = warp::LANES >> sharing;
        let lane = thread::thread_idx_x() % warp::LANES;
        let (within, first_slice) = (lane & (per_warp - 1), lane >> per_warp.trailing_zeros());

        let mut first = (thread::index_1d() / warp::LANES * per_warp) as usize * WIDTH;
        while first < outputs {
            let index = first + within as usize * WIDTH;
            let (matrix, cell) = if batch == 1 { (0, index) } else { (index / each, index % each) };
            let slice = matrix * slices as usize + first_slice as usize;
            let mut next = partials.wrapping_add(slice * each + cell).cast_mut();
            let output = output.of_slice(matrix as u32, 0);
            let place = output.place((cell / cols) as u32, (cell % cols) as u32);
            hopper::overlap_until(next.addr() | place.address());
            // In FP64, so that many slices add no more error than a few.
            let mut sums = [0.0; WIDTH];
            let mut slice = first_slice;
            while slice < slices && index < outputs {
                let loaded: [[f32; WIDTH]; BATCH as usize] = from_fn(|i| {
                    let (slice, from) = (slice + ((i as u32) << sharing), next);
                    next = global::ahead(next, each << sharing);
                    if slice < slices {
                        // SAFETY: the tests keep it inside `partials`, where quads are aligned.
                        unsafe { global::load_floats!(from, WIDTH) }
                    } else {
                        [0.0; WIDTH]
                    }
                });
                for j in 0..WIDTH {
                    let [a, b, c, d] = from_fn(|i| loaded[2 * i][j] + loaded[2 * i + 1][j]);
                    sums[j] += f64::from((a + b) + (c + d));
                }
                slice += BATCH << sharing;
            }
            let mut sums = sums.map(|sum| sum as f32);
            for level in 0..sharing {
                sums = sums.map(|sum| {
                    sum + f32::from_bits(warp::exchange(sum.to_bits(), per_warp << level))
                });
            }
            if first_slice == 0 && index < outputs {
                // SAFETY: one lane finishes each output.
                unsafe { output.write([place], [sums]) };
            }
            first += ((thread::grid_dim_x() * THREADS) >> sharing) as usize * WIDTH;
        }
    }
}
