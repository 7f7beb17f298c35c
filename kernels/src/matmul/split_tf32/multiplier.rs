//! A multiplier: sums 64 rows of the tile. It starts each product before it adds the last to its
//! total, and the other multiplier has the tensor cores between its stages. Every branch and wait
//! in its loop shows in the time. One product of the whole width loses, and so does reading the next
//! stage's A during this one's products.

use super::channels::{CORE_ROW_BYTES, Channels, LOW_OFFSET, SplitStage};
use super::layout::*;
use super::raw::Fragments;
use super::schedule::{Pass, Tasks};
use super::watch::{Findings, Kind, Rows};
use super::{fp64, strip};
use crate::halves::tf32::{self, UNIT};
use crate::halves::{CORE_BYTES, Halves, product};
use crate::ptx::wgmma::{self, Accumulator, Descriptor, Fragment};
use crate::ptx::{rolled, warp};
use crate::view::Strided;
use core::{array::from_fn, intrinsics::unlikely};

/// A thread holds `SUMS` outputs, and `PRODUCT` of them come from one instruction.
///
/// # Safety
/// The block's first two warpgroups call this, while the copier and the splitter run.
#[inline(always)]
pub unsafe fn run<const COLS: u32, const SUMS: usize, const PRODUCT: usize>(job: &Job, tasks: Tasks)
where
    [f32; PRODUCT]: Accumulator,
{
    let (mut channels, mut pass) = (Channels::<COLS>::first(), Pass::Tf32);
    loop {
        let mut needs_fp64 = false;
        // SAFETY: the caller's promise. The whole warpgroup takes each branch that leads to `wgmma`.
        let has_skipped = unsafe {
            tasks.for_each(
                pass,
                #[inline(always)]
                |turn, task| {
                    let (a, _, len) = task.operands(job);
                    let (sums, is_final): ([f32; SUMS], _) = if pass == Pass::Tf32 {
                        let (sums, found) =
                            sum_tile::<COLS, SUMS, PRODUCT>(job, &a, len, &mut channels);
                        if found.needs_fp64 {
                            tasks.spoil(turn);
                            needs_fp64 = true;
                        }
                        let factors = found.gains.map(|gain| gain * UNIT);
                        let mut sums = from_fn(|i| sums[i] * factors[i / 2 % 2]);
                        found.lone.mend::<COLS, SUMS>(&mut sums, job, || tasks.get(turn));
                        (sums, !found.needs_fp64)
                    } else {
                        (fp64::sum_tile(&a, len, &mut channels), tasks.is_spoilt(turn))
                    };
                    if is_final {
                        strip::write::<COLS, SUMS>(sums, tasks.get(turn).output(job));
                    }
                },
            )
        };
        if !pass.advance(needs_fp64 | has_skipped) {
            return;
        }
    }
}

/// This thread's part of a tile that is `len` deep, in multiples of [`UNIT`].
#[inline(always)]
unsafe fn sum_tile<const COLS: u32, const SUMS: usize, const PRODUCT: usize>(
    job: &Job,
    source: &Strided,
    len: u32,
    channels: &mut Channels<COLS>,
) -> ([f32; SUMS], Findings)
where
    [f32; PRODUCT]: Accumulator,
{
    let (mut sums, mut products) = ([0.0; SUMS], [[0.0; PRODUCT]; 2]);
    // Never. If ptxas knew that, it would give each product new registers, and run out of them.
    let keeps = len == 0;
    let (mut rows, fragments) = (Rows::default(), Fragments::new(source));
    let mut last = channels.clone().next_split();
    // SAFETY: the caller's promise. A split stage is full only after its raw one, and each is read
    // until it is left.
    unsafe {
        rolled(
            len.div_ceil(STAGE),
            #[inline(always)]
            |index| {
                let (raw, b, rest) =
                    (channels.next_raw(), channels.next_split(), len - index * STAGE);
                let totals = sums.as_chunks_mut::<PRODUCT>().0;
                b.turn.await_contents();
                let factors = Factors { a: fragments.read(raw.a), b };
                let is_asked = (rows.kind != Kind::Fractional) & b.wants_low_terms();
                // The last stage's last product is added while those values are on their way.
                add(&mut totals[totals.len() - 1], &mut products[1]);
                raw.turn.leave();
                // A last step that would be all padding is left out.
                let is_short = rest <= STEP;
                let (has_news, mut low_terms) = (rows.glance(factors.a), false);
                // All that is rare hides behind one branch.
                let is_unusual = unlikely(warp::any(has_news | is_short | is_asked)) && {
                    rows.count(factors.a, index, has_news);
                    low_terms = warp::agreed(is_asked) && rows.may_have_low_terms(factors.a);
                    is_short | low_terms
                };
                if !is_unusual {
                    factors.multiply::<PRODUCT, false>(totals, &mut products, keeps);
                } else if warp::agreed(low_terms) {
                    factors.multiply::<PRODUCT, true>(totals, &mut products, keeps);
                } else {
                    factors.add_first_step(totals, &mut products[0]);
                    products[1] = [0.0; PRODUCT];
                }
                // The last stays, for what the splitter has found.
                b.turn.leave_if(rest > STAGE);
                last = b;
            },
        );
        let totals = sums.as_chunks_mut::<PRODUCT>().0;
        add(&mut totals[totals.len() - 1], &mut products[1]);
        let findings = rows.conclude(last, &sums, job.is_guarded());
        last.turn.leave();
        (sums, findings)
    }
}

/// A thread's part of a full stage. A whole warpgroup calls one of its `unsafe` methods, which takes
/// a product for each step and each of the `totals` across the tile.
#[derive(Clone, Copy)]
struct Factors<const COLS: u32> {
    a: [[f32; 4]; (STAGE / 8) as usize],
    b: SplitStage<COLS>,
}

impl<const COLS: u32> Factors<COLS> {
    /// With two products in flight at a time, the last of which is left in `products[1]`. They take
    /// lo·lo too if it has `LOW_TERMS`: added by itself, the other terms' sum could pass 2²⁴.
    #[inline(always)]
    unsafe fn multiply<const N: usize, const LOW_TERMS: bool>(
        self,
        totals: &mut [[f32; N]],
        products: &mut [[f32; N]; 2],
        keeps: bool,
    ) where
        [f32; N]: Accumulator,
    {
        let parts = totals.len();
        for step in 0..STEPS as usize {
            let a = [0, 1].map(|eight| split(self.a[2 * step + eight]));
            for part in 0..parts {
                let (index, b) = (step * parts + part, self.b(step as u32, 2 * N * part));
                // SAFETY: the caller's promise, and a product is read only after the wait for it.
                unsafe { product::start_tf32::<LOW_TERMS>(&mut products[index % 2], a, b, keeps) };
                if index > 0 {
                    wgmma::wait_for_all_but::<1>();
                    add(&mut totals[(index - 1) % parts], &mut products[(index - 1) % 2]);
                }
            }
        }
        wgmma::wait_for_all_but::<0>();
        products[1].pin();
    }

    /// Only the first step, one product at a time.
    #[inline(always)]
    unsafe fn add_first_step<const N: usize>(self, totals: &mut [[f32; N]], product: &mut [f32; N])
    where
        [f32; N]: Accumulator,
    {
        let a = [0, 1].map(|eight| split(self.a[eight]));
        for part in 0..totals.len() {
            // SAFETY: as above.
            unsafe { product::start_tf32::<false>(product, a, self.b(0, 2 * N * part), false) };
            wgmma::wait_for_all_but::<0>();
            add(&mut totals[part], product);
        }
    }

    /// A step of B, from a column on.
    #[inline(always)]
    fn b(self, step: u32, col: usize) -> [Halves<Descriptor>; 2] {
        let first = Descriptor::new(self.b.halves, CORE_BYTES, CORE_ROW_BYTES);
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
fn split(values: [f32; 4]) -> Halves<Fragment> {
    let halves = values.map(tf32::split);
    Halves {
        high: Fragment::new(halves.map(|halves| halves.high)),
        low: Fragment::new(halves.map(|halves| halves.low)),
    }
}
