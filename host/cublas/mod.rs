//! Stands in for cuBLAS's single-precision products and solves, and for cuSOLVER's Cholesky
//! factorisation, in the libraries that call them.
//!
//! By the time that PyTorch calls cuBLAS it has checked, broadcast and allocated, and has applied
//! autocast and autograd, so none of that is repeated here. The same goes for any other library. A
//! call that is declined goes on to cuBLAS with its own arguments, a few instructions later.
//!
//! `divert` finds the calls, `functions` receives them, `arguments` and `lt` read them, and `call`
//! has a `lane` decide and run them.

mod arguments;
mod call;
mod declined;
mod divert;
mod fallbacks;
mod functions;
mod image;
mod imports;
mod lane;
mod library;
mod lt;
pub(crate) mod preloaded;
mod recent;
mod route;
mod scratch;
mod small;
mod stats;
mod switch;
mod torch;

pub use divert::has_torch;
pub use imports::{divert_import, find_function};
pub use lane::forget_products;
pub use stats::{Counts, count_left, count_taken, take as take_counts};
pub use switch::{Switch, is_forced, is_on_for_torch};

/// From now on, takes the calls that `switch` names. The code must stay loaded after that.
pub fn set(switch: Switch) {
    switch::set(switch);
    if switch.torch || switch.others {
        divert::catch_up();
    }
}
