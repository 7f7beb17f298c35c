//! Where a stream's work runs: in a context, and perhaps on only some of its multiprocessors.
//!
//! A green context is such a share of a primary context, whose modules and memory it uses. Nothing
//! tells us when one is destroyed, so we keep nothing in it, nor its handle.

use super::api::Resource;
use super::driver::Check;
use super::library::NOT_SUPPORTED;
use super::symbols::{cuCtxGetId, cuGreenCtxGetDevResource, cuStreamGetCtx, cuStreamGetCtx_v2};
use crate::Result;
use cust::sys::{CUcontext, CUstream};
use std::ffi::c_void;
use std::ptr::null_mut;

/// Work that was planned for one place may be queued on any stream of an equal place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// The context's id, which unlike its handle is never reused.
    pub(super) id: u64,
    /// The multiprocessors of a green context.
    pub(super) share: Option<u32>,
}

impl Place {
    /// A default stream is that of the current context.
    ///
    /// # Safety
    /// `stream` is null or a live stream.
    pub unsafe fn of(stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::with_context(stream.cast()) }.map(|(place, _)| place)
    }

    /// As [`Self::of`], with its context's handle: never a green one.
    ///
    /// # Safety
    /// `stream` is null or a live stream.
    pub(super) unsafe fn with_context(stream: CUstream) -> Result<(Self, CUcontext)> {
        const FINDING: &str = "finding the stream's context";
        const MULTIPROCESSORS: i32 = 1;
        let (mut context, mut green, mut id) = (null_mut(), null_mut(), 0);
        let mut resource = Resource { header: [0; 24], multiprocessors: 0, rest: [0; 11] };
        // SAFETY: the stream is alive, and so are its contexts. Each call writes what it is given.
        unsafe {
            match cuStreamGetCtx_v2(stream, &mut context, &mut green) {
                code if code as i32 == NOT_SUPPORTED => cuStreamGetCtx(stream, &mut context),
                code => code,
            }
            .check(FINDING)?;
            cuCtxGetId(context, &mut id).check(FINDING)?;
            if !green.is_null() {
                cuGreenCtxGetDevResource(green, &mut resource, MULTIPROCESSORS).check(FINDING)?;
            }
        }
        Ok((Self { id, share: (!green.is_null()).then_some(resource.multiprocessors) }, context))
    }
}
