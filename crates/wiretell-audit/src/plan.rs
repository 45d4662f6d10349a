//! What an audit is to run.

use std::sync::Arc;

use wiretell_core::{
    Attack, Dataset, Defense, Direction, Error, Fold, Host, Observation, Result, Seed, Silent, SplitRule, Task, View,
};
use wiretell_defense::NONE;

use crate::Recorded;
use crate::cells::{Cell, Store};

/// A defense, with the SPEC that results call it by.
pub struct Named<T: ?Sized> {
    /// The SPEC as given.
    pub spec: String,
    /// The thing itself.
    pub value: Arc<T>,
}

impl<T: ?Sized> Clone for Named<T> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), value: self.value.clone() }
    }
}

/// An attack on one view.
pub struct Trial {
    /// The attack's SPEC, as given.
    pub spec: String,
    /// The attack.
    pub attack: Arc<dyn Attack>,
    /// What it is shown.
    pub view: View,
}

impl Trial {
    /// This attack against a defense.
    pub fn cell(&self, defense: &str) -> Cell {
        Cell { defense: defense.into(), attack: self.spec.clone(), view: self.view.name() }
    }
}

/// Hears how far a long job has come.
pub trait Progress: Host {
    /// The job has this many steps.
    fn plan(&self, _steps: usize) {}

    /// A step begins, and the one before it has ended.
    fn step(&self, _what: &str) {}

    /// Where steps are kept, if they are.
    fn store(&self) -> Option<&dyn Store> {
        None
    }
}

impl Progress for Silent {}

/// The attacks, defenses and split of an audit. No defense at all always runs too.
pub struct Plan {
    /// At least one attack.
    pub attacks: Vec<Trial>,
    /// The defenses.
    pub defenses: Vec<Named<dyn Defense>>,
    /// The split and its SPEC. Without one, the audit splits by time and also quotes shuffled groups.
    pub split: Option<(String, SplitRule)>,
    /// The source of all randomness.
    pub seed: Seed,
    /// Whether to say what each feature contributes.
    pub importance: bool,
    /// Whether to estimate what any attacker could learn, and what more data would give.
    pub bounds: bool,
    /// Traffic that was defended elsewhere.
    pub recorded: Vec<Recorded>,
}

/// The defense that a SPEC names, or `None` for `none`. Where the observer sees one direction, it runs on that alone.
pub fn defense_named(spec: &str, seen: Option<Direction>) -> Result<Option<Named<dyn Defense>>> {
    Plugins::default().defense(spec, seen)
}

/// A program's own attacks and defenses, which SPECs can name as they do ours.
#[derive(Default, Clone)]
pub struct Plugins {
    /// Its attacks.
    pub attacks: Vec<Named<dyn Attack>>,
    /// Its defenses.
    pub defenses: Vec<Named<dyn Defense>>,
}

fn find<T: ?Sized>(all: &[Named<T>], name: &str) -> Option<Arc<T>> {
    all.iter().find(|own| own.spec == name).map(|own| own.value.clone())
}

impl Plugins {
    fn attack(&self, spec: &str) -> Result<Arc<dyn Attack>> {
        find(&self.attacks, spec).map_or_else(|| wiretell_attack::parse(spec), Ok)
    }

    /// As [`defense_named`].
    pub fn defense(&self, spec: &str, seen: Option<Direction>) -> Result<Option<Named<dyn Defense>>> {
        let defense = wiretell_defense::parse_with(spec, |name| find(&self.defenses, name))?;
        Ok(defense.map(|defense| Named {
            spec: spec.to_owned(),
            value: seen.into_iter().fold(defense, wiretell_defense::one_way),
        }))
    }

    /// As [`Plan::with_views`].
    pub fn plan(
        &self,
        task: Task,
        attacks: &[String],
        views: &[View],
        defenses: &[String],
        seen: Option<Direction>,
    ) -> Result<Plan> {
        let defaults: &[&str] = match task {
            Task::Sites => &["front", "tamaraw"],
            Task::Devices => &["constant-rate", "pad", "ilp"],
            Task::Apps => &["pad"],
        };
        let defenses =
            if defenses.is_empty() { defaults.to_vec() } else { defenses.iter().map(String::as_str).collect() };
        Ok(Plan {
            attacks: trials(task, &distinct(attacks), &distinct(views), self)?,
            defenses: distinct(&defenses)
                .iter()
                .filter_map(|spec| self.defense(spec, seen).transpose())
                .collect::<Result<_>>()?,
            split: None,
            seed: Seed(0),
            importance: false,
            bounds: false,
            recorded: Vec::new(),
        })
    }
}

/// The SPEC of a defense, or of none, with a bottleneck of some rate behind it.
pub fn behind_link(spec: &str, rate: Option<&str>) -> String {
    match rate {
        Some(rate) if spec.trim().eq_ignore_ascii_case(NONE) => format!("link:rate={rate}"),
        Some(rate) => format!("{spec}+link:rate={rate}"),
        None => spec.into(),
    }
}

pub(crate) fn distinct<T: Clone + PartialEq>(all: &[T]) -> Vec<T> {
    (0..all.len()).filter(|&index| !all[..index].contains(&all[index])).map(|index| all[index].clone()).collect()
}

/// Each attack on each of the views that it can read, or on its usual one. Without attacks, the task's own.
fn trials(task: Task, attacks: &[String], views: &[View], plugins: &Plugins) -> Result<Vec<Trial>> {
    let defaults: &[&str] = if task == Task::Sites { &["ensemble", "knn", "kfp", "cumul"] } else { &["forest"] };
    let trial = |spec: &str, view| Ok(Trial { spec: spec.to_owned(), attack: plugins.attack(spec)?, view });
    if task == Task::Apps && attacks.is_empty() {
        let fast = |&view: &View| match view {
            View::Sizes => trial("forest", view),
            View::All => trial("blend", view),
            _ => trial("bigram", view),
        };
        return if views.is_empty() { &View::EVERY } else { views }.iter().map(fast).collect();
    }
    let mut trials = Vec::new();
    for spec in if attacks.is_empty() { defaults.to_vec() } else { attacks.iter().map(String::as_str).collect() } {
        let own = plugins.attack(spec)?.views();
        let mut shown =
            if views.is_empty() { &own[..1] } else { views }.iter().filter(|view| own.contains(view)).peekable();
        if shown.peek().is_none() {
            let names: Vec<&str> = own.iter().map(|view| view.name()).collect();
            return Err(Error::Usage(format!("{spec} reads none of these views; it reads {}", names.join(", "))));
        }
        trials.extend(shown.map(|&view| trial(spec, view)).collect::<Result<Vec<_>>>()?);
    }
    let unread = views.iter().find(|&&view| trials.iter().all(|trial| trial.view != view));
    match (trials.iter().find(|trial| task != Task::Apps && trial.view != View::Sizes), unread) {
        (Some(Trial { spec, view, .. }), _) => {
            Err(Error::Usage(format!("{spec} would read the view {}, which only the task apps has", view.name())))
        }
        (_, Some(view)) => {
            Err(Error::Usage(format!("--view {}: none of these attacks reads it; forest reads all", view.name())))
        }
        _ => Ok(trials),
    }
}

impl Plan {
    /// Reads SPECs. Empty lists mean the task's defaults.
    pub fn new(task: Task, attacks: &[String], defenses: &[String], seen: Option<Direction>) -> Result<Self> {
        Self::with_views(task, attacks, &[], defenses, seen)
    }

    /// As [`Self::new`], with the attacks on some views.
    pub fn with_views(
        task: Task,
        attacks: &[String],
        views: &[View],
        defenses: &[String],
        seen: Option<Direction>,
    ) -> Result<Self> {
        Plugins::default().plan(task, attacks, views, defenses, seen)
    }

    /// Runs the task's default attacks too.
    pub fn with_default_attacks(mut self, task: Task) -> Result<Self> {
        let mut attacks = trials(task, &[], &[], &Plugins::default())?;
        self.attacks.retain(|own| attacks.iter().all(|usual| (&usual.spec, usual.view) != (&own.spec, own.view)));
        attacks.append(&mut self.attacks);
        Ok(Self { attacks, ..self })
    }

    /// The split to use: the one asked for, else the sides that the data came with, else time.
    pub(crate) fn split_for(&self, dataset: &Dataset) -> (String, SplitRule) {
        let has = |side| dataset.recordings.iter().any(|recording| recording.side == Some(side));
        match &self.split {
            Some(split) => split.clone(),
            None if has(wiretell_core::Side::Test) => ("labels".into(), SplitRule::Given),
            None => ("time:test=0.3".into(), SplitRule::Time { test: 0.3 }),
        }
    }

    /// The attack that the controls run: the first, unless that would train a network where another attack will do.
    pub(crate) fn control_attack(&self) -> &Trial {
        self.attacks.iter().find(|trial| !trial.attack.is_deep()).unwrap_or(&self.attacks[0])
    }

    /// No defense, then each defense, with its SPEC.
    pub(crate) fn every_defense(&self) -> impl Iterator<Item = (&str, Option<&Named<dyn Defense>>)> {
        std::iter::once((NONE, None)).chain(self.defenses.iter().map(|defense| (defense.spec.as_str(), Some(defense))))
    }
}

/// The data set behind a defense that is fitted on a fold's training side, and whether fitting changed the defense.
pub fn defended<'a>(
    dataset: &'a Dataset,
    defense: Option<&Named<dyn Defense>>,
    fold: &Fold,
    seed: Seed,
) -> Result<(Observation<'a>, bool)> {
    let Some(defense) = defense else { return Ok((Observation::undefended(dataset), false)) };
    if dataset.is_untimed() {
        return Err(Error::Input(format!("{} needs times, and these traces hold directions alone", defense.spec)));
    }
    let fitted = defense.value.fit(&fold.train(&Observation::undefended(dataset)))?;
    let changed = fitted.is_some();
    Ok((Observation::new(dataset, Some(fitted.unwrap_or(defense.value.clone())), seed), changed))
}
