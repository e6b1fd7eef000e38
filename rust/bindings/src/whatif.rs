//! Rows scored under changes, and the choice among those.

use liftwood_core::simd::Instructions;
use liftwood_core::whatif::{self, Candidates, Change, Menu, Standard, Sweep};
use numpy::{
    IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray3,
    PyUntypedArrayMethods,
};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::call::run;
use crate::score::Head;
use crate::trees::Ensemble;

/// The features, and their bins by option, row and feature.
type PyChange<'py> = (Vec<usize>, PyReadonlyArray3<'py, u8>);
/// Costs, positions, origins and variances.
type PyMenu<'py> = (Vec<f64>, Vec<f64>, PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f32>);

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct Sweeper(whatif::Sweeper);

#[pymethods]
impl Sweeper {
    #[staticmethod]
    fn of(
        py: Python<'_>,
        ensembles: Vec<Bound<Ensemble>>,
        features: usize,
        head: &Head,
        first_output: usize,
        end: usize,
    ) -> PyResult<Option<Self>> {
        let ensembles: Vec<_> = ensembles.iter().map(|ensemble| &ensemble.get().0).collect();
        let (outputs, instructions) = (first_output..end, Instructions::best());
        let sweeper = run(py, 1, None, |_| {
            whatif::Sweeper::new(&ensembles, features, &head.0, outputs, instructions)
        })?;
        Ok(sweeper.map(Self))
    }

    fn score(
        &self,
        py: Python<'_>,
        matrix: PyReadonlyArray2<u8>,
        changes: Vec<PyChange>,
        mut out: PyReadwriteArray3<f64>,
    ) -> PyResult<()> {
        let mut borrowed = Vec::new();
        for (features, bins) in &changes {
            let (options, by_row) = (bins.shape()[0], bins.shape()[1] != 1);
            borrowed.push(Change { features, options, bins: bins.as_slice()?, by_row });
        }
        let (bins, out) = (matrix.as_slice()?, out.as_slice_mut()?);
        let sweep = Sweep { bins, stride: matrix.shape()[1], changes: &borrowed };
        run(py, 1, None, |_| self.0.score(sweep, out))
    }
}

#[pyfunction]
fn choose_changes(
    py: Python<'_>,
    scores: PyReadonlyArray2<f64>,
    menus: Vec<PyMenu>,
    caution: f64,
    least_gain: f64,
    of_chances: bool,
    top: usize,
) -> PyResult<Py<PyAny>> {
    let mut borrowed = Vec::new();
    for (costs, positions, origins, variances) in &menus {
        let (origins, variances) = (origins.as_slice()?, variances.as_slice()?);
        borrowed.push(Menu { costs, positions, origins, variances });
    }
    let candidates =
        Candidates { rows: scores.shape()[1], scores: scores.as_slice()?, menus: &borrowed };
    let standard = Standard { caution, least_gain, of_chances };
    let advice = run(py, 1, None, |_| whatif::choose(&candidates, standard, top))?;
    let [rows, ranks, options] =
        [advice.rows, advice.ranks, advice.options].map(|numbers| numbers.into_pyarray(py));
    let [gains, noises] = [advice.gains, advice.noises].map(|amounts| amounts.into_pyarray(py));
    (rows, ranks, options, gains, noises).into_py_any(py)
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Sweeper>()?;
    module.add_function(wrap_pyfunction!(choose_changes, module)?)
}
