//! Typed shared memory.

use core::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use crate::sys;

/// CUDA C's `__shared__`: declares a [`Shared`] variable, which findings call by its name.
///
/// ```no_run
/// # let (row, column) = (0, 0);
/// warpline_kit::shared!(tile: [[f32; 33]; 32]);
/// // SAFETY: no other thread touches this element before the next barrier.
/// unsafe { tile.at(row).at(column).write(1.0) };
/// ```
///
/// As with a static, each pass through the declaration gives the same memory.
#[macro_export]
macro_rules! shared {
    ($name:ident: $type:ty) => {
        let $name = $crate::Shared::<$type>::from_ptr($crate::__shared!(stringify!($name), $type));
    };
}

#[cfg(not(target_os = "cuda"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __shared {
    ($name:expr, $type:ty) => {
        ::core::ptr::dangling_mut::<$type>()
    };
}

/// A value in a block's shared memory, or a part of one. It starts out uninitialised.
pub struct Shared<T>(*mut T);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

impl<T> Shared<T> {
    /// The value at `address`, such as that of cuda_std's `dynamic_shared_mem`.
    #[inline(always)]
    pub fn from_ptr(address: *mut T) -> Self {
        Self(address)
    }

    /// Its address.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        self.0
    }

    /// Its offset in shared memory, which is how PTX's instructions name it.
    #[inline(always)]
    pub fn offset(self) -> u32 {
        sys::shared_offset(self.0.cast())
    }

    /// # Safety
    /// It lies in shared memory and has been written, and a barrier parts this read from every
    /// other thread's write.
    #[inline(always)]
    pub unsafe fn read(self) -> T
    where
        T: Copy,
    {
        // SAFETY: the caller's promise.
        unsafe { self.0.read() }
    }

    /// # Safety
    /// It lies in shared memory, and a barrier parts this write from every other thread's access.
    #[inline(always)]
    pub unsafe fn write(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.0.write(value) }
    }
}

impl<T, const N: usize> Shared<[T; N]> {
    /// An element, or a row of a tile. It panics if `index` is out of bounds.
    #[inline(always)]
    pub fn at(self, index: u32) -> Shared<T> {
        // The language's own check, for its message.
        let () = [(); N][index as usize];
        Shared(self.0.cast::<T>().wrapping_add(index as usize))
    }
}

macro_rules! atomics {
    ($($type:ty => $atomic:ty),*) => {$(
        impl Shared<$type> {
            /// The same memory, for threads to update at once.
            ///
            /// # Safety
            /// It lies in shared memory and has been written, and a barrier parts each use of the
            /// result from other threads' [`read`](Self::read)s and [`write`](Self::write)s.
            #[inline(always)]
            pub unsafe fn atomic<'a>(self) -> &'a $atomic {
                // SAFETY: the caller's promise, and an atomic has its number's layout.
                unsafe { &*self.0.cast() }
            }
        }
    )*};
}

atomics!(u32 => AtomicU32, i32 => AtomicI32, u64 => AtomicU64);
#[cfg(any(target_os = "cuda", feature = "editor"))]
atomics!(f32 => cuda_std::atomic::AtomicF32, f64 => cuda_std::atomic::AtomicF64);
