//! Mends the [lone](crate::matmul::lone) lines of a finished tile, which lies in shared memory.

use crate::matmul::lone::{Lines, NONE, RUNS, any_among, mended, read};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, global, pinned, shared};
use core::array::from_fn;

/// Rows that are mended together, with all their loads in flight at once.
pub const ROWS: u32 = 8;

/// The places along k of the lone values that meet in some [`ROWS`].
#[derive(Clone, Copy)]
pub struct Lone {
    /// For the row that this lane shares with three others.
    pub row: u32,
    /// For this lane's column in each run of 32.
    pub cols: [u32; RUNS],
}

impl Lone {
    /// Whether the warp has any.
    #[inline(always)]
    pub fn any(self) -> bool {
        any_among(&[self.row, self.cols.iter().fold(NONE, |all, place| all & place)])
    }

    /// Replaces the sums of lone lines, in rows that are `COLS` wide and lie in shared memory at
    /// `cell`. Each operand is given from the first of those lines.
    ///
    /// # Safety
    /// The whole warp calls this, after a barrier, and the sums are its alone. They lie in aligned
    /// quads. The places are of values that exist. It ends with a barrier.
    #[inline(always)]
    pub unsafe fn mend<const COLS: u32>(
        self,
        operands: [Lines; 2],
        cell: impl Fn(u32, u32) -> u32,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if any_among(&[self.row]) {
                mend_rows::<COLS>(self.row, operands, &cell);
                warp::sync();
            }
            if any_among(&self.cols) {
                mend_cols::<COLS>(self.cols, operands, &cell);
                warp::sync();
            }
        }
    }
}

/// A lane takes every fourth quad of its row. A load then touches few lines of L1, whichever way B is stored.
#[inline(always)]
unsafe fn mend_rows<const COLS: u32>(
    place: u32,
    [a, (b, cols)]: [Lines; 2],
    cell: impl Fn(u32, u32) -> u32,
) {
    const QUADS: usize = RUNS * 2;
    let (row, left) = (fresh_thread_id() % LANES / 4, fresh_thread_id() % 4 * 4);
    let present = pinned(if place == NONE { 0 } else { cols.saturating_sub(left) });
    let mut from = b.element((left as usize, place as usize));
    let mut from_b = [[0.0; 4]; QUADS];
    // SAFETY: the caller's promise. The tests keep reads inside B, and each quad has one lane.
    unsafe {
        let value = read(a, row, place);
        if b.transposed().is_in_quads() & cols.is_multiple_of(4) {
            for quad in 0..COLS as usize / 16 {
                from_b[quad] = global::load4_or_zero!(
                    from.wrapping_add(16 * quad),
                    16 * (quad as u32) < present
                );
            }
        } else {
            for index in 0..COLS as usize / 4 {
                let (quad, i) = (index / 4, index % 4);
                from_b[quad][i] = global::load_or_zero!(from, ((16 * quad + i) as u32) < present);
                from = global::ahead(from, b.row_stride * if i == 3 { 13 } else { 1 });
            }
        }
        for half in 0..2 {
            let quads = half * COLS as usize / 32..(half + 1) * COLS as usize / 32;
            let (cell, mut sums) = (|quad| cell(row, left + 16 * quad as u32), [[0.0; 4]; QUADS]);
            for quad in quads.clone() {
                sums[quad] = shared::load4!(cell(quad));
            }
            for quad in quads {
                let mended = from_fn(|i| mended(sums[quad][i], place, [value, from_b[quad][i]]));
                shared::store4!(cell(quad), mended);
            }
        }
    }
}

/// A lane takes its own columns.
#[inline(always)]
unsafe fn mend_cols<const COLS: u32>(
    places: [u32; RUNS],
    [(a, rows), b]: [Lines; 2],
    cell: impl Fn(u32, u32) -> u32,
) {
    let col = |run: usize| run as u32 * LANES + pinned(fresh_thread_id() % LANES);
    let has_any = places.map(|place| any_among(&[place]));
    let mut factors = [(0.0, [0.0; ROWS as usize]); RUNS];
    // SAFETY: the caller's promise. The test keeps reads inside A, and each column has one lane.
    unsafe {
        for run in 0..(COLS / LANES) as usize {
            if !has_any[run] {
                continue;
            }
            let present = pinned(if places[run] == NONE { 0 } else { rows });
            let mut from = a.element((0, places[run] as usize));
            let from_a = from_fn(|row| {
                let value = global::load_or_zero!(from, (row as u32) < present);
                from = global::ahead(from, a.row_stride);
                value
            });
            factors[run] = (read(b, col(run), places[run]), from_a);
        }
        for run in 0..(COLS / LANES) as usize {
            if !has_any[run] {
                continue;
            }
            // Pinned, or LLVM would multiply in the first loop, and so wait for each run's loads.
            let (value, from_a) =
                (f32::from_bits(pinned(factors[run].0.to_bits())), factors[run].1);
            let col = col(run);
            let sums: [f32; ROWS as usize] = from_fn(|row| shared::load!(cell(row as u32, col)));
            for row in 0..sums.len() {
                shared::store!(
                    cell(row as u32, col),
                    mended(sums[row], places[run], [from_a[row], value])
                );
            }
        }
    }
}
