//! Streams and events: work in queues, and moments in them.

use std::collections::{BTreeMap, VecDeque};

use crate::Handle;
use crate::code::{NOT_READY, Result};

/// Every stream's work. It runs nothing: the caller takes work out when it chooses to do it.
pub struct Streams<Work> {
    /// A stream's queue outlives the stream.
    queues: BTreeMap<Handle, Queue<Work>>,
    /// What each capturing stream has been given in place of running it.
    pub captures: BTreeMap<Handle, Vec<Work>>,
}

struct Queue<Work> {
    context: Handle,
    waiting: VecDeque<Work>,
    done: usize,
}

/// The moment when a stream has done this many pieces of work. An event holds one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Mark {
    pub(crate) stream: Handle,
    pub(crate) count: usize,
}

impl Mark {
    /// The moment after one more piece of work.
    pub fn next(self) -> Self {
        Self { count: self.count + 1, ..self }
    }
}

impl<Work> Default for Streams<Work> {
    fn default() -> Self {
        Self { queues: BTreeMap::new(), captures: BTreeMap::new() }
    }
}

impl<Work> Streams<Work> {
    /// Adds work to a stream of `context`, or to its capture.
    pub fn enqueue(&mut self, context: Handle, stream: Handle, work: Work) {
        if let Some(graph) = self.captures.get_mut(&stream) {
            return graph.push(work);
        }
        let empty = Queue { context, waiting: VecDeque::new(), done: 0 };
        let queue = self.queues.entry(stream).or_insert(empty);
        queue.context = context;
        queue.waiting.push_back(work);
    }

    /// The end of what `stream` has been given so far.
    pub fn mark(&self, stream: Handle) -> Mark {
        let count = self.queues.get(&stream).map_or(0, |queue| queue.done + queue.waiting.len());
        Mark { stream, count }
    }

    /// Succeeds if all work before the mark has been taken.
    pub fn poll(&self, Mark { stream, count }: Mark) -> Result {
        let done = self.queues.get(&stream).map_or(0, |queue| queue.done);
        if done >= count { Ok(()) } else { Err(NOT_READY) }
    }

    /// Takes the next piece of work before `mark`.
    pub fn take_before(&mut self, mark: Mark) -> Option<Work> {
        self.take_if(mark, |_| true)
    }

    /// The same, if it passes a test.
    pub fn take_if(&mut self, mark: Mark, test: impl FnOnce(&Work) -> bool) -> Option<Work> {
        let queue = self.queues.get_mut(&mark.stream)?;
        let work = queue.waiting.pop_front_if(|work| queue.done < mark.count && test(work))?;
        queue.done += 1;
        Some(work)
    }

    /// The streams that `context` has given work to.
    pub fn of_context(&self, context: Handle) -> Vec<Handle> {
        let streams = self.queues.iter().filter(|(_, queue)| queue.context == context);
        streams.map(|(stream, _)| *stream).collect()
    }

    /// Forgets a stream's work, done or not.
    pub fn forget(&mut self, stream: Handle) {
        self.queues.remove(&stream);
    }
}
