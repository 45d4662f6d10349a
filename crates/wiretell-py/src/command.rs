//! Commands, and what they reply.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use wiretell::{Caller, Keep};
use wiretell_audit::{Named, Plugins};
use wiretell_core::{Observation, Side};
use wiretell_defense::WholeTrace;
use wiretell_io::write::{Column, Kind};

use crate::job::Job;
use crate::plugins::{AttackParts, DefenseParts, UserAttack, UserDefense};
use crate::trace::Arrays;

/// Runs the command line, and gives its exit status. `code` is this module's file.
#[pyfunction]
pub fn run(py: Python, arguments: Vec<OsString>, code: PathBuf) -> u8 {
    py.detach(|| Caller { code: Some(code), ..Caller::default() }.run(arguments))
}

/// Runs a command and keeps its reply. `keep` is `table`, `dataset` or empty.
#[pyfunction]
pub fn call(
    py: Python,
    arguments: Vec<OsString>,
    code: PathBuf,
    keep: &str,
    attacks: Vec<AttackParts>,
    defenses: Vec<DefenseParts>,
) -> PyResult<Reply> {
    let job = Job::default();
    let attack =
        |parts: AttackParts| Named { spec: parts.name.clone(), value: Arc::new(UserAttack(parts, job.clone())) as _ };
    let defense = |parts: DefenseParts| Named {
        spec: parts.name.clone(),
        value: Arc::new(WholeTrace(Arc::new(UserDefense(parts, job.clone())))) as _,
    };
    let caller = Caller {
        plugins: Plugins {
            attacks: attacks.into_iter().map(attack).collect(),
            defenses: defenses.into_iter().map(defense).collect(),
        },
        keep: match keep {
            "table" => Keep::Table,
            "dataset" => Keep::Dataset,
            _ => Keep::Nothing,
        },
        interrupt: job.interrupt.clone(),
        code: Some(code),
    };
    job.wait(py, move || caller.call(arguments)).map(Reply)
}

/// What a command has to say.
#[pyclass(module = "wiretell._native")]
pub struct Reply(wiretell::Reply);

/// A column's values, and for text the offsets into its bytes. Each array takes over our buffer.
type Buffers<'py> = (String, Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);
/// Traces, with each one's name, classes and group.
type Labelled = (Vec<Arrays>, Vec<(String, String, usize)>);

#[pymethods]
impl Reply {
    #[getter]
    fn json(&self) -> &str {
        &self.0.json
    }

    #[getter]
    fn text(&self) -> &str {
        &self.0.text
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }

    fn html(&self, py: Python) -> Option<String> {
        py.detach(|| self.0.html())
    }

    fn take_table<'py>(&mut self, py: Python<'py>) -> Vec<Buffers<'py>> {
        let buffers = |(name, kind, Column { integers, reals, text, mut text_ends })| match kind {
            Kind::Integer => (name, integers.into_pyarray(py).into_any(), None),
            Kind::Real => (name, reals.into_pyarray(py).into_any(), None),
            Kind::Text => {
                text_ends.insert(0, 0);
                (name, text.into_bytes().into_pyarray(py).into_any(), Some(text_ends.into_pyarray(py).into_any()))
            }
        };
        std::mem::take(&mut self.0.table).into_iter().map(buffers).collect()
    }

    fn take_samples(&mut self, py: Python) -> PyResult<Labelled> {
        let Some(dataset) = self.0.dataset.take() else { return Ok(Labelled::default()) };
        Job::in_pool(py, 0, move || {
            let scored = wiretell_core::Fold::all_training(&dataset).scored(&dataset, Side::Train);
            let samples = || scored.iter().map(|&index| &dataset.samples[index]);
            let mut traces = Arrays::of_samples(&Observation::undefended(&dataset).samples(scored.clone()))?;
            for (trace, sample) in traces.iter_mut().zip(samples()) {
                trace.add_flow(&dataset.recordings[sample.recording].trace)?;
            }
            Ok((traces, samples().map(|sample| (dataset.name(sample), dataset.label(sample), sample.group)).collect()))
        })
    }
}
