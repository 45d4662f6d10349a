//! The Python module `wiretell._native`. `python/wiretell` gives it its public form.

mod command;
mod estimator;
mod job;
mod plugins;
mod trace;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::command::{Reply, call, run};
    #[pymodule_export]
    use super::estimator::{Model, features};
    #[pymodule_export]
    use super::job::{InputError, UsageError};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
