//! The element types of .npy files, and their conversion to `f32`.

use std::fmt;

use half::f16;

use crate::cli::files::Narrowing;
use crate::cli::terminal::excerpt;

/// The other names that NumPy reads as each type, on a 64-bit Unix.
const SYNONYMS: [(&str, &[&str]); 13] = [
    ("f2", &["e", "float16", "half"]),
    ("f4", &["f", "float32", "single"]),
    ("f8", &["d", "float64", "double", "float"]),
    ("i1", &["b", "int8", "byte"]),
    ("i2", &["h", "int16", "short"]),
    ("i4", &["i", "int32", "intc"]),
    ("i8", &["l", "q", "p", "n", "int64", "int", "int_", "intp", "long", "longlong"]),
    ("u1", &["B", "uint8", "ubyte"]),
    ("u2", &["H", "uint16", "ushort"]),
    ("u4", &["I", "uint32", "uintc"]),
    ("u8", &["L", "Q", "P", "N", "uint64", "uint", "uintp", "ulong", "ulonglong"]),
    ("b1", &["?", "bool", "bool_"]),
    ("c", &["F", "D", "G"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Float,
    Signed,
    Unsigned,
    Bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    class: Class,
    pub(super) bytes: usize,
    big_endian: bool,
}

impl Element {
    /// Reads a type string such as `<f4`.
    pub(super) fn parse(descr: &str) -> Result<Self, String> {
        let big_endian = match descr.chars().next() {
            Some('<') => false,
            Some('>') => true,
            _ => cfg!(target_endian = "big"),
        };
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        let code =
            SYNONYMS.iter().find(|(_, all)| all.contains(&code)).map_or(code, |(code, _)| code);
        let (letter, digits) = code.split_at_checked(1).unwrap_or_default();
        let bytes = digits.parse().unwrap_or(0);
        let refuse = |what: &str, remedy: &str| {
            Err(format!("the header's type {} is {what}: {remedy}", excerpt(descr)))
        };
        let class = match (letter, bytes) {
            ("f", 2 | 4 | 8) => Class::Float,
            ("i", 1 | 2 | 4 | 8) => Class::Signed,
            ("u", 1 | 2 | 4 | 8) => Class::Unsigned,
            ("b", 1) => Class::Bool,
            ("c", _) => return refuse("complex", "save `.real` and `.imag` separately"),
            ("O", _) => return refuse("Python objects", CONVERT),
            ("U" | "S" | "a", _) => return refuse("strings", CONVERT),
            ("M" | "m", _) => return refuse("dates or durations", CONVERT),
            _ => return refuse("not float16, float32, float64 or an integer", CONVERT),
        };
        Ok(Self { class, bytes, big_endian })
    }

    /// Puts elements as they are stored into little-endian order.
    pub(super) fn make_little_endian(self, stored: &mut [u8]) {
        if self.big_endian {
            stored.chunks_exact_mut(self.bytes).for_each(<[u8]>::reverse);
        }
    }

    /// Converts little-endian elements, counting those that change.
    pub(super) fn to_f32(self, bytes: &[u8], out: &mut [f32], narrowing: &mut Narrowing) {
        use Class::*;
        match (self.class, self.bytes) {
            (Float, 4) if cfg!(target_endian = "little") => {
                bytemuck::cast_slice_mut(out).copy_from_slice(bytes);
            }
            (Float, 4) => convert(bytes, out, f32::from_le_bytes),
            (Float, 2) => convert(bytes, out, |x| f16::from_le_bytes(x).to_f32()),
            (Float, _) => convert(bytes, out, |x| narrowing.float(f64::from_le_bytes(x))),
            (Signed, 1) => convert(bytes, out, |x| i8::from_le_bytes(x).into()),
            (Signed, 2) => convert(bytes, out, |x| i16::from_le_bytes(x).into()),
            (Signed, 4) => convert(bytes, out, |x| narrowing.float(i32::from_le_bytes(x).into())),
            (Signed, _) => convert(bytes, out, |x| narrowing.integer(i64::from_le_bytes(x).into())),
            (Unsigned, 1) => convert(bytes, out, |[x]| x.into()),
            (Unsigned, 2) => convert(bytes, out, |x| u16::from_le_bytes(x).into()),
            (Unsigned, 4) => convert(bytes, out, |x| narrowing.float(u32::from_le_bytes(x).into())),
            (Unsigned, _) => {
                convert(bytes, out, |x| narrowing.integer(u64::from_le_bytes(x).into()));
            }
            (Bool, _) => convert(bytes, out, |[x]| (x != 0).into()),
        }
    }

    /// The type that a kernel would take it for.
    pub(super) fn for_kernel(self) -> explain::Element {
        let letter = match self.class {
            Class::Float => 'f',
            Class::Signed => 'i',
            Class::Unsigned | Class::Bool => 'u',
        };
        let name = format!("{letter}{}", self.bytes * 8);
        explain::Element::named(&name).expect("kernels take every type that parses")
    }

    /// Whether the type has values that `f32` lacks.
    pub(super) fn is_wider_than_f32(self) -> bool {
        self.bytes > if self.class == Class::Float { 4 } else { 2 }
    }
}

pub(super) const CONVERT: &str = "convert the array with `.astype(numpy.float32)`";

fn convert<const N: usize>(bytes: &[u8], out: &mut [f32], mut one: impl FnMut([u8; N]) -> f32) {
    for (value, element) in out.iter_mut().zip(bytes.as_chunks().0) {
        *value = one(*element);
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bits = self.bytes * 8;
        match self.class {
            Class::Float => write!(f, "float{bits}"),
            Class::Signed => write!(f, "int{bits}"),
            Class::Unsigned => write!(f, "uint{bits}"),
            Class::Bool => f.write_str("bool"),
        }
    }
}
