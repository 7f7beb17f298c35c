//! The sum of vectors in a caller's memory, on its stream.

use super::algorithms::Add;
use crate::device::gpu;
use crate::error::invalid;
use crate::launch::FLOAT;
use crate::matrix::MAX_LEN;
use crate::ops::Problem;
use crate::ops::addresses::{check_address, nothing_to_do};
use crate::{Op, Options, Report, Result};
use std::ffi::c_void;

/// Queues `c = a + b` over `len` floats. `c` may be `a` or `b`.
///
/// # Safety
/// `stream` is null or a live `CUstream`. Each address is that of `len` floats which the stream's
/// GPU can reach, and which nothing else writes or frees until the work is done.
pub unsafe fn add(
    a: u64,
    b: u64,
    c: u64,
    len: usize,
    stream: *mut c_void,
    options: &Options<'_>,
) -> Result<Report> {
    if len == 0 {
        return nothing_to_do(Op::Add, options);
    }
    if len > MAX_LEN {
        return Err(invalid!("a vector of {len} floats overflows an address"));
    }
    let operands = [("c", c), ("a", a), ("b", b)];
    for (name, address) in operands {
        check_address(name, address, len)?;
        if (1..len as u64 * FLOAT).contains(&address.abs_diff(c)) {
            return Err(invalid!("c overlaps {name} in part; it must be {name} or lie apart"));
        }
    }
    let add = Add { a, b, c, len: len as u64 };
    // SAFETY: the caller's promise.
    unsafe { gpu::on_stream(stream, &operands, |on| add.run(on, options)) }
}
