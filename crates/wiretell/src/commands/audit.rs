//! `audit` and `demo`.

use std::path::PathBuf;

use wiretell_audit::task::{DeviceOptions, EventOptions, Observer};
use wiretell_audit::{Plan, SWEEP_LENGTHS, audit, sweep_windows};
use wiretell_core::{Error, Intake, Recording, Result, Seconds, Seed, SplitRule, Task};
use wiretell_io::discover;
use wiretell_io::read::read_events;
use wiretell_report::{Redactor, terminal};

use crate::args::{AuditArgs, PlanArgs, ReportArgs};
use crate::load::cut_to_learn;
use crate::output::Folder;
use crate::workbench::Workbench;

/// An audit that is ready for its data. Whatever can be refused without the data has been.
struct Job<'a> {
    task: Task,
    plan: Plan,
    has_default_defenses: bool,
    options: DeviceOptions,
    sweep: Vec<Seconds>,
    report: &'a ReportArgs,
    generated: bool,
}

impl<'a> Job<'a> {
    fn new(task: Task, args: &PlanArgs, options: DeviceOptions, report: &'a ReportArgs, seed: Seed) -> Result<Self> {
        let split =
            args.split.as_ref().map(|spec| SplitRule::parse(spec).map(|rule| (spec.clone(), rule))).transpose()?;
        let plan = Plan {
            split,
            seed,
            importance: args.importance,
            ..Plan::with_views(task, &args.attack, &args.view, &args.defense, options.direction)?
        };
        let one_model = options.observer == Observer::Device && options.events.is_none();
        if args.importance
            && !(one_model && plan.attacks.iter().any(|attack| attack.spec.to_lowercase().starts_with("forest")))
        {
            return Err(Error::Usage(
                "--importance needs the attack forest, and neither --observer nor --events".into(),
            ));
        }
        Ok(Self {
            task,
            plan,
            has_default_defenses: args.defense.is_empty(),
            options,
            sweep: Vec::new(),
            report,
            generated: false,
        })
    }

    fn run(mut self, recordings: Vec<Recording>, mut intake: Intake, workbench: &Workbench) -> Result<()> {
        let console = workbench.console;
        let spare = if self.sweep.is_empty() { Vec::new() } else { recordings.clone() };
        let dataset = cut_to_learn(self.task, recordings, &self.options, &mut intake)?;
        if dataset.is_untimed() && self.has_default_defenses {
            self.plan.defenses.clear();
            intake.notes.push("The traces hold directions alone, and defenses need times, so none was run.".into());
        }
        let folder = Folder::prepare(self.report.out.as_deref())?;
        let mut results = audit(&dataset, intake, &self.plan, workbench)?;
        let recut = |window| {
            let options = DeviceOptions { window, ..self.options.clone() };
            cut_to_learn(self.task, spare.clone(), &options, &mut Intake::default())
        };
        results.window_sweep = sweep_windows(&self.sweep, recut, &self.plan, workbench)?;
        (results.command, results.data.generated) = (console.command.clone(), self.generated);
        let mut redactor = (!self.report.show_addresses).then(Redactor::default);
        redactor.iter_mut().for_each(|redactor| redactor.results(&mut results));
        Folder::deliver(folder, console, &results, terminal::audit, |folder| {
            folder.write_audit(&results, &dataset, redactor.as_mut())
        })
    }
}

pub fn demo(task: Task, plan: &PlanArgs, report: &ReportArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let job = Job { generated: true, ..Job::new(task, plan, DeviceOptions::default(), report, seed)? };
    let recordings = wiretell_audit::demo::recordings(task, seed);
    let packets_read = recordings.iter().map(|recording| recording.trace.packets.len() as u64).sum();
    job.run(recordings, Intake { packets_read, ..Intake::default() }, workbench)
}

pub fn run(task: Task, args: &AuditArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    args.topology.check_unused()?;
    let mut options = args.windows.options(task, &args.input)?;
    if task != Task::Devices && (!args.events.is_empty() || args.sweep_windows.is_some()) {
        return Err(Error::Usage("--events and --sweep-windows are for the task devices".into()));
    }
    let logs: Vec<PathBuf> = discover(&args.events, &[])?.into_iter().map(|log| log.path).collect();
    if !logs.is_empty() {
        let events = logs
            .iter()
            .map(|log| read_events(log, args.input.timezone.as_ref()))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        options.events = Some(EventOptions { events, carriers: args.event_device.clone(), slack: args.event_slack });
    }
    let mut job = Job::new(task, &args.plan, options, &args.report, seed)?;
    if let Some(lengths) = &args.sweep_windows {
        job.sweep = if lengths.is_empty() { SWEEP_LENGTHS.into() } else { lengths.clone() };
        job.sweep.sort_by(f64::total_cmp);
        job.sweep.dedup();
    }
    let outputs = Folder::files(args.report.out.as_deref());
    let sources = args.input.sources(&outputs, &logs)?;
    let (recordings, intake) = args.input.read(task, &sources, workbench.console)?;
    job.run(recordings, intake, workbench)
}
