//! The launch says how large a tile is, in fours. Each has its own *team* of threads, and its own
//! part of shared memory. Both the copies and the results go in the order that they are stored in,
//! so a matrix whose rows are a few floats long is still one run of addresses.

/// The side of a thread's square of outputs.
pub const SIDE: u32 = 4;
/// The most threads in a block.
pub const MOST_THREADS: u32 = 256;

/// The size of a tile, and how many a block takes.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Packing {
    /// A multiple of [`SIDE`].
    pub rows: u32,
    /// Likewise.
    pub cols: u32,
    /// How much of k shared memory holds.
    pub depth: u32,
    /// Tiles in a block.
    pub tiles: u32,
}

impl Packing {
    /// Threads in a team.
    pub const fn team(&self) -> u32 {
        self.rows / SIDE * (self.cols / SIDE)
    }

    /// The stride of a shared row of `len` floats: an odd number of quads, so that a walk down a
    /// column moves through the banks.
    pub const fn padded(len: u32) -> u32 {
        len | 4
    }

    /// A tile's shared memory: the operands, which the results reuse.
    pub const fn floats(&self) -> u32 {
        let (rows, cols) = (Self::padded(self.rows), Self::padded(self.cols));
        let (operands, results) = (self.depth * (rows + cols), self.rows * cols);
        Self::padded(if operands > results { operands } else { results })
    }
}

#[cfg(feature = "sm_80")]
mod device {
    use super::{MOST_THREADS, Packing, SIDE};
    use crate::matmul::{Output, Product};
    use crate::ptx::shared::{self, Tile};
    use crate::ptx::{async_copy, fma, launch_bounds, pinned, rolled};
    use crate::tile_order::divide;
    use crate::view::Strided;
    use core::array::from_fn;
    use cuda_std::{kernel, thread};

    launch_bounds!(packed_tiles, threads = MOST_THREADS, blocks = 3);

    /// # Safety
    /// `product` describes live memory with a row-major C. The launch follows `packing`, with a team
    /// in x for each tile of each C.
    #[kernel]
    pub unsafe fn packed_tiles(product: Product, packing: Packing) {
        let Packing { rows, cols, depth, .. } = packing;
        let (team, member) = divide(thread::thread_idx_x(), packing.team());
        let down = divide(product.output.rows + rows - 1, rows).0;
        let across = divide(product.output.cols + cols - 1, cols).0;
        let index = thread::block_idx_x() * packing.tiles + team;
        // A team past the end has a tile with no rows or columns, and still meets the barriers.
        let is_idle = index >= down * across * product.batch as u32;
        let (product, tile) = product.of_tile(index, down * across);
        let (top, left) = divide(tile, across);
        let (top, left) = (top * rows, left * cols);
        let inside =
            |whole: u32, first, most| if is_idle { 0 } else { u32::min(whole - first, most) };
        let inside =
            (inside(product.output.rows, top, rows), inside(product.output.cols, left, cols));
        let (a, b) =
            (product.a.from((top as usize, 0)), product.b.from((0, left as usize)).transposed());

        let first = shared::dynamic() + team * packing.floats() * 4;
        let a_tile = Tile { first, stride: Packing::padded(rows) };
        let b_tile = Tile { first: a_tile.at(depth, 0), stride: Packing::padded(cols) };
        let team = Team { member, members: packing.team() };
        let (row, col) = divide(member, cols / SIDE);
        let (row, col) = (row * SIDE, col * SIDE);

        // SAFETY: the caller's promise. Barriers part each write of shared memory from its reads,
        // which are aligned and inside the team's part.
        product.for_each_run(|mut rest, output| unsafe {
            let mut sums = [[0.0; SIDE as usize]; SIDE as usize];
            while !rest.is_empty() {
                let len = rest.len().min(depth as usize) as u32;
                team.copy(a_tile, a.from((0, rest.start)), inside.0, len);
                team.copy(b_tile, b.from((0, rest.start)), inside.1, len);
                async_copy::commit();
                async_copy::wait(0);
                thread::sync_threads();
                if row < inside.0 && col < inside.1 {
                    let mut add = |p| {
                        let (a, b) =
                            (shared::load4!(a_tile.at(p, row)), shared::load4!(b_tile.at(p, col)));
                        sums = from_fn(|i| from_fn(|j| fma(a[i], b[j], sums[i][j])));
                    };
                    // Two at a time: there are no registers for more.
                    if len > 1 {
                        rolled(len / 2, |pair| (0..2).for_each(|i| add(2 * pair + i)));
                    }
                    if len % 2 == 1 {
                        add(len - 1);
                    }
                }
                thread::sync_threads();
                rest.start += len as usize;
            }
            let mut output = output.window(pinned(top), pinned(left));
            (output.rows, output.cols, output.c.col_stride) = (inside.0, inside.1, 1);
            let results = Tile { first, ..b_tile };
            let is_direct = output.is_in_quads();
            if is_direct {
                let square = output.window(pinned(row), pinned(col));
                square.write(from_fn(|i| square.place(i as u32, 0)), sums);
            } else {
                for i in 0..SIDE {
                    shared::store4!(results.at(row + i, col), sums[i as usize]);
                }
            }
            thread::sync_threads();
            if !is_direct {
                team.write(results, &output);
            }
            if rest.end < product.k {
                thread::sync_threads();
            }
        });
    }

    #[derive(Clone, Copy)]
    struct Team {
        member: u32,
        members: u32,
    }

    /// A member's way through rows that are `len` long, if the team takes their values in turn.
    struct Walk {
        row: u32,
        col: u32,
        step: (u32, u32),
        len: u32,
    }

    impl Walk {
        #[inline(always)]
        fn next(&mut self) -> (u32, u32) {
            let here = (self.row, self.col);
            (self.row, self.col) = (self.row + self.step.0, self.col + self.step.1);
            if self.col >= self.len {
                (self.row, self.col) = (self.row + 1, self.col - self.len);
            }
            here
        }
    }

    impl Team {
        #[inline(always)]
        fn walk(self, len: u32) -> Walk {
            let (row, col) = divide(self.member, len);
            Walk { row, col, step: divide(self.members, len), len }
        }

        /// Starts to copy `len` values of k from the `lines` of `operand`, into a tile that has k as
        /// its row. Lines are padded with zeros to a whole square's.
        #[inline(always)]
        unsafe fn copy(self, tile: Tile, operand: Strided, lines: u32, len: u32) {
            if lines == 0 {
                return;
            }
            let (is_along_k, padded) = (operand.col_stride == 1, lines.next_multiple_of(SIDE));
            let (stored, present, stride, to) = match is_along_k {
                true => ((padded, len), (lines, len), operand.row_stride, (4, 4 * tile.stride)),
                false => ((len, padded), (len, lines), operand.col_stride, (4 * tile.stride, 4)),
            };
            let mut walk = self.walk(stored.1);
            while walk.row < stored.0 {
                let (row, col) = walk.next();
                let from = operand.first.wrapping_add(row as usize * stride + col as usize);
                let is_present = u32::from(row < present.0 && col < present.1);
                // SAFETY: the caller's promise, and nothing is read of the padding.
                unsafe {
                    async_copy::start!(tile.first + row * to.0 + col * to.1, from, is_present)
                };
            }
        }

        #[inline(always)]
        unsafe fn write(self, results: Tile, output: &Output) {
            let mut walk = self.walk(output.cols);
            while walk.row < output.rows {
                let cells: [_; 4] = from_fn(|_| walk.next());
                // SAFETY: the caller's promise, and each output has one thread.
                unsafe {
                    let read = |(row, col): (u32, u32)| {
                        [shared::load!(results.at(row.min(output.rows - 1), col))]
                    };
                    output.write(cells.map(|(row, col)| output.place(row, col)), cells.map(read));
                }
            }
        }
    }
}
