//! The copier: a warpgroup that brings both operands as they are, as far ahead as the ring allows
//! and whichever tile they belong to. It never waits for a copy: each reports to its stage's barrier.

use super::channels::Channels;
use super::layout::{Job, ROWS, STAGE};
use super::raw::Stream;
use super::schedule::{Pass, Task, Tasks};
use crate::ptx::hopper;

/// # Safety
/// A whole warpgroup calls this, while the splitter and the multipliers run.
#[inline(always)]
pub unsafe fn run<const COLS: u32>(job: &Job, tasks: Tasks) {
    let (mut channels, mut pass) = (Channels::<COLS>::first(), Pass::Tf32);
    loop {
        // SAFETY: the caller's promise.
        unsafe {
            tasks.for_each(
                pass,
                #[inline(always)]
                |_, task| copy(job, task, &mut channels),
            )
        };
        if !pass.advance(false) {
            return;
        }
    }
}

#[inline(always)]
unsafe fn copy<const COLS: u32>(job: &Job, task: Task, channels: &mut Channels<COLS>) {
    let (a, b, len) = task.operands(job);
    let (rows, cols) = (job.output.rows - task.top, COLS.min(job.output.cols - task.left));
    let (mut of_a, mut of_b) = (Stream::<ROWS>::new(&a, rows), Stream::<COLS>::new(&b, cols));
    let is_aligned = Stream::<ROWS>::suits(&a, rows) & Stream::<COLS>::suits(&b, cols);
    // Along k, the stages beside one are its margins. Across k, so are the rows beside it, if there
    // are no gaps between them.
    let has_no_gaps = a.col_stride == 1 || a.col_stride == job.output.rows as usize;
    hopper::await_previous_launch_with([a.first.addr(), b.first.addr()]);
    hopper::release_next_launch();
    let mut p = 0;
    // SAFETY: the caller's promise. A stage is filled only once it has room.
    unsafe {
        while is_aligned && p + STAGE <= len {
            let stage = channels.next_raw();
            stage.turn.await_room();
            of_b.fill(stage.b(job));
            of_a.fill(stage.a(&a));
            stage.turn.signals.full.arrive_after_copies();
            p += STAGE;
        }
        while p < len {
            let (stage, is_inner) = (channels.next_raw(), p > 0 && len - p >= STAGE + 3);
            stage.turn.await_room();
            stage.b(job).fill(b.from((0, p as usize)), (cols, len - p), false);
            stage.a(&a).fill(a.from((0, p as usize)), (rows, len - p), is_inner && has_no_gaps);
            stage.turn.signals.full.arrive_after_copies();
            p += STAGE;
        }
    }
}
