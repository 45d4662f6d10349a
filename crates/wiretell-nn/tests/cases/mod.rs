//! Seeded weights and inputs for each architecture, which PyTorch's twins are run on too.

use rand::RngExt;
use wiretell_core::Seed;
use wiretell_nn::{Architecture, Blueprint, Input, Weights};

pub struct Case {
    pub name: &'static str,
    pub blueprint: Blueprint,
    pub weights: Weights,
    pub inputs: Vec<Input>,
}

fn case(name: &'static str, architecture: Architecture, [steps, channels, extras]: [usize; 3]) -> Case {
    let blueprint = Blueprint { architecture, steps, channels, extras, classes: 5 };
    let (mut weights, mut rng) = (blueprint.first_weights(Seed(1)), Seed(2).rng());
    // Untrained gains, biases and moments are ones and zeros, which would hide a mix-up. Untrained products fade.
    for (name, (_, values)) in &mut weights.0 {
        for value in values {
            *value = if name.ends_with(".weight") { *value * 2.0 } else { *value + rng.random_range(-0.3..0.3) };
        }
    }
    let mut numbers = |count: usize| (0..count).map(|_| rng.random_range(-2.0..2.0)).collect();
    let input = |length: usize| Input { steps: numbers(length * channels), extras: numbers(extras) };
    Case { name, blueprint, weights, inputs: [steps, steps / 3, 1].map(input).into() }
}

pub fn cases() -> [Case; 7] {
    [
        case("df", Architecture::Df, [5000, 1, 0]),
        case("varcnn", Architecture::VarCnn { width: 64 }, [5000, 2, 7]),
        case("robust-fp", Architecture::Robust, [1800, 2, 0]),
        case("cnn", Architecture::Cnn, [40, 4, 1]),
        case("lstm", Architecture::Lstm { units: 8 }, [40, 4, 1]),
        case("gru", Architecture::Gru { units: 32 }, [40, 4, 1]),
        case("mlp", Architecture::Mlp, [40, 4, 1]),
    ]
}
