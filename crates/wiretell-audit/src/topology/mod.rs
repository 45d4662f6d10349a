//! The task `topology`: draw networks, plan, probe, infer, score.

mod defended;
pub mod delay_plan;
pub mod measured;
pub mod results;
mod verdict;

use std::sync::Arc;

use rayon::prelude::*;
use wiretell_core::stats::mean;
use wiretell_core::{Error, Pairs, Result, Seconds, Seed};
pub use wiretell_topology::Tree;
use wiretell_topology::attack::{Attack, Inference};
use wiretell_topology::defense::Defense;
use wiretell_topology::{Comparison, Network, Plan, Routing, leak, probes_to_expose};

pub(crate) use self::defended::Defended;
use self::results::{Control, Data, DefenseVerdict, Example, Outcome, Results, Scores};
use crate::cells::{Cell, once};
use crate::results::{Attacker, FORMAT};
use crate::{Named, Progress};

/// The attacks that run unless others are named.
pub const USUAL_ATTACKS: [&str; 4] = ["rnj", "mle", "min-probe", "learned"];
/// The defenses likewise: the cheap one, what it takes to close its gaps, and the one that leaks nothing.
pub const USUAL_DEFENSES: [&str; 3] = ["direct", "direct:hold=all,pad=yes", "crowd"];
/// An attack counts against a defense if its triplet distance with none is under this.
pub const RECOVERS_BELOW: f64 = 0.1;
/// The most delays of pairs and links, over all draws and the line-up. Each takes about 18 bytes.
const MOST_KEPT: usize = 600_000_000;

/// Milliseconds, to the nanosecond.
fn ms(time: Seconds) -> f64 {
    (time * 1e9).round() / 1e6
}

/// What SPECs name, each once; `usual` if there are none.
pub fn named<T>(specs: &[String], usual: &[&str], parse: fn(&str) -> Result<T>) -> Result<Vec<Named<T>>> {
    let mut specs: Vec<&str> =
        if specs.is_empty() { usual.to_vec() } else { specs.iter().map(String::as_str).collect() };
    let mut seen = std::collections::HashSet::new();
    specs.retain(|spec| seen.insert(spec.trim().to_lowercase()));
    specs.into_iter().map(|spec| Ok(Named { spec: spec.to_owned(), value: Arc::new(parse(spec)?) })).collect()
}

/// What to run on a network. No defense at all always runs too.
pub struct Audit {
    /// At least one attack.
    pub attacks: Vec<Named<Attack>>,
    /// The defenses.
    pub defenses: Vec<Named<Defense>>,
    /// How often the source, the delays and the noise are drawn, as far as they are not given.
    pub draws: usize,
    /// The share of probes that the defender fails to recognise.
    pub missed: f64,
    /// The share of ordinary traffic that it takes for probes.
    pub false_positives: f64,
    /// The networks in the line-up, the audited one included.
    pub line_up: usize,
    /// The source of all randomness.
    pub seed: Seed,
}

/// Draws some networks.
pub(crate) fn networks(routing: &Routing, draws: usize, seed: Seed) -> Result<Vec<Network>> {
    // Collected first, so that the error is the first draw's whichever thread is quickest.
    let drawn: Vec<_> = (0..draws).into_par_iter().map(|draw| routing.draw(seed.derive("network").nth(draw))).collect();
    drawn.into_iter().collect()
}

/// A tree that knows only how many clades the truth has.
pub(crate) fn random_trees(networks: &[&Network], seed: Seed) -> Vec<Comparison> {
    let guess = |(draw, network): (usize, &&Network)| {
        let tree = network.tree.random_like(&mut seed.derive("random tree").nth(draw).rng());
        Comparison::new(&network.tree, &Inference::Tree(tree))
    };
    networks.par_iter().enumerate().map(guess).collect()
}

/// One attack against one defense.
pub fn cell(defense: &str, attack: &str) -> Cell {
    Cell { defense: defense.into(), attack: attack.into(), view: "delays" }
}

fn receiver_names(routing: &Routing, network: &Network) -> Vec<String> {
    network.receivers.iter().map(|&node| routing.map.names[node].clone()).collect()
}

impl Audit {
    /// The usual settings, with the usual attacks and defenses where none are named.
    pub fn new(attacks: &[String], defenses: &[String], seed: Seed) -> Result<Self> {
        let (attacks, mut defenses) =
            (named(attacks, &USUAL_ATTACKS, Attack::parse)?, named(defenses, &USUAL_DEFENSES, Defense::parse)?);
        defenses.retain(|defense| !defense.value.is_none());
        Ok(Self { attacks, defenses, draws: 30, missed: 0.01, false_positives: 0.01, line_up: 64, seed })
    }

    /// The first network, unless it shows that the others would not fit in memory.
    pub(crate) fn first_draw(&self, routing: &Routing) -> Result<Network> {
        let network = networks(routing, 1, self.seed)?.remove(0);
        let each = network.shared.delays.len() + 2 * routing.map.links();
        if (self.draws + self.line_up) * each > MOST_KEPT {
            return Err(Error::Input(format!(
                "draws and line-up together are limited to {} for this network; ask for fewer --draws, a shorter --line-up or fewer --receivers",
                MOST_KEPT / each
            )));
        }
        Ok(network)
    }

    /// Scores every attack against every defense.
    pub fn run(&self, routing: &Routing, progress: &dyn Progress) -> Result<Results> {
        self.first_draw(routing)?;
        let networks = networks(routing, self.draws, self.seed)?;
        self.score(routing, &networks.iter().collect::<Vec<_>>(), None, progress)
    }

    /// Where there is a `fixed` plan, it stands for each defense's in every draw.
    fn score(
        &self,
        routing: &Routing,
        networks: &[&Network],
        fixed: Option<&Plan>,
        progress: &dyn Progress,
    ) -> Result<Results> {
        let none = Named { spec: "none".into(), value: Arc::default() };
        let (names, members) =
            (receiver_names(routing, networks[0]), networks[0].line_up(self.line_up, self.seed.derive("line-up")));
        let data = self.data(routing, networks, &names);
        let (mut results, mut defenses) = (Vec::<Outcome>::new(), Vec::new());
        progress.plan((self.defenses.len() + 1) * (self.attacks.len() + 1));
        for Named { spec, value: defense } in [&none].into_iter().chain(&self.defenses) {
            progress.step(&format!("planning {spec}"));
            let defended =
                Defended::new(networks, defense, fixed.filter(|_| !defense.is_none()), self.missed, self.seed);
            let (cost, first) = (defended.cost(self.false_positives), results.len());
            for (place, attack) in self.attacks.iter().enumerate() {
                progress.step(&format!("{} against {spec}", attack.spec));
                let (draws, tree) = once(progress, cell(spec, &attack.spec).last_step(), || {
                    defended.attacked(&attack.value, networks.len())
                })?;
                let scores = Scores::new(&draws);
                let undefended = results.get(place).map_or(&scores, |outcome| &outcome.scores).triplet_distance.value;
                results.push(Outcome {
                    defense: spec.clone(),
                    attack: attack.spec.clone(),
                    attacker: if matches!(*attack.value, Attack::Aware(_)) {
                        Attacker::Retrained
                    } else {
                        Attacker::Unaware
                    },
                    view: "delays".into(),
                    counts: undefended < RECOVERS_BELOW,
                    newick: tree.as_ref().map(|tree| tree.newick(&names, None)),
                    scores,
                    cost,
                    tree,
                    draws,
                });
            }
            let distance = |place: &usize| results[*place].scores.triplet_distance.value;
            let own = &results[first..];
            let holds_all = defended.holds_all();
            defenses.push(DefenseVerdict {
                defense: spec.clone(),
                strongest: (first..results.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(first),
                provisional: !own.iter().any(|outcome| outcome.counts && outcome.attacker == Attacker::Retrained),
                holds_all,
                probes_to_expose: probes_to_expose(data.pairs.round() as usize, self.missed)
                    .filter(|_| !holds_all && !defense.is_none()),
                expected_divergence: defended.divergence(),
                leak: leak(&members, defense, self.seed.derive("leak")).into(),
            });
        }
        let controls =
            vec![Control { name: "random-tree".into(), scores: Scores::new(&random_trees(networks, self.seed)) }];
        let (version, task) = (env!("CARGO_PKG_VERSION").into(), "topology".into());
        let results = Results {
            format: FORMAT,
            version,
            task,
            command: String::new(),
            verdict: Vec::new(),
            results,
            defenses,
            controls,
            data,
            tuning: None,
        };
        Ok(Results { verdict: verdict::verdict(&results), ..results })
    }

    fn data(&self, routing: &Routing, networks: &[&Network], names: &[String]) -> Data {
        let (map, first) = (&routing.map, networks[0]);
        let mean_of = |count: fn(usize) -> usize| {
            mean(&networks.iter().map(|network| count(network.receivers.len()) as f64).collect::<Vec<_>>())
        };
        let unreachable = map.names.len() - routing.reachable().len();
        let lost = (unreachable > 0).then(|| format!("Nodes that no route reaches, left out: {unreachable}."));
        Data {
            nodes: map.names.len(),
            links: map.links(),
            unreachable,
            receivers: mean_of(|receivers| receivers),
            pairs: mean_of(Pairs::count),
            draws: networks.len(),
            is_source_drawn: networks.iter().any(|network| network.source != first.source),
            delays: map.delays.clone(),
            mean_link_ms: ms(routing.scale.mean_link),
            min_link_ms: ms(routing.scale.min_link),
            noise_ms: ms(routing.scale.noise),
            missed: self.missed,
            false_positives: self.false_positives,
            generated: false,
            notes: map.notes.iter().cloned().chain(lost).collect(),
            example: Some(Example {
                source: map.names[first.source].clone(),
                newick: first.tree.newick(names, None),
                receivers: names.to_vec(),
                tree: Some(first.tree.clone()),
            }),
        }
    }
}
