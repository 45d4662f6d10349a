//! Evolution on a small part of the data, then successive halving on larger ones.

use std::collections::HashSet;

use rand::RngExt;
use rayon::prelude::*;
use wiretell_core::stats::greatest;
use wiretell_core::{Error, Result, Rng, Seed};
use wiretell_defense::NONE;

use super::design::{Design, Family};
use super::families::pacer;
use super::results::{Budget, Leakage, Point, Price, Tuning};
use super::{Bandwidth, Goal};
use crate::Progress;

pub(super) const RUNGS: usize = 3;
const TOP: usize = RUNGS - 1;
/// One design in so many goes up a rung.
const CULL: usize = 5;
/// Designs that are tried together, at any thread count.
const BROOD: usize = 4;
/// Prices taken to scale one design into the budget and to pace it, and the share of the budget that is near enough.
const PRICINGS: usize = 6;
const PACINGS: usize = 8;
const FILLED: f64 = 0.97;
/// The best designs are also scored at these shares of what the very best spends.
const THRIFT: [f64; 4] = [0.7, 0.5, 0.3, 0.15];
/// Leakages this close are equal, and the cheaper design wins.
const TIE: f64 = 0.005;
/// The least fall in leakage that counts as help.
pub(super) const HELPS: f64 = 0.02;
/// A published setting this far over the budget is still the one to compare with.
const ABOUT: f64 = 1.05;

/// Where designs are priced and attacked. `None` means that a design cannot run there.
pub(super) trait Arena: Sync {
    /// On all that may be searched if `is_exact`, and otherwise on a little of it.
    fn price(&self, spec: &str, is_exact: bool) -> Option<Price>;

    fn leakage(&self, spec: &str, rung: usize) -> Result<Leakage>;

    fn families(&self, budget: &Budget) -> Vec<Family>;

    fn facts(&self) -> Facts;
}

pub(super) struct Facts {
    pub attack: String,
    pub published: Vec<&'static str>,
    pub chance: f64,
    /// The independent groups behind an exact price, and behind a leakage at the top rung.
    pub groups: [usize; 2],
    /// Traffic has bytes to add, and its defenses chain.
    pub is_traffic: bool,
}

/// A design and its rank: its leakage, or the share of the budget that it takes where that is too much.
type Ranked<'a> = (Design<'a>, f64);

struct Search<'a> {
    arena: &'a dyn Arena,
    budget: Budget,
    /// The share of the budget that may be used, since other traffic may cost a little more.
    usable: f64,
    progress: &'a dyn Progress,
}

fn rank(designs: &mut [Ranked]) {
    designs.sort_by(|a, b| a.1.total_cmp(&b.1));
}

/// The best `count`, with no more than half of one kind while there are others.
fn survivors<'a>(ranked: &[Ranked<'a>], count: usize) -> Vec<Design<'a>> {
    let alike = |place: usize| ranked[..place].iter().filter(|other| other.0.kind() == ranked[place].0.kind()).count();
    let mut places: Vec<usize> = (0..ranked.len()).collect();
    places.sort_by_cached_key(|&place| alike(place) >= count.div_ceil(2));
    places.into_iter().take(count).map(|place| ranked[place].0.clone()).collect()
}

/// One of a ranked list, the earlier the likelier.
fn favourite<'a, 'b>(ranked: &'b [Design<'a>], rng: &mut Rng) -> Option<&'b Design<'a>> {
    ranked.get((rng.random::<f64>().powi(2) * ranked.len() as f64) as usize)
}

impl Search<'_> {
    /// Scales a design to spend `share` of the budget, or as near below it as can be found.
    fn scaled<'d>(&self, design: &Design<'d>, share: f64, is_exact: bool) -> Option<(Design<'d>, Price)> {
        let aim = (1.0 + FILLED) / 2.0;
        // The nearest tries under the limit and over it, as (step, log of the share of the limit).
        let [mut under, mut over]: [Option<(f64, f64)>; 2] = [None; 2];
        let (mut step, mut found, mut last) = (0.0, None, String::new());
        for tries in 1..=PRICINGS {
            let trial = design.scaled(step);
            if trial.spec() == std::mem::replace(&mut last, trial.spec()) && tries > 1 {
                break;
            }
            let Some(price) = self.arena.price(&last, is_exact) else { break };
            let spent = self.budget.spent(&price) / (share * self.usable);
            if spent <= 1.0 || under.is_none() {
                found = Some((trial, price));
            }
            if (FILLED..=1.0).contains(&spent) {
                break;
            }
            let gap = (spent / aim).ln().clamp(-8.0, 8.0);
            *(if spent <= 1.0 { &mut under } else { &mut over }) = Some((step, gap));
            step = match under.zip(over) {
                Some(((low, below), (high, above))) => low + (high - low) * (below / (below - above)).clamp(0.1, 0.9),
                // Cost mostly grows in proportion. Where it does not, the steps lengthen.
                None => step - (gap * (1.0 + (tries - 1) as f64 / 2.0)).max(-1.5),
            };
        }
        found
    }

    /// The design behind the slowest pace that the budget allows. A last stage can only lose information, whatever
    /// the attacker, and it costs no bytes.
    fn paced<'d>(&self, design: &Design<'d>, pacer: &'d Family) -> Option<Design<'d>> {
        let fits = |place: f64| {
            self.arena.price(&design.paced(pacer, place).spec(), true).is_some_and(|price| self.fits(&price))
        };
        let halve = |(low, high): (f64, f64), _| {
            if fits((low + high) / 2.0) { ((low + high) / 2.0, high) } else { (low, (low + high) / 2.0) }
        };
        Some((0..PACINGS).fold((0.0, 1.0), halve).0)
            .filter(|&place| place > 0.0)
            .map(|place| design.paced(pacer, place))
    }

    fn fits(&self, price: &Price) -> bool {
        self.budget.load(price) <= self.usable
    }

    /// Any design under the cap on exposure ranks before any over it.
    fn merit(&self, leak: &Leakage) -> f64 {
        let excess = self.budget.excess(leak);
        if excess > 0.0 { 1.0 + excess + leak.leakage / 10.0 } else { leak.leakage }
    }

    /// The designs that fit the budget, ranked at the lowest rung.
    fn evolve<'d>(&self, families: &'d [Family], chains: bool, trials: usize, seed: Seed) -> Result<Vec<Ranked<'d>>> {
        let (mut rng, mut seen) = (seed.rng(), HashSet::new());
        let (mut fitting, mut too_dear): (Vec<Ranked>, Vec<Ranked>) = (Vec::new(), Vec::new());
        for first in (0..trials).step_by(BROOD) {
            self.progress.step(&format!("trying design {} of {trials}", first + 1));
            let [parents, near_misses] = [&fitting, &too_dear].map(|ranked| survivors(ranked, 2 * BROOD));
            let propose = |trial: usize| {
                let family = &families[trial % families.len()];
                let stock = if trial.is_multiple_of(2 * BROOD) || parents.is_empty() { &near_misses } else { &parents };
                match favourite(stock, &mut rng).filter(|_| trial >= trials / 4) {
                    _ if trial < families.len() => Design::middling(family),
                    Some(parent) => parent.varied(if chains { families } else { &[] }, &mut rng),
                    None => Design::drawn(family, &mut rng),
                }
            };
            let brood: Vec<Design> = (first..trials.min(first + BROOD)).map(propose).collect();
            let priced: Vec<_> = brood.par_iter().filter_map(|design| self.scaled(design, 1.0, false)).collect();
            let (within, over): (Vec<_>, Vec<_>) = priced
                .into_iter()
                .filter(|(design, _)| seen.insert(design.spec()))
                .partition(|(_, price)| self.fits(price));
            too_dear.extend(over.into_iter().map(|(design, price)| (design, self.budget.load(&price))));
            fitting.extend(self.ranked(within.into_iter().map(|(design, _)| design).collect(), 0)?);
            [&mut fitting, &mut too_dear].into_iter().for_each(|designs| rank(designs));
        }
        Ok(fitting)
    }

    fn ranked<'d>(&self, designs: Vec<Design<'d>>, rung: usize) -> Result<Vec<Ranked<'d>>> {
        let attacked =
            |design: &Design<'d>| Ok((design.clone(), self.merit(&self.arena.leakage(&design.spec(), rung)?)));
        designs.par_iter().with_max_len(1).map(attacked).collect()
    }

    fn point(&self, spec: &str, price: Price, published: bool) -> Result<Point> {
        self.progress.step(&format!("validating {spec}"));
        let leak = self.arena.leakage(spec, TOP)?;
        Ok(Point { defense: spec.into(), price, leak, published, within_budget: self.fits(&price) })
    }

    /// The first `count` designs that truly fit `share` of the budget, scored in full.
    fn validate<'d>(
        &self,
        designs: &[Design<'d>],
        share: f64,
        count: usize,
        points: &mut Vec<Point>,
    ) -> Result<Vec<Ranked<'d>>> {
        let scaled = designs.iter().filter_map(|design| {
            let rough = if share < 1.0 { self.scaled(design, share, false)?.0 } else { design.clone() };
            self.scaled(&rough, share, true)
        });
        let mut ranked = Vec::new();
        for (design, price) in
            scaled.filter(|(_, price)| self.fits(price) && self.budget.spent(price) <= share).take(count)
        {
            if points.iter().all(|point| point.defense != design.spec()) {
                points.push(self.point(&design.spec(), price, false)?);
                ranked.extend(points.last().map(|point| (design, self.merit(&point.leak))));
            }
        }
        rank(&mut ranked);
        Ok(ranked)
    }
}

/// The goal's limits, with those of the dearest usable published setting for any that it leaves out.
fn budget(goal: &Goal, published: &[(&str, Price)], is_traffic: bool) -> Budget {
    let dearest = |cost: fn(&Price) -> f64| {
        let usable = published.iter().filter(|(_, price)| !price.unusable);
        greatest(&usable.map(|(_, price)| cost(price)).chain([0.0]).collect::<Vec<_>>())
    };
    let usual = is_traffic.then(|| Bandwidth::Share(dearest(|price| price.bandwidth)));
    Budget {
        max_bandwidth: goal.max_bandwidth.filter(|_| is_traffic).or(usual),
        max_delay_ms: goal.max_delay.map_or_else(|| dearest(|price| price.delay_p99_ms), |delay| delay * 1e3),
        max_exposure: goal.max_exposure,
    }
}

pub(super) fn search(arena: &dyn Arena, goal: &Goal, seed: Seed, progress: &dyn Progress) -> Result<Tuning> {
    let Facts { attack, published, chance, groups, is_traffic } = arena.facts();
    let (second, last) = (goal.trials.div_ceil(CULL), goal.trials.div_ceil(CULL * CULL).max(2));
    let broods = goal.trials.div_ceil(BROOD) + second.div_ceil(BROOD);
    progress.plan(3 + published.len() + broods + last + THRIFT.len());
    progress.step("pricing the published settings");
    let published: Vec<_> = published.into_iter().filter_map(|spec| Some((spec, arena.price(spec, true)?))).collect();
    let budget = budget(goal, &published, is_traffic);
    let usable = 1.0 - (groups[0] as f64).sqrt().recip().clamp(0.02, 0.1);
    let search = Search { arena, budget, usable, progress };

    let bare = arena.price(NONE, true).ok_or(Error::Input("the traffic cannot be priced".into()))?;
    let mut points = vec![search.point(NONE, bare, false)?];
    for (spec, price) in published {
        points.push(search.point(spec, price, true)?);
    }
    let (families, pacer) = (arena.families(&budget), pacer());
    let tried = search.evolve(&families, is_traffic, goal.trials, seed.derive("tune"))?;
    let mut better = Vec::new();
    for brood in survivors(&tried, second).chunks(BROOD) {
        progress.step("trying the better designs on more data");
        better.extend(search.ranked(brood.to_vec(), 1)?);
    }
    rank(&mut better);
    let in_order = [survivors(&better, last), survivors(&better, better.len())].concat();
    let mut seen = HashSet::new();
    let in_order: Vec<Design> = in_order.into_iter().filter(|design| seen.insert(design.spec())).collect();
    let mut best = search.validate(&in_order, 1.0, last, &mut points)?;
    let may_wait = families.iter().any(|family| family.name == pacer.name);
    let paced = best.first().filter(|_| may_wait).and_then(|best| search.paced(&best.0, &pacer));
    best.extend(search.validate(paced.as_slice(), 1.0, 1, &mut points)?);
    rank(&mut best);
    let best_price = best.first().and_then(|best| points.iter().find(|point| point.defense == best.0.spec()));
    let spent = best_price.map_or(0.0, |point| budget.spent(&point.price));
    for share in THRIFT.map(|share| share * spent).into_iter().filter(|&share| share > 0.0) {
        search.validate(&survivors(&best, best.len()), share, 1, &mut points)?;
    }
    points[1..].sort_by(|a, b| budget.spent(&a.price).total_cmp(&budget.spent(&b.price)));

    let merit = |point: &Point| search.merit(&point.leak);
    let by_merit = |a: &&Point, b: &&Point| merit(a).total_cmp(&merit(b));
    let affordable = || points[1..].iter().filter(|point| point.within_budget);
    let cheapest_under = |limit: f64| affordable().find(|point| merit(point) <= limit);
    let helps = |point: &&Point| {
        let error = (point.leak.leakage * (1.0 - point.leak.leakage) / groups[1] as f64).sqrt();
        points[0].leak.leakage - point.leak.leakage > HELPS.max(error)
    };
    let winner =
        affordable().min_by(by_merit).and_then(|best| cheapest_under(merit(best).max(chance) + TIE)).filter(helps);
    let paper = points.iter().filter(|point| point.published && budget.load(&point.price) <= ABOUT).min_by(by_merit);
    let is_cheaper = |point: &&Point| {
        [winner, paper]
            .iter()
            .all(|other| other.is_some_and(|other| budget.spent(&point.price) < budget.spent(&other.price)))
    };
    let thrifty = paper.filter(helps).and_then(|paper| cheapest_under(merit(paper))).filter(is_cheaper);
    let [defense, published, thrifty] = [winner, paper, thrifty].map(|point| Some(point?.defense.clone()));
    Ok(Tuning {
        defense: defense.unwrap_or(NONE.into()),
        published,
        thrifty,
        machines: None,
        exported: None,
        budget,
        trials: goal.trials,
        affordable: tried.len(),
        attack,
        chance,
        points,
    })
}

#[cfg(test)]
mod tests {
    use wiretell_core::Silent;

    use super::super::design::Values;
    use super::*;

    /// `x:n=N,k=K` costs N% and leaks least at K = 0.8, down to a floor.
    struct Bowl {
        floor: f64,
    }

    fn settings(spec: &str) -> [f64; 2] {
        [1, 3].map(|place| spec.split(['=', ',']).nth(place).map_or(0.0, |value| value.parse().unwrap()))
    }

    impl Arena for Bowl {
        fn price(&self, spec: &str, _: bool) -> Option<Price> {
            Some(Price { bandwidth: settings(spec)[0] / 100.0, ..Price::default() })
        }

        fn leakage(&self, spec: &str, _: usize) -> Result<Leakage> {
            let [n, k] = settings(spec);
            Ok(Leakage { leakage: (1.0 - n / 100.0 * (1.0 - (k - 0.8).abs())).max(self.floor), exposure: k })
        }

        fn families(&self, _: &Budget) -> Vec<Family> {
            let spend = Some(("n", Values::Number(0.1, 1000.0)));
            vec![Family { name: "x", spend, knobs: vec![("k", Values::Even(0.0, 1.0))], is_symmetric: false }]
        }

        fn facts(&self) -> Facts {
            let published = vec!["x:n=60,k=0.2"];
            Facts { attack: String::new(), published, chance: 0.1, groups: [10_000; 2], is_traffic: true }
        }
    }

    fn found(floor: f64, max_exposure: Option<f64>) -> Tuning {
        let goal = Goal { max_bandwidth: Some(Bandwidth::Share(0.6)), max_delay: None, max_exposure, trials: 60 };
        search(&Bowl { floor }, &goal, Seed(0), &Silent).unwrap()
    }

    #[test]
    fn it_fills_the_budget_at_the_best_setting_and_matches_the_paper_for_less() {
        let tuning = found(0.0, None);
        let [n, k] = settings(&tuning.defense);
        assert!((57.0..=60.0).contains(&n) && (k - 0.8).abs() < 0.03, "{}", tuning.defense);
        // The paper's setting takes 24 points off, and so does half the budget at the best one.
        assert!((28.0..=30.0).contains(&settings(&tuning.thrifty.unwrap())[0]));
    }

    #[test]
    fn it_spends_no_more_than_helps_and_keeps_the_cap() {
        assert!(settings(&found(0.9, None).defense)[0] < 20.0);
        assert_eq!(found(0.99, None).defense, NONE);
        assert!((0.2..=0.3).contains(&settings(&found(0.0, Some(0.3)).defense)[1]));
    }
}
