//! A multiplier: sums 64 rows of the tile. It starts each product before it adds the last to its
//! total, and the other multiplier has the tensor cores between its stages. A barrier for each
//! step gains nothing, and one product of the whole width loses.

use super::channels::{self, CORE_ROW_BYTES, LOW_OFFSET, Stage};
use super::layout::*;
use super::schedule::{Pass, Tasks};
use super::watch::Watch;
use super::{fp64, strip};
use crate::halves::tf32::{self, UNIT};
use crate::halves::{CORE_BYTES, Halves, is_fractional, product};
use crate::matmul::lone::Lone;
use crate::ptx::wgmma::{self, Accumulator, Descriptor, Fragment};
use crate::ptx::{fma, fresh_thread_id, rolled, warp};
use crate::view::Strided;
use core::array::from_fn;
use cuda_std::thread;

/// Computes its `half` of each tile. A thread holds `SUMS` outputs, and `PRODUCT` of them come from
/// one instruction.
///
/// # Safety
/// A whole warpgroup calls this for each half, while the loaders run.
#[inline(always)]
pub unsafe fn run<const COLS: u32, const SUMS: usize, const PRODUCT: usize>(
    job: &Job,
    tasks: Tasks,
    half: u32,
) where
    [f32; PRODUCT]: Accumulator,
{
    let (mut stage, mut pass, mut needs_fp64) = (Stage::<COLS>::first(), Pass::Tf32, false);
    // SAFETY: the caller's promise. The whole warpgroup takes each branch.
    unsafe {
        loop {
            for turn in 0..tasks.count {
                if !tasks.is_in(pass, turn) {
                    needs_fp64 = true;
                    continue;
                }
                let task = tasks.get(turn);
                let (a, _, len) = task.operands(job);
                let (sums, lone, is_final): ([f32; SUMS], _, _) = if pass == Pass::Tf32 {
                    let mut watch = Watch::new::<COLS>(job, task);
                    let sums = sum_tile::<COLS, SUMS, PRODUCT>(&a, len, &mut stage, &mut watch);
                    // Inf, or any overflow, leaves its mark on the sums. A guard has ruled both out.
                    let overflowed = !job.is_guarded() && !are_finite(&sums);
                    let found =
                        watch.conclude::<COLS>(job, || tasks.get(turn), (&sums, UNIT), overflowed);
                    if found.needs_fp64 {
                        tasks.spoil(turn, half);
                        needs_fp64 = true;
                    }
                    let factors = found.gains.map(|gain| gain * UNIT);
                    (from_fn(|i| sums[i] * factors[i / 2 % 2]), found.lone, !found.needs_fp64)
                } else {
                    (fp64::sum_tile(&a, len, &mut stage), Lone::NONE, tasks.is_spoilt(turn, half))
                };
                if is_final {
                    strip::write::<COLS, SUMS>(sums, lone, job, tasks.get(turn));
                }
            }
            if !pass.advance(needs_fp64) {
                return;
            }
        }
    }
}

#[inline(always)]
fn are_finite<const SUMS: usize>(sums: &[f32; SUMS]) -> bool {
    // Four chains, so that none waits for its last result.
    let quads = sums.as_chunks::<4>().0.iter();
    let zeros = quads.fold([0.0; 4], |zeros, quad| from_fn(|i| fma(quad[i], 0.0, zeros[i])));
    (zeros[0] + zeros[1]) + (zeros[2] + zeros[3]) == 0.0
}

/// This thread's part of a tile that is `len` deep, in multiples of [`UNIT`].
#[inline(always)]
unsafe fn sum_tile<const COLS: u32, const SUMS: usize, const PRODUCT: usize>(
    a: &Strided,
    len: u32,
    stage: &mut Stage<COLS>,
    watch: &mut Watch,
) -> [f32; SUMS]
where
    [f32; PRODUCT]: Accumulator,
{
    let (mut sums, mut products) = ([0.0; SUMS], [[0.0; PRODUCT]; 2]);
    // Never. If ptxas knew that, it would give each product new registers, and run out of them.
    let keeps = len == 0;
    let mut may_be_whole = true;
    // SAFETY: the caller's promise. A stage is read only once it is full, and until it is left.
    rolled(
        len.div_ceil(STAGE),
        #[inline(always)]
        |index| unsafe {
            // The widest tile has no registers in which to keep the addresses that follow from this.
            let id = if COLS < 128 { thread::thread_idx_x() } else { fresh_thread_id() };
            stage.await_contents();
            let low_terms = may_be_whole & stage.wants_low_terms();
            let factors = Factors { a: stage.a(a).fragments(id), stage: *stage };
            let totals = sums.as_chunks_mut::<PRODUCT>().0;
            watch.note(*stage, id, &factors.a);
            // A last step that would be all padding is left out.
            let is_short = len - index * STAGE <= STEP;
            if !(is_short | low_terms) {
                factors.add_to(totals, &mut products, keeps);
            } else {
                if low_terms {
                    may_be_whole =
                        !warp::agreed(channels::warpgroup().any(is_fractional(factors.a[0][0])));
                }
                factors.add_by_steps(
                    totals,
                    &mut products[0],
                    STEPS - u32::from(is_short),
                    low_terms,
                );
            }
            stage.advance(1);
        },
    );
    sums
}

/// A thread's part of a full stage. A whole warpgroup calls one of its `unsafe` methods, which takes
/// a product for each step and each of the `totals` across the tile, and then leaves the stage.
#[derive(Clone, Copy)]
struct Factors<const COLS: u32> {
    a: [[f32; 4]; (STAGE / 8) as usize],
    stage: Stage<COLS>,
}

impl<const COLS: u32> Factors<COLS> {
    /// The usual way, with two products in flight at a time.
    #[inline(always)]
    unsafe fn add_to<const N: usize>(
        self,
        totals: &mut [[f32; N]],
        products: &mut [[f32; N]; 2],
        keeps: bool,
    ) where
        [f32; N]: Accumulator,
    {
        let parts = totals.len();
        for step in 0..STEPS as usize {
            let a = [0, 1].map(|eight| fragments(self.a[2 * step + eight]));
            for part in 0..parts {
                let (index, b) = (step * parts + part, self.b(step as u32, 2 * N * part));
                // SAFETY: the caller's promise, and a product is read only after the wait for it.
                unsafe { product::start_tf32(&mut products[index % 2], a, b, keeps) };
                if index > 0 {
                    wgmma::wait_for_all_but::<1>();
                    add(&mut totals[(index - 1) % parts], &mut products[(index - 1) % 2]);
                }
            }
        }
        wgmma::wait_for_all_but::<0>();
        self.stage.leave();
        add(&mut totals[parts - 1], &mut products[1]);
    }

    /// Only the first `steps`, one at a time, with lo·lo if it has `low_terms`.
    #[inline(always)]
    unsafe fn add_by_steps<const N: usize>(
        self,
        totals: &mut [[f32; N]],
        product: &mut [f32; N],
        steps: u32,
        low_terms: bool,
    ) where
        [f32; N]: Accumulator,
    {
        rolled(
            steps,
            #[inline(always)]
            |step| {
                let value = |eight: usize, i| {
                    if step == 0 { self.a[eight][i] } else { self.a[2 + eight][i] }
                };
                let a = from_fn(|eight| fragments(from_fn(|i: usize| value(eight, i))));
                for part in 0..totals.len() {
                    let b = self.b(step, 2 * N * part);
                    // SAFETY: as above.
                    unsafe {
                        if low_terms {
                            product::start_low_terms(product, a, b);
                            product.wait();
                        }
                        product::start_tf32(product, a, b, low_terms);
                    }
                    wgmma::wait_for_all_but::<0>();
                    add(&mut totals[part], product);
                }
            },
        );
        self.stage.leave();
    }

    /// A step of B, from a column on.
    #[inline(always)]
    fn b(self, step: u32, col: usize) -> [Halves<Descriptor>; 2] {
        let first = Descriptor::new(self.stage.halves(), CORE_BYTES, CORE_ROW_BYTES);
        let high = first.offset(step * (STEP / 4) * CORE_BYTES + col as u32 / 8 * CORE_ROW_BYTES);
        [high, high.offset(2 * CORE_BYTES)].map(|high| Halves::at(high, LOW_OFFSET))
    }
}

/// Adds a product that has been waited for.
#[inline(always)]
fn add<const N: usize>(total: &mut [f32; N], product: &mut [f32; N])
where
    [f32; N]: Accumulator,
{
    product.pin();
    *total = from_fn(|i| total[i] + product[i]);
    total.pin();
}

/// A for one instruction.
#[inline(always)]
fn fragments(values: [f32; 4]) -> Halves<Fragment> {
    let halves = values.map(tf32::split);
    Halves {
        high: Fragment::new(halves.map(|halves| halves.high)),
        low: Fragment::new(halves.map(|halves| halves.low)),
    }
}
