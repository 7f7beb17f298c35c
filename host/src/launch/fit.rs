//! Whether a GPU would load a kernel and find room for its block. The simulator itself needs neither.

use super::Geometry;
use crate::Result;
use crate::error::invalid;
use sim::{Module, Multiprocessor, Registers};

/// Refuses a launch of `entry` if a GPU of this capability would.
pub(crate) fn check(
    module: &Module,
    entry: &str,
    geometry: Geometry,
    capability: (u32, u32),
) -> Result<()> {
    let shared_bytes = module.static_shared_bytes(entry)? + u64::from(geometry.shared_bytes);
    let threads = geometry.block.into_iter().fold(1, u32::saturating_mul);
    // The simulator has its own words for a block that no GPU takes.
    let registers = module.registers(entry).filter(|_| threads <= 1024);
    check_card(module, shared_bytes, capability)
        .and(registers.map_or(Ok(()), |registers| check_registers(registers, threads)))
        .map_err(|reason| invalid!("cannot launch `{entry}`: {reason}"))
}

fn check_registers(registers: Registers, threads: u32) -> Result<(), String> {
    let (most, registers) = (32 * registers.most_warps(), registers.count);
    if threads <= most {
        return Ok(());
    }
    Err(format!(
        "each thread takes {registers} registers, so a GPU has room for {most} threads in a block, \
         not {threads}. Launch smaller blocks, or have the compiler use fewer registers with \
         `launch_bounds!(KERNEL, threads = {threads})`"
    ))
}

fn check_card(
    module: &Module,
    shared_bytes: u64,
    (major, minor): (u32, u32),
) -> Result<(), String> {
    let target = module.target();
    let number = target.trim_start_matches("sm_").trim_end_matches(char::is_alphabetic);
    let (needed, own) = (number.parse().unwrap_or(0), 10 * major + minor);
    // An `a` ties code to one capability, and an `f` to its family.
    let loads = match target.chars().last() {
        Some('a') => own == needed,
        Some('f') => own >= needed && major == needed / 10,
        _ => own >= needed,
    };
    if !loads {
        return Err(format!(
            "a GPU of compute capability {major}.{minor} cannot load PTX for {target}. Compile it \
             for sm_{own} or older, or simulate another card"
        ));
    }
    let most = Multiprocessor::of((major, minor)).block_shared_bytes();
    if shared_bytes > most.into() {
        return Err(format!(
            "it takes {shared_bytes} bytes of shared memory, and a GPU of compute capability \
             {major}.{minor} gives a block at most {most}. Use smaller tiles, or simulate another card"
        ));
    }
    Ok(())
}
