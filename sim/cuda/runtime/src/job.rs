//! What to run, and on what.

use std::ffi::OsString;
use std::path::PathBuf;

use explain::{Arg, Array, Finding};
use sim::Gpu;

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
    pub card: Gpu,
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

/// A GPU's architecture as a number, such as 86. The simulator has no instruction after Hopper's.
pub(crate) fn architecture(card: Gpu) -> u32 {
    (10 * card.capability.0 + card.capability.1).min(90)
}
