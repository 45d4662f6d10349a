//! From a generator's output to a plan and a loss, and the loss's gradient back. This is the paper's equation 37; its
//! equation 24 has the sign reversed.

use wiretell_core::stats::mean;
use wiretell_core::{Pairs, Seconds};

use crate::Network;
use crate::posterior::Adversary;

/// For each pair, the place of the weakest delay on its strongest path. Those delays are the least ones at or above
/// `raised` that a tree can show.
pub(super) fn bottlenecks(raised: &Pairs) -> Vec<u32> {
    let (delays, mut bottlenecks) = (&raised.delays, vec![0; raised.delays.len()]);
    // Prim's maximum spanning tree. Each receiver outside it is listed with its best link into it.
    let (mut inside, mut outside) = (vec![0], (1..raised.receivers).map(|own| (own, 0)).collect::<Vec<_>>());
    while !outside.is_empty() {
        let strength = |at: usize| raised.get(outside[at].0, outside[at].1);
        let (new, through) =
            outside.remove((1..outside.len()).fold(0, |a, b| if strength(b) > strength(a) { b } else { a }));
        let link = Pairs::place(new, through);
        for &other in &inside {
            let beyond = if other == through { link } else { bottlenecks[Pairs::place(through, other)] as usize };
            bottlenecks[Pairs::place(new, other)] = if delays[link] < delays[beyond] { link } else { beyond } as u32;
        }
        inside.push(new);
        outside
            .iter_mut()
            .filter(|(own, best)| raised.get(*own, new) > raised.get(*own, *best))
            .for_each(|link| link.1 = new);
    }
    bottlenecks
}

/// A generator's output as a plan.
pub(super) struct Raised<'a> {
    network: &'a Network,
    output: &'a [f64],
    bottlenecks: Vec<u32>,
    pub target: Pairs,
}

impl<'a> Raised<'a> {
    pub fn new(network: &'a Network, output: &'a [f64]) -> Self {
        let softplus = |z: f64| z.max(0.0) + (-z.abs()).exp().ln_1p();
        let delays =
            network.shared.delays.iter().zip(output).map(|(truth, &z)| truth + network.scale.mean_link * softplus(z));
        let raised = Pairs { delays: delays.collect(), ..network.shared };
        let bottlenecks = bottlenecks(&raised);
        let target = Pairs { delays: bottlenecks.iter().map(|&at| raised.delays[at as usize]).collect(), ..raised };
        Self { network, output, bottlenecks, target }
    }

    /// The loss under one draw of noise, and its gradient at the output. Cost counts after the projection, since one
    /// raised pair lifts a whole block.
    pub fn loss(&self, adversary: &Adversary, noise: &Pairs, betas: &[f64], lambda: f64) -> (f64, Vec<f64>) {
        let (link, count): (Seconds, _) = (self.network.scale.mean_link, self.output.len() as f64);
        let belief = adversary.believe(&self.target.zip(noise, |target, noise| target + noise), betas);
        let added = self.target.zip(&self.network.shared, |target, truth| (target - truth) / link);
        let mut gradient = vec![0.0; self.output.len()];
        for ((slope, added), &at) in adversary.slopes(&belief).iter().zip(&added.delays).zip(&self.bottlenecks) {
            gradient[at as usize] += 2.0 * lambda * added / count - slope * link;
        }
        gradient
            .iter_mut()
            .zip(self.output)
            .filter(|pair| *pair.0 != 0.0)
            .for_each(|(slope, z)| *slope /= 1.0 + (-z).exp());
        (lambda * mean(&added.map(|added| added * added).delays) - belief.divergence, gradient)
    }
}
