//! The paper's attacker: a Gibbs posterior over candidate trees (its equations 30 to 34).

use wiretell_core::{Pairs, Rng, Seed};

use crate::attack::rnj;
use crate::{Fit, Network, Scale, Tree, Triplets};

/// The confidences among which the worst case is sought: eight from 0.1 to 2.
pub(crate) fn betas() -> Vec<f64> {
    (0..8).map(|nth| 0.1 + 1.9 * f64::from(nth) / 7.0).collect()
}

/// The star, and some trees with so many neighbours of each. None comes twice.
pub(crate) fn candidates(centres: &[(&Tree, usize)], rng: &mut Rng) -> Vec<Tree> {
    let mut trees = vec![Tree::star(centres[0].0.receivers())];
    for &(centre, neighbours) in centres {
        for tree in std::iter::once(centre.clone()).chain((0..neighbours).map(|_| centre.neighbour(rng))) {
            if !trees.contains(&tree) {
                trees.push(tree);
            }
        }
    }
    trees
}

/// Each candidate's best heights. Links have a least length, or a tree with more nodes would always fit as well.
pub(crate) fn fits(trees: &[Tree], observed: &Pairs, scale: Scale) -> Vec<Fit> {
    trees.iter().map(|tree| Fit::new(tree, observed, scale.min_link)).collect()
}

/// Each candidate's probability. Residuals count in mean links: in milliseconds one candidate would take it all.
pub(crate) fn posterior(fits: &[Fit], beta: f64, scale: Scale) -> Vec<f64> {
    let least = fits.iter().map(|fit| fit.error).fold(f64::INFINITY, f64::min);
    let weights: Vec<f64> =
        fits.iter().map(|fit| (beta * (least - fit.error) / scale.mean_link.powi(2)).exp()).collect();
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}

/// The attacker that a defender simulates, who has the truth among the candidates.
pub(crate) struct Adversary {
    trees: Vec<Tree>,
    /// Each one's triplet distance from the truth.
    distances: Vec<f64>,
    scale: Scale,
}

/// The adversary's belief at the confidence that suits the defender least.
pub(crate) struct Belief {
    /// The expected triplet distance.
    pub divergence: f64,
    beta: f64,
    shares: Vec<f64>,
    fits: Vec<Fit>,
}

impl Adversary {
    /// Fifty candidates at most: the truth, the tree that `target` shows, neighbours of both, and the star.
    pub fn new(network: &Network, triplets: &Triplets, target: &Pairs, rng: &mut Rng) -> Self {
        let trees = candidates(&[(&network.tree, 12), (&rnj(target, network.scale.min_link), 35)], rng);
        Self { distances: trees.iter().map(|tree| triplets.distance(tree)).collect(), trees, scale: network.scale }
    }

    pub fn believe(&self, observed: &Pairs, betas: &[f64]) -> Belief {
        let mut belief = Belief {
            divergence: f64::INFINITY,
            beta: 0.0,
            shares: Vec::new(),
            fits: fits(&self.trees, observed, self.scale),
        };
        for &beta in betas {
            let shares = posterior(&belief.fits, beta, self.scale);
            let divergence = shares.iter().zip(&self.distances).map(|(share, distance)| share * distance).sum();
            if divergence < belief.divergence {
                (belief.divergence, belief.beta, belief.shares) = (divergence, beta, shares);
            }
        }
        belief
    }

    /// The divergence's slope at each observed delay. The fitted heights minimise the error, so their own change adds nothing.
    pub fn slopes(&self, belief: &Belief) -> Vec<f64> {
        let mut slopes = vec![0.0; Pairs::count(self.trees[0].receivers())];
        for (((tree, distance), share), fit) in
            self.trees.iter().zip(&self.distances).zip(&belief.shares).zip(&belief.fits)
        {
            // These weights sum to zero, so the observation drops out of the residuals.
            let weight = 2.0 * belief.beta * share * (distance - belief.divergence) / self.scale.mean_link.powi(2);
            for (slope, &node) in slopes.iter_mut().zip(tree.meetings()) {
                *slope += weight * fit.heights[usize::from(node)];
            }
        }
        slopes
    }
}

/// The paper's expected structural divergence, as a triplet distance, for one observation of `target`.
pub fn expected_divergence(network: &Network, target: &Pairs, observed: &Pairs, seed: Seed) -> f64 {
    Adversary::new(network, &Triplets::new(&network.tree), target, &mut seed.rng())
        .believe(observed, &betas())
        .divergence
}
