//! What the benchmarks need to fit the chooser's estimates: every setting that it weighs for a
//! product, and a way to run each. This is no part of the public API.

use super::algorithms::cost::{Cost, Fitted};
use super::chooser::{self, Plan};
use super::product::Product;
use crate::launch::Hardware;
use crate::{Device, Matrix, Options, Precision, Result};

pub use super::algorithms::cost::{Counts, Prices, Shared};
pub use super::algorithms::fitted::SHARED;

/// One way to compute a product.
pub struct Setting {
    /// The name of its prices.
    pub kernel: &'static str,
    /// The rest of it, in words.
    pub words: String,
    /// What it would do.
    pub counts: Counts,
    /// The present prices.
    pub prices: Prices,
    /// Whether `auto` may take it on Hopper.
    pub is_offered: bool,
    plan: Plan,
}

/// Every fitted setting for `C = A · B` on an H100 or H200. Each matrix's data is its address.
pub fn settings(matrices: [Matrix<u64>; 3], precision: Precision) -> Result<Vec<Setting>> {
    let product = Product::new(matrices.map(|matrix| matrix.layout))?;
    let gemm = product.at(matrices.map(|matrix| matrix.data), None, [1.0, 0.0]);
    let hardware = Hardware::H100;
    let settings = chooser::every_plan(&gemm, &hardware, precision == Precision::Ordered)
        .filter_map(|(plan, is_offered)| {
            let Cost { prices: &Fitted(kernel, prices), counts } = plan.cost(&hardware)?;
            Some(Setting { kernel, words: plan.settings(), counts, prices, is_offered, plan })
        });
    Ok(settings.collect())
}

impl Setting {
    /// The present estimate, in microseconds.
    pub fn estimate(&self) -> f32 {
        self.plan.micros
    }

    /// Queues it.
    ///
    /// # Safety
    /// The matrices are live memory of `device`, and C overlaps neither input.
    pub unsafe fn enqueue(&self, device: &Device) -> Result<()> {
        device.with_executor(|on| on.execute(&self.plan, &Options::new())).map(drop)
    }
}
