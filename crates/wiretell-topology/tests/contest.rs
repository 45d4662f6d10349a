//! What every attack and every defense must do, and what the attackers who know a defense achieve.

#![allow(clippy::unwrap_used)]

mod support;

use rayon::prelude::*;
use support::{graph, networks};
use wiretell_core::stats::mean;
use wiretell_core::{Pairs, Seed};
use wiretell_topology::attack::{ATTACKS, Attack, Inference};
use wiretell_topology::defense::{DEFENSES, Defense};
use wiretell_topology::{Comparison, Delays, Map, Network, Probes, Routing, leak, probes_to_expose};

/// The mean triplet distance, and the mean added delay.
fn contest(networks: &[Network], defense: &str, attack: &str, missed: f64) -> (f64, f64) {
    let (defense, attack) = (Defense::parse(defense).unwrap(), Attack::parse(attack).unwrap());
    let infer = attack.prepare(&defense, &networks[0], Seed(1)).unwrap();
    let draw = |(draw, network): (usize, &Network)| {
        let plan = defense.plan(network, Seed(2).nth(draw));
        let inference =
            infer(&Probes::new(network, &defense, &plan, missed, Seed(3).nth(draw)), Seed(4).nth(draw)).unwrap();
        (Comparison::new(&network.tree, &inference).triplet_distance, plan.cost(network))
    };
    let (distances, costs): (Vec<_>, Vec<_>) = networks.par_iter().enumerate().map(draw).unzip();
    (mean(&distances), mean(&costs))
}

#[test]
fn every_attack_recovers_undefended_trees_and_nothing_behind_a_crowd() {
    let networks = networks(25, 8);
    for attack in ATTACKS.iter().map(|entry| entry.name) {
        let [bare, hidden] = ["none", "crowd"].map(|defense| contest(&networks, defense, attack, 0.01).0);
        assert!(bare < 0.05 && hidden > 0.55, "{attack}: {bare} and {hidden}");
    }
}

#[test]
fn every_defense_only_adds_keeps_its_budget_and_repeats() {
    let star = graph("ab:1 ac:1 ad:1");
    let least = Routing::new(&star, Map::new(&star, Delays::Auto).unwrap(), Some("a"), &[], 0.0).unwrap().draw(Seed(0));
    for network in networks(25, 2).iter().chain([&least.unwrap()]) {
        for (name, budget) in
            DEFENSES.iter().flat_map(|entry| [None, Some(0.05), Some(0.0)].map(|budget| (entry.name, budget)))
        {
            let defense =
                Defense::parse(&budget.map_or(name.into(), |budget| format!("{name}:budget={budget}s"))).unwrap();
            let plan = defense.plan(network, Seed(1));
            assert!(plan.added(network).delays.iter().all(|added| (0.0..100.0).contains(added)), "{name}");
            assert!(
                plan.cost(network) <= budget.unwrap_or(100.0) + 1e-12 && plan == defense.plan(network, Seed(1)),
                "{name}"
            );
            // Unless it was blended with the truth, a plan is one that some tree has.
            let triples =
                (0..network.receivers.len()).flat_map(|c| Pairs::each(c).map(move |(a, b)| [(a, b), (a, c), (b, c)]));
            for triple in triples.filter(|_| budget.is_none() && name != "securent") {
                let mut delays = triple.map(|(a, b)| plan.target.get(a, b));
                delays.sort_by(f64::total_cmp);
                assert_eq!(delays[0], delays[1], "{name}");
            }
        }
    }
}

#[test]
fn optimised_plans_distort_more_than_a_scaled_random_one() {
    let networks = networks(25, 10);
    let (roto, cost) = contest(&networks, "roto", "rnj", 0.0);
    let [direct, proto] =
        ["direct", "proto"].map(|name| contest(&networks, &format!("{name}:budget={cost}s"), "rnj", 0.0).0);
    assert!(roto > 0.15 && direct > roto && roto > proto, "{roto} {direct} {proto}");
    assert!(contest(&networks, "direct:budget=400ms", "rnj", 0.0).0 > 0.6);
}

#[test]
fn the_least_of_many_probes_undoes_a_plan_unless_none_escapes() {
    let networks = networks(30, 10);
    let distance = |defense, attack, missed| contest(&networks, defense, attack, missed).0;
    assert!(
        distance("proto", "min-probe", 0.01) < 0.02
            && distance("proto", "min-probe:reduce=low,probes=3000", 0.02) < 0.05
    );
    let held = [
        ("proto:hold=all", "min-probe", 0.01),
        ("proto", "min-probe", 0.0),
        ("proto", "min-probe:reduce=mean,probes=200", 0.01),
    ];
    assert!(held.into_iter().all(|(defense, attack, missed)| distance(defense, attack, missed) > 0.6));
    // Plans that are drawn anew give the truth away between them.
    let [one, many] =
        ["min-probe", "min-probe:plans=20"].map(|attack| distance("direct:budget=100ms,steps=2000", attack, 0.0));
    assert!(many < one / 2.0, "{one} {many}");
}

#[test]
fn the_learner_gains_from_end_to_end_delays() {
    let networks = networks(30, 20);
    let [believing, knowing, blind] =
        ["rnj", "learned", "learned:end-to-end=no"].map(|attack| contest(&networks, "proto", attack, 0.0).0);
    assert!(knowing < believing - 0.1 && knowing < blind - 0.05, "{believing} {knowing} {blind}");
}

#[test]
fn the_likelihood_mends_a_wrong_start() {
    // With too long a shortest link, `rnj` and so the chain's start lack true nodes, which only births can bring back.
    let (network, none) = (&networks(20, 1)[0], Defense::default());
    let coarse = network.with_scale(wiretell_topology::Scale { min_link: 0.7, noise: 0.003, ..network.scale });
    let plan = none.plan(&coarse, Seed(0));
    let clades = |spec: &str| match Attack::parse(spec).unwrap().prepare(&none, &coarse, Seed(0)).unwrap()(
        &Probes::new(&coarse, &none, &plan, 0.0, Seed(1)),
        Seed(2),
    ) {
        Ok(Inference::Tree(tree)) => {
            network.tree.clades().filter(|&clade| network.tree.twin(clade, &tree).is_some()).count()
        }
        _ => 0,
    };
    assert!(clades("mle") > clades("mle:steps=0") && clades("mle:steps=0") == clades("rnj"));
}

#[test]
fn the_probes_that_expose_every_pair_are_counted() {
    // ln(1 - 0.95^(1/190)) / ln(0.99) is 817.6, and for one pair ln(0.05) / ln(0.5) is 4.3.
    assert_eq!(
        [(190, 0.01), (1, 0.5), (9, 1.0), (9, 0.0)].map(|(pairs, missed)| probes_to_expose(pairs, missed)),
        [Some(818), Some(5), Some(1), None]
    );
}

#[test]
fn a_line_up_leaks_the_entropy_of_its_plans() {
    let members = networks(25, 1)[0].line_up(16, Seed(1));
    let [all, none, some] =
        ["direct", "crowd", "crowd:cover=50%"].map(|spec| leak(&members, &Defense::parse(spec).unwrap(), Seed(2)));
    assert_eq!((all.bits, all.fano_bound, all.bayes_success, all.hidden_among), (4.0, 1.0, 1.0, 1));
    assert_eq!((none.bits, none.fano_bound, none.bayes_success, none.hidden_among), (0.0, 0.25, 1.0 / 16.0, 16));
    let plans: Vec<_> =
        members.iter().map(|member| Defense::parse("crowd:cover=50%").unwrap().plan(member, Seed(0))).collect();
    let surprise = |plan| (16.0 / plans.iter().filter(|other| *other == plan).count() as f64).log2();
    let entropy = mean(&plans.iter().map(surprise).collect::<Vec<_>>());
    assert!(entropy > 0.5 && (some.bits - entropy).abs() < 4.0 * some.standard_error + 1e-9, "{entropy} {some:?}");
}
