//! A pass of attention on another library's memory.

use warpline::attention::{Attention, Pass, Sink, Source, Tensor};

/// Four dimensions of memory, with strides in elements.
#[derive(Clone, Copy)]
pub struct Array {
    pub address: u64,
    pub shape: [usize; 4],
    pub strides: [isize; 4],
}

/// The inputs that both passes share.
pub struct Call {
    pub is_on_gpu: bool,
    pub q: Array,
    pub k: Array,
    pub v: Array,
    /// With whether it is boolean.
    pub mask: Option<(Array, bool)>,
    pub is_causal: bool,
    pub scale: Option<f64>,
    /// The probability, and the address of the seed.
    pub dropout: Option<(f64, u64)>,
}

impl Call {
    /// # Safety
    /// Each array outlives the pass, and the results share memory with no other.
    pub unsafe fn forward<'a>(&self, out: Array, statistics: Option<Array>) -> Pass<'a> {
        // SAFETY: the caller's promise.
        unsafe {
            let (attention, out) = (self.attention(), self.written(out));
            match statistics {
                Some(statistics) => {
                    attention.forward_with_statistics(out, self.written(statistics))
                }
                None => attention.forward(out),
            }
        }
    }

    /// From the output, the statistics and the output's gradient, writes the gradients of q, k, v
    /// and perhaps the scores.
    ///
    /// # Safety
    /// As for [`Self::forward`].
    pub unsafe fn backward<'a>(
        &self,
        read: [Array; 3],
        gradients: [Array; 3],
        of_scores: Option<Array>,
    ) -> Pass<'a> {
        // SAFETY: the caller's promise.
        unsafe {
            let [out, statistics, of_out] = read.map(|array| self.read(array));
            let gradients = gradients.map(|array| self.written(array));
            let pass = self.attention().backward(out, statistics, of_out, gradients);
            of_scores.into_iter().fold(pass, |pass, array| pass.score_gradient(self.written(array)))
        }
    }

    unsafe fn attention<'a>(&self) -> Attention<'a> {
        // SAFETY: the caller's promise.
        unsafe {
            let plain = Attention::new(self.read(self.q), self.read(self.k), self.read(self.v));
            let mut attention = match self.mask {
                Some((mask, true)) => plain.boolean_mask(self.read(mask)),
                Some((mask, false)) => plain.mask(self.read(mask)),
                None => plain,
            };
            if let Some((probability, address)) = self.dropout {
                let seed = Array { address, shape: [1; 4], strides: [0; 4] };
                attention = attention.dropout(probability, self.source(seed));
            }
            let scaled = self.scale.map_or(attention, |scale| attention.scale(scale as f32));
            scaled.causal(self.is_causal)
        }
    }

    unsafe fn source<'a, T>(&self, array: Array) -> Source<'a, T> {
        // SAFETY: the caller's promise.
        if self.is_on_gpu { array.address.into() } else { unsafe { &*array.span::<T>() }.into() }
    }

    unsafe fn read<'a, T>(&self, array: Array) -> Tensor<Source<'a, T>> {
        // SAFETY: the caller's promise.
        Tensor::new(unsafe { self.source(array) }, array.shape).strides(array.strides)
    }

    unsafe fn written<'a>(&self, array: Array) -> Tensor<Sink<'a>> {
        let sink = match self.is_on_gpu {
            true => array.address.into(),
            // SAFETY: the caller's promise.
            false => unsafe { &mut *array.span::<f32>() }.into(),
        };
        Tensor::new(sink, array.shape).strides(array.strides)
    }
}

impl Array {
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Its elements in host memory, from the lowest to the highest, gaps included.
    fn span<T>(&self) -> *mut [T] {
        if self.is_empty() {
            return std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0);
        }
        let reaches = [0, 1, 2, 3].map(|axis| (self.shape[axis] as isize - 1) * self.strides[axis]);
        let first = std::ptr::with_exposed_provenance_mut::<T>(self.address as usize);
        let lowest = first.wrapping_offset(reaches.iter().map(|&reach| reach.min(0)).sum());
        let len = 1 + reaches.iter().map(|reach| reach.unsigned_abs()).sum::<usize>();
        std::ptr::slice_from_raw_parts_mut(lowest, len)
    }
}
