//! A small network's weights, and how they learn.

use std::sync::Arc;

use rand::RngExt;
use wiretell_core::Seed;
use wiretell_core::vector::vectorised;

use super::Grid;
use crate::fused::buffer::Buffer;
use crate::fused::descend::step;
use crate::fused::linear::Linear;
use crate::ops::Adam;

type Weight = Arc<Vec<f32>>;

/// A network's weights.
pub struct Learner {
    /// Each weight, and the running means of its gradient and of that gradient's square.
    weights: Vec<(Weight, [Vec<f32>; 2])>,
    steps: f32,
    seed: Seed,
}

/// What a pass has taught.
pub struct Lesson {
    /// The weights that it was the first to ask for.
    born: Vec<Weight>,
    /// The loss's gradient at each weight that it depends on.
    gradients: Vec<Option<Buffer>>,
}

/// One run of a network.
pub struct Pass<'a> {
    learner: &'a Learner,
    born: Vec<Weight>,
    /// The turn on the tape of each weight so far.
    used: Vec<Option<u64>>,
    is_learning: bool,
}

impl Learner {
    /// One whose weights will be drawn from `seed`.
    pub fn new(seed: Seed) -> Self {
        Self { weights: Vec::new(), steps: 0.0, seed }
    }

    /// Starts a pass to learn from.
    pub fn learning(&self) -> Pass<'_> {
        Pass { learner: self, born: Vec::new(), used: Vec::new(), is_learning: true }
    }

    /// Starts a pass that only answers.
    pub fn answering(&self) -> Pass<'_> {
        Pass { is_learning: false, ..self.learning() }
    }

    /// Takes one step of Adam.
    pub fn descend(&mut self, Lesson { born, gradients }: Lesson, rate: f64) {
        self.weights.extend(born.into_iter().map(|weight| (weight.clone(), [(); 2].map(|()| vec![0.0; weight.len()]))));
        self.steps += 1.0;
        let adam = Adam::at_step(self.steps, rate as f32, 0.0);
        for ((weight, [means, squares]), gradient) in self.weights.iter_mut().zip(gradients) {
            let (weight, gradient) = (Arc::make_mut(weight), gradient.as_deref().unwrap_or_default());
            vectorised(
                #[inline(always)]
                || step([weight, means, squares], gradient, adam),
            );
        }
    }

    /// Adds `amount` to one number of one weight, as a check by finite differences needs.
    pub fn nudge(&mut self, weight: usize, place: usize, amount: f32) {
        Arc::make_mut(&mut self.weights[weight].0)[place] += amount;
    }
}

impl Lesson {
    /// The gradient at each weight.
    pub fn gradients(&self) -> Vec<Vec<f32>> {
        self.gradients.iter().map(|gradient| gradient.as_deref().unwrap_or_default().to_vec()).collect()
    }
}

impl Pass<'_> {
    /// The next weight, which starts uniform within `reach` of `centre`.
    pub fn weight(&mut self, [rows, columns]: [usize; 2], centre: f32, reach: f32) -> Grid {
        let place = self.used.len();
        let weight = self.learner.weights.get(place).map(|known| known.0.clone()).unwrap_or_else(|| {
            let mut rng = self.learner.seed.nth(place).rng();
            let weight =
                Weight::new((0..rows * columns).map(|_| centre + reach * rng.random_range(-1.0..1.0)).collect());
            self.born.push(weight.clone());
            weight
        });
        let grid = Grid::leaf(weight, columns, self.is_learning);
        self.used.push(grid.turn);
        grid
    }

    fn matrix_for(&mut self, input: &Grid, outputs: usize) -> (Linear, Grid) {
        let inputs = input.columns;
        (Linear { inputs, outputs }, self.weight([inputs, outputs], 0.0, (inputs as f32).sqrt().recip()))
    }

    /// A layer without a bias.
    pub fn linear(&mut self, input: &Grid, outputs: usize) -> Grid {
        let (kernel, matrix) = self.matrix_for(input, outputs);
        Grid::of(kernel, [input, &matrix], outputs)
    }

    /// A dense layer.
    pub fn dense(&mut self, input: &Grid, outputs: usize) -> Grid {
        let (kernel, matrix) = self.matrix_for(input, outputs);
        Grid::of(kernel, [input, &matrix, &self.weight([1, outputs], 0.0, 0.0)], outputs)
    }

    /// Ends a learning pass, given the loss's gradient at `output`.
    pub fn backward(self, output: Grid, gradient: Vec<f32>) -> Lesson {
        let mut found = output.backward(&gradient);
        Lesson { born: self.born, gradients: self.used.iter().map(|turn| found.remove(turn.as_ref()?)).collect() }
    }
}
