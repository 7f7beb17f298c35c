//! The streamer: one warp that keeps the ring full of the steps that each task needs.

use super::channels::{Channels, receive_task, send_step};
use crate::attention::fused::places::Label;
use crate::attention::fused::steps;
use crate::attention::{Job, NOTE_BYTES, Note, Tiling};
use crate::ptx::fresh_thread_id;
use crate::ptx::mbarrier::bulk_copy;
use crate::ptx::warp::{self, LANES};

/// # Safety
/// One whole warp of each block calls this, while the others run.
#[inline(always)]
pub unsafe fn run<const T: Tiling>(job: &Job, mut channels: Channels<T>) {
    let streamed = job.tables.sides(T.pass).1;
    loop {
        let desk = channels.next_desk();
        let Some(task) = receive_task(desk) else { return };
        let send = #[inline(always)]
        |label: Label, next: Option<Label>| {
            for operand in 0..2 {
                let (address, turn) = channels.next_streamed();
                if fresh_thread_id().is_multiple_of(LANES) {
                    match operand {
                        0 => send_step(turn, label, next.is_none()),
                        _ => turn.await_room(),
                    }
                    let (full, bytes) = (turn.signals.full, T.step * T.width * 4);
                    let notes = streamed.note(operand, label.head, label.token / 8 * 8, Note::UNIT);
                    full.arrive_expecting(T.place_bytes());
                    // SAFETY: the multipliers have left the place, and the tables hold whole tiles.
                    unsafe {
                        bulk_copy!(
                            address,
                            streamed.octet(operand, label.head, label.token, T.width),
                            bytes,
                            full
                        );
                        bulk_copy!(address + bytes, notes, T.step * NOTE_BYTES, full);
                    }
                }
                warp::sync();
            }
        };
        // SAFETY: the caller's promise.
        unsafe { steps::for_each::<T>(job, task, T.multipliers, send) };
        desk.leave();
    }
}
