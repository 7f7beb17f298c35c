//! What a launch has overwritten, page by page, so that it can start again.

use super::Memory;
use crate::lanes::{Lanes, Row, each, first, lanes_where};

const PAGE_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct Undo {
    /// By page.
    is_saved: Vec<bool>,
    /// Each page's first offset, and its contents unless nothing had been written to it.
    pages: Vec<(usize, Option<Memory>)>,
}

impl Undo {
    /// Saves the pages that a request is about to write.
    #[inline(always)]
    pub fn save(&mut self, memory: &Memory, offsets: &Row, lanes: Lanes) {
        let page = |lane: usize| offsets[lane] / PAGE_BYTES as u32;
        let elsewhere = lanes & lanes_where(|lane| page(lane) != page(first(lanes)));
        for page in each(elsewhere | 1 << first(lanes)).map(|lane| page(lane) as usize) {
            if self.is_saved.get(page) != Some(&true) {
                self.save_page(memory, page);
            }
        }
    }

    #[cold]
    fn save_page(&mut self, memory: &Memory, page: usize) {
        if self.is_saved.is_empty() {
            self.is_saved = vec![false; memory.bytes.len().div_ceil(PAGE_BYTES)];
        }
        self.is_saved[page] = true;
        let range = page * PAGE_BYTES..memory.bytes.len().min((page + 1) * PAGE_BYTES);
        let is_blank = memory.is_blank(range.clone());
        self.pages.push((range.start, (!is_blank).then(|| memory.part(range))));
    }

    pub fn restore(self, memory: &mut Memory) {
        for (start, saved) in self.pages {
            let saved = saved.unwrap_or_else(|| {
                let mut blank = Memory::default();
                blank.reset(PAGE_BYTES.min(memory.bytes.len() - start));
                blank
            });
            memory.paste(start, &saved);
        }
    }
}
