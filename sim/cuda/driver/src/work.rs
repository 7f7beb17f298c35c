//! What a stream can be given.

use std::sync::Arc;

use cuda::Mark;

#[derive(Clone)]
pub enum Work {
    Upload { from: usize, to: u64, bytes: usize },
    Download { from: u64, to: usize, bytes: usize },
    Copy { from: u64, to: u64, bytes: usize },
    Fill { to: u64, value: u32, count: usize },
    Launch(Arc<sim::Module>, sim::Launch),
    Free(u64),
    After(Mark),
}
