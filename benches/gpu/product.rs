//! A checked contest on one matrix product.

use std::rc::Rc;

use anyhow::{Result, ensure};
use benches::{Accuracy, Work};
use warpline::{Device, DeviceArray, Kernel, Options, Precision, Report};

use crate::gpu::{Gpu, Product};
use crate::inputs::Input;
use crate::nvcc::OnX;
use crate::problem::Problem;
use crate::session::Contest;
use crate::timing::{Clock, Race};

/// How Warpline is called.
#[derive(Clone, Copy)]
pub enum Ours {
    Auto,
    Ordered,
    Named(Kernel),
}

#[derive(Clone, Copy)]
pub enum Rival {
    Cublas,
    Nvcc(OnX),
    /// The FP32 kernels, at their fastest.
    Ordered,
}

impl Problem {
    /// As [`Product::contest`], on the operands that `input` names.
    pub fn contest(self, gpu: &Gpu, ours: Ours, rival: Rival, clock: Clock) -> Result<Contest> {
        gpu.product(self)?.contest(gpu, ours, rival, clock)
    }
}

impl Ours {
    pub fn options(self) -> Options<'static> {
        match self {
            Self::Auto => Options::new(),
            Self::Ordered => Options::new().precision(Precision::Ordered),
            Self::Named(kernel) => Options::new().kernel(kernel.name()),
        }
    }

    fn is_ordered(self) -> bool {
        match self {
            Self::Auto => false,
            Self::Ordered => true,
            Self::Named(kernel) => kernel.is_ordered(),
        }
    }
}

/// Queues a peer's product into the given C.
type PeerCall = Box<dyn Fn(&mut DeviceArray) -> Result<()>>;

impl Product {
    /// Times `ours` beside `rival`, once both have given the right result.
    pub fn contest(
        self: Rc<Self>,
        gpu: &Gpu,
        ours: Ours,
        rival: Rival,
        clock: Clock,
    ) -> Result<Contest> {
        let [_, _, len] = self.problem.lens();
        let (mut our_c, mut peer_c) = (gpu.output(len)?, gpu.output(len)?);
        let (device, options) = (gpu.device.clone(), ours.options());
        let (peer, peer_call) = self.peer_call(gpu, rival);

        let report = self.enqueue(&device, &mut our_c, &options.check_fallback(true))?;
        peer_call(&mut peer_c)?;
        let accuracy = Accuracy {
            ours: gpu.comparer.error(&our_c, &self.reference)?,
            peer: gpu.comparer.error(&peer_c, &self.reference)?,
        };
        // The contract leans on the peer's error, so a peer that is called wrongly must not pass.
        // On hard inputs, such as results that underflow, a large error may be right.
        let is_hard = matches!(self.problem.input, Input::Listed(..));
        let peer_is_right = is_hard || (accuracy.peer.norm < 1e-3 && accuracy.peer.misplaced == 0);
        ensure!(peer_is_right, "the peer's result is wrong: {accuracy:?}");
        let is_right = match ours.is_ordered() {
            true => accuracy.fits_a_chain_of(self.problem.sizes[2]),
            false => accuracy.is_as_good_as_fp32(),
        };
        ensure!(is_right, "the result of {} is wrong: {accuracy:?}", report.kernel);

        let work = match self.problem.batch {
            _ if clock == Clock::Host => Work::Call,
            1 => Work::Matmul(self.problem.sizes),
            batch => Work::Batch(batch, self.problem.sizes),
        };
        let race = Race::new(
            &gpu.timer,
            clock,
            Box::new(move || self.enqueue(&device, &mut our_c, &options).map(drop)),
            Box::new(move || peer_call(&mut peer_c)),
        );
        Ok(Contest { race, work, peer, report, accuracy: Some(accuracy) })
    }

    fn enqueue(&self, device: &Device, c: &mut DeviceArray, options: &Options) -> Result<Report> {
        self.problem.enqueue(device, [&self.a, &self.b], c, options)
    }

    fn peer_call(self: &Rc<Self>, gpu: &Gpu, rival: Rival) -> (&'static str, PeerCall) {
        let (this, cublas, nvcc) = (self.clone(), gpu.cublas.clone(), gpu.nvcc.clone());
        let problem = self.problem;
        match rival {
            Rival::Cublas => {
                ("cuBLAS", Box::new(move |c| cublas.sgemm(problem, [&this.a, &this.b], c)))
            }
            Rival::Ordered => {
                let (device, options) = (gpu.device.clone(), Ours::Ordered.options());
                ("ordered", Box::new(move |c| this.enqueue(&device, c, &options).map(drop)))
            }
            Rival::Nvcc(on_x) => {
                let side = problem.sizes[0];
                ("nvcc", Box::new(move |c| nvcc.matmul(on_x, side, [&this.a, &this.b], c)))
            }
        }
    }
}
