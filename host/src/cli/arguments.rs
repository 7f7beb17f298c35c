//! Values that several commands take.

use std::str::FromStr;

use super::{Failure, Result};
use crate::ops::Rung;
use crate::ops::catalog::rungs;
use crate::{Device, Error, Op, Precision};

/// `--device`, checked but not yet opened: opening a GPU takes most of a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum DeviceName {
    #[default]
    Auto,
    Gpu(u32),
    Sim,
    Cpu,
}

impl DeviceName {
    /// `auto` takes the first GPU. If there is none it takes `fallback`, and gives the reason.
    pub(crate) fn open(self, fallback: fn() -> Device) -> Result<(Device, Option<String>)> {
        let device = match self {
            Self::Auto => match Device::gpu(0) {
                Err(Error::NoGpu(reason)) => return Ok((fallback(), Some(reason))),
                opened => opened,
            },
            Self::Gpu(ordinal) => Device::gpu(ordinal),
            Self::Sim => Ok(Device::sim()),
            Self::Cpu => Ok(Device::cpu()),
        };
        // A GPU that will not open is a device error, whatever the library calls the cause.
        device.map(|device| (device, None)).map_err(|error| Failure::Failed(error.to_string()))
    }
}

impl FromStr for DeviceName {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        match name {
            "auto" => Ok(Self::Auto),
            "gpu" => Ok(Self::Gpu(0)),
            "sim" => Ok(Self::Sim),
            "cpu" => Ok(Self::Cpu),
            _ => (name.strip_prefix("gpu:").and_then(|ordinal| ordinal.parse().ok()))
                .map(Self::Gpu)
                .ok_or("expected auto, gpu, gpu:N, sim or cpu"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum PrecisionName {
    /// The fastest kernel that is as accurate as FP32
    #[default]
    Auto,
    /// Sums in order of k: the same bits on every device
    Ordered,
}

impl From<PrecisionName> for Precision {
    fn from(name: PrecisionName) -> Self {
        match name {
            PrecisionName::Auto => Self::Auto,
            PrecisionName::Ordered => Self::Ordered,
        }
    }
}

/// A problem's sizes: `N` for add, or `MxNxK` for matmul.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sizes(pub(crate) Vec<u64>);

impl FromStr for Sizes {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let sizes = text.split(['x', 'X', '×']).map(|size| size.trim().parse().ok());
        let sizes = sizes.collect::<Option<Vec<_>>>().filter(|sizes| matches!(sizes.len(), 1 | 3));
        sizes.map(Self).ok_or("expected N for add, or MxNxK for matmul, such as 512x256x64")
    }
}

/// The kernel called `name`. With an `op`, it must be one of that operation's.
pub(crate) fn kernel_named(name: &str, op: Option<Op>) -> Result<&'static Rung> {
    let suits = |kernel: &&Rung| op.is_none_or(|op| kernel.op == op);
    crate::ops::catalog::named(name).filter(suits).ok_or_else(|| {
        let names: Vec<_> = rungs().filter(suits).map(|kernel| kernel.name).collect();
        let what = op.map_or("kernel".into(), |op| format!("{} kernel", op.name()));
        Failure::Input(format!("no {what} is called `{name}`; there are {}", names.join(", ")))
    })
}
