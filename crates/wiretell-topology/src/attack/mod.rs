//! Attacks: from probes to a tree.

mod deepnt;
mod gibbs;
mod learned;
mod min_probe;
mod mle;
mod neutomography;
mod regression;
mod rnj;

use wiretell_core::spec::{self, Entry};
use wiretell_core::{Pairs, Result, Seed};

pub use self::rnj::rnj;
use crate::defense::Defense;
use crate::{Network, Probes, Scale, Tree};

/// What an attacker makes of a network.
#[derive(Debug, Clone, PartialEq)]
pub enum Inference {
    /// Its whole tree.
    Tree(Tree),
    /// For some triples of receivers, which one is left out of the closest pair, or 3 for none.
    Triplets(Vec<([usize; 3], usize)>),
}

/// An attacker who believes one probe of each pair.
pub trait Tomography: Send + Sync {
    /// The tree that `observed` shows.
    fn tree(&self, observed: &Pairs, scale: Scale, seed: Seed) -> Tree;
}

/// An attacker who is ready for one defense.
pub type Prepared<'a> = Box<dyn Fn(&Probes, Seed) -> Result<Inference> + Sync + 'a>;

/// An attacker who knows the defense.
pub trait Informed: Send + Sync {
    /// Gets ready, perhaps by running the defense on networks that `stranger` generates. `receivers` says how large they are.
    fn prepare(&self, defense: &Defense, stranger: &Stranger, receivers: usize, seed: Seed) -> Result<Prepared<'_>>;
}

/// Generates networks like the attacked one in size and delays, and in nothing else.
pub type Stranger<'a> = dyn Fn(Seed) -> Result<Network> + Sync + 'a;

/// Any attack.
pub enum Attack {
    /// One that knows of no defense.
    Unaware(Box<dyn Tomography>),
    /// One that does.
    Aware(Box<dyn Informed>),
}

/// Every attack.
pub const ATTACKS: &[Entry<Attack>] =
    &[rnj::ENTRY, mle::ENTRY, gibbs::ENTRY, neutomography::ENTRY, deepnt::ENTRY, min_probe::ENTRY, learned::ENTRY];

impl Attack {
    /// Makes the attack that a SPEC names.
    pub fn parse(spec: &str) -> Result<Self> {
        spec::build("topology attack", ATTACKS, spec)
    }

    /// Gets ready for `defense` on networks like `like`.
    pub fn prepare(&self, defense: &Defense, like: &Network, seed: Seed) -> Result<Prepared<'_>> {
        match self {
            Self::Unaware(attack) => {
                Ok(Box::new(|probes, seed| Ok(Inference::Tree(attack.tree(&probes.once, probes.scale(), seed)))))
            }
            Self::Aware(attack) => attack.prepare(defense, &|seed| like.stranger(seed), like.receivers.len(), seed),
        }
    }
}
