//! Times one architecture for `bench/neural.py`: the median seconds of a training step and of a batch's answers.
//!
//! Usage: step BLUEPRINT_JSON BATCH SECONDS [cuda]

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::time::Instant;

use rand::RngExt;
use wiretell_core::stats::quantile;
use wiretell_core::{Device, Seed};
use wiretell_nn::tokens::{PACKET_TOKENS, masked, tokens};
use wiretell_nn::{Architecture, Blueprint, Input, Lesson, engine};

fn median_seconds(seconds: f64, mut work: impl FnMut(usize)) -> f64 {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || began.elapsed().as_secs_f64() < seconds {
        let start = Instant::now();
        work(times.len());
        times.push(start.elapsed().as_secs_f64());
    }
    quantile(&mut times[2..], 0.5)
}

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let [blueprint, batch, seconds, device @ ..] = &words[..] else {
        return Err("usage: step BLUEPRINT_JSON BATCH SECONDS [cuda]".into());
    };
    let (blueprint, batch, seconds): (Blueprint, usize, f64) =
        (serde_json::from_str(blueprint)?, batch.parse()?, seconds.parse()?);
    let mut rng = Seed(0).rng();
    let input = |place| {
        let mut packet = || (0..256).map(|_| rng.random()).collect::<Vec<u8>>();
        let steps = match blueprint.architecture {
            Architecture::Albert(_) => return masked(&packet(), false, Seed(2).nth(place)),
            Architecture::Pert(_) => (0..blueprint.steps / PACKET_TOKENS)
                .flat_map(|_| tokens(&packet(), false).collect::<Vec<_>>())
                .collect(),
            _ => (0..blueprint.steps * blueprint.channels).map(|_| rng.random_range(-1.0..1.0)).collect(),
        };
        Input { steps, extras: (0..blueprint.extras).map(|_| rng.random_range(-1.0..1.0)).collect() }
    };
    let inputs: Vec<Input> = (0..batch).map(input).collect();
    let classes = blueprint.classes;
    let targets: Vec<f32> =
        (0..batch * classes).map(|at| f32::from(at / classes % classes == at % classes) / batch as f32).collect();
    let device = if device.is_empty() { Device::Cpu } else { Device::Cuda(0) };
    let mut engine = engine(blueprint, blueprint.first_weights(Seed(0)), device)?;
    // The command line works inside the pool too, which spares each op a hand-over between threads.
    let (learning, answering) = rayon::scope(|_| {
        let lesson = |number| Lesson {
            inputs: &inputs,
            targets: targets.clone(),
            number,
            rate: 1e-3,
            seed: Seed(1).nth(number),
        };
        let learning = median_seconds(seconds, |number| _ = engine.learn(lesson(number)));
        (learning, median_seconds(seconds, |_| _ = engine.logits(&inputs)))
    });
    println!("{learning} {answering}");
    Ok(())
}
