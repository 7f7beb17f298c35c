//! Arrays in files: .npy and text in, .npy and CSV out.

mod atomic;
#[cfg(test)]
mod fuzz;
mod input;
#[cfg(unix)]
mod interrupt;
mod narrowing;
mod npy;
mod output;
mod shape;
mod source;
mod text;

use std::path::Path;

pub(crate) use self::atomic::{check_writable, write_atomically};
pub(crate) use self::input::{Input, check_exists, read_array};
use self::narrowing::Narrowing;
pub(crate) use self::npy::write_array as write_raw_npy;
pub(crate) use self::output::Output;
pub(crate) use self::shape::Shape;
pub(crate) use self::text::{Hints, TextFlags};

/// Whether `path` is `-`, which stands for standard input or output.
pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}
