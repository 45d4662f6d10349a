//! Scores, heights and plans of trees.

mod support;

use rand::RngExt;
use support::{networks, tree};
use wiretell_core::stats::mean;
use wiretell_core::{Pairs, Seed};
use wiretell_topology::attack::rnj;
use wiretell_topology::{Fit, Likeness, Tree, Triplets, cheapest_plan, edit_distance};

#[test]
fn a_worked_example_holds() {
    let (truth, fake) = (tree("((0,1),(2,3))"), tree("(((0,2),1),3)"));
    // The pairs are 01, 02, 12, 03, 13 and 23.
    let shared = Pairs { receivers: 4, delays: vec![300.0, 100.0, 100.0, 100.0, 100.0, 400.0] };
    let target = cheapest_plan(&fake, &shared, 100.0);
    assert_eq!(target.delays, [500.0, 600.0, 500.0, 400.0, 400.0, 400.0]);
    assert!((mean(&target.delays) - mean(&shared.delays) - 283.33).abs() < 0.01);
    assert_eq!([rnj(&shared, 100.0), rnj(&target, 100.0)], [truth.clone(), fake.clone()]);
    let likeness = Likeness::new(&truth, &fake);
    assert!((likeness.ted_similarity - 5.0 / 7.0).abs() < 1e-12);
    assert_eq!([likeness.structural_similarity, likeness.link_distance, likeness.clade_distance], [1.0, 0.5, 1.0]);
    assert_eq!(Triplets::new(&truth).distance(&fake), 0.75);
    // Receiver 3's parent has two links instead of three, of twelve in all.
    assert_eq!(likeness.parent_degree_similarity, 1.0 - 1.0 / 12.0 / 4.0);
}

#[test]
fn structural_similarity_counts_nodes_links_and_diameter() {
    let found = Likeness::new(&tree("((0,1),(2,3))"), &Tree::star(4)).structural_similarity;
    assert_eq!(found, 1.0 - (2.0 / 7.0 + 2.0 / 6.0 + 2.0 / 4.0) / 4.0);
}

#[test]
fn the_order_of_children_and_single_children_do_not_count() {
    assert_eq!(tree("((3,2),((1,0)))"), tree("((0,1),(2,3))"));
    let names = ["a", "b c", "it's", "x_y"].map(String::from);
    assert_eq!(tree("((3,2),(1,0))").newick(&names, None), "((a,'b c'),('it''s','x_y'));");
}

#[test]
fn edit_distances_are_those_of_the_python_packages_zss_and_apted() {
    let cases = [
        ("((2,0,3),1)", "((1,2,3),0)", 3),
        ("((2,(4,1)),(3,0))", "(2,(0,(3,1,4)))", 5),
        ("((3,1,4,5),0,2)", "((0,5,2),(1,(4,3)))", 6),
        ("((5,(0,1),(3,4,2)),6)", "((4,0),((5,1),((6,3),2)))", 9),
        ("((1,5,4),((7,3),(2,(6,0))))", "((2,4,(3,6,7,0),5),1)", 9),
        ("(8,((1,(3,7)),(6,(4,(2,0))),5))", "((5,((3,(1,7)),8,6)),((4,0),2))", 11),
        ("((8,((7,5,9,2),1)),(0,(4,3,6)))", "(3,(5,((1,(((7,2,8,0),4),6)),9)))", 16),
        ("(5,(((8,7),(9,0,2,3),1,10),6,4))", "(0,10,(2,((7,(9,(6,8))),3,(1,5))),4)", 15),
        ("(((2,(1,10,8)),9),(11,((6,7,3,(4,0)),5)))", "((4,11),(2,((5,(6,9),3),1,8),(10,0),7))", 19),
        ("(((7,8,9),4,(10,3,0,1)),((11,6,5,2),(13,12)))", "(((6,13),8,(10,12),5),((9,0,4,1),2,(7,11),3))", 13),
        (
            "((9,8),(((15,13),0,11,7),3),(((14,4),((1,12),(6,2),10)),5))",
            "(11,(9,13),(7,12,15),((4,5,10,8),1,14,(2,6,3,0)))",
            24,
        ),
        (
            "(((4,(13,1,14,5)),15),(((2,7),(6,12,16,10)),(((8,0),(9,(3,17))),11)))",
            "((((0,9,15),3),1),(8,((7,12,5),13,((6,16),10,((11,14),4,17,2)))))",
            25,
        ),
    ];
    for (a, b, distance) in cases {
        assert_eq!([edit_distance(&tree(a), &tree(b)), edit_distance(&tree(b), &tree(a))], [distance; 2], "{a} {b}");
    }
}

#[test]
fn triplet_distances_are_those_of_visiting_every_triple() {
    let states = |tree: &Tree| {
        let shared = tree.shared(&tree.depths().iter().map(|&depth| depth as f64).collect::<Vec<_>>());
        let triples = (0..tree.receivers()).flat_map(|c| Pairs::each(c).map(move |(a, b)| (a, b, c)));
        triples
            .map(|(a, b, c)| {
                [
                    shared.get(a, b) > shared.get(a, c),
                    shared.get(a, c) > shared.get(b, c),
                    shared.get(b, c) > shared.get(a, b),
                ]
            })
            .collect::<Vec<_>>()
    };
    let mut rng = Seed(0).rng();
    for truth in [networks(9, 8), networks(70, 8)].concat().iter().map(|network| &network.tree) {
        let (random, star) = (truth.random_like(&mut rng), Tree::star(truth.receivers()));
        assert_eq!(random.clades().len(), truth.clades().len());
        for (a, b) in [(truth, &random), (truth, &star), (&star, truth), (truth, truth)] {
            let wrong = states(a).iter().zip(states(b)).filter(|(a, b)| *a != b).count();
            assert_eq!(Triplets::new(a).distance(b), wrong as f64 / states(a).len() as f64);
        }
    }
}

#[test]
fn a_fit_pools_nodes_that_come_too_close() {
    // The pair shows 130 and its parent's two pairs 100. With a link of 60, they settle at 150 and 90.
    let fit = Fit::new(&tree("((0,1),2)"), &Pairs { receivers: 3, delays: vec![130.0, 100.0, 100.0] }, 60.0);
    assert_eq!((&fit.heights[3..], fit.error), (&[150.0, 90.0][..], 600.0));
}

#[test]
fn no_allowed_heights_fit_better() {
    let mut rng = Seed(1).rng();
    for network in networks(30, 20) {
        let tree = network.tree.random_like(&mut rng);
        let fit = Fit::new(&tree, &network.shared, 0.1);
        assert!(tree.clades().all(|node| fit.heights[node] - fit.heights[tree.parents()[node]] > 0.1 - 1e-12));
        // The problem is convex, so it is enough that no small step helps.
        for _ in 0..200 {
            let mut heights = fit.heights.clone();
            for node in tree.inner().rev() {
                let least = heights.get(tree.parents()[node]).map_or(f64::MIN, |above| above + 0.1);
                heights[node] = (heights[node] + rng.random_range(-1e-3..1e-3)).max(least);
            }
            let error: f64 = tree.shared(&heights).zip(&network.shared, |a, b| (a - b).powi(2)).delays.iter().sum();
            assert!(error >= fit.error - 1e-9);
        }
    }
}
