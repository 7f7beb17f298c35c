//! Whose calls are taken. A slot is never pointed back: with the switch off, its replacement passes
//! each call straight on.

use super::route::Caller;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static TORCH: AtomicBool = AtomicBool::new(false);
static OTHERS: AtomicBool = AtomicBool::new(false);
static FORCE: AtomicBool = AtomicBool::new(false);
static COUNT_FALLBACKS: AtomicBool = AtomicBool::new(false);

/// The setting for the whole process.
#[derive(Clone, Copy, Default)]
pub struct Switch {
    /// Take PyTorch's calls, and those of the solvers.
    pub torch: bool,
    /// Take everybody else's.
    pub others: bool,
    /// Take every call that can be taken, whether or not it gains.
    pub force: bool,
    /// Count the products whose guard sends tiles to the fall-back.
    pub count_fallbacks: bool,
}

pub fn set(switch: Switch) {
    COUNT_FALLBACKS.store(switch.count_fallbacks, Relaxed);
    FORCE.store(switch.force, Relaxed);
    OTHERS.store(switch.others, Relaxed);
    TORCH.store(switch.torch, Relaxed);
}

pub fn is_on_for(caller: Caller) -> bool {
    if caller == Caller::Other { &OTHERS } else { &TORCH }.load(Relaxed)
}

/// For other stand-ins, which follow the same switch.
pub fn is_on_for_torch() -> bool {
    is_on_for(Caller::Torch)
}

/// Whether calls are taken though they would gain nothing.
pub fn is_forced() -> bool {
    FORCE.load(Relaxed)
}

pub fn counts_fallbacks() -> bool {
    COUNT_FALLBACKS.load(Relaxed)
}
