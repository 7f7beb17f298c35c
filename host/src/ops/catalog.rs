//! Every kernel, once. The command line, the tests and the benches all walk this list.

use super::request::Request;
use super::rung::{Op, Rung};
use super::{add, matmul};
use crate::error::invalid;
use crate::options::{MOST_SCRATCH_BYTES, check_workspace};
use crate::{Device, Options, Precision, Result};

/// The ladder, from the bottom rung of each operation to the top.
pub(crate) fn rungs() -> impl Iterator<Item = &'static Rung> {
    add::rungs().chain(matmul::rungs())
}

pub(crate) fn named(name: &str) -> Option<&'static Rung> {
    rungs().find(|rung| rung.name == name)
}

impl Options<'_> {
    pub(crate) fn request(&self) -> Result<Request> {
        let find = |name| {
            named(name).ok_or_else(|| {
                let names: Vec<_> = rungs().map(|kernel| kernel.name).collect();
                invalid!("no kernel is called {name:?}; the kernels are {}", names.join(", "))
            })
        };
        let available = match self.workspace {
            Some((address, bytes)) => check_workspace(address, bytes).map(|()| bytes)?,
            None => self.memory_cap.unwrap_or(u64::MAX),
        };
        Ok(Request {
            kernel: self.kernel.map(find).transpose()?,
            ordered: self.precision == Precision::Ordered,
            block: self.block,
            scratch_limit: available.min(MOST_SCRATCH_BYTES),
            micros_a_launch: 0,
        })
    }
}

/// A rung of the ladder, which [`Options::kernel`](crate::Options::kernel) can name.
///
/// ```
/// let naive = warpline::Kernel::all().find(|kernel| kernel.name() == "naive").unwrap();
/// assert_eq!(naive.op(), warpline::Op::Matmul);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Kernel(pub(crate) &'static Rung);

impl Kernel {
    /// Every kernel, from the bottom rung of each operation to the top.
    pub fn all() -> impl Iterator<Item = Self> {
        rungs().map(Self)
    }

    /// Its name, unique across operations.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// What it computes.
    pub fn op(self) -> Op {
        self.0.op
    }

    /// The one idea that it adds to the rung below.
    pub fn teaches(self) -> &'static str {
        self.0.teaches
    }

    /// The GPUs that can run it, in words.
    pub fn needs(self) -> &'static str {
        self.0.needs.describe()
    }

    /// Whether `device` can run it.
    pub fn runs_on(self, device: &Device) -> bool {
        device.hardware().is_some_and(|hardware| self.0.needs.met_by(hardware))
    }

    /// Whether, when named, it meets [`Precision::Ordered`](crate::Precision::Ordered).
    pub fn is_ordered(self) -> bool {
        self.0.is_ordered
    }

    /// Whether it takes alpha, beta and transposes. The first rungs compute only `C = A · B`.
    pub fn is_full_gemm(self) -> bool {
        matmul::algorithms::of(self.0).is_some_and(|algorithm| algorithm.is_full_gemm)
    }

    /// Whether [`Options::block`](crate::Options::block) applies to it.
    pub fn is_resizable(self) -> bool {
        self.0.is_resizable
    }
}
