//! Estimates of what any attacker could learn, and whether more data would help this one.

use wiretell_attack::{ASPECTS, profile};
use wiretell_core::{
    Attack, Extractor, Fold, Host, Model, Observation, Observed, Result, Row, Samples, Seed, Side, Train,
};
use wiretell_learn::separation::{Labelled, Separation, by_ranks, by_straight_lines};

use crate::controls::is_surely_better;
use crate::predictor::Predictor;
use crate::results::{Bound, DataCurve, Decision, Question};
use crate::score::{Answers, score};

/// The most samples whose neighbours are looked at, and the most that they are looked for among.
const QUERIES: usize = 4000;
const REFERENCES: usize = 8000;
/// The shares of the training side that the strongest attack is trained on again.
const SHARES: [f64; 3] = [0.125, 0.25, 0.5];

fn bound(features: &str, found: Separation) -> Bound {
    let Separation { neighbour_error, bayes_error, bits, most_bits } = found;
    Bound { features: features.into(), neighbour_error, bayes_error, bits, most_bits }
}

/// An even sample of one side, with its classes and groups. `None` where a sample has no single class to be told by.
fn some<'a>(
    observation: &'a Observation,
    fold: &Fold,
    side: Side,
    most: usize,
) -> Option<(Samples<'a>, Vec<[usize; 2]>)> {
    let dataset = observation.dataset();
    let all = fold.scored(dataset, side);
    let kept: Vec<usize> = (0..most.min(all.len())).map(|nth| all[nth * all.len() / most.min(all.len())]).collect();
    matches!(Answers::of(dataset).question, Question::ClosedWorld | Question::OpenWorld).then(|| {
        let marks =
            kept.iter().map(|&sample| [dataset.samples[sample].label.classes()[0], fold.group(sample)]).collect();
        (observation.samples(kept), marks)
    })
}

/// On all of our features of sizes and times and then on each aspect, with test samples among training samples.
pub(crate) fn on_features(observation: &Observation, fold: &Fold) -> Result<Vec<Bound>> {
    let Some((known, asked)) =
        some(observation, fold, Side::Train, REFERENCES).zip(some(observation, fold, Side::Test, QUERIES))
    else {
        return Ok(Vec::new());
    };
    let set = profile(&known.0)?;
    let row = |sample: &Observed| -> Row { set.extract(sample).into_iter().map(|value| value as f32).collect() };
    let (rows, columns) = ([known.0.map(row)?, asked.0.map(row)?], set.columns());
    let [known, asked] = [Labelled { rows: &rows[0], marks: &known.1 }, Labelled { rows: &rows[1], marks: &asked.1 }];
    let aspects = [None].into_iter().chain(ASPECTS.map(Some));
    let estimate = |aspect: Option<&str>| {
        let is_meant = |place: &usize| aspect.is_none_or(|aspect| wiretell_attack::aspect(&columns[*place]) == aspect);
        let places: Vec<usize> = (0..columns.len()).filter(is_meant).collect();
        (!places.is_empty())
            .then(|| by_ranks(known, asked, places))
            .flatten()
            .map(|found| bound(aspect.unwrap_or("all"), found))
    };
    Ok(aspects.filter_map(estimate).collect())
}

/// On a network's embedding. It has learnt its training samples by heart, so neighbours are test samples of other groups.
pub(crate) fn on_embedding(
    name: &str,
    model: &dyn Model,
    observation: &Observation,
    fold: &Fold,
) -> Result<Option<Bound>> {
    let Some((samples, marks)) = some(observation, fold, Side::Test, QUERIES) else { return Ok(None) };
    let Some(rows) = model.embed(&samples).transpose()? else { return Ok(None) };
    let tested = Labelled { rows: &rows, marks: &marks };
    Ok(by_straight_lines(tested, tested).map(|found| bound(&format!("{name} embedding"), found)))
}

/// Trains an attack on less of the training side. `with_all` are its answers after training on all of it.
pub(crate) fn data_curve(
    (name, attack): (&str, &dyn Attack),
    observation: &Observation,
    fold: &Fold,
    with_all: &[Decision],
    seed: Seed,
    host: &dyn Host,
) -> Result<DataCurve> {
    let with_less = |share: f64| {
        let predictor = Predictor::fit(attack, observation, fold, seed, host, |train: Train| {
            train.thinned((train.labels().len() as f64 * share) as usize + 1, seed.derive("less"))
        })?;
        predictor.decide(observation, fold)
    };
    let answers = SHARES.into_iter().map(with_less).collect::<Result<Vec<_>>>()?;
    let scored = |answers: &[Decision]| score(answers, Answers::of(observation.dataset())).strength();
    let points = SHARES.into_iter().zip(answers.iter().map(|answers| scored(answers))).chain([(1.0, scored(with_all))]);
    Ok(DataCurve {
        attack: name.into(),
        points: points.collect(),
        still_rising: is_surely_better(with_all, &answers[SHARES.len() - 1]),
    })
}
