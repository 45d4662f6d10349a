//! What the command line offers to a command that trains: a device, progress and checkpoints.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wiretell_audit::cells::{Cell, Store};
use wiretell_audit::{Progress, percent};
use wiretell_core::{Device, Host, Result, Status};

use crate::Caller;
use crate::checkpoints::Checkpoints;
use crate::console::{Console, time_left};

/// How often a line is written where there is no terminal to draw on, as in a cluster's log.
const LOG_EVERY: Duration = Duration::from_secs(10);

/// When the present training run was first heard of, and how far it was then and last.
struct Pace {
    began: Instant,
    first_step: usize,
    last_step: usize,
    logged: Instant,
}

pub struct Workbench<'a> {
    pub console: &'a Console,
    pub caller: &'a Caller,
    /// The folder from which the files in SPECs are found.
    pub base: PathBuf,
    store: Option<&'a dyn Store>,
    /// The cells that an audit is to run, if not all.
    pub only: Option<&'a [&'a Cell]>,
    device: Device,
    checkpoints: Mutex<Option<Checkpoints>>,
    pace: Mutex<Option<Pace>>,
    task: Mutex<String>,
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Workbench<'a> {
    /// Refuses a device that is not there, before any work is done.
    pub fn new(console: &'a Console, caller: &'a Caller, device: Device, checkpoints: Option<PathBuf>) -> Result<Self> {
        wiretell_nn::check_device(device)?;
        let checkpoints = Mutex::new(checkpoints.map(Checkpoints::new));
        let (base, pace, task) = Default::default();
        Ok(Self { console, caller, base, store: None, only: None, device, checkpoints, pace, task })
    }

    /// One like this, with files found from another folder.
    pub fn based_in(&self, folder: &Path) -> Self {
        let checkpoints = locked(&self.checkpoints).as_ref().map(|own| Checkpoints::new(own.folder.clone()));
        let (pace, task) = Default::default();
        Self { base: folder.into(), checkpoints: Mutex::new(checkpoints), pace, task, ..*self }
    }

    /// One like this, for one audit of a study.
    pub fn for_cells<'b>(
        &'b self,
        console: &'b Console,
        store: &'b dyn Store,
        only: Option<&'b [&'b Cell]>,
    ) -> Workbench<'b> {
        Workbench { console, store: Some(store), only, ..self.based_in(&self.base) }
    }

    /// Whether the audit is to run some cell that `is_meant` accepts.
    pub fn wants(&self, is_meant: impl Fn(&Cell) -> bool) -> bool {
        self.only.is_none_or(|cells| cells.iter().any(|cell| is_meant(cell)))
    }

    /// The command has succeeded, so nothing is left to resume.
    pub fn clear_checkpoints(&self) {
        locked(&self.checkpoints).iter().for_each(Checkpoints::clear);
    }
}

impl Progress for Workbench<'_> {
    fn plan(&self, steps: usize) {
        self.console.plan(steps);
    }

    fn step(&self, what: &str) {
        what.clone_into(&mut locked(&self.task));
        self.console.step(what);
    }

    fn store(&self) -> Option<&dyn Store> {
        self.store
    }
}

impl Host for Workbench<'_> {
    fn device(&self) -> Device {
        self.device
    }

    fn encoder(&self, path: &str) -> Result<Vec<u8>> {
        crate::encoders::read(&self.base.join(path))?.to_bytes()
    }

    fn trained(&self, &Status { step, steps, epochs, loss, is_pretraining, curve }: &Status) {
        let (now, mut pace) = (Instant::now(), locked(&self.pace));
        pace.take_if(|pace| pace.last_step + 1 != step);
        let pace = pace.get_or_insert(Pace { began: now, first_step: step, last_step: step, logged: now });
        pace.last_step = step;
        let left = (now - pace.began).as_secs_f64() * (steps - step) as f64 / (step - pace.first_step) as f64;
        let validation = curve.last().and_then(|epoch| epoch.validation_accuracy);
        let parts = [
            Some(match is_pretraining {
                true => format!("{}, pre-training step {step}/{steps}", locked(&self.task)),
                false => format!("{}, epoch {}/{epochs}", locked(&self.task), epochs.min(curve.len() + 1)),
            }),
            time_left(left),
            Some(format!("loss {loss:.3}")),
            validation.map(|accuracy| format!("validation {}", percent(accuracy))),
        ];
        let is_logged = now - pace.logged >= LOG_EVERY;
        if is_logged {
            pace.logged = now;
        }
        self.console.detail(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "), is_logged);
    }

    fn checkpoint(&self, key: u128) -> Option<Vec<u8>> {
        let mut checkpoints = locked(&self.checkpoints);
        let checkpoints = checkpoints.as_mut()?;
        let state = checkpoints.read(key)?;
        self.console.aside(&format!("{}: resuming from {}", locked(&self.task), checkpoints.folder.display()));
        Some(state)
    }

    fn offer_checkpoint(&self, key: u128, is_final: bool, state: &dyn Fn() -> Result<Vec<u8>>) {
        let mut checkpoints = locked(&self.checkpoints);
        if let Some(Err(error)) = checkpoints.as_mut().map(|checkpoints| checkpoints.offer(key, is_final, state)) {
            self.console.aside(&format!("warning: training goes on without checkpoints: {error}"));
            *checkpoints = None;
        }
    }
}
