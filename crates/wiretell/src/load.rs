//! Paths and options to data sets.

use std::path::{Path, PathBuf};

use wiretell_audit::task::{
    DeviceOptions, EventOptions, Observer, app_dataset, check_learnable, device_dataset, keep_labelled, site_dataset,
};
use wiretell_core::{Dataset, Direction, Error, FlowRule, Intake, Recording, Result, Task, UNMONITORED};
use wiretell_io::read::{
    FlowLabels, Labels, Loaded, any_recordings, app_recordings, device_recordings, read_events, site_recordings,
};
use wiretell_io::{Source, discover};

use crate::args::{Directions, EventArgs, FlowArgs, InputArgs, ObserverName, TimeoutArgs, WindowArgs};
use crate::console::Console;

/// Refuses an output that is one of the inputs, under any name.
pub fn check_not_input<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    match inputs.into_iter().find(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        Some(_) => Err(Error::Usage(format!("{} is among the inputs; write to another file", output.display()))),
        None => Ok(()),
    }
}

impl TimeoutArgs {
    /// `usual`, with the time-outs that were given.
    pub fn over(&self, usual: FlowRule) -> FlowRule {
        FlowRule {
            idle_seconds: self.idle_timeout.unwrap_or(usual.idle_seconds),
            active_seconds: self.active_timeout.unwrap_or(usual.active_seconds),
            ..usual
        }
    }
}

impl FlowArgs {
    pub fn rule(&self) -> FlowRule {
        let Self { encrypted_only, no_background, .. } = *self;
        self.timeouts.over(FlowRule { encrypted_only, no_background, ..FlowRule::default() })
    }

    /// Takes what was not given from the rule that a model was trained under.
    pub fn follow(&mut self, rule: FlowRule) {
        self.timeouts.idle_timeout.get_or_insert(rule.idle_seconds);
        self.timeouts.active_timeout.get_or_insert(rule.active_seconds);
        self.encrypted_only |= rule.encrypted_only;
        self.no_background |= rule.no_background;
    }
}

impl InputArgs {
    /// The files to read. `outputs` may not be among them, and `others` are read in another way.
    pub fn sources(
        &self,
        outputs: impl IntoIterator<Item = impl AsRef<Path>>,
        others: &[PathBuf],
    ) -> Result<Vec<Source>> {
        let others = || others.iter().chain(&self.labels);
        let sources = discover(&self.paths, &others().map(PathBuf::as_path).collect::<Vec<_>>())?;
        outputs.into_iter().try_for_each(|output| {
            check_not_input(output.as_ref(), sources.iter().map(|source| &source.path).chain(others()))
        })?;
        Ok(sources)
    }

    /// Reads the files for a task or, without one, as their content suggests.
    pub fn read_quietly(&self, task: Option<Task>, sources: &[Source], console: &Console) -> Result<Loaded> {
        let is_for_sites = !self.client.is_empty() || self.unmonitored.is_some();
        let is_for_apps = self.flows != FlowArgs::default();
        let labels = || self.labels.as_deref().map(Labels::read).transpose();
        console.count("reading", sources.len());
        let mut loaded = match task.or(is_for_sites.then_some(Task::Sites)).or(is_for_apps.then_some(Task::Apps)) {
            Some(Task::Sites | Task::Devices) if is_for_apps => {
                return Err(Error::Usage(
                    "time-outs, --encrypted-only and --no-background are for the task apps".into(),
                ));
            }
            Some(Task::Devices | Task::Apps) if is_for_sites => {
                return Err(Error::Usage("--client and --unmonitored are for the task sites".into()));
            }
            Some(Task::Sites) => site_recordings(sources, labels()?.as_ref(), &self.client, &|| console.tick()),
            Some(Task::Devices) => device_recordings(sources, labels()?.as_ref(), &|| console.tick()),
            Some(Task::Apps) => {
                let labels =
                    self.labels.as_deref().map(|path| FlowLabels::read(path, self.timezone.as_ref())).transpose()?;
                app_recordings(sources, labels.as_ref(), self.flows.rule(), &|| console.tick())
            }
            None => any_recordings(sources, labels()?.as_ref(), &|| console.tick()),
        };
        for (place, _) in loaded.networks.extract_if(.., |_| task.is_some()) {
            loaded.intake.problem(&sources[place].name, "a network, which only the task topology reads");
        }
        if let Some(label) = &self.unmonitored {
            let mut meant =
                loaded.recordings.iter_mut().filter(|recording| recording.label.as_ref() == Some(label)).peekable();
            if meant.peek().is_none() {
                return Err(Error::Input(format!("--unmonitored: no trace is labelled {label:?}")));
            }
            meant.for_each(|recording| recording.label = Some(UNMONITORED.into()));
        }
        Ok(loaded)
    }

    /// Reads the files for a task, and names those with problems.
    pub fn read(&self, task: Task, sources: &[Source], console: &Console) -> Result<(Vec<Recording>, Intake)> {
        let Loaded { recordings, intake, .. } = self.read_quietly(Some(task), sources, console)?;
        if recordings.iter().any(|recording| !recording.trace.packets.is_empty()) {
            console.warn_of(&intake);
            return Ok((recordings, intake));
        }
        if let ([_], [problem]) = (sources, &intake.problems[..]) {
            return Err(Error::Input(format!("{}: {}", sources[0].path.display(), problem.problem)));
        }
        console.warn_of(&intake);
        Err(Error::Input(format!("no traffic to work on. {}", wiretell_report::tables::packets_line(&intake, 0))))
    }
}

impl WindowArgs {
    /// The options for devices, which no other task takes.
    pub fn options(&self, task: Task, input: &InputArgs) -> Result<DeviceOptions> {
        let Self { window, direction, pool_rare, observer } = self;
        let any = window.is_some() || direction.is_some() || pool_rare.is_some() || observer.is_some();
        if any && task != Task::Devices {
            return Err(Error::Usage(
                "--window, --direction, --pool-rare and --observer are for the task devices".into(),
            ));
        }
        let usual = DeviceOptions::default();
        Ok(DeviceOptions {
            window: window.unwrap_or(usual.window),
            direction: match direction {
                Some(Directions::Out) => Some(Direction::Out),
                Some(Directions::In) => Some(Direction::In),
                Some(Directions::Both) | None => None,
            },
            zone: input.timezone.clone().unwrap_or(usual.zone),
            pool_below: *pool_rare,
            observer: match observer {
                Some(ObserverName::Gateway) => Observer::Gateway,
                Some(ObserverName::Vpn) => Observer::Vpn,
                Some(ObserverName::Device) | None => Observer::Device,
            },
            events: None,
        })
    }
}

impl EventArgs {
    /// Puts the logged events into `options`, and gives the logs' paths.
    pub fn read(&self, task: Task, input: &InputArgs, options: &mut DeviceOptions) -> Result<Vec<PathBuf>> {
        if task != Task::Devices && !self.events.is_empty() {
            return Err(Error::Usage("--events is for the task devices".into()));
        }
        let logs: Vec<PathBuf> = discover(&self.events, &[])?.into_iter().map(|log| log.path).collect();
        if !logs.is_empty() {
            let events =
                logs.iter().map(|log| read_events(log, input.timezone.as_ref())).collect::<Result<Vec<_>, _>>()?;
            options.events = Some(EventOptions {
                events: events.concat(),
                carriers: self.event_device.clone(),
                slack: self.event_slack,
            });
        }
        Ok(logs)
    }
}

/// Cuts recordings into a task's samples, labelled or not.
pub fn cut(
    task: Task,
    recordings: Vec<Recording>,
    options: &DeviceOptions,
    intake: &mut Intake,
) -> wiretell_core::Result<Dataset> {
    Ok(match task {
        Task::Sites => site_dataset(recordings, intake),
        Task::Apps => app_dataset(recordings, intake),
        Task::Devices => device_dataset(recordings, options, intake)?,
    })
}

/// Cuts the labelled recordings into samples that something can be learnt from.
pub fn cut_to_learn(
    task: Task,
    mut recordings: Vec<Recording>,
    options: &DeviceOptions,
    intake: &mut Intake,
) -> wiretell_core::Result<Dataset> {
    keep_labelled(&mut recordings, intake);
    let dataset = cut(task, recordings, options, intake)?;
    check_learnable(&dataset)?;
    Ok(dataset)
}
