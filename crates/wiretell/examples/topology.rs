//! Times the parts of a topology audit on one thread, for `bench/topology.py`. Prints JSON with each part's median seconds,
//! and the inputs and answers that its peers need.
//!
//! Usage: topology GRAPH

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use wiretell_core::Seed;
use wiretell_core::stats::quantile;
use wiretell_io::read::{Topology, read_topology};
use wiretell_topology::attack::{Attack, rnj};
use wiretell_topology::defense::Defense;
use wiretell_topology::{Delays, Map, Probes, Routing, Triplets, edit_distance};

fn median_seconds<T>(work: impl Fn() -> T) -> f64 {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || began.elapsed().as_secs_f64() < 0.5 {
        let start = Instant::now();
        black_box(work());
        times.push(start.elapsed().as_secs_f64());
    }
    quantile(&mut times, 0.5)
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let path = std::env::args().nth(1).ok_or("usage: topology GRAPH")?;
    let Topology::Graph(graph) = read_topology(path.as_ref())?.topology else { return Err("not a graph".into()) };
    let routing = Routing::new(&graph, Map::new(&graph, Delays::PAPER)?, None, &[], 0.1)?;
    let (network, none, neural) = (routing.draw(Seed(0))?, Defense::default(), Attack::parse("neutomography")?);
    let (truth, plan) = (&network.tree, none.plan(&network, Seed(0)));
    let (other, probes) = (truth.random_like(&mut Seed(0).rng()), Probes::new(&network, &none, &plan, 0.0, Seed(0)));
    let infer = neural.prepare(&none, &network, Seed(0))?;
    let names: Vec<String> = (0..truth.receivers()).map(|receiver| receiver.to_string()).collect();
    let found = serde_json::json!({
        "seconds": {
            "read": median_seconds(|| read_topology(path.as_ref())),
            "rnj": median_seconds(|| rnj(&probes.once, 0.1)),
            "edit": median_seconds(|| edit_distance(truth, &other)),
            "triplets": median_seconds(|| Triplets::new(truth).distance(&other)),
            "neutomography": median_seconds(|| infer(&probes, Seed(0))),
        },
        "edit": edit_distance(truth, &other),
        "triplets": Triplets::new(truth).distance(&other),
        "trees": [truth.newick(&names, None), other.newick(&names, None)],
        "observed": probes.once.delays,
    });
    println!("{found}");
    Ok(())
}
