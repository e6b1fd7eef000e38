//! Columns, and the bins that they fall in.

use liftwood_core::bins::{self, Column, Edges, Kind, Matrix, Values};
use liftwood_core::stored::Stored;
use numpy::{
    IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::call::{optional, refusal, run};

pub enum PyValues<'py> {
    F32(PyReadonlyArray1<'py, f32>),
    F64(PyReadonlyArray1<'py, f64>),
    I32(PyReadonlyArray1<'py, i32>),
    I64(PyReadonlyArray1<'py, i64>),
    U64(PyReadonlyArray1<'py, u64>),
    Bins(PyReadonlyArray1<'py, u8>),
}

/// Not derived, since that would word an error for each type that an array turns out not to have.
impl<'py> FromPyObject<'_, 'py> for PyValues<'py> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        macro_rules! either {
            ($($variant:ident $element:ty),*) => {$(
                if let Ok(typed) = array.cast::<PyArray1<$element>>() {
                    return Ok(Self::$variant(typed.try_readonly()?));
                }
            )*};
        }
        either!(F32 f32, F64 f64, I32 i32, I64 i64, U64 u64, Bins u8);
        Err(PyTypeError::new_err("a column must be a 1-D array of numbers or bins"))
    }
}

pub type PyColumn<'py> = (PyValues<'py>, Option<PyReadonlyArray1<'py, bool>>);

pub fn borrow<'a>(columns: &'a [PyColumn]) -> PyResult<Vec<Column<'a>>> {
    let column = |(values, missing): &'a PyColumn| {
        let values = match values {
            PyValues::F32(array) => Values::F32(array.as_slice()?),
            PyValues::F64(array) => Values::F64(array.as_slice()?),
            PyValues::I32(array) => Values::I32(array.as_slice()?),
            PyValues::I64(array) => Values::I64(array.as_slice()?),
            PyValues::U64(array) => Values::U64(array.as_slice()?),
            PyValues::Bins(array) => Values::Bins(array.as_slice()?),
        };
        Ok(Column { values, missing: optional(missing)? })
    };
    columns.iter().map(column).collect()
}

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct Bins(pub bins::Bins);

impl Bins {
    pub fn matrix<'a>(&'a self, bytes: &'a PyReadonlyArray2<u8>) -> PyResult<Matrix<'a>> {
        Matrix::new(&self.0, bytes.as_slice()?).map_err(refusal)
    }
}

#[pymethods]
impl Bins {
    #[new]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        bins::Bins::from_bytes(bytes).map(Self).map_err(refusal)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().map_err(refusal)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.to_bytes()?,))
    }

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        columns: Vec<PyColumn>,
        category_bins: Vec<Option<u16>>,
        most_bins: usize,
        threads: usize,
    ) -> PyResult<Self> {
        let columns = borrow(&columns)?;
        let kinds: Vec<_> =
            category_bins.iter().map(|bins| bins.map_or(Kind::Number, Kind::Category)).collect();
        run(py, threads, None, |workers| bins::Bins::fit(&columns, &kinds, most_bins, workers))
            .map(Self)
    }

    #[getter]
    fn row_stride(&self) -> usize {
        bins::row_stride(self.0.features().len())
    }

    #[getter]
    fn category_bins(&self) -> Vec<Option<usize>> {
        self.0.features().iter().map(Edges::category_bins).collect()
    }

    fn edges(&self, py: Python<'_>) -> PyResult<Vec<Py<PyAny>>> {
        let convert = |edges: &Edges| match edges {
            Edges::Float(edges) => edges.into_py_any(py),
            Edges::Integer(edges) => edges.into_py_any(py),
            Edges::Category(_) => Vec::<f64>::new().into_py_any(py),
        };
        self.0.features().iter().map(convert).collect()
    }

    fn select(&self, features: Vec<usize>) -> PyResult<Self> {
        self.0.select(&features).map(Self).map_err(refusal)
    }

    fn write_rows(
        &self,
        py: Python<'_>,
        columns: Vec<PyColumn>,
        mut out: PyReadwriteArray2<u8>,
        threads: usize,
    ) -> PyResult<()> {
        let (columns, out) = (borrow(&columns)?, out.as_slice_mut()?);
        run(py, threads, None, |workers| self.0.write_rows(&columns, out, workers))
    }

    fn count<'py>(
        &self,
        py: Python<'py>,
        matrix: PyReadonlyArray2<u8>,
        groups: PyReadonlyArray1<u8>,
        group_count: usize,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let (matrix, groups) = (self.matrix(&matrix)?, groups.as_slice()?);
        let counts = run(py, threads, None, |workers| matrix.count(groups, group_count, workers))?;
        Ok(counts.into_pyarray(py))
    }
}

pub fn export(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Bins>()
}
