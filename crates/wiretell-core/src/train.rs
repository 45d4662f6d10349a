use std::collections::BTreeMap;
use std::sync::Arc;

use rand::seq::SliceRandom;

use crate::split::{Stratum, strata};
use crate::{Defense, Observation, Samples, Seed, Task, View};

/// The training side of a split, with its labels. Only a [`Fold`](crate::Fold) makes one, so whatever learns from a
/// `Train` cannot learn from test data.
#[derive(Clone)]
pub struct Train<'a> {
    pub(crate) samples: Samples<'a>,
    pub(crate) labels: Vec<usize>,
    pub(crate) groups: Vec<usize>,
    pub(crate) classes: usize,
    pub(crate) background: Option<usize>,
}

impl<'a> Train<'a> {
    /// The samples.
    pub fn samples(&self) -> &Samples<'a> {
        &self.samples
    }

    /// The class of each sample.
    pub fn labels(&self) -> &[usize] {
        &self.labels
    }

    /// How many classes a model must score. Some may have no sample.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The class that stands for "none of the others".
    pub fn background(&self) -> Option<usize> {
        self.background
    }

    /// Whether the traces hold directions alone.
    pub fn is_untimed(&self) -> bool {
        self.samples.observation.dataset().is_untimed()
    }

    /// What the observer asks.
    pub fn task(&self) -> Task {
        self.samples.observation.dataset().task
    }

    /// What the attacker is shown.
    pub fn view(&self) -> View {
        self.samples.observation.view()
    }

    /// How many samples each class has.
    pub fn class_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.classes];
        self.labels.iter().for_each(|&label| sizes[label] += 1);
        sizes
    }

    /// Marks a validation fold: the latest `share` of each class's groups.
    pub fn validation(&self, share: f64) -> Vec<bool> {
        let members = self.groups.iter().copied().zip(self.labels.iter().copied());
        let strata = strata(members, self.classes);
        let mut held_out: Vec<usize> =
            strata.iter().flat_map(|stratum| Stratum::latest(stratum, share)).copied().collect();
        held_out.sort_unstable();
        self.groups.iter().map(|group| held_out.binary_search(group).is_ok()).collect()
    }

    /// The samples outside the validation fold, and those in it.
    pub fn validation_split(&self, share: f64) -> (Self, Self) {
        let held_out = self.validation(share);
        let (held, kept): (Vec<usize>, Vec<usize>) = (0..held_out.len()).partition(|&place| held_out[place]);
        (self.select(&kept), self.select(&held))
    }

    /// Hands `use_it` the same samples as they look behind `defense`.
    pub fn through<T>(&self, defense: Arc<dyn Defense>, use_it: impl FnOnce(&Train) -> T) -> T {
        self.seen_as(&self.samples.observation.behind(Some(defense)), use_it)
    }

    /// Hands `use_it` the same samples with no defense, as an attacker has them before applying one.
    pub fn undefended<T>(&self, use_it: impl FnOnce(&Train) -> T) -> T {
        self.seen_as(&self.samples.observation.behind(None), use_it)
    }

    /// Hands `use_it` the same samples defended afresh. Each `draw` differs from the others and from the original.
    pub fn redrawn<T>(&self, draw: usize, use_it: impl FnOnce(&Train) -> T) -> T {
        self.seen_as(&self.samples.observation.redrawn(draw), use_it)
    }

    /// Hands `use_it` the same samples, [narrowed](Samples::narrowed) to one view.
    pub fn narrowed<T>(&self, view: View, use_it: impl FnOnce(&Train) -> T) -> T {
        self.samples.narrowed(view, |samples| self.seen_as(samples.observation, use_it))
    }

    fn seen_as<T>(&self, observation: &Observation, use_it: impl FnOnce(&Train) -> T) -> T {
        use_it(&Train { samples: observation.samples(self.samples.indices.clone()), ..self.clone() })
    }

    /// The samples at some places.
    pub fn select(&self, places: &[usize]) -> Self {
        let pick = |values: &[usize]| places.iter().map(|&place| values[place]).collect();
        let samples = Samples { observation: self.samples.observation, indices: pick(&self.samples.indices) };
        Self { samples, labels: pick(&self.labels), groups: pick(&self.groups), ..*self }
    }

    /// About `limit` samples at most, drawn from each class in proportion, and at least one of each.
    pub fn thinned(&self, limit: usize, seed: Seed) -> Self {
        let share = (limit as f64 / self.labels.len() as f64).min(1.0);
        let mut by_class: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        self.labels.iter().enumerate().for_each(|(place, &label)| by_class.entry(label).or_default().push(place));
        let mut kept = Vec::new();
        for (label, mut places) in by_class {
            places.shuffle(&mut seed.nth(label).rng());
            kept.extend(&places[..(places.len() as f64 * share).ceil() as usize]);
        }
        kept.sort_unstable();
        self.select(&kept)
    }

    /// The same samples with their labels dealt at random, so that nothing true can be learnt.
    pub fn with_shuffled_labels(mut self, seed: Seed) -> Self {
        self.labels.shuffle(&mut seed.rng());
        self
    }

    /// The same samples, labelled 1 where their set of labels holds `class` and 0 elsewhere.
    pub fn one_against_rest(&self, class: usize) -> Self {
        let samples = &self.samples.observation.dataset().samples;
        let holds = |&index: &usize| usize::from(samples[index].label.classes().contains(&class));
        Self { labels: self.samples.indices.iter().map(holds).collect(), classes: 2, background: None, ..self.clone() }
    }
}
