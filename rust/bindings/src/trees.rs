//! Fitted trees.

use liftwood_core::error::Error;
use liftwood_core::stored::Stored;
use liftwood_core::tree;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::{refusal, run};

/// The feature, the left child, the gain and the bins that go right.
type PySplit = (u16, u32, f64, Vec<u8>);
/// Its rows, values and split.
type PyNode<'a> = (u32, &'a [f64], Option<PySplit>);

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct Ensemble(pub tree::Ensemble);

impl Ensemble {
    pub fn tree(&self, number: usize) -> PyResult<&tree::Tree> {
        self.0.trees.get(number).ok_or_else(|| refusal(Error::Invalid("no such tree".into())))
    }
}

#[pymethods]
impl Ensemble {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, 1, None, |_| tree::Ensemble::from_bytes(bytes)).map(Self)
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        run(py, 1, None, |_| self.0.to_bytes())
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Vec<u8>,)> {
        Ok((self.to_bytes(py)?,))
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    #[getter]
    fn leaf_counts(&self) -> Vec<usize> {
        self.0.trees.iter().map(|tree| tree.nodes.len().div_ceil(2)).collect()
    }

    fn importances(&self, features: usize) -> PyResult<Vec<f64>> {
        self.0.importances(features).map_err(refusal)
    }

    fn nodes(&self, tree: usize) -> PyResult<Vec<PyNode<'_>>> {
        let tree = self.tree(tree)?;
        let convert = |split: &tree::Split| {
            let right = (0..=u8::MAX).filter(|&bin| split.rule.sends_right(bin));
            (split.feature, split.left, split.gain, right.collect())
        };
        let nodes = tree.nodes.iter().enumerate();
        Ok(nodes
            .map(|(at, node)| (node.rows, tree.value(at), node.split.as_ref().map(convert)))
            .collect())
    }

    #[staticmethod]
    fn weighted_sum(
        py: Python<'_>,
        parts: Vec<(Bound<Self>, f64)>,
        bin_counts: PyReadonlyArray2<u32>,
    ) -> PyResult<Self> {
        let parts: Vec<_> = parts.iter().map(|(part, weight)| (&part.get().0, *weight)).collect();
        let bin_counts = bin_counts.as_slice()?.as_chunks().0;
        run(py, 1, None, |_| tree::Ensemble::weighted_sum(&parts, bin_counts)).map(Self)
    }

    #[staticmethod]
    fn merged(py: Python<'_>, forests: Vec<Bound<Self>>) -> PyResult<Self> {
        let forests: Vec<_> = forests.iter().map(|forest| &forest.get().0).collect();
        run(py, 1, None, |_| tree::Ensemble::merged(&forests)).map(Self)
    }

    fn given(&self, feature: u16, bin: u8) -> Self {
        Self(self.0.given(feature, bin))
    }

    fn pruned(&self, tree: usize, worth_as_leaf: PyReadonlyArray1<f64>) -> PyResult<Self> {
        let pruned = self.tree(tree)?.pruned(worth_as_leaf.as_slice()?).map_err(refusal)?;
        Ok(Self(tree::Ensemble::averaging(vec![pruned])))
    }
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Ensemble>()
}
