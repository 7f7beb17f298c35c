//! The two places where PyTorch writes out attention's scores: for shapes that its fused kernel
//! lacks, such as grouped heads, and in `nn.MultiheadAttention`'s fast path if there is a mask.
//!
//! The first lies above autograd, so the calls that are worth it take a detour through Python,
//! which costs less than the dozen operators that they replace. The dispatcher carries them there,
//! and any exception back.
//!
//! C++ returns two tensors through a hidden pointer. Only on x86-64 is that a first argument.

use super::Declined;
use super::aten::{Aten, Optional, Tensor};
use super::imports::{Import, function};
use std::ffi::c_void;
use std::sync::OnceLock;
use warpline::attention::gain::Work;

type T<'a> = &'a Tensor;
type Maybe<'a> = &'a Optional<Tensor>;
type Results = *mut c_void;

/// An operator's type, and that of the call which dispatches it to given keys.
macro_rules! operator {
    ($plain:ident, $with_keys:ident: $($argument:ty),+) => {
        type $plain = unsafe extern "C-unwind" fn(Results, $($argument),+) -> Results;
        type $with_keys = unsafe extern "C-unwind" fn(Results, u64, $($argument),+) -> Results;
    };
}
operator!(Math, MathWithKeys: T, T, T, Maybe, f64, bool, Maybe, Optional<f64>, bool);
operator!(Layer, LayerWithKeys: T, T, T, i64, i64, T, T, T, T, Maybe, bool, bool, Optional<i64>);

/// `scaled_dot_product_attention` alone calls through this, and it ignores the weights.
// SAFETY: the name spells out the type.
static MATH: Import<Math> = unsafe {
    Import::new(
        "libtorch_cpu.so",
        "_ZN2at4_ops34_scaled_dot_product_attention_math4callERKNS_6TensorES4_S4_RKSt8optionalIS2_\
         EdbS8_S5_IdEb",
    )
};
// SAFETY: as above.
static LAYER: Import<Layer> = unsafe {
    Import::new(
        "libtorch_cuda.so",
        "_ZN2at6native32native_multi_head_attention_cudaERKNS_6TensorES3_S3_llS3_S3_S3_S3_RKSt8\
         optionalIS1_EbbS4_IlE",
    )
};
static DETOUR: OnceLock<Detour> = OnceLock::new();

struct Detour {
    /// The dispatch keys under which the package's Python half waits.
    keys: u64,
    math: MathWithKeys,
    layer: LayerWithKeys,
}

pub fn divert(keys: u64) -> Result<(), String> {
    // SAFETY: the names spell out the types.
    let detour = unsafe {
        Detour {
            keys,
            math: function(
                "_ZN2at4_ops34_scaled_dot_product_attention_math10redispatchEN3c1014DispatchKeySet\
                 ERKNS_6TensorES6_S6_RKSt8optionalIS4_EdbSA_S7_IdEb",
            )?,
            layer: function(
                "_ZN2at4_ops28_native_multi_head_attention10redispatchEN3c1014DispatchKeySetERKNS_\
                 6TensorES6_S6_llS6_S6_S6_S6_RKSt8optionalIS4_EbbS7_IlE",
            )?,
        }
    };
    DETOUR.get_or_init(|| detour);
    MATH.divert(math).and_then(|()| LAYER.divert(layer))
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn math(
    results: Results,
    q: T,
    k: T,
    v: T,
    mask: Maybe,
    dropout: f64,
    is_causal: bool,
    kept: Maybe,
    scale: Optional<f64>,
    is_grouped: bool,
) -> Results {
    let aten = Aten::found();
    let weigh = || {
        let device = aten.admit(q)?;
        if aten.is_watched() {
            // Sizes may be symbols. Python can give a compiler grouped heads in a form that fuses.
            return if is_grouped { Ok(()) } else { Err(Declined::Foreign) };
        }
        let sizes = |tensor| {
            aten.device_of_floats(tensor).filter(|&its| its == device)?;
            let (heads, &[tokens, width]) = aten.sizes(tensor)?.split_last_chunk()?;
            let heads = heads.iter().map(|&size| size as f64).product();
            Some([heads, tokens as f64, width as f64])
        };
        let (Some([heads, queries, width]), Some([key_heads, keys, _]), Some([.., value_width])) =
            (sizes(q), sizes(k), sizes(v))
        else {
            return Err(Declined::Unsupported);
        };
        let work = Work {
            is_causal,
            is_masked: mask.get().is_some(),
            // Beyond generation's few queries, the detour is only worth a training call's margin.
            is_training: queries > 8.0 || [q, k, v].iter().any(|it| aten.requires_grad(it)),
            ..Work::of([heads.max(key_heads), queries, width], [key_heads, keys, value_width])
        };
        aten.weigh(work, q, device)
    };
    // SAFETY: these are its own arguments.
    unsafe {
        match detour(weigh()) {
            Some(&Detour { keys, math: with_keys, .. }) => {
                with_keys(results, keys, q, k, v, mask, dropout, is_causal, kept, scale, is_grouped)
            }
            None => {
                MATH.original()(results, q, k, v, mask, dropout, is_causal, kept, scale, is_grouped)
            }
        }
    }
}

#[allow(clippy::too_many_arguments)]
#[rustfmt::skip]
unsafe extern "C-unwind" fn layer(
    results: Results, q: T, k: T, v: T, channels: i64, heads: i64,
    in_weight: T, in_bias: T, out_weight: T, out_bias: T,
    mask: Maybe, needs_weights: bool, averages: bool, mask_type: Optional<i64>,
) -> Results {
    let aten = Aten::found();
    // With no mask, PyTorch goes on to its fused kernel.
    let masked = mask.get().filter(|mask| aten.is_defined(mask)).ok_or(Declined::Foreign);
    let verdict = masked.and_then(|mask| {
        let device = aten.admit(q)?;
        let work = layer_work(aten, q, [channels, heads], mask, mask_type.get());
        let work = work.filter(|_| q == k && k == v && !needs_weights);
        aten.weigh(work.ok_or(Declined::Unsupported)?, q, device)
    });
    // SAFETY: these are its own arguments.
    unsafe {
        match detour(verdict) {
            Some(&Detour { keys, layer: with_keys, .. }) => with_keys(
                results, keys, q, k, v, channels, heads, in_weight, in_bias, out_weight, out_bias,
                mask, needs_weights, averages, mask_type,
            ),
            None => LAYER.original()(
                results, q, k, v, channels, heads, in_weight, in_bias, out_weight, out_bias,
                mask, needs_weights, averages, mask_type,
            ),
        }
    }
}

/// A layer's attention, if its input and its mask have shapes that PyTorch's modules give it.
fn layer_work(
    aten: &Aten,
    input: T,
    [channels, heads]: [i64; 2],
    mask: T,
    mask_type: Option<&i64>,
) -> Option<Work> {
    let &[batch @ (1..), tokens @ (1..), its_channels] = aten.sizes(input)? else {
        return None;
    };
    let mask_fits = match (mask_type?, aten.sizes(mask)?) {
        (1, of_padding) => of_padding == [batch, tokens],
        (2, of_pairs) => of_pairs == [batch, heads, tokens, tokens],
        _ => false,
    };
    let fits = mask_fits && its_channels == channels && channels.checked_rem(heads) == Some(0);
    let sizes = || [batch * heads, tokens, channels / heads].map(|it| it as f64);
    fits.then(|| Work { is_masked: true, ..Work::of(sizes(), sizes()) })
}

/// The way to Python, unless the call is declined.
fn detour(verdict: Result<(), Declined>) -> Option<&'static Detour> {
    verdict.map_err(Declined::count).ok().and(DETOUR.get())
}
