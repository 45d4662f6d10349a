//! Seeded weights and inputs for each architecture, which PyTorch's twins are run on too.

use rand::RngExt;
use wiretell_core::{Device, Seed};
use wiretell_nn::tokens::{CLS, masked, tokens};
use wiretell_nn::{Albert, Architecture, Blueprint, Gelu, Input, Pert, Weights, engine};

pub struct Case {
    pub name: &'static str,
    pub blueprint: Blueprint,
    pub weights: Weights,
    pub inputs: Vec<Input>,
}

impl Case {
    /// Its logits. An encoder's are followed by its masked loss.
    pub fn outputs(&self) -> wiretell_core::Result<Vec<f32>> {
        let engine = engine(self.blueprint, self.weights.clone(), Device::Cpu)?;
        let is_encoder = matches!(self.blueprint.architecture, Architecture::Albert(_));
        Ok(engine
            .logits(&self.inputs)
            .into_iter()
            .chain(is_encoder.then(|| engine.loss(&self.inputs, Vec::new())))
            .collect())
    }
}

/// A case whose inputs are flows of packets of some lengths.
fn flows(name: &'static str, architecture: Architecture, steps: usize, flows: &[&[usize]]) -> Case {
    let mut rng = Seed(3).rng();
    let mut input = |lengths: &&[usize]| {
        let packets: Vec<Vec<u8>> = lengths.iter().map(|&length| (0..length).map(|_| rng.random()).collect()).collect();
        let of_packet = |bytes: &Vec<u8>| match architecture {
            Architecture::Pert(_) => tokens(bytes, false).collect::<Vec<_>>(),
            _ => (architecture == Architecture::Hast2)
                .then_some(CLS as f32)
                .into_iter()
                .chain(bytes.iter().map(|&byte| byte.into()))
                .collect(),
        };
        match architecture {
            Architecture::Albert(_) => masked(&packets[0], false, Seed(4)),
            _ => Input { steps: packets.iter().flat_map(of_packet).collect(), extras: Vec::new() },
        }
    };
    Case { inputs: flows.iter().map(&mut input).collect(), ..case(name, architecture, [steps, 1, 0]) }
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

pub fn cases() -> Vec<Case> {
    let [small, _, paper] = Albert::SIZES.map(|size| size.1);
    let odd =
        Albert { embedding: 7, hidden: 30, layers: 3, heads: 5, feed_forward: 41, gelu: Gelu::Exact, epsilon: 1e-5 };
    let pert = |encoder, is_recurrent| {
        Architecture::Pert(Pert { encoder, is_recurrent, is_frozen: false, token_dropout: 0.2 })
    };
    let (packets, whole): (&[&[usize]], &[&[usize]]) =
        (&[&[300], &[41], &[1]], &[&[100, 7, 60, 1, 99], &[], &[33, 100]]);
    vec![
        flows("albert", Architecture::Albert(small), 128, packets),
        flows("albert-odd", Architecture::Albert(odd), 128, packets),
        flows("albert-paper", Architecture::Albert(paper), 128, packets),
        flows("pert", pert(small, false), 640, whole),
        flows("pert-lstm", pert(odd, true), 640, whole),
        flows("hast1", Architecture::Hast1, 784, &[&[784], &[100], &[]]),
        flows("hast2", Architecture::Hast2, 606, whole),
        case("cnn1d", Architecture::Cnn1d, [784, 1, 0]),
        case("cnn2d", Architecture::Cnn2d, [784, 1, 0]),
        case("df", Architecture::Df, [5000, 1, 0]),
        case("varcnn", Architecture::VarCnn { width: 64 }, [5000, 2, 7]),
        case("robust-fp", Architecture::Robust, [1800, 2, 0]),
        case("cnn", Architecture::Cnn, [40, 4, 1]),
        case("lstm", Architecture::Lstm { units: 8 }, [40, 4, 1]),
        case("gru", Architecture::Gru { units: 32 }, [40, 4, 1]),
        case("mlp", Architecture::Mlp, [40, 4, 1]),
    ]
}
