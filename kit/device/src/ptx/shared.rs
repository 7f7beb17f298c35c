//! Shared memory: a block's own fast memory, which starts out uninitialised.
//!
//! Rust's pointers cannot name a memory space, so a shared address is a plain 32-bit byte offset,
//! as it is in the machine code. Every access must be in bounds, aligned to its width, and
//! separated from other threads' writes by a barrier.

use crate::asm;

/// Where the block's dynamic shared memory starts. The launch says how large it is, and the build
/// declares it.
#[inline(always)]
pub fn dynamic() -> u32 {
    let address;
    // SAFETY: this takes an address, and touches no memory.
    unsafe {
        asm!("mov.u32 {}, dynamic_shared;", out(reg32) address, options(pure, nomem));
    }
    address
}

/// A row-major matrix of 4-byte values in shared memory.
#[derive(Clone, Copy)]
pub struct Tile {
    /// The address of row 0, column 0.
    pub first: u32,
    /// Elements from the start of one row to the start of the next.
    pub stride: u32,
}

impl Tile {
    /// The address of an element.
    #[inline(always)]
    pub fn at(self, row: u32, col: u32) -> u32 {
        self.first + (row * self.stride + col) * 4
    }
}

/// CUDA C's `__shared__ float name[rows][cols]`: declares a [`Tile`], at the top of a kernel.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_tile {
    ($name:ident[$rows:expr][$cols:expr]) => {{
        let first: u32;
        // SAFETY: this declares an array and takes its address, and touches no memory.
        unsafe {
            $crate::asm!(
                concat!("{{ .shared .align 16 .b32 ", stringify!($name), "[{len}];"),
                concat!("mov.u32 {first}, ", stringify!($name), "; }}"),
                first = out(reg32) first,
                len = const $rows * $cols,
                options(nomem),
            );
        }
        $crate::ptx::shared::Tile { first, stride: $cols }
    }};
}
pub use __shared_tile as tile;

/// Reads one `f32` or `u32`.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_load {
    ($address:expr) => {{
        let value;
        $crate::asm!("ld.shared.b32 {}, [{}];", out(reg32) value, in(reg32) $address);
        value
    }};
}
pub use __shared_load as load;

/// Writes one `f32` or `u32`.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_store {
    ($address:expr, $value:expr) => {
        $crate::asm!("st.shared.b32 [{}], {};", in(reg32) $address, in(reg32) $value)
    };
}
pub use __shared_store as store;

/// Reads two floats.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_load2 {
    ($address:expr) => {{
        let (x, y): (f32, f32);
        $crate::asm!("ld.shared.v2.f32 {{{}, {}}}, [{}];", out(reg32) x, out(reg32) y, in(reg32) $address);
        [x, y]
    }};
}
pub use __shared_load2 as load2;

/// Reads four floats.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_load4 {
    ($address:expr) => {{
        let (x, y, z, w): (f32, f32, f32, f32);
        $crate::asm!(
            "ld.shared.v4.f32 {{{}, {}, {}, {}}}, [{}];",
            out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg32) $address,
        );
        [x, y, z, w]
    }};
}
pub use __shared_load4 as load4;

/// Writes four floats.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_store4 {
    ($address:expr, $values:expr) => {{
        let [x, y, z, w]: [f32; 4] = $values;
        $crate::asm!(
            "st.shared.v4.f32 [{}], {{{}, {}, {}, {}}};",
            in(reg32) $address, in(reg32) x, in(reg32) y, in(reg32) z, in(reg32) w,
        )
    }};
}
pub use __shared_store4 as store4;

/// Atomically adds to a `u32`, and gives the value before.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_fetch_add {
    ($address:expr, $value:expr) => {{
        let before: u32;
        $crate::asm!(
            "atom.shared.add.u32 {}, [{}], {};",
            out(reg32) before, in(reg32) $address, in(reg32) $value,
        );
        before
    }};
}
pub use __shared_fetch_add as fetch_add;

/// Writes two floats.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_store2 {
    ($address:expr, $values:expr) => {{
        let [x, y]: [f32; 2] = $values;
        $crate::asm!(
            "st.shared.v2.f32 [{}], {{{}, {}}};",
            in(reg32) $address, in(reg32) x, in(reg32) y,
        )
    }};
}
pub use __shared_store2 as store2;

/// Reads an array of `WIDTH` floats, which is 1 or 4.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_load_floats {
    ($address:expr, $width:expr) => {{
        let floats: [f32; 4] = match $width {
            1 => [$crate::ptx::shared::load!($address); 4],
            _ => $crate::ptx::shared::load4!($address),
        };
        core::array::from_fn(|i| floats[i])
    }};
}
pub use __shared_load_floats as load_floats;

/// Atomically applies `"add"` or `"max"` to a `u32`, with no wait for the result.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_reduce {
    ($operation:literal, $address:expr, $value:expr) => {
        $crate::asm!(
            concat!("red.shared.", $operation, ".u32 [{}], {};"),
            in(reg32) $address, in(reg32) $value,
        )
    };
}
pub use __shared_reduce as reduce;

/// Reads two `f64`s.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_load_doubles {
    ($address:expr) => {{
        let (x, y): (f64, f64);
        $crate::asm!(
            "ld.shared.v2.f64 {{{}, {}}}, [{}];",
            out(reg64) x, out(reg64) y, in(reg32) $address,
        );
        [x, y]
    }};
}
pub use __shared_load_doubles as load_doubles;

/// Writes two `f64`s.
#[macro_export]
#[doc(hidden)]
macro_rules! __shared_store_doubles {
    ($address:expr, $values:expr) => {{
        let [x, y]: [f64; 2] = $values;
        $crate::asm!(
            "st.shared.v2.f64 [{}], {{{}, {}}};",
            in(reg32) $address, in(reg64) x, in(reg64) y,
        )
    }};
}
pub use __shared_store_doubles as store_doubles;
