//! Tables that common programs write with two meanings. Each is refused, with the flag that settles it.

use super::hints::{Delimiter, Hints};
use super::layout::{Layout, repeats_a_name};
use super::number::{self, Kind, is_integer, is_number};
use super::row::{Row, counts_from};
use crate::cli::terminal::excerpt;

/// A note if each line, such as `1,5` or `1 234`, could also be one number.
pub(super) fn check(layout: &Layout, hints: &Hints) -> Result<Option<String>, String> {
    let (first, width) = (layout.body[0], layout.typical.width());
    let (line, by_spaces) = (first.line, first.delimiter == Delimiter::Space);
    let above = layout.above.last().filter(|row| layout.header.is_none() && row.line + 1 == line);
    let has_one_name = above.is_some_and(|row| !row.text.contains([' ', ',', ':']));
    let is_padded = |cell: &str| matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_odd =
        |row: &&&Row| has_one_name || row.cell(0) == "-0" || row.cells().skip(1).any(is_padded);
    let is_one_number = |row: &&Row| (2..8).contains(&row.width()) && is_number(&row.text);
    let is_open = hints.delimiter.is_none() && hints.decimal.is_none() && layout.header.is_none();
    let may_be_one = is_open && layout.body.iter().all(is_one_number);
    let [one, two] = match by_spaces {
        true => ["`--delimiter semicolon` for one column", "`--delimiter space`"],
        false => ["`--decimal comma` for one column", "`--delimiter comma`"],
    };
    let note = may_be_one.then(|| format!("read as {width} columns; pass {one}"));
    if may_be_one && let Some(row) = layout.body.iter().find(is_odd) {
        let cell = format!("{} on line {}", excerpt(&row.text), row.line);
        return Err(format!(
            "ambiguous: {cell} may be one number or two. Pass {one}, or {two} for two"
        ));
    }
    if hints.header.is_some() {
        return Ok(note);
    }
    if let Some(names) = above.filter(|names| hints.index.is_none() && names.count(Kind::Word) > 0)
    {
        // A title has spaces between its words, and after its commas.
        let is_list = !by_spaces && !names.text.contains(", ") && !names.text.contains("; ");
        let is_counted = counts_from(layout.body.iter().map(|row| row.cell(0))).is_some();
        if is_list && names.width() > 1 && names.cells().count() != layout.columns.len()
            || names.width() + 1 == width && is_counted && layout.body.len() > 1
        {
            return Err(format!(
                "ambiguous: line {0} has {1} names, but line {line} has {width} cells. Pass `--skip-rows \
                 {0}` if line {0} is a title, or `--index yes` if column 1 names the rows",
                names.line,
                names.width(),
            ));
        }
    }
    let skip = layout.header.map_or(String::new(), |names| format!("--skip-rows {} ", names.line));
    match layout.header.is_none_or(repeats_a_name) && looks_like_names(layout) {
        true => Err(format!(
            "ambiguous: line {line} is unlike the rows below. Pass `{skip}--header yes` if it is a \
             header, or `--header no` if it is data"
        )),
        false => Ok(note),
    }
}

/// Whether the first row of numbers alone holds years, or integers, or steps evenly beside a name.
fn looks_like_names<'a>(layout: &Layout<'a>) -> bool {
    let [first, ref below @ ..] = layout.body[..] else { return false };
    let data =
        |row: &'a Row| row.cells().zip(0..).filter(|(_, at)| layout.is_data(*at)).map(|c| c.0);
    let values = |row| data(row).filter_map(|text| number::read(text).into_iter().flatten().next());
    let steps = |row| values(row).zip(values(row).skip(1)).map(|(left, right)| right - left);
    let any_below = |is: fn(&str) -> bool| below.iter().flat_map(|&row| data(row)).any(is);
    let (Some(start), false) = (values(first).next(), below.is_empty()) else { return false };
    let names = data(first).count();
    let rises = steps(first).all(|step| step > 0.0) && (names > 1 || start == 0.0);

    let is_year = |text: &str| text.parse().is_ok_and(|year: u32| (1900..2100).contains(&year));
    let is_even = |row| steps(row).zip(steps(row).skip(1)).all(|(a, b)| (a / b - 1.0).abs() < 1e-6);
    // A program that writes `3.0` writes no value as `3`. People start a small table with `1,2,3`.
    let has_whole_floats = || any_below(|text| text.ends_with(".0") || text.ends_with(",0"));
    let is_typed = (1.0..10.0).contains(&start) && below.len() < 3;
    let has_names = layout.is_labelled() || layout.header.is_some();
    let is_large = names > 1 && below.len() > 1;
    let has_sign = rises && !is_typed
        || is_large && (has_names || has_whole_floats() && !repeats_a_name(first));
    rises && data(first).all(is_year) && !any_below(is_year)
        || data(first).all(is_integer)
            && (has_sign && !any_below(is_integer) || rises && start == 0.0 && has_whole_floats())
        || layout.is_labelled()
            && names > 2
            && is_even(first)
            && !below.iter().any(|&row| is_even(row))
}
