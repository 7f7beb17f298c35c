//! The copier: a warpgroup that brings both operands as they are, as far ahead as the ring allows
//! and whichever tile they belong to. It never waits for a copy: each reports to its stage's barrier.

use super::channels::Channels;
use super::copies::Copies;
use super::layout::{Job, ROWS, STAGE};
use super::raw::Raw;
use super::schedule::{Pass, Task, Tasks};
use crate::matmul::Output;
use crate::ptx::{hopper, rolled};
use crate::view::Strided;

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
                |turn, _| copy(job, || tasks.get(turn), &mut channels),
            )
        };
        if !pass.advance(false) {
            return;
        }
    }
}

#[inline(always)]
unsafe fn copy<const COLS: u32>(job: &Job, task: impl Fn() -> Task, channels: &mut Channels<COLS>) {
    let (len, mut p) = (job.slice(task().slice).1, 0);
    while p < len {
        // Fetched again, or all that follows from it would stay in registers.
        let task = task();
        let (a, b, _) = task.operands(job);
        let (raw_a, raw_b) = (Raw::of_a(&a), Raw::of_b::<COLS>(&b));
        // Skewed rows need margins, which the last stage lacks. So does the first, if the operand
        // itself starts inside a quad.
        let has_start = (job.a.first.addr() | job.b.first.addr()).is_multiple_of(16) | (p > 0);
        let end = if raw_a.is_skewed() | raw_b.is_skewed() { len.saturating_sub(3) } else { len };
        let stages = if has_start { (end.saturating_sub(p) / STAGE).max(1) } else { 1 };
        let is_inner = has_start & (p + stages * STAGE + 3 <= len);
        // Across k, the last tile's margins are the rows beside it, if there are no gaps between them.
        let has_margins = |source: &Strided, lines: u32, end: u32| {
            is_inner
                & ((source.col_stride == 1)
                    | (source.col_stride == lines as usize)
                    | (end + 3 <= lines))
        };
        let (Output { rows, cols, .. }, from) = (job.output, (0, p as usize));
        let mut of_a = Copies::<ROWS>::new(
            raw_a,
            a.from(from),
            (rows - task.top, len - p),
            has_margins(&a, rows, task.top + ROWS),
        );
        let mut of_b = Copies::<COLS>::new(
            raw_b,
            b.from(from),
            (cols - task.left, len - p),
            has_margins(&b, cols, task.left + COLS),
        );
        hopper::await_previous_launch_with([of_a.address(), of_b.address()]);
        hopper::release_next_launch();
        rolled(
            stages,
            #[inline(always)]
            |_| {
                let stage = channels.next_raw();
                stage.turn.await_room();
                // SAFETY: the caller's promise, and the stage has room.
                unsafe {
                    of_b.start(stage.b);
                    of_a.start(stage.a);
                }
                stage.turn.signals.full.arrive_after_copies();
            },
        );
        p += stages * STAGE;
    }
}
