//! Defenses compared at equal delay, and at equal distortion.

use wiretell_core::Result;
use wiretell_core::stats::mean;
use wiretell_topology::attack::Attack;
use wiretell_topology::defense::Defense;

use super::{Bench, MISSED, Run};
use crate::reproduce::{Figures, Row, shares};
use crate::topology::Defended;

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

    /// Plans with `direct` under the least budget, up to `most_ms`, that leaves `attack` as wrong as `distance`.
    fn under_one_budget(&self, direct: &str, attack: &str, distance: f64, most_ms: f64) -> Result<Option<[f64; 2]>> {
        let (mut low, mut high, mut found) = (0, (most_ms / STEP_MS) as u32 + 1, None);
        while low + 1 < high {
            let middle = (low + high) / 2;
            let run = self.run(&format!("{direct},budget={}ms", f64::from(middle) * STEP_MS), &[attack])?;
            if run.scores[0][3] >= distance {
                (high, found) = (middle, Some([run.scores[0][3], run.added_ms]));
            } else {
                low = middle;
            }
        }
        Ok(found)
    }

    /// Plans with `direct` to reach, in each draw, the distance that `baseline` has under `rnj` in that draw.
    fn draw_by_draw(&self, baseline: &str, most_ms: f64) -> Result<[f64; 2]> {
        let (draws, rnj, baseline) = (Vec::from_iter(&self.draws), Attack::parse("rnj")?, Defense::parse(baseline)?);
        let (aims, _) = Defended::new(&draws, &baseline, None, MISSED, self.seed).attacked(&rnj, draws.len())?;
        let (mut distances, mut costs) = (Vec::new(), Vec::new());
        for (nth, aim) in aims.iter().enumerate() {
            let direct = Defense::parse(&format!("direct:reach={},budget={most_ms}ms", aim.triplet_distance))?;
            let defended = Defended::new(&draws[nth..=nth], &direct, None, MISSED, self.seed.nth(nth));
            distances.push(defended.attacked(&rnj, 1)?.0[0].triplet_distance);
            costs.push(defended.cost(0.0).delay_ms.mean);
        }
        Ok([mean(&distances), mean(&costs)])
    }

    pub(super) fn at_equal_distortion(&mut self) -> Result<()> {
        for name in MATCHED {
            self.step(&format!("direct beside {name}"));
            let Run { scores, added_ms, .. } = self.run(name, &["rnj", "learned"])?;
            let ([by_rnj, by_learned], most_ms) = ([scores[0][3], scores[1][3]], 2.0 * added_ms);
            // A plan that is wrong past chance helps an attacker who learns it.
            let found = [
                ("rnj, draw by draw", by_rnj, Some(self.draw_by_draw(name, most_ms)?)),
                ("rnj, one budget", by_rnj, self.under_one_budget("direct:reach=100%", "rnj", by_rnj, most_ms)?),
                (
                    "learned, one budget",
                    by_learned,
                    self.under_one_budget("direct:reach=auto", "learned", by_learned, most_ms)?,
                ),
            ];
            for (how, distance, direct) in found {
                let mut figures = shares(&["triplet_distance", "added_ms"], &[distance, added_ms]);
                let of_direct = |[distance, ms]: [f64; 2]| {
                    shares(&["direct_distance", "direct_ms", "share"], &[distance, ms, ms / added_ms])
                };
                figures.extend(direct.into_iter().flat_map(of_direct));
                let title = self.title("the delay that direct needs for a baseline's distortion, if it gets there");
                self.rows.push(Row::new(title, format!("{name}, {how}"), Figures::new(), figures));
            }
        }
        Ok(())
    }
}
