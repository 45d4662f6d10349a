//! Our attacks and features on traces from Python.

use std::sync::Arc;

use numpy::PyArray2;
use pyo3::prelude::*;
use wiretell_audit::loose::{self, Classifier};
use wiretell_core::{Row, Seed};

use crate::job::{Job, raised};
use crate::trace::{Columns, matrix};

/// A feature set's names, and a row for each trace.
#[pyfunction]
pub fn features<'py>(
    py: Python<'py>,
    set: String,
    columns: Vec<Columns>,
    threads: usize,
) -> PyResult<(Vec<String>, Bound<'py, PyArray2<f32>>)> {
    let traces = Columns::traces(&columns, threads)?;
    let (names, rows) = Job::in_pool(py, threads, move || loose::features(&set, traces))?;
    matrix(py, &rows, names.len()).map(|matrix| (names, matrix))
}

/// What an attack learnt.
#[pyclass(frozen, module = "wiretell._native")]
pub struct Model {
    spec: String,
    classifier: Arc<Classifier>,
}

#[pymethods]
impl Model {
    /// Restores a model from its state.
    #[new]
    fn new(py: Python, spec: String, state: &[u8]) -> PyResult<Self> {
        Ok(Self { classifier: py.detach(|| Classifier::load(&spec, state)).map_err(raised)?.into(), spec })
    }

    fn __getnewargs__(&self, py: Python) -> PyResult<(&str, Vec<u8>)> {
        Ok((&self.spec, py.detach(|| self.classifier.save()).map_err(raised)?))
    }

    #[staticmethod]
    fn fit(
        py: Python,
        spec: String,
        columns: Vec<Columns>,
        marks: Vec<[usize; 2]>,
        seed: u64,
        threads: usize,
    ) -> PyResult<Self> {
        let traces = Columns::traces(&columns, threads)?;
        Job::in_pool(py, threads, move || {
            Ok(Self { classifier: Classifier::fit(&spec, traces, marks, Seed(seed))?.into(), spec })
        })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<Columns>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let (traces, classifier) = (Columns::traces(&columns, threads)?, self.classifier.clone());
        let rows: Vec<Row> =
            Job::in_pool(py, threads, move || classifier.predict(traces))?.into_iter().map(Row::from).collect();
        matrix(py, &rows, rows.first().map_or(0, |row| row.len()))
    }
}
