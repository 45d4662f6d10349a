//! A search, for a terminal and for a page.

use wiretell_audit::percent;
use wiretell_audit::tune::results::{Point, Tuning};
use wiretell_core::units::{show_bytes, show_duration};

use crate::html::Block;
use crate::{Table, plot};

const CAPTION: &str = "These figures are from validation, and flatter the designs that were picked by them. The audit's are from the test data.";

/// What the search minimised.
pub(crate) fn measure(tuning: &Tuning) -> &'static str {
    if tuning.budget.max_bandwidth.is_some() { "balanced accuracy" } else { "triplets right" }
}

/// The frontier, the winner and the papers' settings.
fn table(tuning: &Tuning) -> Table {
    let frontier: Vec<&Point> = tuning.frontier().collect();
    let is_traffic = tuning.budget.max_bandwidth.is_some();
    let row = |point: &Point| {
        let roles = [
            (point.defense == tuning.defense, "winner"),
            (point.published, "published"),
            (frontier.contains(&point), "frontier"),
            (point.price.unusable, "unusable"),
            (!point.price.unusable && tuning.budget.load(&point.price) > 1.0, "over budget"),
        ];
        let roles: Vec<&str> = roles.iter().filter(|role| role.0).map(|role| role.1).collect();
        let (price, leak) = (point.price, point.leak);
        let common =
            [point.defense.clone(), roles.join(", "), percent(leak.leakage), show_duration(price.delay_p99_ms / 1e3)];
        let of_traffic = [percent(price.bandwidth), show_bytes(price.added_bytes_per_second), percent(leak.exposure)];
        (!roles.is_empty()).then(|| common.into_iter().chain(of_traffic.into_iter().filter(|_| is_traffic)).collect())
    };
    let header = ["design", "", measure(tuning), "p99 delay", "added bytes", "per second", "highest F1"];
    Table::new(&header[..if is_traffic { header.len() } else { 4 }], 2).with(tuning.points.iter().filter_map(row))
}

pub(crate) fn text(tuning: &Tuning) -> String {
    format!("{}{CAPTION}\n", table(tuning).text())
}

pub(crate) fn blocks(tuning: &Tuning) -> [Block; 3] {
    [Block::Plot(plot::frontier(tuning)), Block::Table(table(tuning)), Block::Aside(CAPTION.into())]
}
