//! Copying a struct copies its padding, which nothing need have written.

use std::ops::Range;

use super::request::Target;
use super::turn::Turn;
use crate::footprint::{PADDING_REACH, is_padding};
use crate::lanes::{Lanes, Row, each};
use crate::memory::Memory;
use crate::program::Op;

/// Whether the unwritten bytes of a word look like padding, and lie beside a value in it or are
/// only stored again.
fn is_excused(memory: &Memory, word: Range<usize>, is_only_stored: bool) -> bool {
    if !is_only_stored && memory.is_blank(word.clone()) {
        return false;
    }
    let start = word.start.saturating_sub(PADDING_REACH) / 16 * 16;
    let holes = memory.holes(start..memory.bytes.len().min(word.end + PADDING_REACH));
    let holes = Vec::from_iter(holes.into_iter().map(|it| it.start as u64..it.end as u64));
    let (from, to) = ((word.start - start) as u64, (word.end - start) as u64);
    (0..holes.len())
        .all(|at| holes[at].end <= from || to <= holes[at].start || is_padding(&holes, at))
}

impl Turn<'_, '_> {
    /// Takes from the `holes` in each word of a load the lanes that only move padding.
    #[cold]
    pub fn excuse_padding(
        &mut self,
        target: Target,
        offsets: &Row,
        width: u32,
        holes: &mut [Lanes; 4],
    ) {
        let program = self.run.program;
        let Op::Load(load) = &program.code[self.pc].op else { return };
        let memory = match target {
            Target::Global(at) => &self.run.global.buffers[at].memory,
            Target::Shared(rank) => &self.cluster.shared[rank].memory,
            Target::Local => return,
        };
        for (word, lanes) in holes.iter_mut().enumerate().filter(|(_, lanes)| **lanes != 0) {
            let value = load.values[4 * word / load.element_bytes as usize];
            let is_only_stored =
                width == load.width() && !program.is_computed_with[value.low as usize];
            for lane in each(*lanes) {
                let start = offsets[lane] as usize + 4 * word;
                let bytes = start..start + width.min(4) as usize;
                *lanes &= !(u32::from(is_excused(memory, bytes, is_only_stored)) << lane);
            }
        }
    }
}
