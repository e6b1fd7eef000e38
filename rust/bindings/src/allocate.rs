use pyo3::prelude::*;

pub fn export(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}
