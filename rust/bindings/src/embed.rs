//! Vectors for users and items: the trainer, scores and each user's best items.

use liftwood_core::embed::{self, Events, Loss, Model, Norm, Paces, Plan, Side, Tie};
use liftwood_core::error::Error;
use liftwood_core::simd::Instructions;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::{optional, refusal, run};

type Ids<'py> = PyReadonlyArray1<'py, u32>;
type Numbers<'py> = PyReadonlyArray1<'py, f32>;
type Matrix<'py> = PyReadonlyArray2<'py, f32>;
type Array<'py, T> = Bound<'py, PyArray1<T>>;

#[derive(FromPyObject)]
struct Course<'py> {
    users: Ids<'py>,
    items: Ids<'py>,
    rewards: Numbers<'py>,
    weights: Option<Numbers<'py>>,
    first_uniform: usize,
    loss: String,
    is_l1: bool,
    pooled_penalty: Option<f64>,
    factors: usize,
    epochs: usize,
    user_paces: (Matrix<'py>, Matrix<'py>),
    item_paces: (Matrix<'py>, Matrix<'py>),
    seed: u64,
}

fn paces<'a>((base, gap): &'a (Matrix<'_>, Matrix<'_>)) -> PyResult<Paces<'a>> {
    Ok(Paces { base: base.as_slice()?.as_chunks().0, gap: gap.as_slice()?.as_chunks().0 })
}

#[pyclass(module = "liftwood.engine._core")]
struct EmbeddingTrainer(embed::Trainer);

#[pymethods]
impl EmbeddingTrainer {
    #[new]
    fn new(py: Python<'_>, course: Course<'_>) -> PyResult<Self> {
        let events = Events {
            users: course.users.as_slice()?,
            items: course.items.as_slice()?,
            rewards: course.rewards.as_slice()?,
            weights: optional(&course.weights)?,
            first_uniform: course.first_uniform,
        };
        let loss = match course.loss.as_str() {
            "logistic" => Loss::Logistic,
            "squared" => Loss::Squared,
            "pairwise" => Loss::Pairwise,
            "bandit" => Loss::Bandit,
            other => return Err(refusal(Error::Invalid(format!("unknown loss {other}")))),
        };
        let norm = if course.is_l1 { Norm::L1 } else { Norm::L2 };
        let plan = Plan {
            loss,
            tie: Tie { norm, pooled_penalty: course.pooled_penalty },
            factors: course.factors,
            epochs: course.epochs,
            users: paces(&course.user_paces)?,
            items: paces(&course.item_paces)?,
            seed: course.seed,
        };
        run(py, 1, None, |_| embed::Trainer::new(events, plan)).map(Self)
    }

    fn epoch(&mut self, py: Python<'_>, threads: usize) -> PyResult<(f64, f64)> {
        let health = run(py, threads, None, |workers| self.0.epoch(Instructions::best(), workers))?;
        Ok((health.squared_error, health.squared_score))
    }

    fn model<'py>(
        &self,
        py: Python<'py>,
        with_gaps: bool,
    ) -> PyResult<([Array<'py, f32>; 4], f32)> {
        let Model { users, items, intercept } = run(py, 1, None, |_| Ok(self.0.model(with_gaps)))?;
        let parts = [users.vectors, users.biases, items.vectors, items.biases];
        Ok((parts.map(|part| part.into_pyarray(py)), intercept))
    }
}

#[derive(FromPyObject)]
struct Vectors<'py> {
    user_vectors: Matrix<'py>,
    user_biases: Numbers<'py>,
    item_vectors: Matrix<'py>,
    item_biases: Numbers<'py>,
    intercept: f32,
}

impl Vectors<'_> {
    fn model(&self) -> PyResult<Model<&[f32]>> {
        let (users, items) = (self.user_vectors.as_slice()?, self.item_vectors.as_slice()?);
        Ok(Model {
            users: Side { vectors: users, biases: self.user_biases.as_slice()? },
            items: Side { vectors: items, biases: self.item_biases.as_slice()? },
            intercept: self.intercept,
        })
    }
}

#[pyclass(frozen, module = "liftwood.engine._core")]
struct SeenPairs(embed::Pairs);

#[pymethods]
impl SeenPairs {
    #[new]
    fn new(py: Python<'_>, users: Ids<'_>, items: Ids<'_>, user_count: usize) -> PyResult<Self> {
        let (users, items) = (users.as_slice()?, items.as_slice()?);
        run(py, 1, None, |_| embed::Pairs::new(users, items, user_count)).map(Self)
    }
}

#[pyfunction]
fn embedding_scores<'py>(
    py: Python<'py>,
    vectors: Vectors<'_>,
    users: Ids<'_>,
    items: Ids<'_>,
    threads: usize,
) -> PyResult<Array<'py, f32>> {
    let (model, users, items) = (vectors.model()?, users.as_slice()?, items.as_slice()?);
    Ok(run(py, threads, None, |workers| model.scores(users, items, workers))?.into_pyarray(py))
}

#[pyfunction]
fn embedding_chances<'py>(py: Python<'py>, scores: Numbers<'_>) -> PyResult<Array<'py, f64>> {
    let scores = scores.as_slice()?;
    Ok(run(py, 1, None, |_| Ok(embed::sigmoid(scores)))?.into_pyarray(py))
}

#[pyfunction]
fn embedding_top<'py>(
    py: Python<'py>,
    vectors: Vectors<'_>,
    users: Ids<'_>,
    k: usize,
    seen: &SeenPairs,
    threads: usize,
) -> PyResult<(Array<'py, u32>, Array<'py, f32>)> {
    let (model, users) = (vectors.model()?, users.as_slice()?);
    let top = run(py, threads, None, |workers| {
        model.top(users, k, &seen.0, Instructions::best(), workers)
    })?;
    Ok((top.items.into_pyarray(py), top.scores.into_pyarray(py)))
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<EmbeddingTrainer>()?;
    module.add_class::<SeenPairs>()?;
    module.add_function(wrap_pyfunction!(embedding_scores, module)?)?;
    module.add_function(wrap_pyfunction!(embedding_chances, module)?)?;
    module.add_function(wrap_pyfunction!(embedding_top, module)?)
}
