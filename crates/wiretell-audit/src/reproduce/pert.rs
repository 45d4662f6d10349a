//! The ISCX table of He, Yang and Chen's PERT paper, and then the same attacks with whole captures kept apart.

use wiretell_core::stats::ratio;
use wiretell_core::{Dataset, Intake, Observation, Result, Seed, Split, SplitRule, View};

use super::{Reproduction, Row, shares};
use crate::controls::artefacts;
use crate::data::data;
use crate::plan::Progress;
use crate::predictor::Predictor;
use crate::results::{ClassScore, Score};
use crate::score::{Answers, score};
use crate::verdict::{make_up, percent};

const COLUMNS: [&str; 5] = ["f1", "precision", "recall", "macro_f1", "accuracy"];
const SPLITS: [(&str, SplitRule); 2] = [
    ("Flows split at random, 90/10, as in the paper", SplitRule::Random { test: 0.1 }),
    ("Each class's latest captures tested", SplitRule::Time { test: 0.3 }),
];
/// The paper's name for each attack, its SPEC and view, and what is published of its F1, precision and recall.
/// Validation would hold out whole captures, which the paper's split tests.
const PUBLISHED: [(&str, &str, View, &[f64]); 8] = [
    ("ML-1", "tree", View::Sizes, &[]),
    ("ML-2", "tree:features=series", View::All, &[0.8898]),
    ("CNN-1D", "cnn1d:validation=0", View::Payload, &[0.8610]),
    ("CNN-2D", "cnn2d:validation=0", View::Payload, &[]),
    ("HAST-I", "hast1:validation=0", View::Payload, &[0.8742]),
    ("HAST-II", "hast2:validation=0", View::Payload, &[]),
    ("PERT", "pert", View::Payload, &[0.9323, 0.9327, 0.9322]),
    ("bigram", "bigram", View::Payload, &[]),
];
/// Whole sessions run far longer than this.
const START_PACKETS: usize = 200;

fn figures(score: &Score) -> [f64; 5] {
    let weighted = |of: fn(&ClassScore) -> Option<f64>| {
        let sum = score.classes.iter().map(|class| of(class).unwrap_or(0.0) * class.samples as f64).sum();
        ratio(sum, score.classes.iter().map(|class| class.samples as f64).sum())
    };
    let [precision, recall] = [weighted(|class| class.precision), weighted(|class| class.recall)];
    [score.weighted_f1.value, precision, recall, score.macro_f1.value, score.accuracy.value]
}

/// Says so if the flows are cut short: nearly all have a handful of packets, where every real class has long ones.
fn cut_short(dataset: &Dataset) -> Option<String> {
    let mut lengths: Vec<usize> = dataset.recordings.iter().map(|flow| flow.trace.packets.len()).collect();
    lengths.sort_unstable();
    let (median, high) = (*lengths.get(lengths.len() / 2)?, lengths[lengths.len() * 999 / 1000]);
    (high < START_PACKETS).then(|| format!(
        "This copy holds only the start of each session: half of the flows have at most {median} packets, and 99.9% at most {high}. The paper had whole sessions."
    ))
}

/// Runs the paper's protocol on a data set of flows.
pub fn pert(dataset: &Dataset, intake: Intake, seed: Seed, progress: &dyn Progress) -> Result<Reproduction> {
    let (answers, mut rows, mut notes) = (Answers::of(dataset), Vec::new(), Vec::from_iter(cut_short(dataset)));
    let splits = SPLITS.map(|(_, rule)| Split::new(dataset, rule, seed)).into_iter().collect::<Result<Vec<_>>>()?;
    progress.plan(SPLITS.len() * PUBLISHED.len());
    for (place, ((table, _), split)) in SPLITS.into_iter().zip(&splits).enumerate() {
        let (fold, is_papers) = (&split.folds[0], place == 0);
        for (name, spec, view, published) in PUBLISHED {
            progress.step(&format!("{name}, {}", if is_papers { "random flows" } else { "by capture" }));
            let (attack, observation) = (wiretell_attack::parse(spec)?, Observation::undefended(dataset).viewed(view));
            let predictor = Predictor::fit(attack.as_ref(), &observation, fold, seed, progress, |train| train)?;
            let measured = figures(&score(&predictor.decide(&observation, fold)?, answers));
            let name = if is_papers { name.into() } else { format!("{name} by capture") };
            rows.push(Row::new(
                table,
                name,
                shares(&COLUMNS, if is_papers { published } else { &[] }),
                shares(&COLUMNS, &measured),
            ));
        }
        let controls = artefacts(dataset, &split.folds, answers);
        let alone: Vec<String> =
            controls.iter().map(|control| format!("{} {}", control.name, percent(control.accuracy.value))).collect();
        notes.extend(controls.first().map(|first| {
            format!(
                "{table}: the largest class has {}, and looking at no traffic gives {}.",
                percent(first.largest_class),
                alone.join(", ")
            )
        }));
    }
    let data = data(dataset, intake, &splits[1]);
    notes.extend(data.flows.iter().map(make_up));
    let fixed = [
        "F1, precision and recall are means over classes, weighted by their flows. The paper does not say how it averages.",
        "PERT has the small size here, and is pre-trained on the training side. The paper's is 768 x 12, pre-trained on other captures. bigram is not in the paper.",
        "The networks read payload alone, and ML-2 the server's port but not the client's. The paper's baselines may have read whole capture files, times included.",
        "The published figures other than PERT's F1 are taken from a reader's notes on the paper.",
    ];
    notes.extend(fixed.map(String::from));
    Ok(Reproduction::new("pert", &COLUMNS, rows, notes, data.intake))
}
