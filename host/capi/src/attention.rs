//! Attention, forward and backward, as one call on a struct.

use crate::args;
use crate::status::{guard, invalid, run};
use std::ffi::{c_int, c_void};
use warpline::attention::{Attention, Pass, Tensor};
use warpline::{Options, Result, raw};

/// Four dimensions on the GPU, or none if data is null.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub struct warpline_tensor {
    /// Element 0, 0, 0, 0. A result is written through it.
    pub data: *const c_void,
    /// Elements to the next sequence, head, token and channel. An input's may be zero, which
    /// broadcasts, or negative. A result's last is 1, and each other steps past all that the
    /// shorter ones reach.
    pub strides: [isize; 4],
}

/// out = dropout(softmax(scale * q * k^T + mask)) * v, or its gradients. Start from all zeros, and
/// set size to sizeof(warpline_attention_args). Later releases add fields at the end, and zero in
/// those keeps today's behaviour.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(non_camel_case_types, missing_docs)]
pub struct warpline_attention_args {
    pub size: usize,
    pub batch: usize,
    pub heads: usize,
    /// Each serves a run of heads / key_heads heads.
    pub key_heads: usize,
    pub queries: usize,
    pub keys: usize,
    /// At most 256, as is value_width.
    pub width: usize,
    pub value_width: usize,
    /// batch x heads x queries x width.
    pub q: warpline_tensor,
    /// batch x key_heads x keys x width.
    pub k: warpline_tensor,
    /// batch x key_heads x keys x value_width.
    pub v: warpline_tensor,
    /// batch x heads x queries x value_width. It is written forward, and read backward.
    pub out: warpline_tensor,
    /// Likewise, batch x heads x queries x 3, with any last stride; optional in a forward pass.
    /// The first of each three is the log-sum-exp of the query's scores.
    pub statistics: warpline_tensor,
    /// Optional: batch x heads x queries x keys floats to add, of which -INFINITY hides a key.
    pub mask: warpline_tensor,
    /// Unless it is 0, the mask holds bytes, of which 0 hides a key.
    pub mask_is_boolean: c_int,
    /// Unless it is 0, query i sees only keys 0 to i.
    pub is_causal: c_int,
    /// If it is 0, scale is ignored, and 1 / sqrt(width) is used.
    pub has_scale: c_int,
    pub scale: f32,
    /// The probability of dropping each weight.
    pub dropout: f64,
    /// For dropout, a 64-bit integer on the GPU, which is the same in both passes.
    pub seed: *const c_void,
    /// If it is present the pass is backward, and writes the next three.
    pub out_gradient: warpline_tensor,
    pub q_gradient: warpline_tensor,
    pub k_gradient: warpline_tensor,
    pub v_gradient: warpline_tensor,
    /// Optional, in the mask's shape. Sum it along the axes on which the mask is broadcast.
    pub score_gradient: warpline_tensor,
    pub stream: *mut c_void,
    /// Device memory, aligned to 256 bytes, to use as scratch. With it the call allocates nothing.
    /// If it is null, the library finds its own.
    pub workspace: *mut c_void,
    /// Its length: see warpline_attention_workspace.
    pub workspace_bytes: usize,
}

/// Queues a pass of attention. A query that sees no key gives zeros. A result may share no element
/// with another tensor.
///
/// # Safety
/// args has as many bytes as its size says, each tensor lies on the GPU, and stream is null or a
/// live CUstream. Nothing else uses the workspace until the work is done, other than later work on
/// the same stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_attention(args: *const warpline_attention_args) -> c_int {
    // SAFETY: the caller's promise.
    run(|| unsafe {
        let args = args::read(args)?;
        let options = args::with_workspace(Options::new(), args.workspace, args.workspace_bytes);
        raw::attend(args.pass()?, args.stream, &options)
    })
}

/// Sets *bytes to the size of workspace that warpline_attention wants for these arguments. Nothing
/// is queued.
///
/// # Safety
/// As for warpline_attention; bytes is a host pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpline_attention_workspace(
    args: *const warpline_attention_args,
    bytes: *mut usize,
) -> c_int {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        let Some(bytes) = bytes.as_mut() else { return invalid("bytes is null".to_owned()) };
        let args = args::read(args)?;
        *bytes = raw::attention_scratch_bytes(&args.pass()?, args.stream)? as usize;
        Ok(())
    })
}

impl warpline_tensor {
    fn shaped(self, shape: [usize; 4]) -> Tensor<u64> {
        Tensor::new(self.data as u64, shape).strides(self.strides)
    }

    fn is_present(&self) -> bool {
        !self.data.is_null()
    }
}

impl warpline_attention_args {
    fn pass(&self) -> Result<Pass<'static>> {
        let Self { batch, heads, key_heads, queries, keys, width, value_width, .. } = *self;
        if !heads.is_multiple_of(key_heads) {
            return invalid(format!(
                "key_heads is {key_heads}, which does not divide {heads} heads"
            ));
        }
        let of_queries =
            |tensor: warpline_tensor, last| tensor.shaped([batch, heads, queries, last]);
        let of_keys = |tensor: warpline_tensor, last| tensor.shaped([batch, key_heads, keys, last]);
        let like_inputs =
            |q, k, v| [of_queries(q, width), of_keys(k, width), of_keys(v, value_width)];

        let [q, k, v] = like_inputs(self.q, self.k, self.v);
        let mut attention = Attention::new(q, k, v).causal(self.is_causal != 0);
        if self.mask.is_present() {
            let (mask, is_boolean) = (of_queries(self.mask, keys), self.mask_is_boolean != 0);
            attention =
                if is_boolean { attention.boolean_mask(mask) } else { attention.mask(mask) };
        }
        if self.has_scale != 0 {
            attention = attention.scale(self.scale);
        }
        if self.dropout != 0.0 {
            attention = attention.dropout(self.dropout, self.seed as u64);
        }
        let (out, statistics) = (of_queries(self.out, value_width), of_queries(self.statistics, 3));
        // An empty gradient of the output may have no address, while those of the keys do.
        let gradients = [self.out_gradient, self.q_gradient, self.k_gradient, self.v_gradient];
        let pass = if gradients.iter().any(warpline_tensor::is_present) {
            let written = like_inputs(self.q_gradient, self.k_gradient, self.v_gradient);
            attention.backward(out, statistics, of_queries(self.out_gradient, value_width), written)
        } else if self.statistics.is_present() {
            attention.forward_with_statistics(out, statistics)
        } else {
            attention.forward(out)
        };
        let scores = self.score_gradient;
        Ok(if scores.is_present() { pass.score_gradient(of_queries(scores, keys)) } else { pass })
    }
}
