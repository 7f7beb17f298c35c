//! Hopper's tensor cores: a warpgroup multiplies tiles in shared memory into its registers, while
//! its threads go on (PTX manual: `wgmma`).

use super::warp::LANES;
use crate::asm;

/// Rows of the product that one instruction gives.
pub const ROWS: u32 = 64;

/// The row and column of thread `id`'s first sum. The next warpgroup's rows follow on.
#[inline(always)]
pub fn first_sum(id: u32) -> (u32, u32) {
    (id / LANES * 16 + id % LANES / 4, id % 4 * 2)
}

/// Names a tile that is two *cores* deep. A core is 128 contiguous bytes: 16 from each of 8 lines.
#[derive(Clone, Copy)]
pub struct Descriptor(u64);

impl Descriptor {
    /// The tile at `address`, whose cores lie so many bytes apart along k and across it.
    #[inline(always)]
    pub fn new(address: u32, along_k: u32, across_k: u32) -> Self {
        let field = |bytes: u32| (bytes & 0x3_ffff) >> 4;
        let low = field(address) | field(along_k) << 16;
        Self(u64::from(low) | u64::from(field(across_k)) << 32)
    }

    /// The same shape, `bytes` further on.
    #[inline(always)]
    pub fn offset(self, bytes: u32) -> Self {
        // Only the low word changes, and saying so saves a carry.
        Self(self.0 >> 32 << 32 | u64::from(self.0 as u32 + (bytes >> 4)))
    }
}

/// A thread's part of a 64×N product: from each 8 columns, two neighbours in row `lane / 4` of its
/// warp's 16 rows, then the two that lie 8 rows below.
pub trait Accumulator {
    /// Starts `self = a · bᵀ`, on 16 FP16 values of k.
    ///
    /// # Safety
    /// The whole warpgroup calls this, after [`begin`]. Until [`Self::wait`] returns, the tiles
    /// stay as they are and `self` is not touched.
    unsafe fn set(&mut self, a: Descriptor, b: Descriptor);

    /// Starts `self += a · bᵀ`.
    ///
    /// # Safety
    /// As for [`Self::set`].
    unsafe fn add(&mut self, a: Descriptor, b: Descriptor);

    /// As [`Self::set`], on BF16 values.
    ///
    /// # Safety
    /// As for that.
    unsafe fn set_bf16(&mut self, a: Descriptor, b: Descriptor);

    /// As [`Self::add`], likewise.
    ///
    /// # Safety
    /// As for [`Self::set`].
    unsafe fn add_bf16(&mut self, a: Descriptor, b: Descriptor);

    /// As [`Self::set`], with `a` in registers that are laid out as pairs of 8 sums are. If `b` is
    /// `TRANSPOSED`, the lines of its cores run across k.
    ///
    /// # Safety
    /// As for [`Self::set`], and `a` was [`pinned`](super::pinned) before [`begin`].
    unsafe fn set_from<const TRANSPOSED: bool>(&mut self, a: [u32; 4], b: Descriptor);

    /// As [`Self::add`], likewise.
    ///
    /// # Safety
    /// As for [`Self::set_from`].
    unsafe fn add_from<const TRANSPOSED: bool>(&mut self, a: [u32; 4], b: Descriptor);

    /// As [`Self::add`] if it `keeps` its value, and otherwise as [`Self::set`], on 8 floats of k
    /// whose last 13 bits are ignored.
    ///
    /// # Safety
    /// As for [`Self::set`].
    unsafe fn add_tf32(&mut self, a: Fragment, b: Descriptor, keeps: bool);

    /// Stops LLVM from moving any use of these registers across this point.
    fn pin(&mut self);

    /// Waits for every product that this warp has started.
    #[inline(always)]
    fn wait(&mut self) {
        commit();
        wait_for_all_but::<0>();
        self.pin();
    }
}

/// Orders this warp's earlier use of an accumulator before the products that follow.
#[inline(always)]
pub fn begin() {
    // SAFETY: this touches no memory.
    unsafe { asm!("wgmma.fence.sync.aligned;") }
}

/// Closes the group of products that this warp has started since the last call.
#[inline(always)]
pub fn commit() {
    // SAFETY: this touches no memory.
    unsafe { asm!("wgmma.commit_group.sync.aligned;") }
}

/// Waits until only the latest `PENDING` groups are unfinished. [`Accumulator::pin`] must follow.
#[inline(always)]
pub fn wait_for_all_but<const PENDING: u32>() {
    // SAFETY: this touches no memory.
    unsafe { asm!("wgmma.wait_group.sync.aligned {};", const PENDING) }
}

/// Defines `set` or `add` for a 16-bit type.
macro_rules! product {
    ($name:ident, $type:literal, $direction:tt, $keep:literal, $shape:literal, $($i:literal)*) => {
        #[inline(always)]
        unsafe fn $name(&mut self, a: Descriptor, b: Descriptor) {
            // SAFETY: the caller's promise.
            unsafe {
                asm!(
                    concat!(
                        "wgmma.mma_async.sync.aligned.", $shape, "k16.f32", $type, $type, " {{{}",
                        $(", {}", super::nothing!($i),)* "}}, {}, {}, ", $keep, ", 1, 1, 0, 0;"
                    ),
                    $direction(reg32) self[0], $($direction(reg32) self[$i],)*
                    in(reg64) a.0, in(reg64) b.0,
                );
            }
        }
    };
}

/// The same for FP16, with A in registers.
macro_rules! product_from {
    ($name:ident, $direction:tt, $keep:literal, $shape:literal, $($i:literal)*) => {
        #[inline(always)]
        unsafe fn $name<const TRANSPOSED: bool>(&mut self, a: [u32; 4], b: Descriptor) {
            // SAFETY: the caller's promise.
            unsafe {
                asm!(
                    concat!(
                        "wgmma.mma_async.sync.aligned.", $shape, "k16.f32.f16.f16 {{{}",
                        $(", {}", super::nothing!($i),)* "}}, {{{}, {}, {}, {}}}, {}, ", $keep, ", 1, 1, {};"
                    ),
                    $direction(reg32) self[0], $($direction(reg32) self[$i],)*
                    in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg64) b.0,
                    const TRANSPOSED as u32,
                );
            }
        }
    };
}

macro_rules! accumulator {
    ($shape:literal, $len:literal: $($i:literal)*) => {
        impl Accumulator for [f32; $len] {
            product!(set, ".f16", out, 0, $shape, $($i)*);
            product!(add, ".f16", inout, 1, $shape, $($i)*);
            product!(set_bf16, ".bf16", out, 0, $shape, $($i)*);
            product!(add_bf16, ".bf16", inout, 1, $shape, $($i)*);
            product_from!(set_from, out, 0, $shape, $($i)*);
            product_from!(add_from, inout, 1, $shape, $($i)*);

            #[inline(always)]
            unsafe fn add_tf32(&mut self, Fragment(a): Fragment, b: Descriptor, keeps: bool) {
                // SAFETY: the caller's promise.
                unsafe {
                    asm!(
                        concat!(
                            "{{ .reg .pred keeps; setp.ne.u32 keeps, {}, 0;",
                            "wgmma.mma_async.sync.aligned.", $shape, "k8.f32.tf32.tf32 {{{}",
                            $(", {}", super::nothing!($i),)* "}}, {{{}, {}, {}, {}}}, {}, keeps, 1, 1; }}"
                        ),
                        in(reg32) u32::from(keeps),
                        inout(reg32) self[0], $(inout(reg32) self[$i],)*
                        in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg64) b.0,
                    );
                }
            }

            #[inline(always)]
            fn pin(&mut self) {
                // SAFETY: this is a comment.
                unsafe {
                    asm!(
                        concat!("// {}", $(" {}", super::nothing!($i),)*),
                        inout(reg32) self[0], $(inout(reg32) self[$i],)*
                    );
                }
            }
        }
    };
}

accumulator!("m64n32", 16: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
accumulator!("m64n64", 32:
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
accumulator!("m64n96", 48:
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
    33 34 35 36 37 38 39 40 41 42 43 44 45 46 47);
accumulator!("m64n128", 64:
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
    33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63);

/// A thread's part of a 64×8 tile of A in registers. With g = lane / 4 and q = lane % 4, it holds
/// rows g and g + 8 of its warp's 16, in column q and then in column q + 4.
#[derive(Clone, Copy)]
pub struct Fragment([f32; 4]);

impl Fragment {
    /// Must be called before [`begin`], which orders only what has been computed by then.
    #[inline(always)]
    pub fn new([mut w, mut x, mut y, mut z]: [f32; 4]) -> Self {
        // SAFETY: this is a comment, which keeps LLVM from computing the values any later.
        unsafe {
            asm!("// {} {} {} {}", inout(reg32) w, inout(reg32) x, inout(reg32) y, inout(reg32) z)
        };
        Self([w, x, y, z])
    }
}
