//! A block takes one task, and splits each step itself. Other blocks fill the waits.

use super::places::{Label, Place, Step};
use super::products::Own;
use super::rows::Rows;
use super::{Sums, steps};
use crate::attention::split::{Balance, Head, Octet, Wanted};
use crate::attention::{Job, NOTE_BYTES, OCTET, Pass, Sight, TILE, Tiling};
use crate::ptx::hopper::{self, WARPGROUP};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fresh_thread_id, global, mbarrier, pinned, rolled, shared};
use cuda_std::thread;

/// In a multiplier.
const WARPS: u32 = WARPGROUP / LANES;
/// Octets of a tile that each of its multiplier's warps splits.
const OWN_OCTETS: u32 = TILE / OCTET / WARPS;

/// The block has a warpgroup for each seat, up to the tiling's multipliers.
///
/// # Safety
/// As for the entries.
#[inline(always)]
pub unsafe fn run<const T: Tiling, const N: usize, const CHANNELS: usize, S: Sums<T, N>>(
    job: &Job,
    section: u32,
) {
    let warp = warp::read_lane(thread::thread_idx_x() / LANES, 0);
    let (seats, seat) = match T.multipliers {
        1 => (1, 0),
        _ => (thread::block_dim_x() / WARPGROUP, warp / WARPS),
    };
    let (owns_keys, label) = (T.pass.owns_keys(), shared::dynamic());
    let Some(task) = steps::task::<T>(job, seats * TILE, section, thread::block_idx_x()) else {
        return;
    };
    let places = [0, 1]
        .map(|place| Place { address: shared::dynamic() + T.place_offset(place), turn: None });
    let tile = shared::dynamic() + T.own_offset(seat);
    let wanted = |is_own: bool| Wanted {
        reads_second: !is_own || T.pass != Pass::Forward,
        writes_second: !is_own || T.pass.own_operands() == 2,
        is_backward: T.pass != Pass::Forward,
        follows_queries: owns_keys,
    };
    let octet = |first: u32, tokens: u32, octet: u32| Octet {
        halves: first + octet * OCTET * T.width * 4,
        notes: first + tokens * T.width * 4 + octet * OCTET * NOTE_BYTES,
    };
    let own_head = Head { is_keys: owns_keys, sequence: task.sequence, index: task.head };
    let streamed = |index| Head { is_keys: !owns_keys, sequence: pinned(task.sequence), index };
    hopper::await_previous_launch();
    hopper::release_next_launch();

    // SAFETY: the caller's promise. Barriers part each place's writing from its reading.
    unsafe {
        prefetch::<T>(job, own_head, task.first, seats * TILE);
        if !owns_keys {
            prefetch::<T>(job, streamed(task.key_head), 0, T.step);
        }
        let factors = shared::dynamic() + T.own_offset(seats) + warp * T.width * 4;
        let balance = Balance::of(job, task.sequence, task.key_head, factors, T.width);
        if thread::thread_idx_x() == 0 {
            shared::store4!(label, task.to_words().map(f32::from_bits));
        }
        let split_own = #[inline(always)]
        |index| {
            let index = warp % WARPS * OWN_OCTETS + index;
            let to = [0, 1].map(|operand| octet(tile + operand * T.tile_bytes(), TILE, index));
            own_head.split::<CHANNELS>(
                job,
                task.first + seat * TILE + index * OCTET,
                wanted(true),
                balance,
                to,
            );
        };
        rolled(OWN_OCTETS, split_own);
        thread::sync_threads();
        let own = Own::new(job, tile, label, seat);
        let mut sums = S::new(job, &own.rows(), &own);

        let add = #[inline(always)]
        |label: Label, next: Option<Label>| {
            if let Some(next) = next {
                prefetch::<T>(job, streamed(next.head), next.token, T.step);
            }
            let mut index = warp::read_lane(fresh_thread_id() / LANES, 0);
            while index < T.step / OCTET {
                let to = places.map(|place| octet(place.address, T.step, index));
                streamed(label.head).split::<CHANNELS>(
                    job,
                    label.token + index * OCTET,
                    wanted(false),
                    balance,
                    to,
                );
                index += seats * WARPS;
            }
            mbarrier::yield_to_copies();
            thread::sync_threads();
            let step = Step::new(places, label, seat);
            if step.sight != Sight::HIDDEN {
                sums.add(job, &own, &step);
            }
            if pinned(next.is_some().into()) != 0 {
                thread::sync_threads();
            }
        };
        steps::for_each::<T>(job, task, seats, add);
        let rows = Rows { balance, ..own.rows() };
        if rows.has_any(job) {
            sums.write(job, &rows);
        }
    }
}

/// Has L2 fetch some tokens of both operands, if they lie in quads.
#[inline(always)]
fn prefetch<const T: Tiling>(job: &Job, head: Head, first: u32, tokens: u32) {
    let (id, (operands, index), shape) =
        (fresh_thread_id(), head.operands(job), &job.problem.shape);
    let end = (first + tokens).min(if head.is_keys { shape.keys } else { shape.queries });
    for operand in 0..2 {
        let (tensor, width) = (operands[operand], [shape.width, shape.value_width][operand]);
        if first + id < end && job.tables.is_in_quads != 0 && tensor.is_present() {
            let address = tensor.token(head.sequence, index, first + id);
            for line in 0..T.width / 32 {
                global::prefetch(address + u64::from(4 * (32 * line).min(width - 1)));
            }
        }
    }
}
