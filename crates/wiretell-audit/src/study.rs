//! Many audits as one result: means over seeds, and paired comparisons. This is a study's `results.json`.

use serde::{Deserialize, Serialize};
use wiretell_core::View;
use wiretell_core::stats::{argmax, deviation, mean};

use crate::interval::mean_over_groups;
use crate::plan::distinct;
use crate::results::{self, Attacker, Estimate, FORMAT};
use crate::topology;
use crate::verdict::{abridged, percent};

/// One attacker against one defense, as its audit has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Outcome {
    /// On traffic.
    Traffic(Box<results::Outcome>),
    /// On a network.
    Topology(Box<topology::results::Outcome>),
}

/// An outcome and where it belongs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The data set's name.
    pub data: String,
    /// The audit's seed.
    pub seed: u64,
    /// What it found.
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl Row {
    /// Its defense and attack, unless it is the unaware twin of a retrained attacker.
    fn cell(&self) -> Option<(&str, String)> {
        match &self.outcome {
            Outcome::Traffic(own) if own.attacker == Attacker::Unaware => None,
            Outcome::Traffic(own) if own.view != View::Sizes => {
                Some((&own.defense, format!("{} on {}", own.attack, own.view.name())))
            }
            Outcome::Traffic(own) => Some((&own.defense, own.attack.clone())),
            Outcome::Topology(own) => Some((&own.defense, own.attack.clone())),
        }
    }

    /// What its score is called, and the score, the added bytes and the 99th percentile of delay.
    fn figures(&self) -> (&'static str, [f64; 3]) {
        match &self.outcome {
            Outcome::Traffic(own) => (
                if own.score.detection.is_some() { "macro F1" } else { "accuracy" },
                [own.score.strength().value, own.cost.bandwidth, own.cost.delay_ms.p99],
            ),
            Outcome::Topology(own) => {
                ("triplets right", [1.0 - own.scores.triplet_distance.value, 0.0, own.cost.delay_ms.p99])
            }
        }
    }

    /// Each question's identity, its group, and how right the answer was.
    fn answers(&self) -> Vec<([usize; 2], u64, f64)> {
        match &self.outcome {
            Outcome::Traffic(own) => own
                .decisions
                .iter()
                .map(|it| ([it.sample, it.truth], it.group as u64, f64::from(it.truth == it.answer)))
                .collect(),
            Outcome::Topology(own) => {
                let group = |draw| wiretell_core::Seed(self.seed).nth(draw).0;
                own.draws
                    .iter()
                    .enumerate()
                    .map(|(draw, it)| ([draw, 0], group(draw), 1.0 - it.triplet_distance))
                    .collect()
            }
        }
    }
}

/// One audit of the study.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The data set's name.
    pub data: String,
    /// The seed.
    pub seed: u64,
    /// The folder of its own report, within the study's.
    pub folder: String,
    /// Its verdict in a line.
    pub summary: String,
}

/// One attack against one defense, over the seeds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mean {
    /// The data set's name.
    pub data: String,
    /// The defense.
    pub defense: String,
    /// The attack, with its view unless that is sizes.
    pub attack: String,
    /// What `score` is.
    pub measure: String,
    /// The mean score. Higher is better for the attacker.
    pub score: f64,
    /// Its deviation between seeds, if there are several.
    pub deviation: Option<f64>,
    /// The mean of the added bytes.
    pub bandwidth: f64,
    /// The mean of the 99th percentile of delay, where it is known.
    pub delay_p99_ms: Option<f64>,
}

/// Two attackers on the same questions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The data set's name.
    pub data: String,
    /// A defense and an attack.
    pub first: [String; 2],
    /// The same for what it is set against.
    pub second: [String; 2],
    /// The first's share of right answers less the second's, with its 95% interval over groups.
    pub difference: Estimate,
}

impl Comparison {
    /// Whether the interval leaves out 0.
    pub fn is_sure(&self) -> bool {
        self.difference.low.zip(self.difference.high).is_some_and(|(low, high)| low > 0.0 || high < 0.0)
    }
}

/// A study.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Study {
    /// [`FORMAT`].
    pub format: u32,
    /// The release that made it.
    pub version: String,
    /// What each data set shows, and last the limits.
    pub verdict: Vec<String>,
    /// Its audits.
    pub runs: Vec<Run>,
    /// Means over seeds.
    pub means: Vec<Mean>,
    /// Paired comparisons.
    pub comparisons: Vec<Comparison>,
    /// Every outcome of every audit.
    pub results: Vec<Row>,
}

/// A cell's mean, with its row under each seed.
type Seeded<'a> = (Mean, Vec<&'a Row>);

fn over_seeds<'a>(rows: &[&'a Row]) -> Vec<Seeded<'a>> {
    let cells: Vec<_> = rows.iter().map(|row| row.cell()).collect();
    let seeded = |cell: (&str, String)| {
        let own = rows.iter().zip(&cells).filter(|(_, own)| own.as_ref() == Some(&cell));
        let own: Vec<&Row> = own.map(|(row, _)| *row).collect();
        let [scores, bytes, delays] =
            [0, 1, 2].map(|part| own.iter().map(|row| row.figures().1[part]).collect::<Vec<_>>());
        let seeds = own.len() as f64;
        let summary = Mean {
            data: own[0].data.clone(),
            defense: cell.0.into(),
            attack: cell.1,
            measure: own[0].figures().0.into(),
            score: mean(&scores),
            deviation: (seeds > 1.0).then(|| deviation(&scores) * (seeds / (seeds - 1.0)).sqrt()),
            bandwidth: mean(&bytes),
            delay_p99_ms: Some(mean(&delays)).filter(|delay| !delay.is_nan()),
        };
        (summary, own)
    };
    distinct(&cells).into_iter().flatten().map(seeded).collect()
}

/// `None` unless both answered the very same questions. A group stays one over the seeds, which add no new traffic.
fn compare((first, these): &Seeded, (second, those): &Seeded) -> Option<Comparison> {
    let [these, those] = [these, those].map(|rows| rows.iter().flat_map(|row| row.answers()).collect::<Vec<_>>());
    let is_paired = these.iter().map(|it| (it.0, it.1)).eq(those.iter().map(|it| (it.0, it.1)));
    let [names, others] = [first, second].map(|own| [own.defense.clone(), own.attack.clone()]);
    let differences = these.iter().zip(&those).map(|(this, that)| (this.1, this.2 - that.2));
    let found = (is_paired && names != others).then(|| mean_over_groups(differences.collect()))?;
    let [low, high] = [found.low, found.high].map(|end| end.map(|end| end.clamp(-1.0, 1.0)));
    Some(Comparison {
        data: first.data.clone(),
        first: names,
        second: others,
        difference: Estimate { low, high, ..found },
    })
}

impl Study {
    /// Each defense is compared with none and with the best, and each attack with the strongest on its defense.
    pub fn new(runs: Vec<Run>, results: Vec<Row>) -> Self {
        let (mut means, mut comparisons, mut verdict) = (Vec::new(), Vec::new(), Vec::new());
        for rows in results.chunk_by(|a, b| a.data == b.data) {
            let cells = over_seeds(&rows.iter().collect::<Vec<_>>());
            let defenses = || cells.chunk_by(|a, b| a.0.defense == b.0.defense);
            let strongest: Vec<&Seeded> =
                defenses().map(|own| &own[argmax(&Vec::from_iter(own.iter().map(|cell| cell.0.score)))]).collect();
            let (none, defended) = (strongest[0], &strongest[1..]);
            let Mean { data, measure, score, .. } = &none.0;
            let mut sentence =
                format!("{data}: the strongest attack gets {} ({measure}) with no defense", percent(*score));
            comparisons.extend(defended.iter().filter_map(|own| compare(own, none)));
            if let Some(best) = defended.iter().min_by(|a, b| a.0.score.total_cmp(&b.0.score)) {
                let rivals: Vec<_> = defended.iter().filter_map(|own| compare(own, best)).collect();
                let bare = compare(none, best);
                let tied: Vec<&str> =
                    bare.iter().chain(&rivals).filter(|own| !own.is_sure()).map(|own| &*own.first[0]).collect();
                sentence += &format!(", and least behind {} ({})", best.0.defense, percent(best.0.score));
                if !tied.is_empty() {
                    sentence += &format!(", which is not surely better than {}", tied.join(", "));
                }
                comparisons.extend(rivals);
            }
            for (attacks, strongest) in defenses().zip(&strongest) {
                comparisons.extend(attacks.iter().filter_map(|own| compare(own, strongest)));
            }
            verdict.push(abridged(&sentence) + ".");
            means.extend(cells.into_iter().map(|cell| cell.0));
        }
        verdict.push("A score is a floor on what leaks, never proof of safety. Each audit's own verdict has its controls and caveats.".into());
        Self { format: FORMAT, version: env!("CARGO_PKG_VERSION").into(), verdict, runs, means, comparisons, results }
    }
}
