//! Options to plans. Defenses open no files, so the machines that a SPEC names are read here.

use wiretell_audit::{Named, Plan, behind_link};
use wiretell_core::{Defense, Direction, Error, Result, Seed, SplitRule, Task};
use wiretell_defense::{NONE, links};
use wiretell_io::read::read_machines;

use crate::args::PlanArgs;
use crate::workbench::Workbench;

/// A SPEC with what `change` makes of each file that it names: an encoder, or Maybenot machines.
pub fn with_files(spec: &str, mut change: impl FnMut(&str) -> String) -> String {
    let mut file = |value: &str| match value.trim() {
        word if ["", NONE, "auto"].contains(&&*word.to_lowercase())
            || (word.starts_with("02e") && !word.contains('.')) =>
        {
            value.into()
        }
        path => change(path),
    };
    let mut setting = |setting: &str| match setting.split_once('=') {
        Some((key, values)) if ["client", "server", "encoder"].contains(&&*key.trim().to_lowercase()) => {
            format!("{key}={}", values.split(';').map(&mut file).collect::<Vec<_>>().join(";"))
        }
        _ => setting.into(),
    };
    let link = |link: &str| match link.split_once(':') {
        Some((name, settings)) => {
            format!("{name}:{}", settings.split(',').map(&mut setting).collect::<Vec<_>>().join(","))
        }
        None => link.into(),
    };
    links(spec).into_iter().map(link).collect::<Vec<_>>().join("+")
}

/// The defense that a SPEC names, which results call by the SPEC as it was given.
pub fn named(spec: &str, seen: Option<Direction>, workbench: &Workbench) -> Result<Option<Named<dyn Defense>>> {
    let mut failure = Ok(());
    let read = |file: &str| {
        read_machines(&workbench.base.join(file)).map_err(|error| failure = Err(error)).unwrap_or_default().join(";")
    };
    let whole = with_files(spec, read);
    failure?;
    match workbench.caller.plugins.defense(&whole, seen) {
        Err(Error::Usage(message)) => Err(Error::Usage(message.replace(&whole, spec))),
        named => Ok(named?.map(|named| Named { spec: spec.into(), ..named })),
    }
}

impl PlanArgs {
    /// With a link, the traffic also goes through it undefended, to show what the link alone does.
    pub fn plan(&self, task: Task, seen: Option<Direction>, seed: Seed, workbench: &Workbench) -> Result<Plan> {
        let split =
            self.split.as_ref().map(|spec| SplitRule::parse(spec).map(|rule| (spec.clone(), rule))).transpose()?;
        let mut plan = workbench.caller.plugins.plan(task, &self.attack, &self.view, &[], seen)?;
        let usual: Vec<String> = plan.defenses.drain(..).map(|defense| defense.spec).collect();
        let given = if self.defense.is_empty() { &usual } else { &self.defense };
        for spec in [NONE].into_iter().chain(given.iter().map(String::as_str)) {
            let spec = behind_link(spec, self.link.as_deref());
            if plan.defenses.iter().all(|defense| defense.spec != spec) {
                plan.defenses.extend(named(&spec, seen, workbench)?);
            }
        }
        Ok(Plan { split, seed, importance: self.importance, bounds: self.bounds, ..plan })
    }
}
