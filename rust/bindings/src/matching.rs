//! Matching on a score.

use liftwood_core::matching as engine;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::run;

#[pyfunction]
fn match_once<'py>(
    py: Python<'py>,
    pool: PyReadonlyArray1<f64>,
    targets: PyReadonlyArray1<f64>,
    caliper: f64,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let (pool, targets) = (pool.as_slice()?, targets.as_slice()?);
    let places = run(py, 1, None, |_| engine::match_once(pool, targets, caliper))?;
    Ok(PyArray1::from_vec(py, places))
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(match_once, module)?)
}
