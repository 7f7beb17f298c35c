//! Tables of numbers in text, as programs and spreadsheets save them.
//!
//! The first lines decide the [`Layout`]; the rest of the file streams through it.

mod ambiguity;
mod body;
mod hints;
mod layout;
mod lines;
mod number;
mod row;
#[cfg(test)]
mod tests;
mod values;
mod write;

use clap::ValueEnum;

use self::body::Body;
use self::hints::{Decimal, Delimiter};
pub(crate) use self::hints::{Hints, TextFlags};
use self::layout::Layout;
use self::lines::{Lines, likeliest_delimiter};
use self::row::Row;
use self::values::Values;
pub(super) use self::values::{Convert, to_f32};
pub(super) use self::write::write;
use super::Shape;
use super::source::Source;
use crate::cli::progress::Progress;

/// The sample ends at this many lines with no comment mark, or sooner if they are long.
const SAMPLE_LINES: usize = 200;
const SAMPLE_BYTES: usize = 1 << 18;
const FEWEST_SAMPLE_LINES: usize = 8;

#[derive(Debug)]
pub(super) struct Table<T> {
    pub(super) shape: Shape,
    pub(super) values: Vec<T>,
    /// What was skipped, and how the rest was read.
    pub(super) notes: Vec<String>,
}

pub(super) fn read<T: Copy>(
    source: Source,
    hints: &Hints,
    convert: Convert<T>,
    progress: &Progress,
) -> Result<Table<T>, String> {
    let mut lines = Lines::new(source.metered(progress), hints)?;
    let (mut sample, mut filled, mut bytes) = (Vec::new(), 0, 0);
    while filled < if bytes < SAMPLE_BYTES { SAMPLE_LINES } else { FEWEST_SAMPLE_LINES } {
        let Some((number, text)) = lines.next()? else { break };
        filled += usize::from(!text.is_empty() && !text.starts_with(['#', '%', '/']));
        bytes += text.len();
        sample.push((number, text));
    }
    // Excel's `sep=;`.
    let declared = sample.first().and_then(|(_, text)| text.trim_matches('"').strip_prefix("sep="));
    let declared = declared.and_then(|name| Delimiter::from_str(name, true).ok());
    sample.drain(..usize::from(declared.is_some()));
    let hints = &Hints { delimiter: hints.delimiter.or(declared), ..*hints };
    let likeliest = || likeliest_delimiter(&sample, hints.decimal == Some(Decimal::Comma));
    let delimiter = hints.delimiter.unwrap_or_else(likeliest);
    let mut csv = csv_core::ReaderBuilder::new().delimiter(delimiter as u8).build();
    let sample = Vec::from_iter(sample.into_iter().map(|line| Row::new(line, delimiter, &mut csv)));

    let find = |claims: &dyn Fn(&Row) -> bool| {
        let is_row =
            |row: &&Row| !row.is_blank() && (row.after_comment_mark().is_none() || claims(row));
        Layout::find(&Vec::from_iter(sample.iter().filter(is_row)), hints)
    };
    let mut layout = find(&|_| false)?;
    if layout.is_labelled() {
        layout = find(&|row| layout.claims(row))?;
    }
    let note = ambiguity::check(&layout, hints)?;
    let mut body = Body::new(&layout, Values::new(hints.decimal, convert));
    sample.iter().try_for_each(|row| body.push(row))?;
    while let Some(line) = lines.next()? {
        body.push(&Row::new(line, delimiter, &mut csv))?;
    }
    let mut table = body.finish()?;
    table.notes.extend(note);
    Ok(table)
}
