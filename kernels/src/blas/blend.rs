//! `Y = alpha · X + beta · Y` on real or complex matrices: every copy that a routine makes on its
//! way to a real product, and back from it.

/// A block does this many rows and columns.
pub const TILE: u32 = 32;
/// Threads in a block.
pub const THREADS: u32 = 256;

/// All that a launch needs but its two addresses. Y is column-major, and distances are in elements.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Job {
    /// Rows and columns.
    pub shape: [u64; 2],
    /// From an element of X to the one in the next row, column and matrix.
    pub x_steps: [u64; 3],
    /// The same for Y's columns and matrices.
    pub y_steps: [u64; 2],
    /// Unless this is 0, i times each result is written too, so far after it.
    pub turned: u64,
    /// The least and the greatest `row - col` that is touched.
    pub band: [i64; 2],
    /// The tiles down and across one matrix.
    pub tiles: [u32; 2],
    /// Its real and imaginary parts.
    pub alpha: [f32; 2],
    /// If it is 0, Y is not read.
    pub beta: f32,
    /// X's imaginary parts are multiplied by this: -1 conjugates.
    pub sign: f32,
    /// Unless this is 0, the imaginary parts on Y's diagonal become 0.
    pub is_hermitian: u64,
}

#[cfg(feature = "sm_75")]
mod device {
    use super::{Job, THREADS, TILE};
    use core::array::from_fn;
    use cuda_std::{kernel, thread};

    const EACH: usize = (TILE * TILE / THREADS) as usize;

    #[derive(Clone, Copy)]
    #[repr(C, align(8))]
    pub struct Complex(f32, f32);

    /// # Safety
    /// There is a block for each tile of each matrix, and Y is X itself or lies apart from it.
    #[kernel]
    pub unsafe fn blend_real(x: *const f32, y: *mut f32, job: Job) {
        let places = places(&job);
        // SAFETY: the places lie inside the matrices, and each is this thread's alone.
        unsafe {
            let values = places.map(|place| if place.is_inside { *x.add(place.x) } else { 0.0 });
            for i in 0..EACH {
                if places[i].is_inside {
                    let (y, value) = (y.add(places[i].y), job.alpha[0] * values[i]);
                    *y = if job.beta == 0.0 { value } else { value + job.beta * *y };
                }
            }
        }
    }

    /// # Safety
    /// As for [`blend_real`].
    #[kernel]
    pub unsafe fn blend_complex(x: *const Complex, y: *mut Complex, job: Job) {
        let (places, [alpha_re, alpha_im]) = (places(&job), job.alpha);
        // SAFETY: as in `blend_real`.
        unsafe {
            let read =
                |place: Place| if place.is_inside { *x.add(place.x) } else { Complex(0.0, 0.0) };
            let values = places.map(read);
            for i in 0..EACH {
                if places[i].is_inside {
                    let (y, x_re, x_im) = (y.add(places[i].y), values[i].0, job.sign * values[i].1);
                    let (mut re, mut im) = (alpha_re * x_re, alpha_re * x_im);
                    // A zero must not turn an infinity into NaN.
                    if alpha_im != 0.0 {
                        (re, im) = (re - alpha_im * x_im, im + alpha_im * x_re);
                    }
                    if job.beta != 0.0 {
                        let Complex(y_re, y_im) = *y;
                        (re, im) = (re + job.beta * y_re, im + job.beta * y_im);
                    }
                    if job.is_hermitian != 0 && places[i].is_diagonal {
                        im = 0.0;
                    }
                    *y = Complex(re, im);
                    if job.turned != 0 {
                        *y.add(job.turned as usize) = Complex(-im, re);
                    }
                }
            }
        }
    }

    /// An element's offsets.
    #[derive(Clone, Copy)]
    struct Place {
        x: usize,
        y: usize,
        is_inside: bool,
        is_diagonal: bool,
    }

    /// A warp goes down a column. If X is transposed it takes 8 rows of 4 columns, which still
    /// fill whole sectors of complex numbers on both sides.
    #[inline(always)]
    fn places(job: &Job) -> [Place; EACH] {
        let ([down, across], block) = (job.tiles, thread::block_idx_x());
        let (matrix, me) = (u64::from(block / down / across), thread::thread_idx_x());
        let (top, left) = (u64::from(block % down), u64::from(block / down % across));
        from_fn(|i| {
            let later = i as u32 * (THREADS / TILE);
            let (row, col) = match job.x_steps[0] {
                1 => (me % TILE, me / TILE + later),
                _ => (me % 8 + later, me / 8),
            };
            let (row, col) = (top * TILE as u64 + row as u64, left * TILE as u64 + col as u64);
            let below = row as i64 - col as i64;
            let is_in_band = (job.band[0] <= below) & (below <= job.band[1]);
            Place {
                x: (row * job.x_steps[0] + col * job.x_steps[1] + matrix * job.x_steps[2]) as usize,
                y: (row + col * job.y_steps[0] + matrix * job.y_steps[1]) as usize,
                is_inside: (row < job.shape[0]) & (col < job.shape[1]) & is_in_band,
                is_diagonal: below == 0,
            }
        })
    }
}
