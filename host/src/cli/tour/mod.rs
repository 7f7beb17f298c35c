//! The tour: from a first kernel to the top of the ladder, with every result checked.

mod first_launches;
mod ladder;
mod large_add;

use std::time::Duration;

use super::arguments::DeviceName;
use super::terminal::{describe_device, milliseconds, paragraph, say};
use super::{Failure, Result};
use crate::{Device, DeviceKind, Kernel, Report, SimOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where the tour runs: auto, gpu, gpu:N or sim. With no GPU, auto is sim
    #[arg(long, value_name = "D", default_value = "auto")]
    device: DeviceName,
}

pub(super) fn run(args: &Args) -> Result<()> {
    if args.device == DeviceName::Cpu {
        return Err(Failure::Input("the tour runs kernels, so it needs a GPU or `sim`".into()));
    }
    let (device, no_gpu) = args.device.open(Device::sim)?;
    let simulated = device.info().kind == DeviceKind::Sim;
    say!("1. The device\n")?;
    if let Some(reason) = no_gpu {
        paragraph(format_args!("No GPU: {reason}."))?;
    }
    if simulated {
        paragraph(
            "The tour runs on the simulator, which executes the same PTX as a GPU, a warp at a \
             time, and checks every access. Its counts are exact. Its times are \
             predictions for an H100, and nothing here measures them.",
        )?;
    } else {
        paragraph(format_args!("gpu:{}: {}.", device.info().ordinal, describe_device(&device)))?;
    }

    first_launches::sixteen_elements(&device)?;
    first_launches::idle_threads(&device)?;
    if simulated {
        large_add::count(&device)?;
        ladder::count(&device)?;
    } else {
        large_add::time(&device)?;
        ladder::time(&device)?;
    }
    say!("Every result was verified. Next:\n")?;
    say!("  warpline explain naive --vs coalesced   why swapping x and y matters")?;
    say!("  warpline predict naive --vs coalesced   what holds each back")?;
    say!("  warpline matmul a.npy b.npy -o c.npy    your own matrices")?;
    say!("  warpline --help                         everything else")
}

/// A kernel's predicted time on an H100.
fn predicted(name: &str, sizes: &[u64]) -> crate::Result<String> {
    let kernel = Kernel::all().find(|kernel| kernel.name() == name).expect("it is on the ladder");
    let launches = kernel.predict(sizes, SimOptions::new())?;
    Ok(milliseconds(Duration::from_secs_f64(launches.iter().map(|it| it.microseconds / 1e6).sum())))
}

/// The counters of all the launches of a simulated call.
fn totals(report: &Report) -> sim::Counters {
    let mut totals = sim::Counters::default();
    report.simulated.iter().for_each(|launch| totals += launch.report.totals);
    totals
}
