//! Divides a data set into training and test sides, by whole groups.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rand::seq::SliceRandom;

use crate::spec::{Entry, Param, build};
use crate::{Dataset, Error, Label, Observation, Partition, Result, Seed, Side, Train};

/// The most time blocks that a lone group is cut into.
const BLOCKS: usize = 10;

/// How to split.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SplitRule {
    /// Each class's latest groups are tested.
    Time {
        /// The share of groups to test.
        test: f64,
    },
    /// Whole groups, drawn at random, are tested: the same as `Time` but for drift.
    Shuffle {
        /// The share of groups to test.
        test: f64,
    },
    /// Each of `k` runs of consecutive groups is tested once.
    Folds {
        /// The number of folds.
        k: usize,
    },
    /// Samples drawn at random are tested, whatever their group. This leaks.
    Random {
        /// The share of samples to test.
        test: f64,
    },
    /// The sides that the recordings came with.
    Given,
}

const TEST: Param = Param::new("test", "0.3", "share to test");

impl SplitRule {
    /// Every rule that users can name.
    pub const ENTRIES: &[Entry<Self>] = &[
        Entry {
            name: "time",
            summary: "test each class's latest groups",
            source: "",
            params: &[TEST],
            build: |args| Ok(Self::Time { test: args.share("test", 0.001..=0.999)? }),
        },
        Entry {
            name: "shuffle",
            summary: "test whole groups drawn at random, which hides drift",
            source: "",
            params: &[TEST],
            build: |args| Ok(Self::Shuffle { test: args.share("test", 0.001..=0.999)? }),
        },
        Entry {
            name: "folds",
            summary: "test each run of consecutive groups once",
            source: "",
            params: &[Param::new("k", "10", "number of folds")],
            build: |args| Ok(Self::Folds { k: args.count("k", 2..=1000)? }),
        },
        Entry {
            name: "random",
            summary: "test samples drawn at random, ignoring groups (leaky)",
            source: "",
            params: &[TEST],
            build: |args| Ok(Self::Random { test: args.share("test", 0.001..=0.999)? }),
        },
        Entry {
            name: "labels",
            summary: "use the sides given by the label table, or by train and test folders",
            source: "",
            params: &[],
            build: |_| Ok(Self::Given),
        },
    ];

    /// Reads a SPEC such as `time:test=0.3`.
    pub fn parse(spec: &str) -> Result<Self> {
        build("split", Self::ENTRIES, spec)
    }
}

/// Groups, in order of time, whose classes occur in no other stratum. Mostly a stratum is one class.
pub(crate) struct Stratum(Vec<usize>);

impl Stratum {
    /// The latest groups: `share` of them to the nearest, leaving one on each side where there are two.
    pub(crate) fn latest(&self, share: f64) -> &[usize] {
        let count = self.0.len();
        let tested = ((count as f64 * share).round() as usize).max(1).min(count - 1);
        &self.0[count - tested..]
    }
}

/// Sorts (group, class) pairs into strata. Classes that share a group have to be cut at the same place.
pub(crate) fn strata(members: impl Iterator<Item = (usize, usize)>, classes: usize) -> Vec<Stratum> {
    let (mut joined, mut class_of_group) = (Partition::new(classes.max(1)), BTreeMap::new());
    for (group, class) in members {
        joined.join(class, *class_of_group.entry(group).or_insert(class));
    }
    let mut by_root: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (group, class) in class_of_group {
        by_root.entry(joined.lowest(class)).or_default().push(group);
    }
    by_root.into_values().map(Stratum).collect()
}

/// For each recording, the first with its label. Splits go by these and not by class: a device's days are split by
/// themselves, whether its windows are asked about events or pooled with others.
fn origins(dataset: &Dataset) -> Vec<usize> {
    let mut first = HashMap::new();
    dataset
        .recordings
        .iter()
        .enumerate()
        .map(|(index, recording)| *first.entry(&recording.label).or_insert(index))
        .collect()
}

/// One division into a training side and a test side.
#[derive(Debug, Clone)]
pub struct Fold {
    pub(crate) sides: Vec<Option<Side>>,
    groups: Arc<[Option<usize>]>,
}

impl Fold {
    /// Everything on the training side, for a model that is to be kept.
    pub fn all_training(dataset: &Dataset) -> Self {
        let groups = dataset.samples.iter().map(|sample| Some(sample.group)).collect();
        Self { sides: vec![Some(Side::Train); dataset.samples.len()], groups }
    }

    /// The sides and groups of some samples, for a data set whose samples stand for those.
    pub fn of_samples(&self, samples: &[usize]) -> Self {
        Self {
            sides: samples.iter().map(|&sample| self.sides[sample]).collect(),
            groups: samples.iter().map(|&sample| self.groups[sample]).collect(),
        }
    }

    /// The samples on one side, idle windows included.
    pub fn side(&self, side: Side) -> impl Iterator<Item = usize> + '_ {
        (0..self.sides.len()).filter(move |&index| self.sides[index] == Some(side))
    }

    /// The samples on one side that count by themselves.
    pub fn scored(&self, dataset: &Dataset, side: Side) -> Vec<usize> {
        self.side(side).filter(|&index| dataset.samples[index].scored).collect()
    }

    /// Whether there is something to train on and something to test.
    pub fn has_both_sides(&self, dataset: &Dataset) -> bool {
        [Side::Train, Side::Test].iter().all(|&side| !self.scored(dataset, side).is_empty())
    }

    /// The group or time block of a sample that is on either side.
    pub fn group(&self, sample: usize) -> usize {
        self.groups[sample].unwrap_or_default()
    }

    /// The training samples that count by themselves.
    pub fn train<'a>(&self, observation: &'a Observation<'a>) -> Train<'a> {
        self.train_where(observation, |index| observation.dataset().samples[index].scored)
    }

    /// The training samples that `keep` accepts.
    pub fn train_where<'a>(&self, observation: &'a Observation<'a>, keep: impl Fn(usize) -> bool) -> Train<'a> {
        let dataset = observation.dataset();
        let indices: Vec<usize> = self.side(Side::Train).filter(|&index| keep(index)).collect();
        // A set of labels is learnt one class at a time, through `Train::one_against_rest`.
        let class = |label: &Label| if let Label::One(class) = label { *class } else { 0 };
        Train {
            labels: indices.iter().map(|&index| class(&dataset.samples[index].label)).collect(),
            groups: indices.iter().map(|&index| self.group(index)).collect(),
            samples: observation.samples(indices),
            classes: dataset.classes.len(),
            background: dataset.background,
        }
    }
}

/// The folds that a rule gives.
#[derive(Debug, Clone)]
pub struct Split {
    /// One fold, or `k`.
    pub folds: Vec<Fold>,
    /// For each class, whether it had a single group and was cut into time blocks.
    pub blocked: Vec<bool>,
}

impl Split {
    /// Splits a data set.
    pub fn new(dataset: &Dataset, rule: SplitRule, seed: Seed) -> Result<Self> {
        let mut groups: Vec<Option<usize>> = dataset.samples.iter().map(|sample| Some(sample.group)).collect();
        let (origins, mut blocked) = (origins(dataset), vec![false; dataset.classes.len()]);
        if !matches!(rule, SplitRule::Given | SplitRule::Random { .. }) {
            cut_lone_groups(dataset, &origins, &mut groups, &mut blocked);
        }
        let sides = match rule {
            SplitRule::Given => vec![given_sides(dataset)?],
            SplitRule::Random { .. } => {
                dealt_sides(dataset, &origins, &(0..groups.len()).map(Some).collect::<Vec<_>>(), rule, seed)
            }
            _ => dealt_sides(dataset, &origins, &groups, rule, seed),
        };
        let groups: Arc<[Option<usize>]> = groups.into();
        let mut folds: Vec<Fold> = sides.into_iter().map(|sides| Fold { sides, groups: groups.clone() }).collect();
        folds.retain(|fold| fold.has_both_sides(dataset));
        if folds.is_empty() {
            return Err(Error::Input(
                "the split leaves nothing to train on or nothing to test; each class needs at least two samples".into(),
            ));
        }
        Ok(Self { folds, blocked })
    }
}

fn scored_strata(dataset: &Dataset, origins: &[usize], groups: &[Option<usize>]) -> Vec<Stratum> {
    let scored = dataset.samples.iter().zip(groups).filter(|(sample, _)| sample.scored);
    strata(scored.filter_map(|(sample, group)| Some(((*group)?, origins[sample.recording]))), origins.len())
}

/// Cuts each group that is alone in its stratum into time blocks. The samples between blocks get no group.
fn cut_lone_groups(dataset: &Dataset, origins: &[usize], groups: &mut [Option<usize>], blocked: &mut [bool]) {
    let mut lone: Vec<usize> = scored_strata(dataset, origins, groups)
        .iter()
        .filter(|stratum| stratum.0.len() == 1)
        .map(|stratum| stratum.0[0])
        .collect();
    lone.sort_unstable();
    // Each page or device has its own line of time.
    let mut lines = BTreeMap::<(usize, usize), Vec<usize>>::new();
    for (index, sample) in dataset.samples.iter().enumerate().filter(|(_, s)| lone.binary_search(&s.group).is_ok()) {
        lines.entry((sample.group, origins[sample.recording])).or_default().push(index);
    }
    let mut next_group = groups.iter().flatten().max().map_or(0, |last| last + 1);
    for mut line in lines.into_values() {
        line.sort_by_key(|&index| dataset.start(&dataset.samples[index]));
        let scored = line.iter().filter(|&&index| dataset.samples[index].scored).count();
        let blocks = BLOCKS.min(scored.div_ceil(2));
        if blocks < 2 {
            continue;
        }
        let gap = (scored / blocks / 10).max(1);
        let block_start = |block: usize| block * (scored + gap) / blocks;
        let (mut block, mut seen) = (0, 0);
        for index in line {
            let sample = &dataset.samples[index];
            block += usize::from(block + 1 < blocks && seen >= block_start(block + 1));
            let in_gap = block + 1 < blocks && seen + gap >= block_start(block + 1);
            groups[index] = (!in_gap).then_some(next_group + block);
            sample.label.classes().iter().for_each(|&class| blocked[class] = true);
            seen += usize::from(sample.scored);
        }
        next_group += blocks;
    }
}

fn dealt_sides(
    dataset: &Dataset,
    origins: &[usize],
    groups: &[Option<usize>],
    rule: SplitRule,
    seed: Seed,
) -> Vec<Vec<Option<Side>>> {
    // The fold in which each group is tested.
    let mut tested_in: BTreeMap<usize, Option<usize>> = BTreeMap::new();
    for (index, mut stratum) in scored_strata(dataset, origins, groups).into_iter().enumerate() {
        if matches!(rule, SplitRule::Shuffle { .. } | SplitRule::Random { .. }) {
            stratum.0.shuffle(&mut seed.derive("split").nth(index).rng());
        }
        let count = stratum.0.len();
        tested_in.extend(stratum.0.iter().map(|&group| (group, None)));
        match rule {
            SplitRule::Time { test } | SplitRule::Shuffle { test } | SplitRule::Random { test } => {
                tested_in.extend(stratum.latest(test).iter().map(|&group| (group, Some(0))));
            }
            SplitRule::Folds { k } if count > 1 => {
                tested_in.extend(stratum.0.iter().enumerate().map(|(place, &group)| (group, Some(place * k / count))));
            }
            _ => {}
        }
    }
    // A group without a scored sample, such as a silent day, goes with the group before it of its device.
    let mut latest = vec![None; dataset.recordings.len()];
    let mut members: Vec<(usize, usize)> = dataset
        .samples
        .iter()
        .zip(groups)
        .filter_map(|(sample, group)| Some(((*group)?, origins[sample.recording])))
        .collect();
    members.dedup();
    members.sort_unstable();
    for (group, origin) in members {
        latest[origin] = *tested_in.entry(group).or_insert(latest[origin]);
    }
    let folds = if let SplitRule::Folds { k } = rule { k } else { 1 };
    let side = |group: usize, fold| if tested_in[&group] == Some(fold) { Side::Test } else { Side::Train };
    (0..folds).map(|fold| groups.iter().map(|group| group.map(|group| side(group, fold))).collect()).collect()
}

fn given_sides(dataset: &Dataset) -> Result<Vec<Option<Side>>> {
    let mut first_of_group = BTreeMap::new();
    let sides = dataset.samples.iter().map(|sample| {
        let recording = &dataset.recordings[sample.recording];
        let first = *first_of_group.entry(sample.group).or_insert(recording);
        match recording.side {
            None => Err(format!("{} has no side; give it `train` or `test` in the label table", recording.name)),
            side if side != first.side => Err(format!(
                "{} and {} belong to one group but to different sides; a group must stay on one side",
                first.name, recording.name
            )),
            side => Ok(side),
        }
    });
    sides.collect::<Result<_, _>>().map_err(Error::Input)
}
