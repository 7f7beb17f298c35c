//! The order in which tiles of C are computed.
//!
//! Tiles that run at the same time should form a square: then they read the fewest distinct rows
//! of A and columns of B, and find most of them in L2. So the order goes down a band of a few
//! rows of tiles before it moves right.

/// The row and column of the `index`th tile, among `rows`×`cols` in bands of `band` rows.
#[cfg(not(feature = "sm_75"))]
#[inline(always)]
pub fn locate(index: u32, (rows, cols): (u32, u32), band: u32) -> (u32, u32) {
    let (band_index, within) = divide(index, band * cols);
    let top = band_index * band;
    let (col, row) = divide(within, band.min(rows - top));
    // Every other band runs leftwards, and starts on columns that are still in L2.
    (top + row, if band_index % 2 == 0 { col } else { cols - 1 - col })
}

/// Quotient and remainder, with no test for a divisor of zero.
#[inline(always)]
pub fn divide(value: u32, divisor: u32) -> (u32, u32) {
    let quotient = value / divisor.max(1);
    (quotient, value - quotient * divisor)
}
