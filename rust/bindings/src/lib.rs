//! `liftwood.engine._core`: converts arguments, releases the GIL and calls the engine.

use pyo3::prelude::*;

mod bins;
mod call;
mod ranking;
mod trees;
mod uplift;

#[pymodule]
mod _core {
    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use crate::uplift::{fit_uplift_forest, validate_tree};
    #[pymodule_export]
    use crate::{bins::Bins, ranking::Ranking, trees::Ensemble, trees::Scorer};
}
