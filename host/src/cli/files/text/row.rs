//! A line cut into cells.

use std::cell::OnceCell;

use csv_core::{ReadFieldResult, Reader};

use super::hints::Delimiter;
use super::lines::Line;
use super::number::{Kind, is_missing, is_number};

pub(super) struct Row {
    pub(super) line: usize,
    pub(super) text: String,
    pub(super) delimiter: Delimiter,
    /// If the text has quotes, its cells with NULs between them.
    unquoted: Option<String>,
    kinds: OnceCell<Vec<Kind>>,
}

impl Row {
    pub(super) fn new((line, mut text): Line, delimiter: Delimiter, csv: &mut Reader) -> Self {
        text.truncate(trailing_comment(&text).unwrap_or(text.len()));
        if delimiter == Delimiter::Space {
            text = text.trim().replace('\t', " ");
        }
        let unquoted = text.contains('"').then(|| unquote(&text, csv));
        Self { line, text, delimiter, unquoted, kinds: OnceCell::new() }
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        let by = if self.unquoted.is_some() { 0 } else { self.delimiter as u8 };
        let mut rest = Some(self.unquoted.as_deref().unwrap_or(&self.text));
        std::iter::from_fn(move || {
            let text = if by == b' ' { rest?.trim_ascii_start() } else { rest? };
            let end = text.bytes().position(|byte| byte == by).unwrap_or(text.len());
            rest = text.get(end + 1..);
            Some(text[..end].trim_ascii())
        })
    }

    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells().nth(column).unwrap_or_default()
    }

    /// Each cell's kind, up to the last that is not empty.
    pub(super) fn kinds(&self) -> &[Kind] {
        self.kinds.get_or_init(|| {
            let mut kinds = Vec::from_iter(self.cells().map(Kind::of));
            while kinds.pop_if(|kind| *kind == Kind::Empty).is_some() {}
            kinds
        })
    }

    pub(super) fn width(&self) -> usize {
        self.kinds().len()
    }

    pub(super) fn kind(&self, column: usize) -> Kind {
        self.kinds().get(column).copied().unwrap_or(Kind::Empty)
    }

    pub(super) fn count(&self, kind: Kind) -> usize {
        self.kinds().iter().filter(|&&other| other == kind).count()
    }

    /// The number of empty cells at the start.
    pub(super) fn indent(&self) -> usize {
        self.kinds().iter().take_while(|&&kind| kind == Kind::Empty).count()
    }

    /// A lone `""` is not blank: it is how pandas saves a missing value in a single column.
    pub(super) fn is_blank(&self) -> bool {
        self.text != "\"\"" && self.cells().all(str::is_empty)
    }

    /// If it starts as a comment does, what follows the mark. `#,` starts a header.
    pub(super) fn after_comment_mark(&self) -> Option<&str> {
        let text = self.text.trim_start();
        let rest = ["#", "%", "//", "```"].iter().find_map(|mark| text.strip_prefix(mark))?;
        let is_name = text.starts_with('#') && rest.starts_with([',', ';']);
        (!is_name && !is_missing(self.cell(0))).then_some(rest)
    }
}

/// It goes a cell at a time, since a `csv::StringRecord` takes up to 16 bytes more for each.
fn unquote(line: &str, csv: &mut Reader) -> String {
    let (mut input, mut cells, mut end) = (line.as_bytes(), vec![0; line.len() + 1], 0);
    csv.reset();
    loop {
        input = &input[input.iter().take_while(|&&byte| byte == b' ').count()..];
        let (result, read, written) = csv.read_field(input, &mut cells[end..]);
        if result != (ReadFieldResult::Field { record_end: false }) {
            return String::from_utf8_lossy(&cells[..end + written]).into_owned();
        }
        (input, end) = (&input[read..], end + written + 1);
    }
}

/// Where a comment starts after the last number of a row. `1.#INF` and `2,#N/A` are values.
fn trailing_comment(line: &str) -> Option<usize> {
    let (before, comment) = line.split_at(line.find('#')?);
    let last = before.trim_end().rsplit([',', ';', '\t', ' ', '|']).next()?.trim_matches('"');
    let is_value = before.ends_with('.') || is_missing(comment.split(['\t', ' ']).next()?);
    let is_quoted = before.matches('"').count() % 2 == 1;
    (is_number(last) && !is_value && !is_quoted).then(|| before.trim_end_matches(' ').len())
}

/// If `cells` are consecutive integers, the first of them.
pub(super) fn counts_from<'a>(cells: impl Iterator<Item = &'a str>) -> Option<u64> {
    let mut values = cells.map(|cell| cell.parse::<u32>().ok().map(u64::from));
    let first = values.next()??;
    values.zip(first + 1..).all(|(value, expected)| value == Some(expected)).then_some(first)
}
