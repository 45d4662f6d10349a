//! Answers to scores.

use std::collections::BTreeMap;

use wiretell_core::Dataset;
use wiretell_core::stats::ratio;

use crate::interval::{estimate, share};
use crate::open_world::detection;
use crate::results::{ClassScore, Decision, Question, Score};

/// The answers that a question allows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Answers {
    pub question: Question,
    classes: usize,
    background: Option<usize>,
    pub window: Option<f64>,
}

impl Answers {
    pub fn of(dataset: &Dataset) -> Self {
        let question = match (dataset.has_label_sets(), dataset.background, dataset.window) {
            (true, ..) => Question::Presence,
            (_, None, _) => Question::ClosedWorld,
            (_, Some(_), None) => Question::OpenWorld,
            (_, Some(_), Some(_)) => Question::Events,
        };
        Self { question, classes: dataset.classes.len(), background: dataset.background, window: dataset.window }
    }

    fn count(&self) -> usize {
        self.classes * if self.question == Question::Presence { 2 } else { 1 }
    }

    /// Whether an answer raises an alarm.
    pub fn is_sought(&self, answer: usize) -> bool {
        if self.question == Question::Presence { answer % 2 == 1 } else { Some(answer) != self.background }
    }

    /// The class that an answer is scored as. "Idle" and "no event" are not: they would only flatter the means.
    fn class(&self, answer: usize) -> Option<usize> {
        match self.question {
            Question::ClosedWorld | Question::OpenWorld => Some(answer),
            Question::Presence => self.is_sought(answer).then_some(answer / 2),
            Question::Events => self.is_sought(answer).then_some(answer),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Counts {
    right: isize,
    actual: isize,
    named: isize,
}

impl Counts {
    fn f1(&self) -> f64 {
        ratio(2.0 * self.right as f64, (self.actual + self.named) as f64)
    }
}

/// Each class's counts, and the sums behind both means of F1, so that leaving a group out costs only its size.
struct Tally {
    answers: Answers,
    counts: Vec<Counts>,
    /// The sum of F1, the classes that occur, the sum of F1 times samples, and the samples.
    sums: [f64; 4],
}

impl Tally {
    fn change(&mut self, answer: usize, change: impl FnOnce(&mut Counts)) {
        let Some(class) = self.answers.class(answer) else { return };
        let terms = |counts: &Counts| {
            [
                counts.f1(),
                f64::from(u8::from(counts.actual + counts.named > 0)),
                counts.f1() * counts.actual as f64,
                counts.actual as f64,
            ]
        };
        let before = terms(&self.counts[class]);
        change(&mut self.counts[class]);
        let after = terms(&self.counts[class]);
        (0..4).for_each(|term| self.sums[term] += after[term] - before[term]);
    }

    fn add(&mut self, cells: &[((usize, usize, usize), isize)], sign: isize) {
        for &((_, truth, answer), count) in cells {
            self.change(answer, |counts| counts.named += sign * count);
            self.change(truth, |counts| {
                counts.actual += sign * count;
                counts.right += if truth == answer { sign * count } else { 0 };
            });
        }
    }

    /// Macro and weighted F1, without the rounding that the running sums gather.
    fn means(&self) -> [f64; 2] {
        [ratio(self.sums[0], self.sums[1]), ratio(self.sums[2], self.sums[3])]
            .map(|mean| ((mean * 1e12).round() / 1e12).clamp(0.0, 1.0))
    }
}

/// The mean recall of the right answers that occur among (truth, answer) pairs.
pub(crate) fn balanced_accuracy(pairs: impl Iterator<Item = (usize, usize)>) -> f64 {
    let mut counts: BTreeMap<usize, [f64; 2]> = BTreeMap::new();
    for (truth, answer) in pairs {
        let [right, all] = counts.entry(truth).or_default();
        (*right, *all) = (*right + f64::from(truth == answer), *all + 1.0);
    }
    ratio(counts.values().map(|[right, all]| right / all).sum(), counts.len() as f64)
}

/// Scores at least one decision.
pub(crate) fn score(decisions: &[Decision], answers: Answers) -> Score {
    let mut keys: Vec<_> = decisions.iter().map(|decision| (decision.group, decision.truth, decision.answer)).collect();
    keys.sort_unstable();
    let cells: Vec<_> = keys.chunk_by(|a, b| a == b).map(|equal| (equal[0], equal.len() as isize)).collect();
    let mut tally = Tally { answers, counts: vec![Counts::default(); answers.classes], sums: [0.0; 4] };
    tally.add(&cells, 1);
    let (means, sums) = (tally.means(), tally.sums);
    let without = |group| {
        tally.add(group, -1);
        let means = tally.means();
        tally.add(group, 1);
        tally.sums = sums;
        means
    };
    let left_out: Vec<[f64; 2]> = cells.chunk_by(|a, b| a.0.0 == b.0.0).map(without).collect();
    let [macro_f1, weighted_f1] = [0, 1].map(|mean| {
        estimate(means[mean], decisions.len(), &left_out.iter().map(|means| means[mean]).collect::<Vec<_>>())
    });

    let (mut confusion, mut actual) = (BTreeMap::new(), vec![0; answers.count()]);
    for &((_, truth, answer), count) in &cells {
        *confusion.entry((truth, answer)).or_insert(0) += count as usize;
        actual[truth] += count as usize;
    }
    let (options, commonest) = match answers.question {
        Question::Presence => (2, actual.chunks(2).filter_map(|pair| pair.iter().max()).sum()),
        _ => (answers.classes, actual.iter().copied().max().unwrap_or(0)),
    };
    let part = |part: isize, whole: isize| (whole > 0).then(|| part as f64 / whole as f64);
    let class_score = |(class, counts): (usize, &Counts)| ClassScore {
        class,
        samples: counts.actual as usize,
        recall: part(counts.right, counts.actual),
        precision: part(counts.right, counts.named),
        f1: counts.f1(),
    };
    Score {
        accuracy: share(keys.iter().map(|&(group, truth, answer)| (group, truth == answer))).unwrap_or(macro_f1),
        macro_f1,
        weighted_f1,
        chance: 1.0 / options as f64,
        largest_class: ratio(commonest as f64, decisions.len() as f64),
        detection: (answers.question != Question::ClosedWorld).then(|| detection(decisions, answers)).flatten(),
        classes: tally
            .counts
            .iter()
            .enumerate()
            .filter(|(_, counts)| counts.actual + counts.named > 0)
            .map(class_score)
            .collect(),
        confusion: confusion.into_iter().map(|((truth, answer), count)| (truth, answer, count)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scored(question: Question, classes: usize, background: Option<usize>, pairs: &[(usize, usize)]) -> Score {
        let decision = |(sample, &(truth, answer)): (usize, &(usize, usize))| {
            let confidence = 1.0 - sample as f32 / 100.0;
            Decision {
                sample,
                group: sample,
                truth,
                answer,
                confidence,
                suspect: if Some(answer) == background { (0, 0.1) } else { (answer, confidence) },
            }
        };
        score(
            &pairs.iter().enumerate().map(decision).collect::<Vec<_>>(),
            Answers { question, classes, background, window: Some(43_200.0) },
        )
    }

    #[test]
    fn closed_world_scores_match_a_hand_count() {
        // F1 is 4/6 for class 0, 2/4 for class 1 and 0 for class 2; class 3 never occurs.
        let score = scored(Question::ClosedWorld, 4, None, &[(0, 0), (0, 0), (0, 1), (1, 1), (1, 2), (2, 0)]);
        assert_eq!((score.accuracy.value, score.chance, score.largest_class), (0.5, 0.25, 0.5));
        assert!((score.macro_f1.value - 7.0 / 18.0).abs() < 1e-9 && (score.weighted_f1.value - 0.5).abs() < 1e-9);
        assert_eq!(score.confusion, [(0, 0, 2), (0, 1, 1), (1, 1, 1), (1, 2, 1), (2, 0, 1)]);
    }

    #[test]
    fn balanced_accuracy_counts_each_class_alike() {
        assert_eq!(balanced_accuracy([(0, 0), (0, 0), (0, 0), (0, 1), (1, 0)].into_iter()), 0.375);
    }

    #[test]
    fn an_open_world_keeps_wrong_and_false_positives_apart() {
        let pairs = [(0, 0), (2, 1), (1, 1), (1, 0), (0, 2), (2, 2), (2, 2), (2, 2), (2, 2)];
        let found = scored(Question::OpenWorld, 3, Some(2), &pairs).detection.unwrap();
        assert_eq!((found.true_positives, found.wrong_positives, found.false_positives), (2, 1, 1));
        assert_eq!((found.tpr.value, found.wrong_positive_rate.value, found.fpr.unwrap().value), (0.5, 0.25, 0.2));
        // With ten unmonitored visits to each monitored one: 0.5 / (0.5 + 0.25 + 10 * 0.2).
        assert_eq!(found.precision_at[1].precision.unwrap().value, 0.5 / 2.75);
        assert_eq!(found.precision_recall, [(0.25, 1.0), (0.5, 2.0 / 3.0), (0.75, 3.0 / 9.0)]);
    }

    #[test]
    fn events_count_false_alarms_a_day_and_presence_is_judged_device_by_device() {
        let events = scored(Question::Events, 2, Some(1), &[(0, 0), (1, 0), (1, 1), (1, 1)]);
        assert_eq!(events.detection.unwrap().false_alarms_per_day, Some(0.5));
        // Device 0 is active in one window of three, and device 1 in all.
        let presence = scored(Question::Presence, 2, None, &[(1, 1), (0, 0), (0, 1), (3, 3), (3, 3), (3, 3)]);
        assert_eq!((presence.largest_class, presence.classes[0].precision), (5.0 / 6.0, Some(0.5)));
    }
}
