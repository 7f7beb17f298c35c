//! Graphs that are built node by node.

use cuda::code::{INVALID_VALUE, Result};

use crate::work::Work;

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
