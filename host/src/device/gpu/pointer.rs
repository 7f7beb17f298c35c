//! What the driver knows about an address.

use super::driver::Check;
use super::symbols::{cuPointerGetAttribute, cuPointerGetAttributes};
use crate::Result;
use cust::sys::CUcontext;
use std::ffi::c_void;
use std::ptr::null_mut;

const CONTEXT: i32 = 1;
const MEMORY_TYPE: i32 = 2;
const DEVICE_POINTER: i32 = 3;
const BUFFER_ID: i32 = 7;
const DEVICE_ORDINAL: i32 = 9;

/// Whose memory an address is.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    /// Null for memory from a pool or from the virtual memory API, which any context may use.
    pub context: CUcontext,
    pub device: i32,
    /// Tells this allocation from every other that the process makes, at this address or any.
    pub allocation: u64,
}

impl Owner {
    /// `None` if no allocation holds the address. This needs no current context.
    pub fn of(address: u64) -> Result<Option<Self>> {
        let mut owner = Self { context: null_mut(), device: 0, allocation: 0 };
        let mut memory_type = 0_u32;
        let attributes = [CONTEXT, DEVICE_ORDINAL, BUFFER_ID, MEMORY_TYPE];
        let values: [*mut c_void; 4] = [
            (&raw mut owner.context).cast(),
            (&raw mut owner.device).cast(),
            (&raw mut owner.allocation).cast(),
            (&raw mut memory_type).cast(),
        ];
        // SAFETY: each value has its attribute's type. Any address may be asked about.
        unsafe { cuPointerGetAttributes(4, attributes.as_ptr(), values.as_ptr(), address) }
            .check("finding whose memory an address is")?;
        Ok((memory_type != 0).then_some(owner))
    }
}

/// Whether kernels of the current context may use `address`.
pub(super) fn is_reachable(address: u64) -> bool {
    let mut seen_as = 0_u64;
    // SAFETY: the driver writes one address. Any address may be asked about.
    let asked =
        unsafe { cuPointerGetAttribute((&raw mut seen_as).cast(), DEVICE_POINTER, address) };
    asked.succeeded().is_some() && seen_as == address
}

/// An allocation of ours, whose end shows that its context has been destroyed. The context's own
/// handle cannot safely tell that.
#[derive(Clone, Copy)]
pub(super) struct Witness {
    pub address: u64,
    allocation: Option<u64>,
}

impl Witness {
    pub fn at(address: u64) -> Result<Self> {
        Ok(Self { address, allocation: Owner::of(address)?.map(|owner| owner.allocation) })
    }

    /// This needs no current context.
    pub fn is_gone(self) -> bool {
        Self::at(self.address).is_ok_and(|now| now.allocation != self.allocation)
    }
}
