//! `audit` and `demo`.

use std::collections::HashSet;
use std::path::PathBuf;

use wiretell_audit::task::{DeviceOptions, Observer};
use wiretell_audit::{Plan, Recorded, SWEEP_LENGTHS, audit, sweep_windows};
use wiretell_core::{Error, Intake, Recording, Result, Seconds, Seed, Task};
use wiretell_defense::NONE;
use wiretell_io::Source;

use crate::args::{AuditArgs, InputArgs, PlanArgs, ReportArgs};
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
    /// Traffic that was defended elsewhere, by name.
    recorded: Vec<(String, (Vec<Recording>, Intake))>,
    report: &'a ReportArgs,
    generated: bool,
}

impl<'a> Job<'a> {
    fn new(task: Task, args: &PlanArgs, options: DeviceOptions, report: &'a ReportArgs, seed: Seed) -> Result<Self> {
        let plan = args.plan(task, options.direction, seed)?;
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
            recorded: Vec::new(),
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
        for (name, (recordings, mut own)) in self.recorded {
            let in_folder = |error| Error::Input(format!("{name}: {error}"));
            let defended = cut_to_learn(self.task, recordings, &self.options, &mut own).map_err(in_folder)?;
            intake.notes.extend(own.notes.iter().map(|note| format!("{name}: {note}")));
            own.problems
                .iter()
                .for_each(|problem| intake.problem(&format!("{name}: {}", problem.file), &problem.problem));
            self.plan.recorded.push(Recorded::new(name, defended, &dataset)?);
        }
        let folder = Folder::prepare(self.report.out.as_deref())?;
        let mut results = audit(&dataset, intake, &self.plan, workbench)?;
        let recut = |window| {
            let options = DeviceOptions { window, ..self.options.clone() };
            cut_to_learn(self.task, spare.clone(), &options, &mut Intake::default())
        };
        results.window_sweep = sweep_windows(&self.sweep, recut, &self.plan, workbench)?;
        results.data.generated = self.generated;
        Folder::deliver_audit(folder, results, &dataset, &self.plan.recorded, self.report, console)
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
    if task != Task::Devices && args.sweep_windows.is_some() {
        return Err(Error::Usage("--sweep-windows is for the task devices".into()));
    }
    let logs = args.events.read(task, &args.input, &mut options)?;
    let mut job = Job::new(task, &args.plan, options, &args.report, seed)?;
    if let Some(lengths) = &args.sweep_windows {
        job.sweep = if lengths.is_empty() { SWEEP_LENGTHS.into() } else { lengths.clone() };
        job.sweep.sort_by(f64::total_cmp);
        job.sweep.dedup();
    }
    if job.has_default_defenses && !args.defended.is_empty() {
        job.plan.defenses.clear();
    }
    let outputs = Folder::files(args.report.out.as_deref());
    let mut sources = args.input.sources(&outputs, &logs)?;
    for (name, path) in &args.defended {
        let taken = job.plan.defenses.iter().map(|defense| &defense.spec).chain(job.recorded.iter().map(|own| &own.0));
        if taken.map(String::as_str).chain([NONE]).any(|taken| taken.eq_ignore_ascii_case(name)) {
            return Err(Error::Usage(format!("--defended: another defense is called {name}")));
        }
        let input = InputArgs { paths: vec![path.clone()], ..args.input.clone() };
        let own = input.sources(&outputs, &logs)?;
        leave_out_of(&mut sources, &own);
        job.recorded.push((name.clone(), input.read(task, &own, workbench.console)?));
    }
    let (recordings, intake) = args.input.read(task, &sources, workbench.console)?;
    job.run(recordings, intake, workbench)
}

/// Defended traces that lie inside the originals' folder are no originals.
fn leave_out_of(originals: &mut Vec<Source>, defended: &[Source]) {
    let place = |source: &Source| source.path.canonicalize().unwrap_or(source.path.clone());
    let defended: HashSet<PathBuf> = defended.iter().map(place).collect();
    originals.retain(|source| !defended.contains(&place(source)));
}
