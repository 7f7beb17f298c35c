//! What a device does for a plan: finds its scratch, and runs its launches.

use crate::launch::{Hardware, Launch, Plan};
use crate::{Options, Report, Result};

/// A stream of a GPU, or the simulator.
pub(crate) trait Executor {
    fn hardware(&self) -> &Hardware;

    /// Runs or queues the launches. If a kernel cannot be loaded, it runs none.
    fn launch(&self, launches: &[Launch], options: &Options<'_>, report: &mut Report)
    -> Result<()>;

    /// Calls `work` with the address of `bytes` bytes, for what it launches here. Returns `None`,
    /// having done nothing, if they cannot be had.
    fn with_scratch(
        &self,
        bytes: u64,
        work: &dyn Fn(u64) -> Result<Report>,
    ) -> Result<Option<Report>>;

    /// Runs or queues the plan, with its scratch in the options' workspace if they have one.
    /// Returns `None`, having done nothing, if its scratch cannot be had.
    fn execute(&self, plan: &dyn Plan, options: &Options<'_>) -> Result<Option<Report>> {
        let run = |scratch| {
            let mut report = Report::of(plan.kernel(), options);
            self.launch(&plan.launches(scratch), options, &mut report).map(|()| report)
        };
        match (options.workspace, plan.scratch_bytes()) {
            (Some((address, _)), _) => run(address).map(Some),
            (None, 0) => run(0).map(Some),
            (None, bytes) => self.with_scratch(bytes, &run),
        }
    }
}

/// An executor whose scratch comes from its caller, who frees it in stream order.
pub(crate) struct WithAllocator<'a> {
    pub on: &'a dyn Executor,
    pub allocate: &'a dyn Fn(u64) -> Option<u64>,
}

impl Executor for WithAllocator<'_> {
    fn hardware(&self) -> &Hardware {
        self.on.hardware()
    }

    fn launch(
        &self,
        launches: &[Launch],
        options: &Options<'_>,
        report: &mut Report,
    ) -> Result<()> {
        self.on.launch(launches, options, report)
    }

    fn with_scratch(
        &self,
        bytes: u64,
        work: &dyn Fn(u64) -> Result<Report>,
    ) -> Result<Option<Report>> {
        (self.allocate)(bytes).map(work).transpose()
    }
}
