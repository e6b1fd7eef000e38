//! `liftwood.engine._core`: converts arguments, releases the GIL and calls the engine.

use pyo3::prelude::*;

mod allocate;
mod bins;
mod call;
mod embed;
mod learn;
mod matching;
mod ranking;
mod score;
mod shap;
mod trees;
mod uplift;
mod whatif;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    allocate::export(module)?;
    bins::export(module)?;
    embed::export(module)?;
    learn::export(module)?;
    matching::export(module)?;
    ranking::export(module)?;
    score::export(module)?;
    shap::export(module)?;
    trees::export(module)?;
    uplift::export(module)?;
    whatif::export(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}
