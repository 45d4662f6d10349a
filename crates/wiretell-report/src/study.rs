//! A study, for a terminal, a page and a paper.

use wiretell_audit::percent;
use wiretell_audit::study::{Comparison, Mean, Study};
use wiretell_core::units::show_duration;

use crate::html::{Block, Page};
use crate::terminal::paragraph;
use crate::{Table, plot};

const MEANS: &str = "Attackers who know the defense were retrained behind it. Figures are means over the seeds, ± the deviation between them.";
const PAIRS: &str = "The difference in right answers on the same test samples, in points, with its 95% interval over groups. Among many comparisons, one in twenty seems sure by chance.";

fn of_each_data_set(study: &Study) -> impl Iterator<Item = &[Mean]> {
    study.means.chunk_by(|a, b| a.data == b.data)
}

fn title(means: &[Mean]) -> String {
    format!("{}: {}", means[0].data, means[0].measure)
}

/// A row for each defense, and a column for each attack.
fn grid(means: &[Mean]) -> Table {
    let rows = means.chunk_by(|a, b| a.defense == b.defense);
    let attacks = rows.clone().take(1).flatten().map(|mean| &*mean.attack);
    let header: Vec<&str> = ["defense"].into_iter().chain(attacks).chain(["added bytes", "p99 delay"]).collect();
    let score = |mean: &Mean| {
        percent(mean.score) + &mean.deviation.map_or(String::new(), |own| format!(" ± {:.1}", own * 100.0))
    };
    Table::new(&header, 1).with(rows.map(|row| {
        let cost =
            [percent(row[0].bandwidth), row[0].delay_p99_ms.map_or("–".into(), |delay| show_duration(delay / 1e3))];
        [row[0].defense.clone()].into_iter().chain(row.iter().map(score)).chain(cost).collect()
    }))
}

/// The comparisons of one data set, between defenses or between attacks.
fn pairs(study: &Study, data: &str, of_defenses: bool) -> Table {
    let row = |pair: &Comparison| {
        let (points, ends) =
            (|share: f64| format!("{:+.1}", share * 100.0), pair.difference.low.zip(pair.difference.high));
        let interval = ends.map_or(String::new(), |(low, high)| format!(" ({} to {})", points(low), points(high)));
        let [defense, attack] = pair.first.clone();
        let other =
            if of_defenses { format!("{} on {}", pair.second[1], pair.second[0]) } else { pair.second[1].clone() };
        vec![
            defense,
            attack,
            other,
            points(pair.difference.value) + &interval,
            if pair.is_sure() { "yes" } else { "no" }.into(),
        ]
    };
    let own =
        study.comparisons.iter().filter(|pair| pair.data == data && (pair.first[0] != pair.second[0]) == of_defenses);
    Table::new(&["defense", "attack", "against", "difference", "sure"], 3).with(own.map(row))
}

/// Each data set's grid and comparisons, as booktabs tables.
pub fn latex(study: &Study) -> String {
    let tables = of_each_data_set(study).map(|means| {
        let tables = [grid(means), pairs(study, &means[0].data, true), pairs(study, &means[0].data, false)];
        let tables: Vec<String> = tables.iter().filter(|table| !table.is_empty()).map(Table::latex).collect();
        format!("% {}{}", paragraph([title(means)]), tables.join("\n"))
    });
    tables.collect::<Vec<_>>().join("\n")
}

/// Each data set's grid, its defenses compared, and last the verdict.
pub fn text(study: &Study) -> String {
    let tables = of_each_data_set(study).map(|means| {
        let compared = Some(pairs(study, &means[0].data, true)).filter(|table| !table.is_empty());
        paragraph([title(means)])
            + &grid(means).text()
            + &compared.map_or(String::new(), |table| format!("\n{}", table.text()))
    });
    tables
        .chain([paragraph([MEANS.into(), PAIRS.into()]), paragraph(study.verdict.clone())])
        .collect::<Vec<_>>()
        .join("\n")
}

/// The report.
pub fn page(study: &Study) -> Page {
    let titles: Vec<String> = of_each_data_set(study).map(title).collect();
    let blocks = |(place, means): (usize, &[Mean])| {
        let [defenses, attacks] = [true, false]
            .map(|of_defenses| Some(pairs(study, &means[0].data, of_defenses)).filter(|table| !table.is_empty()));
        [Block::Plot(plot::study(place, means)), Block::Table(grid(means)), Block::Aside(MEANS.into())]
            .into_iter()
            .chain(defenses.map(Block::Table))
            .chain(
                attacks
                    .map(|table| Block::Folded("Each attack against the strongest".into(), vec![Block::Table(table)])),
            )
            .chain([Block::Aside(PAIRS.into())])
            .collect()
    };
    let runs = study.runs.iter().map(|run| vec![format!("{}/report.html", run.folder), run.summary.clone()]);
    let sections = [("Verdict", study.verdict.iter().cloned().map(Block::Text).collect())]
        .into_iter()
        .chain(titles.iter().map(String::as_str).zip(of_each_data_set(study).enumerate().map(blocks)))
        .chain([("Each audit", vec![Block::Table(Table::new(&["report", "verdict"], 2).with(runs))])]);
    let subtitle = format!("{} audits, by wiretell {}.", study.runs.len(), study.version);
    Page::new("wiretell study".into(), subtitle, sections.collect())
}
