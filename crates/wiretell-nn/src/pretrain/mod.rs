//! Teaches an encoder to fill gaps in packets, without labels.

mod corpus;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use wiretell_core::{Error, Host, Pretrained, Result, Seed, Status, load_state, save_state};

use self::corpus::Corpus;
pub use self::corpus::Scan;
use crate::models::TOKEN_BIASES;
use crate::tokens::{VOCABULARY, masked, shifted, shifts, tokens};
use crate::train::{check_memory, planned_rate};
use crate::{Encoder, Input, Lesson, Weights, engine};

/// The most distinct packets that are held at once: about 300 MB.
const SHARD_PACKETS: usize = 1 << 20;
/// Steps that the loss on show is a running mean of.
const LOSS_MEMORY: f64 = 50.0;

/// How to pre-train.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pretraining {
    /// Batches to learn from. Without a number: [`Self::USUAL_STEPS`], or ten passes where that is less.
    pub steps: Option<usize>,
    /// The packets in each.
    pub batch: usize,
    /// The highest learning rate. Without one, a rate that suits the encoder's size.
    pub rate: Option<f64>,
}

impl Pretraining {
    /// Under two minutes' work on two cores, at the small size.
    pub const USUAL_STEPS: usize = 600;
    /// The usual batch.
    pub const USUAL_BATCH: usize = 32;
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    step: usize,
    loss: f64,
    weights: Weights,
    optimiser: [Weights; 2],
}

fn token_counts(packets: &[Vec<u8>], overlap: bool, shift: usize) -> Vec<f64> {
    let mut counts = vec![0.0; VOCABULARY];
    let all = packets.iter().flat_map(|packet| tokens(shifted(packet, shift), overlap).skip(1));
    all.for_each(|token| counts[token as usize] += 1.0);
    counts
}

/// Biases that already guess by frequency. An encoder that has to learn that itself does so by giving every token the
/// same output, and is then worse than none.
fn frequency_biases(counts: &[Vec<f64>]) -> Weights {
    let bias = |token: usize| (counts.iter().map(|counts| counts[token]).sum::<f64>() + 0.5).ln() as f32;
    Weights([(TOKEN_BIASES.to_owned(), ([1, VOCABULARY], (0..VOCABULARY).map(bias).collect()))].into())
}

/// The baseline gets whichever smoothing suits the held-out tokens best.
fn frequency_loss(counts: &[f64], held_out: &[Input]) -> Option<f64> {
    let (total, targets) = (counts.iter().sum::<f64>(), || held_out.iter().flat_map(|input| &input.extras));
    let with = |added: f64| {
        let loss = |&token: &f32| -((counts[token as usize] + added) / (total + added * VOCABULARY as f64)).ln();
        targets().map(loss).sum::<f64>() / targets().count() as f64
    };
    (!held_out.is_empty()).then(|| (-8..8).map(|power| with(2f64.powi(power))).fold(f64::INFINITY, f64::min))
}

/// Trains an encoder further, or goes on from the host's checkpoint of the same run.
pub fn pretrain(
    encoder: &mut Encoder,
    scan: &Scan,
    plan: Pretraining,
    seed: Seed,
    host: &dyn Host,
) -> Result<Pretrained> {
    let (blueprint, overlap, device) = (encoder.blueprint(), encoder.overlap, host.device());
    check_memory(&blueprint, plan.batch)?;
    let mut corpus = Corpus::new(scan, overlap, SHARD_PACKETS)?;
    let steps = plan.steps.unwrap_or(Pretraining::USUAL_STEPS.min((10 * corpus.count).div_ceil(plan.batch)));
    let (steps, rate) = (if corpus.count == 0 { 0 } else { steps }, plan.rate.unwrap_or(encoder.albert.usual_rate()));
    let counts: Vec<Vec<f64>> = shifts(overlap).map(|shift| token_counts(corpus.sample(), overlap, shift)).collect();

    let settings =
        format!("{} {:?}", env!("CARGO_PKG_VERSION"), (blueprint, overlap, plan, seed, device, corpus.checksum));
    let key = xxhash_rust::xxh3::xxh3_128_with_seed(settings.as_bytes(), encoder.weights.checksum());
    let found = host.checkpoint(key).and_then(|bytes| load_state(&bytes).ok());
    let Checkpoint { step: first, mut loss, weights, optimiser } = found.unwrap_or_else(|| Checkpoint {
        step: 0,
        loss: 0.0,
        weights: blueprint.first_weights(seed).taking(&frequency_biases(&counts)).taking(&encoder.weights),
        optimiser: Default::default(),
    });
    let mut engine = engine(blueprint, weights, device)?;
    engine.restore_optimiser(optimiser);

    let (steps_each, mut order) = (corpus.shard_size().div_ceil(plan.batch), Vec::new());
    for number in first..steps {
        let (turn, within) = (number / steps_each, number % steps_each);
        let shard = corpus.shard(turn)?;
        if within == 0 || number == first {
            order = (0..shard.len()).collect();
            order.shuffle(&mut seed.derive("order").nth(turn).rng());
        }
        let places = (within * plan.batch..).take(plan.batch.min(order.len()));
        let input = |place: usize| {
            let seed = seed.derive("mask").nth(number).nth(place);
            masked(shifted(&shard[order[place % order.len()]], seed.0 as usize % shifts(overlap).len()), overlap, seed)
        };
        let (inputs, step) = (places.map(input).collect::<Vec<_>>(), number + 1);
        let now = (rate * planned_rate((number as f64 + 0.5) / steps as f64)) as f32;
        let found = engine.learn(Lesson { inputs: &inputs, targets: Vec::new(), number, rate: now, seed });
        loss += (f64::from(found) - loss) / LOSS_MEMORY.min(step as f64);
        if !loss.is_finite() {
            return Err(Error::Input(format!("pre-training diverged at a rate of {rate}; set a lower one")));
        }
        host.trained(&Status { step, steps, epochs: 1, loss, is_pretraining: true, curve: &[] });
        let state = || save_state(&Checkpoint { step, loss, weights: engine.weights(), optimiser: engine.optimiser() });
        host.offer_checkpoint(key, step == steps, &state);
    }

    let hide = |(place, packet): (usize, &Vec<u8>)| masked(packet, overlap, seed.derive("held out").nth(place));
    let held_out: Vec<Input> = corpus.held_out.iter().enumerate().map(hide).collect();
    let hidden = |inputs: &[Input]| inputs.iter().map(|input| input.extras.len()).sum::<usize>() as f64;
    let sum: f64 =
        held_out.chunks(plan.batch).map(|inputs| f64::from(engine.loss(inputs, Vec::new())) * hidden(inputs)).sum();
    encoder.weights = engine.weights();
    crate::fused::release();
    Ok(Pretrained {
        packets: corpus.count,
        steps,
        held_out: held_out.len(),
        masked_loss: (!held_out.is_empty()).then(|| sum / hidden(&held_out)),
        frequency_loss: frequency_loss(&counts[0], &held_out),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_baseline_is_the_entropy_of_the_counts() {
        let mut counts = vec![0.0; VOCABULARY];
        counts[..2].copy_from_slice(&[3e9, 1e9]);
        let held_out = [Input { steps: Vec::new(), extras: vec![0.0, 0.0, 0.0, 1.0] }];
        // -(3/4 ln 3/4 + 1/4 ln 1/4)
        assert!((frequency_loss(&counts, &held_out).unwrap() - 0.562_335).abs() < 1e-5);
    }
}
