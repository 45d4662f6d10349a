//! What a defender makes probes show.

use wiretell_core::stats::mean;
use wiretell_core::{Pairs, Seconds};

use crate::Network;

/// Delays to add, at the ingress, for each pair of receivers.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    /// The shared delays that probes will show. None is below the truth.
    pub target: Pairs,
    /// Whether all traffic is held and not just what looks like a probe, so that no probe escapes.
    pub holds_all: bool,
    /// The end-to-end delay that every receiver is padded to, if any.
    pub padded_to: Option<Seconds>,
}

impl Plan {
    /// A plan for probes alone.
    pub fn new(target: Pairs) -> Self {
        Self { target, holds_all: false, padded_to: None }
    }

    /// How long each pair's probes are held.
    pub fn added(&self, network: &Network) -> Pairs {
        self.target.zip(&network.shared, |target, shared| target - shared)
    }

    /// The mean of that.
    pub fn cost(&self, network: &Network) -> Seconds {
        mean(&self.added(network).delays)
    }

    /// Each receiver's end-to-end delay, as ordinary traffic shows it.
    pub fn end_to_end(&self, network: &Network) -> Vec<Seconds> {
        network.end_to_end().iter().map(|&own| self.padded_to.unwrap_or(own)).collect()
    }

    /// The mean delay added to ordinary traffic, when a share of it is taken for probes.
    pub fn ordinary_delay(&self, network: &Network, false_positives: f64) -> Seconds {
        let padding = mean(&self.end_to_end(network)) - mean(network.end_to_end());
        padding + self.cost(network) * if self.holds_all { 1.0 } else { false_positives }
    }
}
