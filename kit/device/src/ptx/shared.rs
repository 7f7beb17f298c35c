//! Shared memory: a block's own fast memory, which starts out uninitialised.
//!
//! Rust's pointers cannot name a memory space, so a shared address is a plain 32-bit byte offset,
//! as it is in the machine code. Every access must be in bounds, aligned to its width, and
//! separated from other threads' writes by a barrier.

/// Where the block's dynamic shared memory starts. The launch says how large it is, and the build
/// declares it.
#[inline(always)]
pub fn dynamic() -> u32 {
    let address;
    // SAFETY: this takes an address, and touches no memory.
    unsafe {
        core::arch::asm!("mov.u32 {}, dynamic_shared;", out(reg32) address, options(pure, nomem));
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
pub macro tile($name:ident[$rows:expr][$cols:expr]) {{
    let first: u32;
    // SAFETY: this declares an array and takes its address, and touches no memory.
    unsafe {
        core::arch::asm!(
            concat!("{{ .shared .align 16 .b32 ", stringify!($name), "[{len}];"),
            concat!("mov.u32 {first}, ", stringify!($name), "; }}"),
            first = out(reg32) first,
            len = const $rows * $cols,
            options(nomem),
        );
    }
    $crate::ptx::shared::Tile { first, stride: $cols }
}}

/// Reads one `f32` or `u32`.
#[collapse_debuginfo(yes)]
pub macro load($address:expr) {{
    let value;
    core::arch::asm!("ld.shared.b32 {}, [{}];", out(reg32) value, in(reg32) $address);
    value
}}

/// Writes one `f32` or `u32`.
#[collapse_debuginfo(yes)]
pub macro store($address:expr, $value:expr) {
    core::arch::asm!("st.shared.b32 [{}], {};", in(reg32) $address, in(reg32) $value)
}

/// Reads two floats.
#[collapse_debuginfo(yes)]
pub macro load2($address:expr) {{
    let (x, y): (f32, f32);
    core::arch::asm!("ld.shared.v2.f32 {{{}, {}}}, [{}];", out(reg32) x, out(reg32) y, in(reg32) $address);
    [x, y]
}}

/// Reads four floats.
#[collapse_debuginfo(yes)]
pub macro load4($address:expr) {{
    let (x, y, z, w): (f32, f32, f32, f32);
    core::arch::asm!(
        "ld.shared.v4.f32 {{{}, {}, {}, {}}}, [{}];",
        out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg32) $address,
    );
    [x, y, z, w]
}}

/// Writes four floats.
#[collapse_debuginfo(yes)]
pub macro store4($address:expr, $values:expr) {{
    let [x, y, z, w]: [f32; 4] = $values;
    core::arch::asm!(
        "st.shared.v4.f32 [{}], {{{}, {}, {}, {}}};",
        in(reg32) $address, in(reg32) x, in(reg32) y, in(reg32) z, in(reg32) w,
    )
}}

/// Atomically adds to a `u32`, and gives the value before.
#[collapse_debuginfo(yes)]
pub macro fetch_add($address:expr, $value:expr) {{
    let before: u32;
    core::arch::asm!(
        "atom.shared.add.u32 {}, [{}], {};",
        out(reg32) before, in(reg32) $address, in(reg32) $value,
    );
    before
}}

/// Writes two floats.
#[collapse_debuginfo(yes)]
pub macro store2($address:expr, $values:expr) {{
    let [x, y]: [f32; 2] = $values;
    core::arch::asm!(
        "st.shared.v2.f32 [{}], {{{}, {}}};",
        in(reg32) $address, in(reg32) x, in(reg32) y,
    )
}}

/// Reads an array of `WIDTH` floats, which is 1 or 4.
#[collapse_debuginfo(yes)]
pub macro load_floats($address:expr, $width:expr) {{
    let floats: [f32; 4] = match $width {
        1 => [$crate::ptx::shared::load!($address); 4],
        _ => $crate::ptx::shared::load4!($address),
    };
    core::array::from_fn(|i| floats[i])
}}

/// Atomically applies `"add"` or `"max"` to a `u32`, with no wait for the result.
#[collapse_debuginfo(yes)]
pub macro reduce($operation:literal, $address:expr, $value:expr) {
    core::arch::asm!(
        concat!("red.shared.", $operation, ".u32 [{}], {};"),
        in(reg32) $address, in(reg32) $value,
    )
}

/// Reads two `f64`s.
#[collapse_debuginfo(yes)]
pub macro load_doubles($address:expr) {{
    let (x, y): (f64, f64);
    core::arch::asm!(
        "ld.shared.v2.f64 {{{}, {}}}, [{}];",
        out(reg64) x, out(reg64) y, in(reg32) $address,
    );
    [x, y]
}}

/// Writes two `f64`s.
#[collapse_debuginfo(yes)]
pub macro store_doubles($address:expr, $values:expr) {{
    let [x, y]: [f64; 2] = $values;
    core::arch::asm!(
        "st.shared.v2.f64 [{}], {{{}, {}}};",
        in(reg32) $address, in(reg64) x, in(reg64) y,
    )
}}
