//! Kernel parameters that carry an array's shape, so that kernels index and never add to pointers.
//!
//! Indexing is unchecked, as in CUDA C: every kernel is `unsafe` and guards its own indices, and
//! the simulator reports one that does not. `Index` returns a reference, so the load itself
//! belongs to the kernel's line, and that is the line which `warpline explain` names.

#[cfg(target_os = "cuda")]
use core::ops::{Index, IndexMut};

/// Floats in global memory. It is laid out as a slice, but may overlap another `Vector`.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Vector {
    /// The first element.
    pub first: *mut f32,
    /// How many elements there are.
    pub len: usize,
}

/// The sizes of C (m×n) = A (m×k) · B (k×n), for the kernels with a thread for each output.
///
/// The three pointers are parameters of their own: from inside a struct, LLVM cannot tell that they
/// point to global memory, and emits slower loads that find out as they run.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Shape {
    /// Rows of A and C.
    pub m: u32,
    /// Columns of B and C.
    pub n: u32,
    /// The summed size.
    pub k: u32,
    /// Elements from one row to the next, in A, B and C.
    pub strides: [u32; 3],
}

impl Shape {
    /// A, B and C.
    #[inline(always)]
    pub fn views(self, a: *const f32, b: *const f32, c: *mut f32) -> (Matrix, Matrix, Matrix) {
        let Self { m, n, k, strides } = self;
        (
            Matrix { first: a.cast_mut(), rows: m, cols: k, stride: strides[0] },
            Matrix { first: b.cast_mut(), rows: k, cols: n, stride: strides[1] },
            Matrix { first: c, rows: m, cols: n, stride: strides[2] },
        )
    }
}

/// A row-major matrix in global memory that spans fewer than [`Matrix::MAX_SPAN`] elements.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// Row 0, column 0.
    pub first: *mut f32,
    /// How many rows there are.
    pub rows: u32,
    /// How many columns there are.
    pub cols: u32,
    /// Elements from the start of one row to the start of the next.
    pub stride: u32,
}

impl Matrix {
    /// Offsets are `i32`, which LLVM turns into the same tight loops as nvcc does.
    pub const MAX_SPAN: u64 = 1 << 31;

    #[cfg(target_os = "cuda")]
    #[inline(always)]
    fn element(&self, (row, col): (u32, u32)) -> *mut f32 {
        // SAFETY: the kernel guards its indices, and the host keeps the span under `MAX_SPAN`.
        unsafe {
            let offset = (row as i32).unchecked_mul(self.stride as i32).unchecked_add(col as i32);
            self.first.offset(offset as isize)
        }
    }
}

/// A matrix of any size in global memory, stored by rows or by columns, and the first of a batch.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Strided {
    /// Row 0, column 0.
    pub first: *mut f32,
    /// Elements from one row to the next.
    pub row_stride: usize,
    /// Elements from one column to the next.
    pub col_stride: usize,
    /// Elements from one matrix to the next.
    pub batch_stride: usize,
}

impl Strided {
    /// The address of an element, which need not lie inside the matrix.
    #[inline(always)]
    pub fn element(&self, (row, col): (usize, usize)) -> *mut f32 {
        let (down, across) = (row.wrapping_mul(self.row_stride), col.wrapping_mul(self.col_stride));
        self.first.wrapping_add(down.wrapping_add(across))
    }

    /// The same memory with rows and columns exchanged.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    /// The part from an element on.
    #[inline(always)]
    pub fn from(self, corner: (usize, usize)) -> Self {
        Self { first: self.element(corner), ..self }
    }

    /// One matrix of the batch.
    #[inline(always)]
    pub fn of_matrix(self, matrix: u32) -> Self {
        Self { first: self.first.wrapping_add(matrix as usize * self.batch_stride), ..self }
    }

    /// The same, with strides that LLVM cannot see. It would otherwise work out their multiples before
    /// any loop, and keep those in registers throughout.
    #[cfg(feature = "sm_90a")]
    #[inline(always)]
    pub fn pinned(mut self) -> Self {
        // SAFETY: this is a comment.
        unsafe {
            warpline_kit::asm!("// {} {}", inout(reg64) self.row_stride, inout(reg64) self.col_stride, options(nomem))
        };
        self
    }

    /// Whether every row starts an aligned quad of neighbouring addresses.
    #[inline(always)]
    pub fn is_in_quads(&self) -> bool {
        self.col_stride == 1 && ((self.first.addr() / 4) | self.row_stride).is_multiple_of(4)
    }
}

#[cfg(target_os = "cuda")]
impl Vector {
    #[inline(always)]
    fn element(&self, index: usize) -> *mut f32 {
        self.first.wrapping_add(index)
    }
}

/// Gives a view `[]` on top of its `element` method.
macro_rules! index_by {
    ($view:ty, $index:ty) => {
        #[cfg(target_os = "cuda")]
        impl Index<$index> for $view {
            type Output = f32;

            #[inline(always)]
            fn index(&self, index: $index) -> &f32 {
                // SAFETY: the launch passes live memory, and the kernel guards its indices.
                unsafe { &*self.element(index) }
            }
        }

        #[cfg(target_os = "cuda")]
        impl IndexMut<$index> for $view {
            #[inline(always)]
            fn index_mut(&mut self, index: $index) -> &mut f32 {
                // SAFETY: as for `index`; the kernel gives each output to one thread.
                unsafe { &mut *self.element(index) }
            }
        }
    };
}

index_by!(Vector, usize);
index_by!(Matrix, (u32, u32));
index_by!(Strided, (usize, usize));
