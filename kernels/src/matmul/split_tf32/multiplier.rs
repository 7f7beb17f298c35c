//! A multiplier: sums 64 rows of the tile. It starts each product before it adds the last to its
//! total, and the other multiplier has the tensor cores between its stages. A barrier for each
//! step gains nothing, and nor does one product of the whole width.

use super::channels::{CORE_ROW_BYTES, LOW_OFFSET, Stage};
use super::layout::*;
use super::schedule::{Pass, Tasks};
use super::watch::Watch;
use super::{fp64, strip};
use crate::halves::tf32::{self, SCALE};
use crate::halves::{CORE_BYTES, Halves, product};
use crate::ptx::wgmma::{self, Accumulator, Descriptor, Fragment};
use crate::ptx::{fma, fresh_thread_id, rolled};
use crate::view::Strided;
use core::array::from_fn;
use cuda_std::thread;

/// What a sum of 1 stands for.
const UNIT: f32 = 1.0 / (SCALE * SCALE);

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
    let (mut stage, mut pass, mut needs_fp64) = (Stage::<COLS>::default(), Pass::Tf32, false);
    // SAFETY: the caller's promise. The whole warpgroup takes each branch.
    unsafe {
        loop {
            for turn in 0..tasks.count {
                if !tasks.is_in(pass, turn) {
                    needs_fp64 = true;
                    continue;
                }
                let (a, _, len) = tasks.get(turn).operands(job);
                let (sums, lone, is_final): ([f32; SUMS], _, _) = if pass == Pass::Tf32 {
                    let (sums, watch) = sum_tile::<COLS, SUMS, PRODUCT>(&a, len, &mut stage);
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
                    (fp64::sum_tile(&a, len, &mut stage), None, tasks.is_spoilt(turn, half))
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
) -> ([f32; SUMS], Watch)
where
    [f32; PRODUCT]: Accumulator,
{
    let (mut sums, mut products) = ([0.0; SUMS], [[0.0; PRODUCT]; 2]);
    let mut watch = Watch::default();
    // Never. If ptxas knew that, it would give each product new registers, and run out of them.
    let keeps = len == 0;
    // A last step that would be all padding is left out.
    let steps = len.div_ceil(STEP);
    // SAFETY: the caller's promise.
    unsafe {
        if steps >= STEPS {
            rolled(
                steps / STEPS,
                #[inline(always)]
                |_| {
                    add_stage(
                        a,
                        stage,
                        STEPS as usize,
                        (&mut sums, &mut watch),
                        (&mut products, keeps),
                    )
                },
            );
        }
        if !steps.is_multiple_of(STEPS) {
            add_stage(a, stage, 1, (&mut sums, &mut watch), (&mut products, keeps));
        }
    }
    (sums, watch)
}

/// Multiplies the first `steps` of the next stage. Each has a product for each part of the tile's
/// width, and two are in flight at a time.
#[inline(always)]
unsafe fn add_stage<const COLS: u32, const SUMS: usize, const PRODUCT: usize>(
    a: &Strided,
    stage: &mut Stage<COLS>,
    steps: usize,
    (sums, watch): (&mut [f32; SUMS], &mut Watch),
    (products, keeps): (&mut [[f32; PRODUCT]; 2], bool),
) where
    [f32; PRODUCT]: Accumulator,
{
    // The widest tile has no registers in which to keep the addresses that follow from this.
    let id = if COLS < 128 { thread::thread_idx_x() } else { fresh_thread_id() };
    stage.await_contents();
    let b = Descriptor::new(stage.halves(), CORE_BYTES, CORE_ROW_BYTES);
    // SAFETY: the caller's promise, and the stage has come.
    let (fragments_of_a, parts) = (unsafe { stage.a(a).fragments(id) }, SUMS / PRODUCT);
    let mut add = |index: usize, product: &mut [f32; PRODUCT]| {
        product.pin();
        let total = &mut sums.as_chunks_mut::<PRODUCT>().0[index % parts];
        *total = from_fn(|i| total[i] + product[i]);
        total.pin();
    };
    for step in 0..steps {
        let a = [0, 1].map(|eight| fragments(fragments_of_a[2 * step + eight]));
        for part in 0..parts {
            let index = step * parts + part;
            let (along, across) = (step as u32 * (STEP / 4), (part * PRODUCT / 4) as u32);
            let b = b.offset(along * CORE_BYTES + across * CORE_ROW_BYTES);
            let b = [b, b.offset(2 * CORE_BYTES)].map(|high| Halves::at(high, LOW_OFFSET));
            // SAFETY: the caller's promise, and a product is read only after the wait for it.
            unsafe { product::start_tf32(&mut products[index % 2], a, b, keeps) };
            if index == 1.min(steps * parts - 1) {
                // SAFETY: the stage has come. The tensor cores have work for this while.
                unsafe { watch.note(*stage, id, &fragments_of_a) };
            }
            if index > 0 {
                wgmma::wait_for_all_but::<1>();
                add(index - 1, &mut products[(index - 1) % 2]);
            }
        }
    }
    wgmma::wait_for_all_but::<0>();
    add(steps * parts - 1, &mut products[(steps * parts - 1) % 2]);
    stage.leave();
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
