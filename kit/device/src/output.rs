//! An array that a kernel writes, in which each thread owns some elements.

use core::marker::PhantomData;

use crate::sys;

/// A kernel's parameter in place of `&mut [T]`, which every thread would hold at once. The host
/// passes an array that it has borrowed mutably, and the layout is that of a slice.
///
/// Thread `i` of a grid of `n` owns elements `i`, `i + n`, `i + 2n` and so on. Threads are numbered
/// along x through the whole grid, then y, then z, so in one dimension `i` is `thread::index_1d()`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Output<'a, T> {
    first: *mut T,
    len: usize,
    array: PhantomData<&'a ()>,
}

/// An element of an [`Output`] that only this thread can reach safely.
#[derive(Clone, Copy)]
pub struct Own<'a, T> {
    array: Output<'a, T>,
    index: usize,
}

/// This thread's place along one axis of the grid, and the number of threads along it.
#[inline(always)]
fn axis(thread: u32, threads: u32, block: u32, blocks: u32) -> (usize, usize) {
    (block as usize * threads as usize + thread as usize, blocks as usize * threads as usize)
}

#[inline(always)]
fn is_one_dimensional() -> bool {
    sys::threads_y() | sys::threads_z() | sys::blocks_y() | sys::blocks_z() == 1
}

/// This thread's number in the grid, and the number of threads.
#[inline(always)]
pub(crate) fn thread_in_grid() -> (usize, usize) {
    let (x, width) = axis(sys::thread_x(), sys::threads_x(), sys::block_x(), sys::blocks_x());
    // One dimension is the usual case, and a short kernel would feel the cost of the others.
    if is_one_dimensional() {
        return (x, width);
    }
    core::hint::cold_path();
    let (y, height) = axis(sys::thread_y(), sys::threads_y(), sys::block_y(), sys::blocks_y());
    let (z, depth) = axis(sys::thread_z(), sys::threads_z(), sys::block_z(), sys::blocks_z());
    ((z * height + y) * width + x, width * height * depth)
}

impl<'a, T: Copy> Output<'a, T> {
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

    /// The address of its first element.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.first
    }

    /// This thread's first element, or `None` if the thread lies past the end.
    ///
    /// # Panics
    /// If a grid of several dimensions has more or fewer threads than there are elements. Its rows
    /// would not be the array's: an image takes [`own_2d`](Self::own_2d).
    #[inline(always)]
    pub fn own(self) -> Option<Own<'a, T>> {
        let (index, threads) = thread_in_grid();
        if !is_one_dimensional() && threads != self.len {
            panic!(
                "in a 2-D or 3-D grid, `own()` needs exactly one thread for each element; for an image, use `own_2d(width)`"
            );
        }
        (index < self.len).then_some(Own { array: self, index })
    }

    /// The element at this thread's x and y, in an image whose rows are `width` long, or `None` if
    /// the thread lies outside it.
    ///
    /// # Safety
    /// The grid has no depth, and each thread that takes an element does so by this method, with
    /// the same `width`.
    #[inline(always)]
    pub unsafe fn own_2d(self, width: usize) -> Option<Own<'a, T>> {
        let (x, _) = axis(sys::thread_x(), sys::threads_x(), sys::block_x(), sys::blocks_x());
        let (y, _) = axis(sys::thread_y(), sys::threads_y(), sys::block_y(), sys::blocks_y());
        let index = y.saturating_mul(width).saturating_add(x);
        (x < width && index < self.len).then_some(Own { array: self, index })
    }

    /// All of this thread's elements: a grid-stride loop, which covers the array with any grid.
    #[inline(always)]
    pub fn all_own(self) -> impl Iterator<Item = Own<'a, T>> {
        let (mut next, threads) = thread_in_grid();
        core::iter::from_fn(move || {
            let own = (next < self.len).then_some(Own { array: self, index: next })?;
            next += threads;
            Some(own)
        })
    }

    /// Reads any element. It panics if `index` is out of bounds.
    ///
    /// # Safety
    /// No other thread writes it, unless a barrier lies between.
    #[inline(always)]
    pub unsafe fn read(self, index: usize) -> T {
        // SAFETY: indexing checks the bounds, and the rest is the caller's promise.
        unsafe { (*core::ptr::slice_from_raw_parts(self.first, self.len))[index] }
    }

    /// Writes any element. It panics if `index` is out of bounds.
    ///
    /// # Safety
    /// No other thread reads or writes it, unless a barrier lies between.
    #[inline(always)]
    pub unsafe fn write(self, index: usize, value: T) {
        // SAFETY: indexing checks the bounds, and the rest is the caller's promise.
        unsafe { (*core::ptr::slice_from_raw_parts_mut(self.first, self.len))[index] = value }
    }
}

impl<T: Copy> Own<'_, T> {
    /// Its place in the array.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// Its value.
    #[inline(always)]
    pub fn get(self) -> T {
        // SAFETY: it lies in the array, and an `Own` cannot leave the thread that owns it.
        unsafe { self.array.first.add(self.index).read() }
    }

    /// Overwrites it.
    #[inline(always)]
    pub fn set(self, value: T) {
        // SAFETY: as for `get`.
        unsafe { self.array.first.add(self.index).write(value) }
    }
}
