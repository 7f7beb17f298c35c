//! `--arg`: one argument of a kernel, written on the command line.

use std::path::PathBuf;
use std::str::FromStr;

use explain::Element;

const FORMS: &str = "expected a form like i32=64, f32[1024]=1, f32[1024], @file.npy or \
                     {f32[8]=ramp,i32=8}; --help lists them all";
const TENSOR_MAP: &str = "expected a tile and a buffer, as in tensormap:8x32:f32[64x64]=ramp";
/// The deepest that structs go.
const MAX_NESTING: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ArgSpec {
    Scalar(Element, Vec<u8>),
    Buffer(Passing, Contents),
    Struct(Vec<ArgSpec>),
    StructPointer(Vec<ArgSpec>),
}

/// How a kernel is told where a buffer is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Passing {
    Pointer,
    Slice,
    Numba,
    TensorMap { tile: Vec<u32>, swizzle_bytes: u32 },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Contents {
    Typed {
        element: Element,
        shape: Vec<u64>,
        fill: Fill,
    },
    /// With the type that is asked of it, if one is.
    File(Option<Element>, PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fill {
    Nothing,
    /// The bytes of one element.
    Each(Vec<u8>),
    /// The bytes of them all.
    Values(Vec<u8>),
    Ramp,
    Random,
}

impl ArgSpec {
    /// The files that it reads.
    pub(crate) fn files(&self) -> Vec<&PathBuf> {
        match self {
            Self::Buffer(_, Contents::File(_, path)) => vec![path],
            Self::Struct(fields) | Self::StructPointer(fields) => {
                fields.iter().flat_map(Self::files).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl FromStr for ArgSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(inside) = text.strip_prefix("*{") {
            return fields(inside).map(Self::StructPointer);
        }
        if let Some(inside) = text.strip_prefix('{') {
            return fields(inside).map(Self::Struct);
        }
        let (passing, text) = passing(text)?;
        if let Some((name, path)) = text.split_once('@') {
            let element = (!name.is_empty()).then(|| element_named(name)).transpose()?;
            return Ok(Self::Buffer(passing, Contents::File(element, path.into())));
        }
        let (form, value) = text.split_once('=').map_or((text, None), |(l, r)| (l, Some(r.trim())));
        let array = form.trim().strip_suffix(']').and_then(|form| form.split_once('['));
        let element = element_named(array.map_or(form.trim(), |(name, _)| name))?;
        match (array, value) {
            (Some((_, shape)), _) => {
                let shape = sizes(shape).ok_or("the length is not a whole number")?;
                let fill = value.map_or(Ok(Fill::Nothing), |value| fill(element, &shape, value))?;
                Ok(Self::Buffer(passing, Contents::Typed { element, shape, fill }))
            }
            (None, Some(value)) if passing == Passing::Pointer => {
                Ok(Self::Scalar(element, number(element, value)?))
            }
            (None, _) => Err(FORMS.to_owned()),
        }
    }
}

/// The fields of a struct, from after its opening brace.
fn fields(text: &str) -> Result<Vec<ArgSpec>, String> {
    let text = text.trim_end().strip_suffix('}').ok_or("a struct must end with }")?;
    let (mut fields, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, character) in text.char_indices() {
        // A comma before a number continues a buffer's list of values.
        let is_value = || {
            text[at + 1..].split(',').next().is_some_and(|next| next.trim().parse::<f64>().is_ok())
        };
        match character {
            '{' | '[' if depth == MAX_NESTING => {
                return Err(format!("structs are nested more than {MAX_NESTING} deep"));
            }
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            ',' if depth == 0 && !is_value() => {
                fields.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    fields.push(&text[start..]);
    fields.into_iter().map(|field| field.trim().parse()).collect()
}

/// What comes before a buffer, and the rest.
fn passing(text: &str) -> Result<(Passing, &str), String> {
    if let Some(rest) = text.strip_prefix('&') {
        return Ok((Passing::Slice, rest));
    }
    if let Some(rest) = text.strip_prefix("numba:") {
        return Ok((Passing::Numba, rest));
    }
    let Some(rest) = text.strip_prefix("tensormap:") else { return Ok((Passing::Pointer, text)) };
    let (tile, rest) = rest.split_once(':').ok_or(TENSOR_MAP)?;
    let swizzled = rest.strip_prefix("swizzle").and_then(|rest| rest.split_once(':'));
    let (swizzle, rest) = swizzled.unwrap_or(("0", rest));
    let (tile, swizzle_bytes) = sizes(tile).zip(swizzle.parse().ok()).ok_or(TENSOR_MAP)?;
    Ok((Passing::TensorMap { tile, swizzle_bytes }, rest))
}

fn sizes<T: FromStr>(text: &str) -> Option<Vec<T>> {
    // `0x100` would otherwise be read as no rows of 100.
    let text = Some(text).filter(|text| !text.starts_with("0x"))?;
    text.split(['x', ',']).map(|size| size.trim().parse().ok()).collect()
}

fn fill(element: Element, shape: &[u64], text: &str) -> Result<Fill, String> {
    let values: Vec<_> = text.split(',').map(str::trim).collect();
    let len = explain::product(shape);
    match values[..] {
        ["ramp"] => Ok(Fill::Ramp),
        ["random"] => Ok(Fill::Random),
        [value] => number(element, value).map(Fill::Each),
        _ if values.len() as u64 != len => {
            Err(format!("the length is {len}, and {} values are given", values.len()))
        }
        _ => {
            let bytes: Result<Vec<_>, _> =
                values.iter().map(|text| number(element, text)).collect();
            Ok(Fill::Values(bytes?.concat()))
        }
    }
}

fn element_named(name: &str) -> Result<Element, String> {
    Element::named(name).ok_or_else(|| {
        let names: Vec<_> = Element::ALL.iter().map(|element| element.name()).collect();
        format!("{FORMS}. Start with one of the types {}", names.join(", "))
    })
}

fn number(element: Element, text: &str) -> Result<Vec<u8>, String> {
    element.parse(text).ok_or_else(|| format!("the value is not a valid {element}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_parses() {
        let bytes = |passing, shape: &[u64], fill| {
            let contents = Contents::Typed { element: Element::U8, shape: shape.to_vec(), fill };
            ArgSpec::Buffer(passing, contents)
        };
        let one = ArgSpec::Scalar(Element::U8, vec![1]);
        let pair = bytes(Passing::Pointer, &[1, 2], Fill::Values(vec![3, 4]));
        let map = Passing::TensorMap { tile: vec![8, 32], swizzle_bytes: 32 };
        let cases = [
            ("u8=1", one.clone()),
            ("u8[8]=1", bytes(Passing::Pointer, &[8], Fill::Each(vec![1]))),
            ("&u8[8]", bytes(Passing::Slice, &[8], Fill::Nothing)),
            ("numba:u8[2x4]=random", bytes(Passing::Numba, &[2, 4], Fill::Random)),
            ("tensormap:8x32:swizzle32:u8[64x64]=ramp", bytes(map, &[64, 64], Fill::Ramp)),
            (
                "&@a=b,@.npy",
                ArgSpec::Buffer(Passing::Slice, Contents::File(None, "a=b,@.npy".into())),
            ),
            (
                "{u8[1,2]=3,4, *{u8=1,u8=1},u8=1}",
                ArgSpec::Struct(vec![pair, ArgSpec::StructPointer(vec![one.clone(); 2]), one]),
            ),
        ];
        for (text, spec) in cases {
            assert_eq!(text.parse(), Ok(spec));
        }
    }

    #[test]
    fn mistakes_are_named() {
        let deep = "{".repeat(99) + &"}".repeat(99);
        let cases = [
            ("u8=256", "not a valid u8"),
            ("f32=1e50", "not a valid f32"),
            ("f16[4]=70000", "not a valid f16"),
            ("float=1", "one of the types"),
            ("f32[-1]", "length"),
            ("f32[3]=1,2", "2 values"),
            ("f32", "expected a form"),
            ("&i32=1", "expected a form"),
            ("{}", "expected a form"),
            ("{i32=1", "must end with }"),
            ("tensormap:f32[8]", "a tile and a buffer"),
            (&deep, "nested"),
        ];
        for (text, cause) in cases {
            assert!(text.parse::<ArgSpec>().unwrap_err().contains(cause), "{text}");
        }
    }
}
