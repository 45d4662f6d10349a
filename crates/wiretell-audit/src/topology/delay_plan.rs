//! One defense's plan for one network, as an operator would deploy it.

use serde::{Deserialize, Serialize};
use wiretell_core::units::show_duration;
use wiretell_core::{Error, Pairs, Result, Seconds};
use wiretell_topology::attack::rnj;
use wiretell_topology::{Network, Plan, Routing, critical_clades};

use super::results::Results;
use super::{Audit, ms, receiver_names};
use crate::results::FORMAT;
use crate::{Progress, with_commas};

/// What the operator's equipment can do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Equipment {
    /// The timer's step. Unless given, the power of ten that is at most a hundredth of the shortest link.
    pub resolution: Option<Seconds>,
    /// The longest that a packet may be held.
    pub max_hold: Option<Seconds>,
}

/// The hold for probes to one pair of receivers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    /// One receiver.
    pub a: String,
    /// The other.
    pub b: String,
    /// The delay that they share.
    pub true_ms: f64,
    /// What probes will show.
    pub target_ms: f64,
    /// The hold, in whole steps of the timer.
    pub added_ms: f64,
}

/// The delay for all traffic to one receiver.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Padding {
    /// The receiver.
    pub receiver: String,
    /// Its end-to-end delay.
    pub true_ms: f64,
    /// What is added, in whole steps of the timer.
    pub added_ms: f64,
}

/// One of the nodes that serve the most receivers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Clade {
    /// The receivers beneath it.
    pub receivers: Vec<String>,
    /// Whether the fake tree has a node over just those.
    pub visible: bool,
}

/// A plan. It holds the true network, and never its seed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DelayPlan {
    /// The format of this object.
    pub format: u32,
    /// The release that made it.
    pub version: String,
    /// The defense's SPEC.
    pub method: String,
    /// The SHA-256 of the network's file.
    pub input_sha256: String,
    /// The node at which probes enter, and are held.
    pub source: String,
    /// The receivers.
    pub receivers: Vec<String>,
    /// The unit of every delay.
    pub units: String,
    /// The timer's step.
    pub resolution_ms: f64,
    /// The traffic that is held: `probes` or `all`.
    pub applies_to: String,
    /// The packet that is held.
    pub hold: String,
    /// The true tree, in Newick's notation.
    pub true_tree: String,
    /// The tree that the rounded plan shows.
    pub fake_tree: String,
    /// The nodes that matter most.
    pub critical_clades: Vec<Clade>,
    /// What the operator should know.
    pub warnings: Vec<String>,
    /// The rounded plan's cost, assumptions and scores, beside the controls.
    pub audit: Results,
    /// Empty unless the defense pads end-to-end delays.
    pub padding: Vec<Padding>,
    /// Every pair.
    pub pairs: Vec<Pair>,
}

fn warnings(routing: &Routing, network: &Network, plan: &Plan, equipment: Equipment) -> Vec<String> {
    let (ends, added) = (plan.end_to_end(network), plan.added(network));
    let too_late =
        Pairs::each(ends.len()).filter(|&(a, b)| plan.target.get(a, b) > ends[a].min(ends[b]) + 1e-12).count();
    let too_long = equipment.max_hold.map_or(0, |cap| added.delays.iter().filter(|&&hold| hold > cap + 1e-12).count());
    let of_all = |count: usize| format!("{} of {} pairs", with_commas(count), with_commas(added.delays.len()));
    let found = [
        (routing.source.is_none(), "The source was drawn at random; name the real ingress with --source.".to_owned()),
        (routing.map.is_drawn(), "The links' delays were drawn at random, so this plan fits no real network.".into()),
        (
            too_late > 0,
            format!(
                "{} would seem to share more delay than a receiver's whole path has, which gives the defense away; pad=yes prevents it.",
                of_all(too_late)
            ),
        ),
        (
            too_long > 0,
            format!(
                "{} are held for longer than {}.",
                of_all(too_long),
                show_duration(equipment.max_hold.unwrap_or(0.0))
            ),
        ),
    ];
    found.into_iter().filter(|found| found.0).map(|found| found.1).collect()
}

impl Audit {
    /// Plans with the audit's one defense, and scores that plan under fresh noise in each draw.
    pub fn delay_plan(
        &self,
        routing: &Routing,
        equipment: Equipment,
        input_sha256: &str,
        progress: &dyn Progress,
    ) -> Result<DelayPlan> {
        let [defense] = &self.defenses[..] else {
            return Err(Error::Usage("a plan needs one defense other than `none`".into()));
        };
        let (network, gap) = (self.first_draw(routing)?, routing.scale.min_link);
        let exact = defense.value.plan(&network, self.seed.derive("plan"));
        let step = equipment.resolution.unwrap_or(10f64.powf((gap / 100.0).log10().floor()).max(1e-9));
        // The allowance keeps a rounding error from costing a whole step.
        let rounded = |hold: Seconds| (hold / step - 1e-6).ceil().max(0.0) * step;
        let plan = Plan {
            target: exact.target.zip(&network.shared, |target, truth| truth + rounded(target - truth)),
            ..exact
        };
        let (names, fake) = (receiver_names(routing, &network), rnj(&plan.target, gap));
        let mut warnings = warnings(routing, &network, &plan, equipment);
        if fake != rnj(&exact.target, gap) {
            warnings.push(format!(
                "Rounding to {} changes the fake tree. The scores are those of the rounded plan.",
                show_duration(step)
            ));
        }
        let mut audit = self.score(routing, &vec![&network; self.draws], Some(&plan), progress)?;
        // The audit is printed, and the trees are secret.
        audit.data.example = None;
        audit.results.iter_mut().for_each(|outcome| (outcome.newick, outcome.tree) = (None, None));
        let mut order = Vec::from_iter(0..names.len());
        order.sort_by_key(|&receiver| network.receivers[receiver]);
        let pair = |(a, b): (usize, usize)| {
            let (truth, target) = (network.shared.get(a, b), plan.target.get(a, b));
            Pair {
                a: names[a].clone(),
                b: names[b].clone(),
                true_ms: ms(truth),
                target_ms: ms(target),
                added_ms: ms(target - truth),
            }
        };
        let padding = |&receiver: &usize| {
            let own = network.end_to_end()[receiver];
            Some(Padding {
                receiver: names[receiver].clone(),
                true_ms: ms(own),
                added_ms: ms(rounded(plan.padded_to? - own)),
            })
        };
        let clade = |node: usize| Clade {
            receivers: network.tree.beneath(node).iter().map(|&receiver| names[receiver].clone()).collect(),
            visible: network.tree.twin(node, &fake).is_some(),
        };
        Ok(DelayPlan {
            format: FORMAT,
            version: audit.version.clone(),
            method: defense.spec.clone(),
            input_sha256: input_sha256.into(),
            source: routing.map.names[network.source].clone(),
            receivers: order.iter().map(|&receiver| names[receiver].clone()).collect(),
            units: "ms".into(),
            resolution_ms: ms(step),
            applies_to: if plan.holds_all { "all" } else { "probes" }.into(),
            hold: "the second small packet of a sandwich probe, at the source, where both destinations are visible"
                .into(),
            true_tree: network.tree.newick(&names, Some(&network.heights)),
            fake_tree: fake.newick(&names, Some(&wiretell_topology::Fit::new(&fake, &plan.target, 0.0).heights)),
            critical_clades: critical_clades(&network.tree).into_iter().map(clade).collect(),
            padding: order.iter().filter_map(padding).collect(),
            pairs: (0..order.len())
                .flat_map(|a| (a + 1..order.len()).map(move |b| (a, b)))
                .map(|(a, b)| pair((order[a], order[b])))
                .collect(),
            warnings,
            audit,
        })
    }
}
