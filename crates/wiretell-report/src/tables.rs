//! The tables that the terminal, the page and LaTeX share.

use wiretell_audit::reproduce::{Figure, Reproduction, Row};
use wiretell_audit::results::{
    Attacker, ClassScore, Cost, DefenseVerdict, Estimate, Outcome, Question, Results, Score,
};
use wiretell_audit::{percent, with_commas};
use wiretell_core::units::{show_bytes, show_duration};
use wiretell_core::{Intake, Pretrained, Task};

use crate::Table;

/// A score and its interval.
pub(crate) fn estimate(estimate: impl Into<Option<Estimate>>) -> String {
    let bare = |share| percent(share).trim_end_matches('%').to_owned();
    match estimate.into() {
        Some(Estimate { value, low: Some(low), high: Some(high), .. }) => {
            format!("{} ({}–{})", percent(value), bare(low), bare(high))
        }
        Some(Estimate { value, .. }) => percent(value),
        None => "–".into(),
    }
}

fn who(outcome: &Outcome) -> Vec<String> {
    vec![outcome.defense.clone(), outcome.attack.clone(), outcome.attacker.name().into()]
}

/// Every attacker against every defense.
pub fn scores(results: &Results) -> Table {
    let view: &[&str] = if results.task == Task::Apps { &["view"] } else { &[] };
    let extra: &[&str] = match results.question {
        Question::ClosedWorld => &["chance", "largest class"],
        Question::OpenWorld => &["TPR", "wrong site", "FPR"],
        Question::Presence => &["usual state", "recall", "precision"],
        Question::Events => &["recall", "precision", "false alarms a day"],
    };
    let row = |outcome: &Outcome| {
        let score = &outcome.score;
        let extra = match (results.question, &score.detection) {
            (Question::ClosedWorld, _) => vec![percent(score.chance), percent(score.largest_class)],
            (_, None) => vec!["–".into(); 3],
            (Question::OpenWorld, Some(found)) => {
                vec![estimate(found.tpr), estimate(found.wrong_positive_rate), estimate(found.fpr)]
            }
            (Question::Presence, Some(found)) => {
                vec![percent(score.largest_class), estimate(found.tpr), estimate(found.precision)]
            }
            (Question::Events, Some(found)) => {
                vec![
                    estimate(found.tpr),
                    estimate(found.precision),
                    format!("{:.1}", found.false_alarms_per_day.unwrap_or(0.0)),
                ]
            }
        };
        let view = view.iter().map(|_| outcome.view.name().to_owned()).collect();
        [who(outcome), view, vec![estimate(score.accuracy), estimate(score.macro_f1)], extra].concat()
    };
    Table::new(&[&["defense", "attack", "attacker"], view, &["accuracy", "macro F1"], extra].concat(), 3 + view.len())
        .with(results.results.iter().map(row))
}

/// What the intervals mean, and what a blind guess scores.
pub fn scores_caption(results: &Results) -> String {
    let score = &results.results[0].score;
    let (chance, largest, groups) =
        (percent(score.chance), percent(score.largest_class), with_commas(score.accuracy.groups));
    format!(
        "In brackets: 95% intervals over {groups} test groups. Chance is {chance}; always giving the commonest answer scores {largest}."
    )
}

/// Each defense's strongest attack on flows, by whole captures and by single flows.
pub fn splits(results: &Results) -> Table {
    let row = |defense: &DefenseVerdict| {
        let (outcome, random) = (results.strongest(defense), defense.random_flows.as_ref()?);
        let scores = [Some(&outcome.score), defense.shuffled_groups.as_ref(), Some(random)];
        let figures = scores.map(|score| estimate(score.map(Score::strength)));
        Some([[outcome.defense.clone(), outcome.attack.clone(), outcome.view.name().into()], figures].concat())
    };
    Table::new(&["defense", "attack", "view", "latest captures", "shuffled captures", "random flows (leaky)"], 3)
        .with(results.defenses.iter().filter_map(row))
}

/// What each defense costs.
pub fn costs(results: &Results) -> Table {
    cost_table(results.defenses[1..].iter().map(|defense| (defense.defense.as_str(), &results.strongest(defense).cost)))
}

/// What some defenses cost.
pub fn cost_table<'a>(costs: impl IntoIterator<Item = (&'a str, &'a Cost)>) -> Table {
    let header =
        ["defense", "added bytes", "per second", "mean delay", "p99 delay", "added time", "mean queue", "peak queue"];
    let row = |(defense, cost): (&str, &Cost)| {
        let if_known = |text: String| if cost.delay_ms.is_known() { text } else { "–".into() };
        vec![
            format!("{defense}{}", if cost.undrained_traces > 0 { " (unusable)" } else { "" }),
            percent(cost.bandwidth),
            show_bytes(cost.added_bytes_per_second),
            if_known(show_duration(cost.delay_ms.mean / 1e3)),
            if_known(show_duration(cost.delay_ms.p99 / 1e3)),
            percent(cost.load_time),
            if_known(show_bytes(cost.queue_mean_bytes)),
            if_known(show_bytes(cost.queue_peak_bytes as f64)),
        ]
    };
    Table::new(&header, 1).with(costs.into_iter().map(row))
}

/// Each defense's strongest attacker's precision at several base rates.
pub fn base_rates(results: &Results) -> Table {
    let rates = |outcome: &Outcome| {
        outcome.score.detection.iter().flat_map(|found| found.precision_at.clone()).collect::<Vec<_>>()
    };
    let names: Vec<String> = rates(&results.results[0])
        .iter()
        .map(|at| format!("precision at 1:{}", at.unmonitored_per_monitored))
        .collect();
    let header: Vec<&str> = ["defense", "attack"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let row = |outcome: &Outcome| {
        who(outcome).into_iter().take(2).chain(rates(outcome).iter().map(|at| estimate(at.precision))).collect()
    };
    let strongest = results.defenses.iter().map(|defense| results.strongest(defense));
    Table::new(&header, 2).with(strongest.filter(|_| !names.is_empty()).map(row))
}

/// Accuracy as the observer keeps listening.
pub fn listening(results: &Results) -> Table {
    let names: Vec<String> = results.results[0]
        .listening
        .iter()
        .map(|listening| format!("after {}", show_duration(listening.nominal_seconds())))
        .collect();
    let header: Vec<&str> =
        ["defense", "attack", "attacker"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let row = |outcome: &Outcome| {
        who(outcome).into_iter().chain(outcome.listening.iter().map(|l| estimate(l.accuracy))).collect()
    };
    Table::new(&header, 3).with(results.results.iter().filter(|_| !names.is_empty()).map(row))
}

/// The estimates of what any attacker could learn.
pub fn bounds(results: &Results) -> Table {
    let rows = results.defenses.iter().flat_map(|defense| {
        defense.bounds.iter().map(|bound| {
            let bits = format!("{:.2} of {:.2}", bound.bits, bound.most_bits);
            vec![
                defense.defense.clone(),
                bound.features.clone(),
                percent(bound.neighbour_error),
                percent(bound.bayes_error),
                bits,
            ]
        })
    });
    Table::new(&["defense", "features", "1-NN error", "estimated least error", "estimated bits"], 2).with(rows)
}

/// Each defense's strongest attack on less training data.
pub fn data_curves(results: &Results) -> Table {
    let curves = results.defenses.iter().filter_map(|defense| Some((defense, defense.data_curve.as_ref()?)));
    let shares = curves.clone().take(1).flat_map(|(_, curve)| &curve.points);
    let names: Vec<String> = shares.map(|(share, _)| format!("on {}% of training", share * 100.0)).collect();
    let header: Vec<&str> =
        ["defense", "attack", "still rising"].into_iter().chain(names.iter().map(String::as_str)).collect();
    Table::new(&header, 3).with(curves.map(|(defense, curve)| {
        let words = [&*defense.defense, &curve.attack, if curve.still_rising { "yes" } else { "not surely" }];
        words.map(String::from).into_iter().chain(curve.points.iter().map(|point| estimate(point.1))).collect()
    }))
}

/// Accuracy against window length.
pub fn sweep(results: &Results) -> Table {
    let rows = results.window_sweep.iter().map(|point| {
        vec![
            point.defense.clone(),
            show_duration(point.window_seconds),
            estimate(point.accuracy),
            percent(point.largest_class),
        ]
    });
    Table::new(&["defense", "window", "accuracy", "largest class"], 1).with(rows)
}

/// The features that matter most to each retrained attacker.
pub fn importance(results: &Results, most: usize) -> Table {
    let retrained = results.results.iter().filter(|outcome| outcome.attacker == Attacker::Retrained);
    let rows = retrained.flat_map(|outcome| {
        outcome.importance.iter().take(most).map(|feature| {
            let figures = [feature.feature.clone(), format!("{:.4}", feature.shap), percent(feature.permutation)];
            who(outcome).into_iter().take(2).chain(figures).collect()
        })
    });
    Table::new(&["defense", "attack", "feature", "mean |SHAP|", "accuracy lost if shuffled"], 3).with(rows)
}

/// An attacker's classes, the most exposed first.
pub(crate) fn by_exposure(outcome: &Outcome) -> Vec<&ClassScore> {
    let mut classes: Vec<&ClassScore> = outcome.score.classes.iter().collect();
    classes.sort_by(|a, b| b.f1.total_cmp(&a.f1));
    classes
}

/// How each class fares against one attacker.
pub fn classes(results: &Results, outcome: &Outcome) -> Table {
    let share = |share: Option<f64>| share.map_or("–".into(), percent);
    let row = |score: &ClassScore| {
        let class = &results.data.classes[score.class];
        let name = format!("{}{}", class.name, if class.time_blocks { " (time blocks)" } else { "" });
        vec![
            name,
            with_commas(class.train),
            with_commas(score.samples),
            share(score.recall),
            share(score.precision),
            percent(score.f1),
        ]
    };
    Table::new(&["class", "train", "test", "recall", "precision", "F1"], 1)
        .with(by_exposure(outcome).into_iter().map(row))
}

/// The data and the split, in a line.
pub fn data_line(results: &Results) -> String {
    let data = &results.data;
    let samples = match (results.task, data.window_seconds) {
        (Task::Devices, Some(window)) => format!("windows of {}", show_duration(window)),
        (Task::Apps, _) => "flows".into(),
        _ => "page loads".into(),
    };
    let world = if results.question == Question::OpenWorld { " (open world)" } else { "" };
    let origin = if data.generated { "GENERATED traffic, which says nothing about real networks: " } else { "" };
    let leaky = if results.leaky { " (leaky)" } else { "" };
    let (count, classes) = (with_commas(data.samples), with_commas(data.classes.len()));
    format!(
        "{origin}{count} {samples} in {classes} classes{world}; split {}{leaky}; seed {}.",
        results.split, results.seed
    )
}

/// Packets read = packets used + packets skipped, in a line.
pub fn packets_line(intake: &Intake, used: u64) -> String {
    let reasons: Vec<String> =
        intake.packets_skipped.iter().map(|(reason, &count)| format!("{} {reason}", with_commas(count))).collect();
    let why = if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) };
    let skipped: u64 = intake.packets_skipped.values().sum();
    format!(
        "Packets: {} read = {} used + {} skipped{why}.",
        with_commas(intake.packets_read),
        with_commas(used),
        with_commas(skipped)
    )
}

/// How pre-training went, in a line.
pub fn pretraining_line(pretrained: &Pretrained) -> String {
    let [steps, packets, held_out] = [pretrained.steps, pretrained.packets, pretrained.held_out].map(with_commas);
    let losses = pretrained.masked_loss.zip(pretrained.frequency_loss).map(|(masked, frequency)| {
        format!(" The masked loss on {held_out} held-out packets is {masked:.2}, where token frequencies give {frequency:.2}.")
    });
    format!("Pre-trained for {steps} steps on {packets} packets.{}", losses.unwrap_or_default())
}

/// Each pre-training and each control, in a line.
pub fn control_lines(results: &Results) -> impl Iterator<Item = String> {
    let pretrainings = results.results.iter().filter_map(|outcome| {
        Some(format!(
            "Defense {}, attack {}: {}",
            outcome.defense,
            outcome.attack,
            pretraining_line(outcome.pretrained.as_ref()?)
        ))
    });
    pretrainings.chain(results.controls.iter().map(|control| {
        let (accuracy, limit) = (estimate(control.accuracy), percent(control.largest_class));
        let view = control.view.filter(|_| results.task == Task::Apps).map(|view| format!(" on {}", view.name()));
        let meaning = match control.falls {
            Some(true) => "which is surely less than on the real bytes".into(),
            Some(false) => "which is not surely less than on the real bytes".into(),
            None => format!("and should not beat {limit}"),
        };
        let (name, attack) = (control.name.replace('-', " "), &control.attack);
        format!("Control, {name}: {attack}{} scores {accuracy}, {meaning}.", view.unwrap_or_default())
    }))
}

/// A reproduction's tables, with their titles.
pub fn reproduction(reproduction: &Reproduction) -> Vec<(&str, Table)> {
    let table = |rows: &[Row]| {
        let used = |column: &&str| {
            rows.iter().any(|row| row.published.contains_key(column) || row.measured.contains_key(column))
        };
        let columns: Vec<&str> = reproduction.columns.iter().copied().filter(used).collect();
        let digits = if reproduction.paper == "wang14" { 6 } else { 4 };
        let cell = |figure: Option<&Figure>| match figure {
            Some(Figure::Count(count)) => count.to_string(),
            Some(Figure::Share(amount)) if *amount > 1.0 => format!("{amount:.1}"),
            Some(Figure::Share(share)) => format!("{share:.digits$}"),
            None => "–".into(),
        };
        let versions =
            rows.iter().flat_map(|row| [(row, "published", &row.published), (row, "measured", &row.measured)]);
        let lines = versions.filter(|version| !version.2.is_empty()).map(|(row, version, figures)| {
            [row.name.clone(), version.into()]
                .into_iter()
                .chain(columns.iter().map(|column| cell(figures.get(column))))
                .collect()
        });
        Table::new(&[&["name", "figures"], &columns[..]].concat(), 2).with(lines)
    };
    reproduction.rows.chunk_by(|a, b| a.table == b.table).map(|rows| (&*rows[0].table, table(rows))).collect()
}
