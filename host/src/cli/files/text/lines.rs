//! The lines of a text file, and the delimiter that they show.

use std::io::{BufRead, BufReader, Read};
use std::string::FromUtf8Error;

use clap::ValueEnum;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::hints::{Delimiter, Hints};
use super::number::is_number;

const MAX_LINE_BYTES: u64 = 1 << 28;
const MAX_LINES_IN_A_CELL: usize = 16;
const BINARY: &str = "holds binary data. For UTF-16 with no byte-order mark, pass `--encoding`";

/// A line's number, from 1 as an editor counts, and its text.
pub(super) type Line = (usize, String);

pub(super) struct Lines<'a> {
    text: Box<dyn BufRead + 'a>,
    /// Lines that end in a lone CR, the last first.
    waiting: Vec<String>,
    number: usize,
}

impl<'a> Lines<'a> {
    pub(super) fn new(bytes: impl Read + 'a, hints: &Hints) -> Result<Self, String> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(hints.encoding).bom_override(true).strip_bom(true);
        let text = Box::new(BufReader::with_capacity(1 << 16, decoder.build(bytes)));
        let mut lines = Self { text, waiting: Vec::new(), number: 0 };
        while lines.number < hints.skip_rows && lines.physical()?.is_some() {}
        Ok(lines)
    }

    /// The next line, and those that a quoted name runs on into.
    pub(super) fn next(&mut self) -> Result<Option<Line>, String> {
        let (Some(mut text), number) = (self.physical()?, self.number) else { return Ok(None) };
        let opens = |before: &str| before.is_empty() || before.ends_with([',', ';', '\t']);
        while text.contains('"')
            && text.matches('"').count() % 2 == 1
            && text.split('"').step_by(2).any(opens)
        {
            let more = self.physical()?.filter(|_| self.number < number + MAX_LINES_IN_A_CELL);
            text += &format!(" {}", more.ok_or(format!("line {number}: a quote is never closed"))?);
        }
        Ok(Some((number, text)))
    }

    fn physical(&mut self) -> Result<Option<String>, String> {
        self.number += 1;
        if self.waiting.is_empty() {
            let mut bytes = Vec::with_capacity(64);
            match self.text.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) {
                Err(error) => return Err(error.to_string()),
                Ok(0) => return Ok(None),
                Ok(_) if bytes.contains(&0) => {
                    return Err(format!("line {} {BINARY}", self.number));
                }
                Ok(len) if len as u64 == MAX_LINE_BYTES => {
                    return Err("a line is over 256 MiB".into());
                }
                Ok(_) => {}
            }
            while bytes.pop_if(|end| matches!(end, b'\r' | b'\n')).is_some() {}
            // Bytes of a code page stand in names, which are never shown as data.
            let lossy =
                |error: FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
            let text = String::from_utf8(bytes).unwrap_or_else(lossy);
            if !text.as_bytes().contains(&b'\r') {
                return Ok(Some(text));
            }
            self.waiting.extend(text.rsplit('\r').map(str::to_owned));
        }
        Ok(self.waiting.pop())
    }
}

/// The delimiter that the most of `lines` show.
pub(super) fn likeliest_delimiter(lines: &[Line], commas_are_decimal: bool) -> Delimiter {
    let all = Delimiter::value_variants().iter().copied();
    let shown = |line: &str| {
        let is_free = |by| by != Delimiter::Comma || !commas_are_decimal || line.contains('"');
        all.clone().find(|&by| is_free(by) && parts_numbers(line, by))
    };
    let votes = Vec::from_iter(lines.iter().filter_map(|(_, line)| shown(line)));
    // `max_by_key` keeps the last of equals.
    all.rev().max_by_key(|&by| votes.iter().filter(|&&vote| vote == by).count()).expect("not empty")
}

/// Whether cutting `line` gives a number, and leaves no numbers joined.
fn parts_numbers(line: &str, by: Delimiter) -> bool {
    let cells =
        line.split(char::from(by as u8)).filter(|c| by != Delimiter::Space || !c.is_empty());
    let cells = Vec::from_iter(cells.take(32).map(|cell| cell.trim_matches([' ', '\t', '"'])));
    let is_joined = |cell: &&str| {
        // `1 234` is one number beside a semicolon or a tab, but not in `1,5 200,5`.
        let is_one = by != Delimiter::Comma && is_number(cell);
        let mut pieces = cell.split([',', ';', '|', ' ', '\t', '"']).take(32);
        !is_one && pieces.clone().count() > 1 && pieces.all(|one| one.is_empty() || is_number(one))
    };
    let numbers = cells.iter().filter(|cell| is_number(cell)).count();
    let is_enough = match by {
        Delimiter::Comma => numbers > 0,
        // Spaces also cut titles, which may hold a number or two.
        Delimiter::Space if !line.starts_with('"') => cells.len() > 1 && 2 * numbers >= cells.len(),
        _ => cells.len() > 1 && numbers > 0,
    };
    is_enough && !line.starts_with(['#', '%']) && !cells.iter().any(is_joined)
}
