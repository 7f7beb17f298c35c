//! A block stays on its multiprocessor and takes task after task, from what `prepare` wrote:
//!
//! ```text
//! scheduler --(a task's own tiles)----------------> multipliers
//!     `--(the task)--> streamer --(a ring of steps)--^
//! ```
//!
//! The multipliers only follow the labels on what they get, and never wait for global memory.

mod channels;
mod scheduler;
mod streamer;

use super::Sums;
use super::places::Step;
use super::products::Own;
use crate::attention::{Job, Sight, Tiling};
use crate::ptx::hopper::{self, WARPGROUP};
use crate::ptx::warp::{self, LANES};
use channels::Channels;
use cuda_std::thread;

/// Registers that a thread of the first warpgroup keeps, and that one of a multiplier then gets.
const fn registers(tiling: Tiling) -> (u32, u32) {
    let all = 65_536 / (tiling.threads() * tiling.blocks) / 8 * 8 * (tiling.multipliers + 1);
    let multiplier = (all - 32) / tiling.multipliers / 8 * 8;
    (all - multiplier * tiling.multipliers, multiplier)
}

/// # Safety
/// As for the entries.
#[inline(always)]
pub unsafe fn run<const T: Tiling, const N: usize, S: Sums<T, N>>(job: &Job, section: u32) {
    // Reading it from lane 0 tells ptxas that the whole warp agrees.
    let warpgroup = warp::read_lane(thread::thread_idx_x() / WARPGROUP, 0);
    // SAFETY: the caller's promise. Each warpgroup takes one branch as a whole.
    unsafe {
        let channels = Channels::<T>::open();
        hopper::await_previous_launch();
        hopper::release_next_launch();
        if warpgroup == 0 {
            match const { registers(T) } {
                (_, 256..) => {}
                (40, _) => hopper::shrink_registers::<40>(),
                _ => hopper::shrink_registers::<32>(),
            }
            if warp::agreed(thread::thread_idx_x() < LANES) {
                streamer::run(job, channels);
            } else if thread::thread_idx_x() == LANES {
                scheduler::run(job, section, channels);
            }
        } else {
            match const { registers(T).1 } {
                160 => hopper::grow_registers::<160>(),
                232 => hopper::grow_registers::<232>(),
                _ => {}
            }
            multiply::<T, N, S>(job, channels, warpgroup - 1);
        }
    }
}

#[inline(always)]
unsafe fn multiply<const T: Tiling, const N: usize, S: Sums<T, N>>(
    job: &Job,
    mut channels: Channels<T>,
    mut seat: u32,
) {
    // SAFETY: the caller's promise. A buffer is read between its two signals.
    unsafe {
        loop {
            let (first_tile, turn) = channels.next_own();
            if channels::receive_task(turn).is_none() {
                return;
            }
            let own =
                Own::new(job, first_tile + seat * T.seat_bytes(), channels::label(turn), seat);
            let mut sums = S::new(job, &own.rows(), &own);
            loop {
                let places = [channels.next_streamed(), channels.next_streamed()];
                let (label, is_last) = channels::receive_step(places[0].1);
                let step = Step::new(places.map(Channels::place), label, seat);
                if step.sight == Sight::HIDDEN {
                    step.first.leave();
                    step.second.await_contents();
                    step.second.leave();
                } else {
                    sums.add(job, &own, &step);
                }
                if is_last {
                    break;
                }
            }
            let rows = own.rows();
            turn.leave();
            if rows.has_any(job) {
                sums.write(job, &rows);
            }
            // Without this, ptxas takes the lanes to have parted for good.
            warp::sync();
            // With a change of seats, one that was empty can start the next task early.
            if T.own_places > 1 {
                seat = if seat == 0 { T.multipliers - 1 } else { seat - 1 };
            }
        }
    }
}
