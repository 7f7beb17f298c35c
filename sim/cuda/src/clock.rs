//! What comes before what, across streams.

use std::collections::BTreeMap;

use crate::{Handle, Mark};

/// A moment in every stream at once: all the work that something is known to follow.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<Handle, usize>);

impl Clock {
    /// Whether all the work before `mark` is among it.
    pub fn covers(&self, mark: Mark) -> bool {
        self.0.get(&mark.stream).copied().unwrap_or(0) >= mark.count
    }

    /// Adds the work before `mark`.
    pub fn include(&mut self, mark: Mark) {
        let count = self.0.entry(mark.stream).or_default();
        *count = mark.count.max(*count);
    }

    /// Adds all the work of another.
    pub fn join(&mut self, other: &Self) {
        other.marks().for_each(|mark| self.include(mark));
    }

    /// Its moment in each stream.
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.0.iter().map(|(&stream, &count)| Mark { stream, count })
    }
}
