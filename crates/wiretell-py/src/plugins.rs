//! A user's attacks and defenses behind our traits. `wiretell/_plugins.py` gives them the methods that are called here.

use std::sync::Arc;

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use wiretell_attack::FeatureSet;
use wiretell_core::{Attack, Device, Error, Extractor, Host, Model, Result, Samples, Scores, Seed, Trace, Train, View};
use wiretell_defense::Transform;

use crate::job::{Job, raised};
use crate::trace::{Arrays, Columns, matrix};

#[derive(FromPyObject)]
pub struct AttackParts {
    pub name: String,
    /// A feature set, `auto` for the task's, or nothing for the traces themselves.
    features: Option<String>,
    deep: bool,
    fit: Py<PyAny>,
}

pub struct UserAttack(pub AttackParts, pub Job);

struct UserModel {
    predict: Py<PyAny>,
    features: Option<FeatureSet>,
    job: Job,
}

/// Makes what a model is shown without the GIL, and hands it over with it.
fn with_input<T>(
    job: &Job,
    samples: &Samples,
    features: Option<FeatureSet>,
    call: impl FnOnce(Bound<PyAny>) -> PyResult<T>,
) -> Result<T> {
    Ok(match features {
        Some(set) => {
            let rows = samples.features(&set)?;
            job.python(|py| call(matrix(py, &rows, set.columns().len())?.into_any()))
        }
        None => {
            let traces = Arrays::of_samples(samples)?;
            job.python(|py| call(traces.into_pyobject(py)?))
        }
    })
}

fn cannot_be_kept() -> Error {
    Error::Usage("a model from Python cannot be kept in a wiretell file".into())
}

impl Attack for UserAttack {
    fn fit(&self, train: &Train, seed: Seed, _: &dyn Host) -> Result<Box<dyn Model>> {
        let Self(parts, job) = self;
        let named =
            |name| if name == "auto" { wiretell_attack::usual_features(train.task(), View::Sizes) } else { name };
        let features = parts.features.as_deref().map(named).map(wiretell_attack::feature_set).transpose()?;
        let predict = with_input(job, train.samples(), features, |input| {
            let py = input.py();
            parts.fit.call1(py, (input, train.labels().to_vec().into_pyarray(py), train.classes(), seed.0 as u32))
        })?;
        Ok(Box::new(UserModel { predict, features, job: job.clone() }))
    }

    fn load(&self, _: &[u8], _: Device) -> Result<Box<dyn Model>> {
        Err(cannot_be_kept())
    }

    fn is_deep(&self) -> bool {
        self.0.deep
    }
}

impl Model for UserModel {
    fn predict(&self, samples: &Samples) -> Result<Scores> {
        with_input(&self.job, samples, self.features, |input| {
            let scores = self.predict.bind(input.py()).call1((input,))?;
            Ok(scores.extract::<PyReadonlyArray2<f32>>()?.as_array().outer_iter().map(|row| row.to_vec()).collect())
        })
    }

    fn save(&self) -> Result<Vec<u8>> {
        Err(cannot_be_kept())
    }
}

#[derive(FromPyObject)]
pub struct DefenseParts {
    pub name: String,
    looks_ahead: bool,
    fit: Option<Py<PyAny>>,
    apply: Py<PyAny>,
}

pub struct UserDefense(pub DefenseParts, pub Job);

impl Transform for UserDefense {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Transform>>> {
        let Some(fit) = &self.0.fit else { return Ok(None) };
        let fitted = with_input(&self.1, train.samples(), None, |traces| {
            let py = traces.py();
            fit.call1(py, (traces, train.labels().to_vec().into_pyarray(py)))?.extract(py)
        })?;
        Ok(Some(Arc::new(Self(fitted, self.1.clone()))))
    }

    fn apply(&self, trace: &Trace, seed: u32, is_compared: bool) -> Trace {
        self.1.python(|py| {
            self.0
                .apply
                .bind(py)
                .call1((Arrays::new(&trace.packets, trace.span), seed, is_compared))?
                .extract::<Columns>()?
                .trace()
        })
    }

    fn looks_ahead(&self) -> bool {
        self.0.looks_ahead
    }

    fn refuse(&self, error: Error) -> ! {
        self.1.fail(raised(error))
    }
}
