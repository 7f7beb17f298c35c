//! Which pair of a query and a key each lane has.

use super::{ROWS, THREADS};
use crate::attention::softmax::HIDDEN;
use crate::attention::{Dropout, Job, Pass, Problem, REPAIR_ROWS, Tensor};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, global, pinned};
use core::ops::Range;
use cuda_std::thread;

/// Streamed tokens that a warp takes at a turn.
pub const COLUMNS: u32 = LANES / ROWS;
pub const WARPS: u32 = THREADS / LANES;

#[inline(always)]
pub fn lane() -> u32 {
    fresh_thread_id() % LANES
}

#[inline(always)]
pub fn warp_index() -> u32 {
    warp::read_lane(fresh_thread_id() / LANES, 0)
}

/// A block's rows.
#[derive(Clone, Copy)]
pub struct Quad {
    pub owns_keys: bool,
    sequence: u32,
    key_head: u32,
    first: u32,
    /// A bit for each row that is to be written.
    pub wanted: u32,
}

/// Calls `visit` with each quad of this block, and which of its `copies` that is.
///
/// # Safety
/// The whole block calls this. If the launch repairs, the fused pass has ended.
#[inline(always)]
pub unsafe fn for_each_quad(job: &Job, pass: Pass, copies: u32, mut visit: impl FnMut(Quad, u32)) {
    const IN_ENTRY: u32 = REPAIR_ROWS / ROWS;
    let (shape, side, owns_keys) = (&job.problem.shape, job.tables.sides(pass).0, pass.owns_keys());
    let rows = if owns_keys { shape.keys } else { job.tables.group * shape.queries };
    let (in_head, repairs) = (rows.div_ceil(ROWS), side.repairs != 0);
    // SAFETY: the caller's promise.
    let listed: u32 = unsafe { global::load_or_zero!(side.repairs, repairs) };
    let count = if repairs { listed * IN_ENTRY } else { job.tables.keys.heads * in_head * copies };
    let mut item = thread::block_idx_x();
    while item < count {
        let (key_head, first, wanted, copy) = if repairs {
            // SAFETY: the entry is listed.
            let [key_head, first, wanted, of_pass]: [u32; 4] =
                unsafe { global::load4!(side.repairs + 16 * u64::from(item / IN_ENTRY + 1)) };
            let skipped = item % IN_ENTRY * ROWS;
            (
                key_head,
                first + skipped,
                (wanted >> skipped) % (1 << ROWS),
                u32::from(of_pass == Pass::Values as u32),
            )
        } else {
            let (first, rest) = (item % in_head * ROWS, item / in_head);
            (rest / copies, first, (1 << ROWS.min(rows - first)) - 1, rest % copies)
        };
        if wanted != 0 {
            let [key_head, first, wanted, copy] =
                [key_head, first, wanted, copy].map(|it| warp::read_lane(it, 0));
            let (sequence, key_head) = (key_head / shape.key_heads, key_head % shape.key_heads);
            visit(Quad { owns_keys, sequence, key_head, first, wanted }, copy);
        }
        item += thread::grid_dim_x();
    }
}

/// A query and a key, whose heads are numbered within their sequence.
#[derive(Clone, Copy)]
pub struct Pair {
    sequence: u32,
    head: u32,
    pub query: u32,
    key_head: u32,
    pub key: u32,
}

/// A warp's turn at the stream.
pub struct Turn {
    /// Its first token, with this lane's row.
    pub first: Pair,
    /// How many tokens it has.
    pub len: u32,
    /// This lane's.
    pub pair: Pair,
    pub is_real: bool,
    /// What is added to its score.
    pub bias: f32,
}

impl Quad {
    #[inline(always)]
    pub fn wants(&self, row: u32) -> bool {
        self.wanted >> row & 1 != 0
    }

    /// A row, with the first token of the other side. A wanted row stands in for any other.
    #[inline(always)]
    pub fn row(&self, job: &Job, row: u32) -> Pair {
        let row = self.first + if self.wants(row) { row } else { self.wanted.trailing_zeros() };
        let (queries, first_head) = (job.problem.shape.queries, self.key_head * job.tables.group);
        let (head, query, key) = if self.owns_keys {
            (first_head, 0, row)
        } else {
            (first_head + row / queries, row % queries, 0)
        };
        Pair { sequence: self.sequence, head, query, key_head: self.key_head, key }
    }

    /// Calls `visit` with each of this warp's turns at `tokens`, in each streamed head.
    ///
    /// # Safety
    /// The problem's addresses are valid.
    #[inline(always)]
    pub unsafe fn for_each_turn(
        &self,
        job: &Job,
        tokens: Range<u32>,
        mut visit: impl FnMut(&Turn),
    ) {
        let (problem, row) = (&job.problem, self.row(job, lane() / COLUMNS));
        let (mask, values) = (&problem.mask, &problem.mask.values);
        let (start, mut member) = (tokens.start + warp_index() * COLUMNS, 0);
        let mut token = start;
        while token < tokens.end && member < if self.owns_keys { job.tables.group } else { 1 } {
            let with = |token| {
                // What follows from the row is cheaper to work out again than to keep.
                let row = Pair { head: pinned(row.head), sequence: pinned(row.sequence), ..row };
                match self.owns_keys {
                    true => Pair { head: row.head + member, query: token, ..row },
                    false => Pair { key: token, ..row },
                }
            };
            let (len, column) = (COLUMNS.min(tokens.end - token), lane() % COLUMNS);
            let (pair, is_real) =
                (with(token + column.min(len - 1)), self.wants(lane() / COLUMNS) && column < len);
            let is_in_reach = is_real && pair.key < problem.reach(false, pair.query).end;
            let [bias] = match values.is_present() {
                // SAFETY: the caller's promise.
                true => unsafe { mask.read(|_| (pair.among_scores(values), is_in_reach)) },
                false => [if is_in_reach { 0.0 } else { HIDDEN }],
            };
            visit(&Turn { first: with(token), len, pair, is_real, bias });
            token += WARPS * COLUMNS;
            if token >= tokens.end {
                (token, member) = (start, member + 1);
            }
        }
    }
}

impl Turn {
    #[inline(always)]
    pub fn is_seen(&self) -> bool {
        self.bias != HIDDEN
    }
}

impl Pair {
    #[inline(always)]
    pub fn query_in(&self, tensor: &Tensor) -> u64 {
        tensor.token(self.sequence, self.head, self.query)
    }

    #[inline(always)]
    pub fn key_in(&self, tensor: &Tensor) -> u64 {
        tensor.token(self.sequence, self.key_head, self.key)
    }

    /// One or the other.
    #[inline(always)]
    pub fn token_in(&self, tensor: &Tensor, is_key: bool) -> u64 {
        if is_key { self.key_in(tensor) } else { self.query_in(tensor) }
    }

    #[inline(always)]
    pub fn among_scores(&self, tensor: &Tensor) -> u64 {
        tensor.channel(self.query_in(tensor), self.key)
    }

    #[inline(always)]
    pub fn with_key(self, key: u32) -> Self {
        Self { key, ..self }
    }

    /// The query's head, numbered across the batch.
    #[inline(always)]
    pub fn query_head(&self, problem: &Problem) -> u32 {
        self.sequence * problem.shape.heads + self.head
    }

    /// What dropout multiplies its weight by.
    ///
    /// # Safety
    /// The problem's addresses are valid.
    #[inline(always)]
    pub unsafe fn gain(&self, Job { problem, tables }: &Job) -> f32 {
        let dropout = &problem.dropout;
        if dropout.seed == 0 {
            return 1.0;
        }
        // SAFETY: the caller's promise.
        let seed = unsafe { problem.seed() };
        let of_query = Dropout::die(
            seed,
            false,
            tables.queries.first_head as u32 + self.query_head(problem),
            self.query,
        );
        let key_head =
            tables.keys.first_head as u32 + self.sequence * problem.shape.key_heads + self.key_head;
        let of_key = Dropout::die(seed, true, key_head, self.key);
        if dropout.keeps(of_query, of_key) { dropout.gain } else { 0.0 }
    }
}
