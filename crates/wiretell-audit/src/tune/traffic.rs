//! The search on traffic: parts of the training side, and the task's fast attacker.

use std::collections::HashSet;
use std::sync::Arc;

use wiretell_core::stats::greatest;
use wiretell_core::{
    Attack, Dataset, Defense, Direction, Error, Fold, Intake, Machines, Observation, Result, Seed, Side, Silent,
    SizeUnit, Split, SplitRule, Task,
};
use wiretell_defense::{NONE, measure_cost};

use super::design::Family;
use super::families::Traffic;
use super::results::{Budget, Leakage, Price};
use super::search::{Arena, Facts, RUNGS, search};
use super::{Goal, verdict};
use crate::listen::{Listener, balanced_listening, heard};
use crate::plan::{Named, Plan, Progress, behind_link, defended, defense_named};
use crate::predictor::Predictor;
use crate::results::{Question, Results};
use crate::score::{Answers, balanced_accuracy, score};

/// The share of the training groups that validates.
const VALIDATION: f64 = 0.3;
/// The most classes and samples at each rung. A window's features cost far less than a page load's.
const CLASSES: [usize; RUNGS] = [24, 50, 200];
const SAMPLES: [f64; RUNGS] = [1500.0, 3000.0, 12_000.0];
const WINDOW_SAMPLES: [f64; RUNGS] = [10_000.0, 25_000.0, 200_000.0];
/// The samples that a design is first priced on, as a share of the lowest rung's.
const PRICED: f64 = 0.4;

/// What a design must live with.
#[derive(Debug, Clone, Default)]
pub struct Restrictions {
    /// The one direction that the observer sees, if not both.
    pub seen: Option<Direction>,
    /// The rate of a bottleneck behind it.
    pub link: Option<String>,
    /// Whether it must be one that Maybenot can run.
    pub is_maybenot: bool,
}

struct Rehearsals<'a> {
    rungs: [(Dataset, Fold); RUNGS],
    /// A little of every class, and the whole training side.
    meters: [(Dataset, Fold); 2],
    attack: (&'static str, Arc<dyn Attack>),
    traffic: Traffic,
    restrictions: &'a Restrictions,
    seed: Seed,
}

impl Restrictions {
    fn named(&self, spec: &str) -> Result<Option<Named<dyn Defense>>> {
        defense_named(&behind_link(spec, self.link.as_deref()), self.seen)
    }

    fn machines(&self, spec: &str) -> Option<Machines> {
        defense_named(spec, self.seen).ok()??.value.machines()
    }
}

impl<'a> Rehearsals<'a> {
    fn new(dataset: &Dataset, fold: &Fold, restrictions: &'a Restrictions, seed: Seed) -> Result<Self> {
        let training = fold.scored(dataset, Side::Train);
        let class_of = |sample: &usize| dataset.samples[*sample].label.classes().first().copied().unwrap_or(0);
        let (classes, is_watched) = (dataset.classes.len(), dataset.window.is_some());
        let limits = if is_watched { WINDOW_SAMPLES } else { SAMPLES };
        // Among many classes the unmonitored one hardly counts in a balanced score, but can be half the samples.
        let ignored = dataset.background.filter(|_| !is_watched && classes > CLASSES[0]);
        let rungs = std::array::from_fn(|rung| {
            let kept = CLASSES[rung].min(classes);
            let keep = |class: usize| (class + rung) * kept % classes < kept && Some(class) != ignored;
            let samples = training.iter().filter(|sample| dataset.has_label_sets() || keep(class_of(sample))).count();
            let part = |share: f64| fold.rehearsal(dataset, keep, share.min(1.0), VALIDATION);
            // Few groups cannot be thinned and then split again.
            let is_whole = |(part, fold): &(Dataset, Fold)| {
                let seen = |side| {
                    HashSet::<&[usize]>::from_iter(
                        fold.scored(part, side).iter().map(|&s| part.samples[s].label.classes()),
                    )
                    .len()
                };
                seen(Side::Test) >= 2.max(seen(Side::Train) / 2)
            };
            Some(part(limits[rung] / samples as f64)).filter(is_whole).unwrap_or_else(|| part(1.0))
        });
        if rungs.iter().any(|(part, fold): &(Dataset, Fold)| fold.scored(part, Side::Test).is_empty()) {
            return Err(Error::Input(
                "too little to tune on: each class needs at least three groups, to train, to validate and to test"
                    .into(),
            ));
        }
        let meters = [PRICED * limits[0] / training.len() as f64, 1.0]
            .map(|share| fold.rehearsal(dataset, |_| true, share.min(1.0), 0.0));
        let name = if dataset.task == Task::Sites { "ensemble" } else { "forest:weights=balanced" };
        let is_cells = meters[1].0.recordings.iter().all(|recording| recording.trace.unit == SizeUnit::Cells);
        let traffic = Traffic { is_watched, is_cells };
        Ok(Self { rungs, meters, attack: (name, wiretell_attack::parse(name)?), traffic, restrictions, seed })
    }

    fn observed<'d>(&self, spec: &str, (dataset, fold): &'d (Dataset, Fold)) -> Result<Observation<'d>> {
        Ok(defended(dataset, self.restrictions.named(spec)?.as_ref(), fold, self.seed)?.0)
    }
}

impl Arena for Rehearsals<'_> {
    fn price(&self, spec: &str, is_exact: bool) -> Option<Price> {
        if self.restrictions.is_maybenot && spec != NONE {
            self.restrictions.machines(spec)?;
        }
        let cost = measure_cost(&self.observed(spec, &self.meters[usize::from(is_exact)]).ok()?).ok()?;
        Some(Price::from(&cost))
    }

    /// An observer who listens longer can always fall back on a shorter stretch, so the best of them counts.
    fn leakage(&self, spec: &str, rung: usize) -> Result<Leakage> {
        let ((dataset, fold), attack) = (&self.rungs[rung], self.attack.1.as_ref());
        let (observation, answers) = (self.observed(spec, &self.rungs[rung])?, Answers::of(dataset));
        let predictor = Predictor::fit(attack, &observation, fold, self.seed, &Silent, |train| train)?;
        let decisions = predictor.decide(&observation, fold)?;
        let mut leakage = balanced_accuracy(decisions.iter().map(|decision| (decision.truth, decision.answer)));
        if let Some(model) =
            predictor.single().filter(|_| self.traffic.is_watched && answers.question == Question::ClosedWorld)
        {
            let heard = heard(&observation)?;
            let listener = Listener::fit(attack, &observation, fold, &heard, self.seed, &Silent)?;
            leakage = leakage.max(balanced_listening(&listener.decide(model, &observation, fold, &heard)?));
        }
        let classes = score(&decisions, answers).classes;
        let sought = classes.iter().filter(|class| Some(class.class) != dataset.background);
        Ok(Leakage { leakage, exposure: greatest(&sought.map(|class| class.f1).chain([0.0]).collect::<Vec<_>>()) })
    }

    fn families(&self, budget: &Budget) -> Vec<Family> {
        let mut families = self.traffic.families(budget.max_delay_ms / 1e3);
        let is_exportable = |family: &Family| self.restrictions.machines(family.name).is_some();
        families.retain(|family| !self.restrictions.is_maybenot || is_exportable(family));
        families
    }

    fn facts(&self) -> Facts {
        let groups = |fold: &Fold, side| fold.side(side).map(|sample| fold.group(sample)).collect::<HashSet<_>>().len();
        let (top, fold) = &self.rungs[RUNGS - 1];
        let labels: HashSet<_> =
            fold.scored(top, Side::Test).iter().map(|&sample| top.samples[sample].label.classes()).collect();
        Facts {
            attack: self.attack.0.into(),
            published: self.traffic.published(),
            chance: if top.has_label_sets() { 0.5 } else { 1.0 / labels.len() as f64 },
            groups: [groups(&self.meters[1].1, Side::Train), groups(fold, Side::Test)],
            is_traffic: true,
        }
    }
}

impl From<&wiretell_defense::Cost> for Price {
    fn from(cost: &wiretell_defense::Cost) -> Self {
        Self {
            bandwidth: cost.bandwidth,
            added_bytes_per_second: cost.added_bytes_per_second,
            delay_p99_ms: cost.delay_ms.p99,
            unusable: cost.dropped_bytes > 0 || cost.undrained_traces > 0,
        }
    }
}

/// Searches the training side, then audits the finalists with `plan`'s attacks in place of its defenses.
pub fn tune(
    dataset: &Dataset,
    intake: Intake,
    mut plan: Plan,
    goal: &Goal,
    restrictions: &Restrictions,
    progress: &dyn Progress,
) -> Result<Results> {
    let split = plan.split_for(dataset);
    let rule = plan.split.insert(split).1;
    if !matches!(rule, SplitRule::Time { .. } | SplitRule::Given) {
        return Err(Error::Usage("tune needs one test side that it never sees; split by time or by labels".into()));
    } else if restrictions.is_maybenot && dataset.window.is_some() {
        return Err(Error::Usage("--maybenot is for sites and apps: Maybenot's simulator cannot run for days".into()));
    } else if dataset.is_untimed() {
        return Err(Error::Input("defenses need times, and these traces hold directions alone".into()));
    }
    let fold = Split::new(dataset, rule, plan.seed)?.folds.swap_remove(0);
    // Another seed than the audit's, so that a design cannot win by a lucky throw that the audit repeats.
    let rehearsals = Rehearsals::new(dataset, &fold, restrictions, plan.seed.derive("rehearsal"))?;
    let mut tuning = search(&rehearsals, goal, plan.seed, progress)?;
    let spec_of = |machines: &Machines| {
        format!("maybenot:client={},server={}", machines.client.join(";"), machines.server.join(";"))
    };
    let runs = |machines: &Machines| dataset.window.is_none() && rehearsals.price(&spec_of(machines), false).is_some();
    tuning.machines = restrictions.machines(&tuning.defense).filter(runs);
    tuning.exported = tuning.machines.as_ref().map(spec_of);
    drop(rehearsals);

    let finalists = tuning.finalists().into_iter().filter_map(|spec| restrictions.named(&spec).transpose());
    plan.defenses = finalists.collect::<Result<_>>()?;
    let mut results = crate::audit(dataset, intake, &plan, progress)?;
    let sentences = verdict::on_traffic(&tuning, &results, restrictions.link.as_deref());
    results.verdict.extend(sentences);
    Ok(Results { tuning: Some(tuning), ..results })
}
