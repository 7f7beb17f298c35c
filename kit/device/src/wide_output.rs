//! An array that a kernel writes 16 bytes at a time.

use core::marker::PhantomData;
use core::ptr::slice_from_raw_parts_mut;

use crate::output::thread_in_grid;
use crate::{Element, Pack};

/// A kernel's parameter like [`Output`](crate::Output), and the same to the host, whose threads own
/// [`Pack`]s in place of single elements. Its length and its alignment may be any.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WideOutput<'a, T> {
    first: *mut T,
    len: usize,
    array: PhantomData<&'a ()>,
}

/// A row of a [`WideOutput`]. A pack that reaches past its end is cut short.
#[derive(Clone, Copy)]
pub struct Row<'a, T>(*mut [T], PhantomData<&'a ()>);

/// A pack of a [`WideOutput`] that only this thread can reach safely.
#[derive(Clone, Copy)]
pub struct OwnPack<'a, T> {
    array: Row<'a, T>,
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
        let (array, (thread, threads)) = (self.row(0, self.len), thread_in_grid());
        let mut next = thread * Pack::<T>::LEN;
        core::iter::from_fn(move || {
            let own = (next < self.len).then_some(OwnPack { array, index: next })?;
            next += threads * Pack::<T>::LEN;
            Some(own)
        })
    }

    /// Row `index`, if rows are `width` long. It panics if that is out of bounds.
    #[inline(always)]
    pub fn row(self, index: usize, width: usize) -> Row<'a, T> {
        let start = index.wrapping_mul(width);
        assert!(start <= self.len && width <= self.len - start, "the row is not within the output");
        Row(slice_from_raw_parts_mut(self.first.wrapping_add(start), width), PhantomData)
    }
}

impl<T: Element> Row<'_, T> {
    /// As [`Pack::load`].
    ///
    /// # Safety
    /// No other thread writes these elements, unless a barrier lies between.
    #[inline(always)]
    pub unsafe fn read(self, at: usize) -> Pack<T> {
        // SAFETY: the row lies in the array, and the rest is the caller's promise.
        unsafe { Pack::read_within(self.0, at, T::default()) }
    }

    /// Writes the elements from `at` on, in one instruction where [`Pack::load`] would take one.
    ///
    /// # Safety
    /// No other thread reads or writes them, unless a barrier lies between.
    #[inline(always)]
    pub unsafe fn write(self, at: usize, pack: Pack<T>) {
        // SAFETY: the row lies in the array, and the rest is the caller's promise.
        unsafe { pack.write_within(self.0, at) }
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
        unsafe { self.array.read(self.index) }
    }

    /// Overwrites those that are in the array.
    #[inline(always)]
    pub fn set(self, pack: Pack<T>) {
        // SAFETY: as for `get`.
        unsafe { self.array.write(self.index, pack) }
    }
}
