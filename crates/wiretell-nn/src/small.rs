//! Small networks on the processor, for callers that bring their own wiring, loss and loop.
//!
//! A [`Pass`] makes each weight when it is first asked for, so a network is just a function that asks in a fixed order.

use std::sync::Arc;

use burn_autodiff::Autodiff;
use burn_flex::{Flex, FlexDevice};
use burn_tensor::Tensor;
use rand::RngExt;
use wiretell_core::Seed;

use crate::fused::{Fused, rectify, sparse};
use crate::ops::{Adam, Dropout, Ops, tensor, values};
use crate::shape::Lengths;

/// Groups of rows, such as each node's neighbours.
pub struct Groups {
    entries: Arc<[([u32; 2], f32)]>,
    count: usize,
}

impl Groups {
    /// `count` groups, from pairs of a group and a row in it.
    pub fn new(count: usize, members: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut sizes = vec![0f32; count];
        members.clone().for_each(|(group, _)| sizes[group] += 1.0);
        Self {
            entries: members.map(|(group, row)| ([group as u32, row as u32], sizes[group].recip())).collect(),
            count,
        }
    }
}

/// Rows of numbers that remember how they were computed.
#[derive(Clone)]
pub struct Grid(Tensor<Autodiff<Flex>, 2>);

impl Grid {
    /// Fixed numbers, row after row.
    pub fn new(values: Vec<f32>, columns: usize) -> Self {
        let shape = [values.len() / columns, columns];
        Self(tensor(values, shape, &FlexDevice))
    }

    /// Its numbers, row after row.
    pub fn values(&self) -> Vec<f32> {
        values(self.0.clone().inner())
    }

    /// A row for every `each` of `rows`: the sum of those rows.
    pub fn gather(&self, rows: Vec<u32>, each: usize) -> Self {
        Self(Fused::gather(self.0.clone(), rows, each))
    }

    /// A row for each of some groups of rows: their mean.
    pub fn means(&self, groups: &Groups) -> Self {
        Self(sparse(groups.entries.clone(), groups.count, self.0.clone()))
    }

    /// Each number times `factor`.
    pub fn scaled(self, factor: f32) -> Self {
        Self(self.0 * factor)
    }

    /// Each column less its mean.
    pub fn centred(self) -> Self {
        Self(self.0.clone() - self.0.mean_dim(0))
    }

    /// Zero in place of what is negative.
    pub fn relu(self) -> Self {
        Self(rectify(self.0, None))
    }

    /// As [`Self::relu`], and then a share of the numbers is dropped.
    pub fn relu_dropping(self, share: f32, seed: Seed) -> Self {
        Self(rectify(self.0, Some(Dropout { share, seed })))
    }

    /// Each run of `each` rows attends to its own run of `memory`, whose runs have these lengths.
    pub fn attend(&self, each: usize, memory: &Self, lengths: &[usize]) -> Self {
        let runs = Lengths { each: lengths.into(), capacity: lengths.iter().copied().max().unwrap_or(1) };
        Self(Fused::attend(self.0.clone(), memory.0.clone(), 1, &Lengths::full(lengths.len(), each), &runs))
    }
}

impl std::ops::Add for Grid {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl std::ops::Mul for Grid {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
}

/// A network's weights.
pub struct Learner {
    /// Each weight, and the running means of its gradient and of that gradient's square.
    weights: Vec<[Tensor<Flex, 2>; 3]>,
    steps: f32,
    seed: Seed,
}

impl Learner {
    /// One whose weights will be drawn from `seed`.
    pub fn new(seed: Seed) -> Self {
        Self { weights: Vec::new(), steps: 0.0, seed }
    }

    /// Starts a pass to learn from.
    pub fn learning(&self) -> Pass<'_> {
        Pass { learner: self, used: Vec::new(), is_learning: true }
    }

    /// Starts a pass that only answers.
    pub fn answering(&self) -> Pass<'_> {
        Pass { is_learning: false, ..self.learning() }
    }

    /// Takes one step of Adam.
    pub fn descend(&mut self, Lesson { born, gradients }: Lesson, rate: f64) {
        self.weights.extend(born.into_iter().map(|weight| [weight.clone(), weight.zeros_like(), weight.zeros_like()]));
        self.steps += 1.0;
        let adam = Adam::at_step(self.steps, rate as f32, 0.0);
        let step = |(state, gradient)| match gradient {
            Some(gradient) => Fused::descend(state, gradient, adam),
            None => state,
        };
        let gradients = gradients.into_iter().chain(std::iter::repeat(None));
        self.weights = std::mem::take(&mut self.weights).into_iter().zip(gradients).map(step).collect();
    }

    /// Adds `amount` to one number of one weight, as a check by finite differences needs.
    pub fn nudge(&mut self, weight: usize, place: usize, amount: f32) {
        let own = &mut self.weights[weight][0];
        let mut numbers = values(own.clone());
        numbers[place] += amount;
        *own = tensor(numbers, own.dims(), &FlexDevice);
    }
}

/// What a pass has taught.
pub struct Lesson {
    /// The weights that it was the first to ask for.
    born: Vec<Tensor<Flex, 2>>,
    /// The loss's gradient at each weight that it depends on.
    gradients: Vec<Option<Tensor<Flex, 2>>>,
}

impl Lesson {
    /// The gradient at each weight.
    pub fn gradients(&self) -> Vec<Vec<f32>> {
        self.gradients.iter().map(|gradient| gradient.clone().map(values).unwrap_or_default()).collect()
    }
}

/// One run of a network.
pub struct Pass<'a> {
    learner: &'a Learner,
    used: Vec<Grid>,
    is_learning: bool,
}

impl Pass<'_> {
    /// The next weight, which starts uniform within `reach` of `centre`.
    pub fn weight(&mut self, shape: [usize; 2], centre: f32, reach: f32) -> Grid {
        let place = self.used.len();
        let weight = self.learner.weights.get(place).map(|state| state[0].clone()).unwrap_or_else(|| {
            let mut rng = self.learner.seed.nth(place).rng();
            let numbers = (0..shape[0] * shape[1]).map(|_| centre + reach * rng.random_range(-1.0..1.0));
            tensor(numbers.collect(), shape, &FlexDevice)
        });
        self.used.push(Grid(Tensor::from_inner(weight).set_require_grad(self.is_learning)));
        self.used[place].clone()
    }

    fn matrix_for(&mut self, input: &Grid, outputs: usize) -> Grid {
        let inputs = input.0.dims()[1];
        self.weight([inputs, outputs], 0.0, (inputs as f32).sqrt().recip())
    }

    /// A layer without a bias.
    pub fn linear(&mut self, input: &Grid, outputs: usize) -> Grid {
        Grid(Fused::linear(input.0.clone(), self.matrix_for(input, outputs).0))
    }

    /// A dense layer.
    pub fn dense(&mut self, input: &Grid, outputs: usize) -> Grid {
        let (matrix, bias) = (self.matrix_for(input, outputs), self.weight([1, outputs], 0.0, 0.0));
        Grid(Fused::affine(input.0.clone(), matrix.0, bias.0))
    }

    /// Ends a learning pass, given the loss's gradient at `output`.
    pub fn backward(self, output: Grid, gradient: Vec<f32>) -> Lesson {
        let columns = output.0.dims()[1];
        let mut found = (output * Grid::new(gradient, columns)).0.sum().backward();
        let born = self.used.iter().skip(self.learner.weights.len()).map(|weight| weight.0.clone().inner()).collect();
        Lesson { born, gradients: self.used.iter().map(|weight| weight.0.grad_remove(&mut found)).collect() }
    }
}
