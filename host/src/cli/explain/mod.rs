//! `warpline explain`: makes workloads from the flags, and prints what the `explain` crate says.

mod arg_spec;
mod args;
mod budget;
mod catalog;
mod outputs;
mod own_ptx;
mod values;

use explain::words::inert;
use explain::{Options, Run, Workload};

pub(super) use self::arg_spec::ArgSpec;
pub(crate) use self::args::Args;
pub(super) use self::args::{BufferFile, LaunchFlags, OWN_PTX, ResultFlags, extent};
pub(super) use self::budget::open_ptx;
pub(super) use self::catalog::{Ladder, kernels};
pub(super) use self::outputs::{ARRAY, Kind, PAGE, check_outputs};
pub(super) use self::own_ptx::block_of;
pub(super) use self::values::Maker;
use super::progress::Progress;
use super::terminal::{counted, note, say};
use super::{Failure, Result};
use crate::launch::Hardware;

pub(crate) fn run(args: &Args) -> Result<()> {
    let workloads = match &args.ptx {
        Some(path) => own_ptx::workloads(path, args)?,
        None => {
            let kernels = kernels(args.name.iter().chain(&args.vs))?;
            let ladder = Ladder { kernels, hardware: args.hardware(), is_imagined: false };
            let sizes = args.shape.as_ref().map_or_else(|| ladder.small_shape(), |it| it.0.clone());
            ladder.workloads(&sizes, args.block)?
        }
    };
    outputs::check(args, &workloads[0])?;
    let runs = workloads.into_iter().map(|workload| simulate(workload, args));
    let runs = runs.collect::<Result<Vec<_>>>()?;

    let written = outputs::write(args, &runs)?;
    let output = if args.json { explain::json(&runs) } else { explain::text(&runs) };
    let printed = say!("{output}");
    written.iter().for_each(note);
    // A bug decides the exit status even if the reader has closed the pipe.
    runs.iter().try_for_each(|run| verdict(run, args.strict)).and(printed)
}

fn simulate(workload: Workload, args: &Args) -> Result<Run> {
    let bar = Progress::start("simulating");
    let advance = |done| bar.set(done);
    let mut options = Options::default();
    (options.seed, options.step_limit) = (args.seed, args.step_limit);
    let hardware = args.hardware();
    options.multiprocessors = hardware.multiprocessors;
    options.tensor_cores = sim::TensorCores::of(hardware.capability);
    options.gpu = args.card.map_or(sim::Gpu::H100, |card| Hardware::of(card).gpu());
    options.replay = args.html.is_some();
    options.progress = Some(&advance);
    Ok(workload.run(&options)?)
}

fn verdict(run: &Run, strict: bool) -> Result<()> {
    let fault = match (run.findings().len(), run.warnings().len()) {
        (findings @ 1.., _) => counted(findings, "finding"),
        _ if run.wrong_result().is_some() => "a wrong result".to_owned(),
        (_, warnings @ 1..) if strict => counted(warnings, "warning"),
        _ => return Ok(()),
    };
    Err(Failure::Failed(format!("`{}` has {fault}", inert(run.kernel()))))
}

impl From<explain::Error> for Failure {
    fn from(error: explain::Error) -> Self {
        Self::Input(error.to_string())
    }
}
