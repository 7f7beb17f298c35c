//! A multiplier: sums 64 rows of the tile. It starts each product before it adds the last to its
//! total, and the other multiplier has the tensor cores between its stages. Every branch and wait
//! in its loop shows in the time. One product of the whole width loses, and so does reading the next
//! stage's A during this one's products.

use super::channels::{CORE_ROW_BYTES, Channels, LOW_OFFSET, SplitStage};
use super::integers::Terms::{self, *};
use super::layout::*;
use super::raw::{Eights, Fragments};
use super::schedule::{Pass, Tasks};
use super::strays;
use super::watch::{Column, Findings, Rows};
use super::{fp64, strip};
use crate::halves::tf32::{self, UNIT};
use crate::halves::{CORE_BYTES, product};
use crate::ptx::wgmma::{self, Accumulator, Descriptor, Fragment};
use crate::ptx::{fresh_thread_id, rolled, warp};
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
                        let extent = || tasks.get(turn).extent(job);
                        let (sums, found) =
                            sum_tile::<COLS, SUMS, PRODUCT>(&a, len, extent, &mut channels);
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

/// This thread's part of a tile that is `len` deep, in multiples of [`UNIT`]. The rows and columns from
/// its corner on, its `extent`, are seldom needed.
#[inline(always)]
unsafe fn sum_tile<const COLS: u32, const SUMS: usize, const PRODUCT: usize>(
    source: &Strided,
    len: u32,
    extent: impl Fn() -> [u32; 2],
    channels: &mut Channels<COLS>,
) -> ([f32; SUMS], Findings)
where
    [f32; PRODUCT]: Accumulator,
{
    let (mut sums, mut products) = ([0.0; SUMS], [[0.0; PRODUCT]; 2]);
    // Never. If ptxas knew that, it would give each product new registers, and run out of them.
    let keeps = len == 0;
    let (mut rows, fragments) = (Rows::default(), Fragments::new(source));
    let (mut last, id) = (channels.clone().next_split(), fresh_thread_id());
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
                let factors = Factors { a: fragments.read(raw.a), b, last_bits: raw.b };
                let offers = Column::offers_of(b, id);
                let is_asked = rows.kind.would_weigh(offers);
                // The last stage's last product is added while those values are on their way.
                add(&mut totals[totals.len() - 1], &mut products[1]);
                // A last step that would be all padding is left out.
                let is_short = rest <= STEP;
                let ((has_news, may_stray), mut terms) = (rows.glance(factors.a, offers), Usual);
                // All that is rare hides behind one branch.
                let is_rare = warp::any(has_news | is_short | is_asked | may_stray);
                raw.turn.leave_if(!is_rare);
                let is_unusual = unlikely(is_rare) && {
                    rows.count(factors.a, index, has_news);
                    if warp::any(is_asked) {
                        terms = rows.choose(offers, factors.a[0][0]);
                    }
                    raw.turn.leave_if(terms != LastBitsOfB);
                    if warp::any(may_stray & matches!(terms, Usual | WithLows)) {
                        let may_be_exact = || strays::may_be_exact(totals.as_flattened(), extent());
                        let eights = rows.find_strays(factors.a, offers, may_be_exact);
                        factors.add_strays(eights, totals, &mut products);
                    }
                    is_short | (terms != Usual)
                };
                let products = &mut products;
                if !is_unusual {
                    factors.multiply::<_, { Usual }>(totals, products, keeps);
                } else if warp::agreed(terms == Usual) {
                    factors.add_first_step(totals, &mut products[0]);
                    products[1] = [0.0; PRODUCT];
                } else if warp::agreed(terms == LastBitsOfB) {
                    factors.multiply::<_, { LastBitsOfB }>(totals, products, keeps);
                    raw.turn.leave();
                } else if warp::agreed(terms == LastBitsOfA) {
                    factors.multiply::<_, { LastBitsOfA }>(totals, products, keeps);
                } else {
                    factors.multiply::<_, { WithLows }>(totals, products, keeps);
                }
                // The last stays, for what the splitter has found.
                b.turn.leave_if(rest > STAGE);
                last = b;
            },
        );
        let totals = sums.as_chunks_mut::<PRODUCT>().0;
        add(&mut totals[totals.len() - 1], &mut products[1]);
        let findings = rows.conclude(last, &sums);
        last.turn.leave();
        (sums, findings)
    }
}

/// A thread's part of a full stage. Unless it says otherwise, a whole warpgroup calls one of its `unsafe`
/// methods, which takes a product for each step and each of the `totals` across the tile.
#[derive(Clone, Copy)]
struct Factors<const COLS: u32> {
    a: Eights,
    b: SplitStage<COLS>,
    /// Where B has them, if they are offered.
    last_bits: u32,
}

impl<const COLS: u32> Factors<COLS> {
    /// With two products in flight at a time, the last of which is left in `products[1]`.
    #[inline(always)]
    unsafe fn multiply<const N: usize, const TERMS: Terms>(
        self,
        totals: &mut [[f32; N]],
        products: &mut [[f32; N]; 2],
        keeps: bool,
    ) where
        [f32; N]: Accumulator,
    {
        let parts = totals.len();
        for step in 0..STEPS as usize {
            // The widest product leaves no registers for two steps of three pieces.
            if TERMS == LastBitsOfA && N > 32 {
                wgmma::wait_for_all_but::<0>();
            }
            let a = [0, 1].map(|eight| split::<TERMS>(self.a[2 * step + eight]));
            for part in 0..parts {
                let (index, place) = (step * parts + part, (step, 2 * N * part));
                // SAFETY: the caller's promise, and a product is read only after the wait for it.
                unsafe { self.start::<TERMS>(&mut products[index % 2], a, place, keeps) };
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
        let a = [0, 1].map(|eight| split::<{ Usual }>(self.a[eight]));
        for part in 0..totals.len() {
            // SAFETY: as above.
            unsafe { self.start::<{ Usual }>(product, a, (0, 2 * N * part), false) };
            wgmma::wait_for_all_but::<0>();
            add(&mut totals[part], product);
        }
    }

    /// Only the strays of some `eights`, for one whole warp. They are summed apart, since the tensor
    /// cores would cut the totals.
    #[inline(always)]
    unsafe fn add_strays<const N: usize>(
        self,
        eights: u32,
        totals: &mut [[f32; N]],
        products: &mut [[f32; N]; 2],
    ) where
        [f32; N]: Accumulator,
    {
        if eights != 0 {
            *products = [[0.0; N]; 2];
            let sums = products[..totals.len()].as_flattened_mut();
            // SAFETY: as above.
            unsafe { strays::add(sums, self.a, self.b, eights) };
            (0..totals.len()).for_each(|part| add(&mut totals[part], &mut products[part]));
        }
    }

    /// Starts the product of a step of `a` and of B, from a column on.
    #[inline(always)]
    unsafe fn start<const TERMS: Terms>(
        self,
        product: &mut impl Accumulator,
        a: [Pieces<Fragment>; 2],
        (step, col): (usize, usize),
        keeps: bool,
    ) {
        let b = [0, 1].map(|eight| {
            let at = |first, stride| {
                let within = (2 * step as u32 + eight) * 2 * CORE_BYTES;
                Descriptor::new(first, CORE_BYTES, stride).offset(within + col as u32 / 8 * stride)
            };
            let high = at(self.b.halves, CORE_ROW_BYTES);
            Pieces { high, low: high.offset(LOW_OFFSET), last: at(self.last_bits, LOW_OFFSET) }
        });
        macro_rules! start {
            ($($a:ident * $b:ident),*) => {
                product::start_tf32(product, [0, 1].map(|i| [$((a[i].$a, b[i].$b)),*]), keeps)
            };
        }
        // SAFETY: the caller's promise.
        unsafe {
            match TERMS {
                Usual => start!(low * high, high * low, high * high),
                WithLows => start!(low * high, high * low, low * low, high * high),
                LastBitsOfA => start!(last * high, low * high, high * high),
                LastBitsOfB => start!(high * last, high * low, high * high),
            }
        }
    }
}

/// Some values' halves, and their last bits.
#[derive(Clone, Copy)]
struct Pieces<T> {
    high: T,
    low: T,
    last: T,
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

/// A for one instruction. A piece that these terms do not need costs nothing.
#[inline(always)]
fn split<const TERMS: Terms>(values: [f32; 4]) -> Pieces<Fragment> {
    if TERMS == LastBitsOfB {
        let high = Fragment::new(values.map(|value| value * tf32::SCALE));
        return Pieces { high, low: high, last: high };
    }
    let halves = values.map(tf32::split);
    let (high, lows) =
        (Fragment::new(halves.map(|halves| halves.high)), halves.map(|halves| halves.low));
    let low = Fragment::new(lows);
    let last =
        if TERMS == LastBitsOfA { Fragment::new(lows.map(tf32::last_bit::<false>)) } else { low };
    Pieces { high, low, last }
}
