//! Tables III, IV and V.

use wiretell_core::Result;
use wiretell_core::stats::mean;

use super::published::{ATTACKS, DEFENSES, TABLE_III, TABLE_IV, TABLE_V};
use super::{Bench, COLUMNS, Means, PaperNetwork, Run, means};
use crate::reproduce::{Figures, Row, shares};
use crate::topology::random_trees;

/// What the paper's tables lack.
const OURS: [(&str, &str); 2] = [("no defense", "none"), ("direct", "direct")];
pub(super) const STEPS: usize = DEFENSES.len() + OURS.len() + TABLE_V.len();

fn thousandths(published: &[u16]) -> Figures {
    shares(COLUMNS, &published.iter().map(|&value| f64::from(value) / 1e3).collect::<Vec<_>>())
}

fn measured(scores: &Means, added_ms: f64) -> Figures {
    shares(COLUMNS, scores).into_iter().chain(shares(&["added_ms"], &[added_ms])).collect()
}

impl Bench<'_> {
    /// Gives RoTO's own run.
    pub(super) fn defenses(&mut self) -> Result<Run> {
        let (title, published) = [("Table III", TABLE_III), ("Table IV", TABLE_IV)][self.network as usize];
        let (title, mut runs) = (self.title(title), Vec::new());
        for (place, (name, spec)) in DEFENSES.into_iter().chain(OURS).enumerate() {
            self.step(name);
            let run = self.run(spec, &ATTACKS.map(|attack| attack.1))?;
            for (nth, (attack, _)) in ATTACKS.iter().enumerate() {
                let published = thousandths(published.get(place).map_or(&[], |row| &row[nth]));
                self.rows.push(Row::new(
                    &title,
                    format!("{name}, {attack}"),
                    published,
                    measured(&run.scores[nth], run.added_ms),
                ));
            }
            runs.push(run);
        }
        let random = means(&random_trees(&self.draws.iter().collect::<Vec<_>>(), self.seed));
        self.rows.push(Row::new(title, "a random tree", Figures::new(), shares(COLUMNS, &random)));
        Ok(runs.swap_remove(DEFENSES.len() - 1))
    }

    pub(super) fn ablations(&mut self, full: &Run) -> Result<()> {
        for (name, spec, published) in TABLE_V {
            self.step(name);
            let run = if spec == "roto" { full.clone() } else { self.run(spec, &ATTACKS.map(|attack| attack.1))? };
            let scores =
                std::array::from_fn(|score| mean(&run.scores.iter().map(|attack| attack[score]).collect::<Vec<_>>()));
            let published = thousandths(if self.network == PaperNetwork::Gabriel { published } else { &[] });
            self.rows.push(Row::new(
                self.title("Table V, as means over the attacks"),
                name,
                published,
                measured(&scores, run.added_ms),
            ));
        }
        Ok(())
    }
}
