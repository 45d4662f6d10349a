//! The tables that the terminal, the page and LaTeX share.

use wiretell_audit::results::Estimate;
use wiretell_audit::topology::measured::{Answer, Inferred};
use wiretell_audit::topology::results::{DefenseVerdict, Outcome, Results, Scores};
use wiretell_audit::{percent, with_commas};
use wiretell_core::units::show_duration;

use crate::Table;
use crate::tables::estimate;

pub(super) const SCORES_CAPTION: &str = "Means over the draws, with 95% intervals. Distances are higher and similarities lower where the attacker does worse. An attack marked * fails with no defense too.";

fn duration(ms: f64) -> String {
    show_duration(ms / 1e3)
}

/// The network, then what was assumed and left out.
pub(super) fn data_lines(results: &Results) -> Vec<String> {
    let data = &results.data;
    let network = format!(
        "{}{} nodes and {} links, with delays {}. Draws: {}, {} {:.0} receivers on average.",
        if data.generated { "A generated network of " } else { "" },
        with_commas(data.nodes),
        with_commas(data.links),
        data.delays,
        data.draws,
        if data.is_source_drawn { "each from a random source, with" } else { "from one source, with" },
        data.receivers
    );
    let assumed = format!(
        "A link takes {} on average, attackers believe none under {}, and a probe's noise is {}.",
        duration(data.mean_link_ms),
        duration(data.min_link_ms),
        duration(data.noise_ms)
    );
    [network, assumed].into_iter().chain(data.notes.iter().cloned()).collect()
}

/// Every attacker against every defense, and the controls.
pub fn scores(results: &Results) -> Table {
    let row = |who: [&str; 3], scores: &Scores| {
        let more = [scores.ted_similarity, scores.structural_similarity, scores.link_distance, scores.exact_recovery];
        who.map(String::from).into_iter().chain([estimate(scores.triplet_distance)]).chain(more.map(estimate)).collect()
    };
    let outcome = |outcome: &Outcome| {
        let attack = format!("{}{}", outcome.attack, if outcome.counts { "" } else { " *" });
        row([&outcome.defense, &attack, outcome.attacker.name()], &outcome.scores)
    };
    let controls = results.controls.iter().map(|control| row(["", &control.name, "control"], &control.scores));
    let header = [
        "defense",
        "attack",
        "attacker",
        "triplet distance",
        "edit similarity",
        "structural similarity",
        "link distance",
        "exact",
    ];
    Table::new(&header, 3).with(results.results.iter().map(outcome).chain(controls))
}

/// What each defense costs and leaks.
pub fn defenses(results: &Results) -> Table {
    let row = |defense: &DefenseVerdict| {
        let (cost, leak) = (results.results[defense.strongest].cost, defense.leak);
        let Estimate { value, low, high, .. } = cost.added_delay_ms;
        let margin = low
            .zip(high)
            .filter(|(low, high)| high - low > 1e-6)
            .map(|(_, high)| format!(" ± {}", duration(high - value)));
        vec![
            defense.defense.clone(),
            duration(value) + &margin.unwrap_or_default(),
            duration(cost.delay_ms.max),
            duration(cost.ordinary_delay_ms),
            percent(cost.concealment.value),
            estimate(defense.expected_divergence),
            format!("{:.2}", leak.bits),
            percent(leak.fano_bound),
        ]
    };
    let header = [
        "defense",
        "added delay",
        "at most",
        "ordinary traffic",
        "concealment",
        "expected divergence",
        "bits leaked",
        "Fano bound",
    ];
    Table::new(&header, 1).with(results.defenses.iter().map(row))
}

/// How well each attack's tree fits a matrix.
pub fn answers(inferred: &Inferred) -> Table {
    let row = |answer: &Answer| {
        vec![
            answer.attack.clone(),
            answer.inner_nodes.to_string(),
            duration(answer.residual_ms),
            percent(answer.disagreement),
        ]
    };
    Table::new(&["attack", "branching points", "residual", "triplets unlike the first's"], 1)
        .with(inferred.results.iter().map(row))
}
