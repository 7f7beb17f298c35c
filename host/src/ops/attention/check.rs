//! From a caller's [`Pass`] to the kernels' problem, if its shapes and its memory are in order.

use super::pass::{Attention, Pass, Role};
use super::tensor::{Operand, Place};
use crate::error::invalid;
use crate::matrix::Overlap;
use crate::ops::PlanError;
use crate::{Options, Result};
use kernels::attention::{Dropout, Gradients, MAX_WIDTH, Mask, Problem, Shape, Tensor};
use std::ops::Range;

/// The most tokens in a sequence, and heads in a batch.
const MAX_SIZE: usize = i32::MAX as usize;

impl Attention<'_> {
    /// The sizes that q, k and v agree on.
    pub(super) fn shape(&self) -> Result<Shape> {
        let [q, k, v] = [Role::Q, Role::K, Role::V].map(|role| self.get(role).unwrap().shape);
        let unfit = |why: &str| invalid!("q is {q:?}, k is {k:?} and v is {v:?}: {why}");
        let batch = broadcast([q[0], k[0], v[0]]).ok_or_else(|| unfit("the batches differ"))?;
        let key_heads = broadcast([k[1], v[1]]).ok_or_else(|| unfit("k's heads are not v's"))?;
        let heads = if q[1] == 1 { key_heads } else { q[1] };
        if !heads.is_multiple_of(key_heads) {
            return Err(unfit("k's heads do not divide q's"));
        } else if q[3] != k[3] {
            return Err(unfit("q and k differ in width"));
        } else if k[2] != v[2] {
            return Err(unfit("k and v differ in length"));
        } else if q[3].max(v[3]) > MAX_WIDTH as usize {
            return Err(unfit(&format!("a head has at most {MAX_WIDTH} channels")));
        }
        let sizes = [batch, heads, key_heads, q[2], k[2], q[3], v[3]];
        if sizes.into_iter().chain([batch.saturating_mul(heads)]).any(|size| size > MAX_SIZE) {
            return Err(unfit("the tokens of a sequence, and all heads, must be fewer than 2³¹"));
        }
        let [batch, heads, key_heads, queries, keys, width, value_width] =
            sizes.map(|size| size as u32);
        Ok(Shape { batch, heads, key_heads, queries, keys, width, value_width })
    }
}

impl Pass<'_> {
    /// Checks all that can be known without a device, and returns the sizes.
    pub(super) fn check(&self, options: &Options<'_>) -> Result<Shape> {
        let Attention { scale, dropout, .. } = self.0;
        check_options(options)?;
        if let Some(scale) = scale.filter(|scale| !scale.is_finite()) {
            return Err(invalid!("the scale is {scale}; it must be finite"));
        } else if !(0.0..=1.0).contains(&dropout) {
            return Err(invalid!("dropout's probability is {dropout}; it must be from 0 to 1"));
        } else if self.0.get(Role::ScoreGradient).is_some() && !self.is_backward() {
            return Err(invalid!("only a backward pass writes the scores' gradient"));
        }
        let shape = self.0.shape()?;
        for (role, name, operand) in self.0.named() {
            check_shape(role, name, operand, &shape)?;
            operand.check_memory(name)?;
            if operand.is_written && !operand.is_writable(role != Role::Statistics) {
                return Err(invalid!(
                    "{name} has strides {:?}; its channels must be adjacent, and each other axis \
                     must step past all that the shorter strides reach",
                    operand.strides
                ));
            }
        }
        Ok(shape)
    }

    /// Checks that no result shares memory with another operand, as borrows otherwise ensure.
    pub(super) fn check_apart(&self, workspace: Option<(u64, u64)>) -> Result<()> {
        let mut places = Vec::with_capacity(Role::ALL.len() + 1);
        for (_, name, operand) in self.0.named().filter(|(.., operand)| !operand.is_empty()) {
            places.push((name, operand.is_written, operand.bytes()));
        }
        if let Some((address, bytes @ 1..)) = workspace {
            let bytes = bytes.min(crate::options::MOST_SCRATCH_BYTES);
            let axes = [(1, bytes), (0, 1), (0, 1), (0, 1), (0, 1)];
            places.push(("the workspace", true, (address..address.saturating_add(bytes), axes)));
        }
        for (written, _, x) in places.iter().filter(|(_, is_written, _)| *is_written) {
            for (other, _, y) in places.iter().filter(|(other, ..)| other != written) {
                Overlap::of_strides((&x.0, &x.1), (&y.0, &y.1)).rule_out(written, other, "")?;
            }
        }
        Ok(())
    }

    fn is_backward(&self) -> bool {
        self.0.get(Role::OutGradient).is_some()
    }

    /// The problem of a checked pass, at its operands' addresses.
    pub(super) fn problem(&self, shape: Shape) -> Problem {
        let Attention { scale, is_causal, dropout, .. } = self.0;
        let tensor = |role| self.0.get(role).map(Operand::tensor).unwrap_or_default();
        let is_boolean = self.0.get(Role::Mask).is_some_and(|mask| mask.memory.element == 1);
        Problem {
            shape,
            scale: scale.unwrap_or_else(|| f64::from(shape.width).sqrt().recip() as f32),
            q: tensor(Role::Q),
            k: tensor(Role::K),
            v: tensor(Role::V),
            out: tensor(Role::Out),
            statistics: tensor(Role::Statistics),
            mask: Mask {
                values: tensor(Role::Mask),
                is_boolean: is_boolean.into(),
                is_causal: is_causal.into(),
            },
            dropout: Dropout {
                seed: if dropout > 0.0 { tensor(Role::Seed).first } else { 0 },
                threshold: (dropout * 2_f64.powi(32)) as u32,
                gain: if dropout < 1.0 { (1.0 - dropout).recip() as f32 } else { 0.0 },
            },
            gradients: Gradients {
                out: tensor(Role::OutGradient),
                q: tensor(Role::QGradient),
                k: tensor(Role::KGradient),
                v: tensor(Role::VGradient),
                scores: tensor(Role::ScoreGradient),
            },
        }
    }
}

/// Whether a size is zero. Every result is then zeros, as in PyTorch.
pub(super) fn is_empty(shape: &Shape) -> bool {
    let Shape { batch, heads, queries, keys, width, value_width, .. } = *shape;
    [batch, heads, queries, keys, width, value_width].contains(&0)
}

fn broadcast<const N: usize>(sizes: [usize; N]) -> Option<usize> {
    let whole = sizes.into_iter().find(|&size| size != 1).unwrap_or(1);
    sizes.iter().all(|&size| size == 1 || size == whole).then_some(whole)
}

fn check_options(options: &Options<'_>) -> Result<()> {
    let request = options.request()?;
    if let Some(kernel) = request.kernel {
        Err(PlanError::WrongOp { kernel: kernel.name, wanted: "attention" }.into())
    } else if request.ordered || request.block.is_some() {
        Err(invalid!("attention has no ordered precision, and its blocks have a fixed size"))
    } else {
        Ok(())
    }
}

fn check_shape(role: Role, name: &str, operand: &Operand<'_>, shape: &Shape) -> Result<()> {
    let Shape { batch, heads, key_heads, queries, keys, width, value_width } = *shape;
    let wanted = match role {
        Role::Q | Role::K | Role::V | Role::Seed => return Ok(()),
        Role::Out | Role::OutGradient => [batch, heads, queries, value_width],
        Role::Statistics if !operand.is_written && operand.shape[3] == 1 => {
            [batch, heads, queries, 1]
        }
        Role::Statistics => [batch, heads, queries, 3],
        Role::QGradient => [batch, heads, queries, width],
        Role::KGradient => [batch, key_heads, keys, width],
        Role::VGradient => [batch, key_heads, keys, value_width],
        Role::Mask | Role::ScoreGradient => [batch, heads, queries, keys],
    };
    let may_broadcast = role == Role::Mask;
    let fits = |(size, wanted)| size == wanted as usize || (may_broadcast && size == 1);
    if operand.shape.into_iter().zip(wanted).all(fits) {
        return Ok(());
    }
    let must = if may_broadcast { "broadcast to" } else { "be" };
    Err(invalid!("the shape of {name} is {:?}; it must {must} {wanted:?}", operand.shape))
}

impl Operand<'_> {
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Its strides, with 0 where there is no step to take.
    pub fn steps(&self) -> [isize; 4] {
        std::array::from_fn(|axis| if self.shape[axis] > 1 { self.strides[axis] } else { 0 })
    }

    /// How many elements lie before element 0, 0, 0, 0, and from the lowest to the highest.
    /// Both saturate.
    pub fn reach(&self) -> (usize, usize) {
        if self.is_empty() {
            return (0, 0);
        }
        self.shape.into_iter().zip(self.strides).fold((0, 1), |(before, span), (size, stride)| {
            let reach = (size - 1).saturating_mul(stride.unsigned_abs());
            (before.saturating_add(if stride < 0 { reach } else { 0 }), span.saturating_add(reach))
        })
    }

    /// The addresses from its lowest element to the end of its highest, unless they overflow.
    fn extent(&self) -> Option<Range<u64>> {
        let (before, span) = self.reach();
        let bytes = |len: usize| i64::try_from(len.checked_mul(self.memory.element)?).ok();
        let start = match self.memory.place {
            Place::Address => self.memory.address.checked_add_signed(-bytes(before)?)?,
            Place::Host | Place::Device(_) => self.memory.address,
        };
        Some(start..start.checked_add_signed(bytes(span)?)?)
    }

    /// A checked operand's extent, and the size and the count of each kind of step within it.
    fn bytes(&self) -> (Range<u64>, [(u64, u64); 5]) {
        let element = self.memory.element as u64;
        let mut axes = [(1, element); 5];
        for (axis, step) in self.steps().into_iter().enumerate() {
            axes[axis + 1] = (step.unsigned_abs() as u64 * element, self.shape[axis] as u64);
        }
        (self.extent().unwrap_or_default(), axes)
    }

    fn check_memory(&self, name: &str) -> Result<()> {
        let (Self { memory, shape, strides, .. }, (_, span)) = (self, self.reach());
        let address = memory.address;
        if self.extent().is_none() {
            return Err(invalid!("{name}, {shape:?} by {strides:?}, overflows an address"));
        }
        match memory.place {
            Place::Address if self.is_empty() => Ok(()),
            Place::Address if address == 0 => Err(invalid!("{name} is a null pointer")),
            Place::Address if !address.is_multiple_of(memory.element as u64) => {
                Err(invalid!("{name} ({address:#x}) is not aligned to {} bytes", memory.element))
            }
            Place::Address => Ok(()),
            _ if memory.len == span || (self.is_window && memory.len > span) => Ok(()),
            _ => Err(invalid!("{name} holds {} values, and {shape:?} spans {span}", memory.len)),
        }
    }

    /// Whether each element has a place of its own, by the rule that [`Tensor::strides`] gives.
    ///
    /// [`Tensor::strides`]: super::Tensor::strides
    fn is_writable(&self, has_adjacent_channels: bool) -> bool {
        let mut axes: [_; 4] = std::array::from_fn(|axis| (self.strides[axis], self.shape[axis]));
        axes.sort_unstable();
        let mut reach = 1;
        let nests = |(stride, size): (isize, usize)| {
            let clears = stride >= reach;
            reach += stride * (size as isize - 1);
            clears
        };
        self.is_empty()
            || (self.steps()[3] <= 1 || !has_adjacent_channels)
                && axes.into_iter().filter(|&(_, size)| size > 1).all(nests)
    }

    /// A checked operand, as the kernels take it.
    pub fn tensor(&self) -> Tensor {
        let Some(extent) = self.extent().filter(|_| !self.is_empty()) else {
            return Tensor::default();
        };
        let element = self.memory.element;
        let mut strides = self.steps().map(|step| (step * element as isize) as i64);
        if self.is_written && self.shape[3] == 1 {
            strides[3] = element as i64;
        }
        Tensor { first: extent.start + (self.reach().0 * element) as u64, strides }
    }
}
