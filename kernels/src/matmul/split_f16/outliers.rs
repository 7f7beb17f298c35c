//! Adds the products of the values that the split pass left out of the halves.
//!
//! With Ã and B̃ for the operands less their outliers, a finished tile holds Ã·B̃, and
//! A·B = Ã·B̃ + (A − Ã)·B + Ã·(B − B̃).

use super::layout::*;
use super::strip::Strip;
use super::task::Task;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, fresh_thread_id, global};
use core::{array::from_fn, ops::Range};

/// A task's, in A and in B.
pub struct Outliers([List; 2]);

impl Outliers {
    /// Starts to fetch them.
    ///
    /// # Safety
    /// The split pass has ended.
    #[inline(always)]
    pub unsafe fn of(job: &Job, task: &Task, may_have_any: bool) -> Self {
        let mut chunks = job.depth.slice(task.slice);
        chunks.end = if may_have_any { chunks.end } else { 0 };
        // SAFETY: the caller's promise.
        Self([task.a, task.b].map(|panel| unsafe { List::open(&panel, chunks.clone()) }))
    }

    /// # Safety
    /// As for [`Strip::finish`]. It ends with a barrier.
    #[inline(always)]
    pub unsafe fn add_to<const COLS: u32>(self, strip: &Strip<COLS>) {
        let (Self([of_a, of_b]), &Strip { task, top, .. }) = (self, strip);
        // SAFETY: the caller's promise, and an outlier lies inside its operand.
        unsafe {
            let in_strip = |line: u32| line.wrapping_sub(top) < STRIP;
            of_a.for_each(in_strip, |line, p| {
                let add = |sum, [a, b]: [f32; 2]| fma(a, b, sum);
                strip.revise(true, (line - top, p), strip.operands(true, 0), add);
            });
            let in_tile = |line| line / COLS == task.left % PANEL / COLS;
            of_b.for_each(in_tile, |line, p| {
                let (chunk, within) = ((p / CHUNK as usize) as u32, (p % CHUNK as usize) as u32);
                let left_out: [u32; 4] = global::load4!(task.a.outliers(chunk, top / STRIP));
                let own = Outlier::new(top + fresh_thread_id() % LANES, within).0;
                let is_left_out = left_out.iter().fold(false, |is, &it| is | (it == own));
                let add = |sum, [b, a]: [f32; 2]| fma(if is_left_out { 0.0 } else { a }, b, sum);
                strip.revise(false, (line % COLS, p), strip.operands(false, 0), add);
            });
        }
    }
}

/// A panel's outliers in some chunks. A warp reads 32 strips' lists at a time.
struct List {
    panel: Panel,
    chunks: Range<u32>,
    /// This lane's list. The first is fetched while the tile is still being multiplied.
    mine: [u32; MAX_OUTLIERS as usize],
}

impl List {
    /// # Safety
    /// The split pass has ended, and the chunks exist.
    #[inline(always)]
    unsafe fn open(panel: &Panel, chunks: Range<u32>) -> Self {
        let mut list = Self { panel: *panel, chunks, mine: [0; _] };
        list.fetch();
        list
    }

    #[inline(always)]
    fn fetch(&mut self) {
        let lane = fresh_thread_id() % LANES;
        let chunk = self.chunks.start + lane / STRIPS;
        self.mine = [Outlier::NONE.0; _];
        if chunk < self.chunks.end {
            // SAFETY: the promise of `open`.
            self.mine = unsafe { global::load4!(self.panel.outliers(chunk, lane % STRIPS)) };
        }
    }

    /// Has the whole warp visit each outlier in a wanted line, with a barrier after each. `visit`
    /// gets its line, and its place along the whole of k.
    #[inline(always)]
    fn for_each(mut self, wanted: impl Fn(u32) -> bool, visit: impl Fn(u32, usize)) {
        while !self.chunks.is_empty() {
            // Each round takes the head of every list.
            while warp::any(Outlier(self.mine[0]) != Outlier::NONE) {
                let head = Outlier(self.mine[0]);
                let mut lanes = warp::ballot(head != Outlier::NONE && wanted(head.line()));
                while lanes != 0 {
                    let outlier = Outlier(warp::read_lane(head.0, lanes.trailing_zeros()));
                    let chunk = self.chunks.start + lanes.trailing_zeros() / STRIPS;
                    visit(outlier.line(), chunk as usize * CHUNK as usize + outlier.p() as usize);
                    warp::sync();
                    lanes &= lanes - 1;
                }
                self.mine = from_fn(|i| self.mine.get(i + 1).copied().unwrap_or(Outlier::NONE.0));
            }
            self.chunks.start += LANES / STRIPS;
            self.fetch();
        }
    }
}
