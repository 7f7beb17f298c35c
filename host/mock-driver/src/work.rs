//! Queued work. It is put off until something waits for it, so a missing wait gives a wrong result.

use crate::state::*;
use std::collections::VecDeque;
use std::sync::Arc;

#[derive(Clone)]
pub enum Work {
    Upload { from: usize, to: u64, bytes: usize },
    Download { from: u64, to: usize, bytes: usize },
    Launch(Arc<sim::Module>, sim::Launch),
    Free(u64),
    After(Mark),
}

/// A stream's work, which outlives the stream.
#[derive(Default)]
pub struct Queue {
    context: Handle,
    waiting: VecDeque<Work>,
    done: usize,
}

/// The moment when a stream has done this many pieces of work.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    stream: Handle,
    count: usize,
}

/// A graph that is being built, whose nodes count from 1.
#[derive(Default)]
pub struct Draft {
    nodes: Vec<Work>,
    edges: Vec<(usize, usize)>,
}

impl Draft {
    pub fn add(&mut self, work: Work) -> usize {
        self.nodes.push(work);
        self.nodes.len()
    }

    pub fn link(&mut self, from: usize, to: usize) {
        self.edges.push((from, to));
    }

    /// Its work, unless some node does not wait for the one before.
    pub fn chain(&self) -> Result<Vec<Work>> {
        let is_chain = (1..self.nodes.len()).all(|node| self.edges.contains(&(node, node + 1)));
        is_chain.then(|| self.nodes.clone()).ok_or(INVALID_VALUE)
    }
}

impl Driver {
    pub fn enqueue(&mut self, stream: Handle, work: Work) -> Result {
        let stream = self.stream(stream)?;
        if let Some(graph) = self.captures.get_mut(&stream) {
            graph.push(work);
        } else {
            let queue = self.queues.entry(stream).or_default();
            queue.context = current()?;
            queue.waiting.push_back(work);
        }
        Ok(())
    }

    /// The end of what `stream` has been given so far.
    pub fn mark(&self, stream: Handle) -> Mark {
        let count = self.queues.get(&stream).map_or(0, |queue| queue.done + queue.waiting.len());
        Mark { stream, count }
    }

    pub fn poll(&self, Mark { stream, count }: Mark) -> Result {
        let done = self.queues.get(&stream).map_or(0, |queue| queue.done);
        if done >= count { Ok(()) } else { Err(NOT_READY) }
    }

    pub fn run_to(&mut self, mark: Mark) -> Result {
        let mut outcome = Ok(());
        while let Some(queue) = self.queues.get_mut(&mark.stream)
            && let Some(work) = queue.waiting.pop_front_if(|_| queue.done < mark.count)
        {
            queue.done += 1;
            outcome = outcome.and_then(|()| self.run(work));
        }
        outcome.inspect_err(|_| self.faulted = true)
    }

    pub fn wait(&mut self, stream: Handle) -> Result {
        self.run_to(self.mark(stream))?;
        self.trim_to_thresholds()
    }

    pub fn wait_for_context(&mut self) -> Result {
        let context = current()?;
        let streams = self.queues.iter().filter(|(_, queue)| queue.context == context);
        let streams: Vec<_> = streams.map(|(stream, _)| *stream).collect();
        streams.into_iter().try_for_each(|stream| self.wait(stream))
    }

    fn run(&mut self, work: Work) -> Result {
        let done = match work {
            Work::Upload { from, to, bytes } => {
                // SAFETY: the driver's caller keeps a copy's host memory until it has waited.
                self.machine.write(to, unsafe { std::slice::from_raw_parts(from as _, bytes) })
            }
            Work::Download { from, to, bytes } => {
                // SAFETY: as above.
                self.machine.read(from, unsafe { std::slice::from_raw_parts_mut(to as _, bytes) })
            }
            Work::Free(address) => return self.free(address),
            Work::After(mark) => return self.run_to(mark),
            Work::Launch(module, launch) => {
                let report = self.machine.launch(&module, &launch, &sim::Options::default());
                if let Some(finding) = report.iter().find_map(|report| report.findings.first()) {
                    eprintln!("mock driver: {finding}");
                    return Err(ILLEGAL_ADDRESS);
                }
                report.map(drop)
            }
        };
        done.inspect_err(|error| eprintln!("mock driver: {error}")).map_err(|_| ILLEGAL_ADDRESS)
    }
}
