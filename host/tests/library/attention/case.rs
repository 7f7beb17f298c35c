//! One problem of attention, and its results on a device.

use crate::hard_inputs::Random;
use itertools::iproduct;
use warpline::attention::{Attention, Pass, Tensor};
use warpline::{Device, Options};

pub const SEED: u64 = 0x1234_5678_9abc_def0;

/// Four dimensions, in row-major order.
#[derive(Clone, Debug)]
pub struct Values {
    pub shape: [usize; 4],
    pub data: Vec<f32>,
}

impl Values {
    pub fn from_fn(shape: [usize; 4], value: impl FnMut([usize; 4]) -> f32) -> Self {
        Self { shape, data: indices(shape).map(value).collect() }
    }

    /// An axis of 1 is broadcast.
    pub fn get(&self, index: [usize; 4]) -> f32 {
        let step = |at, (index, size)| at * size + if size == 1 { 0 } else { index };
        self.data[index.into_iter().zip(self.shape).fold(0, step)]
    }

    pub fn update(&mut self, mut new: impl FnMut([usize; 4], f32) -> f32) {
        indices(self.shape).zip(&mut self.data).for_each(|(at, value)| *value = new(at, *value));
    }

    /// The bits of the elements that `keep` picks, with −0 as 0.
    pub fn bits(&self, keep: impl Fn([usize; 4]) -> bool) -> Vec<u32> {
        indices(self.shape)
            .filter(|&at| keep(at))
            .map(|at| (self.get(at) + 0.0).to_bits())
            .collect()
    }
}

pub fn indices([a, b, c, d]: [usize; 4]) -> impl Iterator<Item = [usize; 4]> {
    iproduct!(0..a, 0..b, 0..c, 0..d).map(Into::into)
}

/// How the tensors lie in memory. Results are as near to it as they may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    RowMajor,
    /// `[batch, tokens, heads, channels]`.
    TokensFirst,
    /// `[batch, heads, channels, tokens]`.
    Transposed,
    /// Every stride negative.
    Reversed,
    /// From an odd address, with a gap after each token.
    Misaligned,
}

/// A tensor as it lies, with NaN in its gaps.
struct Laid {
    shape: [usize; 4],
    strides: [isize; 4],
    /// Of the lowest element, and of element 0, 0, 0, 0.
    starts: [usize; 2],
    data: Vec<f32>,
}

impl Laid {
    fn blank(shape: [usize; 4], layout: Layout) -> Self {
        let order = match layout {
            Layout::TokensFirst => [3, 1, 2, 0],
            Layout::Transposed => [2, 3, 1, 0],
            _ => [3, 2, 1, 0],
        };
        let (gap, mut strides, mut len) = (usize::from(layout == Layout::Misaligned), [0; 4], 1);
        for axis in order {
            strides[axis] = if layout == Layout::Reversed { -(len as isize) } else { len as isize };
            len *= shape[axis] + if axis == 3 { gap } else { 0 };
        }
        let first = if layout == Layout::Reversed { len.saturating_sub(1) } else { gap };
        Self { shape, strides, starts: [gap, first], data: vec![f32::NAN; gap + len] }
    }

    fn of(values: &Values, layout: Layout) -> Self {
        let mut laid = Self::blank(values.shape, layout);
        for (index, &value) in indices(values.shape).zip(&values.data) {
            let at = laid.position(index);
            laid.data[at] = value;
        }
        laid
    }

    fn position(&self, index: [usize; 4]) -> usize {
        let steps = index.into_iter().zip(self.strides).map(|(index, by)| index as isize * by);
        self.starts[1].strict_add_signed(steps.sum())
    }

    fn over<'a, T>(&self, data: &'a [T]) -> Tensor<&'a [T]> {
        Tensor::new(&data[self.starts[0]..], self.shape).strides(self.strides)
    }

    fn read(&self) -> Tensor<&[f32]> {
        self.over(&self.data)
    }

    fn written(&mut self) -> Tensor<&mut [f32]> {
        Tensor::new(&mut self.data[self.starts[0]..], self.shape).strides(self.strides)
    }

    fn into_values(mut self) -> Values {
        let values = Values::from_fn(self.shape, |index| {
            let at = self.position(index);
            std::mem::replace(&mut self.data[at], f32::NAN)
        });
        assert!(self.data.iter().all(|value| value.is_nan()), "a gap was written");
        values
    }
}

#[derive(Clone)]
pub struct Case {
    pub q: Values,
    pub k: Values,
    pub v: Values,
    pub out_gradient: Values,
    /// Floats to add.
    pub mask: Option<Values>,
    /// The mask is passed as whether each float is 0.
    pub is_boolean: bool,
    pub is_causal: bool,
    pub scale: Option<f32>,
    pub dropout: f64,
    pub has_score_gradient: bool,
    /// It has a forward pass alone, which writes no statistics.
    pub is_inference: bool,
    /// Whether any row may take the slow route.
    pub may_be_repaired: bool,
    pub layout: Layout,
}

/// The output, then the gradients of q, k, v and perhaps the scores.
pub type Results = Vec<Values>;
pub const NAMES: [&str; 5] = ["out", "dq", "dk", "dv", "ds"];

impl Case {
    /// Normal values, for batch, heads and key heads; queries and keys; and the two widths.
    pub fn new(
        [batch, heads, key_heads]: [usize; 3],
        [queries, keys]: [usize; 2],
        [width, value_width]: [usize; 2],
    ) -> Self {
        let mut random = Random((queries * 1000 + keys + width) as u64);
        let mut normal = |shape| Values::from_fn(shape, |_| random.normal());
        Self {
            q: normal([batch, heads, queries, width]),
            k: normal([batch, key_heads, keys, width]),
            v: normal([batch, key_heads, keys, value_width]),
            out_gradient: normal([batch, heads, queries, value_width]),
            mask: None,
            is_boolean: false,
            is_causal: false,
            scale: None,
            dropout: 0.0,
            has_score_gradient: false,
            is_inference: false,
            may_be_repaired: true,
            layout: Layout::RowMajor,
        }
    }

    /// Batch, heads, queries and keys.
    pub fn pairs(&self) -> [usize; 4] {
        let [batch, heads, queries, _] = self.out_gradient.shape;
        [batch, heads, queries, self.k.shape[2]]
    }

    /// The shapes of the [`Results`].
    pub fn shapes(&self) -> Vec<[usize; 4]> {
        let ([batch, heads, queries, keys], [_, key_heads, _, width]) =
            (self.pairs(), self.k.shape);
        let [of_k, of_v] = [width, self.v.shape[3]].map(|width| [batch, key_heads, keys, width]);
        let shapes = [self.out_gradient.shape, [batch, heads, queries, width], of_k, of_v];
        shapes.into_iter().chain(self.has_score_gradient.then(|| self.pairs())).collect()
    }

    /// Adds `hidden` to the scores that `hides` picks, by a mask of this shape.
    pub fn hiding(
        self,
        shape: [usize; 4],
        hidden: f32,
        mut hides: impl FnMut([usize; 4]) -> bool,
    ) -> Self {
        let mask = Values::from_fn(shape, |index| if hides(index) { hidden } else { 0.0 });
        Self { mask: Some(mask), ..self }
    }

    pub fn run(&self, device: &Device) -> Results {
        self.run_with(device, |statistics| statistics)
    }

    /// The backward pass gets what `keep` makes of the statistics.
    pub fn run_with(&self, device: &Device, keep: impl Fn(Values) -> Values) -> Results {
        let [q, k, v, out_gradient] =
            [&self.q, &self.k, &self.v, &self.out_gradient].map(|of| Laid::of(of, self.layout));
        let mask = self.mask.as_ref().map(|mask| Laid::of(mask, self.layout));
        let bytes: Vec<u8> =
            mask.iter().flat_map(|mask| &mask.data).map(|&added| (added == 0.0).into()).collect();
        let plain = Attention::new(q.read(), k.read(), v.read()).causal(self.is_causal);
        let masked = match &mask {
            Some(mask) if self.is_boolean => plain.boolean_mask(mask.over(&bytes)),
            Some(mask) => plain.mask(mask.read()),
            None => plain,
        };
        let scaled = self.scale.map_or(masked, |scale| masked.scale(scale));
        let attention = scaled.dropout(self.dropout, &[SEED]);

        let of_results = match self.layout {
            Layout::Transposed | Layout::Reversed => Layout::RowMajor,
            layout => layout,
        };
        let mut results: Vec<_> =
            self.shapes().into_iter().map(|shape| Laid::blank(shape, of_results)).collect();
        let [out, of_q, of_k, of_v, of_scores @ ..] = &mut results[..] else { unreachable!() };
        let attend = |pass: Pass<'_>| {
            let report = device.attend(pass, &Options::new().check_fallback(true)).unwrap();
            assert!(self.may_be_repaired || report.fell_back != Some(true), "rows were repaired");
        };
        if self.is_inference {
            attend(attention.forward(out.written()));
            return vec![results.remove(0).into_values()];
        }
        let [batch, heads, queries, _] = self.pairs();
        let mut statistics = Laid::blank([batch, heads, queries, 3], Layout::Transposed);
        let forward = attention.forward_with_statistics(out.written(), statistics.written());
        attend(forward);

        let statistics = Laid::of(&keep(statistics.into_values()), self.layout);
        let gradients = [of_q, of_k, of_v].map(Laid::written);
        let backward =
            attention.backward(out.read(), statistics.read(), out_gradient.read(), gradients);
        let backward =
            of_scores.iter_mut().fold(backward, |pass, of| pass.score_gradient(of.written()));
        attend(backward);
        results.into_iter().map(Laid::into_values).collect()
    }
}
