//! What lets a kernel be checked for the host, as editors do.

/// `core`'s `asm!`, except that a check for the host, which knows no PTX, looks only at the operands.
///
/// ```no_run
/// # let x = 1.0_f32;
/// let negated: f32;
/// // SAFETY: the instruction touches only these registers.
/// unsafe { warpline_kit::asm!("neg.f32 {}, {};", out(reg32) negated, in(reg32) x, options(pure, nomem)) };
/// ```
#[macro_export]
macro_rules! asm {
    () => { $crate::editor::assembly() };
    (options($($option:tt)*) $(, $($rest:tt)*)?) => { $crate::asm!($($($rest)*)?) };
    ($name:ident = $($rest:tt)*) => { $crate::asm!($($rest)*) };
    (const $value:expr $(, $($rest:tt)*)?) => {{ let _ = $value; $crate::asm!($($($rest)*)?) }};
    (sym $path:path $(, $($rest:tt)*)?) => { $crate::asm!($($($rest)*)?) };
    (in($class:tt) $value:expr $(, $($rest:tt)*)?) => {{
        let _input = $value;
        $crate::asm!($($($rest)*)?)
    }};
    (out($class:tt) _ $(, $($rest:tt)*)?) => { $crate::asm!($($($rest)*)?) };
    (out($class:tt) $place:expr $(, $($rest:tt)*)?) => {{
        $crate::asm!($($($rest)*)?);
        $place = $crate::editor::output();
    }};
    (inout($class:tt) $value:expr => $($rest:tt)*) => { $crate::asm!(in($class) $value, out($class) $($rest)*) };
    (inout($class:tt) $place:expr $(, $($rest:tt)*)?) => {
        $crate::asm!(in($class) $place, out($class) $place $(, $($rest)*)?)
    };
    (lateout $($rest:tt)*) => { $crate::asm!(out $($rest)*) };
    (inlateout $($rest:tt)*) => { $crate::asm!(inout $($rest)*) };
    // Without its text, clippy would take two instructions for the same.
    ($template:expr $(, $($rest:tt)*)?) => {{ let _ = $template; $crate::asm!($($($rest)*)?) }};
}

pub use crate::sys::off_the_gpu as output;

/// # Safety
/// It is unsafe only because `asm!` is.
pub unsafe fn assembly() {
    output()
}
