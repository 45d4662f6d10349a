//! How many bits a plan leaks about which of some declared networks it belongs to.
//!
//! Every member is defended under one seed, which the attacker is taken to know. A secret seed can only leak less.

use rand::RngExt;
use rayon::prelude::*;
use wiretell_core::stats::{deviation, greatest, mean};
use wiretell_core::{Rng, Seconds, Seed};

use crate::Network;
use crate::defense::Defense;
use crate::probes::noise;

const DRAWS: usize = 2000;
/// Look-alikes that are tried for each place. Three or four receivers allow only a few trees.
const TRIES: usize = 20;
/// A timer's tick, as a share of the noise. It turns the density of a late probe into a probability.
const TICK: f64 = 1e-6;
/// A member whose log-likelihood trails by this much is out.
const HOPELESS: f64 = 60.0;

/// What one probe of each pair tells of a line-up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Leak {
    /// The equally likely networks.
    pub members: usize,
    /// The estimated mutual information.
    pub bits: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// Fano's bound on naming the network.
    pub fano_bound: f64,
    /// How often the best possible attacker names it.
    pub bayes_success: f64,
    /// The members, itself included, that have the audited network's plan.
    pub hidden_among: usize,
}

impl Network {
    /// This network and look-alikes, all with different trees: `size` in all, if there are so many.
    pub fn line_up(&self, size: usize, seed: Seed) -> Vec<Self> {
        let (mut members, mut rng) = (vec![self.clone()], seed.rng());
        for _ in 0..size * TRIES {
            if members.len() == size {
                break;
            }
            let other = self.look_alike(&mut rng);
            if members.iter().all(|member| member.tree != other.tree) {
                members.push(other);
            }
        }
        members
    }
}

fn log_likelihood(residual: Seconds, deviation: Seconds) -> f64 {
    match residual {
        0.0 => 0.5f64.ln(),
        0.0.. if deviation > 0.0 => (TICK / std::f64::consts::TAU.sqrt()).ln() - (residual / deviation).powi(2) / 2.0,
        _ => f64::NEG_INFINITY,
    }
}

/// Probes the plan `own` until no rival is left. Gives each plan's likelihood, relative to that one's.
fn likelihoods(plans: &[(Vec<Seconds>, usize)], own: usize, deviation: Seconds, rng: &mut Rng) -> Vec<f64> {
    let mut rivals: Vec<(usize, f64)> = (0..plans.len()).filter(|&plan| plan != own).map(|plan| (plan, 0.0)).collect();
    for (place, &delay) in plans[own].0.iter().enumerate() {
        if rivals.is_empty() {
            break;
        }
        let late = noise(deviation, rng);
        rivals.retain_mut(|(plan, lead)| {
            *lead += log_likelihood(delay - plans[*plan].0[place] + late, deviation) - log_likelihood(late, deviation);
            *lead > -HOPELESS
        });
    }
    let mut relative = vec![0.0; plans.len()];
    rivals.into_iter().chain([(own, 0.0)]).for_each(|(plan, lead)| relative[plan] = lead.min(HOPELESS).exp());
    relative
}

/// Estimates the leak on a line-up whose first member is the audited network.
pub fn leak(members: &[Network], defense: &Defense, seed: Seed) -> Leak {
    let readings = |member: &Network| {
        let plan = defense.plan(member, seed.derive("plan"));
        plan.padded_to.into_iter().chain(plan.target.delays).collect::<Vec<_>>()
    };
    // Each distinct plan with its count of members, and each member's plan.
    let (mut plans, mut plan_of): (Vec<(Vec<Seconds>, usize)>, Vec<usize>) = Default::default();
    for readings in members.par_iter().map(readings).collect::<Vec<_>>() {
        let place = plans.iter().position(|plan| plan.0 == readings).unwrap_or(plans.len());
        plans.extend((place == plans.len()).then_some((readings, 0)));
        plans[place].1 += 1;
        plan_of.push(place);
    }
    let count = members.len() as f64;
    let draw = |nth: usize| {
        let mut rng = seed.nth(nth).rng();
        let relative =
            likelihoods(&plans, plan_of[rng.random_range(0..members.len())], members[0].scale.noise, &mut rng);
        let sum: f64 = relative.iter().zip(&plans).map(|(likelihood, plan)| likelihood * plan.1 as f64).sum();
        ((count / sum).log2(), greatest(&relative) / sum)
    };
    let (bits, successes): (Vec<f64>, Vec<f64>) = (0..DRAWS).into_par_iter().map(draw).unzip();
    Leak {
        members: members.len(),
        bits: mean(&bits).clamp(0.0, count.log2()),
        standard_error: deviation(&bits) / (DRAWS as f64).sqrt(),
        fano_bound: ((mean(&bits) + 1.0) / count.log2()).min(1.0),
        bayes_success: mean(&successes),
        hidden_among: plans[0].1,
    }
}
