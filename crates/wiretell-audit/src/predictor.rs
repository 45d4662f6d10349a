//! Puts a data set's question to an attack, which only ever learns one label for each sample.

use wiretell_core::stats::argmax;
use wiretell_core::{Attack, Dataset, Epoch, Fold, Host, Model, Observation, Result, Seed, Side, Train};

use crate::results::{Decision, Question};
use crate::score::Answers;

/// What one model answers.
enum Part {
    Everything,
    /// Whether one class is in a sample's set.
    Member(usize),
    /// The samples of one device, which an observer has named before asking what it does.
    Device(Option<String>),
}

impl Part {
    fn covers(&self, dataset: &Dataset, sample: usize) -> bool {
        let sample = &dataset.samples[sample];
        sample.scored && !matches!(self, Self::Device(label) if *label != dataset.recordings[sample.recording].label)
    }
}

/// The models that answer a data set's question.
pub(crate) struct Predictor(Vec<(Part, Option<Box<dyn Model>>)>);

impl Predictor {
    /// `prepare` may change each training set, as controls do.
    pub fn fit(
        attack: &dyn Attack,
        observation: &Observation,
        fold: &Fold,
        seed: Seed,
        host: &dyn Host,
        prepare: impl for<'a> Fn(Train<'a>) -> Train<'a>,
    ) -> Result<Self> {
        let dataset = observation.dataset();
        let parts: Vec<Part> = match Answers::of(dataset).question {
            Question::ClosedWorld | Question::OpenWorld => vec![Part::Everything],
            Question::Presence => (0..dataset.classes.len()).map(Part::Member).collect(),
            Question::Events => {
                let labels: std::collections::BTreeSet<_> =
                    dataset.recordings.iter().map(|recording| recording.label.clone()).collect();
                labels.into_iter().map(Part::Device).collect()
            }
        };
        let fit = |part: Part| {
            let train = fold.train_where(observation, |sample| part.covers(dataset, sample));
            let train = prepare(if let Part::Member(class) = part { train.one_against_rest(class) } else { train });
            let model =
                (!train.labels().is_empty()).then(|| attack.fit(&train, seed.derive("attack"), host)).transpose()?;
            Ok((part, model))
        };
        parts.into_iter().map(fit).collect::<Result<_>>().map(Self)
    }

    /// The model, where one answers everything.
    pub fn single(&self) -> Option<&dyn Model> {
        if let [(Part::Everything, model)] = &self.0[..] { model.as_deref() } else { None }
    }

    /// How the training of each model went, where it took epochs.
    pub fn learning_curves(&self) -> Vec<Vec<Epoch>> {
        let curves = self.0.iter().filter_map(|(_, model)| Some(model.as_ref()?.learning_curve().to_vec()));
        curves.filter(|curve| !curve.is_empty()).collect()
    }

    /// Answers for the test side. Its labels are first looked at here, after the models have spoken.
    pub fn decide(&self, observation: &Observation, fold: &Fold) -> Result<Vec<Decision>> {
        let (dataset, mut decisions) = (observation.dataset(), Vec::new());
        let answers = Answers::of(dataset);
        for (part, model) in &self.0 {
            let tested: Vec<usize> = fold.side(Side::Test).filter(|&sample| part.covers(dataset, sample)).collect();
            // A device that was never seen in training raises no alarm.
            let no_alarm = || (0..dataset.classes.len()).map(|class| f32::from(!answers.is_sought(class))).collect();
            let scores = match model {
                Some(model) => model.predict(&observation.samples(tested.clone()))?,
                None => vec![no_alarm(); tested.len()],
            };
            for (sample, scores) in tested.into_iter().zip(scores) {
                let classes = dataset.samples[sample].label.classes();
                let (first, truth) = match part {
                    Part::Member(class) => (2 * class, usize::from(classes.contains(class))),
                    _ => (0, classes[0]),
                };
                let best = argmax(&scores);
                let sought = (first..).zip(scores.iter().copied()).filter(|(answer, _)| answers.is_sought(*answer));
                let suspect = sought.reduce(|best, next| if next.1 > best.1 { next } else { best }).unwrap_or_default();
                let group = fold.group(sample);
                decisions.push(Decision {
                    sample,
                    group,
                    truth: first + truth,
                    answer: first + best,
                    confidence: scores[best],
                    suspect,
                });
            }
        }
        Ok(decisions)
    }
}
