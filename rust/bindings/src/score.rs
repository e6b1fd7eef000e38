//! Heads, and the scorer compiled from a head and its trees.

mod row;

use liftwood_core::error::Error;
use liftwood_core::score::{self, Input, Step};
use liftwood_core::simd::Instructions;
use liftwood_core::stored::Stored;
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::bins::{Bins, PyColumn, borrow};
use crate::call::{refusal, run};
use crate::trees::Ensemble;

/// The operation, its operands, and for a weighted sum their weights and the bias.
type PyStep = (String, Vec<u32>, Vec<f64>, f64);

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct Head(pub score::Head);

#[pymethods]
impl Head {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        score::Head::from_bytes(bytes).map(Self).map_err(refusal)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().map_err(refusal)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.to_bytes()?,))
    }

    #[staticmethod]
    fn of(inputs: u32, steps: Vec<PyStep>, outputs: Vec<u32>) -> PyResult<Self> {
        let convert =
            |(operation, operands, weights, bias): PyStep| match (&*operation, &operands[..]) {
                ("weighted", _) => {
                    Ok(Step::Weighted { bias, terms: operands.into_iter().zip(weights).collect() })
                }
                ("sigmoid", &[operand]) => Ok(Step::Sigmoid(operand)),
                ("product", &[one, other]) => Ok(Step::Product(one, other)),
                ("ratio", &[one, other]) => Ok(Step::Ratio(one, other)),
                _ => Err(refusal(Error::Invalid("unknown step".into()))),
            };
        let head = score::Head {
            inputs,
            steps: steps.into_iter().map(convert).collect::<PyResult<_>>()?,
            outputs,
        };
        head.check().map(|()| Self(head)).map_err(refusal)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.outputs.len()
    }

    fn needs(&self, first_output: usize, end: usize) -> PyResult<Vec<bool>> {
        self.0.needs(first_output..end).map_err(refusal)
    }

    fn apply(
        &self,
        py: Python<'_>,
        inputs: PyReadonlyArray2<f64>,
        first_output: usize,
        mut out: PyReadwriteArray2<f64>,
    ) -> PyResult<()> {
        let outputs = first_output..first_output + out.shape()[0];
        let (inputs, out) = (inputs.as_slice()?, out.as_slice_mut()?);
        run(py, 1, None, |_| self.0.apply(inputs, outputs, out))
    }
}

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct Scorer {
    scorer: score::Scorer,
    bins: Py<Bins>,
}

#[pymethods]
impl Scorer {
    #[new]
    fn new(
        py: Python<'_>,
        bins: Py<Bins>,
        ensembles: Vec<Bound<Ensemble>>,
        head: &Head,
    ) -> PyResult<Self> {
        let ensembles: Vec<_> = ensembles.iter().map(|ensemble| &ensemble.get().0).collect();
        let scorer = run(py, 1, None, |_| {
            score::Scorer::new(&bins.get().0, &ensembles, &head.0, Instructions::best())
        })?;
        Ok(Self { scorer, bins })
    }

    fn score(
        &self,
        py: Python<'_>,
        columns: Vec<PyColumn>,
        first_output: usize,
        mut out: PyReadwriteArray2<f64>,
        threads: usize,
    ) -> PyResult<()> {
        let outputs = first_output..first_output + out.shape()[0];
        let (columns, out) = (borrow(&columns)?, out.as_slice_mut()?);
        run(py, threads, None, |workers| {
            self.scorer.score(Input::Values(&columns), outputs, out, workers)
        })
    }

    fn score_binned(
        &self,
        py: Python<'_>,
        matrix: PyReadonlyArray2<u8>,
        rows: PyReadonlyArray1<u32>,
        mut out: PyReadwriteArray2<f64>,
        threads: usize,
    ) -> PyResult<()> {
        let (input, outputs) =
            (Input::Binned(self.bins.get().matrix(&matrix)?, rows.as_slice()?), 0..out.shape()[0]);
        let out = out.as_slice_mut()?;
        run(py, threads, None, |workers| self.scorer.score(input, outputs, out, workers))
    }

    fn variances(
        &self,
        py: Python<'_>,
        columns: Vec<PyColumn>,
        ensemble: usize,
        mut out: PyReadwriteArray2<f64>,
        threads: usize,
    ) -> PyResult<()> {
        let (columns, out) = (borrow(&columns)?, out.as_slice_mut()?);
        run(py, threads, None, |workers| {
            self.scorer.variances(Input::Values(&columns), ensemble, out, workers)
        })
    }
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Head>()?;
    module.add_class::<row::RowScorer>()?;
    module.add_class::<Scorer>()
}
