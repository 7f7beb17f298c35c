//! Replaces the two operations that LLVM's NVPTX back end compiles wrongly, refuses one that
//! it cannot compile, and supplies two that Rust cannot write.

use anyhow::{Result, bail};

use super::EXPORTED;
use super::metadata::Metadata;
use super::text::{Instruction, debug_node, edit_instructions, split};

/// Nothing defines these functions: each call of one becomes an instruction.
pub(crate) const ROUND_TO_BF16: &str = "__round_to_bf16";
const SHARED_OFFSET: &str = "__shared_offset";
/// The device library's `keep_together`.
const EMPTY_VOTE: &str = "@llvm.nvvm.vote.all.sync(i32 0, i1 false)";

pub(super) fn mend(ir: &str, metadata: &Metadata) -> Result<String> {
    edit_instructions(ir, |instruction| {
        let Some((result, operation)) = instruction.line.split_once(" = ") else { return Ok(None) };
        match operation.split_once(' ') {
            Some(("frem", operands)) => {
                remainder(instruction, result, operands, metadata).map(Some)
            }
            Some(("atomicrmw", operands)) => Ok(with_fences(instruction, operands)),
            _ if operation.contains(ROUND_TO_BF16) => Ok(to_bf16(instruction, result, operation)),
            _ if operation.contains(SHARED_OFFSET) => Ok(to_offset(instruction, result, operation)),
            _ if operation.contains("i128 @llvm.fpto") => bail!(
                "{}: a float cannot be converted to a 128-bit integer; convert it to `i64` or `u64`",
                metadata.place(debug_node(instruction.line))
            ),
            _ => Ok(None),
        }
    })
}

/// The back end computes `x - trunc(x / y) * y`, which is wrong once the quotient is inexact.
fn remainder(
    instruction: &Instruction,
    result: &str,
    operands: &str,
    metadata: &Metadata,
) -> Result<String> {
    let (place, operands) = (instruction.attachment(), split(operands, ','));
    let (first, y) = (split(operands[0], ' '), operands[1]);
    let wide = format!("%remainder.{}", instruction.number);
    Ok(match first[..] {
        [.., "float", x] => {
            format!("{result} = call float {EXPORTED}fmodf(float {x}, float {y}){place}")
        }
        [.., "double", x] => {
            format!("{result} = call double {EXPORTED}fmod(double {x}, double {y}){place}")
        }
        [.., "half", x] => format!(
            "  {wide}.x = fpext half {x} to float\n  {wide}.y = fpext half {y} to float\n  \
             {wide} = call float {EXPORTED}fmodf(float {wide}.x, float {wide}.y){place}\n\
             {result} = fptrunc float {wide} to half"
        ),
        _ => bail!(
            "{}: `%` on this type cannot be compiled exactly; use `cuda_std::intrinsics::fmodf`",
            metadata.place(debug_node(instruction.line))
        ),
    })
}

fn to_bf16(instruction: &Instruction, result: &str, call: &str) -> Option<String> {
    let (_, argument) = call.split_once(&format!("@{ROUND_TO_BF16}("))?;
    let (value, place) = (split(argument, ' ').pop()?, instruction.attachment());
    let rounded = format!("%rounded.{}", instruction.number);
    Some(format!(
        "  {rounded} = fptrunc float {value} to bfloat{place}\n\
         {result} = bitcast bfloat {rounded} to i16{place}"
    ))
}

fn to_offset(instruction: &Instruction, result: &str, call: &str) -> Option<String> {
    let (_, argument) = call.split_once(&format!("@{SHARED_OFFSET}("))?;
    let words = split(argument, ' ');
    // Attributes come first. The address is one word, or a constant expression.
    let start = words.iter().position(|word| word.starts_with("getelementptr"));
    let (address, place) =
        (words[start.unwrap_or(words.len() - 1)..].join(" "), instruction.attachment());
    let shared = format!("%shared.{}", instruction.number);
    Some(format!(
        "  {shared} = addrspacecast ptr {address} to ptr addrspace(3){place}\n\
         {result} = ptrtoint ptr addrspace(3) {shared} to i32{place}"
    ))
}

/// Tells the back end what `keep_together` told the optimiser, and removes its votes.
pub(super) fn keep_together(ir: &str) -> Result<String> {
    edit_instructions(ir, |Instruction { line, .. }| {
        let is_a_warps = ["\"mma.sync.", "\"ldmatrix.sync."].iter().any(|it| line.contains(it));
        Ok(match line.rsplit_once(") #") {
            _ if line.contains(EMPTY_VOTE) => Some(String::new()),
            Some((call, rest)) if is_a_warps => Some(format!("{call}) convergent #{rest}")),
            _ => None,
        })
    })
}

/// The back end makes every read-modify-write relaxed. These are the fences of PTX's release and
/// acquire patterns, at the scope that its atomics have.
fn with_fences(instruction: &Instruction, operands: &str) -> Option<String> {
    let ordering = split(operands, ',').get(1)?.rsplit(' ').next()?;
    let (before, after) = match ordering {
        "acquire" => (None, Some("acquire")),
        "release" => (Some("release"), None),
        "acq_rel" => (Some("release"), Some("acquire")),
        "seq_cst" => (Some("seq_cst"), Some("acquire")),
        _ => return None,
    };
    let fence = |ordering: Option<&str>| {
        let place = instruction.attachment();
        ordering.map(|ordering| format!("  fence syncscope(\"device\") {ordering}{place}"))
    };
    let lines = [fence(before), Some(instruction.line.to_owned()), fence(after)];
    Some(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}
