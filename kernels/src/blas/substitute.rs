//! Forward substitution with a small lower triangle, for any number of systems. Strides that are
//! exchanged or negative make every other triangular solve into this one.
//!
//! Eight lanes share a system, and each keeps a sum for every eighth row of it in registers. They
//! all solve for the next eight unknowns, and then each adds those to its own later sums. So a step
//! needs one exchange between lanes, and no barrier. The sums start from zero: taken from B one by
//! one, they would round it 15 times, which shows where the diagonal dominates.

use super::GROUP;
use crate::view::Strided;

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Systems that a block solves.
pub const SYSTEMS: u32 = THREADS / GROUP;
/// How many times more it solves in `substitute_wide`, which reads the triangle once for them.
pub const WIDTH: u32 = 2;

/// B becomes the X for which `A · X = alpha · B`. Strides are in floats, and may wrap around.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Job {
    /// Nothing above its diagonal is read.
    pub a: Strided,
    /// A column for each system.
    pub b: Strided,
    /// How many those are.
    pub systems: usize,
    /// Its real and imaginary parts.
    pub alpha: [f32; 2],
    /// A's, at most [`longest_side`](super::longest_side).
    pub side: u32,
    /// Unless this is 0, A's diagonal is taken to be ones.
    pub is_unit: u16,
    /// Unless this is 0, A is conjugated.
    pub is_conjugated: u16,
}

#[cfg(any(feature = "sm_75", feature = "sm_90a"))]
mod device {
    use super::{GROUP, Job, THREADS};
    use crate::blas::number::Number;
    use crate::blas::triangle::{MOST_GROUPS, Triangle, dot};
    use crate::ptx::warp::LANES;
    use crate::ptx::{launch_bounds, rolled, shared};
    use core::array::from_fn;
    use cuda_std::{kernel, thread};

    /// Systems that a warp's lanes hold side by side.
    const ABREAST: u32 = LANES / GROUP;

    /// Declares an entry, with the parameters of [`solve`].
    macro_rules! entry {
        ($name:ident: <$complex:literal, $width:tt, $quarter:literal>, $await_b:expr) => {
            launch_bounds!($name, threads = THREADS, blocks = 2);

            /// # Safety
            /// `job` describes live memory, with B apart from A, and there are blocks for all its systems.
            #[kernel]
            pub unsafe fn $name(job: Job) {
                let room = shared::tile!(triangle[1][Triangle::<$complex>::FLOATS]);
                // SAFETY: the caller's promise.
                unsafe {
                    solve::<$complex, $width, $quarter>(job, Triangle::at(room.first), $await_b)
                }
            }
        };
    }

    #[cfg(feature = "sm_75")]
    entry!(substitute_real: <false, 1, 4>, None);
    #[cfg(feature = "sm_75")]
    entry!(substitute_wide: <false, { super::WIDTH as usize }, 4>, None);
    #[cfg(feature = "sm_75")]
    entry!(substitute_complex: <true, 1, 2>, None);
    // This reads A while the launch before it still runs, which must not write A.
    #[cfg(feature = "sm_90a")]
    entry!(substitute_early: <false, 1, 4>, Some(|| {
        crate::ptx::hopper::await_previous_launch();
        crate::ptx::hopper::release_next_launch();
    }));

    /// A thread works on `N` systems. `QUARTER` is that of the triangle's groups. If B is not
    /// ready at the start, `await_b` waits for it.
    #[inline(always)]
    unsafe fn solve<const COMPLEX: bool, const N: usize, const QUARTER: usize>(
        job: Job,
        triangle: Triangle<COMPLEX>,
        await_b: Option<fn()>,
    ) {
        let (Job { a, b, side, .. }, me) = (job, thread::thread_idx_x());
        let (place, beside) = (me % LANES / ABREAST, me % ABREAST);
        let warp =
            thread::block_idx_x() as usize * (THREADS / LANES) as usize + (me / LANES) as usize;
        let first = warp * N * ABREAST as usize;
        let system = |index: usize| first + index * ABREAST as usize + beside as usize;
        let unknown = |group: u32, index: usize| {
            let address =
                b.from((place as usize, system(index))).element(((group * GROUP) as usize, 0));
            (address, (group * GROUP + place < side) & (system(index) < job.systems))
        };
        let is_unit = job.is_unit != 0;
        // To solve with a conjugate is to solve for the conjugates.
        let seen = |it: Number<COMPLEX>| if job.is_conjugated != 0 { it.conjugate() } else { it };

        // SAFETY: the caller's promise. Each unknown has one thread, and the triangle is written
        // whole before the barrier and only read after it.
        unsafe {
            let given = |group| -> [Number<COMPLEX>; N] {
                from_fn(|index| {
                    let (address, present) = unknown(group, index);
                    Number::ZERO.or_load(address, present)
                })
            };
            let mut ahead = if await_b.is_none() { given(0) } else { [Number::ZERO; N] };
            let divisor =
                Number::ONE.or_load(a.element((me as usize, me as usize)), (me < side) & !is_unit);
            triangle.load::<QUARTER>((a, side), is_unit);
            if me < Triangle::<COMPLEX>::GROUPS * GROUP {
                triangle.set_divisor(me, divisor);
            }
            if let Some(await_b) = await_b {
                await_b();
                ahead = given(0);
            }
            thread::sync_threads();
            if first >= job.systems {
                return;
            }
            let (alpha, is_scaled) =
                (Number::from_fn(|part| job.alpha[part]), job.alpha != [1.0, 0.0]);
            // From the next group on.
            let mut sums = [[Number::ZERO; N]; MOST_GROUPS];
            let groups = side.div_ceil(GROUP);
            rolled(
                groups,
                #[inline(always)]
                |group| {
                    let rests: [_; N] = from_fn(|index| {
                        seen(if is_scaled { alpha * ahead[index] } else { ahead[index] })
                            - sums[0][index]
                    });
                    ahead = given(group + 1);
                    let next =
                        rests.map(|it| from_fn(|row| it.of_lane(row as u32 * ABREAST + beside)));
                    let solved = triangle.solve(group, next, is_unit);
                    // A quarter at a time, so that its loads overlap. One that runs past the last row
                    // reads the squares that follow, into rows that are never used.
                    let diagonal = triangle.square(group, group);
                    for quarter in 0..4 {
                        if group + 1 + (quarter * QUARTER) as u32 >= groups {
                            continue;
                        }
                        for within in 0..QUARTER {
                            let later = quarter * QUARTER + within + 1;
                            if later < 4 * QUARTER {
                                let row = diagonal.later(later as u32).row(place);
                                sums[later - 1] =
                                    from_fn(|index| sums[later][index] + dot(&row, &solved[index]));
                            }
                        }
                    }
                    for index in 0..N {
                        let x = solved[index];
                        let mine = (1..x.len())
                            .fold(x[0], |mine, k| if place == k as u32 { x[k] } else { mine });
                        let (address, wanted) = unknown(group, index);
                        seen(mine).store(address, wanted);
                    }
                },
            );
        }
    }
}
