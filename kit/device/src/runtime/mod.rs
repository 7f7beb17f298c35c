//! What kernels use without naming it: the functions that cuda_std expects of NVIDIA's libdevice,
//! the panic handler's report, and what the adapter's passes call.

mod bits;
mod circular;
mod log_gamma;
mod maths;
mod panic;
mod special;

/// Defines functions that the ported cuda_std declares. Unlike `#[no_mangle]`, this attribute lets
/// LTO drop those that no kernel calls.
macro_rules! supply {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$attribute])*
        #[rustc_std_internal_symbol]
        pub extern "C" fn $name($($argument: $type),*) $(-> $result)? $body
    )*};
}
use supply;

#[unsafe(no_mangle)]
extern "C" fn __warpline_fmodf(x: f32, y: f32) -> f32 {
    libm::fmodf(x, y)
}

#[unsafe(no_mangle)]
extern "C" fn __warpline_fmod(x: f64, y: f64) -> f64 {
    libm::fmod(x, y)
}
