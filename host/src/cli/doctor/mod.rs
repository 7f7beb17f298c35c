//! `warpline doctor`: what this machine can run, found by running it.

mod bench;
mod trial;

use std::collections::BTreeSet;

use super::progress::Progress;
use super::samples::{Product, Sum};
use super::terminal::{counted, describe_device, say, wrap};
use super::{Failure, Result};
use crate::device::Backend;
use crate::ptx::{self, Origin};
use crate::{Device, Error, Kernel, Matrix, Op, Options};

const WITHOUT_A_GPU: &str = "Until then, `add` and `matmul` run on the CPU, and every kernel runs \
                             with `--device sim`.";

const WITHOUT_A_POOL: &str = "no memory pool, so streams take turns with one block, and a captured \
                              graph needs a workspace to run the fastest kernels";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Check each kernel's error against FP64 and time it, on GPU N [default: 0]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "0")]
    bench: Option<u32>,
}

/// Having no GPU is a supported way to work. A driver or a GPU that fails is a problem.
pub(super) fn run(args: &Args) -> Result<()> {
    let mut doctor = Doctor { problems: 0 };
    line("warpline", env!("CARGO_PKG_VERSION"))?;
    line("PTX", &describe_ptx())?;
    match args.bench {
        Some(ordinal) => doctor.bench(ordinal),
        None => doctor.examine_all(),
    }?;
    match doctor.problems {
        0 => Ok(()),
        count => Err(Failure::Failed(format!(
            "{} found; `--device cpu` needs no GPU",
            counted(count, "problem")
        ))),
    }
}

struct Doctor {
    problems: usize,
}

impl Doctor {
    fn report(&mut self, subject: &str, outcome: Result<()>) -> Result<()> {
        self.problems += usize::from(outcome.is_err());
        match outcome {
            Ok(()) => line(subject, "ok"),
            Err(failure) => line(subject, &format!("FAILED: {failure}")),
        }
    }

    fn examine_all(&mut self) -> Result<()> {
        let on_cpu = [Op::Add, Op::Matmul].map(|op| try_out(&Device::cpu(), op, Options::new()));
        self.report("cpu", on_cpu.into_iter().collect())?;
        let names: Vec<_> = Kernel::all().map(Kernel::name).collect();
        self.report("sim", try_out(&Device::sim(), Op::Add, Options::new()))?;
        line("", &format!("it runs every kernel: {}", names.join(", ")))?;
        line("driver", &describe_driver())?;
        match Device::gpu_count() {
            Ok(count) => (0..count).try_for_each(|ordinal| self.examine_gpu(ordinal))?,
            Err(Error::NoGpu(reason)) => {
                line("GPUs", &format!("none: {reason}."))?;
                line("", WITHOUT_A_GPU)?;
            }
            Err(error) => self.report("GPUs", Err(error.into()))?,
        }
        Ok(())
    }

    fn bench(&mut self, ordinal: u32) -> Result<()> {
        line("driver", &describe_driver())?;
        let device = Device::gpu(ordinal)
            .map_err(|error| Failure::Failed(format!("--bench needs a GPU: {error}")))?;
        line(&format!("gpu:{ordinal}"), &describe_device(&device))?;
        bench::run(self, &device)
    }

    fn examine_gpu(&mut self, ordinal: u32) -> Result<()> {
        let subject = format!("gpu:{ordinal}");
        let device = match Device::gpu(ordinal) {
            Ok(device) => device,
            Err(error) => return self.report(&subject, Err(error.into())),
        };
        line(&subject, &describe_device(&device))?;
        if let Backend::Gpu(gpu) = device.backend() {
            let scratch = match gpu.pool_failure()? {
                None => "from a stream-ordered pool".to_owned(),
                Some(error) => format!("{WITHOUT_A_POOL} ({error})"),
            };
            line("  scratch", &scratch)?;
        }
        for kernel in Kernel::all() {
            let subject = format!("  {}", kernel.name());
            if kernel.runs_on(&device) {
                let options = Options::new().kernel(kernel.name());
                self.report(&subject, try_out(&device, kernel.op(), options))?;
            } else {
                let needs = kernel.needs();
                line(&subject, &format!("not on this GPU: it needs {needs}; use `--device sim`"))?;
            }
        }
        if !Kernel::all().any(|kernel| kernel.runs_on(&device)) {
            self.report("", Err(Failure::Failed("this GPU is too old for any kernel".into())))?;
        }
        Ok(())
    }
}

/// Runs a small problem with ragged edges, and checks the answer.
fn try_out(device: &Device, op: Op, options: Options) -> Result<()> {
    let who = options.kernel.unwrap_or(op.name());
    let _progress = Progress::start(format!("trying {who} on {device}"));
    match op {
        Op::Add => {
            let sum = Sum::new(1027);
            let mut c = vec![f32::NAN; sum.a.len()];
            device.add_into(&sum.a, &sum.b, &mut c, &options)?;
            sum.check(who, &c)
        }
        Op::Matmul => {
            let product = Product::new([35, 79, 133]);
            let [m, n, k] = product.sizes;
            let (a, b) = (Matrix::new(&product.a, m, k), Matrix::new(&product.b, k, n));
            let mut c = vec![f32::NAN; m * n];
            device.gemm(1.0, a, b, 0.0, Matrix::new(&mut c, m, n), &options)?;
            product.check(who, &c)
        }
    }
}

fn describe_ptx() -> String {
    let origin = match ptx::ORIGIN {
        Origin::Built => "built from the kernels' sources",
        Origin::CheckedIn => "the checked-in copy, which matches the kernels' sources",
    };
    let targets: BTreeSet<_> = ptx::ENTRIES.iter().map(|entry| entry.target).collect();
    format!("{origin}: {} entries for {}", ptx::ENTRIES.len(), Vec::from_iter(targets).join(", "))
}

fn describe_driver() -> String {
    let release = std::fs::read_to_string("/sys/module/nvidia/version");
    let release = release.map_or(String::new(), |text| format!("release {}, ", text.trim()));
    match Device::driver_version() {
        Ok((major, minor)) => format!("{release}CUDA {major}.{minor}"),
        // The next line gives the cause.
        Err(Error::NoGpu(_)) => "not found".into(),
        Err(_) => "not working".into(),
    }
}

fn line(subject: &str, text: &str) -> Result<()> {
    let (subject, hanging) = (format!("{subject:<18} "), " ".repeat(19));
    say!("{}", wrap(text, 100, [&subject, &hanging]))
}
