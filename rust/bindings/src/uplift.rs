//! Fitting uplift forests.

use liftwood_core::error::Error;
use liftwood_core::grow::Shape;
use liftwood_core::simd::Instructions;
use liftwood_core::uplift::{self, Forest, Measure, Method, Sampling, Trial};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::bins::Bins;
use crate::call::{optional, refusal, run};
use crate::trees::Ensemble;

/// Read from the attributes of `liftwood.engine.Trial`.
#[derive(FromPyObject)]
pub struct PyTrial<'py> {
    arms: PyReadonlyArray1<'py, u8>,
    arm_count: usize,
    outcomes: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    clusters: Option<PyReadonlyArray1<'py, u32>>,
}

impl PyTrial<'_> {
    fn borrow(&self) -> PyResult<Trial<'_>> {
        Ok(Trial {
            arms: self.arms.as_slice()?,
            arm_count: self.arm_count,
            outcomes: self.outcomes.as_slice()?,
            weights: optional(&self.weights)?,
            clusters: optional(&self.clusters)?,
        })
    }
}

/// Read from the attributes of `liftwood.engine.ForestSettings`.
#[derive(FromPyObject)]
pub struct Settings {
    criterion: String,
    maximise: bool,
    min_arm_rows: usize,
    n_reg: f64,
    control_weight: f64,
    normalise: bool,
    max_depth: usize,
    min_leaf_rows: usize,
    min_child_share: f64,
    preferred_child_share: f64,
    features_per_split: usize,
    draws_afresh: bool,
    single_feature_chance: f64,
    row_share: f64,
    bootstrap: bool,
    paired: bool,
    honest_share: Option<f64>,
    trees: usize,
    seed: u64,
}

impl Settings {
    fn forest(&self) -> PyResult<Forest> {
        let &Self { min_arm_rows, control_weight, normalise, n_reg, maximise, .. } = self;
        let divergence =
            |measure| Method::Divergence { measure, min_arm_rows, control_weight, normalise };
        let method = match &*self.criterion {
            "cts" => Method::Cts { min_split: min_arm_rows, n_reg, maximise },
            "kl" => divergence(Measure::Kl),
            "chi2" => divergence(Measure::ChiSquare),
            "euclidean" => divergence(Measure::Euclidean),
            "causal" if self.paired => Method::CausalForest { min_arm_rows },
            "causal" => Method::CausalTree { min_arm_rows },
            "significance" => Method::Significance { min_arm_rows },
            _ => return Err(refusal(Error::Invalid("unknown criterion".into()))),
        };
        let shape = Shape {
            max_depth: self.max_depth,
            min_leaf_rows: self.min_leaf_rows,
            min_child_share: self.min_child_share,
            preferred_child_share: self.preferred_child_share,
            features_per_split: self.features_per_split,
            draws_afresh: self.draws_afresh,
            single_feature_chance: self.single_feature_chance,
            ..Shape::UNLIMITED
        };
        let sampling = match self.honest_share {
            Some(estimating) => {
                Sampling::Honest { share: self.row_share, estimating, paired: self.paired }
            }
            None if self.bootstrap => Sampling::Bootstrap(self.row_share),
            None => Sampling::Subsample(self.row_share),
        };
        let (trees, seed, instructions) = (self.trees, self.seed, Instructions::best());
        Ok(Forest { method, shape, sampling, trees, seed, instructions })
    }
}

#[pyfunction]
pub fn fit_uplift_forest(
    py: Python<'_>,
    bins: &Bins,
    matrix: PyReadonlyArray2<u8>,
    trial: PyTrial,
    settings: Settings,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Ensemble> {
    let (matrix, trial, forest) = (bins.matrix(&matrix)?, trial.borrow()?, settings.forest()?);
    run(py, threads, progress.as_ref(), |workers| forest.fit(matrix, &trial, workers)).map(Ensemble)
}

#[pyfunction]
pub fn validate_tree(
    py: Python<'_>,
    ensemble: &Ensemble,
    bins: &Bins,
    matrix: PyReadonlyArray2<u8>,
    trial: PyTrial,
) -> PyResult<Vec<Vec<(f64, f64)>>> {
    let (tree, matrix, trial) = (ensemble.tree(0)?, bins.matrix(&matrix)?, trial.borrow()?);
    let nodes = run(py, 1, None, |_| uplift::validate(tree, matrix, &trial))?;
    Ok(nodes.iter().map(|arms| arms.iter().map(|arm| (arm.weight, arm.sum)).collect()).collect())
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_uplift_forest, module)?)?;
    module.add_function(wrap_pyfunction!(validate_tree, module)?)
}
