//! The plots of the task `topology`.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use wiretell_audit::results::Attacker;
use wiretell_audit::topology::Tree;
use wiretell_audit::topology::measured::Inferred;
use wiretell_audit::topology::results::{DefenseVerdict, Results};
use wiretell_core::units::show_duration;

use super::canvas::{self, Axis, INK, Marks, Point, WIDTH, colour, font, room_for, shortened, svg};
use super::{Plot, file_name, plot, point};

/// With more receivers than this, rows are thin and unnamed.
const NAMED: usize = 70;

/// Trees side by side, roots to the left. Receivers keep the colour of their part of the first tree, and a link is grey
/// where the first tree has no node over the same receivers.
fn trees(panels: &[(&str, &Tree)], names: &[String]) -> String {
    let (first, is_named) = (panels[0].1, names.len() <= NAMED);
    // The parts are the largest subtrees with at most a third of the receivers.
    let is_small = |node: usize| 3 * first.beneath(node).len() <= names.len().max(6);
    let mut inks = vec![INK; names.len()];
    let parts = first.clades().filter(|&node| is_small(node) && !is_small(first.parents()[node]));
    parts
        .enumerate()
        .for_each(|(part, node)| first.beneath(node).iter().for_each(|&receiver| inks[receiver] = colour(part)));
    let row = if is_named { 17 } else { (900 / names.len() as i32).max(1) };
    let (side, room) = (
        WIDTH as i32 / panels.len() as i32,
        if is_named { room_for(names.iter().map(String::as_str)) as i32 + 10 } else { 30 },
    );
    svg((WIDTH, (row * names.len() as i32 + 44) as u32), |area| {
        for (&(title, tree), left) in panels.iter().zip((0..).map(|panel| panel * side + 8)) {
            area.draw_text(&shortened(title), &font(HPos::Left), (left, 14))?;
            let (depths, right) = (tree.depths(), left + (side - room - 8).max(60));
            let deepest = depths.iter().copied().max().unwrap_or(1) as i32;
            let mut places = vec![(right, 0); depths.len()];
            for (&receiver, y) in tree.beneath(tree.root()).iter().zip((0..).map(|nth| 40 + nth * row)) {
                places[receiver].1 = y;
                let mark = if is_named { (right + 8, y + 4) } else { (right + 20, y + row) };
                area.draw(&Rectangle::new([(right, y - if is_named { 4 } else { 0 }), mark], inks[receiver].filled()))?;
                if is_named {
                    area.draw_text(&shortened(&names[receiver]), &font(HPos::Left), (right + 12, y))?;
                }
            }
            for node in tree.inner() {
                let children = tree.children(node);
                let x = left + (right - left) * depths[node] as i32 / deepest;
                places[node] = (x, (places[children[0]].1 + places[children[children.len() - 1]].1) / 2);
                let ink = if tree.twin(node, first).is_some() { INK } else { RGBColor(185, 188, 195) };
                for &child in children {
                    area.draw(&PathElement::new([places[node], (x, places[child].1), places[child]], ink))?;
                }
            }
        }
        Ok(())
    })
}

/// For each defense, the first draw's truth beside the trees of its strongest unaware and aware attackers.
pub(crate) fn true_and_inferred(results: &Results) -> impl Iterator<Item = Plot> {
    results.defenses.iter().enumerate().filter_map(|(place, defense)| {
        let example = results.data.example.as_ref()?;
        let strongest = |attacker| results.strongest(defense, |outcome| outcome.attacker == attacker && outcome.tree.is_some());
        let inferred = [Attacker::Unaware, Attacker::Retrained].into_iter().filter_map(strongest);
        let panels: Vec<_> = [("the truth", example.tree.as_ref()?)].into_iter().chain(inferred.filter_map(|outcome| Some((&*outcome.attack, outcome.tree.as_ref()?)))).collect();
        let caption = format!("Defense {}, in the first draw, from {}. Colours mark parts of the true tree, and grey branches are made up.", defense.defense, example.source);
        Some(plot(format!("trees-{}", file_name(place, &defense.defense)), caption, trees(&panels, &example.receivers)))
    })
}

pub(crate) fn inferred_trees(inferred: &Inferred) -> Option<Plot> {
    let panels: Vec<_> =
        inferred.results.iter().filter_map(|answer| Some((&*answer.attack, answer.tree.as_ref()?))).take(3).collect();
    let caption = "Colours mark parts of the first tree, and grey branches are those that it lacks.";
    (!panels.is_empty()).then(|| plot("trees", caption, trees(&panels, &inferred.receivers)))
}

pub(crate) fn distortion_against_delay(results: &Results) -> Plot {
    let cost = |defense: &DefenseVerdict| results.results[defense.strongest].cost.delay_ms.mean;
    let dearest = results.defenses.iter().map(cost).fold(results.data.mean_link_ms, f64::max);
    let axis = Axis::even("added delay, as a mean over pairs", [0.0, dearest], |ms| show_duration(ms / 1e3));
    let series = results.defenses.iter().enumerate().map(|(place, defense)| {
        // Defenses of one cost stand side by side.
        let x = cost(defense)
            + results.defenses[..place].iter().filter(|other| cost(other) == cost(defense)).count() as f64 * dearest
                / 60.0;
        let unaware = results.strongest(defense, |outcome| outcome.attacker == Attacker::Unaware);
        let hollow =
            unaware.map(|outcome| Point { hollow: true, interval: None, ..point(x, outcome.scores.triplet_distance) });
        (
            &*defense.defense,
            hollow.into_iter().chain([point(x, results.results[defense.strongest].scores.triplet_distance)]).collect(),
        )
    });
    let chance = results.controls.first().map(|control| control.scores.triplet_distance.value);
    let caption = "Filled: the strongest attacker, with its 95% interval. Hollow: the strongest that believes its probes. Dashed: a random tree.";
    plot(
        "distortion-delay",
        caption,
        canvas::shares(&axis, "triplets wrong", &series.collect::<Vec<_>>(), Marks::Dots, chance),
    )
}
