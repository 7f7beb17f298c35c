//! The rows of a table, from its header to its footer.

use std::collections::BTreeMap;

use super::Table;
use super::layout::{Column, Layout};
use super::number::{self, Kind, R_MISSING, is_number, is_one_of};
use super::row::Row;
use super::values::Values;
use crate::cli::files::Shape;
use crate::cli::terminal::{counted, excerpt};

pub(super) struct Body<'a, T> {
    layout: &'a Layout<'a>,
    values: Values<T>,
    rows: usize,
    skipped: BTreeMap<&'static str, usize>,
    after_blank: bool,
    is_octave: bool,
    has_totals: bool,
    /// What is wrong with the footer's first line, if more numbers follow it.
    footer: Option<String>,
}

impl<'a, T: Copy> Body<'a, T> {
    pub(super) fn new(layout: &'a Layout<'a>, values: Values<T>) -> Self {
        let has_totals = layout.header.and_then(|names| names.cells().last()).is_some_and(is_total);
        let (rows, skipped, after_blank, is_octave, footer) = Default::default();
        Self { layout, values, rows, skipped, after_blank, is_octave, has_totals, footer }
    }

    pub(super) fn push(&mut self, row: &Row) -> Result<(), String> {
        let (layout, before) = (self.layout, self.values.values.len());
        let after_blank = std::mem::replace(&mut self.after_blank, row.is_blank());
        let skipped = match (row.after_comment_mark(), &self.footer) {
            _ if self.after_blank => "blank row",
            (Some(rest), _) if !layout.claims(row) => {
                self.check_octave(rest).map(|()| "comment")?
            }
            (Some(rest), _) if rest.starts_with(char::is_alphabetic) => {
                let advice = "Put the name in quotes if it is a row, or delete the line";
                return Err(format!("ambiguous: line {} may be a comment. {advice}", row.line));
            }
            _ if layout.header.is_some_and(|header| header.line == row.line) => "header",
            _ if layout.above.last().is_some_and(|last| row.line <= last.line) => "title",
            (_, Some(_)) if layout.is_remark(row) => "footer line",
            (_, Some(fault)) => return Err(fault.clone()),
            _ => match self.read(row) {
                Err(fault) if self.rows > 0 && self.starts_footer(row, after_blank) => {
                    self.values.values.truncate(before);
                    self.footer = Some(fault);
                    "footer line"
                }
                read => return read.map(|()| self.rows += 1),
            },
        };
        *self.skipped.entry(skipped).or_default() += 1;
        Ok(())
    }

    /// Octave's `save` says in comments what its numbers mean, and they may not be one matrix.
    fn check_octave(&mut self, comment: &str) -> Result<(), String> {
        let is_other =
            |word| is_one_of("sparse diagonal permutation range double_range cell", word);
        let Some(kind) = comment.strip_prefix(" type: ").or(comment.strip_prefix(" ndims: "))
        else {
            return Ok(());
        };
        if std::mem::replace(&mut self.is_octave, true) || kind.split(' ').any(is_other) {
            return Err("this Octave file is not one dense matrix; save with `csvwrite`".into());
        }
        Ok(())
    }

    /// Right below the numbers, a name and empty cells may be a row whose values are missing.
    fn starts_footer(&self, row: &Row, after_blank: bool) -> bool {
        let (layout, width) = (self.layout, self.layout.columns.len());
        let is_prose = row.text.contains(": ") || row.text.split(' ').count() > 2;
        let is_lone =
            row.width() == 1 && (width > 1 && layout.is_data(0) || row.cells().count() < width);
        layout.is_remark(row)
            && (after_blank || (is_prose || is_lone) && row.count(Kind::Number) == 0)
    }

    fn read(&mut self, row: &Row) -> Result<(), String> {
        let mut cells = row.cells();
        for (at, &column) in self.layout.columns.iter().enumerate() {
            let pushed = match (column, cells.next()) {
                (Column::Numbers | Column::Truths, None) => return Err(self.ragged(row)),
                (Column::Numbers, Some(text)) | (Column::Truths, Some(text @ R_MISSING)) => {
                    self.values.push(text, row.line)
                }
                (Column::Truths, Some(text)) => match number::truth(text) {
                    Some(truth) => self.values.push(if truth { "1" } else { "0" }, row.line),
                    None => Err(number::fault(text)),
                },
                (Column::Words | Column::Blank, Some(text))
                    if text.contains(char::is_numeric) && is_number(text) =>
                {
                    Err(number::fault(text))
                }
                (_, name) => {
                    self.has_totals |= name.is_some_and(is_total);
                    Ok(())
                }
            };
            pushed.map_err(|fault| self.advise(row, at, &fault))?;
        }
        if cells.all(str::is_empty) { Ok(()) } else { Err(self.ragged(row)) }
    }

    /// Places `fault`, and adds the flags that would skip the cell where that is plausible.
    fn advise(&self, row: &Row, at: usize, fault: &str) -> String {
        let (line, kind, is_first) = (row.line, row.kind(at), at == self.layout.typical.indent());
        let is_name = matches!(kind, Kind::Word | Kind::Truth) || kind == Kind::Empty && is_first;
        let (is_top, is_text) = (self.rows == 0, row.count(Kind::Number) == 0);
        let mut message = format!("line {line}, column {}: {fault}", at + 1);
        if is_top && self.layout.header.is_none() && (is_name || is_text) {
            message += ". If the line is a header, pass `--header yes`";
        }
        if is_top && is_name || is_text {
            message += &format!(". If the table starts below, pass `--skip-rows {line}`");
        }
        if is_first && kind != Kind::Empty && !is_text && row.width() > 1 {
            message += ". If the column names the rows, pass `--index yes`";
        }
        message
    }

    fn ragged(&self, row: &Row) -> String {
        let (line, typical) = (row.line, self.layout.typical);
        let advice = match row.width() + typical.width() {
            3 if row.text.contains(',') || typical.text.contains(',') => {
                ". If commas mark decimals, pass `--decimal comma`".into()
            }
            _ if self.rows == 0 => format!(". If it is a title, pass `--skip-rows {line}`"),
            _ => String::new(),
        };
        let (cells, text, width) =
            (counted(row.width(), "cell"), excerpt(&row.text), typical.width());
        format!("line {line} has {cells}, but line {} has {width}: {text}{advice}", typical.line)
    }

    pub(super) fn finish(mut self) -> Result<Table<T>, String> {
        let count = |kind| self.layout.columns.iter().filter(|&&column| column == kind).count();
        let names = ["index column", "word column", "empty column"];
        self.skipped.extend(
            names.into_iter().zip([Column::Index, Column::Words, Column::Blank].map(count)),
        );
        self.skipped.retain(|_, count| *count > 0);
        let skipped =
            Vec::from_iter(self.skipped.iter().map(|(noun, &count)| counted(count, noun)));
        let mut notes = Vec::from_iter(
            (!skipped.is_empty()).then(|| format!("skipped {}", skipped.join(", "))),
        );
        notes.extend(self.has_totals.then(|| "the totals are read as data".into()));
        let values = self.values.finish(self.layout.typical.delimiter, &mut notes)?;
        let shape = Shape::new(&[self.rows, count(Column::Numbers) + count(Column::Truths)]);
        Ok(Table { shape: shape.ok_or("the table has more than 2^40 cells")?, values, notes })
    }
}

/// As spreadsheets, pandas and R name a row or a column of totals.
fn is_total(name: &str) -> bool {
    ["total", "totals", "grand total", "all", "sum"]
        .iter()
        .any(|one| one.eq_ignore_ascii_case(name))
}
