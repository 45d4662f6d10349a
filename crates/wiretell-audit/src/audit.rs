//! The loop.

use std::borrow::Borrow;

use wiretell_core::stats::argmax;
use wiretell_core::{
    Attack, Dataset, Defense, Epoch, Fold, Intake, Observation, Result, Side, Split, SplitRule, Train,
};
use wiretell_defense::{Cost, measure_cost};

use crate::example::example;
use crate::explain::importance;
use crate::listen::{Heard, Listener, Verdict, heard, listening};
use crate::plan::{Named, Plan, Progress, defended};
use crate::predictor::Predictor;
use crate::results::{
    Attacker, Class, Control, Data, Decision, DefenseVerdict, Example, FORMAT, Importance, Outcome, Question, Results,
    Score,
};
use crate::score::{Answers, score};
use crate::verdict::{naming_note, verdict};

/// Samples that the shuffled-labels control trains on. It has nothing to learn, so more would only take longer.
const CONTROL_SAMPLES: usize = 2000;
const DEEP_CONTROL_SAMPLES: usize = 300;

/// What one attack learnt on one fold.
struct Trained {
    predictor: Predictor,
    listener: Option<Listener>,
}

/// One attacker's answers against one defense, over the folds.
#[derive(Default, Clone)]
struct Answered {
    decisions: Vec<Decision>,
    stretches: Vec<Verdict>,
    importance: Vec<Importance>,
    learning_curves: Vec<Vec<Epoch>>,
}

/// All that is gathered about one defense.
#[derive(Default)]
struct Gathered {
    /// By attack.
    retrained: Vec<Answered>,
    unaware: Vec<Answered>,
    cost: Cost,
    example: Option<Example>,
    shuffled_groups: Option<Score>,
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
    /// A split of the same sizes in which whole groups are shuffled.
    shuffled: Option<Fold>,
    /// Each attack as trained on this fold's undefended traffic.
    unaware: Vec<Trained>,
    control: Vec<Decision>,
}

impl Run<'_> {
    fn train(
        &self,
        attack: &dyn Attack,
        observation: &Observation,
        fold: &Fold,
        heard: Option<&[Heard]>,
    ) -> Result<Trained> {
        Ok(Trained {
            predictor: Predictor::fit(attack, observation, fold, self.plan.seed, self.progress, |train| train)?,
            listener: heard
                .map(|heard| Listener::fit(attack, observation, fold, heard, self.plan.seed, self.progress))
                .transpose()?,
        })
    }

    fn one_defense(
        &mut self,
        spec: &str,
        defense: Option<&Named<dyn Defense>>,
        fold: &Fold,
        gathered: &mut Gathered,
    ) -> Result<()> {
        self.progress.step(&format!("{spec}: cost"));
        let (observation, was_fitted) = defended(self.dataset, defense, fold, self.plan.seed)?;
        if gathered.retrained.is_empty() {
            gathered.retrained.resize(self.plan.attacks.len(), Answered::default());
            gathered.unaware.resize(if defense.is_some() { self.plan.attacks.len() } else { 0 }, Answered::default());
            gathered.cost = measure_cost(&observation)?;
            gathered.example = defense.and_then(|_| example(&observation, fold));
        }
        let heard = self.listens.then(|| heard(&observation)).transpose()?;
        let test = |trained: &Trained, answered: &mut Answered| {
            answered.decisions.extend(trained.predictor.decide(&observation, fold)?);
            if let (Some(listener), Some(model), Some(heard)) = (&trained.listener, trained.predictor.single(), &heard)
            {
                answered.stretches.extend(listener.decide(model, &observation, fold, heard)?);
            }
            Result::<()>::Ok(())
        };
        for (index, attack) in self.plan.attacks.iter().enumerate() {
            self.progress.step(&format!("{spec}: {}", attack.spec));
            let trained = self.train(attack.value.as_ref(), &observation, fold, heard.as_deref())?;
            let answered = &mut gathered.retrained[index];
            test(&trained, answered)?;
            answered.learning_curves.extend(trained.predictor.learning_curves());
            let explainer = trained.predictor.single().and_then(|model| model.explainer());
            if let Some(explainer) = explainer.filter(|_| self.plan.importance && answered.importance.is_empty()) {
                answered.importance = importance(explainer, &observation, fold, self.plan.seed)?;
            }
            match defense {
                Some(_) => test(&self.unaware[index], &mut gathered.unaware[index])?,
                None if self.plan.defenses.is_empty() => {}
                None => self.unaware.push(trained),
            }
        }
        if defense.is_none() {
            self.shuffled_labels(&observation, fold)?;
        }
        if let Some(shuffled) = &self.shuffled {
            let scores = gathered.retrained.iter().map(|answered| score(&answered.decisions, self.answers));
            let attack = &self.plan.attacks[strongest(scores)];
            self.progress.step(&format!("{spec}: {} on shuffled groups", attack.spec));
            // A defense that learnt from this fold's training side has seen the other split's test side.
            let observation =
                if was_fitted { defended(self.dataset, defense, shuffled, self.plan.seed)?.0 } else { observation };
            let trained = self.train(attack.value.as_ref(), &observation, shuffled, None)?;
            gathered.shuffled_groups = Some(score(&trained.predictor.decide(&observation, shuffled)?, self.answers));
        }
        Ok(())
    }

    fn shuffled_labels(&mut self, observation: &Observation, fold: &Fold) -> Result<()> {
        self.progress.step("control: shuffled labels");
        let seed = self.plan.seed.derive("control");
        let attack = self.plan.control_attack().value.as_ref();
        let samples = if attack.is_deep() { DEEP_CONTROL_SAMPLES } else { CONTROL_SAMPLES };
        let predictor = Predictor::fit(attack, observation, fold, seed, self.progress, |train: Train| {
            train.thinned(samples, seed).with_shuffled_labels(seed)
        })?;
        // A model of noise gives a class's look-alike samples one answer, so its luck comes class by class.
        let by_class = |decision: Decision| Decision { group: decision.truth, ..decision };
        self.control.extend(predictor.decide(observation, fold)?.into_iter().map(by_class));
        Ok(())
    }
}

/// Runs every attack against no defense and each defense. `intake` is the account of how the data was read.
pub fn audit(dataset: &Dataset, intake: Intake, plan: &Plan, progress: &dyn Progress) -> Result<Results> {
    let (split_spec, rule) = plan.split_for(dataset);
    let split = Split::new(dataset, rule, plan.seed)?;
    let shuffled = match (&plan.split, rule) {
        (None, SplitRule::Time { test }) => Split::new(dataset, SplitRule::Shuffle { test }, plan.seed)?.folds.pop(),
        _ => None,
    };
    let (answers, leaky) = (Answers::of(dataset), matches!(rule, SplitRule::Random { .. }));
    let listens = answers.question == Question::ClosedWorld && dataset.window.is_some() && !leaky;
    let steps = (plan.defenses.len() + 1) * (1 + plan.attacks.len() + usize::from(shuffled.is_some())) + 1;
    progress.plan(split.folds.len() * steps);

    let mut run = Run { dataset, plan, progress, answers, listens, shuffled, unaware: Vec::new(), control: Vec::new() };
    let mut gathered: Vec<Gathered> = plan.every_defense().map(|_| Gathered::default()).collect();
    for fold in &split.folds {
        run.unaware.clear();
        for ((spec, defense), gathered) in plan.every_defense().zip(&mut gathered) {
            run.one_defense(spec, defense, fold, gathered)?;
        }
    }

    let (mut outcomes, mut defenses) = (Vec::new(), Vec::new());
    for ((spec, defense), gathered) in plan.every_defense().zip(gathered) {
        let first = outcomes.len();
        for (attacker, answered) in [(Attacker::Retrained, gathered.retrained), (Attacker::Unaware, gathered.unaware)] {
            outcomes.extend(plan.attacks.iter().zip(answered).map(|(attack, answered)| Outcome {
                defense: spec.to_owned(),
                attack: attack.spec.clone(),
                attacker,
                view: "sizes".into(),
                score: score(&answered.decisions, answers),
                cost: gathered.cost.clone(),
                listening: listening(&answered.stretches, dataset),
                importance: answered.importance,
                learning_curves: answered.learning_curves,
                decisions: answered.decisions,
            }));
        }
        let retrained = &outcomes[first..first + plan.attacks.len()];
        defenses.push(DefenseVerdict {
            defense: spec.to_owned(),
            strongest: first + strongest(retrained.iter().map(|outcome| &outcome.score)),
            shuffled_groups: gathered.shuffled_groups,
            provisional: defense.is_some() && !plan.attacks.iter().any(|attack| attack.value.is_deep()),
            unusable: gathered.cost.undrained_traces > 0,
            guarantee: defense.and_then(|defense| defense.value.guarantee()),
            example: gathered.example,
        });
    }
    let Score { accuracy, largest_class, .. } = score(&run.control, answers);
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
        controls: vec![Control {
            name: "shuffled-labels".into(),
            attack: plan.control_attack().spec.clone(),
            accuracy,
            largest_class,
        }],
        window_sweep: Vec::new(),
    };
    results.verdict = verdict(&results);
    Ok(results)
}

fn data(dataset: &Dataset, mut intake: Intake, split: &Split) -> Data {
    let class = |(name, &time_blocks): (&String, &bool)| Class { name: name.clone(), train: 0, test: 0, time_blocks };
    let mut classes: Vec<Class> = dataset.classes.iter().zip(&split.blocked).map(class).collect();
    let members = |fold: &Fold, side| {
        fold.scored(dataset, side).into_iter().flat_map(|sample| dataset.samples[sample].label.classes())
    };
    members(&split.folds[0], Side::Train).for_each(|&class| classes[class].train += 1);
    split.folds.iter().flat_map(|fold| members(fold, Side::Test)).for_each(|&class| classes[class].test += 1);
    let mut note = |applies: fn(&Class) -> bool, what: &str| {
        let names: Vec<&str> = classes.iter().filter(|class| applies(class)).map(|class| class.name.as_str()).collect();
        intake.notes.extend(naming_note(what, &names));
    };
    note(
        |class| class.time_blocks,
        "One capture or group each, so split into time blocks, which flatters the attacker",
    );
    note(|class| class.test == 0, "Too few samples to be tested");
    note(|class| class.train == 0, "No training samples, so never recognised");
    Data {
        generated: false,
        intake,
        packets_used: dataset.recordings.iter().map(|recording| recording.trace.packets.len() as u64).sum(),
        traces: dataset.recordings.len(),
        samples: dataset.samples.iter().filter(|sample| sample.scored).count(),
        window_seconds: dataset.window,
        classes,
    }
}
