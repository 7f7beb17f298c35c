//! The data that is multiplied: uniform noise, and the kinds that the library's tests use.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../host/tests/library/hard_inputs.rs"]
mod hard_inputs;
#[path = "../../host/tests/library/real_inputs.rs"]
mod real_inputs;

use std::cell::{Ref, RefCell};

use rayon::prelude::*;

use hard_inputs::Generator;
pub use hard_inputs::{EVERYDAY_INPUTS, HARD_INPUTS, Random, changed, positive};
pub use real_inputs::*;

/// Inputs, by name.
pub type List = &'static [(&'static str, Generator)];

/// The latest list's operands. They are made all at once, on every core: one after another, they
/// would take longer than their timing.
#[derive(Default)]
pub struct Made(RefCell<(Option<Order>, Vec<Operands>)>);

/// A list's names, and the sizes that it was made at.
type Order = (Vec<&'static str>, [usize; 3]);
type Operands = (Vec<f32>, Vec<f32>);

#[derive(Clone, Copy)]
pub enum Operand {
    A,
    B,
}

#[derive(Clone, Copy)]
pub enum Input {
    /// Uniform in ±1.
    Uniform,
    /// The same, but the middle A of a batch is all Inf.
    OneBadMatrix,
    /// This one of a list.
    Listed(List, usize),
}

impl PartialEq for Input {
    fn eq(&self, other: &Self) -> bool {
        let name = |input: &Self| match *input {
            Self::Uniform => None,
            Self::OneBadMatrix => Some("one bad matrix"),
            Self::Listed(list, index) => Some(list[index].0),
        };
        name(self) == name(other)
    }
}

impl Made {
    pub fn of(&self, list: List, sizes @ [m, n, k]: [usize; 3]) -> Ref<'_, [Operands]> {
        let order = Some((list.iter().map(|(name, _)| *name).collect(), sizes));
        if self.0.borrow().0 != order {
            self.0
                .replace((order, list.par_iter().map(|(_, generate)| generate(m, n, k)).collect()));
        }
        Ref::map(self.0.borrow(), |(_, operands)| &operands[..])
    }
}

/// `len` values uniform in ±1.
pub fn uniform(len: usize, operand: Operand) -> Vec<f32> {
    let mut values = vec![0.0; len];
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(chunk, values)| {
        let mut random = Random(2 * chunk as u64 + operand as u64);
        values.fill_with(|| random.signed());
    });
    values
}
