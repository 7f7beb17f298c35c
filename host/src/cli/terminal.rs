//! Printing that survives a closed stream, and tables and numbers as people read them.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::Duration;

pub(crate) use explain::words::{counted, grouped, inert, table, wrap};

use super::{Failure, Result};
use crate::{Device, DeviceInfo};

/// `println!` that returns a [`Result`] where `println!` would panic.
macro_rules! say {
    () => { $crate::cli::terminal::print_line(format_args!("")) };
    ($($format:tt)+) => { $crate::cli::terminal::print_line(format_args!($($format)+)) };
}
pub(crate) use say;

pub(crate) fn print_line(line: fmt::Arguments) -> Result<()> {
    writeln!(io::stdout(), "{}", inert_lines(line))
        .map_err(|error| Failure::writing("standard output", &error))
}

/// Tells the user something on standard error.
pub(crate) fn note(message: impl Display) {
    complain(format_args!("warpline: {message}"));
}

/// The same without the program's name.
pub(crate) fn complain(message: impl Display) {
    // If standard error is closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{}", inert_lines(message));
}

fn inert_lines(text: impl Display) -> String {
    Vec::from_iter(text.to_string().split('\n').map(inert)).join("\n")
}

/// Prints indented prose, wrapped to fit a narrow terminal, and then an empty line.
pub(crate) fn paragraph(text: impl Display) -> Result<()> {
    say!("{}\n", wrap(&text.to_string(), 80, ["  "; 2]))
}

/// `1234567` as `1.23 MB`.
pub(crate) fn bytes(count: u64) -> String {
    indicatif::DecimalBytes(count).to_string()
}

/// `1.23 ms`.
pub(crate) fn milliseconds(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1e3)
}

/// A GPU's name and size.
pub(crate) fn describe_device(device: &Device) -> String {
    let DeviceInfo { name, capability: (major, minor), multiprocessors, .. } = device.info();
    let memory = bytes(device.info().memory_bytes);
    format!(
        "{name}, compute capability {major}.{minor}, {multiprocessors} multiprocessors, {memory}"
    )
}

/// Text from a user's file, cut short and with nothing in it that a terminal would obey.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 40;
    let mut characters = text.trim().chars();
    let shown = inert(&String::from_iter(characters.by_ref().take(LONGEST)));
    format!("`{shown}{}`", if characters.next().is_some() { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpts_are_short_and_inert() {
        assert_eq!(excerpt("a\x1b[2Jb"), r"`a\u{1b}[2Jb`");
        assert_eq!(excerpt(&"é".repeat(99)), format!("`{}…`", "é".repeat(40)));
    }
}
