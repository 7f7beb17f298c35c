//! A kernel of the ladder on operands that do not exist, to say how long a GPU would take.

use std::mem::offset_of;
use std::sync::Arc;

use kernels::matmul::guard::Profile;
use kernels::matmul::split_f16::Job;
use sim::Patches;

use crate::device::simulator::{planned, shipped_module};
use crate::error::invalid;
use crate::launch::{Hardware, Launch, Plan};
use crate::ops::add::algorithms::Add;
use crate::ops::matmul::Gemm;
use crate::ops::{Problem, Request, Rung};
use crate::{Error, Kernel, Op, Result, SimOptions};

/// The shapes of `a`, `b` and `c`, for a length or for m, n and k. One size stands for all three.
pub(crate) fn operand_shapes(op: Op, sizes: &[u64]) -> Result<[Vec<u64>; 3]> {
    match (op, sizes) {
        (Op::Add, &[len]) => Ok([(); 3].map(|()| vec![len])),
        (Op::Matmul, &[side]) => operand_shapes(op, &[side; 3]),
        (Op::Matmul, &[m, n, k]) => Ok([vec![m, k], vec![k, n], vec![m, n]]),
        (Op::Add, _) => Err(invalid!("an add has one size, such as 1000")),
        (Op::Matmul, _) => Err(invalid!("a matmul has three sizes: m, n and k")),
    }
}

/// The launches of `kernel` on dense operands. `scratch` gives the address of so many bytes,
/// and is told their [`dense_findings`].
pub(crate) fn launches<E: From<Error>>(
    (kernel, block): (&'static Rung, Option<[u32; 2]>),
    shapes: &[Vec<u64>; 3],
    [a, b, c]: [u64; 3],
    hardware: &Hardware,
    scratch: impl FnOnce(u64, Patches) -> Result<u64, E>,
) -> Result<Vec<Launch>, E> {
    let request = Request { kernel: Some(kernel), block, ..Request::default() };
    match kernel.op {
        Op::Add => Ok(Add { a, b, c, len: shapes[0][0] }.plan(&request, hardware)?.1),
        Op::Matmul => {
            let sizes = [shapes[2][0], shapes[2][1], shapes[0][1]];
            let choice = Gemm::dense(sizes, [a, b, c]).plan(&request, hardware)?;
            let bytes = choice.scratch_bytes();
            Ok(choice.launches(if bytes == 0 {
                0
            } else {
                scratch(bytes, dense_findings(&choice.launches(0)))?
            }))
        }
    }
}

/// A sampled split pass leaves most of the scratch unwritten. Zeros will do for what it would have
/// put there, except that a list of no outliers is all ones, and that a profile of zeros needs no sums.
fn dense_findings(launches: &[Launch]) -> Patches {
    let split = launches.iter().find(|launch| launch.entry == "split_f16_split");
    let Some(job) = split.and_then(|launch| launch.args().next()) else { return Vec::new() };
    let table = |at: usize| bytemuck::pod_read_unaligned::<u64>(&job[at..][..8]);
    let mut profile = [0_f32; size_of::<Profile>() / 4];
    profile[offset_of!(Profile, fullness) / 4] = 1.0;
    vec![
        (table(offset_of!(Job, a.outliers))..table(offset_of!(Job, a.traits)), [0xff; 32]),
        // Only the slices' results follow them.
        (table(offset_of!(Job, guard.profiles))..u64::MAX, bytemuck::cast(profile)),
    ]
}

impl Kernel {
    /// Predicts each of its launches on the GPU that `options` imitates, for a problem of any size:
    /// an add's length, or a matmul's m, n and k. It needs no GPU, and takes seconds at most.
    ///
    /// # Errors
    /// If it cannot take that problem, or cannot run on that GPU.
    pub fn predict(self, sizes: &[u64], options: SimOptions) -> Result<Vec<sim::Prediction>> {
        let (shapes, hardware) = (operand_shapes(self.op(), sizes)?, options.hardware());
        let mut machine = sim::Machine::new();
        let mut operand = |at: usize| {
            let bytes = shapes[at].iter().fold(4, |all, &size| size.saturating_mul(all));
            machine.imagine(bytes, Arc::new(|_, sector| *sector = bytemuck::cast([1_f32; 8])))
        };
        let addresses = [operand(0)?, operand(1)?, operand(2)?];
        let scratch =
            |bytes, patches| Ok::<_, Error>(machine.imagine(bytes, sim::patched(patches))?);
        let launches = launches((self.0, None), &shapes, addresses, &hardware, scratch)?;
        let predict = |launch| {
            let (module, options) = (shipped_module(launch)?, sim::Options::default());
            Ok(machine.predict(&module, &planned(launch), &hardware.gpu(), &options)?)
        };
        launches.iter().map(predict).collect()
    }
}
