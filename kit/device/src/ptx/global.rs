//! Vector accesses to global memory (PTX manual: `ld`, `st`).

/// The address `floats` on, worked out at this point. In a loop, LLVM would otherwise keep every
/// such address in registers of its own.
#[inline(always)]
pub fn ahead(first: *mut f32, floats: usize) -> *mut f32 {
    let address: usize;
    // SAFETY: this touches no memory.
    unsafe {
        core::arch::asm!(
            "add.s64 {}, {}, {};",
            out(reg64) address, in(reg64) first.addr(), in(reg64) floats.wrapping_mul(4), options(nomem),
        );
    }
    first.with_addr(address)
}

/// Reads four `f32`s or `u32`s at a 16-byte aligned address.
#[collapse_debuginfo(yes)]
pub macro load4($address:expr) {{
    let (x, y, z, w);
    core::arch::asm!(
        "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
        out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w, in(reg64) $address,
        options(nostack, readonly),
    );
    [x, y, z, w]
}}

/// Writes four `f32`s or `u32`s at a 16-byte aligned address.
#[collapse_debuginfo(yes)]
pub macro store4($address:expr, $values:expr) {{
    let [x, y, z, w] = $values;
    core::arch::asm!(
        "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
        in(reg64) $address, in(reg32) x, in(reg32) y, in(reg32) z, in(reg32) w,
        options(nostack),
    )
}}

/// Reads one `f32` or `u32`.
#[collapse_debuginfo(yes)]
pub macro load($address:expr) {{
    let value;
    core::arch::asm!("ld.global.b32 {}, [{}];", out(reg32) value, in(reg64) $address);
    value
}}

/// Writes one `f32` or `u32`.
#[collapse_debuginfo(yes)]
pub macro store($address:expr, $value:expr) {
    core::arch::asm!("st.global.b32 [{}], {};", in(reg64) $address, in(reg32) $value)
}

/// Reads one `f32` or `u32` if `present`, and otherwise gives zero. It has no branch, so several
/// can be in flight together.
#[collapse_debuginfo(yes)]
pub macro load_or_zero($address:expr, $present:expr) {{
    let value;
    core::arch::asm!(
        "{{ .reg .pred present; setp.ne.u32 present, {2}, 0; mov.b32 {0}, 0;",
        "@present ld.global.b32 {0}, [{1}]; }}",
        out(reg32) value, in(reg64) $address, in(reg32) u32::from($present),
    );
    value
}}

/// As [`load_or_zero`], where nothing writes. The compiler may then merge such loads.
#[collapse_debuginfo(yes)]
pub macro load_unchanging($address:expr, $present:expr) {{
    let value;
    core::arch::asm!(
        "{{ .reg .pred present; setp.ne.u32 present, {2}, 0; mov.b32 {0}, 0;",
        "@present ld.global.b32 {0}, [{1}]; }}",
        out(reg32) value, in(reg64) $address, in(reg32) u32::from($present),
        options(pure, readonly, nostack),
    );
    value
}}

/// Reads an array of `WIDTH` floats, which is 1 or 4.
#[collapse_debuginfo(yes)]
pub macro load_floats($address:expr, $width:expr) {{
    let floats: [f32; 4] = match $width {
        1 => [$crate::ptx::global::load!($address); 4],
        _ => $crate::ptx::global::load4!($address),
    };
    core::array::from_fn(|i| floats[i])
}}

/// Writes an array of 1 or 4 floats.
#[collapse_debuginfo(yes)]
pub macro store_floats($address:expr, $floats:expr) {
    match *$floats.as_slice() {
        [x, y, z, w] => $crate::ptx::global::store4!($address, [x, y, z, w]),
        _ => $crate::ptx::global::store!($address, $floats[0]),
    }
}

/// Reads one `u16`.
#[collapse_debuginfo(yes)]
pub macro load_u16($address:expr) {{
    let value: u16;
    core::arch::asm!("ld.global.b16 {}, [{}];", out(reg16) value, in(reg64) $address);
    value
}}

/// Writes one `u16`.
#[collapse_debuginfo(yes)]
pub macro store_u16($address:expr, $value:expr) {
    core::arch::asm!("st.global.b16 [{}], {};", in(reg64) $address, in(reg16) $value)
}

/// As [`load4`] if `present`, and otherwise zeros. It has L2 fetch the rest of the 256 bytes.
#[collapse_debuginfo(yes)]
pub macro load4_or_zero($address:expr, $present:expr) {{
    let (x, y, z, w);
    core::arch::asm!(
        "{{ .reg .pred present; setp.ne.u32 present, {5}, 0;",
        "mov.b32 {0}, 0; mov.b32 {1}, 0; mov.b32 {2}, 0; mov.b32 {3}, 0;",
        "@present ld.global.L2::256B.v4.b32 {{{0}, {1}, {2}, {3}}}, [{4}]; }}",
        out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w,
        in(reg64) $address, in(reg32) u32::from($present),
    );
    [x, y, z, w]
}}

/// Atomically raises a `u32` to at least `value`.
#[collapse_debuginfo(yes)]
pub macro raise($address:expr, $value:expr) {
    core::arch::asm!("red.relaxed.gpu.global.max.u32 [{}], {};", in(reg64) $address, in(reg32) $value)
}

/// Atomically adds to a `u32`, and gives the value before.
#[collapse_debuginfo(yes)]
pub macro fetch_add($address:expr, $value:expr) {{
    let before: u32;
    core::arch::asm!(
        "atom.relaxed.gpu.global.add.u32 {}, [{}], {};",
        out(reg32) before, in(reg64) $address, in(reg32) $value,
    );
    before
}}

/// Reads two floats at an 8-byte aligned address.
#[collapse_debuginfo(yes)]
pub macro load2($address:expr) {{
    let (x, y): (f32, f32);
    core::arch::asm!("ld.global.v2.f32 {{{}, {}}}, [{}];", out(reg32) x, out(reg32) y, in(reg64) $address);
    [x, y]
}}

/// Writes two `f32`s or `u32`s at an 8-byte aligned address.
#[collapse_debuginfo(yes)]
pub macro store2($address:expr, $values:expr) {{
    let [x, y] = $values;
    core::arch::asm!("st.global.v2.b32 [{}], {{{}, {}}};", in(reg64) $address, in(reg32) x, in(reg32) y)
}}

/// As [`store`] if `wanted`, with no branch.
#[collapse_debuginfo(yes)]
pub macro store_if($address:expr, $value:expr, $wanted:expr) {
    core::arch::asm!(
        "{{ .reg .pred wanted; setp.ne.u32 wanted, {2}, 0; @wanted st.global.b32 [{0}], {1}; }}",
        in(reg64) $address, in(reg32) $value, in(reg32) u32::from($wanted),
    )
}

/// As [`store2`], likewise.
#[collapse_debuginfo(yes)]
pub macro store2_if($address:expr, $values:expr, $wanted:expr) {{
    let [x, y] = $values;
    core::arch::asm!(
        "{{ .reg .pred wanted; setp.ne.u32 wanted, {3}, 0; @wanted st.global.v2.b32 [{0}], {{{1}, {2}}}; }}",
        in(reg64) $address, in(reg32) x, in(reg32) y, in(reg32) u32::from($wanted),
    )
}}

/// As [`load_or_zero`], for a `"b32"` or a `"u8"`, with any value for one that is absent.
#[collapse_debuginfo(yes)]
pub macro load_or($type:literal, $address:expr, $present:expr, $absent:expr) {{
    let mut value = $absent;
    core::arch::asm!(
        "{{ .reg .pred present; setp.ne.u32 present, {2}, 0;",
        concat!("@present ld.global.", $type, " {0}, [{1}]; }}"),
        inout(reg32) value, in(reg64) $address, in(reg32) u32::from($present),
    );
    value
}}

/// Moves `address` on by `bytes` at this point, for the reason that [`ahead`] gives.
#[inline(always)]
pub fn advance(address: &mut u64, bytes: i64) {
    // SAFETY: this touches no memory.
    unsafe {
        core::arch::asm!("add.s64 {0}, {0}, {1};", inout(reg64) *address, in(reg64) bytes, options(nomem))
    }
}

/// Has L2 fetch the line that holds `address`.
#[inline(always)]
pub fn prefetch(address: u64) {
    // SAFETY: this is a hint, which never faults.
    unsafe { core::arch::asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nomem)) }
}
