//! From the caller's floats to halves and notes. A warp splits an octet of tokens by itself.

mod balance;
mod token;

pub use balance::Balance;

use super::softmax::share;
use super::{Dropout, Job, Note, Tensor, truncation};
use crate::ptx::warp::LANES;
use crate::ptx::{fresh_thread_id, global, shared};
use token::{SHARERS, Token};

/// A head of queries or of keys.
#[derive(Clone, Copy)]
pub struct Head {
    pub is_keys: bool,
    pub sequence: u32,
    /// Numbered across the batch.
    pub index: u32,
}

/// What a split writes.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// Whether the second operand is read and judged.
    pub reads_second: bool,
    /// Whether it is written too.
    pub writes_second: bool,
    pub is_backward: bool,
    /// Whether the pass for `q` has already noted each query's delta and top slope in scratch.
    pub follows_queries: bool,
}

/// A place in global or in shared memory.
pub trait Address: Copy {
    fn plus(self, bytes: u32) -> Self;

    /// # Safety
    /// So many words, one or two, may be written here.
    unsafe fn store<const N: usize>(self, words: [u32; N]);
}

impl Address for u64 {
    #[inline(always)]
    fn plus(self, bytes: u32) -> Self {
        self + Self::from(bytes)
    }

    #[inline(always)]
    unsafe fn store<const N: usize>(self, words: [u32; N]) {
        // SAFETY: the caller's promise.
        unsafe {
            match words[..] {
                [x, y] => global::store2!(self, [x, y]),
                _ => global::store!(self, words[0]),
            }
        }
    }
}

impl Address for u32 {
    #[inline(always)]
    fn plus(self, bytes: u32) -> Self {
        self + bytes
    }

    #[inline(always)]
    unsafe fn store<const N: usize>(self, words: [u32; N]) {
        // SAFETY: the caller's promise.
        unsafe {
            match words[..] {
                [x, y] => shared::store2!(self, [x, y].map(f32::from_bits)),
                _ => shared::store!(self, words[0]),
            }
        }
    }
}

/// Where an octet of one operand goes.
#[derive(Clone, Copy)]
pub struct Octet<A> {
    pub halves: A,
    pub notes: A,
}

impl<A: Address> Octet<A> {
    /// The sharers of a token each write one of its notes.
    #[inline(always)]
    unsafe fn write_notes(self, notes: [f32; 4]) {
        let lane = fresh_thread_id() % LANES;
        let note = (1..4)
            .fold(notes[0], |note, i| if lane % SHARERS == i as u32 { notes[i] } else { note });
        // SAFETY: the caller's promise.
        unsafe {
            self.notes.plus(Note::nth(lane % SHARERS).of(lane / SHARERS)).store([note.to_bits()])
        }
    }
}

impl Head {
    /// Its tensors, and its number within its sequence.
    #[inline(always)]
    pub fn operands(self, Job { problem, tables }: &Job) -> ([Tensor; 2], u32) {
        let (side, operands) = match self.is_keys {
            true => (tables.keys, [problem.k, problem.v]),
            false => (tables.queries, [problem.q, problem.gradients.out]),
        };
        (operands, self.index - self.sequence * side.sequence_heads)
    }

    /// Splits the octet that starts at token `first`, padded to 4 · `N` channels.
    ///
    /// # Safety
    /// A whole warp calls this. The job's addresses are valid, and so are those `to` write to.
    #[inline(always)]
    pub unsafe fn split<const N: usize>(
        self,
        job: &Job,
        first: u32,
        wanted: Wanted,
        balance: Balance,
        to: [Octet<impl Address>; 2],
    ) {
        let (Job { problem, tables }, Self { is_keys, sequence, index }) = (job, self);
        let (shape, side) = (&problem.shape, if is_keys { tables.keys } else { tables.queries });
        let (token, (operands, head)) =
            (first + fresh_thread_id() % LANES / SHARERS, self.operands(job));
        let gain = |width| truncation::gain(width / truncation::sums(4 * N as u32));
        let (is_real, has_statistics) = (token < side.tokens, wanted.is_backward && !is_keys);
        // SAFETY: the caller's promise. Only real tokens are read.
        unsafe {
            if first >= side.tokens {
                for operand in 0..2 {
                    if operand == 0 || wanted.writes_second {
                        Token::<N>::write_zeros(to[operand].halves);
                        to[operand].write_notes([0.0; 4]);
                    }
                }
                return;
            }
            let reads_out = wanted.reads_second && has_statistics && !wanted.follows_queries;
            let (mut peak, mut sum, mut delta, mut top_slope) = (0.0, 1.0, 0.0, 0.0);
            // All loads start before the first is needed.
            let mut read = #[inline(always)]
            |is_in_quads| {
                let read = #[inline(always)]
                |tensor: &Tensor, is_wanted: bool, width| match is_wanted {
                    true => Token::<N>::read(
                        tensor,
                        tensor.token(sequence, head, token),
                        is_real,
                        width,
                        is_in_quads,
                    ),
                    false => Token([0.0; N]),
                };
                let (a, b) = (
                    read(&operands[0], true, shape.width),
                    read(&operands[1], wanted.reads_second, shape.value_width),
                );
                let out = read(&problem.out, reads_out, shape.value_width);
                if has_statistics {
                    if wanted.follows_queries {
                        [delta, top_slope] = [Note::DELTA, Note::TOP_SLOPE].map(|note| {
                            global::load_or_zero!(side.note(1, index, token, note), is_real)
                        });
                    }
                    [peak, sum] = problem
                        .read_statistics(problem.statistics.token(sequence, head, token), is_real);
                }
                if reads_out {
                    delta = b.dot(&out);
                }
                (a, b)
            };
            let mut is_held = true;
            let (mut a, b) = if tables.is_in_quads != 0 { read(true) } else { read(false) };
            if wanted.reads_second {
                let is_summed = is_keys != wanted.is_backward;
                let magnitude = b.fit(shape.value_width, is_summed, side.tokens);
                let magnitude = magnitude.filter(|_| (delta + peak + sum).is_finite());
                is_held = magnitude.is_some();
                if !is_held {
                    (delta, peak, sum) = (0.0, 0.0, 1.0);
                }
                if wanted.writes_second {
                    let [unit, size] = b.write(to[1].halves, magnitude);
                    let last = if wanted.follows_queries { top_slope } else { sum };
                    to[1].write_notes([
                        unit * gain(shape.value_width),
                        size * share(sum),
                        delta,
                        last,
                    ]);
                }
            }
            if !is_keys {
                a.multiply(problem.scale);
            }
            balance.apply(&mut a, is_keys);
            let magnitude = a.fit(shape.width, wanted.is_backward, side.tokens).filter(|_| is_held);
            let [unit, size] = a.write(to[0].halves, magnitude);
            let unit = if magnitude.is_some() { unit * gain(shape.width) } else { f32::NAN };
            let die = match problem.dropout.seed {
                0 => 0,
                _ => Dropout::die(problem.seed(), is_keys, side.first_head as u32 + index, token),
            };
            to[0].write_notes([unit, size * share(sum), f32::from_bits(die), peak]);
        }
    }
}
