//! What a multiplier notices of a tile's lines as they go by, since no pass has looked at them.
//!
//! It costs a few instructions a stage, and stops once every line is cleared, which for ordinary
//! data is at once. Only a tile with doubts is examined: for [lone](crate::matmul::lone) lines, for
//! integers that halves would round, and for bias that the loaders could not lift.

use super::channels::{self, Stage};
use super::layout::{Job, STAGE};
use super::schedule::Task;
use crate::halves::is_fractional;
use crate::halves::tf32::{GROUPS, Marks};
use crate::halves::truncation::{Gain, Loss};
use crate::matmul::lone::{Lone, NONE};
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, fresh_thread_id, global, shared};
use crate::view::Strided;
use core::array::from_fn;

/// What the sums lose if B has no low halves. Fitted: see docs/accuracy.md.
const UNLIFTED_LOSS: Loss = Loss::of(5.6e-8);
/// The least result that integers need not give exactly, with room for what halves would round.
const BEYOND_INTEGERS: f32 = ((1 << 24) + 16) as f32;

/// In which stages some values were not zero: 0 for none, the number of the only one, counted from
/// 1, or at least [`Self::MANY`].
#[derive(Clone, Copy, Default)]
struct Seen(f32);

impl Seen {
    const MANY: f32 = (1 << 24) as f32;

    #[inline(always)]
    fn note(&mut self, is_seen: bool, stage: f32) {
        self.0 = if is_seen { fma(self.0, Self::MANY, stage) } else { self.0 };
    }

    #[inline(always)]
    fn is_once(self) -> bool {
        (self.0 > 0.0) & (self.0 < Self::MANY)
    }

    /// The place of the line's only value, if it `is_suspect` and has just one in that stage's `group`.
    #[inline(always)]
    unsafe fn confirm(self, is_suspect: bool, line: Strided, group: u32, len: u32) -> u32 {
        let place = |i: usize| {
            (self.0 as u32).wrapping_sub(1).wrapping_mul(STAGE) + group + i as u32 * GROUPS
        };
        // SAFETY: the caller's promise that a suspect line exists, and the test.
        let values: [f32; (STAGE / GROUPS) as usize] = from_fn(|i| unsafe {
            global::load_or_zero!(
                line.element((0, place(i) as usize)),
                is_suspect & (place(i) < len)
            )
        });
        let found: u32 = (0..values.len()).map(|i| u32::from(values[i] != 0.0) << i).sum();
        if found.is_power_of_two() { place(found.trailing_zeros() as usize) } else { NONE }
    }
}

/// A thread watches its own group of each of its two rows, and the column that has its number.
#[derive(Default)]
pub struct Watch {
    /// Nothing that is still to come could raise a doubt in this warp.
    is_over: bool,
    /// The tile's last column inside C. Spare threads repeat it.
    last_col: u32,
    stage: f32,
    rows: [Seen; 2],
    /// The bits of both rows' values.
    bits_of_a: u32,
    col: Seen,
    marks_of_b: Marks,
}

/// What a tile needs before it is written.
pub struct Findings {
    pub needs_fp64: bool,
    /// For the warp's 16 rows.
    pub lone: Lone,
    /// What this thread's two rows are multiplied by.
    pub gains: [f32; 2],
}

impl Findings {
    const NONE: Self = Self { needs_fp64: false, lone: Lone::NONE, gains: [1.0; 2] };
}

impl Watch {
    #[inline(always)]
    pub fn new<const COLS: u32>(job: &Job, task: Task) -> Self {
        // Padding needs no watching.
        let is_padding =
            |i: u32| task.top + first_row(fresh_thread_id()) + 8 * i >= job.output.rows;
        let rows = [0, 1].map(|i| Seen(if is_padding(i) { Seen::MANY } else { 0.0 }));
        Self { last_col: COLS.min(job.output.cols - task.left) - 1, rows, ..Self::default() }
    }

    /// Takes in the next stage, of which `a` is thread `id`'s fragments.
    ///
    /// # Safety
    /// The whole warp calls this, and the stage may be read.
    #[inline(always)]
    pub unsafe fn note<const COLS: u32>(&mut self, stage: Stage<COLS>, id: u32, a: &[[f32; 4]]) {
        if self.is_over {
            return;
        }
        self.stage += 1.0;
        let col = self.column(id);
        // SAFETY: the caller's promise.
        let [first, second]: [u32; 2] =
            unsafe { [0, 1].map(|step| shared::load!(stage.marks(col, step))) };
        self.col.note(first | second != 0, self.stage);
        self.marks_of_b.0 |= first | second;
        for row in 0..2 {
            let bits = a.iter().fold(0, |bits, a| bits | a[row].to_bits() | a[row + 2].to_bits());
            self.rows[row].note(f32::from_bits(bits) != 0.0, self.stage);
            self.bits_of_a |= bits;
        }
        // Sparse data would pay for this test at every stage.
        if (self.stage as u32).is_power_of_two() {
            let is_unseen = self.rows.iter().fold(false, |is, row| is | (row.0 == 0.0));
            let (a, b) = (Marks(self.bits_of_a), self.marks_of_b);
            let is_known = b.has(Marks::FRACTIONAL) & (b.has(Marks::LIFTED) | a.has(Marks::LONG));
            self.is_over = !any(is_unseen | !is_known | (self.suspects() != [false; 3]));
        }
    }

    /// The column that thread `id` watches.
    #[inline(always)]
    fn column(&self, id: u32) -> u32 {
        (id % WARPGROUP).min(self.last_col)
    }

    /// Which of its rows, and then its column, may be lone. The whole warp calls this.
    #[inline(always)]
    fn suspects(&self) -> [bool; 3] {
        let lane = fresh_thread_id() % LANES;
        let [upper, lower] = self.rows.map(|row| {
            let quad = warp::ballot(row.0 != 0.0) >> (lane / GROUPS * GROUPS) & 0xf;
            row.is_once() & quad.is_power_of_two()
        });
        [upper, lower, self.col.is_once() & self.marks_of_b.groups().is_power_of_two()]
    }

    /// Rules on a finished tile. `sums` are in multiples of `unit`, and `overflowed` says that some are not finite.
    ///
    /// # Safety
    /// A whole warpgroup calls this, having watched all of the task.
    #[inline(always)]
    pub unsafe fn conclude<const COLS: u32>(
        &self,
        job: &Job,
        task: impl Fn() -> Task,
        (sums, unit): (&[f32], f32),
        overflowed: bool,
    ) -> Findings {
        let team = channels::warpgroup();
        let suspects = if self.is_over { [false; 3] } else { self.suspects() };
        let is_unlifted = (self.col.0 != 0.0) & !self.marks_of_b.has(Marks::LIFTED);
        if !warp::agreed(team.any(overflowed | is_unlifted | (suspects != [false; 3]))) {
            return Findings::NONE;
        }
        let mut places = [NONE; 3];
        if any(suspects != [false; 3]) {
            // SAFETY: the caller's promise.
            places = unsafe { self.confirm(job, task(), suspects) };
        }
        let rows = [0, 1].map(|row| {
            (0..2).fold(places[row], |place, level| place & warp::exchange(place, 1 << level))
        });
        // SAFETY: the whole warpgroup is here.
        let (lone, b) = unsafe { self.share::<COLS>(rows, places[2]) };

        // Lone lines will be mended, so only the others count.
        let has_a =
            (0..2).fold(false, |has, row| has | ((self.rows[row].0 != 0.0) & (rows[row] == NONE)));
        let a = Marks(if has_a { self.bits_of_a } else { 0 });
        // As in the guard, which has ruled on its own tiles.
        let may_round = !job.is_guarded()
            && !any(b.has(Marks::FRACTIONAL))
            && any(has_a)
            && any(b.groups() != 0)
            && any(a.has(Marks::FULL) | b.has(Marks::FULL));
        let needs_fp64 =
            warp::agreed(team.any(overflowed | (may_round && look_like_integers(sums, unit))));

        let is_biased = !any(b.has(Marks::LIFTED)) & a.has(Marks::LONG);
        let gains = [0, 2].map(|first| {
            let sum = sums[first] * unit;
            Gain::new(is_biased & is_fractional(sum), sum).next(UNLIFTED_LOSS)
        });
        Findings { needs_fp64, lone, gains }
    }

    /// Reads the suspects' values again, and gives the places of those that are lone.
    #[inline(always)]
    unsafe fn confirm(&self, job: &Job, task: Task, suspects: [bool; 3]) -> [u32; 3] {
        let ((a, b, len), id) = (task.operands(job), fresh_thread_id());
        let (row, col) = (first_row(id), self.column(id));
        // SAFETY: padding is never a suspect.
        unsafe {
            let [upper, lower] = [0, 1].map(|i| {
                let row = row + 8 * i as u32;
                self.rows[i].confirm(suspects[i], a.from((row as usize, 0)), id % GROUPS, len)
            });
            let group = self.marks_of_b.groups().trailing_zeros();
            [upper, lower, self.col.confirm(suspects[2], b.from((col as usize, 0)), group, len)]
        }
    }

    /// Deals the places of this thread's `rows` and `col` out as [`Lone`] has them. Also gives the
    /// marks of this lane's columns that are not lone.
    #[inline(always)]
    unsafe fn share<const COLS: u32>(&self, rows: [u32; 2], col: u32) -> (Lone, Marks) {
        let (table, id) = (shared::tile!(columns[4][COLS]), fresh_thread_id());
        let (places, marks, lane) = (id / WARPGROUP * 2, id / WARPGROUP * 2 + 1, id % LANES);
        let [upper, lower] = rows.map(|place| warp::read_lane(place, lane % 8 * GROUPS));
        let row = if lane < 8 {
            upper
        } else if lane < 16 {
            lower
        } else {
            NONE
        };
        // SAFETY: each cell has one writer. The warpgroup's votes part these reads from the next writes.
        unsafe {
            if id % WARPGROUP < COLS {
                shared::store!(table.at(places, id % WARPGROUP), col);
                shared::store!(
                    table.at(marks, id % WARPGROUP),
                    if col == NONE { self.marks_of_b.0 } else { 0 }
                );
            }
            channels::warpgroup().sync();
            let read = |run| -> u32 { shared::load!(table.at(marks, run * LANES + lane)) };
            let marks = Marks((0..COLS / LANES).fold(0, |marks, run| marks | read(run)));
            (Lone::new::<COLS>(row, |col| shared::load!(table.at(places, col))), marks)
        }
    }
}

/// The upper of thread `id`'s two rows.
#[inline(always)]
fn first_row(id: u32) -> u32 {
    id / LANES * 16 + id % LANES / GROUPS
}

#[inline(always)]
fn any(vote: bool) -> bool {
    warp::ballot(vote) != 0
}

/// Whether all the warp's results are integers, and some small enough that they must be exact.
#[inline(always)]
fn look_like_integers(sums: &[f32], unit: f32) -> bool {
    !any(is_fractional(sums[0] * unit))
        && !any(sums.iter().fold(false, |is, sum| is | is_fractional(sum * unit)))
        && any(sums.iter().fold(false, |is, sum| is | (sum.abs() < BEYOND_INTEGERS / unit)))
}
