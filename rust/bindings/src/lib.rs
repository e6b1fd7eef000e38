//! `liftwood.engine._core`: converts arguments, releases the GIL and calls the engine.

use pyo3::prelude::*;

mod bins;
mod call;
mod learn;
mod ranking;
mod score;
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
    use crate::{
        bins::Bins, learn::learn, ranking::Ranking, score::Head, score::Scorer, trees::Ensemble,
    };
}
