//! What can go wrong, and what to do about it.

use std::fmt;

/// The result of a call to this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call. Its text gives the cause and, where there is one, the remedy.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operand or an option is wrong. Nothing was written.
    #[error("{0}")]
    InvalidInput(String),
    /// This device or kernel cannot do what was asked. Nothing was written.
    #[error("{0}")]
    Unsupported(String),
    /// The machine has no NVIDIA driver, or the driver sees no GPU.
    #[error("no GPU: {0}")]
    NoGpu(String),
    /// An allocation failed.
    #[error(
        "out of memory while {operation}: {requested} bytes were asked for{}; \
         free some memory or use smaller operands",
        .free.map(|free| format!(" and {free} are free")).unwrap_or_default()
    )]
    #[non_exhaustive]
    OutOfMemory {
        /// What the memory was for.
        operation: &'static str,
        /// The bytes asked for.
        requested: u64,
        /// The bytes free at the time, if known.
        free: Option<u64>,
    },
    /// The CUDA driver refused a call.
    #[error(transparent)]
    Driver(Box<DriverError>),
    /// The simulator caught a kernel doing something wrong.
    #[error("the simulator found a fault in `{entry}`:{}", lines(.findings))]
    #[non_exhaustive]
    Finding {
        /// The kernel's entry in the PTX.
        entry: String,
        /// Each fault, with its block, thread and source line.
        findings: Vec<sim::Finding>,
    },
    /// [`Options::stop_when`](crate::Options::stop_when) ended the work. The output is partly written.
    #[error("the work was stopped before it was done")]
    Stopped,
}

/// `unwrap`, and a test or a `main` that returns an error, show this.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// The class of an [`Error`], for callers that only branch on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// See [`Error::InvalidInput`].
    InvalidInput,
    /// See [`Error::Unsupported`].
    Unsupported,
    /// See [`Error::NoGpu`].
    NoGpu,
    /// See [`Error::OutOfMemory`].
    OutOfMemory,
    /// See [`Error::Driver`].
    Driver,
    /// See [`Error::Finding`].
    Finding,
    /// See [`Error::Stopped`].
    Stopped,
}

/// A call that the CUDA driver refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriverError {
    /// What the library was doing.
    pub operation: String,
    /// The driver function that failed.
    pub function: &'static str,
    /// Its `CUresult`.
    pub code: i32,
    /// The driver's name and words for the code.
    pub text: String,
    /// What to do about it.
    pub remedy: &'static str,
    /// The driver's log, when PTX fails to load. Otherwise empty.
    pub log: String,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::InvalidInput(_) => ErrorKind::InvalidInput,
            Self::Unsupported(_) => ErrorKind::Unsupported,
            Self::NoGpu(_) => ErrorKind::NoGpu,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::Driver(_) => ErrorKind::Driver,
            Self::Finding { .. } => ErrorKind::Finding,
            Self::Stopped => ErrorKind::Stopped,
        }
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, function, code, text, remedy, log } = self;
        write!(f, "{operation} failed: {function} returned {code} ({text}); {remedy}")?;
        if !log.is_empty() {
            write!(f, "\nthe driver's log:\n{log}")?;
        }
        Ok(())
    }
}

impl std::error::Error for DriverError {}

fn lines(findings: &[sim::Finding]) -> String {
    findings.iter().map(|finding| format!("\n  {finding}")).collect()
}

/// An [`Error::InvalidInput`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::InvalidInput(format!($($message)*)) };
}
pub(crate) use invalid;
