//! Figures 5, 6 and 7.

use wiretell_core::Result;
use wiretell_core::stats::mean;
use wiretell_topology::{Network, Scale};

use super::published::{ATTACKS, DEFENSES, FIGURE_5, FIGURE_6};
use super::{Bench, NEURAL_DRAWS, PaperNetwork, Run};
use crate::reproduce::{Curves, Figure, Row, shares};

const NOISES: [f64; 5] = [0.0, 0.05, 0.1, 0.15, 0.2];
const NOISE_COLUMNS: [&str; 6] = ["noise_0", "noise_0.05", "noise_0.1", "noise_0.15", "noise_0.2", "mean"];
const BUDGETS_MS: [u32; 5] = [50, 100, 200, 400, 800];
/// The places of two scores among the means.
const STRUCTURE: usize = 1;
const LINKS: usize = 2;
pub(super) const STEPS: usize = 2 * DEFENSES.len() + 1;

/// Each defense's name and its runs.
type Swept = Vec<(&'static str, Vec<Run>)>;

impl Bench<'_> {
    fn swept(&self, draws: &[Network], defense: &str) -> Result<Run> {
        self.run_on(draws, defense, &ATTACKS.map(|attack| attack.1), NEURAL_DRAWS)
    }

    /// A plot for each attack. `point` is given a run's place, the run and the attack's place.
    fn plot(&mut self, figure: u8, [x, y]: [&str; 2], swept: &Swept, point: impl Fn(usize, &Run, usize) -> [f64; 2]) {
        for (attack, (title, spec)) in ATTACKS.into_iter().enumerate() {
            let points = |runs: &[Run]| runs.iter().enumerate().map(|(nth, run)| point(nth, run, attack)).collect();
            self.curves.push(Curves {
                name: format!("figure-{figure}-{}-{spec}", self.network.word()),
                caption: self.title(&format!("Figure {figure}, under {title}.")),
                axes: [x.into(), y.into()],
                series: swept.iter().map(|(name, runs)| (name.to_string(), points(runs))).collect(),
            });
        }
    }

    pub(super) fn noise_sweep(&mut self) -> Result<()> {
        let mut swept = Swept::new();
        for (name, spec) in DEFENSES {
            self.step(&format!("{name} under noise"));
            let under = |noise: &f64| {
                let noisy =
                    |draw: &Network| draw.with_scale(Scale { noise: noise * draw.scale.mean_link, ..draw.scale });
                self.swept(&self.draws.iter().map(noisy).collect::<Vec<_>>(), spec)
            };
            swept.push((name, NOISES.iter().map(under).collect::<Result<_>>()?));
        }
        for (figure, score, what, quoted) in
            [(5, LINKS, "link distance", FIGURE_5), (6, STRUCTURE, "structural similarity", FIGURE_6)]
        {
            let quoted = if self.network == PaperNetwork::Gabriel { quoted } else { &[] };
            for (attack, (attack_name, _)) in ATTACKS.into_iter().enumerate() {
                for (name, runs) in &swept {
                    let mut values: Vec<f64> = runs.iter().map(|run| run.scores[attack][score]).collect();
                    values.push(mean(&values));
                    let published = quoted.iter().filter(|quote| (quote.0, quote.1) == (name, attack_name));
                    self.rows.push(Row::new(
                        self.title(&format!("Figure {figure}, {what} by noise")),
                        format!("{name}, {attack_name}"),
                        published.map(|quote| (quote.2, Figure::Share(quote.3))).collect(),
                        shares(&NOISE_COLUMNS, &values),
                    ));
                }
            }
            self.plot(figure, ["noise, in mean links", what], &swept, |nth, run, attack| {
                [NOISES[nth], run.scores[attack][score]]
            });
        }
        Ok(())
    }

    pub(super) fn trade_off(&mut self) -> Result<()> {
        let (mut swept, title) =
            (Swept::new(), self.title("Figure 7, structural similarity under each attack against concealment"));
        for (name, spec) in DEFENSES.into_iter().chain([("direct", "direct")]) {
            self.step(&format!("{name} under budgets"));
            let runs = BUDGETS_MS
                .iter()
                .map(|budget| self.swept(&self.draws, &format!("{spec}:budget={budget}ms")))
                .collect::<Result<Vec<_>>>()?;
            for (run, budget) in runs.iter().zip(BUDGETS_MS) {
                let mut figures = shares(
                    &["triplet_distance", "concealment", "added_ms"],
                    &[run.scores[0][3], run.concealment, run.added_ms],
                );
                figures.extend(
                    ATTACKS
                        .iter()
                        .zip(&run.scores)
                        .map(|(attack, scores)| (attack.1, Figure::Share(scores[STRUCTURE]))),
                );
                self.rows.push(Row::new(&title, format!("{name}, {budget} ms"), Default::default(), figures));
            }
            swept.push((name, runs));
        }
        self.plot(7, ["structural similarity", "concealment"], &swept, |_, run, attack| {
            [run.scores[attack][STRUCTURE], run.concealment]
        });
        Ok(())
    }
}
