//! What a caller asks for: attention's inputs, and a pass through them.

use super::tensor::{Operand, Sink, Source, Tensor};

/// The inputs of `dropout(softmax(scale · q·kᵀ + mask)) · v`, by PyTorch's rules.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Attention<'a> {
    /// By [`Role`].
    pub(super) operands: [Option<Operand<'a>>; Role::ALL.len()],
    pub(super) scale: Option<f32>,
    pub(super) is_causal: bool,
    pub(super) dropout: f64,
}

/// An [`Attention`] with the results to write, for [`Device::attend`](crate::Device::attend) or
/// [`raw::attend`](crate::raw::attend).
#[derive(Debug)]
#[must_use]
pub struct Pass<'a>(pub(super) Attention<'a>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Q,
    K,
    V,
    Mask,
    Seed,
    Out,
    Statistics,
    OutGradient,
    QGradient,
    KGradient,
    VGradient,
    ScoreGradient,
}

impl Role {
    /// Each, with what a message calls it.
    pub const ALL: [(Self, &str); 12] = [
        (Self::Q, "q"),
        (Self::K, "k"),
        (Self::V, "v"),
        (Self::Mask, "the mask"),
        (Self::Seed, "the seed"),
        (Self::Out, "out"),
        (Self::Statistics, "the statistics"),
        (Self::OutGradient, "out's gradient"),
        (Self::QGradient, "q's gradient"),
        (Self::KGradient, "k's gradient"),
        (Self::VGradient, "v's gradient"),
        (Self::ScoreGradient, "the scores' gradient"),
    ];
}

impl<'a> Attention<'a> {
    /// `q` is `[batch, heads, queries, width]`, `k` is `[batch, key heads, keys, width]` and `v` is
    /// `[batch, key heads, keys, value width]`. Each width is at most 256.
    ///
    /// Each key head serves a run of `heads / key heads` heads. A batch or heads of 1 is broadcast.
    pub fn new(
        q: Tensor<impl Into<Source<'a>>>,
        k: Tensor<impl Into<Source<'a>>>,
        v: Tensor<impl Into<Source<'a>>>,
    ) -> Self {
        let blank = Self { operands: [None; _], scale: None, is_causal: false, dropout: 0.0 };
        blank.with(Role::Q, q.read()).with(Role::K, k.read()).with(Role::V, v.read())
    }

    /// Multiplies q·kᵀ by this, in place of 1/√width.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Has query `i` see only keys 0 to `i`, whatever the two lengths.
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Adds these floats, which broadcast to `[batch, heads, queries, keys]`, to the scores.
    /// −∞ hides a key, and a query that sees none gives zeros.
    pub fn mask(self, mask: Tensor<impl Into<Source<'a>>>) -> Self {
        self.with(Role::Mask, mask.read())
    }

    /// In place of a [`mask`](Self::mask) of floats, hides the keys whose byte is zero.
    pub fn boolean_mask(self, mask: Tensor<impl Into<Source<'a, u8>>>) -> Self {
        self.with(Role::Mask, mask.read())
    }

    /// Drops each weight with this probability, and scales up the rest. `seed` holds one value,
    /// which drops the same weights on every device and in both passes.
    pub fn dropout(self, probability: f64, seed: impl Into<Source<'a, u64>>) -> Self {
        Self { dropout: probability, ..self.with(Role::Seed, Tensor::new(seed, [1; 4]).read()) }
    }

    /// The pass that writes `out`: `[batch, heads, queries, value width]`.
    pub fn forward(self, out: Tensor<impl Into<Sink<'a>>>) -> Pass<'a> {
        Pass(self.with(Role::Out, out.written()))
    }

    /// As [`forward`](Self::forward), and writes what a backward pass needs:
    /// `[batch, heads, queries, 3]`, whose channels need not be adjacent. They are the log-sum-exp
    /// of the query's scores, the greatest score, and the sum of exp(score − greatest).
    pub fn forward_with_statistics(
        self,
        out: Tensor<impl Into<Sink<'a>>>,
        statistics: Tensor<impl Into<Sink<'a>>>,
    ) -> Pass<'a> {
        self.with(Role::Statistics, statistics.written()).forward(out)
    }

    /// The pass that writes the gradients of q, k and v, in their shapes after broadcasting, from
    /// what the forward pass wrote. The statistics may be the log-sum-exps alone.
    pub fn backward(
        self,
        out: Tensor<impl Into<Source<'a>>>,
        statistics: Tensor<impl Into<Source<'a>>>,
        out_gradient: Tensor<impl Into<Source<'a>>>,
        [q, k, v]: [Tensor<impl Into<Sink<'a>>>; 3],
    ) -> Pass<'a> {
        let read = self.with(Role::Out, out.read()).with(Role::Statistics, statistics.read());
        let read = read.with(Role::OutGradient, out_gradient.read());
        let written = read.with(Role::QGradient, q.written()).with(Role::KGradient, k.written());
        Pass(written.with(Role::VGradient, v.written()))
    }

    pub(super) fn get(&self, role: Role) -> Option<&Operand<'a>> {
        self.operands[role as usize].as_ref()
    }

    /// Each operand that is present, with its role and its name.
    pub(super) fn named(&self) -> impl Iterator<Item = (Role, &'static str, &Operand<'a>)> {
        Role::ALL.into_iter().filter_map(|(role, name)| Some((role, name, self.get(role)?)))
    }

    fn with(mut self, role: Role, operand: Operand<'a>) -> Self {
        self.operands[role as usize] = Some(operand);
        self
    }
}

impl<'a> Pass<'a> {
    /// Has a backward pass also write `[batch, heads, queries, keys]`. A mask's gradient is its sum
    /// over the axes along which the mask is broadcast.
    pub fn score_gradient(self, gradient: Tensor<impl Into<Sink<'a>>>) -> Self {
        Self(self.0.with(Role::ScoreGradient, gradient.written()))
    }
}
