//! What a device does for a plan: finds its scratch, and runs its launches.

use crate::launch::{Hardware, Launch};
use crate::{Error, Options, Report, Result, SimLaunch};
use std::borrow::Cow;

/// A stream of a GPU, or the simulator.
pub(crate) trait Executor {
    fn hardware(&self) -> &Hardware;

    /// Runs or queues the job. Returns `None`, having done nothing, if its scratch cannot be had.
    fn execute(&self, job: &Job<'_>) -> Result<Option<Outcome>>;
}

pub(crate) struct Job<'a> {
    pub scratch_bytes: u64,
    /// The launches, given the address of the scratch.
    pub launches: &'a dyn Fn(u64) -> Vec<Launch>,
    /// Where in the scratch to read a `u32` once the launches have run.
    pub flag: Option<u64>,
    pub options: &'a Options<'a>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    /// Whether the flag was set, if the job asked.
    pub flag: Option<bool>,
    pub simulated: Vec<SimLaunch>,
}

impl Outcome {
    pub fn report(self, kernel: &'static str, options: &Options<'_>) -> Report {
        let fell_back = options.check_fallback.then_some(self.flag == Some(true));
        Report { kernel, fell_back, short_of_memory: None, simulated: self.simulated }
    }
}

pub(super) fn shipped_ptx(launch: &Launch) -> Result<Cow<'static, str>> {
    let entry = launch.entry;
    crate::ptx::for_launch(launch).ok_or_else(|| {
        Error::Unsupported(format!("no PTX holds `{entry}`; run `cargo xtask build-ptx`"))
    })
}
