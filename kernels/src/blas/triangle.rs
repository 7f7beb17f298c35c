//! A lower triangle in shared memory, as squares of 8×8, and substitution with one of those.

use super::number::Number;
use super::{GROUP, longest_side};
use crate::ptx::{global, shared};
use crate::view::Strided;
use core::array::from_fn;
use cuda_std::thread;

const SIDE: usize = GROUP as usize;
const CELLS: u32 = GROUP * GROUP;
/// The most groups along a side.
pub const MOST_GROUPS: usize = (longest_side(false) / GROUP) as usize;

pub type Row<const COMPLEX: bool> = [Number<COMPLEX>; SIDE];

/// A sum of its own, so that what it joins is rounded once for the eight terms.
#[inline(always)]
pub fn dot<const COMPLEX: bool>(a: &Row<COMPLEX>, b: &Row<COMPLEX>) -> Number<COMPLEX> {
    (1..SIDE).fold(a[0] * b[0], |sum, k| sum.plus_product(a[k], b[k]))
}

/// The address of a square. It holds each row's first 16 bytes, then each row's next, so a warp
/// reads all eight rows with no bank conflict.
#[derive(Clone, Copy)]
pub struct Square<const COMPLEX: bool>(u32);

impl<const COMPLEX: bool> Square<COMPLEX> {
    const FLOATS: u32 = Number::<COMPLEX>::FLOATS;

    #[inline(always)]
    pub fn at(self, row: u32, col: u32) -> u32 {
        let float = col * Self::FLOATS;
        self.0 + (float / 4 * GROUP + row) * 16 + float % 4 * 4
    }

    /// The one that is stored `squares` later.
    #[inline(always)]
    pub fn later(self, squares: u32) -> Self {
        Self(self.0 + squares * CELLS * Self::FLOATS * 4)
    }

    #[inline(always)]
    pub unsafe fn row(self, row: u32) -> Row<COMPLEX> {
        let quads: [[f32; 4]; 4] = from_fn(|quad| match quad as u32 * 4 / Self::FLOATS {
            // SAFETY: the caller's promise.
            col @ ..GROUP => unsafe { shared::load4!(self.at(row, col)) },
            _ => [0.0; 4],
        });
        from_fn(|col| {
            Number::from_fn(|part| quads.as_flattened()[col * Self::FLOATS as usize + part])
        })
    }

    #[inline(always)]
    pub unsafe fn set_row(self, row: u32, values: Row<COMPLEX>) {
        for col in 0..SIDE {
            // SAFETY: the caller's promise.
            unsafe { values[col].store_shared(self.at(row, col as u32)) };
        }
    }
}

/// Each column of squares from the diagonal down, and then the diagonal's reciprocals.
#[derive(Clone, Copy)]
pub struct Triangle<const COMPLEX: bool>(Square<COMPLEX>);

impl<const COMPLEX: bool> Triangle<COMPLEX> {
    pub const GROUPS: u32 = longest_side(COMPLEX) / GROUP;
    const SQUARES: u32 = Self::GROUPS * (Self::GROUPS + 1) / 2;
    pub const FLOATS: u32 =
        (Self::SQUARES * CELLS + longest_side(COMPLEX)) * Square::<COMPLEX>::FLOATS;

    /// In [`Self::FLOATS`] of shared memory.
    #[inline(always)]
    pub fn at(address: u32) -> Self {
        Self(Square(address))
    }

    #[inline(always)]
    pub fn square(self, down: u32, across: u32) -> Square<COMPLEX> {
        self.0.later(across * (2 * Self::GROUPS - 1 - across) / 2 + down)
    }

    /// The square that has a group's reciprocals, and their row.
    #[inline(always)]
    fn reciprocals(self, group: u32) -> (Square<COMPLEX>, u32) {
        (self.0.later(Self::SQUARES + group / GROUP), group % GROUP)
    }

    /// Notes the reciprocal of the diagonal's `value` in `row`, for [`Self::solve`].
    #[inline(always)]
    pub unsafe fn set_divisor(self, row: u32, value: Number<COMPLEX>) {
        let (square, its_row) = self.reciprocals(row / GROUP);
        // SAFETY: the caller's promise.
        unsafe { Number::ONE.over(value).store_shared(square.at(its_row, row % GROUP)) }
    }

    /// The x for which the square on the diagonal, times x, is b: for each of `systems`.
    #[inline(always)]
    pub unsafe fn solve<const N: usize>(
        self,
        group: u32,
        systems: [Row<COMPLEX>; N],
        is_unit: bool,
    ) -> [Row<COMPLEX>; N] {
        let (square, (others, row)) = (self.square(group, group), self.reciprocals(group));
        // SAFETY: the caller's promise.
        let (rows, reciprocals) =
            unsafe { (from_fn(|row| square.row(row as u32)), others.row(row)) };
        let mut solved = systems;
        if is_unit {
            solved.iter_mut().for_each(|x| substitute(&rows, x, |value, _| value));
            return solved;
        }
        let mut are_finite = true;
        for x in &mut solved {
            substitute(&rows, x, |value, k| value.quickly_over(rows[k][k], reciprocals[k]));
            // Every other unknown has gone into the last.
            are_finite &= x[SIDE - 1].is_finite();
        }
        if !are_finite {
            solved = systems;
            for x in &mut solved {
                substitute(&rows, x, |value, k| value.over(rows[k][k]));
            }
        }
        solved
    }

    /// Fills it from the first `side` rows of `matrix`, and beyond them from the identity. A
    /// diagonal that `is_unit` is not read. The block has `ROUNDS` times fewer threads than a
    /// column of squares has cells.
    #[inline(always)]
    pub unsafe fn load<const ROUNDS: usize>(self, (matrix, side): (Strided, u32), is_unit: bool) {
        let mut values = [[Number::<COMPLEX>::ZERO; MOST_GROUPS]; ROUNDS];
        // SAFETY: the caller's promise, and each cell has one thread.
        unsafe {
            self.for_each_cell::<ROUNDS>(matrix, |[round, across], row, col, address, _| {
                let cols = if row < side { row + u32::from(!is_unit) } else { 0 };
                let identity = Number::real(if row == col { 1.0 } else { 0.0 });
                values[round][across] = identity.or_load(address, col < cols);
            });
            self.for_each_cell::<ROUNDS>(matrix, |[round, across], row, _, _, cell| {
                if across as u32 <= row / GROUP {
                    values[round][across].store_shared(cell);
                }
            });
        }
    }

    /// Writes its first `side` rows back.
    #[inline(always)]
    pub unsafe fn store<const ROUNDS: usize>(self, (matrix, side): (Strided, u32)) {
        // SAFETY: the caller's promise, and each cell has one thread.
        self.for_each_cell::<ROUNDS>(matrix, |_, row, col, address, cell| unsafe {
            Number::<COMPLEX>::load_shared(cell).store(address, (row < side) & (col <= row));
        });
    }

    /// Visits this thread's cells, some of them above the diagonal, with their rows, columns and two
    /// addresses. Neighbouring threads are neighbours in `matrix`.
    #[inline(always)]
    fn for_each_cell<const ROUNDS: usize>(
        self,
        matrix: Strided,
        mut visit: impl FnMut([usize; 2], u32, u32, *mut f32, u32),
    ) {
        let (me, teams) = (thread::thread_idx_x(), Self::GROUPS / ROUNDS as u32);
        let (near, far) = (me % GROUP, me % CELLS / GROUP);
        let [to_row, to_col] =
            [matrix.row_stride, matrix.col_stride].map(|it| (it as isize).unsigned_abs());
        let (row, col) = if to_row < to_col { (near, far) } else { (far, near) };
        for round in 0..ROUNDS {
            let down = round as u32 * teams + me / CELLS;
            let (first, cell) = ((down * GROUP + row) as usize, self.0.later(down).at(row, col));
            let mut address = matrix.element((first, col as usize));
            for across in 0..Self::GROUPS {
                if across < (round as u32 + 1) * teams {
                    let cell = Self::at(cell).square(0, across).0;
                    visit(
                        [round, across as usize],
                        first as u32,
                        across * GROUP + col,
                        address,
                        cell,
                    );
                    address = global::ahead(address, matrix.col_stride.wrapping_mul(SIDE));
                }
            }
        }
    }
}

#[inline(always)]
fn substitute<const COMPLEX: bool>(
    rows: &[Row<COMPLEX>; SIDE],
    x: &mut Row<COMPLEX>,
    divide: impl Fn(Number<COMPLEX>, usize) -> Number<COMPLEX>,
) {
    for k in 0..SIDE {
        x[k] = divide(x[k], k);
        for row in 0..SIDE {
            if row > k {
                x[row] = x[row].minus_product(rows[row][k], x[k]);
            }
        }
    }
}
