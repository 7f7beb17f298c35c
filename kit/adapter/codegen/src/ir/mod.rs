//! Mends the optimised LLVM IR of a kernel crate, and turns it into PTX.
//!
//! This is the place for what rustc cannot say, and for what LLVM's NVPTX back end gets wrong.

mod lines;
mod metadata;
mod operations;
mod panics;
pub mod signatures;
mod spaces;
mod text;

use anyhow::Result;

use crate::llvm::Llvm;
use metadata::Metadata;

pub(crate) use operations::ROUND_TO_BF16;
pub(crate) use spaces::{DYNAMIC_SHARED, SHARED_MARK};

/// Begins the name of each function that the device library exports for these passes.
const EXPORTED: &str = "@__warpline_";

/// LLVM cannot read all of these lines that it writes, and the back end needs none.
const GLOBAL_USE_ORDER: &str = "uselistorder";
/// These lines count each value's uses, so an edit makes them wrong.
const LOCAL_USE_ORDER: &str = "  uselistorder";

/// Warpline's own kernels name their memory's space by hand, and a project's need not.
pub(crate) fn compile(llvm: &Llvm, ir: &str, is_project: bool) -> Result<String> {
    let ir = &without(ir, GLOBAL_USE_ORDER);
    let metadata = Metadata::of(ir);
    let mended = operations::mend(ir, &metadata)?;
    let mended = panics::shorten(&mended, &metadata)?;
    let mended = spaces::place(&mended)?;
    let mended = if is_project { spaces::point_to_global(&mended)? } else { mended };
    let (mended, passes) = if mended == *ir {
        (mended, c"globaldce")
    } else {
        (without(&mended, LOCAL_USE_ORDER), c"default<O3>")
    };
    let mended = hide_exports(&mended);
    if mended.contains(spaces::IN_CONSTANT_MEMORY) {
        spaces::check_writes(
            &llvm.optimise(llvm.parse(&mended)?, c"function(infer-address-spaces)")?,
        )?;
    }
    let optimised = llvm.optimise(llvm.parse(&mended)?, passes)?;
    let optimised = operations::keep_together(&without(&optimised, GLOBAL_USE_ORDER))?;
    llvm.ptx(llvm.parse(&lines::blame_the_author(&optimised))?)
}

/// Lets LLVM drop those that no kernel calls.
fn hide_exports(ir: &str) -> String {
    let hide = |line: &str| match line.strip_prefix("define ") {
        Some(rest) if rest.contains(EXPORTED) => format!("define internal {rest}"),
        _ => line.to_owned(),
    };
    ir.split_inclusive('\n').map(hide).collect()
}

fn without(ir: &str, start: &str) -> String {
    ir.split_inclusive('\n').filter(|line| !line.starts_with(start)).collect()
}
