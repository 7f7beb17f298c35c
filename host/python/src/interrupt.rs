//! Ctrl-C during work that has released the GIL.

use crate::exception;
use pyo3::prelude::*;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use warpline::Options;

/// Each look takes the GIL, which another thread may keep for 5 ms.
const PERIOD: Duration = Duration::from_millis(100);

thread_local! {
    /// When this thread last looked for signals. `None` on the library's own threads.
    static LOOKED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs the handlers of any signals, if this thread has called [`start`] and has not done so lately.
fn look() -> PyResult<()> {
    if LOOKED.get().is_none_or(|looked| looked.elapsed() < PERIOD) {
        return Ok(());
    }
    let handled = Python::try_attach(|py| py.check_signals());
    start();
    handled.unwrap_or(Ok(()))
}

fn start() {
    LOOKED.set(Some(Instant::now()));
}

/// Gives `work` a function to call now and then, which unwinds it if a signal's handler raises.
pub fn unwinding<T>(work: impl FnOnce(&dyn Fn(f64)) -> T) -> PyResult<T> {
    start();
    let check = |_| look().unwrap_or_else(|raised| resume_unwind(Box::new(raised)));
    catch_unwind(AssertUnwindSafe(|| work(&check)))
        .map_err(|cause| *cause.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Runs `work` without the GIL. Its options stop the CPU's loops if a signal's handler raises.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Options<'_>) -> warpline::Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let has_raised = || {
        if let Err(error) = look() {
            let _ = raised.set(error);
        }
        raised.get().is_some()
    };
    start();
    let result = py.detach(|| work(Options::new().stop_when(&has_raised)));
    raised.into_inner().map_or_else(|| result.map_err(exception), Err)
}
