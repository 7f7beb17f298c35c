//! The driver's functions, each looked up on its first call.
//!
//! Those that cust links against are also defined under their own names, so that programs start
//! without a driver. A program has one definition of a name, so its own calls to these arrive here
//! too. They go where the dynamic linker would have sent them, and return the driver's code as it
//! is. The program's calls to any other function link to the driver itself: see `build/link.rs`.

#![allow(non_snake_case, clippy::too_many_arguments)]

use super::api::*;
use super::library;
use cust::sys::*;
use std::ffi::{c_char, c_int, c_uchar, c_uint, c_ushort, c_void};

type CUgreenCtx = *mut c_void;

/// Calls the function that `library::$look_up` finds for `$name`, and gives its code.
macro_rules! call {
    ($look_up:ident, $name:ident($($arg:ident: $type:ty),*)) => {{
        static FUNCTION: std::sync::LazyLock<Option<unsafe extern "C" fn($($type),*) -> i32>> =
            // SAFETY: this is the signature that cuda.h declares.
            std::sync::LazyLock::new(|| unsafe { library::$look_up(stringify!($name)) });
        // SAFETY: the caller meets the driver function's requirements.
        FUNCTION.map_or_else(library::missing_function, |function| unsafe { function($($arg),*) })
    }};
}

macro_rules! declare {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        #[allow(dead_code, reason = "some serve only the stand-in for cuBLAS")]
        pub(crate) unsafe fn $name($($arg: $type),*) -> CUresult {
            library::record(stringify!($name), call!(look_up, $name($($arg: $type),*)))
        }
    )*};
}

macro_rules! forward {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        // Hidden, or a shared library built on this one would shadow the driver for its process.
        #[cfg(target_os = "linux")]
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> c_int {
            if library::is_calling_cust() {
                let code = call!(look_up, $name($($arg: $type),*));
                library::record(stringify!($name), code) as c_int
            } else {
                call!(look_up_as_linked, $name($($arg: $type),*))
            }
        }
    )*};
}

/// Compiles only if the parameters are those that cust passes.
macro_rules! check {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {$(
        const _: unsafe extern "C" fn($($type),*) -> CUresult = cust::sys::$name;
    )*};
}

macro_rules! bind {
    (ours { $($ours:tt)* } both { $($both:tt)* } cust { $($cust:tt)* }) => {
        declare! { $($ours)* $($both)* }
        check! { $($cust)* }
        mod forwarders {
            use super::*;
            forward! { $($both)* $($cust)* }
        }
    };
}

with_functions!(bind);
