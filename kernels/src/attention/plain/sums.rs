//! The sums over a turn's pairs, for which a warp's lanes spread across the channels, and the shared
//! memory in which the block's warps put their parts together.

use super::pairs::{COLUMNS, Quad, Turn, WARPS, lane, warp_index};
use super::{ROWS, THREADS};
use crate::attention::{Job, MAX_WIDTH, Tensor};
use crate::ptx::shared::{self, Tile};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, fresh_thread_id, global, rolled};
use core::array::from_fn;
use cuda_std::thread;

/// Channels that a lane reads of each token before it uses any.
const READS: usize = 2;
/// Channels that a warp then has.
const ROUND: u32 = READS as u32 * LANES;

const _: () = assert!(WARPS == COLUMNS && THREADS == MAX_WIDTH);

/// An operand of the streamed side.
#[derive(Clone, Copy)]
pub struct Streamed<'a> {
    pub tensor: &'a Tensor,
    pub is_keys: bool,
    pub width: u32,
}

impl Streamed<'_> {
    /// This lane's channels in a round, for each token of the turn, padded with zeros.
    #[inline(always)]
    unsafe fn read(&self, turn: &Turn, round: u32) -> [[f32; READS]; COLUMNS as usize] {
        let mut values = [[0.0; READS]; COLUMNS as usize];
        for i in 0..READS {
            let channel = round * ROUND + i as u32 * LANES + lane();
            let len = if channel < self.width { turn.len } else { 0 };
            let mut address =
                self.tensor.channel(turn.first.token_in(self.tensor, self.is_keys), channel);
            for j in 0..COLUMNS {
                // SAFETY: the caller's promise, for a real token and channel.
                values[j as usize][i] = unsafe { global::load_or_zero!(address, j < len) };
                global::advance(&mut address, self.tensor.strides[2]);
            }
        }
        values
    }
}

/// The `value` of each row's first lane.
#[inline(always)]
fn of_each_row(value: f32) -> [f32; ROWS as usize] {
    from_fn(|r| f32::from_bits(warp::read_lane(value.to_bits(), r as u32 * COLUMNS)))
}

/// A block's shared memory. The whole block calls each method, and the whole warp `dot`.
#[derive(Clone, Copy)]
pub struct Room {
    /// `[operand][row]`.
    own: Tile,
    /// `[warp][row]`.
    totals: Tile,
    /// `[row][warp]`, in pairs.
    values: Tile,
    /// `[warp][pair]`.
    weights: Tile,
}

impl Room {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            own: shared::tile!(own[2 * ROWS][MAX_WIDTH]),
            totals: shared::tile!(totals[WARPS * ROWS][MAX_WIDTH]),
            values: shared::tile!(values[ROWS][2 * WARPS]),
            weights: shared::tile!(weights[WARPS][LANES]),
        }
    }

    /// Brings in the quad's tokens of each operand, and clears the totals.
    ///
    /// # Safety
    /// The operands are of the quad's side, and have these widths.
    #[inline(always)]
    pub unsafe fn open<const N: usize>(
        self,
        job: &Job,
        quad: &Quad,
        operands: [(&Tensor, u32); N],
    ) {
        let channel = fresh_thread_id();
        // SAFETY: the caller's promise. Barriers part each cell's writing from its reading.
        unsafe {
            rolled(ROWS, |r| {
                for operand in 0..N {
                    let (tensor, width) = operands[operand];
                    let address =
                        tensor.channel(quad.row(job, r).token_in(tensor, quad.owns_keys), channel);
                    let value: f32 = global::load_or_zero!(address, channel < width);
                    shared::store!(self.own.at(operand as u32 * ROWS + r, channel), value);
                }
                for warp in 0..WARPS {
                    shared::store!(self.totals.at(warp * ROWS + r, channel), 0.0_f32);
                }
            });
        }
        thread::sync_threads();
    }

    /// The dot product of each lane's own token of an operand with its streamed one.
    ///
    /// # Safety
    /// The room is open, and the problem's addresses are valid.
    #[inline(always)]
    pub unsafe fn dot(self, operand: u32, streamed: Streamed, turn: &Turn) -> f32 {
        let mut sums = [0.0; LANES as usize];
        rolled(
            streamed.width.div_ceil(ROUND),
            #[inline(always)]
            // SAFETY: the caller's promise.
            |round| unsafe {
                let values = streamed.read(turn, round);
                for r in 0..ROWS {
                    for i in 0..READS {
                        let channel = round * ROUND + i as u32 * LANES + lane();
                        let own = shared::load!(self.own.at(operand * ROWS + r, channel));
                        for j in 0..COLUMNS as usize {
                            let pair = (r * COLUMNS) as usize + j;
                            sums[pair] = fma(own, values[j][i], sums[pair]);
                        }
                    }
                }
            },
        );
        // At each level a lane hands on half of its sums, until it has the whole of its own.
        for level in 0..LANES.ilog2() {
            let half = (LANES >> 1 >> level) as usize;
            let is_upper = lane() & half as u32 != 0;
            for i in 0..LANES as usize / 2 {
                if i < half {
                    let (kept, given) = if is_upper {
                        (sums[i + half], sums[i])
                    } else {
                        (sums[i], sums[i + half])
                    };
                    sums[i] = kept + f32::from_bits(warp::exchange(given.to_bits(), half as u32));
                }
            }
        }
        sums[0]
    }

    /// Multiplies the warp's totals by each row's `fade`, and adds each lane's token times its
    /// `weight`. A token that a row does not see may hold anything.
    ///
    /// # Safety
    /// As for [`Self::dot`].
    #[inline(always)]
    pub unsafe fn add(self, streamed: Streamed, turn: &Turn, weight: f32, fade: f32) {
        let (seen, fades, first_row) =
            (warp::ballot(turn.is_seen()), of_each_row(fade), warp_index() * ROWS);
        let weights = self.weights.at(first_row / ROWS, 0);
        warp::sync();
        // SAFETY: the row is this warp's, and its barriers part the writing from the reading.
        unsafe { shared::store!(weights + 4 * lane(), weight) };
        warp::sync();
        rolled(
            streamed.width.div_ceil(ROUND),
            #[inline(always)]
            // SAFETY: the caller's promise, and each cell is this lane's alone.
            |round| unsafe {
                let (values, seen) = (streamed.read(turn, round), crate::ptx::pinned(seen));
                for r in 0..ROWS {
                    let mut sums = [0.0; READS];
                    let quads: [[f32; 4]; 2] = from_fn(|quad| {
                        shared::load4!(weights + 4 * (r * COLUMNS + 4 * quad as u32))
                    });
                    for j in 0..COLUMNS as usize {
                        let pair = (r * COLUMNS) as usize + j;
                        let is_seen = seen >> pair & 1 != 0;
                        sums = from_fn(|i| {
                            if is_seen {
                                fma(quads[j / 4][j % 4], values[j][i], sums[i])
                            } else {
                                sums[i]
                            }
                        });
                    }
                    for i in 0..READS {
                        let cell = self
                            .totals
                            .at(first_row + r, round * ROUND + i as u32 * LANES + lane());
                        let total = fma(shared::load!(cell), fades[r as usize], sums[i]);
                        shared::store!(cell, total);
                    }
                }
            },
        );
    }

    /// Each row's lanes give the same two values, and each gets those of the warp that has its
    /// column's number.
    #[inline(always)]
    pub fn swap(self, values: [f32; 2]) -> [f32; 2] {
        let (row, column, warp) = (lane() / COLUMNS, lane() % COLUMNS, warp_index());
        // SAFETY: each cell has one writer, and barriers part its writing from its reading.
        unsafe {
            if column == 0 {
                shared::store2!(self.values.at(row, 2 * warp), values);
            }
            thread::sync_threads();
            shared::load2!(self.values.at(row, 2 * column))
        }
    }

    /// Gives `write` each wanted row, and this thread's channel of the sum of the warps' totals.
    /// Each lane gives the factor for its row in the warp that has its column's number.
    #[inline(always)]
    pub fn close(self, quad: &Quad, factor: f32, mut write: impl FnMut(u32, u32, f32)) {
        let channel = fresh_thread_id();
        thread::sync_threads();
        rolled(ROWS, |r| {
            let sum = (0..WARPS).fold(0.0, |sum, warp| {
                let factor = f32::from_bits(warp::read_lane(factor.to_bits(), r * COLUMNS + warp));
                // SAFETY: barriers part each cell's writing from its reading.
                fma(unsafe { shared::load!(self.totals.at(warp * ROWS + r, channel)) }, factor, sum)
            });
            if quad.wants(r) {
                write(r, channel, sum);
            }
        });
        thread::sync_threads();
    }
}
