//! The loop.

use wiretell_core::{Dataset, Intake, Result, Split, SplitRule, Task};

use crate::controls::{self, RANDOM_CIPHERTEXT, SHUFFLED_LABELS, control};
use crate::data::data;
use crate::listen::listening;
use crate::plan::{Plan, Progress};
use crate::prior::checked_priors;
use crate::results::{Attacker, Control, DefenseVerdict, FORMAT, Outcome, Question, Results};
use crate::run::{Answered, Cover, Gathered, Round, Run, strongest};
use crate::score::{Answers, score};
use crate::verdict::verdict;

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
        folds: &split.folds,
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
        run.unaware = plan.attacks.iter().map(|_| None).collect();
        for ((spec, cover, folds), gathered) in covers.iter().zip(&mut gathered) {
            if nth < folds.len() {
                run.one_defense(Round { spec, cover: *cover, folds, nth }, gathered)?;
            }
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
