//! The stamps kept for a range of memory.

use std::ops::Range;

use super::Stamp;
use crate::program::Strength;

const PAGE_BITS: u32 = 12;
const MOST_RUNS: usize = 96;
const PAGE_BYTES: usize = 1 << PAGE_BITS;

#[derive(Default)]
pub(crate) struct Shadow {
    pages: Vec<Page>,
}

/// A cell covers as many bytes as the narrowest access that the page has seen.
#[derive(Default)]
struct Page {
    cell_bits: u32,
    /// The last plain write to each cell. It grows to reach the furthest cell touched.
    writes: Vec<Stamp>,
    /// Two of the reads and atomics since then: the latest, and the one least likely to be ordered
    /// with it. It grows only when there is one.
    others: Vec<[Stamp; 2]>,
    /// Until anything else reaches the page, coalesced requests that cannot race are only listed.
    runs: Vec<Run>,
    /// Each 32 bytes that they reach.
    reached: u128,
}

/// The plain accesses of 32 lanes, side by side.
#[derive(Clone, Copy)]
struct Run {
    start: u16,
    end: u16,
    /// That of lane 0.
    stamp: Stamp,
}

impl Shadow {
    pub fn clear(&mut self) {
        for page in &mut self.pages {
            page.writes.clear();
            page.others.clear();
        }
    }

    /// Records a plain request whose lanes lie side by side, if no other thread has been there.
    #[inline(always)]
    pub fn take_run(&mut self, offset: u32, width: u32, stamp: Stamp) -> bool {
        let page = self.page(offset);
        let start = offset as usize % PAGE_BYTES;
        let (start, end) = (start as u16, (start + 32 * width as usize) as u16);
        let is_rival = |it: &Run| {
            (it.start < end) & (start < it.end)
                && ((it.start, it.end) != (start, end) || it.stamp.distance(stamp) != 0)
        };
        if !page.writes.is_empty() || usize::from(end) > PAGE_BYTES {
            return false;
        }
        let reach = u128::MAX >> (128 - (end.div_ceil(32) - start / 32)) << (start / 32);
        let fits = page.runs.len() < MOST_RUNS
            && (page.reached & reach == 0 || !page.runs.iter().any(is_rival));
        if fits {
            page.reached |= reach;
            page.runs.reserve(32_usize.saturating_sub(page.runs.len()));
            page.runs.push(Run { start, end, stamp });
        }
        fits
    }

    /// Records an access that is known not to race. All before `barrier` precede it.
    pub fn replay(&mut self, offset: u32, width: u32, stamp: Stamp, barrier: u32) {
        let precedes = |it: Stamp| it.time < barrier.max(1) || it.distance(stamp) == 0;
        self.access(offset, width, stamp, precedes, |_| {});
    }

    /// Spells out the runs of the page that holds `offset`.
    #[cold]
    #[inline(never)]
    fn expand(&mut self, offset: u32) {
        for Run { start, end, stamp } in std::mem::take(&mut self.page(offset).runs) {
            let (start, width) = (
                (offset >> PAGE_BITS << PAGE_BITS) + u32::from(start),
                u32::from(end - start) / 32,
            );
            (0..32).for_each(|lane| {
                self.replay(start + lane * width, width, stamp.of_lane(lane as usize), 0)
            });
        }
    }

    #[inline(always)]
    fn page(&mut self, offset: u32) -> &mut Page {
        let number = (offset >> PAGE_BITS) as usize;
        if number >= self.pages.len() {
            self.pages.resize_with(number + 1, Page::default);
        }
        &mut self.pages[number]
    }

    /// Records an aligned access of 1 to 16 bytes, and calls `rival` with each earlier one that
    /// conflicts with it and does not precede it.
    #[inline(always)]
    pub fn access(
        &mut self,
        offset: u32,
        width: u32,
        stamp: Stamp,
        precedes: impl Fn(Stamp) -> bool + Copy,
        mut rival: impl FnMut(Stamp),
    ) {
        let (page, cells) = self.cells(offset, width);
        let is_plain = stamp.strength() == Strength::Plain;
        let is_plain_write = stamp.writes() && is_plain;
        if !is_plain_write && page.others.len() < cells.end {
            page.others.resize(page.writes.len(), Default::default());
        }
        for cell in cells {
            let write = &mut page.writes[cell];
            if !precedes(*write) {
                rival(*write);
            }
            if is_plain_write {
                *write = stamp;
            }
            let Some(others) = page.others.get_mut(cell) else { continue };
            let [latest, mut kept] = *others;
            // A strong read comes after the writes whose result it saw, with or without a fence.
            if latest.observes() && is_plain && kept.writes() && precedes(latest) {
                kept = latest;
            }
            for other in [latest, kept] {
                if other.conflicts_with(stamp) && !precedes(other) {
                    rival(other);
                }
            }
            *others = if is_plain_write {
                Default::default()
            } else if outranks(latest, kept, stamp, precedes) {
                [stamp, latest]
            } else {
                [stamp, kept]
            };
        }
    }

    /// The last plain write to the byte at `offset`.
    pub fn last_write(&self, offset: u32) -> Option<Stamp> {
        let page = self.pages.get((offset >> PAGE_BITS) as usize)?;
        let write = page.writes.get((offset as usize % PAGE_BYTES) >> page.cell_bits)?;
        Some(*write).filter(|write| write.time != 0)
    }

    /// Gives the pending accesses that `done` made to these bytes its time.
    pub fn settle(&mut self, offset: u32, width: u32, done: Stamp) {
        let (page, cells) = self.cells(offset, width);
        let stamps = match page.others.get_mut(cells.clone()) {
            Some(others) if !done.writes() || done.strength() != Strength::Plain => {
                others.as_flattened_mut()
            }
            _ => &mut page.writes[cells],
        };
        for stamp in stamps {
            if *stamp == done.at(Stamp::PENDING) {
                stamp.time = done.time;
            }
        }
    }

    #[inline(always)]
    fn cells(&mut self, offset: u32, width: u32) -> (&mut Page, Range<usize>) {
        if !self.page(offset).runs.is_empty() {
            self.expand(offset);
        }
        let page = &mut self.pages[(offset >> PAGE_BITS) as usize];
        if page.writes.is_empty() || width >> page.cell_bits == 0 {
            page.refine(width.trailing_zeros());
        }
        let start = (offset as usize % PAGE_BYTES) >> page.cell_bits;
        let cells = start..start + (width >> page.cell_bits) as usize;
        if page.writes.len() < cells.end {
            page.writes.resize(cells.end.next_power_of_two(), Stamp::default());
        }
        (page, cells)
    }
}

/// Whether `latest` is a better witness than `kept` of a race with whatever follows `new`.
#[inline(always)]
fn outranks(latest: Stamp, kept: Stamp, new: Stamp, precedes: impl Fn(Stamp) -> bool) -> bool {
    let weight = |stamp: Stamp| 2 * stamp.distance(new) + u32::from(stamp.writes());
    !precedes(latest) && (weight(latest) >= weight(kept) || precedes(kept))
}

impl Page {
    #[cold]
    fn refine(&mut self, cell_bits: u32) {
        fn repeated<T: Copy>(cells: &[T], times: usize) -> Vec<T> {
            (0..cells.len() * times).map(|cell| cells[cell / times]).collect()
        }
        if !self.writes.is_empty() {
            let times = 1 << (self.cell_bits - cell_bits);
            self.writes = repeated(&self.writes, times);
            self.others = repeated(&self.others, times);
        }
        self.cell_bits = cell_bits;
    }
}
