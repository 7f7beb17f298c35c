//! Why a command stopped, and the exit status that says so.

use std::io;

use crate::ErrorKind;

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Bad usage or bad input.
    #[error("{0}")]
    Input(String),
    /// A failed check, a finding or a device error.
    #[error("{0}")]
    Failed(String),
    /// Whoever was reading our output has seen enough, as `head` does.
    #[error("the output was closed")]
    ClosedPipe,
    /// All has been said, and only the exit status is left.
    #[error("exit status {0}")]
    Status(u8),
}

impl Failure {
    /// An error in writing to `destination`.
    pub(crate) fn writing(destination: impl std::fmt::Display, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Failed(format!("cannot write {destination}: {error}")),
        }
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::ClosedPipe => 0,
            Self::Failed(_) => 1,
            Self::Input(_) => 2,
            Self::Status(status) => *status,
        }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Unsupported => Self::Input(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
