//! What to run, and on what.

use std::ffi::OsString;
use std::path::PathBuf;

use explain::{Arg, Array, Finding};

/// A program and how to run it.
pub struct Job<'a> {
    /// Sources, or one program that is already built.
    pub files: &'a [PathBuf],
    /// Folders of headers.
    pub includes: &'a [PathBuf],
    /// Macros, each as `NAME` or `NAME=VALUE`.
    pub defines: &'a [String],
    /// The program's own arguments.
    pub arguments: &'a [OsString],
    /// A function to call in place of `main`.
    pub call: Option<Call<'a>>,
    /// The GPU to stand in for.
    pub card: Card,
    /// As in [`sim::Options`].
    pub seed: u64,
    /// As in [`sim::Options`].
    pub step_limit: u64,
    /// Told what happens, as it does.
    pub listener: &'a dyn Fn(News),
}

/// A host function, and its arguments: numbers, and pointers to new device buffers.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Its name.
    pub function: &'a str,
    /// Its arguments, in order.
    pub arguments: &'a [Arg],
}

/// A buffer of a call that has returned.
pub struct Returned {
    /// Such as `arg2`.
    pub name: String,
    /// What it holds.
    pub array: Array,
    /// The offsets of the bytes that nothing has written.
    pub unwritten: sim::Extents,
}

/// What the user should hear of without waiting for the program's end.
pub enum News<'a> {
    /// The first occurrence of a bug.
    Finding(&'a Finding),
    /// The same for a warning.
    Warning(&'a Finding),
    /// What the compiler said.
    Compiler(&'a str),
    /// Progress, or a failure that the program has seen for itself.
    Note(&'a str),
}

/// A GPU, by its data sheet.
#[derive(Clone, Copy)]
pub struct Card {
    /// Such as `H100`.
    pub name: &'static str,
    /// Its compute capability.
    pub capability: (u32, u32),
    /// Its multiprocessors.
    pub multiprocessors: u32,
    /// TFLOP/s in FP32.
    pub fp32: f32,
    /// GB/s of memory.
    pub bandwidth: f32,
}

/// What one multiprocessor holds.
pub(crate) struct Room {
    pub threads: u64,
    pub blocks: u64,
    pub shared_bytes: u64,
    /// The shared memory that the driver takes for each block.
    pub reserved_bytes: u64,
}

impl Card {
    pub(crate) fn room(&self) -> Room {
        let (threads, blocks, kibibytes) = match self.capability {
            (..8, _) => (1024, 16, 64),
            (8, 0) => (2048, 32, 164),
            (8, ..9) => (1536, 16, 100),
            (9 | 10, _) => (2048, 32, 228),
            _ => (1536, 24, 100),
        };
        let reserved_bytes = if self.capability.0 < 8 { 0 } else { 1024 };
        Room { threads, blocks, shared_bytes: kibibytes << 10, reserved_bytes }
    }

    /// Its architecture as a number, such as 86. The simulator has no instruction after Hopper's.
    pub(crate) fn architecture(&self) -> u32 {
        (10 * self.capability.0 + self.capability.1).min(90)
    }
}
