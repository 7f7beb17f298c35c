//! Checks on the memory that a caller of [`raw`](crate::raw) lends.

use super::request::PlanError;
use super::rung::Op;
use crate::error::invalid;
use crate::launch::FLOAT;
use crate::matrix::Overlap;
use crate::{Matrix, Options, Report, Result};

/// An empty output has no address to find a context by, and needs no driver.
pub(crate) fn nothing_to_do(op: Op, options: &Options<'_>) -> Result<Report> {
    match options.request()?.kernel {
        Some(kernel) if kernel.op != op => {
            Err(PlanError::WrongOp { kernel: kernel.name, wanted: op.name() }.into())
        }
        _ => Ok(Report::of("none", options)),
    }
}

pub(crate) fn check_address(name: &str, address: u64, len: usize) -> Result<()> {
    if address == 0 {
        Err(invalid!("{name} is a null pointer"))
    } else if !address.is_multiple_of(FLOAT) {
        Err(invalid!("{name} ({address:#x}) is not aligned to a float's 4 bytes"))
    } else if address.checked_add(len as u64 * FLOAT).is_none() {
        Err(invalid!("{name} ({address:#x}) and its {len} floats overflow an address"))
    } else {
        Ok(())
    }
}

pub(crate) fn check_apart(
    (written, x): (&str, &Matrix<u64>),
    (other, y): (&str, &Matrix<u64>),
    why: &str,
) -> Result<()> {
    Overlap::between((x.data / FLOAT, &x.layout), (y.data / FLOAT, &y.layout))
        .rule_out(written, other, why)
}
