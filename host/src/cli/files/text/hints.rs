//! The flags that settle how a text file is read.

use clap::ValueEnum;
use encoding_rs::Encoding;

/// Where a file reads equally well with two of these, the earlier one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[repr(u8)]
pub(super) enum Delimiter {
    #[value(alias = "\t", alias = "\\t")]
    Tab = b'\t',
    #[value(alias = ";")]
    Semicolon = b';',
    #[value(alias = "|")]
    Pipe = b'|',
    #[value(alias = ",")]
    Comma = b',',
    // Any run of spaces and tabs.
    #[value(alias = " ")]
    Space = b' ',
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Decimal {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

/// What the user has said about one file. `None` leaves it to the file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hints {
    pub(super) delimiter: Option<Delimiter>,
    pub(super) decimal: Option<Decimal>,
    pub(crate) header: Option<bool>,
    pub(crate) index: Option<bool>,
    pub(super) skip_rows: usize,
    pub(super) encoding: Option<&'static Encoding>,
}

/// A flag's value for A and for B.
type Pair<T> = [Option<T>; 2];

#[derive(clap::Args, Debug)]
#[command(
    next_help_heading = "Tables (`yes,auto` is one value for A or --arg, one for B or --expect)"
)]
pub(crate) struct TextFlags {
    /// What separates the cells: comma, semicolon, tab, space or pipe
    #[arg(long, value_name = "NAME", value_parser = named::<Delimiter>)]
    delimiter: Option<Pair<Delimiter>>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK", value_parser = named::<Decimal>)]
    decimal: Option<Pair<Decimal>>,
    /// Whether the table's first row names its columns: yes or no
    #[arg(long, value_name = "ANSWER", value_parser = named::<Answer>)]
    header: Option<Pair<Answer>>,
    /// Whether the table's first column names its rows: yes or no
    #[arg(long, value_name = "ANSWER", value_parser = named::<Answer>)]
    index: Option<Pair<Answer>>,
    /// Lines to ignore at the top of the file
    #[arg(long, value_name = "N", value_parser = counts)]
    skip_rows: Option<Pair<usize>>,
    /// Such as utf-16le or windows-1252 [default: UTF-8, or as the byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encodings)]
    encoding: Option<Pair<&'static Encoding>>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Answer {
    #[value(alias = "true")]
    Yes,
    #[value(alias = "false")]
    No,
}

impl TextFlags {
    /// The hints for A and for B.
    pub(crate) fn hints(&self) -> [Hints; 2] {
        let is_yes = |answer| answer == Answer::Yes;
        [0, 1].map(|file| Hints {
            delimiter: self.delimiter.and_then(|pair| pair[file]),
            decimal: self.decimal.and_then(|pair| pair[file]),
            header: self.header.and_then(|pair| pair[file]).map(is_yes),
            index: self.index.and_then(|pair| pair[file]).map(is_yes),
            skip_rows: self.skip_rows.and_then(|pair| pair[file]).unwrap_or(0),
            encoding: self.encoding.and_then(|pair| pair[file]),
        })
    }
}

fn named<T: ValueEnum + Copy>(text: &str) -> Result<Pair<T>, String> {
    pair(text, |name| T::from_str(name, true).ok()).ok_or_else(|| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
        format!("expected {} or auto", names.join(", "))
    })
}

fn counts(text: &str) -> Result<Pair<usize>, String> {
    pair(text, |count| count.parse().ok()).ok_or_else(|| "expected a number of lines".into())
}

fn encodings(text: &str) -> Result<Pair<&'static Encoding>, String> {
    pair(text, |name| Encoding::for_label(name.as_bytes())).ok_or_else(|| "unknown encoding".into())
}

fn pair<T: Copy>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Pair<T>> {
    let one = |text| if text == "auto" { Some(None) } else { parse(text).map(Some) };
    one(text).map(|both| [both; 2]).or_else(|| {
        let (a, b) = text.split_once(',')?;
        Some([one(a)?, one(b)?])
    })
}
