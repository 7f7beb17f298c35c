//! CUDA's error codes. The driver and the runtime number them alike.

#![expect(missing_docs, reason = "the names are CUDA's")]

pub type Result<T = ()> = std::result::Result<T, i32>;

pub const INVALID_VALUE: i32 = 1;
pub const OUT_OF_MEMORY: i32 = 2;
pub const INVALID_PITCH: i32 = 12;
pub const INVALID_SYMBOL: i32 = 13;
pub const INVALID_DIRECTION: i32 = 21;
pub const INVALID_FUNCTION: i32 = 98;
pub const INVALID_DEVICE: i32 = 101;
pub const INVALID_CONTEXT: i32 = 201;
pub const UNSUPPORTED_LIMIT: i32 = 215;
pub const INVALID_HANDLE: i32 = 400;
pub const ILLEGAL_STATE: i32 = 401;
pub const NOT_READY: i32 = 600;
pub const ILLEGAL_ADDRESS: i32 = 700;
pub const OUT_OF_RESOURCES: i32 = 701;
pub const ASSERT: i32 = 710;
pub const ALREADY_REGISTERED: i32 = 712;
pub const NOT_REGISTERED: i32 = 713;
pub const MISALIGNED_ADDRESS: i32 = 716;
pub const LAUNCH_FAILURE: i32 = 719;
pub const COOPERATIVE_TOO_LARGE: i32 = 720;
pub const NOT_WHILE_CAPTURING: i32 = 900;
pub const SPOILT_CAPTURE: i32 = 901;
pub const UNJOINED_CAPTURE: i32 = 904;
pub const CAPTURE_IMPLICIT: i32 = 906;
pub const INVALID_CLUSTER: i32 = 912;
