//! The tensor cores, for one warp: 16×8 [`Sums`] in `f32` gain the product of a 16×16 [`A`] and a
//! 16×8 [`B`], in `f16` or `bf16`. Each is a *fragment*, spread over the 32 lanes' registers, so the
//! whole warp must make each call together. Places are `(row, column)`. Needs `Compute80`.
//!
//! ```no_run
//! use warpline_kit::mma::{A, B, Sums, Tile};
//! use warpline_kit::prelude::*;
//!
//! /// One warp squares a 16×16 matrix.
//! unsafe fn square(x: &[bf16], y: WideOutput<f32>) {
//!     shared!(tile: Tile<bf16, 16, 16>);
//!     let at = warp::lane() * 8;
//!     unsafe {
//!         tile.pack((at / 16, at % 16)).write(Pack::load(x, at as usize));
//!         warp::sync();
//!         let a = A::load(tile, (0, 0));
//!         for (left, b) in [0, 8].into_iter().zip(B::load(tile, (0, 0))) {
//!             let mut sums = Sums::ZERO;
//!             sums += a * b;
//!             sums.store(y.matrix(16, 16), (0, left));
//!         }
//!     }
//! }
//! ```
//!
//! Products are exact, but the tensor cores cut their sums towards zero.

use core::array::from_fn;
use core::mem::transmute_copy;
use core::ops::{AddAssign, Mul};

use crate::ptx::{global, mma::load_cores};
use crate::warp::{self, LANES};
use crate::{Element, Half, MatrixMut, Pack, Pair, Shared, asm, sys};

/// Rows of [`A`] and of [`Sums`].
pub const ROWS: u32 = 16;
/// Columns of [`B`] and of [`Sums`].
pub const COLS: u32 = 8;
/// Columns of [`A`], and rows of [`B`].
pub const DEPTH: u32 = 16;

/// A matrix for `shared!`, whose sides are multiples of 16. Its rows are padded, so that loading a
/// fragment has no bank conflict.
#[repr(C)]
pub struct Tile<T, const HEIGHT: usize, const WIDTH: usize>([Padded<T, WIDTH>; HEIGHT]);

#[repr(C)]
struct Padded<T, const WIDTH: usize>([T; WIDTH], Pack<T>);

impl<T: Half, const HEIGHT: usize, const WIDTH: usize> Shared<Tile<T, HEIGHT, WIDTH>> {
    /// The 8 values that start here. It panics outside the tile, or if the column is no multiple of 8.
    #[inline(always)]
    pub fn pack(self, (row, column): (u32, u32)) -> Shared<Pack<T>> {
        const { assert!((HEIGHT | WIDTH).is_multiple_of(16), "a tile's sides are multiples of 16") };
        assert!(column.is_multiple_of(8), "a pack's column must be a multiple of 8");
        let row = Shared::<[Padded<T, WIDTH>; HEIGHT]>::from_ptr(self.as_ptr().cast()).at(row);
        let first = Shared::<[T; WIDTH]>::from_ptr(row.as_ptr().cast()).at(column);
        Shared::from_ptr(first.as_ptr().cast())
    }
}

/// Where a matrix lies in shared memory: a [`Tile`], or a layout of your own, such as a swizzled one.
pub trait Layout<T>: Copy {
    /// The offset in shared memory, as [`Shared::offset`] gives it, of the 8 values that start at
    /// a place `within` the 16×16 at `corner`. The warp shares the corner, and the rest is a lane's.
    fn offset_of(self, corner: (u32, u32), within: (u32, u32)) -> u32;
}

impl<T: Half, const HEIGHT: usize, const WIDTH: usize> Layout<T>
    for Shared<Tile<T, HEIGHT, WIDTH>>
{
    #[inline(always)]
    fn offset_of(self, (top, left): (u32, u32), (row, column): (u32, u32)) -> u32 {
        let fits = top <= HEIGHT as u32 - 16 && left <= WIDTH as u32 - 16;
        assert!(fits, "the fragment is not within the tile");
        // Kept apart, the lane's part serves every fragment from one register.
        self.pack((top, left)).offset() + (row * size_of::<Padded<T, WIDTH>>() as u32 + column * 2)
    }
}

/// Reads the 16×16 values at `corner` as four quarters, in order `down` and then across, or else
/// across and then down. Each eight lanes address the rows of one quarter.
#[inline(always)]
unsafe fn quarters<T: Half>(
    matrix: impl Layout<T>,
    corner: (u32, u32),
    down: bool,
    transposed: bool,
) -> [Pair<T>; 4] {
    let lane = warp::lane() % LANES;
    let (first, second) = (lane / 8 % 2 * 8, lane / 16 * 8);
    let (row, column) = if down { (first, second) } else { (second, first) };
    let address = matrix.offset_of(corner, (row + lane % 8, column));
    sys::keep_together();
    // SAFETY: the caller's promise.
    unsafe { if transposed { load_cores!(address, ".trans") } else { load_cores!(address) } }
        .map(Pair::from_bits)
}

/// The left factor: 16 rows, by 16 values of k.
#[derive(Clone, Copy)]
pub struct A<T>(pub [Pair<T>; 4]);

impl<T: Half> A<T> {
    /// The 16×16 values at `corner`, whose column is a multiple of 8.
    ///
    /// # Safety
    /// The whole warp makes the same call. The values have been written, and a barrier parts this
    /// read from every write.
    #[inline(always)]
    pub unsafe fn load(matrix: impl Layout<T>, corner: (u32, u32)) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { quarters(matrix, corner, true, false) })
    }

    /// Their transpose, from a matrix whose rows are values of k.
    ///
    /// # Safety
    /// As for [`Self::load`].
    #[inline(always)]
    pub unsafe fn load_transposed(matrix: impl Layout<T>, corner: (u32, u32)) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { quarters(matrix, corner, false, true) })
    }

    /// Two fragments of sums side by side, rounded: one product feeds the next, with no memory.
    #[inline(always)]
    pub fn from_sums(sums: [Sums; 2]) -> Self {
        Self(from_fn(|i| Pair::from_f32(sums[i / 2].0.as_chunks().0[i % 2])))
    }
}

/// The right factor: 16 values of k, by 8 columns.
#[derive(Clone, Copy)]
pub struct B<T>(pub Pair<T>, pub Pair<T>);

impl<T: Half> B<T> {
    /// The left and right halves of the 16×16 values at `corner`.
    ///
    /// # Safety
    /// As for [`A::load`].
    #[inline(always)]
    pub unsafe fn load(matrix: impl Layout<T>, corner: (u32, u32)) -> [Self; 2] {
        // SAFETY: the caller's promise.
        let [x, y, z, w] = unsafe { quarters(matrix, corner, true, true) };
        [Self(x, y), Self(z, w)]
    }

    /// Those of their transpose, from a matrix whose columns are values of k, as a layer's weights' are.
    ///
    /// # Safety
    /// As for [`A::load`].
    #[inline(always)]
    pub unsafe fn load_transposed(matrix: impl Layout<T>, corner: (u32, u32)) -> [Self; 2] {
        // SAFETY: the caller's promise.
        let [x, y, z, w] = unsafe { quarters(matrix, corner, false, false) };
        [Self(x, y), Self(z, w)]
    }
}

/// `a * b`, which is worked out when it is added to [`Sums`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Product<T>(A<T>, B<T>);

impl<T: Half> Mul<B<T>> for A<T> {
    type Output = Product<T>;

    #[inline(always)]
    fn mul(self, b: B<T>) -> Product<T> {
        Product(self, b)
    }
}

/// 16×8 results, of which each lane holds four.
#[derive(Clone, Copy)]
pub struct Sums(pub [f32; 4]);

impl Sums {
    /// Where a product starts.
    pub const ZERO: Self = Self([0.0; 4]);

    /// The row and the column of each of the values that `lane` holds.
    #[inline(always)]
    pub fn places(lane: u32) -> [(u32, u32); 4] {
        [(0, 0), (0, 1), (8, 0), (8, 1)]
            .map(|(row, column)| (lane / 4 + row, lane % 4 * 2 + column))
    }

    /// Writes those that fall in `matrix`, from `corner` on, rounded to its type.
    ///
    /// # Safety
    /// No other warp reads or writes them, unless a barrier lies between.
    #[inline(always)]
    pub unsafe fn store<T: Stored>(self, matrix: MatrixMut<T>, corner: (u32, u32)) {
        let places = Self::places(warp::lane());
        for half in 0..2 {
            let i = 2 * half;
            let place = matrix.0.run_at((corner.0 + places[i].0, corner.1 + places[i].1), 2);
            let pair = T::pair([self.0[i], self.0[i + 1]]);
            // SAFETY: the caller's promise, and only what lies in the matrix is written.
            unsafe {
                if place.is_wide {
                    T::write_pair(place.first, pair);
                    continue;
                }
                core::hint::cold_path();
                #[allow(clippy::needless_range_loop, reason = "a counted loop always unrolls")]
                for j in 0..2 {
                    if (j as u32) < (place.count)() {
                        place.first.add(j).write(pair[j]);
                    }
                }
            }
        }
    }

    /// Replaces each of this lane's values, to apply a bias or a mask.
    #[inline(always)]
    pub fn map(self, mut change: impl FnMut((u32, u32), f32) -> f32) -> Self {
        let places = Self::places(warp::lane());
        Self(from_fn(|i| change(places[i], self.0[i])))
    }
}

impl<T: Half> AddAssign<Product<T>> for Sums {
    #[inline(always)]
    fn add_assign(&mut self, Product(A(a), b): Product<T>) {
        let (a, b, [mut x, mut y, mut z, mut w]) =
            (a.map(Pair::to_bits), [b.0.to_bits(), b.1.to_bits()], self.0);
        macro_rules! multiply {
            ($types:literal) => {
                asm!(
                    concat!("mma.sync.aligned.m16n8k16.row.col.f32.", $types, ".f32"),
                    "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
                    inout(reg32) x, inout(reg32) y, inout(reg32) z, inout(reg32) w,
                    in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
                    in(reg32) b[0], in(reg32) b[1],
                    options(nomem),
                )
            };
        }
        sys::keep_together();
        // SAFETY: this touches no memory.
        unsafe { if T::IS_BF16 { multiply!("bf16.bf16") } else { multiply!("f16.f16") } }
        self.0 = [x, y, z, w];
    }
}

/// What [`Sums`] can be stored as: `f32`, `f16` or `bf16`.
pub trait Stored: Element {
    #[doc(hidden)]
    fn pair(sums: [f32; 2]) -> [Self; 2];
    #[doc(hidden)]
    unsafe fn write_pair(address: *mut Self, pair: [Self; 2]);
}

impl Stored for f32 {
    #[inline(always)]
    fn pair(sums: [f32; 2]) -> [Self; 2] {
        sums
    }

    #[inline(always)]
    unsafe fn write_pair(address: *mut Self, pair: [Self; 2]) {
        // SAFETY: the pair is aligned, in global memory.
        unsafe { global::store2!(address, pair) }
    }
}

impl<T: Half> Stored for T {
    #[inline(always)]
    fn pair(sums: [f32; 2]) -> [Self; 2] {
        // SAFETY: a pair is two halves, in this order.
        unsafe { transmute_copy(&Pair::<T>::from_f32(sums)) }
    }

    #[inline(always)]
    unsafe fn write_pair(address: *mut Self, pair: [Self; 2]) {
        // SAFETY: the pair is 32 aligned bits, in global memory.
        unsafe { global::store!(address, transmute_copy::<_, u32>(&pair)) }
    }
}
