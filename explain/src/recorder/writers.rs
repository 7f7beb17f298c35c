//! The last thread to write each element of the buffers that may be compared.

use std::num::NonZeroU32;

use sim::{Access, AccessKind};

use super::{WARP, linear, touched};
use crate::buffer::Buffer;

/// Tells an access from all others of its run. The same seed gives it the same number again.
pub(crate) type Serial = NonZeroU32;

#[derive(Clone, Copy)]
pub(crate) struct Writer {
    pub(crate) launch: u16,
    pub(crate) instruction: u32,
    /// The block in the grid and the thread in the block, each counted with x first.
    pub(crate) block: u32,
    pub(crate) thread: u16,
    pub(crate) serial: Serial,
}

/// For each buffer that is tracked, its elements' writers. They take no room until it is written.
pub(crate) struct Writers(Vec<Option<Vec<Option<Writer>>>>);

impl Writers {
    pub(crate) fn new(is_tracked: impl Iterator<Item = bool>) -> Self {
        Self(is_tracked.map(|is_tracked| is_tracked.then(Vec::new)).collect())
    }

    pub(crate) fn tracks(&self, buffer: usize) -> bool {
        self.0[buffer].is_some()
    }

    pub(crate) fn of(&self, buffer: usize, element: usize) -> Option<Writer> {
        *self.0[buffer].as_ref()?.get(element)?
    }

    pub(crate) fn record(
        &mut self,
        access: &Access,
        serial: Serial,
        buffers: &[Buffer],
        launch: usize,
        grid: [u32; 3],
    ) {
        if access.kind == AccessKind::Load || self.0.iter().all(Option::is_none) {
            return;
        }
        for (lane, buffer, elements) in touched(access, buffers) {
            let Some(writers) = &mut self.0[buffer] else { continue };
            writers.resize(buffers[buffer].layout.len as usize, None);
            writers[elements].fill(Some(Writer {
                launch: launch as u16,
                instruction: access.instruction as u32,
                block: linear(access.block, grid) as u32,
                thread: (access.warp * WARP as u32 + access.issuer.unwrap_or(lane)) as u16,
                serial,
            }));
        }
    }
}
