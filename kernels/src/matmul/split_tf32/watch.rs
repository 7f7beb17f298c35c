//! What is noticed of a tile's lines as they go by, since no pass has looked at them: which are
//! [lone](crate::matmul::lone), whether they may be integers, and whether B's halves were lifted.
//!
//! The multipliers watch A's rows, and the splitter B's columns. Most stages cost only a test for
//! zeros. Values are counted one by one only where a line has its first two.

use super::channels::SplitStage;
use super::integers::{self, Kind, Offers, Terms};
use super::layout::{STAGE, STEP, sharers, splitters};
use super::mend::Lone;
use super::raw::Eights;
use super::strays;
use crate::halves::is_fractional;
use crate::halves::tf32::{self, Marks, UNIT};
use crate::halves::truncation::{Gain, Loss};
use crate::matmul::lone::{NONE, RUNS};
use crate::ptx::warp::{self, LANES, any};
use crate::ptx::{fma, fresh_thread_id, pinned, shared};
use core::{array::from_fn, intrinsics::unlikely};

/// What the sums lose if B has no low halves. Fitted: see docs/accuracy.md.
const UNLIFTED_LOSS: Loss = Loss::of(5.6e-8);

/// Takes the place of the sign among [`Rows::bits`], since a multiplier has no register to spare.
const IGNORES_STRAYS: u32 = 1 << 31;

/// The sum, over a line's values that are not zero, of [`Self::ONE`] and the value's place. It stops
/// at [`Self::MANY`].
#[derive(Clone, Copy, Default)]
struct Count(u32);

impl Count {
    /// Beyond any place in a slice.
    const ONE: u32 = 1 << 25;
    const MANY: u32 = 2 * Self::ONE;

    /// Of some `values`, which each lie at their `offset` from `first`, within a stage.
    #[inline(always)]
    fn of(values: &[f32], first: u32, offset: impl Fn(u32) -> u32) -> u32 {
        // Summed in a float's last bits, which is a shorter chain than integers would give.
        const WHOLE: f32 = (1 << 23) as f32;
        let add = |sum, i: usize| {
            fma(f32::from(values[i] != 0.0), (STAGE + offset(i as u32)) as f32, sum)
        };
        let sum = (0..values.len()).fold(WHOLE, add).to_bits() - WHOLE.to_bits();
        let one = pinned(if sum == 0 { 0 } else { Self::ONE + first + sum - STAGE });
        if sum < 2 * STAGE { one } else { Self::MANY }
    }

    #[inline(always)]
    fn add(&mut self, more: u32) {
        self.0 = Self::MANY.min(self.0 + more);
    }

    #[inline(always)]
    fn is_many(self) -> bool {
        self.0 == Self::MANY
    }

    /// Whether values with these joined `bits` would change it.
    #[inline(always)]
    fn would_change(self, bits: u32) -> bool {
        !self.is_many() & (f32::from_bits(bits) != 0.0)
    }

    /// Where a lone line has its value.
    #[inline(always)]
    fn place(self) -> u32 {
        if self.0 & Self::ONE != 0 { self.0 - Self::ONE } else { NONE }
    }
}

/// What a thread of the splitter has seen of its column.
#[derive(Default)]
pub struct Column {
    count: Count,
    /// With the [`Terms`] that its warp offers for the latest stage.
    marks: Marks,
    /// Whether those are B's last bits. Kept apart, ptxas knows that the whole warp agrees.
    pub has_last_bits: bool,
}

impl Column {
    /// Takes in the `index`th stage's `steps` from the `first`, and gives their lifts. The whole
    /// splitter calls this.
    #[inline(always)]
    pub fn note<const COLS: u32, const N: usize>(
        &mut self,
        steps: [[f32; STEP as usize]; N],
        index: u32,
        first: u32,
    ) -> [f32; N] {
        let surveys = steps.map(tf32::bits_and_lift);
        let bits = surveys.iter().fold(0, |bits, survey| bits | survey.0);
        self.marks.0 =
            self.marks.0 & !(Terms::WithLows as u32 | strays::MARKS) | bits & Marks::MANTISSA;
        let is_settled = |marks: Marks| marks.has(Marks::FRACTIONAL | Terms::LastBitsOfB as u32);
        let is_wide = |marks: Marks| (bits & Marks::LONG != 0) & !is_settled(marks);
        if unlikely(any((index == 0) | self.count.would_change(bits) | is_wide(self.marks))) {
            for step in 0..N {
                if any(self.count.would_change(surveys[step].0)) {
                    let place = index * STAGE + (first + step as u32) * STEP;
                    self.count.add(Count::of(&steps[step], place, |i| i));
                }
            }
            self.marks.0 |= u32::from(tf32::has_fraction(steps[0], bits)) * Marks::FRACTIONAL;
            self.update_offers::<COLS>(steps.as_flattened(), [index, first], is_wide(self.marks));
        }
        surveys.map(|(_, lift)| if self.marks.are_lifted() { lift } else { 0.0 })
    }

    /// For the `index`th stage's `values` from its `first` step, which are wide if they may be integers with
    /// low halves.
    #[inline(always)]
    fn update_offers<const COLS: u32>(
        &mut self,
        values: &[f32],
        [index, first]: [u32; 2],
        is_wide: bool,
    ) {
        if index == 0 {
            self.has_last_bits = integers::has_last_bits::<COLS>(values, self.marks);
            self.marks.0 |=
                if self.has_last_bits { Terms::LastBitsOfB } else { Terms::LastBitsOfA } as u32;
        }
        // A fractional column's later low halves would go unnoticed.
        if any(self.marks.has(Marks::LONG | Marks::FRACTIONAL)) {
            self.marks.0 &= !(Terms::LastBitsOfA as u32);
        }
        if any(is_wide) {
            self.marks.0 |= strays::marks(values, first * STEP, self.marks);
            if any(is_wide & tf32::needs_low_terms(values)) {
                self.marks.0 |= Terms::WithLows as u32;
            }
        }
    }

    /// Tells the multipliers what thread `id` has seen.
    ///
    /// # Safety
    /// The stage has room.
    #[inline(always)]
    pub unsafe fn publish<const COLS: u32>(&self, stage: SplitStage<COLS>, id: u32) {
        // SAFETY: the caller's promise, and these words are this thread's.
        unsafe {
            shared::store2!(stage.findings(id), [self.count.0, self.marks.0].map(f32::from_bits))
        };
    }

    /// What one warp offers with a stage. Lanes take different warps' words, from different banks.
    ///
    /// # Safety
    /// The `stage` may be read.
    #[inline(always)]
    pub unsafe fn offers_of<const COLS: u32>(stage: SplitStage<COLS>, lane: u32) -> Offers {
        let warp = lane % (splitters(COLS) / LANES);
        // SAFETY: the caller's promise.
        Offers(Marks(unsafe { shared::load!(stage.findings(warp * (LANES + 1)) + 4) }))
    }

    /// All that was seen of a column, from its task's last `stage`, which may be read.
    #[inline(always)]
    unsafe fn read<const COLS: u32>(stage: SplitStage<COLS>, col: u32) -> Self {
        let mut column = Self::default();
        for sharer in 0..sharers(COLS) {
            // SAFETY: the caller's promise.
            let [count, marks] = unsafe { shared::load2!(stage.findings(sharer * COLS + col)) };
            column.count.add(count.to_bits());
            column.marks.0 |= marks.to_bits();
        }
        column
    }
}

/// What a multiplier's thread has seen of its two rows. The four lanes of a row share its count.
#[derive(Default)]
pub struct Rows {
    counts: [Count; 2],
    /// The bits of all its own values.
    bits: u32,
    /// What its warpgroup's values are known to be.
    pub kind: Kind,
}

/// What a warp's 16 rows of a tile need before they are written.
pub struct Findings {
    pub needs_fp64: bool,
    pub lone: Lone,
    /// What this thread's two rows are multiplied by.
    pub gains: [f32; 2],
}

impl Rows {
    /// Takes in this thread's fragments of a stage. Says whether they must be counted, and whether the
    /// stage may have strays.
    #[inline(always)]
    pub fn glance(&mut self, a: Eights, offers: Offers) -> (bool, bool) {
        let bits = [0, 1].map(|row| pinned(tf32::joined(Self::values(a, row))));
        self.bits |= (bits[0] | bits[1]) & !IGNORES_STRAYS;
        let has_news = self.counts[0].would_change(bits[0]) | self.counts[1].would_change(bits[1]);
        let is_heeding = self.bits & IGNORES_STRAYS == 0;
        (has_news, is_heeding & strays::are_possible(offers, bits[0] | bits[1]))
    }

    /// A bit for each eight of a stage whose strays count. Once no result `may_be_exact`, the task looks
    /// no more. The whole warp calls this.
    #[inline(always)]
    pub fn find_strays(
        &mut self,
        a: Eights,
        offers: Offers,
        may_be_exact: impl Fn() -> bool,
    ) -> u32 {
        let is_fractional = (self.kind == Kind::Fractional) | offers.0.has(Marks::FRACTIONAL);
        if any(is_fractional) || !may_be_exact() {
            self.bits |= IGNORES_STRAYS;
            return 0;
        }
        strays::search(a, offers)
    }

    /// Counts those of the task's `index`th stage, if any lane `has_news`. The whole warp calls this.
    #[inline(always)]
    pub fn count(&mut self, a: Eights, index: u32, has_news: bool) {
        if any(has_news) {
            let first = index * STAGE + fresh_thread_id() % 4;
            for row in 0..2 {
                let own = Count::of(&Self::values(a, row), first, |i| 4 * i);
                self.counts[row].add(warp::combine(own, 4, |one, other| one + other));
            }
        }
    }

    /// The terms for a stage whose `offers` its kind would weigh. The whole warpgroup calls this.
    #[inline(always)]
    pub fn choose(&mut self, offers: Offers, sample: f32) -> Terms {
        self.kind.choose(offers, sample, self.bits)
    }

    #[inline(always)]
    fn values(a: Eights, row: usize) -> [f32; 8] {
        from_fn(|i| a[i / 2][i % 2 * 2 + row])
    }

    /// Rules on a finished tile, whose `sums` are in multiples of [`UNIT`].
    ///
    /// # Safety
    /// The whole warp calls this, having watched all of the task, and its `last` stage may be read.
    #[inline(always)]
    pub unsafe fn conclude<const COLS: u32>(
        &self,
        last: SplitStage<COLS>,
        sums: &[f32],
    ) -> Findings {
        let (lane, mut cols) = (fresh_thread_id() % LANES, [NONE; RUNS]);
        let (mut all_of_b, mut b) = (Marks(0), 0);
        for run in 0..COLS / LANES {
            // SAFETY: the caller's promise.
            let Column { count, marks, .. } = unsafe { Column::read(last, run * LANES + lane) };
            cols[run as usize] = count.place();
            all_of_b.0 |= marks.0;
            // Lone lines will be mended, so only the others count.
            b |= if count.is_many() { marks.0 | Marks::PRESENT } else { 0 };
        }
        let (all_of_a, b) = (Marks(self.bits & Marks::MANTISSA), Marks(warp::joined(b)));
        let has_a = self.counts[0].is_many() | self.counts[1].is_many();
        // SAFETY: the caller's promise.
        let [kept_a, kept_b] = self.kind.with_last_bits(unsafe { Column::offers_of(last, lane) });
        // Inf, or any overflow, leaves its mark on the sums.
        let needs_fp64 = any(!are_finite(sums));

        let mut gains = [1.0; 2];
        if b.has(Marks::PRESENT) & !b.are_lifted() {
            gains = [0, 2].map(|first| {
                let sum = sums[first] * UNIT;
                Gain::new(has_a & all_of_a.has(Marks::LONG) & is_fractional(sum), sum)
                    .next(UNLIFTED_LOSS)
            });
        }
        let is_changed = all_of_a.has(Marks::FULL) & !kept_a
            | all_of_b.has(Marks::FULL) & !kept_b
            | all_of_b.has(Marks::FRACTIONAL)
            | (gains[0] * gains[1] != 1.0);
        let rows = self.counts.map(Count::place);
        Findings {
            needs_fp64,
            lone: Lone { rows, cols, marks: [all_of_a, all_of_b], is_changed },
            gains,
        }
    }
}

#[inline(always)]
fn are_finite(sums: &[f32]) -> bool {
    // Four chains, so that none waits for its last result.
    let quads = sums.as_chunks::<4>().0.iter();
    let zeros = quads.fold([0.0; 4], |zeros, quad| from_fn(|i| fma(quad[i], 0.0, zeros[i])));
    (zeros[0] + zeros[1]) + (zeros[2] + zeros[3]) == 0.0
}
