//! A thread's share of copying one operand into shared memory, stage after stage.
//!
//! It takes the same quad of every few runs. A quad at a run's end brings floats from beyond it,
//! which go unused, and lines that do not exist are left as they were.

use super::Part;
use crate::ptx::{async_copy, global, pinned, rolled};

/// Copies that a thread starts together, since ptxas pads the first of them.
const BATCH: u32 = 4;

pub struct Copier {
    /// An address in its first quad of the next stage,
    from: u64,
    /// and where that goes in the first stage.
    to: u32,
    /// It has nothing to copy from a stage with no more values of k than this.
    skipped: i32,
    /// The runs from its first on, if they go along k.
    runs: i32,
    /// The tile lies near the operand's start or end.
    is_near_bounds: bool,
}

impl Copier {
    /// For thread `id`, of a tile with so many `lines`, whose first value goes from `first` to `to`.
    #[inline(always)]
    pub fn new(part: &Part, id: u32, lines: u32, first: usize, to: u32) -> Self {
        let (run, quad) = part.quads.divide(id);
        let (place, runs) = (4 * quad as i32 - part.margin as i32, lines as i32 - run as i32);
        let (line, p) =
            if part.is_along_k != 0 { (run as i32, place) } else { (place, run as i32) };
        let has_work = (run < part.sweep) & (line < lines as i32);
        Self {
            from: (first + run as usize * part.source_stride + 16 * quad as usize) as u64,
            to: pinned(to + run * part.stride + 16 * quad),
            skipped: pinned(if has_work { p } else { 1 << 30 } as u32) as i32,
            runs: pinned(runs as u32) as i32,
            is_near_bounds: (first & !15 < part.bounds[0]) | (first + part.reach > part.bounds[1]),
        }
    }

    /// An aligned address that cannot be known before all else is.
    #[inline(always)]
    pub fn address(&self) -> usize {
        self.from as usize
    }

    /// Starts to copy the next `len` values of k into the stage at byte offset `stage`.
    ///
    /// # Safety
    /// Those values exist, and no thread still reads the stage.
    #[inline(always)]
    pub unsafe fn start(&mut self, part: &Part, stage: u32, len: i32) {
        let Part { source_stride, stride, sweep, .. } = *part;
        let (mut from, mut to) = (self.from, self.to + stage);
        global::advance(&mut self.from, part.advance as i64);
        if len <= self.skipped {
            return;
        }
        let mut runs = if part.is_along_k != 0 { self.runs } else { len - self.skipped };
        let [first, end] = part.bounds.map(|address| address as u64);
        let may_stray = self.is_near_bounds && {
            let last = from + (runs - 1) as u64 * source_stride as u64;
            (from & !15 < first) | (last | 15 >= end)
        };
        let mut next = |runs: &mut i32| {
            let copy = (from & !15, to & !15, *runs > 0);
            global::advance(&mut from, part.jump as i64);
            (to, *runs) = (to + sweep * stride, *runs - sweep as i32);
            copy
        };
        // SAFETY: the caller's promise. Quads of different runs do not meet in shared memory, and
        // one that may cross the operand's bounds is copied by floats.
        unsafe {
            if may_stray {
                while runs > 0 {
                    let (from, to, _) = next(&mut runs);
                    rolled(4, |i| {
                        let from = from + u64::from(4 * i);
                        async_copy::start!(
                            to + 4 * i,
                            from,
                            u32::from((first..end).contains(&from))
                        );
                    });
                }
                return;
            }
            macro_rules! copy_quads {
                ($cache:literal) => {
                    while runs > 0 {
                        for _ in 0..BATCH {
                            let (from, to, exists) = next(&mut runs);
                            async_copy::start4_if!($cache, to, from, exists);
                        }
                    }
                };
            }
            if part.skips_l1 != 0 { copy_quads!("cg") } else { copy_quads!("ca") }
        }
    }
}
