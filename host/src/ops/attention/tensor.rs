//! Tensors of four dimensions, over memory anywhere.

use crate::{Device, DeviceArray, DeviceSlice, DeviceSliceMut, Pod};
use std::marker::PhantomData;

/// `[batch, heads, tokens, channels]` over `S`: anything that makes a [`Source`] or, for a result,
/// a [`Sink`]. The call that takes it checks it.
///
/// ```
/// use warpline::attention::Tensor;
/// let data = [0.0_f32; 2 * 5 * 3 * 8];
/// let three_heads_of_five_tokens = Tensor::new(&data, [2, 5, 3, 8]).swapped(1, 2);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Tensor<S> {
    data: S,
    shape: [usize; 4],
    strides: [isize; 4],
    is_window: bool,
}

impl<S> Tensor<S> {
    /// In row-major order, filling `data` exactly.
    pub fn new(data: S, shape: [usize; 4]) -> Self {
        let mut strides = [1_isize; 4];
        for axis in (0..3).rev() {
            let inner = shape[axis + 1].try_into().unwrap_or(isize::MAX);
            strides[axis] = strides[axis + 1].saturating_mul(inner);
        }
        Self { data, shape, strides, is_window: false }
    }

    /// Sets the distance in elements along each axis. The data may then go on past the tensor.
    ///
    /// An input's may be zero or negative. A slice or an array starts with the lowest element,
    /// whereas an address is that of element 0, 0, 0, 0. A result's channels are adjacent, and
    /// each of its other axes steps past all that the shorter strides reach.
    pub fn strides(self, strides: [isize; 4]) -> Self {
        Self { strides, is_window: true, ..self }
    }

    /// The same memory, with two of the axes 0 to 3 exchanged.
    pub fn swapped(mut self, axis: usize, other: usize) -> Self {
        self.shape.swap(axis, other);
        self.strides.swap(axis, other);
        self
    }

    pub(super) fn read<'a, T: 'a>(self) -> Operand<'a>
    where
        S: Into<Source<'a, T>>,
    {
        let Self { data, shape, strides, is_window } = self;
        Operand { memory: data.into().0, shape, strides, is_window, is_written: false }
    }

    pub(super) fn written<'a>(self) -> Operand<'a>
    where
        S: Into<Sink<'a>>,
    {
        let Self { data, shape, strides, is_window } = self;
        Operand { memory: data.into().0, shape, strides, is_window, is_written: true }
    }
}

/// Memory to read: a host slice, a [`DeviceArray`] or a view of one, or for
/// [`raw::attend`](crate::raw::attend) a device address.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a, T = f32>(Memory<'a>, PhantomData<&'a [T]>);

/// Floats to write: what makes a [`Source`], borrowed mutably.
#[derive(Debug)]
pub struct Sink<'a>(Memory<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) struct Memory<'a> {
    pub place: Place<'a>,
    pub address: u64,
    /// In elements. It says nothing of an address.
    pub len: usize,
    /// The bytes of each.
    pub element: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Place<'a> {
    Host,
    Device(&'a Device),
    Address,
}

/// A tensor whose type is forgotten.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operand<'a> {
    pub memory: Memory<'a>,
    pub shape: [usize; 4],
    pub strides: [isize; 4],
    pub is_window: bool,
    pub is_written: bool,
}

impl<'a> Memory<'a> {
    fn of<T>(place: Place<'a>, address: u64, len: usize) -> Self {
        Self { place, address, len, element: size_of::<T>() }
    }
}

impl<'a, T, S: AsRef<[T]> + ?Sized> From<&'a S> for Source<'a, T> {
    fn from(values: &'a S) -> Self {
        let values = values.as_ref();
        let address = values.as_ptr().expose_provenance() as u64;
        Self(Memory::of::<T>(Place::Host, address, values.len()), PhantomData)
    }
}

impl<'a, T: Pod> From<DeviceSlice<'a, T>> for Source<'a, T> {
    fn from(view: DeviceSlice<'a, T>) -> Self {
        let place = Place::Device(view.untyped().device);
        Self(Memory::of::<T>(place, view.address(), view.len()), PhantomData)
    }
}

impl<'a, T: Pod> From<&'a DeviceArray<T>> for Source<'a, T> {
    fn from(array: &'a DeviceArray<T>) -> Self {
        DeviceSlice::from(array).into()
    }
}

impl<T> From<u64> for Source<'_, T> {
    fn from(address: u64) -> Self {
        Self(Memory::of::<T>(Place::Address, address, 0), PhantomData)
    }
}

impl<'a, S: AsMut<[f32]> + ?Sized> From<&'a mut S> for Sink<'a> {
    fn from(values: &'a mut S) -> Self {
        let values = values.as_mut();
        let address = values.as_mut_ptr().expose_provenance() as u64;
        Self(Memory::of::<f32>(Place::Host, address, values.len()))
    }
}

impl<'a> From<DeviceSliceMut<'a>> for Sink<'a> {
    fn from(view: DeviceSliceMut<'a>) -> Self {
        Self(Source::<f32>::from(view.into_shared()).0)
    }
}

impl<'a> From<&'a mut DeviceArray> for Sink<'a> {
    fn from(array: &'a mut DeviceArray) -> Self {
        DeviceSliceMut::from(array).into()
    }
}

impl From<u64> for Sink<'_> {
    fn from(address: u64) -> Self {
        Self(Memory::of::<f32>(Place::Address, address, 0))
    }
}
