//! Results for a terminal.

use wiretell_audit::reproduce::Reproduction;
use wiretell_audit::results::Results;
use wiretell_core::Task;

use crate::{Table, printable, tables, tuning};

const TOP_FEATURES: usize = 5;

/// Lines of text that may hold users' labels.
pub fn paragraph(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line) + "\n").collect()
}

/// An audit: its data, its tables, and last its verdict.
pub fn audit(results: &Results) -> String {
    let data = &results.data;
    let opening = [tables::data_line(results), tables::packets_line(&data.intake, data.packets_used)];
    let by_class = results.task != Task::Sites;
    let more = [
        tables::splits(results),
        tables::base_rates(results),
        tables::listening(results),
        if by_class { tables::classes(results, results.strongest(&results.defenses[0])) } else { Table::default() },
        tables::importance(results, TOP_FEATURES),
        tables::sweep(results),
        tables::bounds(results),
        tables::data_curves(results),
        tables::costs(results),
    ];
    let mut parts = vec![
        paragraph(opening.into_iter().chain(data.intake.notes.clone())),
        tables::scores(results).text()
            + &paragraph(std::iter::once(tables::scores_caption(results)).chain(tables::control_lines(results))),
    ];
    parts.extend(more.iter().filter(|table| !table.is_empty()).map(Table::text));
    parts.extend(results.tuning.iter().map(tuning::text));
    parts.extend(results.verdict.iter().map(|sentences| paragraph([sentences.clone()])));
    parts.join("\n")
}

/// A reproduction's tables and notes.
pub fn reproduction(reproduction: &Reproduction) -> String {
    let tables =
        tables::reproduction(reproduction).into_iter().map(|(title, table)| format!("{title}\n{}\n", table.text()));
    tables.collect::<String>() + &paragraph(reproduction.data.notes.iter().chain(&reproduction.notes).cloned())
}
