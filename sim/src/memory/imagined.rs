//! Buffers too large to make. Their bytes are worked out when a sample of a launch asks for them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::address;

pub(crate) const SECTOR_BYTES: usize = 32;
/// They lie beyond all other buffers, each in this many regions.
pub(crate) const FIRST: u64 = address::region(address::REGIONS / 2);
const SPACING: u64 = address::region(64) - address::region(0);
pub(crate) const LARGEST: u64 = SPACING / 4;

/// Fills in the 32 bytes that a buffer holds at an offset, which is a multiple of 32.
pub type Contents = Arc<dyn Fn(u64, &mut [u8; SECTOR_BYTES]) + Send + Sync>;

/// Ranges of bytes, each with what all its sectors hold.
pub type Patches = Vec<(std::ops::Range<u64>, [u8; SECTOR_BYTES])>;

/// Zeros, but for the `patches`.
pub fn patched(patches: Patches) -> Contents {
    Arc::new(move |at, sector| {
        *sector = patches.iter().find(|it| it.0.contains(&at)).map_or([0; SECTOR_BYTES], |it| it.1);
    })
}

#[derive(Default)]
pub(crate) struct Imagined {
    /// Each one's size and contents.
    buffers: Vec<(u64, Contents)>,
    /// By the running launch.
    pub written: FxHashMap<u64, [u8; SECTOR_BYTES]>,
}

impl Imagined {
    pub fn add(&mut self, bytes: u64, contents: Contents) -> u64 {
        self.buffers.push((bytes, contents));
        FIRST + SPACING * (self.buffers.len() as u64 - 1)
    }

    /// The start of the buffer that an address from [`FIRST`] on lies in, or has overrun.
    pub fn base_of(address: u64) -> u64 {
        address - (address - FIRST) % SPACING
    }

    /// Says where an address lies, if it is in or beyond one of these.
    pub fn describe(&self, address: u64) -> Option<String> {
        let distance = address.checked_sub(FIRST)?;
        let (size, _) = self.buffers.get((distance / SPACING) as usize)?;
        Some(format!("byte {} of a buffer of {size} bytes", distance % SPACING))
    }

    /// Fills `bytes` from the sector at `address`. Returns whether a buffer holds its first `used`.
    pub fn read(&self, address: u64, used: u64, bytes: &mut [u8; SECTOR_BYTES]) -> bool {
        let (index, offset) = ((address - FIRST) / SPACING, (address - FIRST) % SPACING);
        let buffer = self.buffers.get(index as usize).filter(|(size, _)| offset + used <= *size);
        let Some((_, contents)) = buffer else { return false };
        match self.written.get(&address) {
            Some(written) => *bytes = *written,
            None => contents(offset, bytes),
        }
        true
    }
}
