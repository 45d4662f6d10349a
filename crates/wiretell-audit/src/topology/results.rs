//! What a topology audit finds. This is the shape of `results.json`.

use serde::{Deserialize, Serialize};
use wiretell_topology::{Comparison, Likeness, Tree};

use crate::interval::{mean_share, share};
use crate::results::{Attacker, Estimate};

/// Means over the draws. An attack that gives triplets and no tree has only the first.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// The share of triples of receivers that the attacker gets wrong.
    pub triplet_distance: Estimate,
    /// The paper's tree edit similarity.
    pub ted_similarity: Option<Estimate>,
    /// Its structural similarity.
    pub structural_similarity: Option<Estimate>,
    /// The same, by the degrees of the receivers' parents.
    pub parent_degree_similarity: Option<Estimate>,
    /// Its link distance.
    pub link_distance: Option<Estimate>,
    /// The Jaccard distance of the sets of clades.
    pub clade_distance: Option<Estimate>,
    /// The share of draws with the very tree.
    pub exact_recovery: Option<Estimate>,
}

impl Scores {
    pub(crate) fn new(draws: &[Comparison]) -> Self {
        let trees: Vec<Likeness> = draws.iter().filter_map(|draw| draw.likeness).collect();
        let of = |score: fn(&Likeness) -> f64| {
            (!trees.is_empty()).then(|| mean_share(&trees.iter().map(score).collect::<Vec<_>>()))
        };
        Self {
            triplet_distance: mean_share(&draws.iter().map(|draw| draw.triplet_distance).collect::<Vec<_>>()),
            ted_similarity: of(|tree| tree.ted_similarity),
            structural_similarity: of(|tree| tree.structural_similarity),
            parent_degree_similarity: of(|tree| tree.parent_degree_similarity),
            link_distance: of(|tree| tree.link_distance),
            clade_distance: of(|tree| tree.clade_distance),
            exact_recovery: share(trees.iter().map(|tree| tree.is_exact).enumerate()),
        }
    }

    /// Each score with its name.
    pub fn named(&self) -> [(&'static str, Option<Estimate>); 7] {
        [
            ("triplet_distance", Some(self.triplet_distance)),
            ("ted_similarity", self.ted_similarity),
            ("structural_similarity", self.structural_similarity),
            ("parent_degree_similarity", self.parent_degree_similarity),
            ("link_distance", self.link_distance),
            ("clade_distance", self.clade_distance),
            ("exact_recovery", self.exact_recovery),
        ]
    }
}

/// How long a pair's probes are held. The first three are means over the draws.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Delay {
    /// The mean over pairs.
    pub mean: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The 99th.
    pub p99: f64,
    /// The longest in any draw.
    pub max: f64,
}

/// What a defense costs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// Added bytes, of which there are none.
    pub bandwidth: f64,
    /// The holds.
    pub delay_ms: Delay,
    /// Their mean, with its interval.
    pub added_delay_ms: Estimate,
    /// 1 / (1 + the mean hold in mean links).
    pub concealment: Estimate,
    /// The mean delay added to ordinary traffic.
    pub ordinary_delay_ms: f64,
    /// How far off the operator's own tomography would be, as a share of the true shared delays.
    pub trusted_error: f64,
}

/// One attack against one defense.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The defense's SPEC.
    pub defense: String,
    /// The attack's SPEC.
    pub attack: String,
    /// Retrained, if it knows the defense.
    pub attacker: Attacker,
    /// What it sees, which is always `delays`.
    pub view: String,
    /// Whether it recovers undefended trees. If not, its failure says nothing of a defense.
    pub counts: bool,
    /// How it did.
    #[serde(flatten)]
    pub scores: Scores,
    /// The defense's cost.
    pub cost: Cost,
    /// Its tree in the first draw.
    pub newick: Option<String>,
    /// The same, to draw.
    #[serde(skip)]
    pub tree: Option<Tree>,
    /// How it did in each draw.
    #[serde(skip)]
    pub draws: Vec<Comparison>,
}

/// What a defense leaks on a line-up: the first draw's network among look-alikes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Leak {
    /// The equally likely networks.
    pub line_up: usize,
    /// The estimated mutual information.
    pub bits: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// Fano's bound on naming the network.
    pub fano_bound: f64,
    /// How often the best possible attacker names it.
    pub bayes_success: f64,
    /// The networks that have the audited one's plan, itself included.
    pub hidden_among: usize,
}

impl From<wiretell_topology::Leak> for Leak {
    fn from(
        wiretell_topology::Leak { members, bits, standard_error, fano_bound, bayes_success, hidden_among }: wiretell_topology::Leak,
    ) -> Self {
        Self { line_up: members, bits, standard_error, fano_bound, bayes_success, hidden_among }
    }
}

/// One defense against all the attacks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DefenseVerdict {
    /// Its SPEC.
    pub defense: String,
    /// The place among the results of the attack with the least triplet distance.
    pub strongest: usize,
    /// Whether it faced no attacker who knows it and counts.
    pub provisional: bool,
    /// Whether it holds all traffic, so that no probe escapes.
    pub holds_all: bool,
    /// The probes for each pair after which, 19 times in 20, one has escaped for every pair.
    pub probes_to_expose: Option<u64>,
    /// The paper's objective: the Gibbs attacker's expected triplet distance.
    pub expected_divergence: Estimate,
    /// What it leaks on the line-up.
    pub leak: Leak,
}

/// A guess that measures nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Control {
    /// What it is.
    pub name: String,
    /// How it did.
    #[serde(flatten)]
    pub scores: Scores,
}

/// The first draw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// Its source's name.
    pub source: String,
    /// Its receivers' names.
    pub receivers: Vec<String>,
    /// Its true tree.
    pub newick: String,
    /// The same, to draw.
    #[serde(skip)]
    pub tree: Option<Tree>,
}

/// The network, and what was assumed of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Data {
    /// Its nodes.
    pub nodes: usize,
    /// Its links, without self-loops and parallel ones.
    pub links: usize,
    /// The nodes that no route reaches.
    pub unreachable: usize,
    /// The mean count of receivers.
    pub receivers: f64,
    /// That of their pairs.
    pub pairs: f64,
    /// The draws.
    pub draws: usize,
    /// Whether they differ in their source.
    pub is_source_drawn: bool,
    /// Where links got their delays, in words.
    pub delays: String,
    /// The mean delay of a link.
    pub mean_link_ms: f64,
    /// The shortest link that attackers believe and that fake trees have.
    pub min_link_ms: f64,
    /// The deviation of a probe's noise.
    pub noise_ms: f64,
    /// The share of probes that escape the defender.
    pub missed: f64,
    /// The share of ordinary traffic that is taken for probes.
    pub false_positives: f64,
    /// Whether the network was generated.
    pub generated: bool,
    /// What was left out.
    pub notes: Vec<String>,
    /// The first draw, unless it is secret.
    pub example: Option<Example>,
}

/// A whole audit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The format of this object.
    pub format: u32,
    /// The release that made it.
    pub version: String,
    /// Always `topology`.
    pub task: String,
    /// The command that ran it.
    pub command: String,
    /// The findings in words, the summary last.
    pub verdict: Vec<String>,
    /// Every attack against every defense, no defense first.
    pub results: Vec<Outcome>,
    /// Each defense, none first.
    pub defenses: Vec<DefenseVerdict>,
    /// The random tree.
    pub controls: Vec<Control>,
    /// The network.
    pub data: Data,
    /// The search that chose the defenses, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuning: Option<crate::tune::results::Tuning>,
}

impl Results {
    /// The attacks against one defense.
    pub fn against<'a>(&'a self, defense: &'a DefenseVerdict) -> impl Iterator<Item = &'a Outcome> {
        self.results.iter().filter(|outcome| outcome.defense == defense.defense)
    }

    /// The strongest of those that `is_meant` accepts.
    pub fn strongest<'a>(
        &'a self,
        defense: &'a DefenseVerdict,
        is_meant: impl Fn(&Outcome) -> bool,
    ) -> Option<&'a Outcome> {
        let distance = |outcome: &Outcome| outcome.scores.triplet_distance.value;
        self.against(defense).filter(|outcome| is_meant(outcome)).min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }
}
