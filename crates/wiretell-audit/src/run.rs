//! One defense on one fold: its cost, each attack, and what follows from the strongest.

use std::borrow::Borrow;
use std::cell::LazyCell;

use serde::{Deserialize, Serialize};
use wiretell_core::stats::argmax;
use wiretell_core::{Dataset, Defense, Epoch, Fold, Observation, Pretrained, Prior, Result, Task};
use wiretell_defense::{Cost, measure_cost};

use crate::cells::{Cell, Step, once};
use crate::example::example;
use crate::explain::importance;
use crate::listen::{Heard, Listener, Verdict, heard};
use crate::plan::{Named, Plan, Progress, Trial, defended};
use crate::predictor::Predictor;
use crate::prior::seen_captures;
use crate::recorded::Recorded;
use crate::results::{Bound, DataCurve, Decision, Example, Importance, Score};
use crate::score::{Answers, score};
use crate::{bounds, controls};

/// What one attack learnt on one fold.
pub(crate) struct Trained {
    predictor: Predictor,
    listener: Option<Listener>,
}

/// One attacker's answers against one defense.
#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Answered {
    pub decisions: Vec<Decision>,
    /// The same models' answers when ciphertext is swapped for random bytes.
    pub scrambled: Vec<Decision>,
    pub stretches: Vec<Verdict>,
    pub importance: Vec<Importance>,
    pub learning_curves: Vec<Vec<Epoch>>,
    pub pretrained: Option<Pretrained>,
    embedding: Option<Bound>,
}

impl Answered {
    fn add_fold(&mut self, fold: Self) {
        self.decisions.extend(fold.decisions);
        self.scrambled.extend(fold.scrambled);
        self.stretches.extend(fold.stretches);
        self.importance.extend(fold.importance);
        self.learning_curves.extend(fold.learning_curves);
        self.pretrained = self.pretrained.or(fold.pretrained);
    }
}

/// All that is gathered about one defense, over the folds.
#[derive(Default)]
pub(crate) struct Gathered {
    /// By attack.
    pub retrained: Vec<Answered>,
    pub unaware: Vec<Answered>,
    pub cost: Cost,
    pub example: Option<Example>,
    pub other_splits: [Option<Score>; 2],
    pub bounds: Vec<Bound>,
    pub data_curve: Option<DataCurve>,
}

/// Where defended traffic comes from.
#[derive(Clone, Copy)]
pub(crate) enum Cover<'a> {
    Simulated(Option<&'a Named<dyn Defense>>),
    Recorded(&'a Recorded),
}

impl<'a> Cover<'a> {
    pub fn is_none(self) -> bool {
        matches!(self, Self::Simulated(None))
    }

    pub fn simulated(self) -> Option<&'a Named<dyn Defense>> {
        if let Self::Simulated(defense) = self { defense } else { None }
    }
}

/// The attack with the highest score; the first of equals.
pub(crate) fn strongest(scores: impl Iterator<Item = impl Borrow<Score>>) -> usize {
    argmax(&scores.map(|score| score.borrow().strength().value).collect::<Vec<_>>())
}

/// One defense on one of its folds.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub spec: &'a str,
    pub cover: Cover<'a>,
    pub folds: &'a [Fold],
    pub nth: usize,
}

impl Round<'_> {
    fn fold(&self) -> &Fold {
        &self.folds[self.nth]
    }
}

pub(crate) struct Run<'a> {
    pub dataset: &'a Dataset,
    pub folds: &'a [Fold],
    pub plan: &'a Plan,
    pub progress: &'a dyn Progress,
    pub answers: Answers,
    /// Whether evidence is also added up over time.
    pub listens: bool,
    /// Splits of the same sizes in which whole groups are shuffled, and in which single flows are.
    pub other_splits: [Option<Fold>; 2],
    /// What each attack has seen beforehand.
    pub priors: Vec<Prior>,
    /// Each attack as trained on this fold's undefended traffic, once that has been needed.
    pub unaware: Vec<Option<Trained>>,
    pub control: Vec<Decision>,
}

impl Trained {
    fn answer(&self, observation: &Observation, fold: &Fold, heard: Option<&[Heard]>) -> Result<Answered> {
        let mut answered = Answered { decisions: self.predictor.decide(observation, fold)?, ..Answered::default() };
        if let (Some(listener), Some(model), Some(heard)) = (&self.listener, self.predictor.single(), heard) {
            answered.stretches = listener.decide(model, observation, fold, heard)?;
        }
        Ok(answered)
    }
}

impl Run<'_> {
    fn train(&self, trial: &Trial, observation: &Observation, fold: &Fold, heard: Option<&[Heard]>) -> Result<Trained> {
        let attack = trial.attack.as_ref();
        Ok(Trained {
            predictor: Predictor::fit(attack, observation, fold, self.plan.seed, self.progress, |train| train)?,
            listener: heard
                .map(|heard| Listener::fit(attack, observation, fold, heard, self.plan.seed, self.progress))
                .transpose()?,
        })
    }

    fn heard(&self, observation: &Observation) -> Result<Option<Vec<Heard>>> {
        self.listens.then(|| heard(observation)).transpose()
    }

    fn name(&self, trial: &Trial) -> String {
        if self.dataset.task == Task::Apps {
            format!("{} on {}", trial.spec, trial.view.name())
        } else {
            trial.spec.clone()
        }
    }

    /// The answers of one attack when it is retrained and, behind a defense, when it is unaware.
    fn attack(
        &mut self,
        round: Round,
        index: usize,
        observation: &Observation,
        heard: Option<&[Heard]>,
    ) -> Result<(Answered, Option<Answered>)> {
        let (trial, fold) = (&self.plan.attacks[index], round.fold());
        let observation = observation.viewed(trial.view);
        let trained = self.train(trial, &observation, fold, heard)?;
        let mut answered = trained.answer(&observation, fold, heard)?;
        if round.cover.is_none() && trial.view.has_ciphertext() {
            answered.scrambled = trained.predictor.decide(&observation.scrambled(), fold)?;
        }
        answered.learning_curves = trained.predictor.learning_curves();
        if let Some(model) = trained.predictor.single().filter(|_| round.nth == 0) {
            answered.pretrained = model.pretrained();
            if let Some(explainer) = model.explainer().filter(|_| self.plan.importance) {
                answered.importance = importance(explainer, &observation, fold, self.plan.seed)?;
            }
            if self.plan.bounds {
                answered.embedding = bounds::on_embedding(&self.name(trial), model, &observation, fold)?;
            }
        }
        if round.cover.is_none() {
            self.unaware[index] =
                Some(trained).filter(|_| !self.plan.defenses.is_empty() || !self.plan.recorded.is_empty());
            return Ok((answered, None));
        }
        drop(trained);
        let unaware = match self.unaware[index].take() {
            Some(unaware) => unaware,
            None => {
                let bare = Observation::undefended(self.dataset).viewed(trial.view);
                self.train(trial, &bare, &self.folds[round.nth], self.heard(&bare)?.as_deref())?
            }
        };
        Ok((answered, Some(self.unaware[index].insert(unaware).answer(&observation, fold, heard)?)))
    }

    pub fn one_defense(&mut self, round: Round, gathered: &mut Gathered) -> Result<()> {
        let (Round { spec, cover, .. }, fold, plan, progress) = (round, round.fold(), self.plan, self.progress);
        let folds_left = round.folds.len() - 1 - round.nth;
        progress.step(&format!("{spec}: cost"));
        let dataset = if let Cover::Recorded(recorded) = cover { &recorded.dataset } else { self.dataset };
        let (observation, was_fitted) = defended(dataset, cover.simulated(), fold, plan.seed)?;
        if round.nth == 0 {
            gathered.retrained.resize(plan.attacks.len(), Answered::default());
            gathered.unaware.resize(if cover.is_none() { 0 } else { plan.attacks.len() }, Answered::default());
            let cell = &Cell { defense: spec.into(), attack: String::new(), view: "" };
            (gathered.cost, gathered.example) = match cover {
                Cover::Recorded(recorded) => (recorded.cost.clone(), None),
                Cover::Simulated(defense) => once(progress, Step { kind: "cost", cell, folds_left }, || {
                    Ok((measure_cost(&observation)?, defense.and_then(|_| example(&observation, fold))))
                })?,
            };
        }
        let listens = self.listens;
        let heard = LazyCell::new(|| listens.then(|| heard(&observation)).transpose());
        for (index, trial) in plan.attacks.iter().enumerate() {
            progress.step(&format!("{spec}: {}", self.name(trial)));
            let (mut retrained, unaware) = once(progress, Step { folds_left, ..trial.cell(spec).last_step() }, || {
                self.attack(round, index, &observation, heard.as_ref().map_err(Clone::clone)?.as_deref())
            })?;
            gathered.bounds.extend(retrained.embedding.take());
            gathered.retrained[index].add_fold(retrained);
            unaware.into_iter().for_each(|unaware| gathered.unaware[index].add_fold(unaware));
        }
        if cover.is_none() {
            progress.step("control: shuffled labels");
            let trial = plan.control_attack();
            let step = Step { kind: "control", cell: &trial.cell(spec), folds_left };
            self.control.extend(once(progress, step, || {
                controls::shuffled_labels(trial, &observation, fold, plan.seed, progress)
            })?);
        }
        if round.nth == 0 { self.follow_up(round, &observation, was_fitted, gathered) } else { Ok(()) }
    }

    /// What is asked of the strongest attack alone.
    fn follow_up(
        &self,
        round: Round,
        observation: &Observation,
        was_fitted: bool,
        gathered: &mut Gathered,
    ) -> Result<()> {
        let (Round { spec, cover, .. }, plan, progress) = (round, self.plan, self.progress);
        let best = strongest(gathered.retrained.iter().map(|answered| score(&answered.decisions, self.answers)));
        let (trial, prior) = (&plan.attacks[best], &self.priors[best]);
        let cell = &trial.cell(spec);
        if plan.bounds {
            progress.step(&format!("{spec}: bounds"));
            let (attack, with_all) = ((&*trial.spec, trial.attack.as_ref()), &gathered.retrained[best].decisions);
            let (on_features, curve) = once(progress, Step { kind: "bounds", ..cell.last_step() }, || {
                let seen = observation.viewed(trial.view);
                let curve = bounds::data_curve(attack, &seen, round.fold(), with_all, plan.seed, progress)?;
                Ok((bounds::on_features(observation, round.fold())?, curve))
            })?;
            gathered.bounds.splice(..0, on_features);
            gathered.data_curve = Some(curve);
        }
        let Cover::Simulated(defense) = cover else { return Ok(()) };
        let others = self.other_splits.iter().zip(["shuffled groups", "random flows"]);
        for ((other, kind), found) in others.zip(&mut gathered.other_splits) {
            let is_fair = |other: &&Fold| seen_captures(prior, self.dataset, std::slice::from_ref(other)).is_empty();
            let Some(other) = other.as_ref().filter(is_fair) else { continue };
            progress.step(&format!("{spec}: {} on {kind}", trial.spec));
            let decisions = once(progress, Step { kind, ..cell.last_step() }, || {
                // A defense that learnt from this fold's training side has seen the other split's test side.
                let refitted = was_fitted.then(|| defended(self.dataset, defense, other, plan.seed)).transpose()?;
                let observation = refitted.as_ref().map_or(observation, |refitted| &refitted.0).viewed(trial.view);
                self.train(trial, &observation, other, None)?.predictor.decide(&observation, other)
            })?;
            *found = Some(score(&decisions, self.answers));
        }
        Ok(())
    }
}
