//! Tables that programs write with two meanings. Each is refused, with the flag that settles it.

use super::hints::{Delimiter, Hints};
use super::layout::{Layout, repeats_a_name};
use super::number::{self, Kind, is_integer, is_number};
use super::row::{Row, counts_from};
use crate::cli::terminal::excerpt;

/// Refuses the table, or gives a note if its lines could also be single numbers.
pub(super) fn check(layout: &Layout, hints: &Hints) -> Result<Option<String>, String> {
    let line = layout.body[0].line;
    let title = layout.above.last().filter(|row| layout.header.is_none() && row.line + 1 == line);
    let is_open = hints.delimiter.is_none() && hints.decimal.is_none() && layout.header.is_none();
    let note = if is_open { one_column_or_two(&layout.body, title.copied())? } else { None };
    if let (Some(title), None, None) = (title, hints.header, hints.index) {
        title_or_header(title, layout)?;
    }
    // Names that repeat have a second line, and a title that stands apart is no header.
    let is_whole =
        |names: &Row| !repeats_a_name(names) && (names.width() > 1 || names.line + 1 == line);
    if hints.header.is_none() && !layout.header.is_some_and(is_whole) && looks_like_names(layout) {
        let skip = layout.header.map_or(String::new(), |row| format!("--skip-rows {} ", row.line));
        return Err(format!(
            "ambiguous: line {line} is unlike the rows below. Pass `{skip}--header yes` if it is a \
             header, or `--header no` if it is data"
        ));
    }
    Ok(note)
}

/// `1,5` or `1 234` on every line is two columns, unless a cell like `05` or a lone name objects.
fn one_column_or_two(body: &[&Row], title: Option<&Row>) -> Result<Option<String>, String> {
    if !body.iter().all(|row| (2..8).contains(&row.width()) && is_number(&row.text)) {
        return Ok(None);
    }
    let [one, two] = match body[0].delimiter {
        Delimiter::Space => ["`--delimiter semicolon`", "`--delimiter space`"],
        _ => ["`--decimal comma`", "`--delimiter comma`"],
    };
    let has_one_name = title.is_some_and(|row| !row.text.contains([' ', ',', ':']));
    let is_padded = |cell: &str| matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_odd = |row: &Row| row.cell(0) == "-0" || row.cells().skip(1).any(is_padded);
    match body.iter().find(|row| has_one_name || is_odd(row)) {
        None => Ok(Some(format!("if each line is one number, pass {one}"))),
        Some(Row { text, line, .. }) => Err(format!(
            "ambiguous: {} on line {line} may be one number or two. Pass {one} for one, or {two}",
            excerpt(text)
        )),
    }
}

/// Words right above the numbers that are too few or too many to name the columns.
fn title_or_header(words: &Row, layout: &Layout) -> Result<(), String> {
    let (line, count, width) = (words.line, words.width(), layout.typical.width());
    // A title has spaces between its words, and after its commas.
    let is_list = words.delimiter != Delimiter::Space && !words.text.contains(", ");
    let is_misfit = words.count(Kind::Word) > 1 && words.cells().count() != layout.columns.len();
    let first_column = counts_from(layout.body.iter().map(|row| row.cell(0)));
    let is_counted = matches!((first_column, layout.body.len()), (Some(0), _) | (Some(1), 2..));
    if is_list && is_misfit || count + 1 == width && is_counted {
        return Err(format!(
            "ambiguous: line {line} has {count} names for {width} columns. Pass `--skip-rows {line}` \
             if it is a title, or `--index yes` if column 1 names the rows"
        ));
    }
    Ok(())
}

/// Whether the first row alone holds years, or integers, or goes in even steps beside a name.
fn looks_like_names<'a>(layout: &Layout<'a>) -> bool {
    let [first, ref below @ ..] = layout.body[..] else { return false };
    let data =
        |row: &'a Row| row.cells().zip(0..).filter(|(_, at)| layout.is_data(*at)).map(|c| c.0);
    let values = |row| data(row).filter_map(|text| number::read(text).into_iter().flatten().next());
    let steps = |row| values(row).zip(values(row).skip(1)).map(|(left, right)| right - left);
    let any_below = |is: fn(&str) -> bool| below.iter().flat_map(|&row| data(row)).any(is);
    let alone = |is| data(first).all(is) && !any_below(is);
    let (Some(start), false) = (values(first).next(), below.is_empty()) else { return false };
    // A table that names its rows usually names its columns too.
    let (names, is_labelled) = (data(first).count(), layout.is_labelled());
    let rises = steps(first).all(|step| step > 0.0) && (names > 1 || start == 0.0);

    let is_year = |text: &str| text.parse().is_ok_and(|year: u32| (1900..2100).contains(&year));
    let is_even = |row| steps(row).zip(steps(row).skip(1)).all(|(a, b)| (a / b - 1.0).abs() < 1e-6);
    let is_scale = names > 2 && is_even(first) && !below.iter().any(|&row| is_even(row));
    // People start a small table with `1,2,3`. A program that writes `3.0` writes no value as `3`.
    let is_typed = (1.0..10.0).contains(&start) && below.len() < 3;
    let is_by_program = any_below(|text| text.ends_with(".0") || text.ends_with(",0"));
    let has_sign =
        is_labelled || layout.header.is_some() || is_by_program && !repeats_a_name(first);
    let is_pandas_default = is_by_program && start == 0.0 && rises && data(first).all(is_integer);
    alone(is_year) && (rises || is_labelled)
        || alone(is_integer) && (rises && !is_typed || has_sign && names > 1 && below.len() > 1)
        || is_labelled && is_scale
        || is_pandas_default
}
