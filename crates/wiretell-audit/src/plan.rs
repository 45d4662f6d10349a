//! What an audit is to run.

use std::sync::Arc;

use wiretell_core::{
    Attack, Dataset, Defense, Direction, Error, Fold, Host, Observation, Result, Seed, Silent, SplitRule, Task,
};
use wiretell_defense::NONE;

/// An attack or a defense, with the SPEC that results call it by.
pub struct Named<T: ?Sized> {
    /// The SPEC as given.
    pub spec: String,
    /// The thing itself.
    pub value: Arc<T>,
}

/// Hears how far a long job has come.
pub trait Progress: Host {
    /// The job has this many steps.
    fn plan(&self, _steps: usize) {}

    /// A step begins, and the one before it has ended.
    fn step(&self, _what: &str) {}
}

impl Progress for Silent {}

/// The attacks, defenses and split of an audit. No defense at all always runs too.
pub struct Plan {
    /// At least one attack.
    pub attacks: Vec<Named<dyn Attack>>,
    /// The defenses.
    pub defenses: Vec<Named<dyn Defense>>,
    /// The split and its SPEC. Without one, the audit splits by time and also quotes shuffled groups.
    pub split: Option<(String, SplitRule)>,
    /// The source of all randomness.
    pub seed: Seed,
    /// Whether to say what each feature contributes.
    pub importance: bool,
}

/// The defense that a SPEC names, or `None` for `none`. Where the observer sees one direction, it runs on that alone.
pub fn defense_named(spec: &str, seen: Option<Direction>) -> Result<Option<Named<dyn Defense>>> {
    let narrowed = |defense| match seen {
        Some(direction) => wiretell_defense::one_way(defense, direction),
        None => defense,
    };
    Ok(wiretell_defense::parse(spec)?.map(|defense| Named { spec: spec.to_owned(), value: narrowed(defense) }))
}

impl Plan {
    /// Reads SPECs. Empty lists mean the task's defaults.
    pub fn new(task: Task, attacks: &[String], defenses: &[String], seen: Option<Direction>) -> Result<Self> {
        let (default_attacks, default_defenses): (&[&str], &[&str]) = match task {
            Task::Sites => (&["ensemble", "knn", "kfp", "cumul"], &["front", "tamaraw"]),
            Task::Devices => (&["forest"], &["constant-rate", "pad", "ilp"]),
        };
        let distinct = |given: &[String], defaults: &[&str]| {
            let all: Vec<String> =
                if given.is_empty() { defaults.iter().map(|spec| spec.to_string()).collect() } else { given.to_vec() };
            (0..all.len())
                .filter(|&index| !all[..index].contains(&all[index]))
                .map(|index| all[index].clone())
                .collect::<Vec<_>>()
        };
        let attack = |spec: String| Ok(Named { value: wiretell_attack::parse(&spec)?, spec });
        Ok(Self {
            attacks: distinct(attacks, default_attacks).into_iter().map(attack).collect::<Result<_>>()?,
            defenses: distinct(defenses, default_defenses)
                .iter()
                .filter_map(|spec| defense_named(spec, seen).transpose())
                .collect::<Result<_>>()?,
            split: None,
            seed: Seed(0),
            importance: false,
        })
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
    pub(crate) fn control_attack(&self) -> &Named<dyn Attack> {
        self.attacks.iter().find(|attack| !attack.value.is_deep()).unwrap_or(&self.attacks[0])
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
