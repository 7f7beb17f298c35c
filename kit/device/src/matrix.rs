//! Arrays as matrices, read and written a [`Pack`] at a time. Places are `(row, column)`.

use core::marker::PhantomData;

use crate::pack::Place;
use crate::{Element, Pack, sys};

/// A slice as rows of one width. Its size and its alignment are checked once, so a load costs two
/// comparisons. Outside it there are zeros.
///
/// ```no_run
/// # use warpline_kit::prelude::*;
/// # let (x, height, width): (&[f32], _, _) = (&[], 0, 0);
/// let corner: [f32; 4] = Matrix::new(x, height, width).load((0, 0)).to_array();
/// ```
#[derive(Clone, Copy)]
pub struct Matrix<'a, T, const ALIGNED: bool = false> {
    first: *mut T,
    height: u32,
    width: u32,
    /// The width if each row is whole, aligned packs in global memory, and otherwise zero.
    wide_width: u32,
    array: PhantomData<&'a [T]>,
}

/// The same for a [`WideOutput`](crate::WideOutput). Outside it nothing is written.
#[derive(Clone, Copy)]
pub struct MatrixMut<'a, T>(pub(crate) Matrix<'a, T>);

impl<'a, T: Element> Matrix<'a, T> {
    /// It panics unless the slice has `height` × `width` elements.
    #[inline(always)]
    pub fn new(slice: &'a [T], height: u32, width: u32) -> Self {
        Self::of(slice, height, width)
    }

    #[inline(always)]
    pub(crate) fn of(array: *const [T], height: u32, width: u32) -> Self {
        let (first, len) = (array.cast::<T>().cast_mut(), height as usize * width as usize);
        assert!(
            array.len() == len,
            "the array's length is not the matrix's height times its width"
        );
        let low_bits = first.addr() as u32 | width.wrapping_mul(size_of::<T>() as u32);
        let is_wide = low_bits.is_multiple_of(16) & sys::is_global(first.cast());
        // Unpinned, LLVM would test both of this choice's parts at each load.
        let wide_width = sys::pinned(if is_wide { width } else { 0 });
        Self { first, height, width, wide_width, array: PhantomData }
    }

    /// The same matrix, if each row starts on a multiple of 16 bytes in global memory. Its loads at
    /// whole packs have no branch, which a loop that is short of warps to hide one needs.
    #[inline(always)]
    pub fn aligned(self) -> Option<Matrix<'a, T, true>> {
        let Self { first, height, width, wide_width, array } = self;
        (wide_width == width).then_some(Matrix { first, height, width, wide_width: width, array })
    }
}

impl<T: Element, const ALIGNED: bool> Matrix<'_, T, ALIGNED> {
    /// The values from this place on, with zeros for any past its row's end.
    ///
    /// It is one instruction if the rows, and these values, start on multiples of 16 bytes in
    /// global memory. Otherwise it reads them one by one.
    #[inline(always)]
    pub fn load(self, place: (u32, u32)) -> Pack<T> {
        self.load_or(place, T::default())
    }

    /// The same, with `fill` outside the matrix.
    #[inline(always)]
    pub fn load_or(self, place: (u32, u32), fill: T) -> Pack<T> {
        let len = Pack::<T>::LEN as u32;
        let run = self.run_at(place, len);
        if ALIGNED && place.1.is_multiple_of(len) && !run.is_wide {
            return Pack::splat(fill);
        }
        // SAFETY: the slice can be read.
        unsafe { run.read(fill) }
    }

    /// Starts a later [`load`](Self::load) on its way from memory to L2, and takes no register for
    /// it. Where that load would not be one instruction, it does nothing.
    #[inline(always)]
    pub fn prefetch(self, place: (u32, u32)) {
        let run = self.run_at(place, Pack::<T>::LEN as u32);
        if run.is_wide {
            crate::ptx::global::prefetch(run.first.addr() as u64);
        }
    }

    /// Where `len` values lie, which are a pack or an even part of one.
    #[inline(always)]
    pub(crate) fn run_at(self, (row, column): (u32, u32), len: u32) -> Place<T, impl Fn() -> u32> {
        let has_row = row < self.height;
        Place {
            first: self
                .first
                .wrapping_add(row as usize * self.width as usize)
                .wrapping_add(column as usize),
            is_wide: has_row & (column < self.wide_width) & column.is_multiple_of(len),
            count: move || if has_row { self.width.saturating_sub(column) } else { 0 },
        }
    }
}

impl<T: Element> MatrixMut<'_, T> {
    /// As [`Matrix::load`].
    ///
    /// # Safety
    /// No other thread writes these elements, unless a barrier lies between.
    #[inline(always)]
    pub unsafe fn read(self, place: (u32, u32)) -> Pack<T> {
        self.0.load(place)
    }

    /// Writes the values from this place on, in one instruction where a load would take one.
    ///
    /// # Safety
    /// No other thread reads or writes them, unless a barrier lies between.
    #[inline(always)]
    pub unsafe fn write(self, place: (u32, u32), pack: Pack<T>) {
        // SAFETY: the array can be written, and the rest is the caller's promise.
        unsafe { self.0.run_at(place, Pack::<T>::LEN as u32).write(pack) }
    }
}
