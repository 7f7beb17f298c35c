//! The Cholesky factor of a small matrix, by one block, in shared memory.
//!
//! A warp owns eight rows. In each step one warp factors its square on the diagonal, the later ones
//! solve with that, and they take the new columns out of the rest of their rows. The next warp has
//! the least of that to do, so it factors its square while the others finish.

use super::{GROUP, longest_side};
use crate::view::Strided;

/// Threads in the block.
pub const fn threads(is_complex: bool) -> u32 {
    longest_side(is_complex) / GROUP * 32
}

/// A's lower triangle becomes the L for which `L · Lᴴ = A`.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Job {
    /// Its strides are in floats. Nothing above its diagonal is read or written.
    pub a: Strided,
    /// LAPACK's `info`: the first row of the whole matrix, counted from 1, whose pivot is not
    /// positive, or else 0. The launch with no rows before it starts it off.
    pub info: *mut f32,
    /// A's, at most [`longest_side`].
    pub side: u16,
    /// Unless this is 0, a pivot of NaN is reported too.
    pub reports_nan: u16,
    /// Those of the whole matrix, on whose diagonal A lies.
    pub rows_before: u32,
}

#[cfg(feature = "sm_75")]
mod device {
    use super::{GROUP, Job, threads};
    use crate::blas::number::Number;
    use crate::blas::triangle::{Triangle, dot};
    use crate::ptx::warp::{self, LANES};
    use crate::ptx::{global, launch_bounds, rolled, shared};
    use cuda_std::{kernel, thread};

    launch_bounds!(cholesky_real, threads = threads(false), blocks = 1);
    launch_bounds!(cholesky_complex, threads = threads(true), blocks = 1);

    /// # Safety
    /// `job` describes live memory, and there is one block.
    #[kernel]
    pub unsafe fn cholesky_real(job: Job) {
        let room = shared::tile!(triangle[1][Triangle::<false>::FLOATS]);
        // SAFETY: the caller's promise.
        unsafe { factor::<false>(job, Triangle::at(room.first)) }
    }

    /// # Safety
    /// As for [`cholesky_real`].
    #[kernel]
    pub unsafe fn cholesky_complex(job: Job) {
        let room = shared::tile!(triangle[1][Triangle::<true>::FLOATS]);
        // SAFETY: the caller's promise.
        unsafe { factor::<true>(job, Triangle::at(room.first)) }
    }

    /// Four lanes have each row. They solve it alike, and share out its later columns.
    #[inline(always)]
    unsafe fn factor<const COMPLEX: bool>(job: Job, triangle: Triangle<COMPLEX>) {
        let side = u32::from(job.side);
        let (me, groups) = (thread::thread_idx_x(), side.div_ceil(GROUP));
        let (mine, row, share) = (me / LANES, me % GROUP, me % LANES / GROUP);
        // SAFETY: the caller's promise. A warp writes only its own rows, and another reads them
        // after a barrier. So does each warp that touches `info`.
        unsafe {
            global::store_if!(job.info, 0_u32, (me == 0) & (job.rows_before == 0));
            triangle.load::<2>((job.a, side), false);
            thread::sync_threads();
            rolled(
                groups,
                #[inline(always)]
                |group| {
                    if mine == group {
                        factor_square(&job, triangle, group);
                    }
                    thread::sync_threads();
                    let is_below = (group < mine) & (mine < groups);
                    let mut x = [Number::ZERO; _];
                    if is_below {
                        let square = triangle.square(mine, group);
                        [x] =
                            triangle.solve(group, [square.row(row).map(Number::conjugate)], false);
                        warp::sync();
                        if share == 0 {
                            square.set_row(row, x.map(Number::conjugate));
                        }
                    }
                    thread::sync_threads();
                    if is_below {
                        for across in group + 1..mine + 1 {
                            let (theirs, ours) =
                                (triangle.square(across, group), triangle.square(mine, across));
                            let results = [2 * share, 2 * share + 1].map(|col| {
                                let cell = ours.at(row, col);
                                (
                                    cell,
                                    Number::load_shared(cell)
                                        - dot(&theirs.row(col), &x).conjugate(),
                                )
                            });
                            for (cell, value) in &results {
                                value.store_shared(*cell);
                            }
                        }
                        warp::sync();
                    }
                },
            );
            triangle.store::<2>((job.a, side));
        }
    }

    /// By one warp, with a row in each lane. A pivot that is not positive spoils only later columns.
    #[inline(always)]
    unsafe fn factor_square<const COMPLEX: bool>(
        job: &Job,
        triangle: Triangle<COMPLEX>,
        group: u32,
    ) {
        let (lane, square) = (thread::thread_idx_x() % LANES, triangle.square(group, group));
        let row = lane % GROUP;
        // SAFETY: as in `factor`.
        unsafe {
            let (mut values, mut my_pivot, mut my_root) = (square.row(row), 0.0_f32, 0.0);
            for k in 0..GROUP {
                let pivot = Number::<false>::real(values[k as usize].re).of_lane(k).re;
                let root = core::intrinsics::sqrtf32(pivot);
                // Nothing above the diagonal counts, and a zero there would be slow to divide.
                let value =
                    if row > k { values[k as usize] } else { Number::ONE }.map(|part| part / root);
                for col in 0..GROUP {
                    if col > k {
                        let rest = &mut values[col as usize];
                        *rest = rest.minus_product(value, value.of_lane(col).conjugate());
                    }
                }
                values[k as usize] = if row == k { Number::real(root) } else { value };
                if row == k {
                    (my_pivot, my_root) = (pivot, root);
                }
            }
            warp::sync();
            if lane < GROUP {
                square.set_row(row, values);
                triangle.set_divisor(group * GROUP + row, Number::real(my_root));
            }
            let has_failed = (my_pivot <= 0.0) | (my_pivot.is_nan() & (job.reports_nan != 0));
            let sound = warp::ballot(has_failed).trailing_zeros();
            if (sound < GROUP) & (lane == 0) {
                let earlier: u32 = global::load!(job.info);
                global::store_if!(
                    job.info,
                    job.rows_before + group * GROUP + sound + 1,
                    earlier == 0
                );
            }
        }
    }
}
