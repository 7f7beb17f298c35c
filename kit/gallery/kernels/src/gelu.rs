//! Move 16 bytes at a time, and compute in `f32`. With one `bf16` a thread, memory would wait.

use cuda_std::prelude::*;
use warpline_kit::prelude::*;

/// −2·√(2/π).
const SLOPE: f32 = -1.595_769_2;

/// `y` becomes the GELU of `x`, in its approximation by tanh. That is ½x·(1 + tanh u), which
/// equals x / (1 + e⁻²ᵘ): half the instructions, and nothing cancels.
///
/// # Safety
/// Any launch is sound. A thread for each 8 values is fastest.
#[kernel]
pub unsafe fn gelu(x: &[bf16], y: WideOutput<bf16>) {
    assert!(x.len() == y.len());
    for own in y.all_own() {
        let values = Pack::load(x, own.index()).to_f32();
        own.set(Pack::from_f32(values.map(|x| {
            let exponent = x * (x * x).mul_add(SLOPE * 0.044_715, SLOPE);
            x * fast::recip(1.0 + fast::exp(exponent))
        })));
    }
}
