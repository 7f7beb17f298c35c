//! Where a table's numbers are, as its first rows show. The manual gives these rules in words.

use std::collections::{HashMap, HashSet};

use super::hints::{Delimiter, Hints};
use super::number::Kind::{Empty, Faulty, Number, Truth, Word};
use super::number::{is_integer, is_missing, is_number, is_one_of, read};
use super::row::{Row, counts_from};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Column {
    Numbers,
    Truths,
    Words,
    Index,
    Blank,
}

pub(super) struct Layout<'a> {
    /// A row with the kinds of cell that the most numbers are found in.
    pub(super) typical: &'a Row,
    /// The titles and the header.
    pub(super) above: Vec<&'a Row>,
    pub(super) header: Option<&'a Row>,
    /// The rows below them, less any footer. Never empty.
    pub(super) body: Vec<&'a Row>,
    pub(super) columns: Vec<Column>,
}

impl<'a> Layout<'a> {
    /// `rows` has no blank rows and no comments.
    pub(super) fn find(rows: &[&'a Row], hints: &Hints) -> Result<Self, String> {
        let mut totals = HashMap::<_, (usize, usize)>::new();
        for row in rows {
            let (values, faulty) = totals.entry(row.kinds()).or_default();
            (*values, *faulty) =
                (*values + row.count(Number) + row.count(Truth), row.count(Faulty));
        }
        let typical = rows.iter().max_by_key(|row| totals[row.kinds()]);
        let typical = typical.filter(|row| totals[row.kinds()] > (0, 0));
        let (above, body, columns) = Default::default();
        let typical = *typical.ok_or("the file holds no numbers")?;
        let mut layout = Self { typical, above, header: None, body, columns };
        let (above, body) = rows.split_at(layout.find_header(rows, hints.header));
        layout.body = body.iter().copied().filter(|row| !layout.is_remark(row)).collect();
        layout.above = above.to_vec();
        layout.find_columns(hints.index);
        if layout.body.is_empty() || !(0..layout.columns.len()).any(|at| layout.is_data(at)) {
            return Err("the file holds no numbers but its header or its index".into());
        }
        Ok(layout)
    }

    pub(super) fn is_data(&self, column: usize) -> bool {
        matches!(self.columns.get(column), Some(Column::Numbers | Column::Truths))
    }

    /// Whether words name the rows.
    pub(super) fn is_labelled(&self) -> bool {
        self.typical.kind(self.typical.indent()) == Word
    }

    /// Whether `row`, which starts as a comment does, is named like `% margin` or `# of staff`.
    pub(super) fn claims(&self, row: &Row) -> bool {
        let form = |row: &Row| (row.kind(0), row.cells().count(), row.text.contains(", "));
        let is_below = self.header.is_none_or(|header| header.line < row.line);
        let has_values =
            row.count(Number) + row.count(Faulty) > 0 && row.delimiter != Delimiter::Space;
        self.is_labelled() && form(row) == form(self.typical) && has_values && is_below
    }

    /// Whether `row` is a title, a header of words or a footer, and not a faulty row of the table.
    pub(super) fn is_remark(&self, row: &Row) -> bool {
        let (typical, words) = (self.typical, row.count(Word));
        let pairs = || row.kinds().iter().zip(typical.kinds());
        let in_data = |kind| pairs().filter(|&pair| pair == (&kind, &Number)).count();
        let is_misfit = row.width() != typical.width();
        if row.count(Number) + row.count(Truth) > 0 {
            // Among named rows, `New York 1 2` is a faulty one.
            let edge = if self.is_labelled() { row.width() - 1 } else { row.indent() };
            let is_wordy = words > typical.count(Word) && row.kind(edge) == Word;
            in_data(Word) > in_data(Number).max(1) || is_misfit && is_wordy
        } else if in_data(Word) == 0 && row.cells().any(is_missing) || row.line == typical.line {
            false
        } else if row.width() == 1 && is_misfit {
            words > 0 || row.text.contains(' ')
        } else {
            words > 0 && !(row.width() == 1 && ends_in_fraction(row.cell(0)))
        }
    }

    /// Sets the header, and says how many of `rows` lie above the numbers.
    fn find_header(&mut self, rows: &[&'a Row], has_header: Option<bool>) -> usize {
        let (typical, width) = (self.typical, self.typical.width());
        let before = || rows.iter().take_while(|row| row.kinds() != typical.kinds());
        // Details of an export may hold numbers, but words follow them.
        let words = before().filter(|row| row.count(Number) == 0 && self.is_remark(row)).last();
        let is_detail =
            |row: &Row| row.kind(0) != Number && words.is_some_and(|w| row.line < w.line);
        let mut start = before().take_while(|row| self.is_remark(row) || is_detail(row)).count();
        // The last column may have no name.
        let widths = (width - 1).max(2).min(width)..=typical.cells().count();
        let is_full = |row: &Row| widths.contains(&row.width()) && row.cells().count() >= width;
        // R leaves out the name of the index, so its header is one cell short.
        let fits = |row: &&Row| is_full(row) || row.cells().count() + 1 == width;
        self.header = rows[..start].last().copied().filter(fits);
        // A lone name below the header is a row with no values, or pandas' name for the index.
        if let [upper @ .., names, lone] = &rows[..start]
            && (lone.width(), lone.line) == (1, names.line + 1)
            && (is_full(names) && width > 1)
        {
            self.header = Some(names);
            start -=
                usize::from(self.is_labelled() && !upper.last().is_some_and(|row| is_full(row)));
        }
        while let Some(&row) = rows.get(start).filter(|_| has_header != Some(false)) {
            let is_header = match self.header {
                // pandas' columns of several levels: names repeat, and the corner stays empty.
                Some(names) if is_full(names) && row.delimiter != Delimiter::Space => {
                    repeats_a_name(names) && row.indent() > typical.indent()
                }
                _ if self.is_header_of_numbers(row, &rows[start + 1..]) => true,
                Some(names) => {
                    has_header.is_some() && !is_full(names) && counts_from(row.cells()) == Some(0)
                }
                None => has_header.is_some(),
            };
            if !is_header {
                break;
            }
            (self.header, start) = (Some(row), start + 1);
        }
        self.header = self.header.filter(|_| has_header != Some(false));
        start
    }

    /// Whether `row` has a form in which pandas or R writes names, and neither writes data.
    fn is_header_of_numbers(&self, row: &Row, below: &[&Row]) -> bool {
        let (Some(next), margin) = (below.first(), self.typical.indent()) else { return false };
        let is_counted = counts_from(row.cells().take(row.width()).skip(row.indent())) == Some(0);
        let index = counts_from(below.iter().take(2).map(|row| row.cell(margin)));
        let has_index =
            self.is_labelled() || matches!((index, below.len()), (Some(0), _) | (Some(1), 2..));
        row.indent() > margin && (has_index || is_counted && row.width() > 2)
            || row.width() + 1 == next.width() && is_counted && has_index
            || names_an_index(row.cell(margin))
            || starts_with_quoted_name(row) && row.text.ends_with('"') && !next.text.ends_with('"')
    }

    fn find_columns(&mut self, has_index: Option<bool>) {
        let (typical, body, margin) = (self.typical, &self.body, self.typical.indent());
        let short = self.header.filter(|names| names.cells().count() < typical.width());
        let is_default =
            |names: &Row| names.cell(0) == "V1" || counts_from(names.cells()) == Some(0);
        let is_by_r = |row: &&Row| {
            starts_with_quoted_name(row) && row.text.matches('"').count() < 2 * row.width()
        };
        let has_index = has_index
            .or((body.iter().all(is_by_r) || short.is_some_and(is_default)).then_some(true));
        self.header = self
            .header
            .filter(|_| short.is_none() || has_index == Some(true) || self.is_labelled());
        let mut names =
            short.map(|_| "").into_iter().chain(self.header.into_iter().flat_map(Row::cells));
        // A row of units has gaps too, but below names.
        let levels = self.above.iter().rev().skip_while(|row| row.width() == 1);
        let levels = levels.take_while(|row| {
            self.header.is_some_and(|header| row.width() >= header.width()) && short.is_none()
        });
        let most = if typical.delimiter == Delimiter::Space { 1 } else { usize::MAX };
        let unnamed = levels.take(most).map(|row| row.indent()).min().unwrap_or(0);
        let is_alone = body.len() == 1 && self.above.is_empty();

        let column = |(at, cell): (usize, &str)| {
            let name = names.next().unwrap_or_default();
            let has = |kind| body.iter().any(|row| row.kind(at) == kind);
            let is_edge = at < margin && !is_alone || at >= typical.width();
            let is_index = at < unnamed
                || names_an_index(name)
                    && read(cell).iter().flatten().all(|value| value.fract() == 0.0)
                || is_one_of("row rows no. nr #", name)
                    && counts_from(body.iter().map(|row| row.cell(at))).is_some();
            match typical.kind(at) {
                Empty if is_edge && name.is_empty() && !has(Number) && !has(Word) => Column::Blank,
                _ if at == margin && has_index == Some(true) => Column::Index,
                _ if at == margin && has_index == Some(false) => Column::Numbers,
                _ if is_index && has_index != Some(false) => Column::Index,
                Truth => Column::Truths,
                Word if is_alone || at > margin && ends_in_fraction(cell) => Column::Numbers,
                Word | Empty | Faulty if has(Word) => Column::Words,
                _ => Column::Numbers,
            }
        };
        self.columns = typical.cells().enumerate().map(column).collect();
    }
}

/// pandas and readr give the last of these names to an index that had none.
fn names_an_index(name: &str) -> bool {
    is_one_of("index idx id rowid row.names level_0 ...1", name)
        || name.split('.').next() == Some("Unnamed: 0")
}

/// A number is quoted either because it is a name or because it holds a comma.
fn starts_with_quoted_name(row: &Row) -> bool {
    row.text.starts_with('"') && !row.cell(0).contains([',', '.'])
}

/// Whether `text` is like `about 1.5` or `EUR 2,50`: a value in all but its form.
fn ends_in_fraction(text: &str) -> bool {
    text.rsplit_once(' ').is_some_and(|(_, last)| is_number(last) && !is_integer(last))
}

pub(super) fn repeats_a_name(row: &Row) -> bool {
    let mut seen = HashSet::new();
    !row.cells().take(row.width()).skip(row.indent()).all(|cell| seen.insert(cell))
}
