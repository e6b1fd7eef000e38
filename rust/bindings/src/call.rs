//! The crossing into the engine: no GIL held, Ctrl-C honoured, no panic let through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use liftwood_core::error::{Error, Result};
use liftwood_core::workers::Workers;
use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

pyo3::import_exception!(liftwood.errors, LiftwoodError);

pub fn refusal(error: Error) -> PyErr {
    LiftwoodError::new_err(error.to_string())
}

/// Runs `work` on `threads` threads. `progress` is called with the number of finished tasks.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let watch = |done: usize| {
        let checked = Python::attach(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |report| report.call1(py, (done,)).map(drop))
        });
        checked.map_err(|error| raised.set(error)).is_ok()
    };
    let outcome = py
        .detach(|| catch_unwind(AssertUnwindSafe(|| work(Workers::new(threads).watched(&watch)))));
    match (raised.into_inner(), outcome) {
        (Some(error), _) => Err(error),
        (None, Ok(result)) => result.map_err(refusal),
        (None, Err(_)) => Err(PyRuntimeError::new_err("Liftwood's engine failed: this is a bug")),
    }
}

pub fn optional<'a, T: Element>(
    array: &'a Option<PyReadonlyArray1<T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}
