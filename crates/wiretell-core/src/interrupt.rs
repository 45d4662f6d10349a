//! Stops a job from outside, as Ctrl-C does in a program that has to live on.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static WATCHED: OnceCell<Interrupt> = const { OnceCell::new() };
}

/// A flag that a job's threads watch. They stop by unwinding, so long loops need no way to fail.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

struct Stopped;

impl Interrupt {
    /// Asks the job to stop.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Runs a job on threads of its own; 0 means one for each core.
    pub fn run<T: Send>(&self, threads: usize, job: impl FnOnce() -> crate::Result<T> + Send) -> crate::Result<T> {
        let own = self.clone();
        let watch = move |_| WATCHED.with(|watched| drop(watched.set(own.clone())));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(watch).build();
        let pool = pool.map_err(|error| crate::Error::Usage(format!("--threads: {error}")));
        match catch_unwind(AssertUnwindSafe(|| pool?.install(job))) {
            Ok(outcome) => outcome,
            Err(_) if self.0.load(Ordering::Relaxed) => Err(crate::Error::Input("interrupted".into())),
            Err(panic) => resume_unwind(panic),
        }
    }

    /// Stops the job from within.
    pub fn stop(&self) -> ! {
        self.raise();
        resume_unwind(Box::new(Stopped))
    }

    /// Stops here if this thread's job has been asked to.
    #[inline]
    pub fn check() {
        WATCHED.with(|watched| watched.get().filter(|own| own.0.load(Ordering::Relaxed)).map(Self::stop));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_stops_at_its_next_check_and_no_other_does() {
        let (stopped, other) = (Interrupt::default(), Interrupt::default());
        stopped.raise();
        let job = || {
            rayon::join(Interrupt::check, Interrupt::check);
            Ok(7)
        };
        assert_eq!([stopped.run(2, job), other.run(2, job)], [Err(crate::Error::Input("interrupted".into())), Ok(7)]);
    }
}
