//! The split pass: reads an operand once, and writes its FP16 halves as tiles.
//!
//! A block holds one chunk of one strip in registers while it finds each line's peak. Since a scale
//! covers only a chunk, no block needs another's result, whichever way the operand is stored.

use super::operand::*;
use super::piece::{Piece, Tally, value_of_bit};
use super::scale::{SMALLEST_HELD, SMALLEST_NORMAL, Scale};
use super::share::{OCTETS, Share, Values};
use super::{Halves, fp16, is_fractional};
use crate::ptx::global;
use crate::ptx::shared::{self, Tile};
use core::array::from_fn;
use cuda_std::thread;

/// Does the work of the operand's `block`th block. It has one for each chunk of each strip. It calls
/// `meanwhile` as its loads travel, and nothing earlier may touch global memory.
///
/// # Safety
/// A whole block of [`SPLIT_THREADS`] calls this, once, and `operand` describes live memory.
#[inline(always)]
pub unsafe fn run(operand: Operand, depth: Depth, block: u32, table: Table, meanwhile: impl Fn()) {
    // SAFETY: the caller's promise.
    unsafe {
        if operand.source.col_stride == 1 {
            Share::<true>::new(operand, depth, block).split(table, meanwhile);
        } else {
            Share::<false>::new(operand, depth, block).split(table, meanwhile);
        }
    }
}

/// The block's shared memory, which starts as zeros. Its threads combine their findings there by
/// atomic operations on integers, whose order changes nothing.
#[derive(Clone, Copy)]
pub struct Table(Tile);

impl Table {
    const ROWS: u32 = 7;

    #[inline(always)]
    pub fn declare() -> Self {
        Self(shared::tile!(table[Self::ROWS][STRIP]))
    }

    /// One of a line's four [`Tally::totals`].
    #[inline(always)]
    fn total(self, line: u32, index: usize) -> u32 {
        self.0.at(index as u32, line % STRIP)
    }

    #[inline(always)]
    fn peak(self, line: u32) -> u32 {
        self.0.at(4, line % STRIP)
    }

    /// The place in the chunk of a line's value, if it has just one.
    #[inline(always)]
    fn place(self, line: u32) -> u32 {
        self.0.at(6, line % STRIP)
    }

    /// A place in the list of outliers, which holds the complement of each.
    #[inline(always)]
    fn outlier(self, slot: u32) -> u32 {
        self.0.at(5, slot)
    }

    /// How many tiny values the block has.
    #[inline(always)]
    fn tiny(self) -> u32 {
        self.0.at(5, MAX_OUTLIERS)
    }
}

impl<const ALONG_K: bool> Share<ALONG_K> {
    #[inline(always)]
    unsafe fn split(&self, table: Table, meanwhile: impl Fn()) {
        let (panel, id) = (self.panel(), thread::thread_idx_x());
        // SAFETY: each cell of the table has one writer or is changed atomically, and is read after
        // a barrier. Every entry of the tables in scratch has one thread.
        unsafe {
            let values = self.read();
            meanwhile();
            if id < Table::ROWS * STRIP {
                shared::store!(table.0.at(0, id), 0_u32);
            }
            thread::sync_threads();
            let peak = values.iter().fold(0.0, |peak, value| value.abs().max(peak));
            shared::reduce!("max", table.peak(self.line), peak);
            thread::sync_threads();

            let scale = Scale::for_peak(shared::load!(table.peak(self.line)));
            let mut tally = self.write_halves(&panel, &values, scale);
            let (smallest, mut tiny) = (smallest(&values), 0);
            if scale.apply(smallest) < SMALLEST_HELD {
                let non_zero =
                    |bit| u32::from(values[value_of_bit(bit) as usize].abs() > 0.0) << bit;
                tiny = (0..u32::BITS).map(non_zero).sum::<u32>() & !tally.held;
                if are_exact(&values, smallest, scale) {
                    // The tally has taken each as 2⁻¹⁵, which keeps the guard's bound.
                    tally.held |= core::mem::take(&mut tiny);
                }
                self.list(table, tiny);
            }
            if (tally.held | tiny).count_ones() == 1 {
                for_each_place(tally.held | tiny, |index, i| {
                    shared::reduce!("max", table.place(self.line), self.p(index, i));
                });
            }
            // The smallest value is the likeliest to be fractional.
            let totals = tally.totals(tiny, smallest);
            for index in 0..totals.len() {
                shared::reduce!("add", table.total(self.line, index), totals[index]);
            }
            thread::sync_threads();

            let count: u32 = shared::load!(table.tiny());
            let is_listed = count <= MAX_OUTLIERS;
            if is_listed {
                for_each_place(tiny, |index, i| {
                    let high = self.halves(&panel, index).wrapping_add(2 * i as usize);
                    global::store_u16!(high, 0_u16);
                    global::store_u16!(high.wrapping_add(LOW_OFFSET as usize), 0_u16);
                });
            }
            // Two warps write what the block has found.
            let strip = self.line % PANEL / STRIP;
            if id < STRIP {
                let totals = from_fn(|index| shared::load!(table.total(id, index)));
                let piece = Piece::new(
                    shared::load!(table.peak(id)),
                    totals,
                    (self.len(), shared::load!(table.place(id))),
                    is_listed,
                );
                global::store4!(panel.piece(self.chunk, strip * STRIP + id), piece.to_words());
            } else if id < STRIP + MAX_OUTLIERS {
                write_sorted(
                    table,
                    id - STRIP,
                    is_listed,
                    panel.outliers(self.chunk, strip).cast(),
                );
            }
        }
    }

    /// Counts this thread's `tiny` values, and lists them if there is room.
    #[inline(always)]
    unsafe fn list(&self, table: Table, tiny: u32) {
        // SAFETY: the caller's promise, and the count hands each slot to one thread.
        unsafe {
            let mut slot = shared::fetch_add!(table.tiny(), tiny.count_ones());
            if slot + tiny.count_ones() <= MAX_OUTLIERS {
                for_each_place(tiny, |index, i| {
                    shared::store!(
                        table.outlier(slot),
                        !Outlier::new(self.line % PANEL, self.p(index, i)).0
                    );
                    slot += 1;
                });
            }
        }
    }

    /// Where the `index`th octet's high halves go.
    #[inline(always)]
    fn halves(&self, panel: &Panel, index: u32) -> *mut u8 {
        panel.halves(self.stage(index), self.line % PANEL, self.octet(index).1)
    }

    #[inline(always)]
    unsafe fn write_halves(&self, panel: &Panel, values: &Values, scale: Scale) -> Tally {
        let mut tally = Tally::default();
        for index in 0..OCTETS {
            let pairs = values[index * OCTET as usize..].as_chunks::<2>().0;
            let Halves { high, low } = fp16::split::<4>(from_fn(|i| pairs[i]), scale.apply(1.0));
            if self.has_stage(index as u32) {
                let to = self.halves(panel, index as u32);
                // SAFETY: the stage exists, and each aligned octet has one thread.
                unsafe {
                    global::store4!(to, high);
                    global::store4!(to.wrapping_add(LOW_OFFSET as usize), low);
                }
                for i in 0..4 {
                    tally.add(4 * index + i, high[i], low[i]);
                }
            }
        }
        tally
    }
}

/// The smallest magnitude that is not zero, or NaN if there is none.
#[inline(always)]
fn smallest(values: &Values) -> f32 {
    // Doubling drops the sign, and taking 1 away makes zero the largest of all.
    let ranks = values.iter().map(|value| (value.to_bits() << 1).wrapping_sub(1));
    f32::from_bits((ranks.fold(f32::NAN.to_bits() << 1, u32::min) >> 1) + 1)
}

/// Whether high halves alone hold the `values` that would be tiny, as they do small counts among large.
#[inline(always)]
fn are_exact(values: &Values, smallest: f32, scale: Scale) -> bool {
    let steps = scale.apply(1.0) / SMALLEST_NORMAL;
    // The smallest rules out most other data at once.
    (smallest * steps >= 1.0) & !is_fractional(smallest * steps)
        && !values.iter().fold(false, |is, value| is | is_fractional(value * steps))
}

/// Writes the outlier in `slot` to its place in `list`. They were found in no fixed order, and are
/// sorted so that the same call always adds them in the same one.
#[inline(always)]
unsafe fn write_sorted(table: Table, slot: u32, is_listed: bool, list: *mut u32) {
    // SAFETY: the caller's promise, and distinct slots have distinct ranks.
    unsafe {
        let read = |slot| -> (u32, u32) { (shared::load!(table.outlier(slot)), slot) };
        let mine = read(slot);
        let rank = (0..MAX_OUTLIERS).filter(|&other| read(other) > mine).count();
        global::store!(list.wrapping_add(rank), if is_listed { !mine.0 } else { Outlier::NONE.0 });
    }
}

/// Calls `visit` with the octet, and the place in it, of each of a thread's values in `bits`.
#[inline(always)]
fn for_each_place(mut bits: u32, mut visit: impl FnMut(u32, u32)) {
    while bits != 0 {
        let value = value_of_bit(bits.trailing_zeros());
        visit(value / OCTET, value % OCTET);
        bits &= bits - 1;
    }
}
