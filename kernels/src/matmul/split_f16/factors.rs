//! What a thread's sums are multiplied by at the end of a chunk, to change their scales.

use super::layout::PANEL;
use super::task::Task;
use crate::ptx::global;
use core::array::from_fn;

/// For a thread that has `ROWS` rows, 8 apart, and a pair of columns in every 8.
pub struct Factors<const ROWS: usize> {
    /// Not packed, since that would wait for the loads at the start of the chunk.
    rows: [u32; ROWS],
    /// Pairs of neighbouring columns.
    cols: [[u32; 4]; 4],
}

impl<const ROWS: usize> Factors<ROWS> {
    /// `row` and `col` are those of the thread's first sum, in a task that is `COLS` wide.
    ///
    /// # Safety
    /// The survey has ended, and the chunk exists.
    #[inline(always)]
    pub unsafe fn read<const COLS: u32>(task: &Task, chunk: u32, (row, col): (u32, u32)) -> Self {
        // SAFETY: the survey wrote every line's factor, and a thread's columns lie in aligned runs.
        unsafe {
            let rows = from_fn(|i| global::load_u16!(task.a.factor(chunk, row + 8 * i as u32)));
            let first = task.b.factor(chunk, task.left % PANEL + col);
            let run = |run: usize| global::load4!(first.wrapping_add(run / 2 * 64 + run % 2 * 8));
            Self { rows, cols: from_fn(|i| if i < COLS as usize / 32 { run(i) } else { [0; 4] }) }
        }
    }

    /// For one of the sums in the thread's `pair`th two rows, in the tensor cores' order. It is a
    /// product of two powers of two, which the guard keeps normal, and so exact.
    #[inline(always)]
    pub fn of_sum(&self, pair: usize, sum: usize) -> f32 {
        let row = self.rows[2 * pair + sum / 2 % 2] << 16;
        let cols = self.cols.as_flattened()[sum / 4];
        let col = if sum.is_multiple_of(2) { cols << 16 } else { cols & 0xffff_0000 };
        f32::from_bits(row) * f32::from_bits(col)
    }
}
