//! Each thread's recent choices of kernel. Choosing takes as long as ten launches, and programs
//! repeat their shapes.

use super::Plan;
use crate::launch::Hardware;
use crate::ops::matmul::{Gemm, Operand};
use crate::ops::{PlanError, Request, Rung};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// Enough for a model whose sequences have any of a thousand lengths.
const REMEMBERED: usize = 8192;
/// No kernel gains from a coarser alignment than this.
const ALIGNMENT: u64 = 256;

thread_local! {
    static RECENT: RefCell<BTreeMap<Question, Plan>> = const { RefCell::new(BTreeMap::new()) };
}

/// All that a choice can depend on.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    sizes: [u64; 4],
    scalars: [u32; 2],
    operands: [(u64, u64, bool, u64); 3],
    has_bias: bool,
    request: (Option<*const Rung>, bool, Option<[u32; 2]>, u64, u8),
    hardware: ((u32, u32), u32, &'static str),
}

/// As [`super::choose`].
pub(crate) fn choose(
    gemm: &Gemm,
    request: &Request,
    hardware: &Hardware,
) -> Result<Plan, PlanError> {
    // Taken apart in full, so that a new field cannot be forgotten here.
    let Gemm { m, n, k, batch, alpha, beta, a, b, c, bias } = *gemm;
    let Request { kernel, ordered, block, scratch_limit, micros_a_launch } = *request;
    let Hardware { capability, multiprocessors, card } = *hardware;
    let layout = |Operand { address, stride, transposed, batch_stride }| {
        (address % ALIGNMENT, stride, transposed, batch_stride)
    };
    let question = Question {
        sizes: [m, n, k, batch],
        has_bias: bias.is_some(),
        scalars: [alpha, beta].map(f32::to_bits),
        operands: [a, b, c].map(layout),
        request: (kernel.map(std::ptr::from_ref), ordered, block, scratch_limit, micros_a_launch),
        hardware: (capability, multiprocessors, card.name),
    };
    let answer = |recent: &RefCell<BTreeMap<Question, Plan>>| {
        let mut recent = recent.borrow_mut();
        if let Some(choice) = recent.get(&question) {
            return Ok(choice.moved_to(gemm));
        }
        let choice = super::choose(gemm, request, hardware)?;
        if recent.len() == REMEMBERED {
            recent.clear();
        }
        recent.insert(question, choice.clone());
        Ok(choice)
    };
    // A thread that is being torn down has lost its memory.
    RECENT.try_with(answer).unwrap_or_else(|_| super::choose(gemm, request, hardware))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Plan as _;

    #[test]
    fn a_remembered_choice_launches_what_a_fresh_one_would() {
        let described = |choice: Result<Plan, _>| format!("{:?}", choice.map(|c| c.launches(0)));
        let kernels =
            [None, crate::ops::catalog::named("naive"), crate::ops::catalog::named("split-f16")];
        for base in [1 << 32, 5 << 32] {
            for (side, kernel, transposed, beta) in
                itertools::iproduct!([64, 2000], kernels, [false, true], [0.0, 2.0])
            {
                let mut gemm = Gemm { beta, ..Gemm::dense([side; 3], [base, 2 * base, 3 * base]) };
                gemm.c.transposed = transposed;
                let request = Request { kernel, ..Request::default() };
                let both = [choose, crate::ops::matmul::chooser::choose]
                    .map(|f| f(&gemm, &request, &Hardware::H100));
                let [remembered, fresh] = both.map(described);
                assert_eq!(remembered, fresh);
            }
        }
    }
}
