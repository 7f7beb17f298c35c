//! Finds an entry or a variable by the name that its author gave it.

use cpp_demangle::{DemangleOptions, Symbol};

/// The most names that an error lists.
const MAX_LISTED: usize = 40;
/// The longest name that keeps its template arguments in a report.
const MAX_SHOWN: usize = 60;

/// The name in the source, such as `scale<float>` for `_Z5scaleIfEvPT_`. Numba's names too are C++'s.
fn plain(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let Some(mut name) = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok())
    else {
        return symbol.to_owned();
    };
    while let Some(start) = name.find("[abi:")
        && let Some(length) = name[start..].find(']')
    {
        name.replace_range(start..=start + length, "");
    }
    name
}

/// The types of a C++ function's parameters, such as `float const*`. None for any other symbol.
pub fn parameter_types(symbol: &str) -> Option<Vec<String>> {
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
    let declaration = parsed.demangle().ok()?;
    let (mut types, mut depth, mut end) = (Vec::new(), 0, declaration.len().checked_sub(1)?);
    for (at, character) in declaration[..end].char_indices().rev() {
        match character {
            '(' | ',' if depth == 0 => {
                types.insert(0, declaration[at + 1..end].trim().to_owned());
                end = at;
                if character == '(' {
                    return Some(types);
                }
            }
            ')' | '>' => depth += 1,
            '(' | '<' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// `reduce<256>` for `reduce<(unsigned int)256>`.
fn without_casts(name: &str) -> String {
    let is_number = |rest: &str| rest.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    let mut parts = name.split('(');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| match part.split_once(')') {
        Some((_, rest)) if is_number(rest) => text + rest,
        _ => text + "(" + part,
    })
}

/// The plain name, without template arguments that would fill a screen.
pub fn shown(symbol: &str) -> String {
    let mut name = without_casts(&plain(symbol));
    // These two hide their kernels in namespaces that users never write.
    if let Some((library @ ("cub" | "thrust"), rest)) = name.split_once("::") {
        let path = rest.split('<').next().unwrap_or_default();
        name = format!("{library}::{}", path.rsplit("::").next().unwrap_or_default());
    }
    match name.split_once('<') {
        Some((start, _)) if name.len() > MAX_SHOWN => format!("{start}<…>"),
        _ => name,
    }
}

/// The position of the symbol that `wanted` means. It may leave out namespaces and template
/// arguments if that leaves one choice. `kind` is what a symbol is called, then what several are.
pub(crate) fn find(symbols: &[&str], wanted: &str, kind: [&str; 2]) -> Result<usize, String> {
    if let Some(exact) = symbols.iter().position(|&symbol| symbol == wanted) {
        return Ok(exact);
    }
    let [one, many] = kind;
    let meant: Vec<_> =
        (0..symbols.len()).filter(|&at| means(wanted, &plain(symbols[at]))).collect();
    match meant[..] {
        [only] => Ok(only),
        [] => Err(format!("the PTX has no {one} `{wanted}`; its {many} are: {}", list(symbols))),
        _ => {
            let meant: Vec<_> = meant.into_iter().map(|at| symbols[at]).collect();
            Err(format!("`{wanted}` could be any of these {many}: {}", list(&meant)))
        }
    }
}

fn means(wanted: &str, name: &str) -> bool {
    let [wanted, name] =
        [wanted, name].map(|text| format!("::{}", without_casts(text).replace(' ', "")));
    let without_arguments = name.split('<').next().unwrap_or_default();
    name.ends_with(&wanted) || without_arguments.ends_with(&wanted)
}

/// Plain names, and the symbol itself where overloads share one.
pub(crate) fn list(symbols: &[&str]) -> String {
    let names: Vec<_> = symbols.iter().take(MAX_LISTED).map(|symbol| plain(symbol)).collect();
    let shown = names.iter().zip(symbols).map(|(name, &symbol)| {
        if names.iter().filter(|&other| other == name).count() > 1 { symbol } else { name }
    });
    let shown: Vec<_> = shown.chain((symbols.len() > MAX_LISTED).then_some("…")).collect();
    if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYMBOLS: [&str; 6] = [
        "add",
        "_ZN4math5scaleIfEEvPT_",
        "_ZN4math5scaleIdEEvPT_",
        "_Z4fillPf",
        "_Z4fillPi",
        "_ZN8__main__5shiftB2v1B4cw51E5ArrayIfLi1E1C7mutable7alignedEf",
    ];

    fn entry(wanted: &str) -> Result<usize, String> {
        find(&SYMBOLS, wanted, ["entry", "entries"])
    }

    #[test]
    fn a_name_may_be_as_short_as_leaves_one_choice() {
        let names =
            ["add", "math::scale<float>", "scale<double>", "_Z4fillPf", "_Z4fillPi", "shift"];
        assert_eq!(names.map(entry), [0, 1, 2, 3, 4, 5].map(Ok));
    }

    #[test]
    fn a_number_needs_no_cast() {
        let symbols = ["_Z6reduceILj128EEvPf", "_Z6reduceILj256EEvPf"];
        for name in ["reduce<256>", "reduce<(unsigned int)256>"] {
            assert_eq!(find(&symbols, name, ["entry", "entries"]), Ok(1));
        }
        assert_eq!(shown(symbols[0]), "reduce<128>");
    }

    #[test]
    fn only_long_template_arguments_are_left_out() {
        assert_eq!(shown(SYMBOLS[1]), "math::scale<float>");
        assert_eq!(shown(&format!("_Z4gemmI{}Evv", "f".repeat(20))), "gemm<…>");
    }

    #[test]
    fn an_error_lists_names_that_work() {
        assert!(entry("scale").unwrap_err().ends_with("math::scale<float>, math::scale<double>"));
        assert!(entry("fill").unwrap_err().ends_with("_Z4fillPf, _Z4fillPi"));
        assert!(
            entry("hift").unwrap_err().contains("no entry `hift`; its entries are: add, math::")
        );
    }
}
