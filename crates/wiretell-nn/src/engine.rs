//! A network's weights on a device. Above this, nothing knows of tensors or back ends.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use burn_autodiff::Autodiff;
use burn_flex::{Flex, FlexDevice};
use burn_tensor::Tensor;
use burn_tensor::backend::Backend;
use rayon::prelude::*;
use wiretell_core::{Device, Result, Seed};

use crate::fused::Fused;
use crate::layers::{Layers, MOMENTS, Mode, TABLE, Tensors, WEIGHT};
use crate::ops::{Adam, Ops, tensor, values};
use crate::tokens::masked;
use crate::{Architecture, Blueprint, Input, Weights};

/// The share of a running moment that each batch replaces.
const MOMENTUM: f32 = 0.1;
const WEIGHT_DECAY: f32 = 0.05;
/// A table's rows learn so many times as fast, since most of them are seldom read.
const TABLE_HASTE: f32 = 15.0;

/// One batch to learn from.
pub struct Lesson<'a> {
    /// The inputs.
    pub inputs: &'a [Input],
    /// For each input and class, how much that class's negative log-probability counts in the loss.
    pub targets: Vec<f32>,
    /// How many lessons came before.
    pub number: usize,
    /// The learning rate.
    pub rate: f32,
    /// The source of dropout.
    pub seed: Seed,
}

/// Computes with one network.
pub trait Engine: Send + Sync {
    /// For each input, a logit for each class.
    fn logits(&self, inputs: &[Input]) -> Vec<f32>;

    /// For each input, the last hidden layer; the logits where they come from no dense layer.
    fn embeddings(&self, inputs: &[Input]) -> Vec<f32>;

    /// The loss that [`Self::learn`] would give, without dropout.
    fn loss(&self, inputs: &[Input], targets: Vec<f32>) -> f32;

    /// How many inputs go through the network at a time.
    fn answered_together(&self) -> usize;

    /// Takes one step of AdamW, and gives the loss before it.
    fn learn(&mut self, lesson: Lesson) -> f32;

    /// Replaces the running moments by their mean over some batches, under the present weights.
    fn measure(&mut self, batches: &[Vec<Input>]);

    /// A copy of the weights.
    fn weights(&self) -> Weights;

    /// A copy of the optimiser's running means of gradients, and of their squares.
    fn optimiser(&self) -> [Weights; 2];

    /// Takes up what [`Self::optimiser`] gave.
    fn restore_optimiser(&mut self, state: [Weights; 2]);
}

struct OnBackend<B: Backend, O> {
    blueprint: Blueprint,
    tensors: Tensors<B>,
    optimiser: [Tensors<B>; 2],
    device: B::Device,
    ops: PhantomData<fn() -> O>,
}

fn to_device<B: Backend>(weights: Weights, device: &B::Device) -> Tensors<B> {
    weights.0.into_iter().map(|(name, (shape, values))| (name, tensor(values, shape, device))).collect()
}

fn from_device<B: Backend>(tensors: Tensors<B>) -> Weights {
    Weights(tensors.into_iter().map(|(name, tensor)| (name, (tensor.dims(), values(tensor)))).collect())
}

impl<B: Backend, O> OnBackend<B, O> {
    fn new(blueprint: Blueprint, weights: Weights, device: B::Device) -> Self {
        Self {
            blueprint,
            tensors: to_device(weights, &device),
            optimiser: Default::default(),
            device,
            ops: PhantomData,
        }
    }

    fn blend_moments(&mut self, measured: Tensors<B>, share: f32) {
        for (name, moments) in measured {
            self.tensors.entry(name).and_modify(|running| *running = running.clone() * (1.0 - share) + moments * share);
        }
    }
}

impl<B: Backend, O: Ops<Autodiff<B>>> OnBackend<B, O> {
    /// The loss, its gradient at each weight, and the batch's moments.
    fn gradients(&self, lesson: Lesson) -> (f32, Tensors<B>, Tensors<B>) {
        let tracked = |(name, tensor): (&String, &Tensor<B, 2>)| {
            (name.clone(), Tensor::from_inner(tensor.clone()).set_require_grad(!name.ends_with(MOMENTS)))
        };
        let tensors: Tensors<Autodiff<B>> = self.tensors.iter().map(tracked).collect();
        let mut layers = Layers::<_, O>::new(tensors, Mode::Learn(lesson.seed), &self.device);
        let loss = self.blueprint.loss(&mut layers, (lesson.inputs, lesson.targets), &self.device);
        let mut gradients = loss.backward();
        let found =
            layers.tensors.into_iter().filter_map(|(name, tensor)| Some((name, tensor.grad_remove(&mut gradients)?)));
        let measured = layers.measured.into_iter().map(|(name, moments)| (name, moments.inner()));
        (values(loss)[0], found.collect(), measured.collect())
    }
}

impl<B: Backend, O: Ops<B> + Ops<Autodiff<B>>> OnBackend<B, O> {
    /// `choose` is given the logits and the last hidden layer.
    fn answer(&self, inputs: &[Input], choose: fn(Tensor<B, 2>, Option<Tensor<B, 2>>) -> Tensor<B, 2>) -> Vec<f32> {
        let answer = |inputs: &[Input]| {
            let mut layers = Layers::<B, O>::new(self.tensors.clone(), Mode::Answer, &self.device);
            values(choose(self.blueprint.logits(&mut layers, inputs, &self.device), layers.hidden))
        };
        inputs.par_chunks(self.answered_together()).flat_map_iter(answer).collect()
    }
}

impl<B: Backend, O: Ops<B> + Ops<Autodiff<B>>> Engine for OnBackend<B, O> {
    fn logits(&self, inputs: &[Input]) -> Vec<f32> {
        self.answer(inputs, |logits, _| logits)
    }

    fn embeddings(&self, inputs: &[Input]) -> Vec<f32> {
        self.answer(inputs, |logits, hidden| hidden.unwrap_or(logits))
    }

    fn loss(&self, inputs: &[Input], targets: Vec<f32>) -> f32 {
        let mut layers = Layers::<B, O>::new(self.tensors.clone(), Mode::Answer, &self.device);
        values(self.blueprint.loss(&mut layers, (inputs, targets), &self.device))[0]
    }

    fn answered_together(&self) -> usize {
        let steps = <O as Ops<B>>::ANSWERED_STEPS;
        match self.blueprint.architecture.encoder() {
            Some(encoder) => (32 * steps / encoder.hidden / self.blueprint.steps).max(1),
            None => (steps / self.blueprint.steps).clamp(16, steps >> 10),
        }
    }

    fn learn(&mut self, lesson: Lesson) -> f32 {
        let (rate, count) = (lesson.rate, lesson.number as f32 + 1.0);
        let (loss, gradients, measured) = self.gradients(lesson);
        for (name, gradient) in gradients {
            let rate = if name.ends_with(TABLE) { rate * TABLE_HASTE } else { rate };
            let decay = if name.ends_with(WEIGHT) { WEIGHT_DECAY } else { 0.0 };
            let adam = Adam::at_step(count, rate, decay);
            let [means, squares] = &mut self.optimiser;
            let mut homes: [&mut BTreeMap<_, _>; 3] = [&mut self.tensors, means, squares];
            let state = homes.each_mut().map(|home| home.remove(&name).unwrap_or_else(|| gradient.zeros_like()));
            for (home, tensor) in homes.into_iter().zip(<O as Ops<B>>::descend(state, gradient, adam)) {
                home.insert(name.clone(), tensor);
            }
        }
        // The first batches count in full, so that nothing is left of the moments that a network is born with.
        self.blend_moments(measured, MOMENTUM.max(1.0 / count));
        loss
    }

    fn measure(&mut self, batches: &[Vec<Input>]) {
        for (count, inputs) in (1u16..).zip(batches) {
            let mut layers = Layers::<B, O>::new(self.tensors.clone(), Mode::Measure, &self.device);
            self.blueprint.logits(&mut layers, inputs, &self.device);
            self.blend_moments(layers.measured, 1.0 / f32::from(count));
        }
    }

    fn weights(&self) -> Weights {
        from_device(self.tensors.clone())
    }

    fn optimiser(&self) -> [Weights; 2] {
        self.optimiser.clone().map(from_device)
    }

    fn restore_optimiser(&mut self, state: [Weights; 2]) {
        self.optimiser = state.map(|weights| to_device(weights, &self.device));
    }
}

impl Blueprint {
    /// The weights of an untrained network.
    pub fn first_weights(&self, seed: Seed) -> Weights {
        self.declare(Some(seed))
    }

    pub(crate) fn declare(&self, seed: Option<Seed>) -> Weights {
        let mut layers = Layers::<Flex, Fused>::new(Tensors::new(), Mode::Declare(seed), &FlexDevice);
        let input = match self.architecture {
            Architecture::Albert(_) => masked(&[0], false, Seed(0)),
            _ => Input { steps: Vec::new(), extras: vec![0.0; self.extras] },
        };
        self.loss(&mut layers, (&[input], vec![0.0; self.classes]), &FlexDevice);
        from_device(layers.tensors)
    }
}

/// Refuses a device that this machine or this build cannot use.
pub fn check_device(device: Device) -> Result<()> {
    match device {
        Device::Cpu => Ok(()),
        #[cfg(feature = "cuda")]
        Device::Cuda(number) => crate::cuda::find(number).map(drop),
        #[cfg(not(feature = "cuda"))]
        Device::Cuda(_) => Err(wiretell_core::Error::Usage(
            "--device cuda: this build has no GPU support. Build it with `--features cuda`, or use --device cpu".into(),
        )),
    }
}

/// Puts a network on a device.
pub fn engine(blueprint: Blueprint, weights: Weights, device: Device) -> Result<Box<dyn Engine>> {
    weights.check_against(&blueprint.declare(None))?;
    #[cfg(feature = "cuda")]
    if let Device::Cuda(number) = device {
        let device = crate::cuda::find(number)?;
        return Ok(Box::new(OnBackend::<burn_cuda::Cuda, crate::stock::Stock>::new(blueprint, weights, device)));
    }
    check_device(device)?;
    Ok(Box::new(OnBackend::<Flex, Fused>::new(blueprint, weights, FlexDevice)))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Architecture::{Cnn, Df, Gru, Lstm, Mlp, Robust, VarCnn};
    use crate::stock::Stock;

    /// The GPU's code, on the processor.
    #[test]
    fn every_architecture_learns_on_stock_ops_and_answers_alike_on_both() {
        let sizes = [(Df, 601, 1), (VarCnn { width: 5 }, 301, 2), (Robust, 77, 2), (Cnn, 9, 3), (Mlp, 3, 3)];
        for (architecture, steps, channels) in
            sizes.into_iter().chain([(Lstm { units: 3 }, 5, 3), (Gru { units: 3 }, 5, 3)])
        {
            let (blueprint, mut rng) =
                (Blueprint { architecture, steps, channels, extras: 2, classes: 3 }, Seed(0).rng());
            let mut numbers = |count: usize| (0..count).map(|_| rng.random_range(-1.0..1.0)).collect();
            let inputs =
                [steps, steps / 2, 1].map(|length| Input { steps: numbers(length * channels), extras: numbers(2) });
            let mut stock = OnBackend::<Flex, Stock>::new(blueprint, blueprint.first_weights(Seed(0)), FlexDevice);
            let targets = vec![1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
            let lesson =
                |number| Lesson { inputs: &inputs, targets: targets.clone(), number, rate: 1e-3, seed: Seed(1) };
            let losses = [0, 1, 2, 3, 4, 5].map(|number| stock.learn(lesson(number)));
            assert!(losses[5] < losses[0], "{architecture:?}: {losses:?}");
            let [expected, found] =
                [stock.logits(&inputs), engine(blueprint, stock.weights(), Device::Cpu).unwrap().logits(&inputs)];
            assert!(
                expected.iter().zip(&found).all(|(a, b)| (a - b).abs() < 1e-3),
                "{architecture:?}: {expected:?} {found:?}"
            );
        }
    }

    #[test]
    fn weights_of_another_shape_are_refused() {
        let blueprint = Blueprint { architecture: Mlp, steps: 3, channels: 2, extras: 0, classes: 3 };
        let refusal =
            engine(Blueprint { classes: 4, ..blueprint }, blueprint.first_weights(Seed(0)), Device::Cpu).err();
        assert_eq!(refusal.unwrap().to_string(), "the weights are damaged: output.bias does not fit the architecture");
    }
}
