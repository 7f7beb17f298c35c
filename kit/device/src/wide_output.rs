//! An array that a kernel writes 16 bytes at a time.

use core::marker::PhantomData;
use core::ptr::slice_from_raw_parts_mut;

use crate::output::thread_in_grid;
use crate::pack::in_slice;
use crate::{Element, Matrix, MatrixMut, Pack};

/// A kernel's parameter like [`Output`](crate::Output), and the same to the host, whose threads own
/// [`Pack`]s in place of single elements. Its length and its alignment may be any.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WideOutput<'a, T> {
    first: *mut T,
    len: usize,
    array: PhantomData<&'a ()>,
}

/// A pack of a [`WideOutput`] that only this thread can reach safely.
#[derive(Clone, Copy)]
pub struct OwnPack<'a, T> {
    array: *mut [T],
    borrow: PhantomData<&'a ()>,
    index: usize,
}

impl<'a, T: Element> WideOutput<'a, T> {
    /// How many elements it has.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether it has none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// All of this thread's packs: a grid-stride loop, which covers the array with any grid.
    #[inline(always)]
    pub fn all_own(self) -> impl Iterator<Item = OwnPack<'a, T>> {
        let (array, (thread, threads)) = (self.as_slice(), thread_in_grid());
        let mut next = thread * Pack::<T>::LEN;
        core::iter::from_fn(move || {
            let own =
                (next < self.len).then_some(OwnPack { array, borrow: PhantomData, index: next })?;
            next += threads * Pack::<T>::LEN;
            Some(own)
        })
    }

    /// The same array, as rows. It panics unless there are `height` × `width` elements.
    #[inline(always)]
    pub fn matrix(self, height: u32, width: u32) -> MatrixMut<'a, T> {
        MatrixMut(Matrix::of(self.as_slice(), height, width))
    }

    #[inline(always)]
    fn as_slice(self) -> *mut [T] {
        slice_from_raw_parts_mut(self.first, self.len)
    }
}

impl<T: Element> OwnPack<'_, T> {
    /// The place of its first element in the array.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// Its values, with zeros for any past the array's end.
    #[inline(always)]
    pub fn get(self) -> Pack<T> {
        // SAFETY: an `OwnPack` cannot leave the thread that owns it.
        unsafe { in_slice(self.array, self.index).read(T::default()) }
    }

    /// Overwrites those that are in the array.
    #[inline(always)]
    pub fn set(self, pack: Pack<T>) {
        // SAFETY: as for `get`.
        unsafe { in_slice(self.array, self.index).write(pack) }
    }
}
