//! Refuses buffers and PTX that the machine could not simulate, before they are made.

use std::hint::black_box;
use std::path::Path;

use explain::{Element, Ptx, product};

use crate::cli::{Failure, Result, memory};

/// The most memory that a byte of PTX takes, parsed, decoded and reported on.
const PTX_GROWTH: u64 = 80;

/// The buffers asked for so far.
#[derive(Default)]
pub(super) struct Budget {
    elements: u64,
    bytes: u64,
}

impl Budget {
    pub(super) fn take(&mut self, element: Element, shape: &[u64]) -> Result<()> {
        let len = product(shape);
        self.elements = self.elements.saturating_add(len);
        self.bytes = self.bytes.saturating_add(len.saturating_mul(element.size() as u64));
        let needed = explain::memory_needed(self.elements, self.bytes)?;
        ensure_room(needed).map_err(|why| {
            Failure::Input(format!("the run {why}; a smaller problem shows the same patterns"))
        })
    }
}

/// Whether a buffer is so large that no kernel is likely to touch all of it, and yet fits.
pub(super) fn is_vast(element: Element, shape: &[u64]) -> bool {
    let bytes = product(shape).saturating_mul(element.size() as u64);
    (256 << 20..=sim::limits::GLOBAL_BYTES).contains(&bytes)
}

pub(crate) fn open_ptx(path: &Path) -> Result<Ptx> {
    let bytes = path.metadata().map_or(0, |file| file.len()).min(sim::limits::PTX_BYTES as u64);
    let refuse = |why| Failure::Input(format!("{}: so much PTX {why}", path.display()));
    ensure_room(bytes * PTX_GROWTH).map_err(refuse)?;
    Ok(Ptx::open(path)?)
}

/// Asking for it, untouched, also finds a limit on the address space.
fn ensure_room(bytes: u64) -> std::result::Result<(), String> {
    black_box(memory::zeroed::<u8>(bytes.try_into().unwrap_or(usize::MAX))).map(drop)
}
