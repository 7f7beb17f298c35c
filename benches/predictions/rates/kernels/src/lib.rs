//! Kernels that each do one thing over and over, so that their time gives one rate of a GPU.
//! They name their instructions, since the rate is that of the instruction.
#![no_std]

use cuda_std::prelude::*;
use warpline_kit::prelude::*;

/// Copies of an instruction in a loop's body, which hide the loop's own cost.
const COPIES: u32 = 8;

/// # Safety
/// Any launch is sound.
#[kernel]
pub unsafe fn nothing() {}

#[inline(always)]
fn scrambled(index: u32) -> u32 {
    let mixed = (index ^ index >> 16).wrapping_mul(0x7feb_352d);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x846c_a68b);
    mixed ^ mixed >> 16
}

/// Each thread makes `COPIES * steps` accesses that do not wait for each other. The grid's
/// accesses are `stride` bytes apart, or if `is_random` at any multiple of that, within `mask`.
macro_rules! streams {
    ($($name:ident: $instruction:literal;)*) => {$(
        /// # Safety
        /// `memory` has `2 * (mask + 1)` bytes, and `stride` is a multiple of the access's size.
        #[kernel]
        pub unsafe fn $name(memory: *mut u8, mask: u32, stride: u32, is_random: u32, steps: u32) {
            let threads = thread::grid_dim_x() * thread::block_dim_x();
            let mut index = thread::block_idx_x() * thread::block_dim_x() + thread::thread_idx_x();
            let mut total = 0;
            for _ in 0..steps {
                for _ in 0..COPIES {
                    let place = if is_random != 0 { scrambled(index) } else { index };
                    let address = memory.wrapping_add((place.wrapping_mul(stride) & mask) as usize);
                    let mut value = index;
                    // SAFETY: the caller's promise. The values do not matter, so nor do races.
                    unsafe {
                        asm!(
                            concat!("{{ .reg .b32 b, c, d; /* {0} {1} */ ", $instruction, " }}"),
                            inout(reg32) value,
                            in(reg64) address.wrapping_add(mask as usize + 1),
                            in(reg64) address,
                        )
                    };
                    (total, index) = (total ^ value, index + threads);
                }
            }
            // SAFETY: as above.
            unsafe { keep(memory, total) };
        }
    )*};
}

streams! {
    load_wide: "ld.global.cg.v4.b32 {{{0}, b, c, d}}, [{2}]; lop3.b32 b, b, c, d, 0x96; xor.b32 {0}, {0}, b;";
    load_word: "ld.global.cg.b32 {0}, [{2}];";
    load_cached: "ld.global.ca.b32 {0}, [{2}];";
    store_wide: "st.global.v4.b32 [{2}], {{{0}, {0}, {0}, {0}}};";
    store_word: "st.global.b32 [{2}], {0};";
    copy_wide: "ld.global.nc.v4.b32 {{{0}, b, c, d}}, [{2}]; st.global.v4.b32 [{1}], {{{0}, b, c, d}};";
    add_integer: "red.global.add.u32 [{2}], {0};";
    add_float: "red.global.add.f32 [{2}], 0f3f800000;";
}

/// A zero that the compiler does not know for one.
macro_rules! zero {
    (reg32, $steps:expr) => {
        ($steps + thread::thread_idx_x()) >> 31
    };
    (reg64, $steps:expr) => {
        u64::from(zero!(reg32, $steps))
    };
}

/// Each thread runs `COPIES * steps` instructions, each on the result of the last. In
/// memory, threads are `stride` bytes apart.
macro_rules! chains {
    ($($name:ident: $class:ident, $instruction:literal;)*) => {$(
        /// # Safety
        /// `memory` has 4,096 bytes of zeros, and `stride` is a multiple of 4.
        #[kernel]
        pub unsafe fn $name(memory: *mut u8, stride: u32, steps: u32) {
            shared!(words: [u32; 1024]);
            let own = words.at(thread::thread_idx_x() * stride / 4 % 1024);
            let far = memory.wrapping_add((thread::thread_idx_x() * stride % 4096) as usize);
            let (mut value, address) = (zero!($class, steps), own.as_ptr());
            // SAFETY: each instruction touches at most `own`, whose value does not matter, or `far`.
            unsafe {
                let offset: u32;
                asm!(
                    "{{ .reg .b64 a; cvta.to.shared.u64 a, {1}; cvt.u32.u64 {0}, a; }}",
                    out(reg32) offset,
                    in(reg64) address,
                );
                own.write(0);
                thread::sync_threads();
                for _ in 0..steps {
                    for _ in 0..COPIES {
                        asm!(
                            concat!("{{ .reg .b32 a; .reg .b64 w; /* {0} {1} {2} */ ", $instruction, " }}"),
                            inout($class) value,
                            in(reg32) offset,
                            in(reg64) far,
                        );
                    }
                }
                keep(memory, (value >> (8 * size_of_val(&value) - 32)) as u32);
            }
        }
    )*};
}

chains! {
    fp32: reg32, "fma.rn.f32 {0}, {0}, {0}, {0};";
    fp64: reg64, "fma.rn.f64 {0}, {0}, {0}, {0};";
    special: reg32, "ex2.approx.ftz.f32 {0}, {0};";
    shuffle: reg32, "shfl.sync.bfly.b32 {0}, {0}, 1, 31, -1;";
    barrier: reg32, "bar.sync 0;";
    shared_load: reg32, "add.u32 a, {0}, {1}; ld.volatile.shared.b32 {0}, [a];";
    l1_load: reg32, "mad.wide.u32 w, {0}, 4, {2}; ld.global.u32 {0}, [w];";
    shared_add: reg32, "red.shared.add.u32 [{1}], {1};";
    shared_count: reg32, "red.shared.add.u32 [{1}], 1;";
    shared_add_float: reg32, "red.shared.add.f32 [{1}], 0f3f800000;";
}

/// A thread of each block makes `steps` loads, `stride` bytes apart, each waiting for the last.
///
/// # Safety
/// `memory` has `mask + 1` zeros, and `stride` is a multiple of 4.
#[kernel]
pub unsafe fn chase(memory: *mut u8, mask: u32, stride: u32, steps: u32) {
    let mut offset = thread::block_idx_x() * steps * stride + zero!(reg32, steps);
    for _ in 0..steps {
        // SAFETY: the caller's promise.
        offset += stride + unsafe { memory.add((offset & mask) as usize).cast::<u32>().read() };
    }
    // SAFETY: the same.
    unsafe { keep(memory, offset) };
}

/// A loop with one multiply-add in it.
///
/// # Safety
/// `memory` has a word.
#[kernel]
pub unsafe fn branch(memory: *mut u8, steps: u32) {
    let mut value = thread::thread_idx_x() as f32;
    warpline_kit::ptx::rolled(steps, |_| value = value.mul_add(value, value));
    // SAFETY: the caller's promise.
    unsafe { keep(memory, value.to_bits()) };
}

/// Each warp makes `COPIES * steps` products of 16×8×16, in chains that do not wait for each other.
///
/// # Safety
/// `memory` has a word.
#[kernel]
pub unsafe fn mma(memory: *mut u8, steps: u32) {
    let factor = scrambled(thread::thread_idx_x()) & 0x33ff_b3ff;
    let mut sums: [_; COPIES as usize] = core::array::from_fn(|at| [at as f32; 4]);
    for _ in 0..steps {
        sums = sums.map(|it| product(factor, it));
    }
    // SAFETY: the caller's promise.
    unsafe { keep(memory, sums.as_flattened().iter().sum::<f32>().to_bits()) };
}

/// The same, each waiting for the last.
///
/// # Safety
/// `memory` has a word.
#[kernel]
pub unsafe fn mma_chain(memory: *mut u8, steps: u32) {
    let (factor, mut sums) = (scrambled(thread::thread_idx_x()) & 0x33ff_b3ff, [0.0; 4]);
    for _ in 0..COPIES * steps {
        sums = product(factor, sums);
    }
    // SAFETY: the caller's promise.
    unsafe { keep(memory, sums.iter().sum::<f32>().to_bits()) };
}

#[inline(always)]
fn product(factor: u32, [mut x, mut y, mut z, mut w]: [f32; 4]) -> [f32; 4] {
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{{0}, {1}, {2}, {3}}},",
            "{{{4}, {4}, {4}, {4}}}, {{{4}, {4}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg32) x, inout(reg32) y, inout(reg32) z, inout(reg32) w, in(reg32) factor,
        );
    }
    [x, y, z, w]
}

/// Makes the compiler work out `value`, and almost never stores it.
#[inline(always)]
unsafe fn keep(memory: *mut u8, value: u32) {
    if value == 0x1234_5677 {
        // SAFETY: the caller's `memory` has a word.
        unsafe { memory.cast::<u32>().write(0) };
    }
}
