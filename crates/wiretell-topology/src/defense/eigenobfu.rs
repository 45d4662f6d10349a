//! Inspired by EigenObfu's name and aim alone: RoTO does not describe it.

use rand::seq::IndexedRandom;
use wiretell_core::spec::{Entry, Param};
use wiretell_core::stats::deviation;
use wiretell_core::{Seconds, Seed};

use super::Method;
use crate::network::Routes;
use crate::{Network, Plan, cheapest_plan};

pub(super) const ENTRY: Entry<Box<dyn Method>> = Entry {
    name: "eigenobfu",
    summary: "shows the routes of a map with virtual links that even out eigenvector centrality (EigenObfu-inspired)",
    source: "",
    params: &[Param::new("links", "20%", "virtual links, as a share of the real ones")],
    build: |args| Ok(Box::new(EigenObfu { links: args.share("links", 0.0..=2.0)? })),
};

/// Links that are tried for each one that is added.
const CANDIDATES: usize = 12;
/// Rounds of power iteration from nothing, and from the last answer.
const ROUNDS: [usize; 2] = [200, 20];
/// Each virtual link costs passes over the whole map.
const MOST_LINKS: usize = 1000;

struct EigenObfu {
    links: f64,
}

/// Power iteration. Each node also keeps its own value, so that a graph with two sides settles too.
fn centrality(links: &[[usize; 2]], mut values: Vec<f64>, rounds: usize) -> Vec<f64> {
    for _ in 0..rounds {
        let mut next = values.clone();
        links.iter().for_each(|&[a, b]| (next[a], next[b]) = (next[a] + values[b], next[b] + values[a]));
        let length = next.iter().map(|value| value * value).sum::<f64>().sqrt();
        values.iter_mut().zip(next).for_each(|(value, next)| *value = next / length);
    }
    values
}

impl Method for EigenObfu {
    fn plan(&self, network: &Network, _: Option<Seconds>, seed: Seed) -> Plan {
        let (map, mut nodes, mut rng) = (&network.routing.map, network.routing.reachable(), seed.rng());
        let (mut links, mut delays) = (map.links.clone(), network.delays.clone());
        let start = map.parts.iter().map(|&part| f64::from(part == map.parts[network.source])).collect();
        let mut values = centrality(&links, start, ROUNDS[0]);
        for _ in 0..((self.links * links.len() as f64).round() as usize).min(MOST_LINKS) {
            nodes.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
            let lowly = &nodes[..nodes.len().div_ceil(2)];
            let tried = (0..CANDIDATES).filter_map(|_| {
                let [a, b] = lowly.sample_array(&mut rng)?;
                let link = Some([a.min(b), a.max(b)]).filter(|link| !links.contains(link))?;
                let values = centrality(&[&links[..], &[link]].concat(), values.clone(), ROUNDS[1]);
                Some((deviation(&values), link, values))
            });
            if let Some((_, link, evened)) = tried.min_by(|a, b| a.0.total_cmp(&b.0)) {
                links.push(link);
                delays.push([network.scale.mean_link; 2]);
                values = evened;
            }
        }
        let (fake, _) = Routes::new(map.names.len(), &links, &delays, network.source).tree(&network.receivers);
        Plan::new(cheapest_plan(&fake, &network.shared, network.scale.min_link))
    }
}
