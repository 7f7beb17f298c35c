//! What one cell holds: numbers as programs and spreadsheets write them, and what is not one.

use crate::cli::terminal::excerpt;

/// R's missing value. R saves NaN so too.
pub(super) const R_MISSING: &str = "NA";
const SPREADSHEET_ERRORS: &str =
    "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #NV #WERT! #SPILL!";
const PLACEHOLDERS: &str = "n/a na <na> null none missing - -- ? .";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Empty,
    Number,
    /// `True` or `False`.
    Truth,
    /// Meant as a value, like `$5` or `#N/A`, so never a reason to skip a row or a column.
    Faulty,
    /// A name or a date.
    Word,
}

impl Kind {
    pub(super) fn of(text: &str) -> Self {
        let leads_with_digit =
            text.chars().find(|c| c.is_alphanumeric()).is_some_and(char::is_numeric);
        let is_r_label = text.starts_with("[,") || text.ends_with(",]");
        match text {
            "" => Self::Empty,
            _ if is_number(text) => Self::Number,
            _ if truth(text).is_some() => Self::Truth,
            _ if is_missing(text) || leads_with_digit && !is_date(text) && !is_r_label => {
                Self::Faulty
            }
            _ => Self::Word,
        }
    }
}

/// The value of `text` if the decimal mark is a point, and if it is a comma.
pub(super) fn read(text: &str) -> [Option<f64>; 2] {
    match text.parse() {
        Ok(value) if !text.bytes().any(|byte| byte == b'.') => [Some(value); 2],
        Ok(value) => match text.trim_start_matches(['-', '+']).as_bytes() {
            [b'1'..=b'9', whole @ .., b'.', _, _, _]
                if whole.len() < 3 && !text.contains(['e', 'E']) =>
            {
                [Some(value), Some(f64::round(value * 1e3))]
            }
            _ => [Some(value), None],
        },
        _ if text == R_MISSING => [Some(f64::NAN); 2],

        _ => {
            // Files joined with `cat` keep their byte-order marks.
            let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let text = text.strip_prefix('\'').and_then(|t| t.strip_suffix('\'')).unwrap_or(text);
            [read_with(text, '.', ','), read_with(text, ',', '.')]
        }
    }
}

/// Reads `text` given its decimal mark, and the mark that may then group its thousands.
fn read_with(text: &str, decimal: char, thousands: char) -> Option<f64> {
    // A code page's no-break space is no UTF-8. Nor is its dash, but a range has no fraction.
    let is_space = |c| c == char::REPLACEMENT_CHARACTER && text.contains(decimal);
    let groups = |c| {
        c == thousands
            || matches!(c, ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}' | '\u{2009}')
            || is_space(c)
    };
    let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || groups(c));
    let mut whole = unsigned[..unsigned.len() - rest.len()].split(groups);
    let first = whole.next()?;
    let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_grouped = is_grouped && (rest.is_empty() || rest.starts_with(decimal));
    let has_stray_mark = unsigned.starts_with(',') || rest == "," || rest.contains(groups);
    if has_stray_mark || !whole.all(|group| is_grouped && group.len() == 3) {
        return None;
    }
    let characters = text.chars().filter(|&c| !groups(c)).map(|c| match c {
        '−' => '-',
        'd' | 'D' => 'e',
        c if c == decimal => '.',
        c => c,
    });
    let mut plain = String::with_capacity(text.len());
    plain.extend(characters);
    // Fortran writes `1D-3`, and drops the letter to make room for a third digit: `0.700-120`.
    if let [.., b'0'..=b'9', b'-' | b'+', _, _, _] = plain.as_bytes()
        && first.len() <= 1
        && rest.len() >= ".700-120".len()
    {
        plain.insert(plain.len() - 4, 'e');
    }
    plain.parse().ok()
}

pub(super) fn is_number(text: &str) -> bool {
    read(text).iter().any(Option::is_some)
}

/// Whether `text` is digits, perhaps after a sign.
pub(super) fn is_integer(text: &str) -> bool {
    text.parse::<i128>().is_ok()
}

pub(super) fn truth(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

pub(super) fn is_missing(text: &str) -> bool {
    is_one_of(SPREADSHEET_ERRORS, text) || is_one_of(PLACEHOLDERS, text)
}

/// Whether `text` is among `words`, which spaces part, in either case.
pub(super) fn is_one_of(words: &str, text: &str) -> bool {
    !text.is_empty() && words.split(' ').any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether `text` starts like `2024-01-31`, `31.01.24`, `31 Jan 2024`, `2024Q1` or `12:30`.
fn is_date(text: &str) -> bool {
    let first = text.split([' ', 'T']).next().unwrap_or(text);
    let is_month = |word| is_one_of("jan feb mar apr may jun jul aug sep oct nov dec", word);
    text.split([' ', '-']).filter_map(|word| word.get(..3)).any(is_month)
        || [('Q', 2..=2), ('-', 2..=3), (':', 2..=3), ('/', 3..=3), ('.', 3..=3)].into_iter().any(
            |(mark, parts)| {
                first.split(mark).all(is_integer) && parts.contains(&first.split(mark).count())
            },
        )
}

/// Why `text` cannot be read.
pub(super) fn fault(text: &str) -> String {
    let imaginary = text.trim_end_matches(')').strip_suffix(['i', 'j']);
    let why = match Kind::of(text) {
        Kind::Empty => return "the cell is empty; write a number or `nan` there".into(),
        Kind::Word => "is not a number",
        Kind::Number | Kind::Truth => "is unlike the rest of its column",
        _ if is_missing(text) => "stands for a missing value; write a number or `nan` there",
        _ if imaginary.is_some_and(|rest| rest.ends_with(char::is_numeric)) => {
            "is complex; save the real and imaginary parts separately"
        }
        _ if text.contains(char::REPLACEMENT_CHARACTER) => "is not UTF-8; pass `--encoding`",
        _ => "is not a number; write digits after any minus sign, with no unit, % or brackets",
    };
    format!("{} {why}", excerpt(text))
}
