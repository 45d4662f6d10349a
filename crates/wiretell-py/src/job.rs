//! Work that runs without the GIL, and stops on Ctrl-C or on an exception in a user's code.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use wiretell_core::{Error, Interrupt, Result};

pyo3::create_exception!(wiretell, UsageError, PyValueError, "The request is wrong, whatever the data.");
pyo3::create_exception!(wiretell, InputError, PyValueError, "The data cannot answer the request.");

const SIGNALS_EVERY: Duration = Duration::from_millis(50);

pub fn raised(error: Error) -> PyErr {
    match error {
        Error::Usage(message) => UsageError::new_err(message),
        Error::Input(message) => InputError::new_err(message),
    }
}

#[derive(Clone, Default)]
pub struct Job {
    pub interrupt: Interrupt,
    failure: Arc<OnceLock<PyErr>>,
}

impl Job {
    /// Ends the job with an exception, which its caller gets as it is.
    pub fn fail(&self, error: PyErr) -> ! {
        let _ = self.failure.set(error);
        self.interrupt.stop()
    }

    /// Runs Python from one of the job's threads.
    pub fn python<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> T {
        Interrupt::check();
        Python::attach(call).unwrap_or_else(|error| self.fail(error))
    }

    /// Waits for work on another thread. On a signal it returns at once, and the work stops at its next check.
    pub fn wait<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (sender, mut receiver) = channel();
        std::thread::Builder::new().spawn(move || sender.send(work()).is_ok())?;
        loop {
            let received;
            (received, receiver) = py.detach(|| (receiver.recv_timeout(SIGNALS_EVERY), receiver));
            match (received, self.failure.get()) {
                (Err(RecvTimeoutError::Timeout), _) => py.check_signals().inspect_err(|_| self.interrupt.raise())?,
                (_, Some(failure)) => return Err(failure.clone_ref(py)),
                (Ok(outcome), _) => return outcome.map_err(raised),
                (Err(_), _) => return Err(PyRuntimeError::new_err("wiretell has crashed; this is a bug in it")),
            }
        }
    }

    /// The same for work that needs threads of its own; 0 means one for each core.
    pub fn in_pool<T: Send + 'static>(
        py: Python,
        threads: usize,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let job = Self::default();
        let interrupt = job.interrupt.clone();
        job.wait(py, move || interrupt.run(threads, work))
    }
}
