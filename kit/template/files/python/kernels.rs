
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

/// y = x · sigmoid(x). The Python package makes an operator of this and its gradient.
///
/// # Safety
/// Any launch is sound.
#[kernel]
pub unsafe fn silu(x: &[f32], y: Output<f32>) {
    if let Some(y) = y.own() {
        let x = x[y.index()];
        y.set(x * sigmoid(x));
    }
}

/// The gradient of `silu`'s input, from that of its output.
///
/// # Safety
/// Any launch is sound.
#[kernel]
pub unsafe fn silu_backward(x: &[f32], dy: &[f32], dx: Output<f32>) {
    if let Some(dx) = dx.own() {
        let (x, dy) = (x[dx.index()], dy[dx.index()]);
        let s = sigmoid(x);
        dx.set(dy * s * (1.0 + x * (1.0 - s)));
    }
}
