//! Shapley values of a head and its trees.

use liftwood_core::bins::{Matrix, row_stride};
use liftwood_core::shap::{self, Question};
use liftwood_core::simd::Instructions;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::bins::{Bins, PyColumn, borrow};
use crate::call::run;
use crate::score::Head;
use crate::trees::Ensemble;

/// The outputs' weights, each feature's player, and whether to set pairs apart.
type PyQuestion<'py> = (PyReadonlyArray2<'py, f64>, Vec<u16>, bool);

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct Explainer {
    explainer: shap::Explainer,
    bins: Py<Bins>,
}

#[pymethods]
impl Explainer {
    #[new]
    fn new(
        py: Python<'_>,
        bins: Py<Bins>,
        ensembles: Vec<Bound<Ensemble>>,
        head: &Head,
    ) -> PyResult<Self> {
        let ensembles: Vec<_> = ensembles.iter().map(|ensemble| &ensemble.get().0).collect();
        let explainer = run(py, 1, None, |_| {
            shap::Explainer::new(&bins.get().0, &ensembles, &head.0, Instructions::best())
        })?;
        Ok(Self { explainer, bins })
    }

    #[getter]
    fn are_exact(&self) -> Vec<bool> {
        self.explainer.are_exact()
    }

    fn explain(
        &self,
        py: Python<'_>,
        columns: Vec<PyColumn>,
        question: PyQuestion,
        mut out: PyReadwriteArray2<f64>,
        threads: usize,
    ) -> PyResult<()> {
        let (weights, players, pairs) = question;
        let question = Question { weights: weights.as_slice()?, players: &players, pairs };
        let (bins, columns, out) = (&self.bins.get().0, borrow(&columns)?, out.as_slice_mut()?);
        run(py, threads, None, |workers| {
            let mut bytes = vec![0; out.len() / question.columns() * row_stride(columns.len())];
            bins.write_rows(&columns, &mut bytes, workers)?;
            self.explainer.explain(Matrix::new(bins, &bytes)?, question, out, workers)
        })
    }
}

#[pyfunction]
fn recounted(
    py: Python<'_>,
    ensemble: &Ensemble,
    bins: &Bins,
    matrix: PyReadonlyArray2<u8>,
    rows: PyReadonlyArray1<u32>,
    threads: usize,
) -> PyResult<Ensemble> {
    let (matrix, rows) = (bins.matrix(&matrix)?, rows.as_slice()?);
    run(py, threads, None, |workers| shap::recounted(&ensemble.0, matrix, rows, workers))
        .map(Ensemble)
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Explainer>()?;
    module.add_function(wrap_pyfunction!(recounted, module)?)
}
