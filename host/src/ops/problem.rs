//! From any operator's problem to a report: has a plan made, and a device run it.

use super::request::Request;
use crate::device::execute::Executor;
use crate::launch::{Hardware, Plan};
use crate::options::MOST_SCRATCH_BYTES;
use crate::{Error, Options, Report, Result};

/// The work of one call, checked, in device addresses.
pub(crate) trait Problem {
    type Plan: Plan + 'static;

    /// The fastest plan within the request's limit on scratch, or failing that the most frugal.
    /// It touches no device.
    fn plan(&self, request: &Request, hardware: &Hardware) -> Result<Self::Plan>;

    /// Runs or queues it. While its scratch cannot be had, it is planned again with half as much.
    fn run(&self, on: &dyn Executor, options: &Options<'_>) -> Result<Report> {
        let mut request = options.request()?;
        let mut report = loop {
            let plan = self.plan(&request, on.hardware())?;
            let requested = plan.scratch_bytes();
            if requested > request.scratch_limit {
                let operation = "allocating scratch";
                return Err(Error::OutOfMemory { operation, requested, free: None });
            }
            match on.execute(&plan, options)? {
                Some(report) => break report,
                None => request.scratch_limit = requested / 2,
            }
        };
        if request.scratch_limit < MOST_SCRATCH_BYTES {
            let wanted = self.scratch_wanted(&request, on.hardware())?;
            report.short_of_memory = (wanted > request.scratch_limit).then_some(wanted);
        }
        Ok(report)
    }

    /// The scratch that it takes where there is plenty.
    fn scratch_wanted(&self, request: &Request, hardware: &Hardware) -> Result<u64> {
        let request = Request { scratch_limit: MOST_SCRATCH_BYTES, ..*request };
        Ok(self.plan(&request, hardware)?.scratch_bytes())
    }
}
