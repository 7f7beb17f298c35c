//! Kernels that use each part of cuda_std and of the device library. The host's tests find a line
//! by the `// @name` at its end.
#![no_std]
#![cfg_attr(not(feature = "ampere"), feature(macro_metavar_expr_concat))]
#![allow(clippy::missing_safety_doc, unsafe_op_in_unsafe_fn)]

extern crate alloc;

cfg_select! {
    feature = "ampere" => {
        mod ampere;
    }
    _ => {
        mod atomics;
        mod faults;
        mod images;
        mod language;
        mod maths;
        mod packs;
        mod together;
    }
}
