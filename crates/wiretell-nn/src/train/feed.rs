//! The training side as batches. Inputs are made a shard at a time and never all held, so their size is no limit.

use rand::seq::SliceRandom;
use wiretell_core::{Observed, Packet, Result, Seed, Train};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Encode, Input};

/// The most bytes of inputs that are held at once.
pub(super) const SHARD_BYTES: usize = 256 << 20;
/// More would not choose a better epoch, and would take longer than the epoch itself.
const VALIDATION_SAMPLES: usize = 4000;

/// The samples to learn from, and those that validate: the latest `share` of each class's groups. A class whose groups
/// are too few to spare one gives its latest samples, since an epoch must not be chosen on some classes alone.
pub(super) fn hold_out<'a>(train: &Train<'a>, share: f64, seed: Seed) -> (Train<'a>, Train<'a>) {
    let (mut held, mut by_class) = (train.validation(share), vec![Vec::new(); train.classes()]);
    train.labels().iter().enumerate().for_each(|(place, &label)| by_class[label].push(place));
    for places in by_class {
        let (count, all) = (places.iter().filter(|&&place| held[place]).count(), places.len());
        if share == 0.0 || count == 0 || count as f64 > all as f64 * (share + 0.3) {
            let first = all - (all as f64 * share) as usize;
            places.iter().enumerate().for_each(|(nth, &place)| held[place] = nth >= first);
        }
    }
    let (held, kept): (Vec<usize>, Vec<usize>) = (0..held.len()).partition(|&place| held[place]);
    (train.select(&kept), train.select(&held).thinned(VALIDATION_SAMPLES, seed))
}

pub(super) struct Feed<'a> {
    pub train: Train<'a>,
    pub encode: &'a Encode<'a>,
    pub batch: usize,
    pub seed: Seed,
}

impl Feed<'_> {
    pub fn steps_per_epoch(&self) -> usize {
        self.train.labels().len().div_ceil(self.batch)
    }

    /// The places of each batch's samples. Batches are evened out, since a tiny last one would have wild moments.
    pub fn batches(&self, epoch: usize) -> Vec<Vec<usize>> {
        let mut order: Vec<usize> = (0..self.train.labels().len()).collect();
        order.shuffle(&mut self.seed.derive("order").nth(epoch).rng());
        let edge = |batch: usize| batch * order.len() / self.steps_per_epoch();
        (0..self.steps_per_epoch()).map(|batch| order[edge(batch)..edge(batch + 1)].to_vec()).collect()
    }

    /// One input for each of some samples, from traces that are defended afresh for each epoch.
    pub fn draw(&self, places: &[usize], epoch: usize) -> Result<Vec<Input>> {
        let one = |sample: &Observed| {
            let mut inputs = (self.encode)(sample);
            let identity = Packet::fingerprint(&sample.packets[..sample.packets.len().min(16)]);
            let identity = sample.shown.strings().take(1).fold(identity, |seed, bytes| xxh3_64_with_seed(&bytes, seed));
            let choice = self.seed.derive("choice").nth(epoch).nth(identity as usize).0 % inputs.len() as u64;
            inputs.swap_remove(choice as usize)
        };
        self.train.select(places).redrawn(epoch, |train| train.samples().map(one))
    }
}
