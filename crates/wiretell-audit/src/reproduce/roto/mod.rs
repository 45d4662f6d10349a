//! The RoTO paper's tables and figures, and the comparisons at equal cost that it lacks.

mod fair;
mod published;
mod sweeps;
mod tables;

use wiretell_core::stats::mean;
use wiretell_core::{Graph, Intake, Result, Seed};
use wiretell_topology::attack::Attack;
use wiretell_topology::defense::Defense;
use wiretell_topology::{Comparison, Delays, Likeness, Map, Network, Routing};

use super::{Curves, Reproduction, Row};
use crate::Progress;
use crate::topology::{Defended, networks};

const DRAWS: usize = 30;
/// The draws that a neural attack gets at each point of a sweep.
const NEURAL_DRAWS: usize = 4;
const NOISE: f64 = 0.1;
const MISSED: f64 = 0.01;
const COLUMNS: &[&str] = &[
    "ted_similarity",
    "structural_similarity",
    "link_distance",
    "triplet_distance",
    "noise_0",
    "noise_0.05",
    "noise_0.1",
    "noise_0.15",
    "noise_0.2",
    "mean",
    "rnj",
    "mle",
    "neutomography",
    "deepnt",
    "learned",
    "min-probe",
    "concealment",
    "added_ms",
    "direct_distance",
    "direct_ms",
    "share",
];

/// One of the paper's two networks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PaperNetwork {
    /// TopoHub's Gabriel graph of 25 nodes and 40 links.
    Gabriel,
    /// SNDlib's Germany50.
    Germany,
}

impl PaperNetwork {
    /// Both.
    pub const BOTH: [Self; 2] = [Self::Gabriel, Self::Germany];

    /// Its name.
    pub fn name(self) -> &'static str {
        ["Gabriel 25", "Germany50"][self as usize]
    }

    /// A word that the name of its file is likely to hold.
    pub fn word(self) -> &'static str {
        ["gabriel", "germany"][self as usize]
    }

    /// Whether a graph has its counts of nodes and links.
    pub fn fits(self, graph: &Graph) -> bool {
        (graph.nodes.len(), graph.links.len()) == [(25, 40), (50, 88)][self as usize]
    }
}

/// Mean scores of some draws: the paper's three, and the triplet distance.
type Means = [f64; 4];

fn means(draws: &[Comparison]) -> Means {
    let of = |score: fn(Likeness) -> f64| {
        mean(&draws.iter().filter_map(|draw| draw.likeness.map(score)).collect::<Vec<_>>())
    };
    let triplets = mean(&draws.iter().map(|draw| draw.triplet_distance).collect::<Vec<_>>());
    [of(|tree| tree.ted_similarity), of(|tree| tree.structural_similarity), of(|tree| tree.link_distance), triplets]
}

/// One defense under some attacks.
#[derive(Clone)]
struct Run {
    scores: Vec<Means>,
    added_ms: f64,
    concealment: f64,
}

/// The draws of one network, and what has been found on them.
struct Bench<'a> {
    network: PaperNetwork,
    draws: Vec<Network>,
    seed: Seed,
    progress: &'a dyn Progress,
    rows: Vec<Row>,
    curves: Vec<Curves>,
}

impl Bench<'_> {
    fn title(&self, what: &str) -> String {
        format!("{}: {what}", self.network.name())
    }

    fn run_on(&self, draws: &[Network], defense: &str, attacks: &[&str], neural_draws: usize) -> Result<Run> {
        let defense = Defense::parse(defense)?;
        let defended = Defended::new(&draws.iter().collect::<Vec<_>>(), &defense, None, MISSED, self.seed);
        let scores = attacks.iter().map(|&attack| {
            let count = if ["neutomography", "deepnt"].contains(&attack) { neural_draws } else { DRAWS };
            Ok(means(&defended.attacked(&Attack::parse(attack)?, count)?.0))
        });
        let cost = defended.cost(0.0);
        Ok(Run {
            scores: scores.collect::<Result<_>>()?,
            added_ms: cost.delay_ms.mean,
            concealment: cost.concealment.value,
        })
    }

    fn run(&self, defense: &str, attacks: &[&str]) -> Result<Run> {
        self.run_on(&self.draws, defense, attacks, DRAWS)
    }

    fn step(&self, what: &str) {
        self.progress.step(&self.title(what));
    }
}

/// Runs the paper's protocol on those of its networks that are given.
pub fn roto(
    graphs: &[(PaperNetwork, &Graph)],
    intake: Intake,
    seed: Seed,
    progress: &dyn Progress,
) -> Result<Reproduction> {
    let (mut rows, mut curves) = (Vec::new(), Vec::new());
    progress.plan(graphs.len() * (tables::STEPS + sweeps::STEPS + fair::STEPS));
    for &(network, graph) in graphs {
        let routing = Routing::new(graph, Map::new(graph, Delays::PAPER)?, None, &[], NOISE)?;
        let mut bench = Bench { network, draws: networks(&routing, DRAWS, seed)?, seed, progress, rows, curves };
        let roto = bench.defenses()?;
        bench.ablations(&roto)?;
        bench.noise_sweep()?;
        bench.trade_off()?;
        bench.at_equal_delay(roto.added_ms)?;
        bench.at_equal_distortion()?;
        (rows, curves) = (bench.rows, bench.curves);
    }
    let notes = [
        &format!(
            "Means over {DRAWS} draws of the source, the links' delays (100 to 500 ms) and the noise. In the sweeps the neural attacks get the first {NEURAL_DRAWS}."
        ),
        "The published values do not come out, under these definitions or any other that was tried. The paper does not say how a mesh becomes a tree, how links are matched or how children are ordered. Here trees are logical ones, and a link is known by the receivers beneath it.",
        "By the paper's own formula a random tree has a structural similarity over 0.9, and its tables have neither that control nor an undefended one. The triplet distance is ours.",
        "The baselines are reconstructions, and the neural attacks adaptations. To meet a budget, a baseline's delays are scaled down alike, which is our scaling.",
        published::FIGURE_7,
    ];
    Ok(Reproduction { curves, ..Reproduction::new("roto", COLUMNS, rows, notes.map(String::from).into(), intake) })
}
