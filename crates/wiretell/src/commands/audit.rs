//! `audit` and `demo`.

use std::collections::HashSet;
use std::path::PathBuf;

use wiretell_audit::cells::Cell;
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
    fn new(
        task: Task,
        args: &PlanArgs,
        options: DeviceOptions,
        report: &'a ReportArgs,
        seed: Seed,
        workbench: &Workbench,
    ) -> Result<Self> {
        let plan = args.plan(task, options.direction, seed, workbench)?;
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
    let job = Job { generated: true, ..Job::new(task, plan, DeviceOptions::default(), report, seed, workbench)? };
    let recordings = wiretell_audit::demo::recordings(task, seed);
    let packets_read = recordings.iter().map(|recording| recording.trace.packets.len() as u64).sum();
    job.run(recordings, Intake { packets_read, ..Intake::default() }, workbench)
}

impl AuditArgs {
    /// The job, and the event logs that it has read.
    fn job(&self, task: Task, seed: Seed, workbench: &Workbench) -> Result<(Job<'_>, Vec<PathBuf>)> {
        self.topology.check_unused()?;
        let mut options = self.windows.options(task, &self.input)?;
        if task != Task::Devices && self.sweep_windows.is_some() {
            return Err(Error::Usage("--sweep-windows is for the task devices".into()));
        }
        let logs = self.events.read(task, &self.input, &mut options)?;
        let mut job = Job::new(task, &self.plan, options, &self.report, seed, workbench)?;
        if let Some(lengths) = self.sweep_windows.as_ref().filter(|_| workbench.only.is_none()) {
            job.sweep = if lengths.is_empty() { SWEEP_LENGTHS.into() } else { lengths.clone() };
            job.sweep.sort_by(f64::total_cmp);
            job.sweep.dedup();
        }
        if job.has_default_defenses && !self.defended.is_empty() {
            job.plan.defenses.clear();
        }
        let mut taken: HashSet<String> =
            self.defenses(&job).take(1 + job.plan.defenses.len()).map(str::to_lowercase).collect();
        match self.defended.iter().find(|(name, _)| !taken.insert(name.to_lowercase())) {
            Some((name, _)) => Err(Error::Usage(format!("--defended: another defense is called {name}"))),
            None => Ok((job, logs)),
        }
    }

    /// What results call each defense, from none on.
    fn defenses<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a str> {
        let simulated = job.plan.defenses.iter().map(|defense| &*defense.spec);
        [NONE].into_iter().chain(simulated).chain(self.defended.iter().map(|(name, _)| &**name))
    }

    /// The originals, and the files of each `--defended`. Those are no originals even if they lie among them.
    pub fn sources(&self, logs: &[PathBuf]) -> Result<(Vec<Source>, Vec<Vec<Source>>)> {
        let outputs = Folder::files(self.report.out.as_deref());
        let below =
            |path: &PathBuf| InputArgs { paths: vec![path.clone()], ..self.input.clone() }.sources(&outputs, logs);
        let defended = self.defended.iter().map(|(_, path)| below(path)).collect::<Result<Vec<_>>>()?;
        let place = |source: &Source| source.path.canonicalize().unwrap_or(source.path.clone());
        let (mut originals, others) =
            (self.input.sources(&outputs, logs)?, HashSet::<PathBuf>::from_iter(defended.iter().flatten().map(place)));
        originals.retain(|source| others.is_empty() || !others.contains(&place(source)));
        Ok((originals, defended))
    }
}

pub fn cells(task: Task, args: &AuditArgs, workbench: &Workbench) -> Result<Vec<Cell>> {
    let (job, _) = args.job(task, Seed(0), workbench)?;
    Ok(args.defenses(&job).flat_map(|defense| job.plan.attacks.iter().map(|trial| trial.cell(defense))).collect())
}

pub fn run(task: Task, args: &AuditArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let (mut job, logs) = args.job(task, seed, workbench)?;
    job.plan.attacks.retain(|trial| workbench.wants(|cell| *cell == trial.cell(&cell.defense)));
    job.plan.defenses.retain(|defense| workbench.wants(|cell| cell.defense == defense.spec));
    let (originals, defended) = args.sources(&logs)?;
    for ((name, _), own) in args.defended.iter().zip(&defended) {
        if workbench.wants(|cell| cell.defense == *name) {
            job.recorded.push((name.clone(), args.input.read(task, own, workbench.console)?));
        }
    }
    let (recordings, intake) = args.input.read(task, &originals, workbench.console)?;
    job.run(recordings, intake, workbench)
}
