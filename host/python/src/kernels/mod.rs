//! `warpline.load`: a user's kernels, called on any library's arrays.

mod arguments;
mod launch;
mod module;
mod operand;
#[path = "../../../../kit/adapter/codegen/src/signature.rs"]
mod signature;
mod types;

pub use launch::{Kernel, Launch};
pub use module::Module;
