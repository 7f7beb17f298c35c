//! A multiplier's two products: its own tokens dotted with a step's, and a step's summed by weight.

use super::places::{Place, Task};
use super::rows::{Rows, Totals, row};
use crate::attention::magnitude::{Magnitude, size_of_unit};
use crate::attention::split::Balance;
use crate::attention::{Job, MAX_WIDTH, Note, OCTET, Pass, TILE, Tiling, truncation};
use crate::halves::{CORE_BYTES, Halves, fp16};
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::mma::load_cores;
use crate::ptx::warp::{self, LANES};
use crate::ptx::wgmma::{self, Accumulator, Descriptor};
use crate::ptx::{apart, fma, fresh_thread_id, global, pinned, shared};

/// Channels or tokens that one instruction sums over.
const PART: u32 = 16;
/// The most parts in a token.
const PARTS: usize = (MAX_WIDTH / PART) as usize;

/// The most sums in a dot product.
const MOST_SUMS: usize = truncation::sums(MAX_WIDTH) as usize;

/// Bytes from an octet's halves to the next's.
const fn octet_bytes(tiling: Tiling) -> u32 {
    OCTET * tiling.width * 4
}

/// A part of one half of a tile, to be summed along its channels.
#[inline(always)]
fn along_channels<const T: Tiling>(tile: u32, half: usize, part: usize) -> Descriptor {
    let bytes = half as u32 * octet_bytes(T) / 2 + part as u32 * 2 * CORE_BYTES;
    Descriptor::new(tile, CORE_BYTES, octet_bytes(T)).offset(bytes)
}

/// A multiplier's own tile of each operand, and what a thread needs of its rows at every step.
pub struct Own<const T: Tiling> {
    first: u32,
    /// Where the task is written.
    label: u32,
    seat: u32,
    /// Of the first operand.
    pub sizes: [f32; 2],
    /// For each operand, high and low. Only the resident ones take registers.
    registers: [[[[u32; 4]; PARTS]; 2]; 2],
}

impl<const T: Tiling> Own<T> {
    #[inline(always)]
    const fn is_resident(operand: usize, half: usize) -> bool {
        (half as u32 * T.pass.own_operands() + operand as u32) < T.resident
    }

    /// # Safety
    /// The task is written at `label`, and the seat's tile has come to `first` if it is real.
    #[inline(always)]
    pub unsafe fn new(job: &Job, first: u32, label: u32, seat: u32) -> Self {
        let (warp, lane) = (fresh_thread_id() % WARPGROUP / LANES, fresh_thread_id() % LANES);
        let line = first
            + (2 * warp + lane / 8 % 2) * octet_bytes(T)
            + lane / 16 * CORE_BYTES
            + lane % 8 * 16;
        let mut own =
            Self { first, label, seat, sizes: [0.0; 2], registers: [[[[0; 4]; PARTS]; 2]; 2] };
        // SAFETY: the caller's promise.
        unsafe {
            let rows = own.rows();
            if !warp::agreed(rows.has_any(job)) {
                return own;
            }
            own.sizes = own.sizes_of(job, &rows, 0);
            let registers = &mut own.registers;
            for operand in 0..T.pass.own_operands() as usize {
                for half in 0..2 {
                    let line =
                        line + operand as u32 * T.tile_bytes() + half as u32 * octet_bytes(T) / 2;
                    for part in 0..(T.width / PART) as usize {
                        if Self::is_resident(operand, half) {
                            registers[operand][half][part] =
                                load_cores!(line + part as u32 * 2 * CORE_BYTES);
                        }
                    }
                }
            }
        }
        own
    }

    /// Reads the task again, which leaves its registers to the steps that do not need it.
    ///
    /// # Safety
    /// The tile has not been left.
    #[inline(always)]
    pub unsafe fn rows(&self) -> Rows<T> {
        // SAFETY: the caller's promise.
        let task = Task::from_words(unsafe { shared::load4!(self.label) }.map(f32::to_bits));
        Rows { task: Task { first: task.first + self.seat * TILE, ..task }, balance: Balance(None) }
    }

    /// A note on each of this thread's rows, or zeros if the tile is not real.
    ///
    /// # Safety
    /// As for [`Self::rows`].
    #[inline(always)]
    pub unsafe fn notes(&self, job: &Job, rows: &Rows<T>, operand: usize, note: Note) -> [f32; 2] {
        let (token, notes) =
            (rows.token(0), self.first + operand as u32 * T.tile_bytes() + TILE * T.width * 4);
        let in_scratch = job.tables.sides(T.pass).0.note(operand, rows.task.head, token, note);
        // SAFETY: the caller's promise, and a real tile is whole.
        [0, Note::UNIT.of(OCTET)].map(|below| unsafe {
            match T.holds_own_notes() {
                _ if !rows.has_any(job) => 0.0,
                true => shared::load!(notes + note.of(token % TILE) + below),
                false => global::load!(in_scratch + u64::from(below)),
            }
        })
    }

    /// What each row's dot products are multiplied by, besides their columns' units.
    ///
    /// # Safety
    /// As for [`Self::rows`].
    #[inline(always)]
    pub unsafe fn sizes_of(&self, job: &Job, rows: &Rows<T>, operand: usize) -> [f32; 2] {
        // SAFETY: the caller's promise.
        unsafe { self.notes(job, rows, operand, Note::UNIT) }.map(size_of_unit)
    }

    /// Starts the dot products of an operand's tokens, which have `width` channels, with a step's.
    ///
    /// # Safety
    /// As for [`Accumulator::set`].
    #[inline(always)]
    pub unsafe fn start_dots<const N: usize>(
        &self,
        operand: usize,
        step: Place<T>,
        width: u32,
    ) -> Dots<T, N>
    where
        [f32; N]: Accumulator,
    {
        let tile = pinned(self.first) + operand as u32 * T.tile_bytes();
        let term = #[inline(always)]
        |sum: &mut [f32; N], part: usize, [own, streamed]: [usize; 2], keeps: bool| {
            let a = along_channels::<T>(tile, own, part);
            let b = along_channels::<T>(step.address, streamed, part);
            // SAFETY: the caller's promise.
            unsafe {
                match (Self::is_resident(operand, own), keeps) {
                    (true, true) => sum.add_from::<false>(self.registers[operand][own][part], b),
                    (true, false) => sum.set_from::<false>(self.registers[operand][own][part], b),
                    (false, true) => sum.add(a, b),
                    (false, false) => sum.set(a, b),
                }
            }
        };
        // The query's low halves always come first, so that every pass finds the same bits.
        let small = if T.pass.owns_keys() { [[0, 1], [1, 0]] } else { [[1, 0], [0, 1]] };
        let mut sums = [[0.0; N]; _];
        let multiply = #[inline(always)]
        |sums: &mut [[f32; N]; MOST_SUMS], width: u32| {
            let parts = (width / PART) as usize / Dots::<T, N>::SUMS;
            wgmma::begin();
            for index in 0..Dots::<T, N>::SUMS {
                let (sum, first) = (&mut sums[index], index * parts);
                for part in first..first + parts {
                    term(sum, part, small[0], part > first);
                    term(sum, part, small[1], true);
                }
                for part in first..first + parts {
                    term(sum, part, [0, 0], true);
                }
            }
            wgmma::commit();
        };
        // Widths such as 40, 80 and 192 leave the last quarter empty.
        if T.width > 32 && width <= T.width / 4 * 3 {
            apart(
                #[inline(always)]
                || multiply(&mut sums, T.width / 4 * 3),
            );
        } else {
            multiply(&mut sums, T.width);
        }
        Dots(sums)
    }
}

/// A thread's `N` dot products, while the tensor cores work on them.
pub struct Dots<const T: Tiling, const N: usize>([[f32; N]; MOST_SUMS]);

impl<const T: Tiling, const N: usize> Dots<T, N>
where
    [f32; N]: Accumulator,
{
    /// Each is over its share of the channels.
    const SUMS: usize = truncation::sums(T.width) as usize;

    /// Waits for them, but not for the `LATER` products that were started since, and multiplies
    /// them by their columns' units.
    ///
    /// # Safety
    /// `step` holds the operand that they were made from.
    #[inline(always)]
    pub unsafe fn finish<const LATER: u32>(&mut self, step: Place<T>) -> [f32; N] {
        // Reading the units first hides their wait, where there are registers for them.
        let is_early = T.pass == Pass::Forward && T.width < MAX_WIDTH;
        let mut dots = [1.0; N];
        // SAFETY: the caller's promise.
        let read_units = #[inline(always)]
        |dots: &mut [f32; N]| unsafe {
            step.for_each_note::<N>(Note::UNIT, |i, unit| dots[i] = unit)
        };
        if is_early {
            read_units(&mut dots);
        }
        wgmma::wait_for_all_but::<LATER>();
        for index in 0..Self::SUMS {
            self.0[index].pin();
        }
        if !is_early {
            read_units(&mut dots);
        }
        for i in 0..N {
            let mut dot = self.0[0][i];
            for index in 1..Self::SUMS {
                dot += self.0[index][i];
            }
            dots[i] *= dot;
        }
        dots
    }
}

/// A thread's `N` weights for a step's tokens, ready for the tensor cores.
pub struct Weights<const T: Tiling, const N: usize> {
    parts: [Halves<[u32; 4]>; 8],
    /// For each row.
    units: [f32; 2],
}

impl<const T: Tiling, const N: usize> Weights<T, N> {
    /// Each weight takes on its token's size, and each row is scaled by the largest term that it
    /// has in this step. So a token that a row does not see cannot cost it a bit.
    ///
    /// # Safety
    /// `step` holds the operand that is to be summed.
    #[inline(always)]
    pub unsafe fn new(mut weights: [f32; N], step: Place<T>) -> Self {
        let mut bounds = [0.0; 4];
        // SAFETY: the caller's promise.
        unsafe {
            step.for_each_note::<N>(Note::SIZE, |i, size| {
                weights[i] *= size;
                bounds[i % 4] =
                    if i < 4 { weights[i].abs() } else { bounds[i % 4] + weights[i].abs() };
            });
        }
        let magnitudes = [0, 2].map(|i| Magnitude::of(warp::sum_of(bounds[i] + bounds[i + 1], 4)));
        let mut parts = [Halves { high: [0; 4], low: [0; 4] }; 8];
        for pair in 0..N / 2 {
            let factor = magnitudes[row(2 * pair)].factor();
            let Halves { high: [high], low: [low] } =
                fp16::split([[weights[2 * pair], weights[2 * pair + 1]]], factor);
            (parts[pair / 4].high[pair % 4], parts[pair / 4].low[pair % 4]) =
                (pinned(high), pinned(low));
        }
        Self { parts, units: magnitudes.map(|it| it.unit() * truncation::gain(T.step)) }
    }

    /// Adds the step's tokens to `totals`, and calls `meanwhile` while the tensor cores start.
    ///
    /// # Safety
    /// The whole warpgroup calls this, with the step that the weights were made for.
    #[inline(always)]
    pub unsafe fn add_to<R>(
        &self,
        totals: &mut Totals,
        step: Place<T>,
        width: u32,
        meanwhile: impl FnOnce(&mut Totals) -> R,
    ) -> R {
        // SAFETY: the caller's promise.
        unsafe {
            match T.chunk {
                32 => self.add_in_chunks::<16, R>(totals, step, width, meanwhile),
                64 => self.add_in_chunks::<32, R>(totals, step, width, meanwhile),
                _ => self.add_in_chunks::<64, R>(totals, step, width, meanwhile),
            }
        }
    }

    /// Tensor cores truncate as they add. So their sums start from zero at each step, and join the
    /// totals through a rounded operation.
    #[inline(always)]
    unsafe fn add_in_chunks<const SUMS: usize, R>(
        &self,
        totals: &mut Totals,
        step: Place<T>,
        width: u32,
        meanwhile: impl FnOnce(&mut Totals) -> R,
    ) -> R
    where
        [f32; SUMS]: Accumulator,
    {
        let start = #[inline(always)]
        |chunk: u32| {
            let first = Descriptor::new(step.address, octet_bytes(T), CORE_BYTES)
                .offset(chunk * T.chunk / 8 * CORE_BYTES);
            let tokens = |part: usize| {
                Halves::at(first.offset(2 * part as u32 * octet_bytes(T)), octet_bytes(T) / 2)
            };
            let mut sums = [0.0; SUMS];
            wgmma::begin();
            // SAFETY: the caller's promise.
            unsafe {
                for part in 0..N / 8 {
                    let [one, other] = self.parts[part].small_terms(tokens(part));
                    match part {
                        0 => sums.set_from::<true>(one.0, one.1),
                        _ => sums.add_from::<true>(one.0, one.1),
                    }
                    sums.add_from::<true>(other.0, other.1);
                }
                for part in 0..N / 8 {
                    sums.add_from::<true>(self.parts[part].high, tokens(part).high);
                }
            }
            wgmma::commit();
            sums
        };
        let join = #[inline(always)]
        |totals: &mut Totals, chunk: u32, mut sums: [f32; SUMS]| {
            wgmma::wait_for_all_but::<0>();
            sums.pin();
            for i in 0..SUMS {
                let total = &mut totals[chunk as usize * SUMS + i];
                *total = fma(sums[i], self.units[row(i)], *total);
            }
        };
        let sums = start(0);
        let result = meanwhile(totals);
        join(totals, 0, sums);
        for chunk in 1..T.width / T.chunk {
            if chunk * T.chunk < width {
                join(totals, chunk, start(chunk));
            }
        }
        result
    }
}
