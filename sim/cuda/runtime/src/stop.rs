//! Why a call does not simply succeed.

pub(crate) type Result<T = ()> = std::result::Result<T, Stop>;

pub(crate) enum Stop {
    /// The call returns this error.
    Code(i32),
    /// It must wait for a callback. It has done nothing, and will be made again.
    Blocked,
    /// A finding, already recorded, after which a GPU would never answer.
    Hung,
    /// Another of the program's threads has ended it.
    Gone,
    /// The simulator cannot go on, for this reason.
    Refused(String),
}

impl From<i32> for Stop {
    fn from(code: i32) -> Self {
        Self::Code(code)
    }
}

impl From<sim::Error> for Stop {
    fn from(error: sim::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
            || error.raw_os_error() == Some(libc::ESRCH)
        {
            return Self::Gone;
        }
        Self::Refused(format!("cannot reach the program's process: {error}"))
    }
}

/// Fails with `code` unless a condition holds.
pub(crate) fn require(condition: bool, code: i32) -> Result {
    if condition { Ok(()) } else { Err(code.into()) }
}
