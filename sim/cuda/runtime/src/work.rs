//! What a stream can be given.

use std::rc::Rc;

use cuda::{Clock, Handle, Mark};
use explain::program::Step;

use crate::lines::Site;

pub(crate) struct Work {
    pub action: Action,
    pub origin: Rc<Origin>,
}

/// Who gave a piece of work, and where it stands in the order.
pub(crate) struct Origin {
    /// As in "the launch of `add`".
    pub what: String,
    pub site: Site,
    pub stream: u64,
    /// Its position among the report's operations.
    pub operation: usize,
    /// Its own end.
    pub mark: Mark,
    /// That, and all that it follows.
    pub clock: Clock,
}

/// Work that a graph holds.
#[derive(Clone)]
pub(crate) struct Node {
    pub step: Step,
    pub what: String,
    pub site: Site,
    pub action: Action,
    /// The positions of the nodes that it follows.
    pub after: Vec<usize>,
}

#[derive(Clone)]
pub(crate) enum Action {
    Copy {
        to: Rows,
        from: Source,
    },
    Set {
        to: Rows,
        byte: u8,
    },
    Launch {
        module: Rc<sim::Module>,
        launch: sim::Launch,
    },
    /// A function, and its three arguments.
    CallBack([u64; 4]),
    Record(Handle),
    Allocate(u64),
    Free(u64),
}

#[derive(Clone)]
pub(crate) enum Source {
    Rows(Rows),
    /// The host's ordinary memory, which is read when the call is made.
    Staged(Vec<u8>),
}

/// A rectangle of memory, at one of the program's addresses.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub start: u64,
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
}

impl Rows {
    pub fn one(start: u64, width: u64) -> Self {
        Self { start, pitch: width, width, height: 1 }
    }

    pub fn bytes(self) -> u64 {
        self.width.saturating_mul(self.height)
    }

    /// From its first byte to its last.
    pub fn span(self) -> u64 {
        self.pitch.saturating_mul(self.height - 1).saturating_add(self.width)
    }

    pub fn starts(self) -> impl Iterator<Item = u64> {
        (0..self.height).map(move |row| self.start.wrapping_add(row.wrapping_mul(self.pitch)))
    }
}
