//! Typed data on its way into a run, or out of it.

use std::fmt;
use std::ops::Range;

use half::{bf16, f16};
use sim::Machine;

use crate::words::{grouped, number};
use crate::{Error, Result};

macro_rules! elements {
    ($($variant:ident: $type:ident),*) => {
        /// A type of number. It displays as Rust's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Element {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant),*
        }

        impl Element {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Rust's name for it, such as `f32`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($type)),*
                }
            }

            /// Its size in bytes.
            pub fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>()),*
                }
            }

            /// The little-endian bytes of the number that `text` spells, if this type has it.
            pub fn parse(self, text: &str) -> Option<Vec<u8>> {
                let bytes = match self {
                    $(Self::$variant => text.parse::<$type>().ok()?.to_le_bytes().to_vec()),*
                };
                let number = Array { bytes: Some(bytes), ..Array::uninitialised(self, &[]) };
                let overflows = number.float(0).is_infinite() && text.contains(char::is_numeric);
                number.bytes.filter(|_| !overflows)
            }
        }

        $(
            impl From<&[$type]> for Array {
                fn from(values: &[$type]) -> Self {
                    let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
                    let shape = vec![values.len() as u64];
                    Self { element: Element::$variant, shape, bytes: Some(bytes), fill: None, formula: None }
                }
            }
        )*
    };
}

elements!(
    F32: f32, F64: f64, F16: f16, Bf16: bf16, I8: i8, I16: i16, I32: i32, I64: i64,
    U8: u8, U16: u16, U32: u32, U64: u64
);

impl Element {
    /// The one with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.name() == name)
    }

    /// The little-endian bytes of the nearest float, or of the whole part wrapped into range.
    fn encode(self, value: f64) -> impl Iterator<Item = u8> {
        self.bits_of(value).to_le_bytes().into_iter().take(self.size())
    }

    pub(crate) fn bits_of(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            _ => value as i128 as u64,
        }
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Numbers of one type, in C order. A slice of numbers converts with `Array::from`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub(crate) element: Element,
    pub(crate) shape: Vec<u64>,
    pub(crate) bytes: Option<Vec<u8>>,
    /// In place of `bytes`, those of the one number that every element has.
    pub(crate) fill: Option<Vec<u8>>,
    /// In place of both, for one that is only predicted on.
    pub(crate) formula: Option<Formula>,
}

/// A rule for each element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    /// These bytes.
    Each(Vec<u8>),
    /// Zeros, but for these.
    Patches(sim::Patches),
    /// Its position.
    Ramp,
    /// From this seed: a float from 0 to 1, or an integer that is not negative and is below the length.
    Random(u64),
}

impl Array {
    /// An array of these little-endian bytes.
    ///
    /// # Errors
    /// If there are more or fewer bytes than the shape holds.
    pub fn new(element: Element, shape: &[u64], bytes: Vec<u8>) -> Result<Self> {
        if product(shape).checked_mul(element.size() as u64) != Some(bytes.len() as u64) {
            return Err(Error(format!("{} bytes are not {element}{shape:?}", bytes.len())));
        }
        Ok(Self { bytes: Some(bytes), ..Self::uninitialised(element, shape) })
    }

    /// An array whose element at each position in C order is `value(position)`, rounded to a
    /// float's type or wrapped into an integer's.
    pub fn from_fn(element: Element, shape: &[u64], mut value: impl FnMut(u64) -> f64) -> Self {
        let bytes = (0..product(shape)).flat_map(|at| element.encode(value(at))).collect();
        Self { bytes: Some(bytes), ..Self::uninitialised(element, shape) }
    }

    /// Room for a kernel's output. Reading it before writing it is a finding.
    pub fn uninitialised(element: Element, shape: &[u64]) -> Self {
        Self { element, shape: shape.to_vec(), bytes: None, fill: None, formula: None }
    }

    /// One number over and over, for a buffer too large to spell out. It has no [`Self::bytes`].
    #[doc(hidden)]
    pub fn filled(element: Element, shape: &[u64], number: Vec<u8>) -> Self {
        Self { fill: Some(number), ..Self::uninitialised(element, shape) }
    }

    /// One of any size, for [`Workload::predict`](crate::Workload::predict) alone.
    #[doc(hidden)]
    pub fn imagined(element: Element, shape: &[u64], formula: Formula) -> Self {
        Self { formula: Some(formula), ..Self::uninitialised(element, shape) }
    }

    /// Makes it a buffer of `machine`, and returns the address.
    pub(crate) fn allocate(&self, machine: &mut Machine, name: &str) -> Result<u64, sim::Error> {
        let bytes = product(&self.shape).saturating_mul(self.element.size() as u64);
        match &self.fill {
            Some(number) => machine.allocate_filled(name, bytes, number),
            None => {
                machine.allocate(name, bytes).and_then(|at| self.upload(machine, at).map(|()| at))
            }
        }
    }

    /// Copies it to a new buffer. A float whose bits are all ones is what unwritten memory is saved
    /// as, and no arithmetic makes it, so it stays unwritten.
    #[doc(hidden)]
    pub fn upload(&self, machine: &mut Machine, address: u64) -> Result<(), sim::Error> {
        let size = self.element.size();
        let spelt = self.fill.as_ref().map(|number| number.repeat(product(&self.shape) as usize));
        let (bytes, mut start) = (spelt.as_deref().unwrap_or(self.bytes()), 0);
        let floats = bytes.chunks(size).enumerate().take_while(|_| self.element.is_float());
        let holes = floats.filter(|(_, float)| float.iter().all(|&byte| byte == 0xff));
        for end in holes.map(|(at, _)| at * size).chain([bytes.len()]) {
            machine.write(address + start as u64, &bytes[start..end])?;
            start = end + size;
        }
        Ok(())
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its size along each axis.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its little-endian bytes; none if it is uninitialised.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    /// As floats of this type, if it is one: a kernel can do no better than its nearest value.
    pub(crate) fn rounded_like(self, element: Element) -> Self {
        if !element.is_float() || element == self.element {
            return self;
        }
        Self::from_fn(element, &self.shape, |at| self.float(at as usize))
    }

    /// The bytes from one element to the next along each axis.
    pub(crate) fn strides(&self) -> Vec<u64> {
        let stride =
            |axis| product(&self.shape[axis + 1..]).saturating_mul(self.element.size() as u64);
        (0..self.shape.len()).map(stride).collect()
    }

    fn bits(&self, at: usize) -> u64 {
        let size = self.element.size();
        self.bytes()[at * size..][..size].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// An element, unless it is a float.
    pub(crate) fn integer(&self, at: usize) -> Option<i128> {
        use Element::*;
        let (bits, unused) = (self.bits(at), 64 - 8 * self.element.size());
        match self.element {
            F16 | Bf16 | F32 | F64 => None,
            I8 | I16 | I32 | I64 => Some(((bits << unused).cast_signed() >> unused).into()),
            U8 | U16 | U32 | U64 => Some(bits.into()),
        }
    }

    pub(crate) fn float(&self, at: usize) -> f64 {
        match (self.integer(at), self.element, self.bits(at)) {
            (Some(integer), ..) => integer as f64,
            (_, Element::F16, bits) => f16::from_bits(bits as u16).into(),
            (_, Element::Bf16, bits) => bf16::from_bits(bits as u16).into(),
            (_, Element::F32, bits) => f32::from_bits(bits as u32).into(),
            (.., bits) => f64::from_bits(bits),
        }
    }

    /// An element as text, by its position in C order.
    #[doc(hidden)]
    pub fn display(&self, at: usize) -> String {
        match self.integer(at) {
            Some(integer) => integer.to_string(),
            None if self.element == Element::F64 => number(self.float(at)),
            None => number(self.float(at) as f32),
        }
    }
}

/// The elements in an array of this shape.
pub fn product(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |product, &size| product.saturating_mul(size))
}

/// A warning if a run has written only part of a buffer. `holes` are the bytes that it has not.
#[doc(hidden)]
pub fn unwritten_part(
    name: &str,
    element: Element,
    shape: &[u64],
    holes: &[Range<u64>],
) -> Option<String> {
    let size = element.size() as u64;
    let whole = holes.iter().map(|hole| hole.start.div_ceil(size)..hole.end / size);
    let whole: Vec<_> = whole.filter(|elements| !elements.is_empty()).collect();
    let (count, len) = (whole.iter().map(|it| it.end - it.start).sum::<u64>(), product(shape));
    let first = element_name(name, shape, whole.first().filter(|_| count < len)?.start as usize);
    let [count, len] = [count, len].map(grouped);
    Some(format!(
        "uninitialised: {count} of the {len} elements of `{name}` were never written, from {first} \
         on; this works only if nothing uses them"
    ))
}

/// The element at a position in C order, as in `c[1, 0]`.
pub(crate) fn element_name(name: &str, shape: &[u64], at: usize) -> String {
    let index = |axis| at as u64 / product(&shape[axis + 1..]) % shape[axis];
    let indices: Vec<_> = (0..shape.len()).map(|axis| index(axis).to_string()).collect();
    format!("{name}[{}]", indices.join(", "))
}
