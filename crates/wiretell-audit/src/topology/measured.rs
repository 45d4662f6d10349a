//! Attacks on delays that were measured, where no one knows the truth.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use wiretell_core::stats::{greatest, least, mean};
use wiretell_core::units::show_duration;
use wiretell_core::{Error, Measured, Pairs, Result, Seconds, Seed};
use wiretell_topology::attack::{Attack, rnj};
use wiretell_topology::{Fit, Scale, Tree, Triplets};

use super::ms;
use crate::results::FORMAT;
use crate::{Named, percent};

/// The attacks that run unless others are named.
pub const USUAL_ATTACKS: [&str; 3] = ["mle", "rnj", "gibbs"];
/// The deviation of a normal variable once what is negative is cut off, as a share of its own.
const RECTIFIED: f64 = 0.584;
/// The shortest believable link, in deviations of the noise, as in the paper's setting.
const LINK_TO_NOISE: f64 = 10.0 / 3.0;

/// One attack's answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Always `none`.
    pub defense: String,
    /// The attack's SPEC.
    pub attack: String,
    /// Its tree, with inner links' lengths in milliseconds.
    pub newick: String,
    /// The tree's branching points.
    pub inner_nodes: usize,
    /// The root mean square of what the tree leaves unexplained.
    pub residual_ms: f64,
    /// The triplet distance from the first attack's tree.
    pub disagreement: f64,
    /// The tree, to draw.
    #[serde(skip)]
    pub tree: Option<Tree>,
}

/// The trees that some measurements show.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inferred {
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
    /// The receivers' names.
    pub receivers: Vec<String>,
    /// The deviation of the noise, estimated.
    pub noise_ms: f64,
    /// The shortest link that was believed.
    pub min_link_ms: f64,
    /// Each attack's answer.
    pub results: Vec<Answer>,
}

/// What the finest tree cannot explain is noise.
fn scale(shared: &Pairs, min_link: Option<Seconds>) -> Scale {
    let (finest, spread) = (rnj(shared, 0.0), greatest(&shared.delays) - least(&shared.delays));
    let free = (shared.delays.len() - finest.inner().len()).max(1);
    let noise = (Fit::new(&finest, shared, 0.0).error / free as f64).sqrt() / RECTIFIED;
    let min_link = min_link.unwrap_or((LINK_TO_NOISE * noise).max(spread * 1e-6).max(1e-12));
    let tree = rnj(shared, min_link);
    let heights = Fit::new(&tree, shared, 0.0).heights;
    let links: Vec<Seconds> = tree.clades().map(|clade| heights[clade] - heights[tree.parents()[clade]]).collect();
    Scale { mean_link: mean(&links).max(min_link), min_link, noise }
}

/// Runs attacks that believe what they measure.
pub fn infer(
    Measured { names, shared }: &Measured,
    attacks: &[Named<Attack>],
    min_link: Option<Seconds>,
    seed: Seed,
) -> Result<Inferred> {
    let scale = scale(shared, min_link);
    let tree_of = |Named { spec, value }: &Named<Attack>| match &**value {
        Attack::Unaware(attack) => Ok(attack.tree(shared, scale, seed)),
        Attack::Aware(_) => {
            Err(Error::Usage(format!("{spec} sends probes of its own, so it needs a network and not a matrix")))
        }
    };
    let trees = attacks.par_iter().map(tree_of).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    let first = Triplets::new(&trees[0]);
    let answer = |(attack, tree): (&Named<Attack>, Tree)| {
        let Fit { heights, error } = Fit::new(&tree, shared, 0.0);
        Answer {
            defense: "none".into(),
            attack: attack.spec.clone(),
            newick: tree.newick(names, Some(&heights)),
            inner_nodes: tree.inner().len(),
            residual_ms: ms((error / shared.delays.len() as f64).sqrt()),
            disagreement: first.distance(&tree),
            tree: Some(tree),
        }
    };
    let results: Vec<Answer> = attacks.iter().zip(trees).map(answer).collect();
    let disagreement = greatest(&results.iter().map(|answer| answer.disagreement).collect::<Vec<_>>());
    let others = if results.len() > 1 {
        format!("; the other attacks differ in at most {} of triplets", percent(disagreement))
    } else {
        String::new()
    };
    let verdict = vec![
        format!(
            "The noise is estimated at {}, and links under {} are not believed (--min-link). There is no truth to score against, and a defended network would show its fake tree just as clearly.",
            show_duration(scale.noise),
            show_duration(scale.min_link)
        ),
        format!(
            "Branching points that {} finds above the {} receivers: {}{others}.",
            results[0].attack,
            names.len(),
            results[0].inner_nodes
        ),
    ];
    Ok(Inferred {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        task: "topology".into(),
        command: String::new(),
        receivers: names.clone(),
        noise_ms: ms(scale.noise),
        min_link_ms: ms(scale.min_link),
        verdict,
        results,
    })
}
