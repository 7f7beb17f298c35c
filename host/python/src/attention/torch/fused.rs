//! The two kernels of `aten::_scaled_dot_product_efficient_attention`, which is how PyTorch fuses
//! FP32. Compiled graphs check what they return, so ours have the same shapes and strides.
//!
//! The two libraries drop different weights, so a backward pass must go where its forward pass
//! went, even after `disable`. The forward pass says so in what it returns: see [`was_ours`].

use super::aten::{Aten, Device, Optional, Owned, Tensor};
use super::imports::Import;
use super::{Declined, count_taken, stand_in};
use crate::attention::call::{Array, Call};
use std::sync::atomic::AtomicI64;
use warpline::attention::Pass;
use warpline::attention::gain::Work;
use warpline::raw::attend_with_allocator;
use warpline::{Error, ErrorKind, Options};

/// A head's log-sum-exps are padded to a multiple of this.
const QUERY_ALIGNMENT: i64 = 32;
/// And a row of the mask's gradient to a multiple of this.
const KEY_ALIGNMENT: i64 = 16;
/// The floats by which our statistics' storage is longer than its three planes, which marks it.
const SPARE: i64 = 5;
/// An offset into its generator's sequence that PyTorch never reaches.
const SIGNATURE: i64 = i64::from_be_bytes(*b"\xffwarplin");

static SIGNED: AtomicI64 = AtomicI64::new(SIGNATURE);

/// A `std::tuple` of four tensors, which libstdc++ lays out from the last to the first.
#[repr(C)]
struct Four([Tensor; 4]);

/// A `std::array` of whether q, k, v and the mask want their gradients.
#[repr(C)]
#[derive(Clone, Copy)]
struct Wanted([bool; 4]);

type T<'a> = &'a Tensor;
type Forward =
    unsafe extern "C-unwind" fn(T, T, T, &Optional<Tensor>, bool, f64, bool, Optional<f64>) -> Four;
type Backward = unsafe extern "C-unwind" fn(
    T,
    T,
    T,
    T,
    T,
    T,
    T,
    T,
    T,
    f64,
    Wanted,
    bool,
    Optional<f64>,
) -> Four;

// SAFETY: the name spells out the type.
static FORWARD: Import<Forward> = unsafe {
    Import::new(
        "libtorch_cuda.so",
        "_ZN2at6native44_scaled_dot_product_efficient_attention_cudaERKNS_6TensorES3_S3_RKSt8\
         optionalIS1_EbdbS4_IdE",
    )
};
// SAFETY: as above.
static BACKWARD: Import<Backward> = unsafe {
    Import::new(
        "libtorch_cuda.so",
        "_ZN2at6native53_scaled_dot_product_efficient_attention_backward_cudaERKNS_6TensorES3_S3_\
         S3_S3_S3_S3_S3_S3_dSt5arrayIbLm4EEbSt8optionalIdE",
    )
};

enum Failure {
    Unsupported,
    /// These bytes could not be had.
    Lacks(i64),
    Failed(Error),
}

impl From<Failure> for Declined {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lacks(_) => Self::OutOfMemory,
            Failure::Failed(error) if error.kind() == ErrorKind::Driver => Self::Error,
            Failure::Unsupported | Failure::Failed(_) => Self::Unsupported,
        }
    }
}

pub fn divert() -> Result<(), String> {
    BACKWARD.divert(backward).and_then(|()| FORWARD.divert(forward))
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn forward(
    q: T,
    k: T,
    v: T,
    mask: &Optional<Tensor>,
    has_statistics: bool,
    dropout: f64,
    is_causal: bool,
    scale: Optional<f64>,
) -> Four {
    let aten = Aten::found();
    let take = || {
        let device = aten.admit(q)?;
        let undefined = aten.undefined();
        let tensors = [q, k, v, mask.get().unwrap_or(&undefined)];
        let job = Job::new(aten, device, tensors, is_causal, &scale)?;
        aten.weigh(job.work(has_statistics), q, device)?;
        Ok(job.forward(has_statistics, dropout)?)
    };
    take().unwrap_or_else(|declined: Declined| {
        declined.count();
        // SAFETY: these are its own arguments.
        unsafe { FORWARD.original()(q, k, v, mask, has_statistics, dropout, is_causal, scale) }
    })
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn backward(
    of_out: T,
    q: T,
    k: T,
    v: T,
    mask: T,
    out: T,
    sums: T,
    seed: T,
    offset: T,
    dropout: f64,
    wanted: Wanted,
    is_causal: bool,
    scale: Optional<f64>,
) -> Four {
    let aten = Aten::found();
    let device = aten.device_of_floats(q).filter(|_| aten.is_defined(of_out));
    let Some(device) = device.filter(|_| was_ours(aten, sums, offset) == Some(true)) else {
        // SAFETY: these are its own arguments.
        return unsafe {
            BACKWARD.original()(
                of_out, q, k, v, mask, out, sums, seed, offset, dropout, wanted, is_causal, scale,
            )
        };
    };
    let job = Job::new(aten, device, [q, k, v, mask], is_causal, &scale);
    let failure = match job.and_then(|job| job.backward([out, sums, of_out], dropout, seed, wanted))
    {
        Ok(gradients) => return gradients,
        Err(Failure::Unsupported) => "its arguments are not those of its forward pass".to_owned(),
        Err(Failure::Failed(error)) => error.to_string(),
        Err(Failure::Lacks(bytes)) => {
            aten.throw_for_lack_of(bytes, device);
            format!("CUDA out of memory. Tried to allocate {bytes} bytes")
        }
    };
    aten.throw(&format!("Warpline's backward pass of attention failed: {failure}"))
}

/// PyTorch returns its generator's offset on the CPU, and there ours is [`SIGNATURE`], which
/// survives offloading. In a captured graph it lies on the GPU. There the statistics' storage tells,
/// and with dropout, where a mistake would do harm, ours is also a float.
fn was_ours(aten: &Aten, sums: T, offset: T) -> Option<bool> {
    if !aten.is_defined(offset) || aten.device(offset)?.0 != aten.cpu {
        let is_float = aten.is_defined(offset) && aten.device_of_floats(offset).is_some();
        return Some(is_float || plane(aten, sums).is_some());
    }
    let value = aten.address(offset).filter(|_| aten.storage_bytes(offset) >= Some(8))?;
    // SAFETY: it lies in the host's memory, and has those bytes.
    Some(
        unsafe { std::ptr::with_exposed_provenance::<i64>(value as usize).read_unaligned() }
            == SIGNATURE,
    )
}

/// The floats from one of a query's statistics to the next, in the storage behind the log-sum-exps.
/// There are no others if those were copied, or merged with another call's.
fn plane(aten: &Aten, sums: T) -> Option<i64> {
    aten.device_of_floats(sums)?;
    let plane = aten.sizes(sums)?.iter().product();
    (aten.storage_bytes(sums)? == (3 * plane + SPARE) * size_of::<f32>() as i64).then_some(plane)
}

/// A call whose shapes agree.
struct Job<'a> {
    aten: &'a Aten,
    device: Device,
    call: Call,
}

impl<'a> Job<'a> {
    fn new(
        aten: &'a Aten,
        device: Device,
        [q, k, v, mask]: [T; 4],
        is_causal: bool,
        scale: &Optional<f64>,
    ) -> Result<Self, Failure> {
        let array = |tensor| aten.array(tensor, 4, device).ok_or(Failure::Unsupported);
        let (q, k, v) = (array(q)?, array(k)?, array(v)?);
        let mask = aten.is_defined(mask).then(|| array(mask)).transpose()?;
        let ([batch, heads, queries, _], [_, key_heads, keys, _]) = (q.shape, k.shape);
        let agree = [k, v].iter().all(|of| of.shape[..3] == [batch, key_heads, keys])
            && heads >= key_heads
            && mask.is_none_or(|mask| mask.shape == [batch, heads, queries, keys]);
        if !agree || [q, k, v].iter().any(Array::is_empty) {
            return Err(Failure::Unsupported);
        }
        let (mask, scale) = (mask.map(|mask| (mask, false)), scale.get().copied());
        let is_on_gpu = device.0 == aten.cuda;
        let call = Call { is_on_gpu, q, k, v, mask, is_causal, scale, dropout: None };
        Ok(Self { aten, device, call })
    }

    fn work(&self, is_training: bool) -> Work {
        let Call { q, v, mask, is_causal, .. } = self.call;
        let [q, v] = [q.shape, v.shape].map(|[batch, heads, tokens, width]| {
            [batch * heads, tokens, width].map(|size| size as f64)
        });
        Work { is_causal, is_masked: mask.is_some(), is_training, is_fused: true, ..Work::of(q, v) }
    }

    /// The output, the log-sum-exps, the seed and the offset.
    fn forward(mut self, has_statistics: bool, dropout: f64) -> Result<Four, Failure> {
        let (aten, [batch, heads, queries, _]) = (self.aten, self.call.q.shape);
        let (out, out_array) = self.tokens_first([batch, heads, queries, self.call.v.shape[3]])?;

        let [batch, heads] = [batch, heads].map(|size| size as i64);
        let padded = if has_statistics { padded(queries, QUERY_ALIGNMENT) } else { 0 };
        let row = padded.max(1);
        let layout = [[batch, heads, padded], [heads * row, row, 1]];
        let sums = if has_statistics {
            let planes = self.floats([[3 * batch * heads * padded + SPARE], [1]])?;
            aten.view(&planes, layout).ok_or(Failure::Unsupported)?
        } else {
            self.floats(layout)?
        };
        let statistics = has_statistics.then(|| self.statistics(&sums)).transpose()?;

        let is_capturing = self.call.is_on_gpu && {
            // SAFETY: the stream is PyTorch's.
            let asked = unsafe { aten.is_capturing(self.stream()?) };
            asked.ok_or(Failure::Unsupported)?
        };
        let unused = || match is_capturing {
            true if dropout != 0.0 => aten.empty([[]; 2], aten.float32, self.device),
            true => aten.empty([[]; 2], aten.int64, self.device),
            false => aten.scalar(&SIGNED),
        };
        let seed = if dropout == 0.0 { unused() } else { aten.random(self.device) };
        let (seed, offset) = seed.zip(unused()).ok_or(Failure::Lacks(8))?;
        self.set_dropout(dropout, &seed)?;
        // SAFETY: PyTorch keeps the inputs for its stream, and the results are new.
        self.run(unsafe { self.call.forward(out_array, statistics) })?;
        Ok(Four([offset, seed, sums, out].map(Owned::release)))
    }

    /// The gradients of q, k, v and the mask.
    fn backward(
        mut self,
        [out, sums, of_out]: [T; 3],
        dropout: f64,
        seed: T,
        Wanted([.., wants_mask]): Wanted,
    ) -> Result<Four, Failure> {
        self.set_dropout(dropout, seed)?;
        let read = [self.array(out)?, self.statistics(sums)?, self.array(of_out)?];
        let Call { q, k, v, mask, .. } = self.call;
        let [q, k, v] = [q, k, v].map(|of| self.tokens_first(of.shape));
        let [(of_q, q), (of_k, k), (of_v, v)] = [q?, k?, v?];
        let of_mask = mask.filter(|_| wants_mask).map(|(Array { shape, .. }, _)| {
            let (sizes @ [batch, heads, queries, _], row) =
                (shape.map(|size| size as i64), padded(shape[3], KEY_ALIGNMENT));
            let strides = [heads * queries * row, queries * row, row, 1];
            let whole = self.floats([[batch, heads, queries, row], strides])?;
            self.aten.view(&whole, [sizes, strides]).ok_or(Failure::Unsupported)
        });
        let of_mask = of_mask.transpose()?;
        let of_scores = of_mask.as_ref().map(|gradient| self.array(gradient)).transpose()?;
        // SAFETY: as for a forward pass.
        self.run(unsafe { self.call.backward(read, [q, k, v], of_scores) })?;
        let of_mask = of_mask.map_or_else(|| self.aten.undefined(), Owned::release);
        Ok(Four([of_mask, of_v.release(), of_k.release(), of_q.release()]))
    }

    fn set_dropout(&mut self, probability: f64, seed: T) -> Result<(), Failure> {
        if probability != 0.0 {
            let is_here = self.aten.device(seed) == Some(self.device);
            let seed = self.aten.address(seed).filter(|_| is_here).ok_or(Failure::Unsupported)?;
            self.call.dropout = Some((probability, seed));
        }
        Ok(())
    }

    fn statistics(&self, sums: T) -> Result<Array, Failure> {
        let queries = self.call.q.shape[2];
        let array = self.aten.array(sums, 3, self.device).filter(|it| it.shape[2] >= queries);
        let mut array = array.ok_or(Failure::Unsupported)?;
        array.shape[2] = queries;
        if let Some(apart) = plane(self.aten, sums) {
            (array.shape[3], array.strides[3]) = (3, apart as isize);
        }
        Ok(array)
    }

    fn array(&self, tensor: T) -> Result<Array, Failure> {
        self.aten.array(tensor, 4, self.device).ok_or(Failure::Unsupported)
    }

    /// A new tensor that lies as `[batch, tokens, heads, channels]`.
    fn tokens_first(&self, shape: [usize; 4]) -> Result<(Owned<'a>, Array), Failure> {
        let sizes @ [_, heads, tokens, width] = shape.map(|size| size as i64);
        let tensor = self.floats([sizes, [tokens * heads * width, width, heads * width, 1]])?;
        self.array(&tensor).map(|array| (tensor, array))
    }

    fn floats<const N: usize>(&self, layout: [[i64; N]; 2]) -> Result<Owned<'a>, Failure> {
        let bytes = || layout[0].iter().product::<i64>() * size_of::<f32>() as i64;
        self.aten
            .empty(layout, self.aten.float32, self.device)
            .ok_or_else(|| Failure::Lacks(bytes()))
    }

    fn stream(&self) -> Result<*mut std::ffi::c_void, Failure> {
        self.aten.current_stream(self.device).ok_or(Failure::Unsupported)
    }

    fn run(&self, pass: Pass<'_>) -> Result<(), Failure> {
        // Once it is dropped, only later work on this stream reuses it.
        let mut scratch = None;
        let lend = |bytes: u64| {
            scratch = self.aten.empty([[bytes as i64], [1]], self.aten.uint8, self.device);
            self.aten.address(scratch.as_deref()?)
        };
        let report = match stand_in() {
            Some(device) => device.attend(pass, &Options::new()),
            // SAFETY: the stream is PyTorch's, and has the operands until the work is done.
            None => unsafe { attend_with_allocator(&pass, self.stream()?, lend) },
        };
        report.map(|report| count_taken(report.kernel)).map_err(|error| match error {
            Error::OutOfMemory { requested, .. } => Failure::Lacks(requested as i64),
            error => Failure::Failed(error),
        })
    }
}

fn padded(size: usize, alignment: i64) -> i64 {
    size.next_multiple_of(alignment as usize) as i64
}
