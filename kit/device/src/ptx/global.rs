//! Vector accesses to global memory (PTX manual: `ld`, `st`).

use crate::{Element, Pack, asm};

/// The address `floats` on, worked out at this point. In a loop, LLVM would otherwise keep every
/// such address in registers of its own.
#[inline(always)]
pub fn ahead(first: *mut f32, floats: usize) -> *mut f32 {
    let address: usize;
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "add.s64 {}, {}, {};",
            out(reg64) address, in(reg64) first.addr(), in(reg64) floats.wrapping_mul(4), options(nomem),
        );
    }
    first.with_addr(address)
}

/// [`Pack::read`], for a type that the result decides.
///
/// # Safety
/// As for that.
#[inline(always)]
pub unsafe fn read_quad<T: Element<Array = [T; 4]>>(address: *const T) -> [T; 4] {
    // SAFETY: the caller's promise.
    unsafe { Pack::read(address) }.to_array()
}

/// [`Pack::write`], likewise.
///
/// # Safety
/// As for that.
#[inline(always)]
pub unsafe fn write_quad<T: Element<Array = [T; 4]>>(address: *mut T, values: [T; 4]) {
    // SAFETY: the caller's promise.
    unsafe { Pack::from_array(values).write(address) }
}

/// Reads four `f32`s or `u32`s at a 16-byte aligned address, which is any pointer or a `u64`.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load4 {
    ($address:expr) => {
        $crate::ptx::global::read_quad(($address as *const u8).cast())
    };
}
pub use __global_load4 as load4;

/// Writes four `f32`s or `u32`s at a 16-byte aligned address.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_store4 {
    ($address:expr, $values:expr) => {{
        let values = $values;
        $crate::ptx::global::write_quad(($address as *mut u8).cast(), values)
    }};
}
pub use __global_store4 as store4;

/// Reads one `f32` or `u32`.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load {
    ($address:expr) => {{
        let value;
        $crate::asm!("ld.global.b32 {}, [{}];", out(reg32) value, in(reg64) $address);
        value
    }};
}
pub use __global_load as load;

/// Writes one `f32` or `u32`.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_store {
    ($address:expr, $value:expr) => {
        $crate::asm!("st.global.b32 [{}], {};", in(reg64) $address, in(reg32) $value)
    };
}
pub use __global_store as store;

/// Reads one `f32` or `u32` if `present`, and otherwise gives zero. It has no branch, so several
/// can be in flight together. A last argument of `".cs"` tells the caches to evict it first.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load_or_zero {
    ($address:expr, $present:expr $(, $caching:literal)?) => {{
        let value;
        $crate::asm!(
            "{{ .reg .pred present; setp.ne.u32 present, {2}, 0; mov.b32 {0}, 0;",
            concat!("@present ld.global", $($caching,)? ".b32 {0}, [{1}]; }}"),
            out(reg32) value, in(reg64) $address, in(reg32) u32::from($present),
        );
        value
    }};
}
pub use __global_load_or_zero as load_or_zero;

/// As [`load_or_zero`], where nothing writes. The compiler may then merge such loads.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load_unchanging {
    ($address:expr, $present:expr) => {{
        let value;
        $crate::asm!(
            "{{ .reg .pred present; setp.ne.u32 present, {2}, 0; mov.b32 {0}, 0;",
            "@present ld.global.b32 {0}, [{1}]; }}",
            out(reg32) value, in(reg64) $address, in(reg32) u32::from($present),
            options(pure, readonly, nostack),
        );
        value
    }};
}
pub use __global_load_unchanging as load_unchanging;

/// Reads an array of `WIDTH` floats, which is 1 or 4.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load_floats {
    ($address:expr, $width:expr) => {{
        let floats: [f32; 4] = match $width {
            1 => [$crate::ptx::global::load!($address); 4],
            _ => $crate::ptx::global::load4!($address),
        };
        core::array::from_fn(|i| floats[i])
    }};
}
pub use __global_load_floats as load_floats;

/// Writes an array of 1 or 4 floats.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_store_floats {
    ($address:expr, $floats:expr) => {
        match *$floats.as_slice() {
            [x, y, z, w] => $crate::ptx::global::store4!($address, [x, y, z, w]),
            _ => $crate::ptx::global::store!($address, $floats[0]),
        }
    };
}
pub use __global_store_floats as store_floats;

/// Reads one `u16`, as a `u32`.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load_u16 {
    ($address:expr) => {{
        let value: u32;
        $crate::asm!("ld.global.u16 {}, [{}];", out(reg32) value, in(reg64) $address);
        value
    }};
}
pub use __global_load_u16 as load_u16;

/// Writes one `u16`.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_store_u16 {
    ($address:expr, $value:expr) => {
        $crate::asm!("st.global.b16 [{}], {};", in(reg64) $address, in(reg16) $value)
    };
}
pub use __global_store_u16 as store_u16;

/// As [`load4`] if `present`, and otherwise zeros. It has L2 fetch the rest of the 256 bytes,
/// unless a last argument says how else to cache it.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load4_or_zero {
    ($address:expr, $present:expr) => {
        $crate::ptx::global::load4_or_zero!($address, $present, ".L2::256B")
    };
    ($address:expr, $present:expr, $caching:literal) => {{
        let (x, y, z, w);
        $crate::asm!(
            "{{ .reg .pred present; setp.ne.u32 present, {5}, 0;",
            "mov.b32 {0}, 0; mov.b32 {1}, 0; mov.b32 {2}, 0; mov.b32 {3}, 0;",
            concat!("@present ld.global", $caching, ".v4.b32 {{{0}, {1}, {2}, {3}}}, [{4}]; }}"),
            out(reg32) x, out(reg32) y, out(reg32) z, out(reg32) w,
            in(reg64) $address, in(reg32) u32::from($present),
        );
        [x, y, z, w]
    }};
}
pub use __global_load4_or_zero as load4_or_zero;

/// Atomically raises a `u32` to at least `value`.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_raise {
    ($address:expr, $value:expr) => {
        $crate::asm!("red.relaxed.gpu.global.max.u32 [{}], {};", in(reg64) $address, in(reg32) $value)
    };
}
pub use __global_raise as raise;

/// Atomically adds to a `u32`, and gives the value before.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_fetch_add {
    ($address:expr, $value:expr) => {{
        let before: u32;
        $crate::asm!(
            "atom.relaxed.gpu.global.add.u32 {}, [{}], {};",
            out(reg32) before, in(reg64) $address, in(reg32) $value,
        );
        before
    }};
}
pub use __global_fetch_add as fetch_add;

/// Atomically adds to a `u32`, after every access that comes before it in this thread or by a barrier.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_release_add {
    ($address:expr, $value:expr) => {
        $crate::asm!("red.release.gpu.global.add.u32 [{}], {};", in(reg64) $address, in(reg32) $value)
    };
}
pub use __global_release_add as release_add;

/// Reads a `u32`. What came before each [`release_add`] that it sees comes before what follows.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_acquire {
    ($address:expr) => {{
        let value: u32;
        $crate::asm!("ld.acquire.gpu.global.u32 {}, [{}];", out(reg32) value, in(reg64) $address);
        value
    }};
}
pub use __global_acquire as acquire;

/// Reads two floats at an 8-byte aligned address.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load2 {
    ($address:expr) => {{
        let (x, y): (f32, f32);
        $crate::asm!("ld.global.v2.f32 {{{}, {}}}, [{}];", out(reg32) x, out(reg32) y, in(reg64) $address);
        [x, y]
    }};
}
pub use __global_load2 as load2;

/// Writes two `f32`s or `u32`s at an 8-byte aligned address.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_store2 {
    ($address:expr, $values:expr) => {{
        let [x, y] = $values;
        $crate::asm!("st.global.v2.b32 [{}], {{{}, {}}};", in(reg64) $address, in(reg32) x, in(reg32) y)
    }};
}
pub use __global_store2 as store2;

/// As [`store`] if `wanted`, with no branch.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_store_if {
    ($address:expr, $value:expr, $wanted:expr) => {
        $crate::asm!(
            "{{ .reg .pred wanted; setp.ne.u32 wanted, {2}, 0; @wanted st.global.b32 [{0}], {1}; }}",
            in(reg64) $address, in(reg32) $value, in(reg32) u32::from($wanted),
        )
    };
}
pub use __global_store_if as store_if;

/// As [`store2`], likewise.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_store2_if {
    ($address:expr, $values:expr, $wanted:expr) => {{
        let [x, y] = $values;
        $crate::asm!(
            "{{ .reg .pred wanted; setp.ne.u32 wanted, {3}, 0; @wanted st.global.v2.b32 [{0}], {{{1}, {2}}}; }}",
            in(reg64) $address, in(reg32) x, in(reg32) y, in(reg32) u32::from($wanted),
        )
    }};
}
pub use __global_store2_if as store2_if;

/// As [`load_or_zero`], for a `"b32"` or a `"u8"`, with any value for one that is absent.
#[macro_export]
#[doc(hidden)]
macro_rules! __global_load_or {
    ($type:literal, $address:expr, $present:expr, $absent:expr) => {{
        let mut value = $absent;
        $crate::asm!(
            "{{ .reg .pred present; setp.ne.u32 present, {2}, 0;",
            concat!("@present ld.global.", $type, " {0}, [{1}]; }}"),
            inout(reg32) value, in(reg64) $address, in(reg32) u32::from($present),
        );
        value
    }};
}
pub use __global_load_or as load_or;

/// Moves `address` on by `bytes` at this point, for the reason that [`ahead`] gives.
#[inline(always)]
pub fn advance(address: &mut u64, bytes: i64) {
    // SAFETY: this touches no memory.
    unsafe {
        asm!("add.s64 {0}, {0}, {1};", inout(reg64) *address, in(reg64) bytes, options(nomem))
    }
}

/// Has L2 fetch the line that holds `address`.
#[inline(always)]
pub fn prefetch(address: u64) {
    // SAFETY: this is a hint, which never faults.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nomem)) }
}
