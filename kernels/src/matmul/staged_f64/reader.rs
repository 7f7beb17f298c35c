//! A warp's products, from a stage in shared memory.

use super::{Part, ROWS, STEP};
use crate::matmul::patch::Sums;
use crate::ptx::{fresh_thread_id, mma, pinned, shared};
use core::array::from_fn;

/// Instructions down a patch.
pub const TALL: usize = ROWS as usize / 16;

/// Where a lane's first value of an operand lies, and the bytes to the next line and value of k.
#[derive(Clone, Copy)]
pub struct Reader {
    first: u32,
    to_line: u32,
    to_value: u32,
}

impl Reader {
    /// For the `p`th value of a `line`, in a tile that starts at `first`.
    #[inline(always)]
    pub fn new(part: &Part, first: u32, (line, p): (u32, u32)) -> Self {
        let (to_line, to_value) =
            if part.is_along_k != 0 { (part.stride, 4) } else { (4, part.stride) };
        Self { first, to_line, to_value }.moved(line * to_line + p * to_value)
    }

    /// Pinned, since LLVM would otherwise keep each value's address in a register of its own.
    #[inline(always)]
    pub fn moved(self, bytes: u32) -> Self {
        Self { first: pinned(self.first + bytes), ..self }
    }

    #[inline(always)]
    fn later(self, values: u32) -> Self {
        self.moved(values * self.to_value)
    }

    /// The value so many eights of lines and fours of k on.
    #[inline(always)]
    unsafe fn read(self, eights: usize, fours: usize) -> f32 {
        let offset = 8 * eights as u32 * self.to_line + 4 * fours as u32 * self.to_value;
        // SAFETY: the caller's promise.
        unsafe { shared::load!(self.first + offset) }
    }
}

/// Adds the products of a step in every `turn`, up to `len` values of k on.
///
/// # Safety
/// A whole warp calls this, on a stage that is full, and has room for whole patches and steps.
#[inline(always)]
pub unsafe fn multiply<const WIDE: usize>(
    sums: &mut Sums<TALL, WIDE>,
    (mut a, mut b): (Reader, Reader),
    mut len: i32,
    turn: u32,
) {
    // SAFETY: the caller's promise.
    unsafe {
        while len >= STEP as i32 {
            let rows = |i: usize| -> [f32; 4] { from_fn(|e| a.read(2 * i + e % 2, e / 2)) };
            let (upper, cols): (_, [[f32; 2]; WIDE]) =
                (rows(0), from_fn(|j| from_fn(|e| b.read(j, e))));
            let rows = [upper, rows(1)];
            for i in 0..TALL {
                for j in 0..WIDE {
                    mma::add_f64(&mut sums[i][j], rows[i].map(f64::from), cols[j].map(f64::from));
                }
            }
            (a, b, len) = (a.later(turn), b.later(turn), len - turn as i32);
        }
        // What lies beyond the end of k may be anything, even NaN.
        while len > 0 {
            let mask = pinned(if (fresh_thread_id() % 4) < len as u32 { u32::MAX } else { 0 });
            let read = |from: Reader, eights| f32::from_bits(from.read(eights, 0).to_bits() & mask);
            let rows: [[f32; 2]; TALL] = from_fn(|i| from_fn(|e| read(a, 2 * i + e)));
            let cols: [f32; WIDE] = from_fn(|j| read(b, j));
            for i in 0..TALL {
                for j in 0..WIDE {
                    mma::add_f64_short(&mut sums[i][j], rows[i].map(f64::from), cols[j].into());
                }
            }
            (a, b, len) = (a.later(4), b.later(4), len - 4);
        }
    }
}
