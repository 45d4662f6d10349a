//! A topology audit in words.

use wiretell_core::units::show_duration;

use super::RECOVERS_BELOW;
use super::results::{DefenseVerdict, Leak, Outcome, Results};
use crate::results::Attacker;
use crate::{percent, with_commas};

/// Under this many bits, a line-up is as good as hidden.
const HIDDEN_BITS: f64 = 0.5;

fn wrong(outcome: &Outcome) -> String {
    percent(outcome.scores.triplet_distance.value)
}

fn duration(ms: f64) -> String {
    show_duration(ms / 1e3)
}

fn bits(leak: &Leak) -> String {
    format!("{:.1} of {:.1} bits", leak.bits, (leak.line_up as f64).log2())
}

fn undefended(results: &Results) -> String {
    let none = &results.defenses[0];
    let best = results
        .strongest(none, |outcome| outcome.counts && outcome.attacker == Attacker::Unaware)
        .unwrap_or(&results.results[none.strongest]);
    let exact = best
        .scores
        .exact_recovery
        .map(|exact| format!(", and has the exact tree in {} of draws", percent(exact.value)));
    let failed: Vec<&str> =
        results.against(none).filter(|outcome| !outcome.counts).map(|outcome| &*outcome.attack).collect();
    let failed = (!failed.is_empty()).then(|| {
        format!(
            " Over {:.0}% wrong even so, and so no evidence for a defense: {}.",
            RECOVERS_BELOW * 100.0,
            failed.join(", ")
        )
    });
    format!(
        "With no defense, {} gets {} of triplets wrong{}. A random tree gets {} wrong.{}",
        best.attack,
        wrong(best),
        exact.unwrap_or_default(),
        percent(results.controls[0].scores.triplet_distance.value),
        failed.unwrap_or_default()
    )
}

fn leak(leak: &Leak) -> String {
    let meaning = match leak.hidden_among {
        1 if leak.bayes_success > 0.9 => "however wrong the tree, the delays identify the network".into(),
        count => format!(
            "the network shares its plan with {} others, and the best guess is right {} of the time",
            count - 1,
            percent(leak.bayes_success)
        ),
    };
    format!(
        "On a line-up of {} it leaks {} (Fano's bound: {}): {meaning}.",
        leak.line_up,
        bits(leak),
        percent(leak.fano_bound)
    )
}

fn defended(results: &Results, defense: &DefenseVerdict) -> String {
    let (cost, data) = (results.results[defense.strongest].cost, &results.data);
    let mut sentences = vec![format!(
        "{} holds probes for {} on average and {} at most, and ordinary traffic for {}.",
        defense.defense,
        duration(cost.delay_ms.mean),
        duration(cost.delay_ms.max),
        duration(cost.ordinary_delay_ms)
    )];
    let unaware = results.strongest(defense, |outcome| outcome.counts && outcome.attacker == Attacker::Unaware);
    sentences.extend(
        unaware.map(|outcome| {
            format!("Believing the probes, {} gets {} of triplets wrong.", outcome.attack, wrong(outcome))
        }),
    );
    let aware = results.against(defense).filter(|outcome| outcome.counts && outcome.attacker == Attacker::Retrained);
    let aware: Vec<String> = aware.map(|outcome| format!("{} gets {} wrong", outcome.attack, wrong(outcome))).collect();
    sentences.push(match defense.provisional {
        true => "No attacker who knows the defense counts here, so this is provisional.".into(),
        false => format!("Knowing the defense, {}.", aware.join(" and ")),
    });
    sentences.extend(defense.probes_to_expose.map(|probes| {
        format!(
            "With {} of probes missed, {} probes a pair ({} in all) expose every true delay 19 times in 20; hold=all lets none escape.",
            percent(data.missed),
            with_commas(probes),
            with_commas((probes as f64 * data.pairs).round() as u64)
        )
    }));
    sentences.push(leak(&defense.leak));
    sentences.join(" ")
}

fn summary(results: &Results) -> String {
    let none = &results.results[results.defenses[0].strongest];
    if !none.counts {
        return format!(
            "No attack recovers even the undefended tree ({} of triplets wrong at best), so nothing follows for any defense.",
            wrong(none)
        );
    }
    let of = |defense: &DefenseVerdict| {
        let (best, name) = (&results.results[defense.strongest], &defense.defense);
        let price = duration(if defense.holds_all { best.cost.ordinary_delay_ms } else { best.cost.delay_ms.mean });
        let payer = if defense.holds_all { "all traffic" } else { "probes" };
        let provisional = if defense.provisional { "provisionally " } else { "" };
        match (best.scores.triplet_distance.value < RECOVERS_BELOW, defense.leak.bits < HIDDEN_BITS) {
            (true, _) => format!("; {} undoes {name} ({})", best.attack, wrong(best)),
            (_, true) => format!(
                "; {name} {provisional}leaves {} and leaks {}, for {price} on {payer}",
                wrong(best),
                bits(&defense.leak)
            ),
            _ => format!(
                "; {name} {provisional}leaves {} for {price} on {payer}, but leaks {}",
                wrong(best),
                bits(&defense.leak)
            ),
        }
    };
    format!(
        "Delays give the wiring away: {} of triplets wrong with no defense{}.",
        wrong(none),
        results.defenses[1..].iter().map(of).collect::<String>()
    )
}

pub(super) fn verdict(results: &Results) -> Vec<String> {
    let each = results.defenses[1..].iter().map(|defense| defended(results, defense));
    [undefended(results)].into_iter().chain(each).chain([summary(results)]).collect()
}
