//! Ctrl-C during work that has released the GIL.

use crate::exception;
use pyo3::prelude::*;
use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use warpline::Options;

/// Each look takes the GIL, which another thread may keep for 5 ms.
const PERIOD: Duration = Duration::from_millis(100);

thread_local! {
    /// When this thread last looked for signals. `None` on the library's own threads.
    static LOOKED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs `work` without the GIL. Its options stop the CPU's loops if a signal's handler raises.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Options<'_>) -> warpline::Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let has_raised = || {
        if LOOKED.get().is_some_and(|looked| looked.elapsed() > PERIOD) {
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                let _ = raised.set(error);
            }
            LOOKED.set(Some(Instant::now()));
        }
        raised.get().is_some()
    };
    LOOKED.set(Some(Instant::now()));
    let result = py.detach(|| work(Options::new().stop_when(&has_raised)));
    raised.into_inner().map_or_else(|| result.map_err(exception), Err)
}
