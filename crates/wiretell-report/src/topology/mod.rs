//! The task `topology`, for a terminal and for a page.

pub mod tables;

use wiretell_audit::topology::measured::Inferred;
use wiretell_audit::topology::results::Results;

use crate::html::{Block, Page};
use crate::plot::topology::{distortion_against_delay, inferred_trees, true_and_inferred};
use crate::terminal::paragraph;
use crate::tuning;

const LIMITS: &str = "All of this is simulated: routes take the least delay, and a probe shows the delay that two receivers share, plus noise. Only min-probe makes use of missed probes. The line-up is the first draw's network and others on the same map, with other delays and the receivers in other places; its bits are an estimate for that set alone.";

fn verdict_text(verdict: &[String]) -> impl Iterator<Item = String> {
    verdict.iter().map(|sentences| paragraph([sentences.clone()]))
}

/// An audit: its network, its tables, and last its verdict.
pub fn text(results: &Results) -> String {
    let parts = [
        paragraph(tables::data_lines(results)),
        tables::scores(results).text() + &paragraph([tables::SCORES_CAPTION.into()]),
        tables::defenses(results).text(),
    ];
    parts
        .into_iter()
        .chain(results.tuning.iter().map(tuning::text))
        .chain(verdict_text(&results.verdict))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The report of an audit.
pub fn page(results: &Results) -> Page {
    let (lines, costs) = (tables::data_lines(results), Block::Table(tables::defenses(results)));
    let how = [
        Block::Code(results.command.clone()),
        Block::Text(format!("wiretell {}. {}", results.version, lines.join(" "))),
        Block::Aside(LIMITS.into()),
    ];
    let sections = vec![
        ("Verdict", Block::verdict(&results.verdict)),
        ("The search", results.tuning.iter().flat_map(tuning::blocks).collect()),
        ("Distortion against added delay", vec![Block::Plot(distortion_against_delay(results)), costs]),
        ("Scores", vec![Block::Table(tables::scores(results)), Block::Aside(tables::SCORES_CAPTION.into())]),
        ("The true and the inferred tree", true_and_inferred(results).map(Block::Plot).collect()),
        ("How it was run", how.into()),
    ];
    Page::new("wiretell audit: topology".into(), lines[0].clone(), sections)
}

/// The trees that a matrix shows.
pub fn inferred_text(inferred: &Inferred) -> String {
    let trees = paragraph(inferred.results.iter().map(|answer| format!("{}: {}", answer.attack, answer.newick)));
    [tables::answers(inferred).text(), trees]
        .into_iter()
        .chain(verdict_text(&inferred.verdict))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Their report.
pub fn inferred_page(inferred: &Inferred) -> Page {
    let sections = vec![
        ("Verdict", Block::verdict(&inferred.verdict)),
        (
            "Trees",
            [Block::Table(tables::answers(inferred))]
                .into_iter()
                .chain(inferred_trees(inferred).map(Block::Plot))
                .collect(),
        ),
        (
            "How it was run",
            vec![Block::Code(inferred.command.clone()), Block::Text(format!("wiretell {}.", inferred.version))],
        ),
    ];
    Page::new(
        "wiretell audit: topology".into(),
        format!("Measured delays among {} receivers.", inferred.receivers.len()),
        sections,
    )
}
