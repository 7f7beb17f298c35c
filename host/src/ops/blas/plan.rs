//! The launches of a [`Product`], and whether they are worth it.

use super::product::Product;
use super::steps::{Grain, Step, Steps};
use crate::launch::{self, Hardware, Launch, Plan as _};
use crate::ops::matmul::parts::Parts;
use crate::ops::{Problem, Request};
use crate::{Error, Result};

/// Smaller blocks waste less on the diagonal, but each halving splits both operands once more.
/// The copies leave their products most of the scratch that a pool keeps.
const GRAIN: Grain = Grain { diagonal: 1024, copies: 768 << 20 };
/// No product of cuBLAS's was seen to reach more of the FP32 cores' rate.
const VENDORS_SHARE: f64 = 0.85;

pub(crate) struct Plan {
    launches: Launches,
    kernel: &'static str,
    scratch_bytes: u64,
    outruns_vendor: bool,
}

enum Launches {
    Plain(Parts),
    /// These are planned again at the scratch's address, where some of their operands lie.
    Composed {
        product: Product,
        grain: Grain,
        request: Request,
        hardware: Hardware,
    },
}

/// A product for a caller who has none.
pub(crate) struct WithoutScratch(pub Product);

impl Problem for Product {
    type Plan = Plan;

    fn plan(&self, request: &Request, hardware: &Hardware) -> Result<Plan> {
        Plan::new(self, request, hardware, GRAIN)
    }
}

impl Problem for WithoutScratch {
    type Plan = Plan;

    fn plan(&self, request: &Request, hardware: &Hardware) -> Result<Plan> {
        self.0.plan(&Request { scratch_limit: 0, ..*request }, hardware)
    }
}

impl Plan {
    pub(super) fn new(
        product: &Product,
        request: &Request,
        hardware: &Hardware,
        grain: Grain,
    ) -> Result<Self> {
        let Steps { all, scratch_bytes: requested, .. } = Steps::of(product, 0, grain);
        let lacking =
            Error::OutOfMemory { operation: "copying the operands", requested, free: None };
        let scratch_limit = request.scratch_limit.checked_sub(requested).ok_or(lacking)?;
        let request = Request { scratch_limit, ..*request };
        let launch = hardware.rates().launch + f32::from(request.micros_a_launch);
        let time = |parts: &Parts| parts.first.micros * parts.count() as f32;
        let (mut micros, mut products) = (0.0, Vec::new());
        for step in &all {
            match step {
                Step::Blend(blend) => micros += launch + hardware.memory_time(blend.bytes()),
                Step::Multiply(gemm) => products.push(gemm.plan(&request, hardware)?),
            }
        }
        micros += products.iter().map(time).sum::<f32>();
        let scratch_bytes =
            requested + products.iter().map(Parts::scratch_bytes).max().unwrap_or(0);
        let longest = products.into_iter().max_by(|one, other| time(one).total_cmp(&time(other)));
        let (longest, is_plain) = (longest.expect("C is not empty"), all.len() == 1);

        // Only a plain product with its usual scratch has been timed beside cuBLAS at every shape.
        // Any other must beat the best that cuBLAS could do.
        let rate = f64::from(hardware.rates().fp32) * f64::from(hardware.multiprocessors);
        let beats_peak = f64::from(micros) < product.multiply_adds() / (VENDORS_SHARE * rate);
        let outruns_vendor =
            longest.outruns_vendor() && ((is_plain && scratch_limit > 0) || beats_peak);
        let kernel = longest.kernel();
        let launches = match is_plain {
            true => Launches::Plain(longest),
            false => Launches::Composed { product: *product, grain, request, hardware: *hardware },
        };
        Ok(Self { launches, kernel, scratch_bytes, outruns_vendor })
    }
}

impl launch::Plan for Plan {
    fn kernel(&self) -> &'static str {
        self.kernel
    }

    fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    fn launches(&self, scratch: u64) -> Vec<Launch> {
        let (steps, request, hardware) = match &self.launches {
            Launches::Plain(parts) => return parts.launches(scratch),
            Launches::Composed { product, grain, request, hardware } => {
                (Steps::of(product, scratch, *grain), request, hardware)
            }
        };
        let launches = |step: &Step| match step {
            Step::Blend(blend) => vec![blend.launch()],
            Step::Multiply(gemm) => {
                let parts = gemm.plan(request, hardware).expect("it has been planned before");
                assert!(steps.scratch_bytes + parts.scratch_bytes() <= self.scratch_bytes);
                parts.launches(scratch + steps.scratch_bytes)
            }
        };
        steps.all.iter().flat_map(launches).collect()
    }

    fn outruns_vendor(&self) -> bool {
        self.outruns_vendor
    }
}
