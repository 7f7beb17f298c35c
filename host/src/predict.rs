//! A kernel of the ladder on operands that do not exist, to say how long a GPU would take.

use std::sync::Arc;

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

/// The launches of `kernel` on dense operands. `scratch` gives the address of so many bytes.
pub(crate) fn launches<E: From<Error>>(
    (kernel, block): (&'static Rung, Option<[u32; 2]>),
    shapes: &[Vec<u64>; 3],
    [a, b, c]: [u64; 3],
    hardware: &Hardware,
    scratch: impl FnOnce(u64) -> Result<u64, E>,
) -> Result<Vec<Launch>, E> {
    let request = Request { kernel: Some(kernel), block, ..Request::default() };
    match kernel.op {
        Op::Add => Ok(Add { a, b, c, len: shapes[0][0] }.plan(&request, hardware)?.1),
        Op::Matmul => {
            let sizes = [shapes[2][0], shapes[2][1], shapes[0][1]];
            let choice = Gemm::dense(sizes, [a, b, c]).plan(&request, hardware)?;
            let bytes = choice.scratch_bytes();
            Ok(choice.launches(if bytes == 0 { 0 } else { scratch(bytes)? }))
        }
    }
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
        let mut imagine = |bytes: u64, value: f32| {
            let fill = move |_, sector: &mut [u8; 32]| *sector = bytemuck::cast([value; 8]);
            Ok::<_, Error>(machine.imagine(bytes, Arc::new(fill))?)
        };
        let mut operand =
            |at: usize| imagine(shapes[at].iter().fold(4, |all, &it| it.saturating_mul(all)), 1.0);
        let addresses = [operand(0)?, operand(1)?, operand(2)?];
        let launches =
            launches((self.0, None), &shapes, addresses, &hardware, |bytes| imagine(bytes, 0.0))?;
        let predict = |launch| {
            let (module, options) = (shipped_module(launch)?, sim::Options::default());
            Ok(machine.predict(&module, &planned(launch), &hardware.gpu(), &options)?)
        };
        launches.iter().map(predict).collect()
    }
}
