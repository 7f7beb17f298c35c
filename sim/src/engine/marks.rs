//! The marks that [doubtful](super::doubt) values carry, kept beside registers and memory.

use std::ops::Range;

use crate::lanes::{Lanes, Row, each, has, row};
use crate::program::flow::Register;
use crate::program::{Value, rows};

/// A set of doubts. Past 31, some share a bit, and the use of one confirms the others.
pub(super) type Marks = u32;

/// The mark of a value that [nothing has set](super::unset), and that is no doubt yet.
pub(super) const UNSET: Marks = 1 << 31;

/// The marks on a warp's registers.
#[derive(Default)]
pub(super) struct RegisterMarks(Vec<Row>);

impl RegisterMarks {
    pub fn get(&self, register: Register) -> Row {
        self.0.get(register as usize).copied().unwrap_or_default()
    }

    pub fn of_value(&self, value: Value) -> Row {
        either(self.get(value.low), self.get(value.high))
    }

    pub fn of_all(&self, registers: impl Iterator<Item = Register>) -> Row {
        registers.fold([0; 32], |all, register| either(all, self.get(register)))
    }

    pub fn set(&mut self, register: Register, lanes: Lanes, new: Row) {
        let at = register as usize;
        if register >= rows::RESERVED && (at < self.0.len() || new != [0; 32]) {
            self.0.resize(self.0.len().max(at + 1), [0; 32]);
            self.0[at] = row(|lane| if has(lanes, lane) { new[lane] } else { self.0[at][lane] });
        }
    }
}

/// The marks on each byte of shared or local memory. Global memory has none.
#[derive(Default)]
pub(super) struct ByteMarks(Vec<Marks>);

impl ByteMarks {
    pub fn get(&self, bytes: Range<usize>) -> Marks {
        // Padding follows a value, so only the first byte says whether a word is unset.
        let mut marks = self.0.iter().take(bytes.end).skip(bytes.start);
        let first = marks.next().copied().unwrap_or(0);
        marks.fold(first, |all, marks| all | marks & !UNSET)
    }

    pub fn set(&mut self, bytes: Range<usize>, marks: Marks) {
        if marks != 0 || bytes.start < self.0.len() {
            self.0.resize(self.0.len().max(bytes.end), 0);
            self.0[bytes].fill(marks);
        }
    }
}

pub(super) fn either(a: Row, b: Row) -> Row {
    row(|lane| a[lane] | b[lane])
}

pub(super) fn union(marks: &Row, lanes: Lanes) -> Marks {
    each(lanes).fold(0, |all, lane| all | marks[lane])
}
