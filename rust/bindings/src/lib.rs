//! `liftwood._core`: converts arguments, releases the GIL and calls the engine.

use pyo3::prelude::*;

mod call;
mod ranking;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::ranking::Ranking;
}
