//! The folder behind `--out`, for the task `topology`.

use wiretell_audit::topology::measured::Inferred;
use wiretell_audit::topology::results::{DefenseVerdict, Outcome, Results};
use wiretell_core::Result;
use wiretell_io::write::Kind;
use wiretell_report::topology::{inferred_page, page, tables};

use super::{Folder, plain_table, with_ends};

const WHO: [(&str, Kind); 3] = [("defense", Kind::Text), ("attack", Kind::Text), ("attacker", Kind::Text)];

fn figures(outcome: &Outcome, defense: &DefenseVerdict) -> Vec<(String, f64)> {
    let cost = outcome.cost;
    let more = [
        ("added_delay_ms", cost.added_delay_ms),
        ("concealment", cost.concealment),
        ("expected_divergence", defense.expected_divergence),
    ];
    let plain = [
        ("counts", f64::from(outcome.counts)),
        ("delay_max_ms", cost.delay_ms.max),
        ("ordinary_delay_ms", cost.ordinary_delay_ms),
        ("bits_leaked", defense.leak.bits),
        ("fano_bound", defense.leak.fano_bound),
    ];
    let estimates = outcome.scores.named().into_iter().chain(more.map(|(name, estimate)| (name, Some(estimate))));
    estimates.flat_map(with_ends).chain(plain.map(|(name, value)| (name.to_owned(), value))).collect()
}

impl Folder {
    pub fn write_topology(&self, results: &Results) -> Result<()> {
        let first = figures(&results.results[0], &results.defenses[0]);
        let columns: Vec<_> =
            WHO.into_iter().chain(first.iter().map(|(name, _)| (name.as_str(), Kind::Real))).collect();
        plain_table(&self.0.join("results.csv"), &columns, results.defenses.len(), |part, out| {
            for outcome in results.against(&results.defenses[part]) {
                let who = out.text(&outcome.defense).text(&outcome.attack).text(outcome.attacker.name());
                figures(outcome, &results.defenses[part]).into_iter().fold(who, |out, (_, value)| out.real(value));
            }
        })?;
        let scores = ["triplet_distance", "ted_similarity", "structural_similarity", "link_distance"]
            .map(|name| (name, Kind::Real));
        let columns = [&WHO[..], &[("draw", Kind::Integer)], &scores].concat();
        plain_table(&self.0.join("predictions.csv"), &columns, results.results.len(), |part, out| {
            let outcome = &results.results[part];
            for (nth, draw) in outcome.draws.iter().enumerate() {
                out.text(&outcome.defense)
                    .text(&outcome.attack)
                    .text(outcome.attacker.name())
                    .integer(nth)
                    .real(draw.triplet_distance);
                let more = draw.likeness.map_or([f64::NAN; 3], |tree| {
                    [tree.ted_similarity, tree.structural_similarity, tree.link_distance]
                });
                more.into_iter().for_each(|value| _ = out.real(value));
            }
        })?;
        self.finish(
            &page(results),
            &[tables::scores(results).latex(), tables::defenses(results).latex()].join("\n"),
            results,
        )
    }

    pub fn write_inferred(&self, inferred: &Inferred) -> Result<()> {
        let columns = [
            ("attack", Kind::Text),
            ("inner_nodes", Kind::Integer),
            ("residual_ms", Kind::Real),
            ("disagreement", Kind::Real),
        ];
        plain_table(&self.0.join("results.csv"), &columns, inferred.results.len(), |part, out| {
            let answer = &inferred.results[part];
            out.text(&answer.attack).integer(answer.inner_nodes).real(answer.residual_ms).real(answer.disagreement);
        })?;
        plain_table(
            &self.0.join("predictions.csv"),
            &[("attack", Kind::Text), ("newick", Kind::Text)],
            inferred.results.len(),
            |part, out| {
                out.text(&inferred.results[part].attack).text(&inferred.results[part].newick);
            },
        )?;
        self.finish(&inferred_page(inferred), &tables::answers(inferred).latex(), inferred)
    }
}
