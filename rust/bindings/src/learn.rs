//! Fitting boosted and additive models.

use liftwood_core::grow::Shape;
use liftwood_core::learn::{self as engine, Loss, Recipe, Task};
use liftwood_core::simd::Instructions;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::bins::Bins;
use crate::call::{optional, run};
use crate::trees::Ensemble;

/// Read from the attributes of `liftwood.engine.Recipe`.
#[derive(FromPyObject)]
struct PyRecipe {
    additive: bool,
    rounds: usize,
    learning_rate: f64,
    l2: f64,
    patience: Option<usize>,
    max_leaves: usize,
    max_depth: Option<usize>,
    min_leaf_rows: usize,
    random_cuts: bool,
    preferred_child_share: f64,
}

/// Read from the attributes of `liftwood.engine.learning.Job`.
#[derive(FromPyObject)]
pub struct Job<'py> {
    targets: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    folds: PyReadonlyArray1<'py, u8>,
    models: u8,
    extra_feature: Option<PyReadonlyArray1<'py, u8>>,
    logistic: bool,
    design_effect: f64,
    recipe: PyRecipe,
    seed: u64,
}

impl Job<'_> {
    fn borrow(&self) -> PyResult<Task<'_>> {
        let PyRecipe { additive, rounds, learning_rate, l2, patience, .. } = self.recipe;
        let shape = Shape {
            max_depth: self.recipe.max_depth.unwrap_or(usize::MAX),
            max_leaves: Some(self.recipe.max_leaves),
            min_leaf_rows: self.recipe.min_leaf_rows,
            random_cuts: self.recipe.random_cuts,
            preferred_child_share: self.recipe.preferred_child_share,
            ..Shape::UNLIMITED
        };
        let loss = if self.logistic { Loss::Logistic } else { Loss::Squared };
        Ok(Task {
            targets: self.targets.as_slice()?,
            weights: optional(&self.weights)?,
            folds: self.folds.as_slice()?,
            models: self.models,
            design_effect: self.design_effect,
            extra_feature: optional(&self.extra_feature)?,
            recipe: Recipe {
                loss,
                additive,
                rounds,
                learning_rate,
                l2,
                patience,
                shape,
                seed: self.seed,
            },
        })
    }
}

#[pyfunction]
pub fn learn(
    py: Python<'_>,
    bins: &Bins,
    matrix: PyReadonlyArray2<u8>,
    bin_counts: PyReadonlyArray2<u32>,
    jobs: Vec<Job>,
    threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Vec<Ensemble>>> {
    let (matrix, bin_counts) = (bins.matrix(&matrix)?, bin_counts.as_slice()?.as_chunks().0);
    let tasks = jobs.iter().map(Job::borrow).collect::<PyResult<Vec<_>>>()?;
    let learned = run(py, threads, progress.as_ref(), |workers| {
        engine::learn(matrix, bin_counts, &tasks, Instructions::best(), workers)
    })?;
    Ok(learned.into_iter().map(|models| models.into_iter().map(Ensemble).collect()).collect())
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(learn, module)?)
}
