//! What would run, and what ran.

use crate::{Error, Options, Result};

/// What a call ran.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The name of the [`Kernel`](crate::Kernel), or on the CPU of the method.
    pub kernel: &'static str,
    /// Whether the guard of `split-f16` or `split-f16-mma` found that FP16 would not do for some
    /// part of C, and fell back there. `None` unless [`Options::check_fallback`](crate::Options::check_fallback)
    /// asked.
    pub fell_back: Option<bool>,
    /// If the call had too little device memory to run as it otherwise would, the bytes that it
    /// wanted beyond the caller's arrays. It may have been slower, and its last bits may differ.
    pub short_of_memory: Option<u64>,
    /// On the simulator, each launch with its counters. Empty elsewhere.
    pub simulated: Vec<SimLaunch>,
}

/// One launch on the simulator.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SimLaunch {
    /// The kernel's entry in the PTX.
    pub entry: String,
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// Its counters, its predicted time, and what it printed.
    pub report: sim::Report,
}

/// What the chooser would run for a problem, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The name of the [`Kernel`](crate::Kernel), or on the CPU of the method.
    pub kernel: &'static str,
    /// Why it was picked, in words.
    pub reason: &'static str,
    /// Its settings, such as the tile size, in words.
    pub settings: String,
    /// The device memory that it needs beyond the operands.
    pub scratch_bytes: u64,
}

impl Choice {
    /// A loop on the host, unless the options ask for what only a kernel has.
    pub(crate) fn on_cpu(
        kernel: &'static str,
        settings: &str,
        options: &Options<'_>,
    ) -> Result<Self> {
        if options.request()?.kernel.is_some() || options.block.is_some() {
            let problem = "the cpu device runs no kernels and has no blocks; use a GPU or `sim`";
            return Err(Error::Unsupported(problem.to_owned()));
        }
        let (reason, settings) = ("the device is the CPU", settings.to_owned());
        Ok(Self { kernel, reason, settings, scratch_bytes: 0 })
    }
}

impl Report {
    /// The report of a call that has launched nothing yet.
    pub(crate) fn of(kernel: &'static str, options: &Options<'_>) -> Self {
        let fell_back = options.check_fallback.then_some(false);
        Self { kernel, fell_back, short_of_memory: None, simulated: Vec::new() }
    }

    /// Adds the report of a later part of the same call.
    pub(crate) fn absorb(&mut self, part: Self) {
        self.fell_back = self.fell_back.max(part.fell_back);
        self.short_of_memory = self.short_of_memory.max(part.short_of_memory);
        self.simulated.extend(part.simulated);
    }
}
