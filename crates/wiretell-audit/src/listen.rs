//! An observer who keeps listening, and uses every window: active, silent or cover alone.
//!
//! It has two ways, and the better one counts. One adds up what the attack says of each window. The other looks only at
//! a stretch's totals, in which noise that drowns single windows averages out.

use std::collections::BTreeMap;

use wiretell_core::stats::{argmax, ratio};
use wiretell_core::{Attack, Dataset, Fold, Host, Model, Observation, Observed, Result, Row, Seconds, Seed, Side};
use wiretell_learn::{Forest, ForestParams};

use crate::interval::share;
use crate::results::Listening;
use crate::score::balanced_accuracy;

const DURATIONS: [Seconds; 3] = [900.0, 3600.0, 86_400.0];
/// Windows that a model of cover traffic trains on. There can be millions, and most are alike.
const TRAINING_WINDOWS: usize = 30_000;
/// Added to each likelihood ratio, so that one window cannot rule a device out.
const DOUBT: f64 = 0.02;
/// Grades of how busy a stretch is: silent, then each halving of the share of windows with traffic.
const GRADES: usize = 12;
const TOTALS_TREES: usize = 30;

/// A window's packets and bytes, each way, as the observer sees them.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Heard([f32; 4]);

impl Heard {
    fn of(sample: &Observed) -> Self {
        let mut totals = [0u64; 4];
        for packet in sample.packets {
            totals[packet.direction.index()] += 1;
            totals[2 + packet.direction.index()] += u64::from(packet.size);
        }
        Self(totals.map(|total| total as f32))
    }

    fn anything(self) -> bool {
        self.0[0] + self.0[1] > 0.0
    }
}

/// What is heard in each window.
pub(crate) fn heard(observation: &Observation) -> Result<Vec<Heard>> {
    observation.all_samples().map(Heard::of)
}

/// One side's windows in stretches of about each duration, none across two groups.
fn stretches(dataset: &Dataset, fold: &Fold, side: Side) -> [Vec<Vec<usize>>; DURATIONS.len()] {
    let mut groups: BTreeMap<(usize, usize), Vec<usize>> = BTreeMap::new();
    fold.side(side)
        .for_each(|sample| groups.entry((fold.group(sample), class_of(dataset, sample))).or_default().push(sample));
    DURATIONS.map(|duration| {
        let cut = |windows: &Vec<usize>| {
            let count = ((windows.len() as f64 * dataset.window.unwrap_or(0.0) / duration).round() as usize)
                .clamp(1, windows.len());
            (0..count)
                .map(|part| windows[part * windows.len() / count..(part + 1) * windows.len() / count].to_vec())
                .collect::<Vec<_>>()
        };
        groups.values().flat_map(cut).collect()
    })
}

fn class_of(dataset: &Dataset, sample: usize) -> usize {
    dataset.samples[sample].label.classes()[0]
}

fn grade(stretch: &[usize], heard: &[Heard]) -> usize {
    let busy = stretch.iter().filter(|&&sample| heard[sample].anything()).count();
    stretch.len().checked_div(busy).map_or(0, |rarity| (1 + rarity.ilog2() as usize).min(GRADES - 1))
}

/// Means for one window, since a stretch's length tells of the capture and not of the device.
fn totals(stretch: &[usize], heard: &[Heard]) -> Row {
    let mean = |value: &dyn Fn(Heard) -> f32| {
        (stretch.iter().map(|&sample| f64::from(value(heard[sample]))).sum::<f64>() / stretch.len() as f64) as f32
    };
    let [packets_out, packets_in, bytes_out, bytes_in] = [0, 1, 2, 3].map(|total| mean(&|heard| heard.0[total]));
    let busy = mean(&|heard| heard.anything().into());
    let sizes = [bytes_out / packets_out, bytes_in / packets_in];
    [
        busy,
        packets_out,
        packets_in,
        packets_out + packets_in,
        bytes_out,
        bytes_in,
        bytes_out + bytes_in,
        sizes[0],
        sizes[1],
    ]
    .into()
}

/// One stretch of the test side.
#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Verdict {
    duration: usize,
    group: usize,
    windows: usize,
    truth: usize,
    /// By added evidence, and by totals.
    answers: [usize; 2],
}

/// What was learnt from the training stretches of one duration.
struct Habits {
    /// Stretches by class and grade.
    grades: Vec<[usize; GRADES]>,
    by_totals: Forest,
}

pub(crate) struct Listener {
    /// Needed where the defense fills or empties windows; otherwise the model of single windows serves.
    own_model: Option<Box<dyn Model>>,
    /// Each class's share of what the model trained on, which must not count once for every window.
    priors: Vec<f64>,
    habits: [Habits; DURATIONS.len()],
}

impl Listener {
    pub fn fit(
        attack: &dyn Attack,
        observation: &Observation,
        fold: &Fold,
        heard: &[Heard],
        seed: Seed,
        host: &dyn Host,
    ) -> Result<Self> {
        let (dataset, seed) = (observation.dataset(), seed.derive("listener"));
        let (mut train, mut own_model) = (fold.train_where(observation, |sample| heard[sample].anything()), None);
        let differs = |sample: usize| heard[sample].anything() != dataset.samples[sample].scored;
        if !train.labels().is_empty() && fold.side(Side::Train).any(differs) {
            train = train.thinned(TRAINING_WINDOWS, seed);
            own_model = Some(attack.fit(&train, seed, host)?);
        }
        let habits = stretches(dataset, fold, Side::Train).map(|stretches| {
            let (rows, labels): (Vec<Row>, Vec<usize>) =
                stretches.iter().map(|stretch| (totals(stretch, heard), class_of(dataset, stretch[0]))).unzip();
            let mut grades = vec![[0; GRADES]; dataset.classes.len()];
            stretches.iter().zip(&labels).for_each(|(stretch, &label)| grades[label][grade(stretch, heard)] += 1);
            Habits {
                grades,
                by_totals: Forest::fit(&rows, &labels, dataset.classes.len(), ForestParams::trees(TOTALS_TREES), seed),
            }
        });
        let priors =
            train.class_sizes().into_iter().map(|size| ratio(size as f64, train.labels().len() as f64)).collect();
        Ok(Self { own_model, priors, habits })
    }

    pub fn decide(
        &self,
        window_model: &dyn Model,
        observation: &Observation,
        fold: &Fold,
        heard: &[Heard],
    ) -> Result<Vec<Verdict>> {
        let dataset = observation.dataset();
        let asked: Vec<usize> = fold.side(Side::Test).filter(|&sample| heard[sample].anything()).collect();
        let mut evidence =
            self.own_model.as_deref().unwrap_or(window_model).predict(&observation.samples(asked.clone()))?;
        for (score, prior) in evidence.iter_mut().flat_map(|scores| scores.iter_mut().zip(&self.priors)) {
            *score = (f64::from(*score) / prior.max(1e-9) + DOUBT).ln() as f32;
        }
        let mut verdicts = Vec::new();
        for (duration, (stretches, habits)) in
            stretches(dataset, fold, Side::Test).into_iter().zip(&self.habits).enumerate()
        {
            let by_totals = habits
                .by_totals
                .probabilities(&stretches.iter().map(|stretch| totals(stretch, heard)).collect::<Vec<_>>());
            for (stretch, by_totals) in stretches.into_iter().zip(by_totals) {
                let grade = grade(&stretch, heard);
                let mut sums: Vec<f64> = habits.grades.iter().map(|counts| (counts[grade] as f64 + 0.5).ln()).collect();
                for place in stretch.iter().filter_map(|sample| asked.binary_search(sample).ok()) {
                    sums.iter_mut().zip(&evidence[place]).for_each(|(sum, &evidence)| *sum += f64::from(evidence));
                }
                let (group, truth) = (fold.group(stretch[0]), class_of(dataset, stretch[0]));
                verdicts.push(Verdict {
                    duration,
                    group,
                    windows: stretch.len(),
                    truth,
                    answers: [argmax(&sums), argmax(&by_totals)],
                });
            }
        }
        Ok(verdicts)
    }
}

/// The highest balanced accuracy of either way, over any duration.
pub(crate) fn balanced_listening(verdicts: &[Verdict]) -> f64 {
    let of = |(duration, way): (usize, usize)| {
        let own = verdicts.iter().filter(|verdict| verdict.duration == duration);
        balanced_accuracy(own.map(|verdict| (verdict.truth, verdict.answers[way])))
    };
    (0..DURATIONS.len()).flat_map(|duration| [(duration, 0), (duration, 1)]).map(of).fold(0.0, f64::max)
}

/// Scores each duration that the captures are long enough to tell from the one before.
pub(crate) fn listening(verdicts: &[Verdict], dataset: &Dataset) -> Vec<Listening> {
    let of_duration = |(duration, seconds): (usize, Seconds)| {
        let own = || verdicts.iter().filter(move |verdict| verdict.duration == duration);
        let mut sizes = vec![0usize; dataset.classes.len()];
        own().for_each(|verdict| sizes[verdict.truth] += 1);
        let count = own().count() as f64;
        let way = argmax(&[0, 1].map(|way| own().filter(|verdict| verdict.truth == verdict.answers[way]).count()));
        Some(Listening {
            seconds,
            mean_seconds: own().map(|verdict| verdict.windows).sum::<usize>() as f64 * dataset.window? / count,
            accuracy: share(own().map(|verdict| (verdict.group, verdict.truth == verdict.answers[way])))?,
            largest_class: sizes[argmax(&sizes)] as f64 / count,
        })
    };
    let mut scores: Vec<Listening> = DURATIONS.into_iter().enumerate().filter_map(of_duration).collect();
    scores.dedup_by(|later, earlier| later.mean_seconds < 1.2 * earlier.mean_seconds);
    scores
}
