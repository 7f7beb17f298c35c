//! What a launch gives a kernel for one of its parameters.

use crate::array::Untyped;
use crate::{DeviceSlice, DeviceSliceMut};
use bytemuck::Pod;
use sim::ParameterKind;

/// An argument of a launch. Numbers convert with `Arg::from`.
#[derive(Clone, Debug)]
pub struct Arg<'a> {
    pub(crate) bytes: Vec<u8>,
    pub(super) kind: ParameterKind,
    pub(crate) array: Option<Untyped<'a>>,
}

impl<'a> Arg<'a> {
    /// A `*const T` to an array or a view.
    pub fn pointer<T: Pod>(view: impl Into<DeviceSlice<'a, T>>) -> Self {
        let view = view.into();
        let bytes = view.address().to_le_bytes().to_vec();
        Self { bytes, kind: ParameterKind::Pointer, array: Some(view.untyped()) }
    }

    /// A `*mut T` to an array or a view.
    pub fn pointer_mut<T: Pod>(view: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        Self::pointer(view.into().into_shared())
    }

    /// A Rust `&[T]`: one parameter that holds the address and the length.
    pub fn slice<T: Pod>(view: impl Into<DeviceSlice<'a, T>>) -> Self {
        let view = view.into();
        let bytes = [view.address(), view.len() as u64].map(u64::to_le_bytes).concat();
        Self { bytes, kind: ParameterKind::Bytes, array: Some(view.untyped()) }
    }

    /// As [`slice`](Self::slice), for a kernel that writes.
    pub fn slice_mut<T: Pod>(view: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        Self::slice(view.into().into_shared())
    }

    /// Any plain value, such as an array or a `#[repr(C)]` struct.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// Any other value, as its bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), kind: ParameterKind::Bytes, array: None }
    }
}

macro_rules! number_args {
    ($kind:ident: $($number:ty),*) => {$(
        impl From<$number> for Arg<'_> {
            fn from(number: $number) -> Self {
                Self { kind: ParameterKind::$kind, ..Self::bytes(&number.to_le_bytes()) }
            }
        }
    )*};
}

number_args!(Integer: u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
number_args!(Float: f32, f64);
