//! Options to plans. Defenses open no files, so the machines that a SPEC names are read here.

use std::path::Path;

use wiretell_audit::{Named, Plan, behind_link, defense_named};
use wiretell_core::{Defense, Direction, Error, Result, Seed, SplitRule, Task};
use wiretell_defense::{NONE, links};
use wiretell_io::read::read_machines;

use crate::args::PlanArgs;

/// A link of a chain, with the machines in place of any files of them.
fn with_machines(link: &str) -> Result<String> {
    let Some((name, settings)) = link.split_once(':').filter(|parts| parts.0.trim().eq_ignore_ascii_case("maybenot"))
    else {
        return Ok(link.into());
    };
    let inline = |value: &str| match value.trim() {
        "" => Ok(String::new()),
        value if value.eq_ignore_ascii_case(NONE) || (value.starts_with("02e") && !Path::new(value).exists()) => {
            Ok(value.into())
        }
        path => Ok(read_machines(path.as_ref())?.join(";")),
    };
    let setting = |setting: &str| match setting.split_once('=') {
        Some((key, values)) if ["client", "server"].contains(&&*key.trim().to_lowercase()) => {
            Ok(format!("{key}={}", values.split(';').map(inline).collect::<Result<Vec<_>>>()?.join(";")))
        }
        _ => Ok(setting.into()),
    };
    Ok(format!("{name}:{}", settings.split(',').map(setting).collect::<Result<Vec<_>>>()?.join(",")))
}

/// The defense that a SPEC names, which results call by the SPEC as it was given.
pub fn named(spec: &str, seen: Option<Direction>) -> Result<Option<Named<dyn Defense>>> {
    let whole = links(spec).into_iter().map(with_machines).collect::<Result<Vec<_>>>()?.join("+");
    match defense_named(&whole, seen) {
        Err(Error::Usage(message)) => Err(Error::Usage(message.replace(&whole, spec))),
        named => Ok(named?.map(|named| Named { spec: spec.into(), ..named })),
    }
}

impl PlanArgs {
    /// With a link, the traffic also goes through it undefended, to show what the link alone does.
    pub fn plan(&self, task: Task, seen: Option<Direction>, seed: Seed) -> Result<Plan> {
        let split =
            self.split.as_ref().map(|spec| SplitRule::parse(spec).map(|rule| (spec.clone(), rule))).transpose()?;
        let mut plan = Plan::with_views(task, &self.attack, &self.view, &[], seen)?;
        let usual: Vec<String> = plan.defenses.drain(..).map(|defense| defense.spec).collect();
        let given = if self.defense.is_empty() { &usual } else { &self.defense };
        for spec in [NONE].into_iter().chain(given.iter().map(String::as_str)) {
            let spec = behind_link(spec, self.link.as_deref());
            if plan.defenses.iter().all(|defense| defense.spec != spec) {
                plan.defenses.extend(named(&spec, seen)?);
            }
        }
        Ok(Plan { split, seed, importance: self.importance, bounds: self.bounds, ..plan })
    }
}
