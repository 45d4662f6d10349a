//! Times one architecture for `bench/neural.py`: the median seconds of a training step and of a batch's answers.
//!
//! Usage: step BLUEPRINT_JSON BATCH SECONDS

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::time::Instant;

use rand::RngExt;
use wiretell_core::stats::quantile;
use wiretell_core::{Device, Seed};
use wiretell_nn::{Blueprint, Input, Lesson, engine};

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
    let [blueprint, batch, seconds] = &words[..] else { return Err("usage: step BLUEPRINT_JSON BATCH SECONDS".into()) };
    let (blueprint, batch, seconds): (Blueprint, usize, f64) =
        (serde_json::from_str(blueprint)?, batch.parse()?, seconds.parse()?);
    let mut rng = Seed(0).rng();
    let mut numbers = |count: usize| (0..count).map(|_| rng.random_range(-1.0..1.0)).collect();
    let input = |_| Input { steps: numbers(blueprint.steps * blueprint.channels), extras: numbers(blueprint.extras) };
    let inputs: Vec<Input> = (0..batch).map(input).collect();
    let classes = blueprint.classes;
    let targets: Vec<f32> =
        (0..batch * classes).map(|at| f32::from(at / classes % classes == at % classes) / batch as f32).collect();
    let mut engine = engine(blueprint, blueprint.first_weights(Seed(0)), Device::Cpu)?;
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
