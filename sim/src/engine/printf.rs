//! The conversions of C's `printf`. As under CUDA, the host's C library writes the numbers.

use libc::snprintf;

use super::Step;

/// The longest string, field or precision.
pub(super) const LONGEST: usize = 4096;

/// One conversion, such as `%-8.3lf`.
pub(super) struct Conversion {
    flags: String,
    width: usize,
    pub precision: Option<usize>,
    length: String,
    pub kind: char,
}

fn take_while<'t>(text: &mut &'t str, wanted: impl Fn(char) -> bool) -> &'t str {
    let (taken, rest) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    *text = rest;
    taken
}

impl Conversion {
    /// Parses what follows a `%`. `star` gives the value of a `*`.
    pub fn parse(text: &mut &str, mut star: impl FnMut() -> Step<i32>) -> Step<Self> {
        let mut flags = take_while(text, |c| "-+ #0".contains(c)).to_owned();
        let mut number =
            |text: &mut &str| match take_while(text, |c| c == '*' || c.is_ascii_digit()) {
                "*" => star(),
                digits => Ok(digits.parse().unwrap_or(0)),
            };
        let width = number(text)?;
        flags.extend((width < 0).then_some('-'));
        let precision = if take_while(text, |c| c == '.').is_empty() { -1 } else { number(text)? };
        let length = take_while(text, |c| "hlzjt".contains(c)).to_owned();
        let mut characters = text.chars();
        let kind = characters.next().unwrap_or('%');
        *text = characters.as_str();
        let precision = usize::try_from(precision).ok().map(|precision| precision.min(LONGEST));
        Ok(Self {
            flags,
            width: (width.unsigned_abs() as usize).min(LONGEST),
            precision,
            length,
            kind,
        })
    }

    /// The number whose bits `next` gives, from so many bytes. `None` for any other kind.
    pub fn number(&self, next: impl FnOnce(u32) -> Step<u64>) -> Step<Option<String>> {
        let Self { width, kind, .. } = *self;
        let is_float = match kind {
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => false,
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A' => true,
            _ => return Ok(None),
        };
        let length = match &*self.length {
            _ if is_float => "",
            "" | "hh" => &self.length,
            short if short.starts_with('h') => "h",
            _ => "ll",
        };
        let bits = next(if is_float || length == "ll" { 8 } else { 4 })?;
        // C leaves `#` undefined for a decimal integer.
        let flags = self.flags.replace(|flag| flag == '#' && "diu".contains(kind), "");
        let precision = self.precision.map_or(String::new(), |digits| format!(".{digits}"));
        let format = format!("%{flags}*{precision}{length}{kind}\0");
        // No float has more than 309 digits before its point.
        let mut text = vec![0_u8; width + self.precision.unwrap_or(0) + 320];
        let (to, room, format) = (text.as_mut_ptr().cast(), text.len(), format.as_ptr().cast());
        // SAFETY: the format has one conversion, which takes a width and the type that it is given.
        let len = unsafe {
            match length {
                _ if is_float => snprintf(to, room, format, width as i32, f64::from_bits(bits)),
                "ll" => snprintf(to, room, format, width as i32, bits),
                _ => snprintf(to, room, format, width as i32, bits as u32),
            }
        };
        text.truncate(len as usize);
        Ok(Some(String::from_utf8_lossy(&text).into_owned()))
    }

    pub fn pad(&self, text: &str) -> String {
        let width = self.width;
        if self.flags.contains('-') { format!("{text:<width$}") } else { format!("{text:>width$}") }
    }
}
