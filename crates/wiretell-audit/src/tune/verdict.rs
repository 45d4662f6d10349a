//! A search in plain sentences. The last says what to use.

use wiretell_core::units::{show_bytes, show_duration};
use wiretell_core::{Task, View};
use wiretell_defense::NONE;

use super::Bandwidth;
use super::results::{Budget, Price, Tuning};
use super::search::HELPS;
use crate::plan::behind_link;
use crate::results::Results;
use crate::topology;
use crate::verdict::{percent, price};

/// How a finalist did on the test side.
struct Tested {
    /// The SPEC that reruns it.
    spec: String,
    /// The strongest attacker's score.
    score: f64,
    price: Price,
    cost: String,
}

fn limits(budget: &Budget) -> String {
    let bytes = match budget.max_bandwidth {
        Some(Bandwidth::Share(share)) => format!("{} more bytes and ", percent(share)),
        Some(Bandwidth::BytesPerSecond(rate)) => format!("{}/s and ", show_bytes(rate)),
        None => String::new(),
    };
    format!("{bytes}{} of delay at the 99th percentile", show_duration(budget.max_delay_ms / 1e3))
}

/// `measure` names what `tested` scores, and `caveats` are about the winner.
fn sentences(tuning: &Tuning, measure: &str, caveats: &str, tested: &dyn Fn(&str) -> Option<Tested>) -> Vec<String> {
    let (limits, bare) = (limits(&tuning.budget), tested(NONE).map_or(0.0, |bare| bare.score));
    let mut search = format!(
        "The search tried {} designs against {}, apart from the test data; {} could be fitted to {limits}.",
        tuning.trials, tuning.attack, tuning.affordable
    );
    let others = [
        ("The best published setting for this budget", &tuning.published),
        ("The cheapest design that matched it in validation", &tuning.thrifty),
    ];
    for (what, other) in others.into_iter().filter(|(_, spec)| spec.as_ref() != Some(&tuning.defense)) {
        if let Some(Tested { spec, score, cost, .. }) = other.as_deref().and_then(tested) {
            search += &format!(" {what}, {spec}, leaves {} ({cost}).", percent(score));
        }
    }
    let Some(winner) = tested(&tuning.defense).filter(|_| tuning.defense != NONE) else {
        let summary = format!("Nothing that was tried within {limits} helps: {measure} stays near {}.", percent(bare));
        return vec![search, summary];
    };
    let figures = format!("{measure} from {} to {} ({})", percent(bare), percent(winner.score), winner.cost);
    let helps = bare - winner.score > HELPS;
    let mut summary = match helps {
        true => format!("The best design takes {figures}."),
        false => format!(
            "Nothing that was tried within {limits} helps on the test data. The best in validation, {}, takes {figures}.",
            winner.spec
        ),
    };
    if tuning.budget.load(&winner.price) > 1.0 {
        summary += " That is over the budget: it costs more on the test data than where it was tuned.";
    }
    if let Some(paper) = tuning.published.as_deref().and_then(tested).filter(|paper| winner.score - paper.score > HELPS)
    {
        summary += &format!(
            " But {} does better on the test data ({}): the search's attacker misjudged it.",
            paper.spec,
            percent(paper.score)
        );
    }
    if let Some(point) = tuning.point(&tuning.defense).filter(|point| tuning.budget.excess(&point.leak) > 0.0) {
        summary +=
            &format!(" No design met the cap on exposure: one class keeps an F1 of {}.", percent(point.leak.exposure));
    }
    if let Some(Tested { score, price, cost, .. }) = tuning.exported.as_deref().and_then(tested) {
        let over = if tuning.budget.load(&price) > 1.0 { ", which is over the budget" } else { "" };
        summary += &format!(" As Maybenot machines it leaves {} ({cost}{over}).", percent(score));
    }
    let advice = if helps { format!(" Use: --defense {}", winner.spec) } else { String::new() };
    vec![search, summary + caveats + &advice]
}

pub(super) fn on_traffic(tuning: &Tuning, results: &Results, link: Option<&str>) -> Vec<String> {
    let tested = |spec: &str| {
        let spec = behind_link(spec, link);
        let outcome =
            results.strongest_in(results.defenses.iter().find(|defense| defense.defense == spec)?, View::Sizes)?;
        let cost = price(results.task, &outcome.cost);
        Some(Tested { spec, score: outcome.score.strength().value, price: (&outcome.cost).into(), cost })
    };
    let score = if results.results[0].score.detection.is_some() { "macro F1" } else { "accuracy" };
    let view = if results.task == Task::Apps { " on sizes and times" } else { "" };
    let winner = results.defenses.get(1);
    let other_view = winner.map(|winner| results.strongest(winner)).filter(|outcome| outcome.view != View::Sizes);
    let mut caveats = other_view.map_or(String::new(), |outcome| {
        format!(" The view {} still gives {}.", outcome.view.name(), percent(outcome.score.strength().value))
    });
    if winner.is_some_and(|winner| winner.provisional) {
        caveats += " It has faced no neural attack; name one with --attack before you deploy it.";
    }
    sentences(tuning, &format!("the strongest attack's {score}{view}"), &caveats, &tested)
}

pub(super) fn on_network(tuning: &Tuning, results: &topology::results::Results) -> Vec<String> {
    let tested = |spec: &str| {
        let defense = results.defenses.iter().find(|defense| defense.defense == spec)?;
        let outcome = &results.results[defense.strongest];
        let [held, ordinary] =
            [outcome.cost.delay_ms.p99, outcome.cost.ordinary_delay_ms].map(|ms| show_duration(ms / 1e3));
        Some(Tested {
            spec: spec.into(),
            score: 1.0 - outcome.scores.triplet_distance.value,
            price: Price { delay_p99_ms: outcome.cost.delay_ms.p99, ..Price::default() },
            cost: format!(
                "99% of holds within {held}, {ordinary} on ordinary traffic, {:.1} bits leaked",
                defense.leak.bits
            ),
        })
    };
    sentences(tuning, "the strongest attack's share of right triplets", "", &tested)
}
