//! Attention on a device, or on a caller's stream.

use super::check::is_empty;
use super::cpu;
use super::pass::{Attention, Pass, Role};
use super::tensor::{Memory, Operand, Place, Tensor};
use crate::array::host_zeros;
use crate::device::execute::{Executor, WithAllocator};
use crate::device::{Backend, gpu};
use crate::error::invalid;
use crate::launch::FLOAT;
use crate::ops::Problem;
use crate::ops::matmul::{self, Gemm};
use crate::{Device, DeviceArray, Options, Report, Result};
use kernels::attention::Shape;
use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};

impl Device {
    /// Attention's output in host memory, row-major: `[batch, heads, queries, value width]`.
    pub fn attention(&self, attention: Attention<'_>) -> Result<Vec<f32>> {
        let Shape { batch, heads, queries, value_width, .. } = attention.shape()?;
        let shape = [batch, heads, queries, value_width].map(|size| size as usize);
        let mut out = host_zeros(shape.into_iter().fold(1, usize::saturating_mul))?;
        self.attend(attention.forward(Tensor::new(&mut out, shape)), &Options::new()).map(|_| out)
    }

    /// Runs a pass of attention. On device arrays alone it is queued. Host slices are copied whole
    /// to the device, and the call waits for those that it writes.
    pub fn attend(&self, mut pass: Pass<'_>, options: &Options<'_>) -> Result<Report> {
        let shape = pass.check(options)?;
        for (_, name, operand) in pass.0.named() {
            match operand.memory.place {
                Place::Host => {}
                Place::Device(owner) => self.check_is_owner(name, owner)?,
                Place::Address => return Err(invalid!("{name} is an address; use `raw::attend`")),
            }
        }
        if let Backend::Cpu = self.backend() {
            // SAFETY: each operand is borrowed, a result mutably, and lies inside its memory.
            unsafe {
                if is_empty(&shape) {
                    pass.results().for_each(|result| cpu::clear(&result.tensor(), result.shape));
                } else {
                    cpu::attend(&pass.problem(shape), options)?;
                }
            }
            return Ok(Report::of("attention-cpu", options));
        }
        let mut copies = Vec::new();
        for (operand, (_, name)) in pass.0.operands.iter_mut().zip(Role::ALL) {
            if let Some(operand @ Operand { memory: Memory { place: Place::Host, .. }, .. }) =
                operand
            {
                copies.push(self.stand_in_for(name, operand)?);
            }
        }
        let report = self.with_executor(|on| pass.run(shape, on, options))?;
        for (copy, result) in &copies {
            // SAFETY: the pass borrows a result mutably.
            result.map_or(Ok(()), |result| copy.copy_to_host(unsafe { &mut *result }))?;
        }
        Ok(report)
    }

    /// Points a host operand at a copy on this device. Returns the copy, and a result's own bytes.
    fn stand_in_for(
        &self,
        name: &str,
        operand: &mut Operand<'_>,
    ) -> Result<(DeviceArray<u8>, Option<*mut [u8]>)> {
        let (Memory { address, element, .. }, (_, span)) = (operand.memory, operand.reach());
        let start = with_exposed_provenance_mut(address as usize);
        let bytes = slice_from_raw_parts_mut(start, span * element);
        let mut copy = self.alloc_labelled(name, bytes.len())?;
        // A result's gaps must come back as they were.
        if !operand.is_written || (span > 0 && span > operand.shape.iter().product()) {
            // SAFETY: the operand borrows these bytes.
            copy.copy_from_host(unsafe { &*bytes })?;
        }
        operand.memory.address = copy.address();
        Ok((copy, operand.is_written.then_some(bytes)))
    }
}

/// Queues a pass of attention, whose tensors' data are device addresses. A result may share no
/// element with another operand.
///
/// # Safety
/// `stream` is null or a live `CUstream`. Each tensor lies in memory which the stream's GPU can
/// reach, and which nothing else writes or frees until the work is done.
pub unsafe fn attend(pass: Pass<'_>, stream: *mut c_void, options: &Options<'_>) -> Result<Report> {
    let (shape, addresses) = pass.check_borrowed(options)?;
    if pass.results().next().is_none() {
        return Ok(Report::of("none", options));
    }
    // SAFETY: the caller's promise.
    unsafe { gpu::on_stream(stream, &addresses, |on| pass.run(shape, on, options)) }
}

/// The bytes of scratch that [`attend`] wants for the same pass: what to give
/// [`Options::workspace`]. It queues nothing.
///
/// # Safety
/// `stream` is null or a live `CUstream`.
pub unsafe fn attention_scratch_bytes(pass: &Pass<'_>, stream: *mut c_void) -> Result<u64> {
    let options = Options::new();
    let ((shape, addresses), request) = (pass.check_borrowed(&options)?, options.request()?);
    if is_empty(&shape) {
        return Ok(0);
    }
    let ask = |on: &dyn Executor| pass.problem(shape).scratch_wanted(&request, on.hardware());
    // SAFETY: the caller's promise.
    unsafe { gpu::on_stream(stream, &addresses, ask) }
}

/// As [`attend`], for results that are known to be memory of their own. `allocate` gives the address
/// of so many bytes of scratch; while it cannot, it is asked for less. It is no part of the public API.
///
/// # Safety
/// As for [`attend`], and for [`Options::workspace`] with what `allocate` gives.
pub unsafe fn attend_with_allocator(
    pass: &Pass<'_>,
    stream: *mut c_void,
    allocate: impl FnMut(u64) -> Option<u64>,
) -> Result<Report> {
    let options = Options::new();
    let shape = pass.check(&options)?;
    let Some(result) = pass.results().next() else { return Ok(Report::of("none", &options)) };
    let allocate = RefCell::new(allocate);
    let queue = |on: &dyn Executor| {
        let allocate = &|bytes| allocate.borrow_mut()(bytes);
        pass.run(shape, &WithAllocator { on, allocate }, &options)
    };
    // SAFETY: the caller's promise.
    unsafe { gpu::on_stream(stream, &[("the result", result.tensor().first)], queue) }
}

impl<'a> Pass<'a> {
    /// Those that have elements.
    fn results(&self) -> impl Iterator<Item = &Operand<'a>> {
        self.0.operands.iter().flatten().filter(|it| it.is_written && !it.is_empty())
    }

    /// The sizes, and the addresses that it uses, with a result's first.
    fn check_borrowed(&self, options: &Options<'_>) -> Result<(Shape, Vec<(&'static str, u64)>)> {
        let (shape, mut addresses) = (self.check(options)?, Vec::new());
        for (_, name, operand) in self.0.named().filter(|(.., operand)| !operand.is_empty()) {
            if let Place::Host = operand.memory.place {
                return Err(invalid!("{name} is a host slice; use `Device::attend`"));
            }
            let position = if operand.is_written { 0 } else { addresses.len() };
            addresses.insert(position, (name, operand.tensor().first));
        }
        let workspace = options.workspace.filter(|&(_, bytes)| bytes > 0);
        addresses.extend(workspace.map(|(address, _)| ("the workspace", address)));
        self.check_apart(workspace).map(|()| (shape, addresses))
    }

    fn run(&self, shape: Shape, on: &dyn Executor, options: &Options<'_>) -> Result<Report> {
        if !is_empty(&shape) {
            return self.problem(shape).run(on, options);
        }
        self.results().try_for_each(|result| clear(result, on))?;
        Ok(Report::of("none", options))
    }
}

/// Queues zeros, as products with nothing to sum: one batch for each step of the shortest axis.
fn clear(result: &Operand<'_>, on: &dyn Executor) -> Result<()> {
    let steps = result.steps();
    let mut axes: [_; 4] =
        std::array::from_fn(|axis| (result.shape[axis] as u64, steps[axis] as u64));
    let adjacent = axes.iter_mut().find(|(_, step)| *step == 1);
    let n = adjacent.map_or(1, |axis| std::mem::replace(axis, (1, 0)).0);
    axes.sort_unstable();
    let [outer, inner, (batch, batch_stride), (m, stride)] = axes;
    let (unread, first) = (matmul::Operand::new(0, 1), result.tensor().first);
    (0..outer.0 * inner.0).try_for_each(|index| {
        let address = first + (index / inner.0 * outer.1 + index % inner.0 * inner.1) * FLOAT;
        let c = matmul::Operand { batch_stride, ..matmul::Operand::new(address, stride.max(n)) };
        let (a, b) = (unread, unread);
        let zeros = Gemm { m, n, k: 0, batch, alpha: 0.0, beta: 0.0, a, b, c, bias: None };
        zeros.run(on, &Options::new()).map(drop)
    })
}
