//! The memory limit, checked before anything large is allocated.

use bytemuck::Zeroable;
use sysinfo::System;

use super::terminal::bytes;

/// Refuses `needed` bytes if the machine has less to give. Linux would grant them, and kill the
/// process once it used them.
pub(crate) fn ensure_room(needed: u64) -> Result<(), String> {
    match available() {
        Some(room) if needed > room => {
            Err(format!("needs {} of memory, and {} is available", bytes(needed), bytes(room)))
        }
        _ => Ok(()),
    }
}

/// `len` zeros, or a message where `vec!` would abort.
pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>, String> {
    let needed = (len as u64).saturating_mul(size_of::<T>() as u64);
    ensure_room(needed)?;
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| refused(needed))
}

/// Adds `value`, or gives a message where `Vec::push` would abort.
#[inline]
pub(crate) fn push<T>(values: &mut Vec<T>, value: T) -> Result<(), String> {
    if values.len() == values.capacity() {
        let growth = (values.len() / 4).max(1 << 16);
        let needed = (growth * size_of::<T>()) as u64;
        ensure_room(needed)?;
        values.try_reserve_exact(growth).map_err(|_| refused(needed))?;
    }
    values.push(value);
    Ok(())
}

fn refused(needed: u64) -> String {
    format!("needs {} of memory, which the system refused", bytes(needed))
}

/// Free memory and swap, or the container's limit if that is less. `None` if neither is known.
fn available() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let machine = system.available_memory() + system.free_swap();
    // A container's free memory leaves out its cache of files, which it would give up.
    let limit = system.cgroup_limits().map(|limits| limits.total_memory);
    Some(limit.filter(|&limit| limit < system.total_memory()).map_or(machine, |l| l.min(machine)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_room_for_a_megabyte_and_not_for_a_petabyte() {
        assert_eq!(ensure_room(1 << 20), Ok(()));
        assert!(ensure_room(1 << 50).unwrap_err().contains("is available"));
    }

    #[test]
    fn an_impossible_allocation_is_a_message() {
        assert!(zeroed::<f32>(usize::MAX / 2).unwrap_err().contains("of memory"));
    }
}
