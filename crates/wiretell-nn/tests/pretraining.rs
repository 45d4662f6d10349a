//! Pre-training, and encoders on their way to and from Hugging Face's layout.

#![allow(clippy::unwrap_used)]

use std::sync::Mutex;

use rand::RngExt;
use wiretell_core::{Device, Host, Result, Seed, Silent};
use wiretell_nn::tokens::{masked, tokens};
use wiretell_nn::{Albert, Architecture, Blueprint, Encoder, Input, Lesson, Pert, Pretraining, engine, pretrain};

const TINY: Albert = Albert { embedding: 8, hidden: 16, layers: 1, heads: 2, feed_forward: 16, ..Albert::SIZES[0].1 };

/// Packets in which each of six places has two values of its own: ln 2 to whoever knows the place, and ln 12 otherwise.
fn scan(visit: &(dyn Fn(&[u8]) + Sync)) -> Result<()> {
    let mut rng = Seed(0).rng();
    (0..300).for_each(|_| visit(&(0..8).flat_map(|place| [place % 6, rng.random_range(0..2)]).collect::<Vec<u8>>()));
    Ok(())
}

fn trained(steps: usize, host: &dyn Host) -> (Encoder, wiretell_core::Pretrained) {
    let (mut encoder, plan) =
        (Encoder::untrained(TINY, false), Pretraining { steps: Some(steps), batch: 16, rate: Some(0.003) });
    let pretrained = pretrain(&mut encoder, &scan, plan, Seed(0), host).unwrap();
    (encoder, pretrained)
}

#[test]
fn the_masked_loss_falls_from_the_frequencies_to_what_context_allows() {
    let found = trained(500, &Silent).1;
    assert!(found.frequency_loss.unwrap() > 2.2 && (0.5..1.2).contains(&found.masked_loss.unwrap()), "{found:?}");
}

type Kept = (u128, Vec<u8>);

/// Keeps the checkpoint after the third step, and counts steps.
#[derive(Default)]
struct Interrupted(Mutex<(Option<Kept>, usize)>);

impl Host for Interrupted {
    fn checkpoint(&self, key: u128) -> Option<Vec<u8>> {
        self.0.lock().unwrap().0.clone().filter(|kept| kept.0 == key).map(|kept| kept.1)
    }

    fn offer_checkpoint(&self, key: u128, _: bool, state: &dyn Fn() -> Result<Vec<u8>>) {
        let mut own = self.0.lock().unwrap();
        own.1 += 1;
        if own.1 == 3 {
            own.0 = Some((key, state().unwrap()));
        }
    }
}

#[test]
fn a_resumed_run_and_a_run_on_one_thread_end_exactly_alike() {
    let host = Interrupted::default();
    let whole = trained(8, &host);
    assert!(trained(8, &host) == whole && host.0.lock().unwrap().1 == 8 + 5);
    assert!(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| trained(8, &Silent)) == whole);
}

#[test]
fn an_encoder_comes_back_from_both_of_its_forms() {
    let encoder = Encoder { overlap: true, ..trained(2, &Silent).0 };
    assert!(Encoder::from_bytes(&encoder.to_bytes().unwrap()).unwrap() == encoder);
    let (config, tensors) = encoder.to_hugging_face().unwrap();
    let mut expected = Encoder { seen: vec![Encoder::UNRECORDED], ..encoder };
    expected.weights.0.retain(|name, _| name.starts_with("encoder."));
    assert!(Encoder::from_hugging_face(config.as_bytes(), &tensors).unwrap() == expected);
    let changes = [
        ("65539", "30000", "vocab_size"),
        ("gelu_new", "relu", "hidden_act"),
        ("\"hidden_size\": 16", "\"hidden_size\": 32", "does not fit"),
        ("\"num_attention_heads\": 2", "\"num_attention_heads\": 0", "sizes disagree"),
        ("\"intermediate_size\": 16", "\"intermediate_size\": 99999999999", "over the limits"),
    ];
    for (old, new, words) in changes {
        let error = Encoder::from_hugging_face(config.replace(old, new).as_bytes(), &tensors).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(Encoder::from_hugging_face(config.as_bytes(), &tensors[..tensors.len() - 1]).is_err());
}

/// The names of the weights that one step changes.
fn changed_by_a_step(blueprint: Blueprint, input: Input, targets: Vec<f32>) -> Vec<String> {
    let before = blueprint.first_weights(Seed(0));
    let mut engine = engine(blueprint, before.clone(), Device::Cpu).unwrap();
    assert!(engine.learn(Lesson { inputs: &[input], targets, number: 0, rate: 1e-4, seed: Seed(0) }).is_finite());
    engine.weights().0.into_iter().filter(|(name, after)| before.0[name] != *after).map(|(name, _)| name).collect()
}

#[test]
fn a_step_at_the_papers_size_reaches_every_weight_and_a_frozen_encoder_keeps_its_own() {
    let (paper, packet) = (Albert::SIZES[2].1, b"a packet of a few tokens");
    let alone = Encoder::untrained(paper, false).blueprint();
    assert_eq!(changed_by_a_step(alone, masked(packet, false, Seed(0)), Vec::new()).len(), 20);
    let classifier = |encoder, is_frozen| {
        let architecture = Architecture::Pert(Pert { encoder, is_recurrent: false, is_frozen, token_dropout: 0.1 });
        let input = Input { steps: tokens(packet, false).collect(), extras: Vec::new() };
        changed_by_a_step(Blueprint { architecture, steps: 640, classes: 2, ..alone }, input, vec![1.0, 0.0])
    };
    assert_eq!(classifier(paper, false).len(), 21);
    assert_eq!(classifier(TINY, true), ["dense.bias", "dense.weight", "output.bias", "output.weight"]);
}
