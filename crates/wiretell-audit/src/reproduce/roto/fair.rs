//! Defenses compared at equal delay, and at equal distortion.

use wiretell_core::Result;

use super::Bench;
use crate::reproduce::{Figures, Row, shares};

const ATTACKS: [&str; 4] = ["rnj", "mle", "learned", "min-probe"];
const RIVALS: [&str; 8] = ["proto", "securent", "antitomo", "chameleonnet", "eigenobfu", "star", "floor", "direct"];
/// The baselines that reach chance.
const MATCHED: [&str; 3] = ["proto", "antitomo", "chameleonnet"];
/// Budgets for `direct` are tried in steps of this.
const STEP_MS: f64 = 20.0;
pub(super) const STEPS: usize = 1 + MATCHED.len();

impl Bench<'_> {
    pub(super) fn at_equal_delay(&mut self, roto_ms: f64) -> Result<()> {
        self.step("at equal delay");
        let scaled = RIVALS.map(|name| (name, format!("{name}:budget={roto_ms}ms")));
        for (name, spec) in [("roto", "roto".to_owned())].into_iter().chain(scaled) {
            let run = self.run(&spec, &ATTACKS)?;
            let mut figures = shares(&ATTACKS, &run.scores.iter().map(|scores| scores[3]).collect::<Vec<_>>());
            figures.extend(shares(&["added_ms"], &[run.added_ms]));
            self.rows.push(Row::new(
                self.title("triplet distance at RoTO's added delay"),
                name,
                Figures::new(),
                figures,
            ));
        }
        Ok(())
    }

    /// The least that `direct` adds to leave `attack` as wrong as `distance`, within a budget of `most_ms`.
    fn direct_ms(&self, attack: &str, distance: f64, most_ms: f64) -> Result<Option<f64>> {
        let (mut low, mut high, mut found) = (0, (most_ms / STEP_MS) as u32 + 1, None);
        while low + 1 < high {
            let middle = (low + high) / 2;
            let run = self.run(&format!("direct:reach=100%,budget={}ms", f64::from(middle) * STEP_MS), &[attack])?;
            if run.scores[0][3] >= distance {
                (high, found) = (middle, Some(run.added_ms));
            } else {
                low = middle;
            }
        }
        Ok(found)
    }

    pub(super) fn at_equal_distortion(&mut self) -> Result<()> {
        for name in MATCHED {
            self.step(&format!("direct beside {name}"));
            let run = self.run(name, &["rnj", "learned"])?;
            for (attack, scores) in ["rnj", "learned"].into_iter().zip(&run.scores) {
                let mut figures = shares(&["triplet_distance", "added_ms"], &[scores[3], run.added_ms]);
                let direct = self.direct_ms(attack, scores[3], 2.0 * run.added_ms)?;
                figures.extend(
                    direct.into_iter().flat_map(|ms| shares(&["direct_ms", "share"], &[ms, ms / run.added_ms])),
                );
                self.rows.push(Row::new(
                    self.title("the delay that direct needs for a baseline's distortion"),
                    format!("{name}, {attack}"),
                    Figures::new(),
                    figures,
                ));
            }
        }
        Ok(())
    }
}
