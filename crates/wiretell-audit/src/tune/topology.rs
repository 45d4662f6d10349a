//! The search on a network: other draws than the audit's, and the attackers who know the defense.

use wiretell_core::stats::{least, mean};
use wiretell_core::{Result, Seed};
use wiretell_topology::attack::Attack;
use wiretell_topology::defense::Defense;
use wiretell_topology::{Network, Routing};

use super::design::Family;
use super::families::{PUBLISHED_FOR_NETWORKS, for_networks};
use super::results::{Budget, Leakage, Price};
use super::search::{Arena, Facts, RUNGS, search};
use super::{Goal, verdict};
use crate::Progress;
use crate::topology::results::Results;
use crate::topology::{Audit, Defended, named, networks, random_trees};

const DRAWS: [usize; RUNGS] = [4, 8, 20];
/// The last is slow, and sits out the lowest rung.
const ATTACKS: [&str; 3] = ["rnj", "min-probe", "learned"];

struct Draws<'a> {
    networks: Vec<&'a Network>,
    missed: f64,
    seed: Seed,
}

impl Draws<'_> {
    fn defended<'a>(&'a self, defense: &'a Defense, rung: usize) -> Defended<'a> {
        Defended::new(&self.networks[..DRAWS[rung]], defense, None, self.missed, self.seed)
    }
}

impl Arena for Draws<'_> {
    fn price(&self, spec: &str, is_exact: bool) -> Option<Price> {
        let defense = Defense::parse(spec).ok()?;
        let defended = self.defended(&defense, if is_exact { RUNGS - 1 } else { 0 });
        // A probe waits for its hold and for its receiver's padding.
        let (holds, padding) = (defended.cost(0.0), defended.padding_ms());
        Some(Price { delay_p99_ms: holds.delay_ms.p99 + padding, ..Price::default() })
    }

    fn leakage(&self, spec: &str, rung: usize) -> Result<Leakage> {
        let defense = Defense::parse(spec)?;
        let defended = self.defended(&defense, rung);
        let distance = |attack: &&str| {
            let (draws, _) = defended.attacked(&Attack::parse(attack)?, DRAWS[rung])?;
            Ok(mean(&draws.iter().map(|draw| draw.triplet_distance).collect::<Vec<_>>()))
        };
        let distances = ATTACKS[..ATTACKS.len() - usize::from(rung == 0)].iter().map(distance);
        Ok(Leakage { leakage: 1.0 - least(&distances.collect::<Result<Vec<_>>>()?), exposure: 0.0 })
    }

    fn families(&self, budget: &Budget) -> Vec<Family> {
        for_networks(budget.max_delay_ms / 1e3)
    }

    fn facts(&self) -> Facts {
        let guesses = random_trees(&self.networks, self.seed);
        Facts {
            attack: ATTACKS.join(", "),
            published: PUBLISHED_FOR_NETWORKS.into(),
            chance: 1.0 - mean(&guesses.iter().map(|guess| guess.triplet_distance).collect::<Vec<_>>()),
            groups: [self.networks.len(), self.networks.iter().map(|network| network.shared.delays.len()).sum()],
            is_traffic: false,
        }
    }
}

/// Searches on draws of its own, then runs `audit` on the finalists in place of its defenses.
pub fn tune_topology(routing: &Routing, mut audit: Audit, goal: &Goal, progress: &dyn Progress) -> Result<Results> {
    audit.first_draw(routing)?;
    let seed = audit.seed.derive("rehearsal");
    let drawn = networks(routing, DRAWS[RUNGS - 1], seed)?;
    let tuning = search(&Draws { networks: drawn.iter().collect(), missed: audit.missed, seed }, goal, seed, progress)?;
    audit.defenses = named(&tuning.finalists(), &[], Defense::parse)?;
    audit.defenses.retain(|defense| !defense.value.is_none());
    let mut results = audit.run(routing, progress)?;
    let sentences = verdict::on_network(&tuning, &results);
    results.verdict.extend(sentences);
    Ok(Results { tuning: Some(tuning), ..results })
}
