//! Sixteen bytes, which is the most that one instruction loads or stores.

use core::marker::PhantomData;
use core::mem::transmute_copy;

use crate::sys::pinned;
use crate::{Value, asm, sys};

/// A number that a [`Pack`] can hold.
pub trait Element: Copy + Default + sealed::Plain {
    /// Sixteen bytes of them.
    type Array: Copy;
}

mod sealed {
    /// Any bits are a value of it.
    pub trait Plain {}
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl sealed::Plain for $type {}

        impl Element for $type {
            type Array = [$type; 16 / size_of::<$type>()];
        }
    )*};
}

elements!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
#[cfg(any(target_os = "cuda", feature = "editor"))]
elements!(cuda_std::f16, cuda_std::bf16);

/// Sixteen bytes of numbers that move together, as CUDA C's `float4` does: 4 of `f32`, or 8 of
/// `bf16`. [`WideOutput`](crate::WideOutput) stores them, and so does `Shared<Pack<T>>`.
///
/// ```no_run
/// # use warpline_kit::prelude::*;
/// fn double(x: &[f32], y: WideOutput<f32>) {
///     for own in y.all_own() {
///         own.set(Pack::from_array(Pack::load(x, own.index()).to_array().map(|x| 2.0 * x)));
///     }
/// }
/// ```
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Pack<T>([u32; 4], PhantomData<T>);

impl<T: Element> Pack<T> {
    /// How many values it holds.
    pub const LEN: usize = 16 / size_of::<T>();

    /// The values from `at` on, with zeros for any past the slice's end.
    ///
    /// It is one instruction if all are there, and start on a multiple of 16 bytes in global
    /// memory. Otherwise it reads them one by one.
    #[inline(always)]
    pub fn load(slice: &[T], at: usize) -> Self {
        Self::load_or(slice, at, T::default())
    }

    /// The same, with `fill` past the end.
    #[inline(always)]
    pub fn load_or(slice: &[T], at: usize, fill: T) -> Self {
        // SAFETY: the slice can be read.
        unsafe { in_slice(slice, at).read(fill) }
    }

    /// One load, with no check.
    ///
    /// # Safety
    /// Sixteen aligned bytes of global memory lie there, and no other thread is writing them.
    #[inline(always)]
    pub unsafe fn read(address: *const T) -> Self {
        let (x, y, z, w);
        // SAFETY: the caller's promise. LLVM would split a load of its own, where it saw a gain.
        unsafe {
            asm!(
                "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg64) address,
                options(nostack, readonly),
            );
        }
        Self::from_bits([x, y, z, w])
    }

    /// One store, with no check.
    ///
    /// # Safety
    /// Sixteen aligned bytes of global memory lie there, and no other thread is using them.
    #[inline(always)]
    pub unsafe fn write(self, address: *mut T) {
        let [x, y, z, w] = self.0;
        // SAFETY: the caller's promise.
        unsafe {
            asm!(
                "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
                in(reg64) address, in(reg32) x, in(reg32) y, in(reg32) z, in(reg32) w,
                options(nostack),
            );
        }
    }

    /// A pack with this value in each place.
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        // SAFETY: even 16 of the smallest element are 16 plain bytes.
        Self::from_bits(unsafe { transmute_copy(&[value; 16]) })
    }

    /// A pack of these values.
    #[inline(always)]
    pub fn from_array(values: T::Array) -> Self {
        // SAFETY: both are 16 plain bytes.
        Self::from_bits(unsafe { transmute_copy(&values) })
    }

    /// Its values.
    #[inline(always)]
    pub fn to_array(self) -> T::Array {
        // SAFETY: both are 16 plain bytes.
        unsafe { transmute_copy(&self.0) }
    }

    /// A pack of these 32-bit words.
    #[inline(always)]
    pub fn from_bits(words: [u32; 4]) -> Self {
        Self(words, PhantomData)
    }

    /// Its words.
    #[inline(always)]
    pub fn to_bits(self) -> [u32; 4] {
        self.0
    }
}

impl<T: Element> Value for Pack<T> {
    #[inline(always)]
    fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self {
        Self::from_bits(self.0.map_words(exchange))
    }
}

/// Where a pack starts in an array, which may hold only some of it, or none.
pub(crate) struct Place<T, F> {
    pub first: *mut T,
    /// Whether one instruction can move it.
    pub is_wide: bool,
    /// How many values lie from there to the end, or any number that fills a pack. Only the slow
    /// path asks.
    pub count: F,
}

#[inline(always)]
pub(crate) fn in_slice<T: Element>(array: *const [T], at: usize) -> Place<T, impl Fn() -> u32> {
    let is_whole = at < array.len().saturating_sub(Pack::<T>::LEN - 1);
    // In this form the test leaves a loop that steps by whole packs.
    let low_bits = (array.addr() as u32).wrapping_add(at.wrapping_mul(size_of::<T>()) as u32);
    Place {
        first: array.cast::<T>().cast_mut().wrapping_add(at),
        is_wide: is_whole & low_bits.is_multiple_of(16) & sys::is_global(array.cast()),
        count: move || array.len().saturating_sub(at).min(Pack::<T>::LEN) as u32,
    }
}

// Pinning keeps the slow path's work there. LLVM would otherwise have the fast path take its words
// apart too, and so wait for them.
impl<T: Element, F: Fn() -> u32> Place<T, F> {
    /// # Safety
    /// The part of the pack that lies in the array can be read.
    #[inline(always)]
    pub unsafe fn read(self, fill: T) -> Pack<T> {
        // SAFETY: the caller's promise, and `pack` has room for `LEN` values.
        unsafe {
            if self.is_wide {
                return Pack::read(self.first);
            }
            core::hint::cold_path();
            let (count, mut pack) = (pinned((self.count)()), Pack::<T>::from_bits([0; 4]));
            for i in 0..Pack::<T>::LEN {
                let value = if (i as u32) < count { self.first.add(i).read() } else { fill };
                (&raw mut pack).cast::<T>().add(i).write(value);
            }
            Pack::from_bits(pack.0.map(pinned))
        }
    }

    /// # Safety
    /// The part of the pack that lies in the array can be written.
    #[inline(always)]
    pub unsafe fn write(self, pack: Pack<T>) {
        // SAFETY: the caller's promise, and `pack` holds `LEN` values.
        unsafe {
            if self.is_wide {
                return pack.write(self.first);
            }
            core::hint::cold_path();
            let count = pinned((self.count)());
            for i in 0..Pack::<T>::LEN {
                if (i as u32) < count {
                    self.first.add(i).write((&raw const pack).cast::<T>().add(i).read());
                }
            }
        }
    }
}
