//! Why a call is left to cuBLAS.

use crate::{Error, ErrorKind};

/// Nothing that cuBLAS will read has been written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declined {
    Small,
    NoGain,
    Tf32,
    /// The program has asked for pedantic arithmetic, or for cuBLAS's own emulation.
    MathMode,
    DeviceScalars,
    /// The program keeps some multiprocessors for other work.
    CarveOut,
    /// It is being captured into a graph, where it would gain only with scratch.
    Capture,
    /// A batch's addresses are in device memory.
    Pointers,
    Unsupported,
    OutOfMemory,
    Error,
}

impl Declined {
    pub fn name(self) -> &'static str {
        match self {
            Self::Small => "small",
            Self::NoGain => "no-gain",
            Self::Tf32 => "tf32",
            Self::MathMode => "math-mode",
            Self::DeviceScalars => "device-scalars",
            Self::CarveOut => "carve-out",
            Self::Capture => "capture",
            Self::Pointers => "pointers",
            Self::Unsupported => "unsupported",
            Self::OutOfMemory => "out-of-memory",
            Self::Error => "error",
        }
    }
}

impl From<Error> for Declined {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Unsupported => Self::Unsupported,
            ErrorKind::OutOfMemory => Self::OutOfMemory,
            _ => Self::Error,
        }
    }
}

pub fn require(condition: bool) -> Result<(), Declined> {
    if condition { Ok(()) } else { Err(Declined::Unsupported) }
}
