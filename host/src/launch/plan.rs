//! What a device runs for one call, and how its scratch is divided.

use super::Launch;

/// That of every allocation that CUDA makes, and so of scratch.
pub(crate) const ALIGNMENT: u64 = 256;

/// A kernel and its settings for one problem: launches that lack only the address of their scratch.
pub(crate) trait Plan: Send {
    /// The name that a [`Report`](crate::Report) gives.
    fn kernel(&self) -> &'static str;

    /// Device memory that the launches need beyond the operands: aligned, and uninitialised.
    fn scratch_bytes(&self) -> u64 {
        0
    }

    /// The launches, in order: none if there is nothing to do.
    fn launches(&self, scratch: u64) -> Vec<Launch>;

    /// Whether it is known, as a rule, to be faster than NVIDIA's library on the same problem.
    fn outruns_vendor(&self) -> bool {
        false
    }
}

/// Launches that need no scratch, with their kernel's name.
impl Plan for (&'static str, Vec<Launch>) {
    fn kernel(&self) -> &'static str {
        self.0
    }

    fn launches(&self, _: u64) -> Vec<Launch> {
        self.1.clone()
    }
}

/// Hands out aligned tables from the start of the scratch. From address 0, it measures them.
pub(crate) struct Tables {
    scratch: u64,
    /// What has been handed out, which saturates.
    pub bytes: u64,
}

impl Tables {
    pub fn at(scratch: u64) -> Self {
        Self { scratch, bytes: 0 }
    }

    /// The address of the next table.
    pub fn take(&mut self, bytes: u64) -> u64 {
        let address = self.scratch.wrapping_add(self.bytes);
        self.bytes = self.bytes.saturating_add(bytes.div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT));
        address
    }
}
