//! From a mapping of Python values to a dict of scores. It keeps the GIL, since giving that up
//! would cost more than the work.

use std::panic::{AssertUnwindSafe, catch_unwind};

use liftwood_core::bins::{MISSING, Pending, SingleBinner, Values};
use liftwood_core::score::Selection;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString, PyType};

use super::Scorer;
use crate::call::refusal;

/// What a feature takes as it is, and the Python function that encodes any other value.
#[derive(FromPyObject)]
struct Reader {
    name: Py<PyString>,
    takes_numbers: bool,
    is_float32: bool,
    /// The bin of each level of a category.
    levels: Option<Py<PyDict>>,
    /// Gives None, a float, an int or a `numpy.float32`, and for a category its bin.
    encode: Py<PyAny>,
}

#[pyclass(frozen, module = "liftwood.engine._core")]
pub struct RowScorer {
    scorer: Py<Scorer>,
    binner: SingleBinner,
    selection: Selection,
    readers: Vec<Reader>,
    names: Vec<Py<PyString>>,
    /// Gives a plain dict with every feature for any other row, or raises.
    as_dict: Py<PyAny>,
    float32: Py<PyType>,
}

#[pymethods]
impl RowScorer {
    #[new]
    fn new(
        py: Python<'_>,
        scorer: Py<Scorer>,
        readers: Vec<Reader>,
        first_output: usize,
        names: Vec<Py<PyString>>,
        as_dict: Py<PyAny>,
    ) -> PyResult<Self> {
        let outputs = first_output..first_output + names.len();
        let selection = scorer.get().scorer.select(outputs).map_err(refusal)?;
        let binner = SingleBinner::new(&scorer.get().bins.get().0);
        let float32 = py.import("numpy")?.getattr("float32")?.cast_into()?.unbind();
        Ok(Self { scorer, binner, selection, readers, names, as_dict, float32 })
    }

    fn score<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        catch_unwind(AssertUnwindSafe(|| self.scores(row))).unwrap_or_else(|_| {
            Err(PyRuntimeError::new_err("Liftwood's engine failed: this is a bug"))
        })
    }
}

impl RowScorer {
    fn scores<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        let py = row.py();
        let made_plain = || PyResult::Ok(self.as_dict.bind(py).call1((row,))?.cast_into()?);
        let values =
            row.cast_exact::<PyDict>().map_or_else(|_| made_plain(), |it| Ok(it.clone()))?;
        let mut pending = Vec::with_capacity(self.readers.len());
        for (feature, reader) in self.readers.iter().enumerate() {
            let value = match values.get_item(&reader.name)? {
                Some(value) => value,
                None => made_plain()?.into_any().get_item(&reader.name)?,
            };
            pending.push(self.bin(feature, reader, &value)?);
        }
        let bins: Vec<u8> = pending.iter().map(|it| it.bin()).collect();
        let scores = self.scorer.get().scorer.score_one(&bins, &self.selection).map_err(refusal)?;
        let out = PyDict::new(py);
        self.names.iter().zip(scores).try_for_each(|(name, score)| out.set_item(name, score))?;
        Ok(out)
    }

    #[inline(always)]
    fn bin(&self, feature: usize, reader: &Reader, value: &Bound<PyAny>) -> PyResult<Pending<'_>> {
        let encoded = || reader.encode.bind(value.py()).call1((value,));
        if value.is_none() {
            return Ok(Pending::ready(MISSING));
        }
        if let Some(levels) = &reader.levels {
            let is_text = value.is_exact_instance_of::<PyString>();
            let known = if is_text { levels.bind(value.py()).get_item(value)? } else { None };
            return known.map_or_else(encoded, Ok)?.extract().map(Pending::ready);
        }
        if reader.takes_numbers
            && let Some(bin) = self.bin_of_number(feature, reader, value)?
        {
            return Ok(bin);
        }
        Ok(self.bin_of_number(feature, reader, &encoded()?)?.unwrap_or(Pending::ready(MISSING)))
    }

    #[inline(always)]
    fn bin_of_number(
        &self,
        feature: usize,
        reader: &Reader,
        value: &Bound<PyAny>,
    ) -> PyResult<Option<Pending<'_>>> {
        let bins = &self.scorer.get().bins.get().0;
        // A closure would not be inlined, and the type of the value then not known.
        macro_rules! bin {
            ($kind:ident, $value:expr) => {
                self.binner.read(bins, feature, Values::$kind(&[$value])).map(Some).map_err(refusal)
            };
        }
        if let Ok(float) = value.cast::<PyFloat>() {
            return match reader.is_float32 {
                true => bin!(F32, float.value() as f32),
                false => bin!(F64, float.value()),
            };
        }
        if value.is_instance_of::<PyInt>() {
            return match (value.extract::<i64>(), reader.is_float32) {
                (Ok(integer), true) => bin!(F32, integer as f32),
                (Ok(integer), false) => bin!(I64, integer),
                (Err(_), true) => Ok(None),
                (Err(_), false) => value.extract().map_or(Ok(None), |it| bin!(U64, it)),
            };
        }
        match value.get_type().is(&self.float32) {
            true => bin!(F32, value.extract()?),
            false => Ok(None),
        }
    }
}
