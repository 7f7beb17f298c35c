//! CUDA's error codes. The driver and the runtime number them alike.

#![expect(missing_docs, reason = "the names are CUDA's")]

pub type Result<T = ()> = std::result::Result<T, i32>;

pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;
pub const INVALID_CONTEXT: i32 = 201;
pub const INVALID_HANDLE: i32 = 400;
pub const NOT_READY: i32 = 600;
pub const ILLEGAL_ADDRESS: i32 = 700;
pub const NOT_WHILE_CAPTURING: i32 = 900;
