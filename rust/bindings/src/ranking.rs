//! Rows sorted by a score, and the statistics of that order.

use liftwood_core::ranking::{self, Curve, Measured, Sample, Scores};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::run;

type Floats<'py> = Bound<'py, PyArray1<f64>>;

#[derive(FromPyObject)]
enum ScoreArray<'py> {
    Float(PyReadonlyArray1<'py, f64>),
    Integer(PyReadonlyArray1<'py, i64>),
}

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct Ranking {
    ranking: ranking::Ranking,
    threads: usize,
}

#[pymethods]
impl Ranking {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        py: Python<'_>,
        scores: ScoreArray<'_>,
        lowest_first: bool,
        arms: PyReadonlyArray1<'_, u8>,
        arm: u8,
        outcomes: PyReadonlyArray1<'_, f64>,
        is_binary: bool,
        arm_weights: [f64; 2],
        weights: Option<PyReadonlyArray1<'_, f64>>,
        clusters: Option<PyReadonlyArray1<'_, u32>>,
        threads: usize,
    ) -> PyResult<Self> {
        let sample = Sample {
            scores: match &scores {
                ScoreArray::Float(scores) => Scores::Float(scores.as_slice()?),
                ScoreArray::Integer(scores) => Scores::Integer(scores.as_slice()?),
            },
            lowest_first,
            arms: arms.as_slice()?,
            arm,
            outcomes: outcomes.as_slice()?,
            is_binary,
            arm_weights,
            weights: weights.as_ref().map(|weights| weights.as_slice()).transpose()?,
            clusters: clusters.as_ref().map(|clusters| clusters.as_slice()).transpose()?,
        };
        let ranking = run(py, threads, None, |workers| ranking::Ranking::new(&sample, workers))?;
        Ok(Self { ranking, threads })
    }

    fn area<'py>(&self, py: Python<'py>, qini: bool) -> PyResult<(f64, f64, Floats<'py>)> {
        let area = run(py, self.threads, None, |workers| self.ranking.area(curve(qini), workers))?;
        Ok(parts(py, area))
    }

    fn top_lift<'py>(
        &self,
        py: Python<'py>,
        share: f64,
    ) -> PyResult<Option<(f64, f64, Floats<'py>)>> {
        let lift = run(py, self.threads, None, |workers| self.ranking.top_lift(share, workers))?;
        Ok(lift.map(|lift| parts(py, lift)))
    }

    fn curve<'py>(&self, py: Python<'py>, qini: bool) -> PyResult<(Floats<'py>, Floats<'py>)> {
        let (shares, heights) = run(py, 1, None, |_| Ok(self.ranking.curve(curve(qini))))?;
        Ok((shares.into_pyarray(py), heights.into_pyarray(py)))
    }

    fn cumulative<'py>(&self, py: Python<'py>) -> PyResult<Floats<'py>> {
        let flat = run(py, 1, None, |_| {
            let pairs = self.ranking.cumulative().flat_map(|sums| [sums.weight, sums.outcome]);
            Ok(pairs.flatten().collect::<Vec<_>>())
        })?;
        Ok(flat.into_pyarray(py))
    }
}

fn curve(qini: bool) -> Curve {
    if qini { Curve::Qini } else { Curve::Uplift }
}

fn parts(py: Python<'_>, measured: Measured) -> (f64, f64, Floats<'_>) {
    (measured.value, measured.variance, measured.influences.into_pyarray(py))
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Ranking>()
}
