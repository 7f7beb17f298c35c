//! `warpline add` and `warpline matmul`: two files in, one out.

use std::path::PathBuf;

use super::arguments::{DeviceName, PrecisionName, kernel_named};
use super::files::{self, Input, Output, TextFlags};
use super::operands::{Fit, Operand, fit_product, fit_sum};
use super::progress::Progress;
use super::stacks::Stacks;
use super::terminal::{bytes, note};
use super::{Failure, Result, memory};
use crate::{Device, Op, Options, Report};

#[derive(clap::Args)]
struct Common {
    /// The first operand: a .npy or text file, or `-` for standard input
    a: PathBuf,
    /// The second operand
    b: PathBuf,
    /// Write the result to this .npy or .csv file [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Run this kernel; `warpline kernels` lists them [default: the fastest]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// auto, gpu, gpu:N, sim or cpu. With no GPU, auto is cpu, or sim if a kernel is named
    #[arg(long, value_name = "D", default_value = "auto")]
    device: DeviceName,
}

#[derive(clap::Args)]
pub(super) struct AddArgs {
    #[command(flatten)]
    common: Common,
    /// Threads a block, from 1 to 1024 [default: the kernel's own]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    block: Option<u32>,
    #[command(flatten)]
    text: TextFlags,
}

#[derive(clap::Args)]
pub(super) struct MatmulArgs {
    #[command(flatten)]
    common: Common,
    /// How the sums may be formed
    #[arg(long, value_enum, default_value_t)]
    precision: PrecisionName,
    #[command(flatten)]
    text: TextFlags,
}

pub(super) fn add(args: &AddArgs) -> Result<()> {
    let options = args.block.map_or(Options::new(), |block| Options::new().block(block, 1));
    run(Op::Add, &args.common, &args.text, options)
}

pub(super) fn matmul(args: &MatmulArgs) -> Result<()> {
    let options = Options::new().precision(args.precision.into()).check_fallback(true);
    run(Op::Matmul, &args.common, &args.text, options)
}

/// Makes every check that it can before the long steps: reading, computing and writing.
fn run(op: Op, args: &Common, text: &TextFlags, mut options: Options) -> Result<()> {
    if let Some(name) = &args.kernel {
        options = options.kernel(kernel_named(name, Some(op))?.name);
    }
    let output = Output::new(args.output.as_deref())?;
    let inputs = open(args, text)?;
    let fit = fit(op, &inputs)?;
    output.check_holds(&fit.result)?;
    let work = describe(op, &fit);
    let too_large = |cause| Failure::Input(format!("{work} {cause}"));
    let unread: usize = inputs.iter().map(Input::unread_elements).sum();
    let needed = (unread + fit.result.elements()) * size_of::<f32>();
    memory::ensure_room(needed as u64).map_err(too_large)?;

    let needs_kernels = options.kernel.is_some() || options.block.is_some();
    let (device, no_gpu) =
        args.device.open(if needs_kernels { Device::sim } else { Device::cpu })?;
    let [a, b] = inputs;
    let (a, b) = (a.values()?, b.values()?);
    let mut c = memory::zeroed(fit.result.elements()).map_err(too_large)?;
    let report = compute(op, &device, &fit, [&a, &b], &mut c, options)?;
    drop((a, b));

    let fell_back = match report.fell_back {
        Some(true) => ", which fell back to a wider format for values outside FP16's range",
        _ => "",
    };
    let why = no_gpu.map_or("", |_| " (no GPU: see `warpline doctor`)");
    note(format_args!("{work}: device {device}{why}, kernel {}{fell_back}", report.kernel));
    if let Some(wanted) = report.short_of_memory {
        let wanted = bytes(wanted);
        note(format_args!("{device} had less than the {wanted} free that would run this fastest"));
    }
    output.write(&fit.result, &c)
}

fn open(args: &Common, text: &TextFlags) -> Result<[Input; 2]> {
    if files::is_standard_stream(&args.a) && files::is_standard_stream(&args.b) {
        return Err(Failure::Input("only one operand can come from standard input".into()));
    }
    [&args.a, &args.b].into_iter().try_for_each(|path| files::check_exists(path))?;
    let [a_hints, b_hints] = text.hints();
    Ok([Input::open(&args.a, &a_hints)?, Input::open(&args.b, &b_hints)?])
}

fn fit(op: Op, inputs: &[Input; 2]) -> Result<Fit> {
    let operands = inputs.each_ref().map(|input| Operand {
        name: &input.name,
        shape: input.shape(),
        may_be_vector: input.may_be_vector(),
    });
    let fit = match op {
        Op::Add => fit_sum(operands),
        Op::Matmul => fit_product(operands),
    };
    let fit = fit.map_err(Failure::Input)?;
    for (Operand { name, shape, .. }, used) in operands.into_iter().zip(&fit.operands) {
        if shape != used {
            note(format_args!("{name}: {shape} is taken as {used}"));
        }
    }
    Ok(fit)
}

fn describe(op: Op, fit: &Fit) -> String {
    let [a, b] = &fit.operands;
    format!("{a} {} {b}", if op == Op::Add { "plus" } else { "times" })
}

fn compute(
    op: Op,
    device: &Device,
    fit: &Fit,
    [a, b]: [&[f32]; 2],
    c: &mut [f32],
    options: Options,
) -> crate::Result<Report> {
    let progress = Progress::start(format!("{} on {device}", op.name()));
    let tell = |fraction| progress.set(fraction);
    let options = options.progress(&tell);
    match op {
        Op::Add => device.add_into(a, b, c, &options),
        Op::Matmul => Stacks::new(&fit.operands, &fit.result).multiply(device, [a, b], c, &options),
    }
}
