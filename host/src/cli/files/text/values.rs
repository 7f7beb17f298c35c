//! The numbers of a file, gathered while its decimal mark may still be unknown.

use std::mem::take;

use super::hints::{Decimal, Delimiter};
use super::number;
use crate::cli::files::Narrowing;
use crate::cli::memory;
use crate::cli::terminal::{counted, excerpt};

/// Converts a value, given the cell that spells it.
pub(in crate::cli::files) type Convert<T> = fn(f64, &str, &mut Narrowing) -> T;

pub(super) struct Values<T> {
    pub(super) values: Vec<T>,
    convert: Convert<T>,
    /// The decimal mark, and what showed it.
    mark: Option<(Decimal, String)>,
    /// Until then, cells like `1,234` are read with a point. Here are their places and other values.
    with_comma: Vec<(usize, T)>,
    /// The first of them that has a comma, and the first that has a point.
    doubtful: [Option<String>; 2],
    missing: usize,
    narrowing: Narrowing,
}

impl<T: Copy> Values<T> {
    pub(super) fn new(decimal: Option<Decimal>, convert: Convert<T>) -> Self {
        let mark = decimal.map(|decimal| (decimal, "`--decimal`".into()));
        let (values, with_comma, doubtful, missing, narrowing) = Default::default();
        Self { values, convert, mark, with_comma, doubtful, missing, narrowing }
    }

    pub(super) fn push(&mut self, text: &str, line: usize) -> Result<(), String> {
        let place = || format!("{} on line {line}", excerpt(text));
        let value = match (number::read(text), &self.mark) {
            ([None, None], _) => return Err(number::fault(text)),
            (readings, Some((mark, evidence))) => readings[*mark as usize].ok_or_else(|| {
                format!("{} and {evidence} differ in their decimal mark", excerpt(text))
            })?,
            ([Some(point), Some(comma)], None) => {
                if point.to_bits() != comma.to_bits() {
                    let comma = (self.convert)(comma, text, &mut Narrowing::default());
                    memory::push(&mut self.with_comma, (self.values.len(), comma))?;
                    self.doubtful[usize::from(text.contains('.'))].get_or_insert_with(place);
                }
                point
            }
            ([Some(value), None], None) => {
                (self.mark, self.with_comma) = (Some((Decimal::Point, place())), Vec::new());
                value
            }
            ([None, Some(value)], None) => {
                take(&mut self.with_comma).into_iter().for_each(|(at, x)| self.values[at] = x);
                self.mark = Some((Decimal::Comma, place()));
                value
            }
        };
        self.missing += usize::from(text == number::R_MISSING);
        memory::push(&mut self.values, (self.convert)(value, text, &mut self.narrowing))
    }

    /// The values, with `notes` extended by how they were read.
    pub(super) fn finish(
        mut self,
        delimiter: Delimiter,
        notes: &mut Vec<String>,
    ) -> Result<Vec<T>, String> {
        // Semicolons suggest a country where points group thousands, and bare integers that the
        // writer did not use a fixed three decimals.
        let has_integers = self.with_comma.len() < self.values.len();
        let [comma, point] = self.doubtful;
        let flags = "Name the decimal mark with `--decimal point` or `--decimal comma`";
        match (self.mark, comma.or(point.filter(|_| delimiter == Delimiter::Semicolon))) {
            (None, Some(cell)) if has_integers || cell.contains(',') => {
                return Err(format!("ambiguous: {cell} may have decimals or thousands. {flags}"));
            }
            (None, Some(cell)) => notes.push(format!("{cell} is read with decimals. {flags}")),
            (Some((Decimal::Comma, evidence)), _) => {
                notes.push(format!("commas mark decimals, as {evidence} shows"));
            }
            _ => {}
        }
        if self.missing > 0 {
            notes.push(format!("read {} of `NA` as nan", counted(self.missing, "cell")));
        }
        notes.extend(self.narrowing.losses().map(|lost| format!("narrowed to float32: {lost}")));
        self.values.shrink_to_fit();
        Ok(self.values)
    }
}

/// Counts a loss only where `text` claims more than `f32` has. `0.1` is not exactly an `f32`
/// either, but nothing is lost in reading it as one.
pub(in crate::cli::files) fn to_f32(value: f64, text: &str, narrowing: &mut Narrowing) -> f32 {
    let narrow = value as f32;
    let mantissa = text.bytes().take_while(|byte| !byte.is_ascii_alphabetic());
    let digits = mantissa.filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0');
    let is_long = || text.len() > 9 && digits.skip(9).any(|digit| digit != b'0');
    let is_whole = || narrow.abs() >= 16_777_216.0 && number::is_integer(text);
    if narrow == 0.0 || narrow.is_infinite() || is_whole() || is_long() {
        narrowing.float(value);
    }
    narrow
}
