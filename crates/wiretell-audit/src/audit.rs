//! The loop.

use std::borrow::Borrow;

use wiretell_core::stats::argmax;
use wiretell_core::{
    Dataset, Defense, Epoch, Fold, Intake, Observation, Pretrained, Prior, Result, Split, SplitRule, Task,
};
use wiretell_defense::{Cost, measure_cost};

use crate::bounds;
use crate::controls::{self, RANDOM_CIPHERTEXT, SHUFFLED_LABELS, control};
use crate::data::data;
use crate::example::example;
use crate::explain::importance;
use crate::listen::{Heard, Listener, Verdict, heard, listening};
use crate::plan::{Named, Plan, Progress, Trial, defended};
use crate::predictor::Predictor;
use crate::prior::{checked_priors, seen_captures};
use crate::recorded::Recorded;
use crate::results::{
    Attacker, Bound, Control, DataCurve, Decision, DefenseVerdict, Example, FORMAT, Importance, Outcome, Question,
    Results, Score,
};
use crate::score::{Answers, score};
use crate::verdict::verdict;

/// What one attack learnt on one fold.
struct Trained {
    predictor: Predictor,
    listener: Option<Listener>,
}

/// One attacker's answers against one defense, over the folds.
#[derive(Default, Clone)]
struct Answered {
    decisions: Vec<Decision>,
    /// The same models' answers when ciphertext is swapped for random bytes.
    scrambled: Vec<Decision>,
    stretches: Vec<Verdict>,
    importance: Vec<Importance>,
    learning_curves: Vec<Vec<Epoch>>,
    pretrained: Option<Pretrained>,
}

/// All that is gathered about one defense.
#[derive(Default)]
struct Gathered {
    /// By attack.
    retrained: Vec<Answered>,
    unaware: Vec<Answered>,
    cost: Cost,
    example: Option<Example>,
    other_splits: [Option<Score>; 2],
    bounds: Vec<Bound>,
    data_curve: Option<DataCurve>,
}

/// Where defended traffic comes from.
#[derive(Clone, Copy)]
enum Cover<'a> {
    Simulated(Option<&'a Named<dyn Defense>>),
    Recorded(&'a Recorded),
}

impl<'a> Cover<'a> {
    fn is_none(self) -> bool {
        matches!(self, Self::Simulated(None))
    }

    fn simulated(self) -> Option<&'a Named<dyn Defense>> {
        if let Self::Simulated(defense) = self { defense } else { None }
    }
}

/// The attack with the highest score; the first of equals.
fn strongest(scores: impl Iterator<Item = impl Borrow<Score>>) -> usize {
    argmax(&scores.map(|score| score.borrow().strength().value).collect::<Vec<_>>())
}

struct Run<'a> {
    dataset: &'a Dataset,
    plan: &'a Plan,
    progress: &'a dyn Progress,
    answers: Answers,
    /// Whether evidence is also added up over time.
    listens: bool,
    /// Splits of the same sizes in which whole groups are shuffled, and in which single flows are.
    other_splits: [Option<Fold>; 2],
    /// What each attack has seen beforehand.
    priors: Vec<Prior>,
    /// Each attack as trained on this fold's undefended traffic.
    unaware: Vec<Trained>,
    control: Vec<Decision>,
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

    fn one_defense(&mut self, spec: &str, cover: Cover, fold: &Fold, gathered: &mut Gathered) -> Result<()> {
        self.progress.step(&format!("{spec}: cost"));
        let dataset = if let Cover::Recorded(recorded) = cover { &recorded.dataset } else { self.dataset };
        let defense = cover.simulated();
        let (observation, was_fitted) = defended(dataset, defense, fold, self.plan.seed)?;
        let estimates = self.plan.bounds && gathered.retrained.is_empty();
        if gathered.retrained.is_empty() {
            gathered.retrained.resize(self.plan.attacks.len(), Answered::default());
            gathered.unaware.resize(if cover.is_none() { 0 } else { self.plan.attacks.len() }, Answered::default());
            gathered.cost = match cover {
                Cover::Recorded(recorded) => recorded.cost.clone(),
                Cover::Simulated(_) => measure_cost(&observation)?,
            };
            gathered.example = defense.and_then(|_| example(&observation, fold));
        }
        let heard = self.listens.then(|| heard(&observation)).transpose()?;
        let test = |trained: &Trained, observation: &Observation, answered: &mut Answered| {
            answered.decisions.extend(trained.predictor.decide(observation, fold)?);
            if let (Some(listener), Some(model), Some(heard)) = (&trained.listener, trained.predictor.single(), &heard)
            {
                answered.stretches.extend(listener.decide(model, observation, fold, heard)?);
            }
            Result::<()>::Ok(())
        };
        for (index, trial) in self.plan.attacks.iter().enumerate() {
            let view =
                if self.dataset.task == Task::Apps { format!(" on {}", trial.view.name()) } else { String::new() };
            self.progress.step(&format!("{spec}: {}{view}", trial.spec));
            let observation = observation.viewed(trial.view);
            let trained = self.train(trial, &observation, fold, heard.as_deref())?;
            let answered = &mut gathered.retrained[index];
            test(&trained, &observation, answered)?;
            if cover.is_none() && trial.view.has_ciphertext() {
                answered.scrambled.extend(trained.predictor.decide(&observation.scrambled(), fold)?);
            }
            answered.learning_curves.extend(trained.predictor.learning_curves());
            answered.pretrained =
                answered.pretrained.or(trained.predictor.single().and_then(|model| model.pretrained()));
            let explainer = trained.predictor.single().and_then(|model| model.explainer());
            if let Some(explainer) = explainer.filter(|_| self.plan.importance && answered.importance.is_empty()) {
                answered.importance = importance(explainer, &observation, fold, self.plan.seed)?;
            }
            if let Some(model) = trained.predictor.single().filter(|_| estimates) {
                gathered.bounds.extend(bounds::on_embedding(
                    &format!("{}{view}", trial.spec),
                    model,
                    &observation,
                    fold,
                )?);
            }
            if !cover.is_none() {
                test(&self.unaware[index], &observation, &mut gathered.unaware[index])?;
            } else if !self.plan.defenses.is_empty() || !self.plan.recorded.is_empty() {
                self.unaware.push(trained);
            }
        }
        if cover.is_none() {
            self.progress.step("control: shuffled labels");
            let trial = self.plan.control_attack();
            self.control.extend(controls::shuffled_labels(trial, &observation, fold, self.plan.seed, self.progress)?);
        }
        let best = strongest(gathered.retrained.iter().map(|answered| score(&answered.decisions, self.answers)));
        let (trial, prior) = (&self.plan.attacks[best], &self.priors[best]);
        if estimates {
            self.progress.step(&format!("{spec}: bounds"));
            gathered.bounds.splice(..0, bounds::on_features(&observation, fold)?);
            let (attack, seen) = ((&*trial.spec, trial.attack.as_ref()), observation.viewed(trial.view));
            let with_all = &gathered.retrained[best].decisions;
            gathered.data_curve =
                Some(bounds::data_curve(attack, &seen, fold, with_all, self.plan.seed, self.progress)?);
        }
        if let Cover::Recorded(_) = cover {
            return Ok(());
        }
        for ((other, what), found) in
            self.other_splits.iter().zip(["shuffled groups", "random flows"]).zip(&mut gathered.other_splits)
        {
            let is_fair = |other: &&Fold| seen_captures(prior, self.dataset, std::slice::from_ref(other)).is_empty();
            let Some(other) = other.as_ref().filter(is_fair) else { continue };
            self.progress.step(&format!("{spec}: {} on {what}", trial.spec));
            // A defense that learnt from this fold's training side has seen the other split's test side.
            let refitted = was_fitted.then(|| defended(self.dataset, defense, other, self.plan.seed)).transpose()?;
            let observation = refitted.as_ref().map_or(&observation, |refitted| &refitted.0).viewed(trial.view);
            let trained = self.train(trial, &observation, other, None)?;
            *found = Some(score(&trained.predictor.decide(&observation, other)?, self.answers));
        }
        Ok(())
    }
}

/// Runs every attack against no defense and each defense. `intake` is the account of how the data was read.
pub fn audit(dataset: &Dataset, mut intake: Intake, plan: &Plan, progress: &dyn Progress) -> Result<Results> {
    let (split_spec, rule) = plan.split_for(dataset);
    let split = Split::new(dataset, rule, plan.seed)?;
    let priors = checked_priors(&plan.attacks, dataset, &split.folds, progress, &mut intake.notes)?;
    let other = |rule| Split::new(dataset, rule, plan.seed).map(|mut split| split.folds.pop());
    let other_splits = match (&plan.split, rule) {
        (None, SplitRule::Time { test }) => [
            other(SplitRule::Shuffle { test })?,
            if dataset.task == Task::Apps { other(SplitRule::Random { test })? } else { None },
        ],
        _ => [None, None],
    };
    let (answers, leaky) = (Answers::of(dataset), matches!(rule, SplitRule::Random { .. }));
    let listens = answers.question == Question::ClosedWorld && dataset.window.is_some() && !leaky;
    let mut covers: Vec<_> =
        plan.every_defense().map(|(spec, defense)| (spec, Cover::Simulated(defense), split.folds.clone())).collect();
    let other_steps = covers.len() * other_splits.iter().flatten().count();
    for recorded in &plan.recorded {
        covers.push((&recorded.name, Cover::Recorded(recorded), recorded.folds(&split, rule, plan.seed)?));
        intake.notes.push(recorded.note());
    }
    let steps = covers.len() * (1 + plan.attacks.len()) + other_steps + 1;
    progress.plan(split.folds.len() * steps + covers.len() * usize::from(plan.bounds));

    let mut run = Run {
        dataset,
        plan,
        progress,
        answers,
        listens,
        other_splits,
        priors,
        unaware: Vec::new(),
        control: Vec::new(),
    };
    let mut gathered: Vec<Gathered> = covers.iter().map(|_| Gathered::default()).collect();
    for nth in 0..split.folds.len() {
        run.unaware.clear();
        for ((spec, cover, folds), gathered) in covers.iter().zip(&mut gathered) {
            folds.get(nth).map_or(Ok(()), |fold| run.one_defense(spec, *cover, fold, gathered))?;
        }
    }

    let mut controls = vec![control(SHUFFLED_LABELS, Some(plan.control_attack()), &run.control, answers)];
    controls.extend(controls::artefacts(dataset, &split.folds, answers));
    let swapped =
        plan.attacks.iter().zip(&gathered[0].retrained).filter(|(_, answered)| !answered.scrambled.is_empty());
    controls.extend(swapped.map(|(trial, Answered { decisions, scrambled, .. })| Control {
        falls: Some(controls::is_surely_better(decisions, scrambled)),
        ..control(RANDOM_CIPHERTEXT, Some(trial), scrambled, answers)
    }));

    let (mut outcomes, mut defenses) = (Vec::new(), Vec::new());
    for ((spec, cover, _), gathered) in covers.into_iter().zip(gathered) {
        let first = outcomes.len();
        for (attacker, answered) in [(Attacker::Retrained, gathered.retrained), (Attacker::Unaware, gathered.unaware)] {
            outcomes.extend(plan.attacks.iter().zip(answered).map(|(trial, answered)| Outcome {
                defense: spec.to_owned(),
                attack: trial.spec.clone(),
                attacker,
                view: trial.view,
                score: score(&answered.decisions, answers),
                cost: gathered.cost.clone(),
                listening: listening(&answered.stretches, dataset),
                importance: answered.importance,
                learning_curves: answered.learning_curves,
                pretrained: answered.pretrained,
                decisions: answered.decisions,
            }));
        }
        let retrained = &outcomes[first..first + plan.attacks.len()];
        let [shuffled_groups, random_flows] = gathered.other_splits;
        defenses.push(DefenseVerdict {
            defense: spec.to_owned(),
            strongest: first + strongest(retrained.iter().map(|outcome| &outcome.score)),
            shuffled_groups,
            random_flows,
            provisional: !cover.is_none() && !plan.attacks.iter().any(|trial| trial.attack.is_deep()),
            unusable: gathered.cost.undrained_traces > 0,
            guarantee: cover.simulated().and_then(|defense| defense.value.guarantee()),
            example: gathered.example,
            bounds: gathered.bounds,
            data_curve: gathered.data_curve,
        });
    }
    let mut results = Results {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        task: dataset.task,
        question: answers.question,
        verdict: Vec::new(),
        command: String::new(),
        seed: plan.seed.0,
        split: split_spec,
        leaky,
        data: data(dataset, intake, &split),
        results: outcomes,
        defenses,
        controls,
        window_sweep: Vec::new(),
        tuning: None,
    };
    results.verdict = verdict(&results);
    Ok(results)
}
