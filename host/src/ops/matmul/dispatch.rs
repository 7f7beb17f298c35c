//! From a problem to a report: has a plan made, and a device run it.

use super::chooser::{self, Plan};
use super::parts::Parts;
use super::problem::Gemm;
use crate::device::execute::{Executor, Job};
use crate::launch::Hardware;
use crate::ops::Request;
use crate::options::MOST_SCRATCH_BYTES;
use crate::{Choice, Error, Options, Report, Result};

pub(crate) fn gemm(on: &dyn Executor, gemm: &Gemm, options: &Options<'_>) -> Result<Report> {
    let mut request = options.request()?;
    loop {
        let parts = Parts::new(gemm, &request, on.hardware())?;
        if gemm.m == 0 || gemm.n == 0 {
            return Ok(Report::of(parts.first.rung.name, options));
        }
        let (scratch_bytes, count) = (parts.first.scratch_bytes(), parts.count());
        let progress = |done| options.tell(done / count as f64);
        let Some(mut report) = run(on, &parts.first, &request, &options.progress(&progress))?
        else {
            request.scratch_limit = scratch_bytes / 2;
            continue;
        };
        // With this limit, a workspace of the size that was asked for gives the same plans.
        let mut for_later_parts = Request { scratch_limit: scratch_bytes, ..request };
        if count > 1 {
            run_later_parts(on, &parts, &mut for_later_parts, options, &mut report)?;
        }
        if for_later_parts.scratch_limit < scratch_bytes {
            request = for_later_parts;
        }
        if request.scratch_limit < MOST_SCRATCH_BYTES {
            let wanted = scratch_wanted(on, gemm, &request)?;
            report.short_of_memory = (wanted > request.scratch_limit).then_some(wanted);
        }
        return Ok(report);
    }
}

/// What [`gemm`] would run.
pub(crate) fn choose(gemm: &Gemm, options: &Options<'_>, hardware: &Hardware) -> Result<Choice> {
    let parts = Parts::new(gemm, &options.request()?, hardware)?;
    let (plan, [m, n, k]) = (&parts.first, parts.size);
    let settings = match parts.count() {
        1 => plan.settings(),
        count => format!("{}; in {count} parts of {m}×{n}×{k}", plan.settings()),
    };
    let (kernel, reason) = (plan.rung.name, plan.reason);
    Ok(Choice { kernel, reason, settings, scratch_bytes: plan.scratch_bytes() })
}

/// The scratch that the product takes where there is plenty.
pub(crate) fn scratch_wanted(on: &dyn Executor, gemm: &Gemm, request: &Request) -> Result<u64> {
    let request = Request { scratch_limit: MOST_SCRATCH_BYTES, ..*request };
    Ok(Parts::new(gemm, &request, on.hardware())?.first.scratch_bytes())
}

/// C is partly written by now, so a part that cannot have its scratch lowers the limit and goes on.
fn run_later_parts(
    on: &dyn Executor,
    parts: &Parts,
    request: &mut Request,
    options: &Options<'_>,
    report: &mut Report,
) -> Result<()> {
    let count = parts.count() as f64;
    for (index, part) in parts.iter().enumerate().skip(1) {
        let progress = |done| options.tell((index as f64 + done) / count);
        report.absorb(loop {
            let plan = chooser::recent::choose(&part, request, on.hardware())?;
            match run(on, &plan, request, &options.progress(&progress))? {
                Some(report) => break report,
                None => request.scratch_limit = plan.scratch_bytes() / 2,
            }
        });
    }
    Ok(())
}

/// `None`, having done nothing, if the plan's scratch cannot be had.
pub(crate) fn run(
    on: &dyn Executor,
    plan: &Plan,
    request: &Request,
    options: &Options<'_>,
) -> Result<Option<Report>> {
    let requested = plan.scratch_bytes();
    if requested > request.scratch_limit {
        return Err(Error::OutOfMemory { operation: "allocating scratch", requested, free: None });
    }
    // With a workspace the device finds no scratch, and counts from address 0.
    let (scratch_bytes, offset) =
        options.workspace.map_or((requested, 0), |(address, _)| (0, address));
    let flag = plan.fallback_flag().filter(|_| options.check_fallback).map(|flag| offset + flag);
    let job = Job { scratch_bytes, launches: &|at| plan.launches(at + offset), flag, options };
    Ok(on.execute(&job)?.map(|outcome| outcome.report(plan.rung.name, options)))
}
