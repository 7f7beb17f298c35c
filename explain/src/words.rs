//! Tables, numbers and prose as people read them in a terminal.

use std::fmt::{Display, LowerExp};

use comfy_table::{CellAlignment, LineStyle, Table, TableStyle};
use textwrap::WordSplitter;

/// Where prose wraps.
pub(crate) const WIDTH: usize = 100;
/// The most characters of source in a row of the table.
pub(crate) const SOURCE_WIDTH: usize = 40;

/// `text` in lines of `width`, with one indent for the first and another for the rest. Kernels'
/// names and paths stay whole.
pub fn wrap(text: &str, width: usize, [first, rest]: [&str; 2]) -> String {
    let layout = textwrap::Options::new(width).initial_indent(first).subsequent_indent(rest);
    textwrap::fill(text, layout.word_splitter(WordSplitter::NoHyphenation).break_words(false))
}

/// A wrapped paragraph under a hanging mark.
pub(crate) fn bullet(mark: char, text: &str) -> String {
    wrap(&inert(text), WIDTH, [&format!("  {mark} "), "    "]) + "\n"
}

/// An indented table. A heading that starts with `>` marks a column to align right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    const RULED: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('─'));
    let mut table = Table::new();
    table.load_style(RULED);
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows);
    for (column, heading) in table.column_iter_mut().zip(headings) {
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().map(|line| format!(" {}", line.trim_end())).collect::<Vec<_>>().join("\n")
}

/// `1234567` as `1,234,567`.
pub fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// A float in the fewest digits that tell it from others, with an exponent if that is much shorter.
pub(crate) fn number(value: impl Display + LowerExp) -> String {
    let (plain, scientific) = (value.to_string(), format!("{value:e}"));
    if plain.len() > scientific.len() + 4 { scientific } else { plain }
}

/// Microseconds to three figures, in the unit that suits them.
pub fn duration(microseconds: f64) -> String {
    let (value, unit) = match microseconds {
        ..999.5 => (microseconds, "µs"),
        ..999_500.0 => (microseconds / 1e3, "ms"),
        _ => (microseconds / 1e6, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// A grid or a block, as in `16×16`.
pub fn extent(sizes: [u32; 3]) -> String {
    let used = sizes.iter().rposition(|&size| size > 1).unwrap_or(0);
    sizes[..=used].iter().map(u32::to_string).collect::<Vec<_>>().join("×")
}

/// `1 row` or `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}

/// `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// Text from a user's files on one line, with what a terminal would obey spelled out.
pub fn inert(text: &str) -> String {
    let shown = |character: char| match character {
        '\t' | '\n' | '\r' => " ".into(),
        _ if character.is_control() => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    if text.contains(char::is_control) { text.chars().map(shown).collect() } else { text.into() }
}

/// The first `width` characters.
pub(crate) fn clipped(text: &str, width: usize) -> String {
    match text.char_indices().nth(width - 1).filter(|_| text.chars().nth(width).is_some()) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_align_marked_columns_right() {
        let rows = [("naive", 7), ("coalesced", 1024)].map(|(a, b)| vec![a.into(), grouped(b)]);
        let text = table(&["kernel", ">sectors"], rows);
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines[2..], ["  naive            7", "  coalesced    1,024"]);
    }

    #[test]
    fn only_many_zeros_become_an_exponent() {
        assert_eq!(
            [1e4_f32, 1234.5, 0.001, 1e30, 1.5e-9].map(number),
            ["10000", "1234.5", "0.001", "1e30", "1.5e-9"]
        );
    }

    #[test]
    fn bullets_wrap_and_obey_no_escapes() {
        let text = bullet('!', &"word\r".repeat(30));
        assert_eq!(text.lines().map(str::len).collect::<Vec<_>>(), [98, 58]);
        assert!(!text.contains('\r'));
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clipped("ééé", 3), "ééé");
        assert_eq!(clipped("éééé", 3), "éé…");
    }
}
