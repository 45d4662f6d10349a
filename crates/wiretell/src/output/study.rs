//! The folder behind a study's `--out`.

use wiretell_audit::study::{Mean, Study};
use wiretell_core::Result;
use wiretell_io::write::Kind::{Integer, Real, Text};

use super::{Folder, plain_table};

impl Folder {
    pub fn write_study(&self, study: &Study) -> Result<()> {
        let words = ["data", "defense", "attack", "measure"].map(|name| (name, Text));
        let figures = ["score", "deviation", "bandwidth", "delay_p99_ms"].map(|name| (name, Real));
        plain_table(&self.0.join("results.csv"), &[words, figures].concat(), 1, |_, out| {
            for Mean { data, defense, attack, measure, score, deviation, bandwidth, delay_p99_ms } in &study.means {
                out.text(data).text(defense).text(attack).text(measure);
                out.real(*score)
                    .real(deviation.unwrap_or(f64::NAN))
                    .real(*bandwidth)
                    .real(delay_p99_ms.unwrap_or(f64::NAN));
            }
        })?;
        let words = ["data", "defense", "attack", "other_defense", "other_attack"].map(|name| (name, Text));
        let figures = [("difference", Real), ("low", Real), ("high", Real), ("groups", Integer)];
        plain_table(&self.0.join("comparisons.csv"), &[&words[..], &figures].concat(), 1, |_, out| {
            for pair in &study.comparisons {
                let difference = pair.difference;
                [&pair.data].into_iter().chain(&pair.first).chain(&pair.second).for_each(|word| _ = out.text(word));
                out.real(difference.value)
                    .real(difference.low.unwrap_or(f64::NAN))
                    .real(difference.high.unwrap_or(f64::NAN));
                out.integer(difference.groups);
            }
        })?;
        self.finish(&wiretell_report::study::page(study), &wiretell_report::study::latex(study), study)
    }
}
