//! Results in plain sentences.

mod bounds;
mod flows;
mod warnings;

use wiretell_core::units::{show_bytes, show_duration};
use wiretell_core::{Task, View};

pub(crate) use self::flows::make_up;
use self::warnings::{solves, warning};
use crate::controls::beats_largest_class;
use crate::results::{Cost, DefenseVerdict, Estimate, Listening, Outcome, Question, Results, Score};

/// A share as a percentage, with the digits that matter at its size.
pub fn percent(share: f64) -> String {
    match share.abs() {
        10.0.. => format!("{}%", with_commas((share * 100.0).round() as u64)),
        size if size > 0.0 && size < 0.00995 => format!("{:.2}%", share * 100.0),
        _ => format!("{:.1}%", share * 100.0),
    }
}

/// A count with its thousands set apart.
pub fn with_commas(count: impl TryInto<u64>) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        count @ ..1000 => count.to_string(),
        count => format!("{},{:03}", with_commas(count / 1000), count % 1000),
    }
}

/// Text with each Maybenot machine cut to its start. One can fill pages.
pub fn abridged(text: &str) -> String {
    const SHOWN: usize = 12;
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/".contains(c);
    let cut = |part: &str| match part.trim_end_matches(|c| !is_base64(c)) {
        machine if machine.starts_with("02e") && machine.len() > 4 * SHOWN => {
            let link = machine.find("+link").filter(|at| machine.len() - at == "+link".len()).unwrap_or(machine.len());
            format!("{}…{}", &machine[..SHOWN], &part[link..])
        }
        _ => part.into(),
    };
    text.split_inclusive(|c| !is_base64(c)).map(cut).collect()
}

/// The first few names, and how many more there are.
pub(crate) fn some_names(names: &[&str]) -> String {
    const SHOWN: usize = 8;
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    format!("{}{more}", names[..names.len().min(SHOWN)].join(", "))
}

/// A note that says `what` of some names, if there are any.
pub(crate) fn naming_note(what: &str, names: &[&str]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{what}: {}.", some_names(names)))
}

fn with_interval(estimate: Estimate) -> String {
    match estimate.low.zip(estimate.high) {
        Some((low, high)) => {
            format!("{} to {} over {} groups", percent(low), percent(high), with_commas(estimate.groups))
        }
        None => "no interval from one group".into(),
    }
}

/// The one figure that a sentence quotes.
fn headline(score: &Score) -> Estimate {
    score.detection.as_ref().map_or(score.accuracy, |detection| detection.tpr)
}

/// The least that a score can be taken for: its interval's lower end, where it has one.
fn at_least(estimate: Estimate) -> f64 {
    estimate.low.unwrap_or(estimate.value)
}

fn beats_guessing(listening: &Listening) -> bool {
    at_least(listening.accuracy) > listening.largest_class
}

/// Whether an attacker is surely better than one who never looks at the traffic.
fn leaks(results: &Results, outcome: &Outcome) -> bool {
    let score = &outcome.score;
    let when_listening = outcome.listening.iter().any(beats_guessing);
    // A blind alarm is right as often as the largest sought class occurs.
    let answers = score.confusion.iter().map(|cell| cell.2).sum::<usize>() as f64;
    let sought =
        score.classes.iter().filter(|class| results.data.classes[class.class].name != wiretell_core::UNMONITORED);
    let blind = sought.map(|class| class.samples).max().unwrap_or(0) as f64 / answers;
    let precision = score
        .detection
        .as_ref()
        .and_then(|detection| detection.precision)
        .filter(|_| results.question != Question::Presence);
    at_least(score.accuracy) > score.largest_class
        || when_listening
        || (results.task == Task::Apps && beats_largest_class(outcome))
        || precision.is_some_and(|precision| at_least(precision) > blind)
}

fn finding(results: &Results, outcome: &Outcome) -> String {
    let score = &outcome.score;
    let (figure, interval) = (percent(headline(score).value), with_interval(headline(score)));
    let Some(detection) = &score.detection else {
        let what = match results.data.window_seconds {
            Some(window) => format!("the device in {figure} of {} windows", show_duration(window)),
            None if results.task == Task::Apps => format!("the app in {figure} of flows"),
            None => format!("the page in {figure} of visits"),
        };
        let (chance, largest, f1) =
            (percent(score.chance), percent(score.largest_class), percent(score.macro_f1.value));
        return format!("names {what} ({interval}; chance {chance}, largest class {largest}, macro F1 {f1})");
    };
    let rate = |estimate: Option<Estimate>| estimate.map_or("none".into(), |estimate| percent(estimate.value));
    match results.question {
        Question::Events if detection.precision.is_none() => {
            format!("raises no alarm, so it names {figure} of events ({interval})")
        }
        Question::Events => format!(
            "names {figure} of events ({interval}); {} of its alarms are right, with {:.1} false ones a day for each device",
            rate(detection.precision),
            detection.false_alarms_per_day.unwrap_or(0.0)
        ),
        Question::Presence => format!(
            "is right about whether a device is active in {} of cases ({}; always giving each device's usual state {}, macro F1 {})",
            percent(score.accuracy.value),
            with_interval(score.accuracy),
            percent(score.largest_class),
            percent(score.macro_f1.value)
        ),
        _ => {
            let (samples, class) = if results.task == Task::Apps { ("flows", "app") } else { ("visits", "page") };
            format!(
                "names {figure} of monitored {samples} ({interval}), mistakes {} for another monitored {class} and flags {} of unmonitored {samples}",
                percent(detection.wrong_positive_rate.value),
                rate(detection.fpr)
            )
        }
    }
}

/// The figure of [`finding`] alone.
fn short(results: &Results, score: &Score) -> String {
    percent(if results.question == Question::Presence { score.accuracy } else { headline(score) }.value)
}

pub(crate) fn price(task: Task, cost: &Cost) -> String {
    let mut parts = vec![match (cost.bandwidth, task) {
        (0.0, _) => "no added bytes".to_owned(),
        (_, Task::Sites | Task::Apps) => format!("{} more bytes", percent(cost.bandwidth)),
        (_, Task::Devices) => {
            format!("{} more bytes or {}/s", percent(cost.bandwidth), show_bytes(cost.added_bytes_per_second))
        }
    }];
    parts.push(match (cost.delay_ms.max, task) {
        _ if !cost.delay_ms.is_known() => format!("{} longer traces", percent(cost.load_time)),
        (0.0, _) => "no delay".into(),
        (_, Task::Sites) => format!("{} longer loads", percent(cost.load_time)),
        (_, Task::Devices | Task::Apps) => format!("99% of delays within {}", show_duration(cost.delay_ms.p99 / 1e3)),
    });
    parts.extend((cost.dropped_bytes > 0).then(|| format!("{} dropped", show_bytes(cost.dropped_bytes as f64))));
    parts.join(", ")
}

fn paragraph(results: &Results, defense: &DefenseVerdict) -> String {
    let (outcome, baseline) = (results.strongest(defense), results.strongest(&results.defenses[0]));
    let is_none = std::ptr::eq(outcome, baseline);
    let attack = match results.task {
        Task::Apps => format!("{} on {}", outcome.attack, flows::subject(outcome.view).0),
        _ => outcome.attack.clone(),
    };
    let mut sentences = vec![if is_none {
        format!("With no defense, {attack} {}.", finding(results, outcome))
    } else {
        format!(
            "With {} ({}), retrained {attack} {}.",
            defense.defense,
            price(results.task, &outcome.cost),
            finding(results, outcome)
        )
    }];
    if let Some(unaware) = results.strongest_unaware(defense) {
        let [before, fooled, retrained] = [baseline, unaware, outcome].map(|outcome| outcome.score.strength().value);
        let regained = ((retrained - fooled) / (before - fooled)).min(1.0);
        let lost = if before - fooled > 0.02 && regained >= 0.01 && leaks(results, outcome) {
            format!(", so retraining undoes {:.0}% of the effect", regained * 100.0)
        } else {
            String::new()
        };
        sentences.push(format!("An unaware attacker gets {}{lost}.", short(results, &unaware.score)));
    }
    sentences.extend(
        defense
            .shuffled_groups
            .iter()
            .map(|score| format!("With groups shuffled, which removes drift: {}.", short(results, score))),
    );
    sentences.extend(
        defense.random_flows.iter().map(|score| {
            format!("With flows split at random, which leaks across a capture: {}.", short(results, score))
        }),
    );
    if let Some(sizes) = results.strongest_in(defense, View::Sizes).filter(|_| !is_none && outcome.view != View::Sizes)
    {
        sentences.push(format!("Sizes and times alone leave {}.", short(results, &sizes.score)));
    }
    let stretches: Vec<String> = outcome
        .listening
        .iter()
        .map(|l| format!("{} over {}", percent(l.accuracy.value), show_duration(l.nominal_seconds())))
        .collect();
    sentences.extend(
        (!stretches.is_empty())
            .then(|| format!("Adding evidence up over all the time, silence included: {}.", stretches.join(", "))),
    );
    let name = |class: usize| &results.data.classes[class].name;
    let sought = outcome.score.classes.iter().filter(|class| name(class.class) != wiretell_core::UNMONITORED);
    if let Some(exposed) = sought.rev().max_by(|a, b| a.f1.total_cmp(&b.f1)).filter(|_| leaks(results, outcome)) {
        sentences.push(format!("Most exposed class: {} (F1 {}).", name(exposed.class), percent(exposed.f1)));
    }
    if defense.unusable {
        sentences.push(format!(
            "It is unusable: its queue never drains on {} of {} traces.",
            outcome.cost.undrained_traces, results.data.traces
        ));
    }
    sentences.extend(bounds::sentences(defense, outcome));
    sentences.extend(defense.guarantee.clone());
    sentences.join(" ")
}

fn summary(results: &Results) -> String {
    let secret = match (results.question, results.task) {
        (Question::Presence, _) => "which devices are active",
        (Question::Events, _) => "what happens in the home",
        (_, Task::Sites) => "which page was loaded",
        (_, Task::Devices) => "which device it is",
        (_, Task::Apps) => "which app it is",
    };
    let baseline = results.strongest(&results.defenses[0]);
    let figure = |outcome: &Outcome| short(results, &outcome.score);
    if !leaks(results, baseline) && results.task != Task::Apps {
        return format!(
            "These attacks could not tell {secret} surely better than a blind guess ({}), even with no defense.",
            figure(baseline)
        );
    }
    let of_defense = |defense: &DefenseVerdict| {
        let (outcome, name) = (results.strongest(defense), &defense.defense);
        // A defense that hides single windows can still fail an observer who waits.
        let hides_windows = at_least(outcome.score.accuracy) <= outcome.score.largest_class;
        let patient = outcome.listening.iter().rfind(|listening| hides_windows && beats_guessing(listening));
        // Few alarms do not show that a lower threshold would find nothing.
        let by_alarms = matches!(results.question, Question::OpenWorld | Question::Events);
        let effect = match patient {
            Some(long) => format!(
                "leaves {} after {} of listening",
                percent(long.accuracy.value),
                show_duration(long.nominal_seconds())
            ),
            None if by_alarms || leaks(results, outcome) || !leaks(results, baseline) => {
                format!("leaves {}", figure(outcome))
            }
            None => "brings these attacks down to a blind guess".into(),
        };
        format!("; {name}{} {effect}", if defense.unusable { " (unusable)" } else { "" })
    };
    let defenses: String = results.defenses[1..].iter().map(of_defense).collect();
    if results.task != Task::Apps {
        return format!("Sizes and times leak {secret}: {} with no defense{defenses}.", figure(baseline));
    }
    let names = flows::visible_names(results).filter(|_| !defenses.is_empty()).map(|names| format!(", and {names}"));
    let mut sentence = format!("{}{defenses}{}.", flows::findings(results).join("; "), names.unwrap_or_default());
    sentence[..1].make_ascii_uppercase();
    let shuffled = results.defenses[0].shuffled_groups.as_ref().filter(|_| !leaks(results, baseline));
    if let Some(score) = shuffled.filter(|score| at_least(score.accuracy) > score.largest_class) {
        sentence += &format!(
            " That is drift and no protection: with captures shuffled, {} names {}.",
            baseline.attack,
            short(results, score)
        );
    }
    sentence
}

/// A paragraph for each defense, the limits of the result, and one sentence that says what leaks.
pub(crate) fn verdict(results: &Results) -> Vec<String> {
    let mut verdict: Vec<String> = results.defenses.iter().map(|defense| paragraph(results, defense)).collect();
    verdict.extend(results.data.flows.iter().map(make_up));
    let mut attacks: Vec<&str> = results
        .results
        .iter()
        .take_while(|outcome| outcome.defense == results.defenses[0].defense)
        .map(|o| &*o.attack)
        .collect();
    let mut named = std::collections::HashSet::new();
    attacks.retain(|attack| named.insert(*attack));
    let mut limits =
        format!("Attacks run: {}. A score is a floor on what leaks, never proof of safety.", attacks.join(", "));
    if results.defenses.iter().any(|defense| defense.provisional) {
        let deep = match results.task {
            Task::Sites => "robust-fp",
            Task::Devices => "cnn",
            Task::Apps => "pert",
        };
        limits += &format!(" No deep attack ran, such as {deep}, so each defense's result is provisional.");
    }
    if results.leaky {
        limits += " The random split is leaky: samples of one capture or day can be on both sides.";
    }
    if results.results.iter().any(|outcome| outcome.view == View::Addresses && leaks(results, outcome)) {
        limits += " The view addresses holds the client's own, which may only tell one lab session from another.";
    }
    // What undermines the whole result stands in the line that is read first.
    let mut summary = summary(results);
    for (control, warning) in results.controls.iter().filter_map(|control| Some((control, warning(control)?))) {
        *(if solves(control) { &mut summary } else { &mut limits }) += &format!(" {warning}");
    }
    verdict.iter().chain([&limits, &summary]).map(|text| abridged(text)).collect()
}
