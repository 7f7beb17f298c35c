//! The first launch. Each warp, by itself, sorts a tile of the mask or splits a run of tokens
//! into scratch.

mod sights;

use super::split::{Balance, Head, Octet, Wanted};
use super::{Job, MAX_WIDTH, Note, OCTET, PASSES, PREPARE_THREADS};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{global, hopper, launch_bounds, rolled, shared};
use cuda_std::{kernel, thread};

const WARPS: u32 = PREPARE_THREADS / LANES;

macro_rules! entries {
    ($($entry:ident: $width:literal, $blocks:literal;)*) => {$(
        launch_bounds!($entry, threads = PREPARE_THREADS, blocks = $blocks);

        /// The first warps each take a tile of the mask, and the others `run` tokens.
        ///
        /// # Safety
        /// The job's addresses are valid, and `run` is zero or a multiple of 8 that divides 64.
        #[kernel]
        pub unsafe fn $entry(job: Job, run: u32) {
            // SAFETY: the caller's promise.
            unsafe { prepare::<{ $width / 4 }>(&job, run) }
        }
    )*};
}

entries! {
    attention_prepare_32: 32, 6;
    attention_prepare_64: 64, 4;
    attention_prepare_128: 128, 3;
    attention_prepare_256: 256, 2;
}

/// A lane holds `N` channels of a token.
#[inline(always)]
unsafe fn prepare<const N: usize>(job: &Job, run: u32) {
    let (lane, warp) =
        (thread::thread_idx_x() % LANES, warp::read_lane(thread::thread_idx_x() / LANES, 0));
    let factors = shared::tile!(factors[WARPS][MAX_WIDTH]).at(warp, 0);
    let (item, sights) = (thread::block_idx_x() * WARPS + warp, job.tables.sight_count);
    hopper::await_previous_launch();
    hopper::release_next_launch();
    // SAFETY: the caller's promise. Each entry of each table has one warp.
    unsafe {
        if item == 0 && lane < PASSES {
            global::store!(job.tables.tickets + u64::from(4 * lane), 0_u32);
            global::store_if!(job.tables.queries.repairs, 0_u32, lane == 0);
            global::store_if!(job.tables.keys.repairs, 0_u32, lane == 0);
        }
        if item < sights {
            sights::sort(job, item);
        } else if run != 0
            && let Some(run) = Run::new(job, item - sights, run)
        {
            run.split::<N>(job, factors);
        }
    }
}

/// Neighbouring tokens of one head.
struct Run {
    is_keys: bool,
    head: u32,
    key_head: u32,
    first: u32,
    len: u32,
}

impl Run {
    /// The last heads come first, so that the first are still in L2 for the next launch.
    #[inline(always)]
    fn new(job: &Job, index: u32, len: u32) -> Option<Self> {
        let (tables, group) = (&job.tables, job.tables.group);
        let (of_keys, of_queries) = (tables.keys.padded / len, tables.queries.padded / len);
        let in_group = of_keys + group * of_queries;
        let key_head = (tables.keys.heads - 1).checked_sub(index / in_group)?;
        let (is_keys, head, run) = match (index % in_group).checked_sub(of_keys) {
            None => (true, key_head, index % in_group),
            Some(run) => (false, key_head * group + run / of_queries, run % of_queries),
        };
        Some(Self { is_keys, head, key_head, first: run * len, len })
    }

    #[inline(always)]
    unsafe fn split<const N: usize>(&self, job: &Job, factors: u32) {
        let (tables, is_keys, is_backward) = (&job.tables, self.is_keys, job.problem.is_backward());
        let (side, width) = (if is_keys { tables.keys } else { tables.queries }, 4 * N as u32);
        let head = Head {
            is_keys,
            sequence: self.key_head / job.problem.shape.key_heads,
            index: self.head,
        };
        let has_second = is_keys || is_backward;
        let wanted = Wanted {
            reads_second: has_second,
            writes_second: has_second,
            is_backward,
            follows_queries: false,
        };
        // SAFETY: the caller's promise.
        unsafe {
            let balance = Balance::of(job, head.sequence, self.key_head, factors, width);
            if is_keys && is_backward && self.first == 0 {
                balance.publish(tables.balance_of(self.key_head, width), width);
            }
            let split = #[inline(always)]
            |octet| {
                let first = self.first + octet * OCTET;
                let to = [0, 1].map(|operand| Octet {
                    halves: side.octet(operand, self.head, first, width),
                    notes: side.note(operand, self.head, first / OCTET * OCTET, Note::UNIT),
                });
                head.split::<N>(job, first, wanted, balance, to);
            };
            rolled(self.len / OCTET, split);
        }
    }
}
