//! Plans that raise delays to one level. They erase what lies below it, where a fake tree only rearranges.

use wiretell_core::spec::{Entry, Param};
use wiretell_core::stats::{greatest, quantile};
use wiretell_core::{Seconds, Seed};

use super::Method;
use crate::{Network, Plan};

pub(super) const CROWD: Entry<Box<dyn Method>> = Entry {
    name: "crowd",
    summary: "one plan for a crowd of plausible networks; it holds all traffic, and pads end-to-end delays",
    source: "",
    params: &[
        Param::new("size", "200", "the plausible networks"),
        Param::new("cover", "100%", "the share of them that the plan serves; the others show that they are deeper"),
    ],
    build: |args| {
        Ok(Box::new(Crowd { size: args.count("size", 1..=100_000)?, cover: args.share("cover", 0.0..=1.0)? }))
    },
};

pub(super) const FLOOR: Entry<Box<dyn Method>> = Entry {
    name: "floor",
    summary: "raises every shared delay to the highest floor that the budget buys (a control)",
    source: "",
    params: &[],
    build: |_| Ok(Box::new(Floor)),
};

pub(super) const STAR: Entry<Box<dyn Method>> = Entry {
    name: "star",
    summary: "raises every shared delay to the greatest (a control)",
    source: "",
    params: &[],
    build: |_| Ok(Box::new(Star)),
};

/// How much the levels rise at a time for a network that is deeper than its crowd.
const STEP: f64 = 1.25;

struct Crowd {
    size: usize,
    cover: f64,
}

impl Method for Crowd {
    fn plan(&self, network: &Network, _: Option<Seconds>, _: Seed) -> Plan {
        // Every member must arrive at the same levels, so nothing of its own goes in: no seed, and no order of receivers.
        let (mut rng, gap, receivers) =
            (Seed(0).derive("crowd").rng(), network.scale.min_link, network.receivers.len());
        let reach = |heights: &[Seconds]| (greatest(&heights[receivers..]), greatest(&heights[..receivers]));
        let members = (0..self.size).map(|_| reach(&network.plausible_routes(&mut rng).1.tree(&network.receivers).1));
        let (mut shared, mut ends): (Vec<_>, Vec<_>) = members.unzip();
        let mut level = quantile(&mut shared, self.cover).max(gap);
        let (mut end, own) = (quantile(&mut ends, self.cover).max(level + gap), reach(&network.heights));
        while level < own.0 || end < own.1 {
            (level, end) = (level * STEP, end * STEP);
        }
        Plan { target: network.shared.map(|_| level), holds_all: true, padded_to: Some(end) }
    }
}

struct Floor;

impl Method for Floor {
    fn plan(&self, network: &Network, budget: Option<Seconds>, _: Seed) -> Plan {
        let mut delays = network.shared.delays.clone();
        delays.sort_unstable_by(f64::total_cmp);
        // Raising the lowest n pairs alike gives a level for each n, and the true one is the least of them.
        let mut sum = budget.unwrap_or(network.scale.mean_link) * delays.len() as f64;
        let levels = delays.iter().zip(1..).map(|(delay, count)| {
            sum += delay;
            sum / f64::from(count)
        });
        let level = levels.fold(greatest(&delays), f64::min);
        Plan::new(network.shared.map(|delay| delay.max(level)))
    }
}

struct Star;

impl Method for Star {
    fn plan(&self, network: &Network, _: Option<Seconds>, _: Seed) -> Plan {
        let level = greatest(&network.shared.delays);
        Plan::new(network.shared.map(|_| level))
    }
}
