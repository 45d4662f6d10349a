//! Defenses: from a network to a plan. All of them only add delay.

mod anneal;
mod chameleonnet;
mod direct;
mod eigenobfu;
mod flat;
mod proto;
mod roto;
mod sketch;

use wiretell_core::spec::{self, Entry, Param};
use wiretell_core::stats::greatest;
use wiretell_core::{Result, Seconds, Seed};

use crate::{Network, Plan};

/// A way to choose a plan.
pub trait Method: Send + Sync {
    /// A plan whose mean added delay is, if the method can see to it, within `budget`.
    fn plan(&self, network: &Network, budget: Option<Seconds>, seed: Seed) -> Plan;
}

/// Every defense.
pub const DEFENSES: &[Entry<Box<dyn Method>>] = &[
    direct::ENTRY,
    flat::CROWD,
    roto::ENTRY,
    proto::PROTO,
    proto::ANTITOMO,
    proto::SECURENT,
    chameleonnet::ENTRY,
    eigenobfu::ENTRY,
    flat::FLOOR,
    flat::STAR,
];

/// Parameters that every defense takes.
pub const COMMON_PARAMS: &[Param] = &[
    Param::new(
        "budget",
        "auto",
        "the most added delay, as a mean over pairs; auto is one mean link for direct and floor, else none",
    ),
    Param::new("hold", "probes", "`all` holds all traffic, so that no probe escapes"),
    Param::new("pad", "no", "`yes` pads every receiver to one end-to-end delay"),
];

/// A method and its common parameters. The default is no defense.
#[derive(Default)]
pub struct Defense {
    method: Option<Box<dyn Method>>,
    budget: Option<Seconds>,
    holds_all: bool,
    pads: bool,
}

impl Defense {
    /// Makes the defense that a SPEC names, which may be `none`.
    pub fn parse(spec: &str) -> Result<Self> {
        if spec.trim().eq_ignore_ascii_case("none") {
            return Ok(Self::default());
        }
        let (entry, args) = spec::parse("topology defense", DEFENSES, COMMON_PARAMS, spec)?;
        Ok(Self {
            method: Some((entry.build)(&args)?),
            budget: args.unless_auto("budget", |key| args.duration(key, 0.0..=86_400.0))?,
            holds_all: args.choice("hold", &[("probes", false), ("all", true)])?,
            pads: args.choice("pad", &[("no", false), ("yes", true)])?,
        })
    }

    /// Whether it leaves the network as it is.
    pub fn is_none(&self) -> bool {
        self.method.is_none()
    }

    /// Its plan. One that costs more than the budget has all its delays scaled down alike.
    pub fn plan(&self, network: &Network, seed: Seed) -> Plan {
        wiretell_core::Interrupt::check();
        let Some(method) = &self.method else { return Plan::new(network.shared.clone()) };
        let mut plan = method.plan(network, self.budget, seed);
        plan.target = plan.target.zip(&network.shared, f64::max);
        let cost = plan.cost(network);
        if let Some(budget) = self.budget.filter(|&budget| cost > budget) {
            plan.target = plan.target.zip(&network.shared, |target, truth| truth + (target - truth) * budget / cost);
        }
        plan.holds_all |= self.holds_all;
        if self.pads && plan.padded_to.is_none() {
            plan.padded_to =
                Some(greatest(network.end_to_end()).max(greatest(&plan.target.delays) + network.scale.min_link));
        }
        plan
    }
}
