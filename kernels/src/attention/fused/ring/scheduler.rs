//! The scheduler: one thread that takes tasks, tells the streamer, and copies in their own tiles.

use super::channels::{Channels, send_task};
use crate::attention::fused::steps;
use crate::attention::{Job, NOTE_BYTES, Note, TILE, Tiling};
use crate::ptx::mbarrier::bulk_copy;
use crate::ptx::{global, pinned, rolled};
use cuda_std::thread;

/// # Safety
/// One thread of each block calls this, while the others run.
#[inline(always)]
pub unsafe fn run<const T: Tiling>(job: &Job, section: u32, mut channels: Channels<T>) {
    let (own, mut ticket) = (job.tables.sides(T.pass).0, thread::block_idx_x());
    // SAFETY: the caller's promise. A place is written once its readers have left it, the tables
    // hold whole tiles, and `prepare` cleared the counter.
    unsafe {
        loop {
            let task = steps::task::<T>(job, T.multipliers * TILE, section, ticket);
            let (desk, (first_tile, turn)) = (channels.next_desk(), channels.next_own());
            send_task(desk, task);
            desk.signals.full.arrive();
            send_task(turn, task);
            let full = turn.signals.full;
            let Some(task) = task else { return full.arrive() };
            let seats = ((own.padded - task.first) / TILE).min(T.multipliers);
            full.arrive_expecting(seats * T.seat_bytes());
            rolled(seats, |seat| {
                for operand in 0..T.pass.own_operands() as usize {
                    let to = first_tile + seat * T.seat_bytes() + operand as u32 * T.tile_bytes();
                    let (first, bytes) = (task.first + seat * TILE, TILE * T.width * 4);
                    bulk_copy!(to, own.octet(operand, task.head, first, T.width), bytes, full);
                    if T.holds_own_notes() {
                        let notes = own.note(operand, task.head, first / 8 * 8, Note::UNIT);
                        bulk_copy!(to + bytes, notes, TILE * NOTE_BYTES, full);
                    }
                }
            });
            // Where tasks differ in length, the next must go to whichever block is free first.
            if job.problem.mask.is_causal != 0 {
                desk.signals.empty.wait(desk.parity);
            }
            let tickets = job.tables.tickets + u64::from(pinned(4 * T.pass as u32));
            ticket = thread::grid_dim_x() + global::fetch_add!(tickets, 1_u32);
        }
    }
}
