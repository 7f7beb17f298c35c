//! The tensor cores, for one warp and from its registers (PTX manual: `mma`).

use crate::asm;

/// Reads four cores of 8×8 FP16 values from shared memory (PTX manual: `ldmatrix`). Lane `8c + r`
/// gives the address of row `r` of core `c`. Lane `4g + q` gets values 2q and 2q + 1 of row g of
/// each core, or with `".trans"` of column g.
#[macro_export]
#[doc(hidden)]
macro_rules! __mma_load_cores {
    ($address:expr $(, $transposed:literal)?) => {{
        let (x, y, z, w): (u32, u32, u32, u32);
        $crate::asm!(
            concat!("ldmatrix.sync.aligned.m8n8.x4", $($transposed,)? ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
            out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg32) $address,
        );
        [x, y, z, w]
    }};
}
pub use __mma_load_cores as load_cores;

/// `sums += a · bᵀ` in FP64, on 16 rows, 8 columns and 8 values of k. Needs sm_90.
///
/// With g = lane / 4 and q = lane % 4, a lane holds rows g and g + 8 of `a` at k = q and then at
/// q + 4; row g of `b` at the same two; and columns 2q and 2q + 1 of `sums`, in those two rows.
/// All 32 lanes must call it together.
#[inline(always)]
pub fn add_f64(sums: &mut [f64; 4], a: [f64; 4], b: [f64; 2]) {
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64",
            "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg64) sums[0], inout(reg64) sums[1], inout(reg64) sums[2], inout(reg64) sums[3],
            in(reg64) a[0], in(reg64) a[1], in(reg64) a[2], in(reg64) a[3],
            in(reg64) b[0], in(reg64) b[1],
            options(nomem),
        );
    }
}

/// The same on 4 values of k, in half the time.
#[inline(always)]
pub fn add_f64_short(sums: &mut [f64; 4], a: [f64; 2], b: f64) {
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64",
            "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}}}, {{{6}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg64) sums[0], inout(reg64) sums[1], inout(reg64) sums[2], inout(reg64) sums[3],
            in(reg64) a[0], in(reg64) a[1], in(reg64) b,
            options(nomem),
        );
    }
}

/// As [`add_f64`], in TF32: the last 13 bits of each factor are ignored. Needs sm_80.
#[inline(always)]
pub fn add_tf32(sums: &mut [f32; 4], a: [f32; 4], b: [f32; 2]) {
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",
            "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg32) sums[0], inout(reg32) sums[1], inout(reg32) sums[2], inout(reg32) sums[3],
            in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
            in(reg32) b[0], in(reg32) b[1],
            options(nomem),
        );
    }
}
