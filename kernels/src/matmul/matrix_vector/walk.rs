//! Where a thread's work lies, and its way through an operand.

use crate::matmul::Product;
use crate::ptx::global;
use crate::tile_order::divide;
use crate::view::Strided;
use core::array::from_fn;

/// The product that has the batch's `index`th tile, and that tile's first row and column.
#[inline(always)]
pub fn locate(
    product: Product,
    index: u32,
    size @ [rows, cols]: [u32; 2],
) -> (Product, (u32, u32)) {
    let (product, tile) = product.of_tile(index, tiles(&product, size));
    let (col, row) = divide(tile, product.output.rows.div_ceil(rows));
    (product, (row * rows, col * cols))
}

/// How many each C has.
#[inline(always)]
pub fn tiles(product: &Product, [rows, cols]: [u32; 2]) -> u32 {
    product.output.rows.div_ceil(rows) * product.output.cols.div_ceil(cols)
}

/// Whether B has no chance to stay in L2 for the next call.
#[inline(always)]
pub fn is_vast(product: &Product) -> bool {
    const CACHED_VALUES: usize = 12_000_000;
    let matrices = if product.b.batch_stride == 0 { 1 } else { product.batch };
    matrices * product.k * product.output.cols as usize > CACHED_VALUES
}

/// A thread's way along `N` rows of A or columns of B, by every `step`th value of k.
pub struct Walk<const N: usize> {
    next: [*mut f32; N],
    stride: usize,
    pub step: u32,
}

impl<const N: usize> Walk<N> {
    /// A line past the last of `count` repeats that, and is never written.
    #[inline(always)]
    pub fn new(operand: Strided, lines: [u32; N], count: u32, start: usize, step: u32) -> Self {
        let next = lines.map(|line| operand.element((line.min(count - 1) as usize, start)));
        Self { next, stride: operand.col_stride, step }
    }

    /// The next `DEPTH` steps, with zeros from `present` values of k on. Then it moves on by a `turn`.
    ///
    /// # Safety
    /// Those values exist.
    #[inline(always)]
    pub unsafe fn read<const DEPTH: usize>(
        &mut self,
        present: i32,
        turn: u32,
    ) -> [[f32; N]; DEPTH] {
        // SAFETY: the caller's promise.
        self.take(present, turn, |from, is| unsafe {
            from.map(|from| global::load_or_zero!(from, is))
        })
    }

    /// The same for B. If that [`is_vast`], its values are the first to leave the caches, which then keep A.
    ///
    /// # Safety
    /// Those values exist. If `IN_QUADS`, the lines are four neighbours, and the first is aligned.
    #[inline(always)]
    pub unsafe fn stream<const DEPTH: usize, const IN_QUADS: bool, const IS_VAST: bool>(
        &mut self,
        present: i32,
        turn: u32,
    ) -> [[f32; N]; DEPTH] {
        let of_quad = |quad: [f32; 4]| from_fn(|j| quad[j]);
        // SAFETY: the caller's promise.
        self.take(present, turn, |from, is| unsafe {
            match (IN_QUADS, IS_VAST) {
                (true, true) => of_quad(global::load4_or_zero!(from[0], is, ".cs")),
                (true, false) => of_quad(global::load4_or_zero!(from[0], is, "")),
                (false, true) => from.map(|from| global::load_or_zero!(from, is, ".cs")),
                (false, false) => from.map(|from| global::load_or_zero!(from, is)),
            }
        })
    }

    #[inline(always)]
    fn take<const DEPTH: usize>(
        &mut self,
        present: i32,
        turn: u32,
        load: impl Fn([*mut f32; N], bool) -> [f32; N],
    ) -> [[f32; N]; DEPTH] {
        let ahead = |p: u32| self.next.map(|next| next.wrapping_add(p as usize * self.stride));
        let values = from_fn(|i| {
            let p = i as u32 * self.step;
            load(ahead(p), (p as i32) < present)
        });
        self.next = ahead(turn);
        values
    }
}
