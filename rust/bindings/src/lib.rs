//! `liftwood._core`: converts arguments, releases the GIL and calls the engine.

use pyo3::prelude::*;

mod call;

#[pymodule]
mod _core {}
