//! `tune`, on traffic.

use wiretell_audit::tune::{Goal, Restrictions, USUAL_TRIALS, tune};
use wiretell_core::{Result, Seed, Task};

use crate::args::{PlanArgs, TuneArgs};
use crate::load::cut_to_learn;
use crate::output::Folder;
use crate::workbench::Workbench;

impl TuneArgs {
    pub fn goal(&self, usual_trials: usize) -> Goal {
        let Self { max_bandwidth, max_delay, max_exposure, .. } = *self;
        Goal { max_bandwidth, max_delay, max_exposure, trials: self.trials.map_or(usual_trials, usize::from) }
    }

    /// How the finalists are audited.
    pub fn finals(&self) -> PlanArgs {
        PlanArgs { attack: self.attack.clone(), split: self.split.clone(), bounds: self.bounds, ..PlanArgs::default() }
    }
}

pub fn run(task: Task, args: &TuneArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    args.topology.check_unused()?;
    let mut options = args.windows.options(task, &args.input)?;
    let logs = args.events.read(task, &args.input, &mut options)?;
    let plan = args.finals().plan(task, options.direction, seed, workbench)?.with_default_attacks(task)?;
    let sources = args.input.sources(Folder::files(args.report.out.as_deref()), &logs)?;
    let (recordings, mut intake) = args.input.read(task, &sources, workbench.console)?;
    let dataset = cut_to_learn(task, recordings, &options, &mut intake)?;
    let folder = Folder::prepare(args.report.out.as_deref())?;
    let restrictions = Restrictions { seen: options.direction, link: args.link.clone(), is_maybenot: args.maybenot };
    let results = tune(&dataset, intake, plan, &args.goal(USUAL_TRIALS), &restrictions, workbench)?;
    Folder::deliver_audit(folder, results, &dataset, &[], &args.report, workbench.console)
}
