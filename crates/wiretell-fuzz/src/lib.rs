//! Hands arbitrary bytes to each parser. Any answer will do but a panic, a hang or a grab for memory.

use std::path::Path;

use wiretell_core::{FlowRule, Graph, Output, Overflow, Result, Seed, SplitRule, Trace, shape};
use wiretell_io::Source;
use wiretell_io::read::{self, FlowLabels, Labels, Topology};
use wiretell_topology::{Delays, Map, Network, Routing};

/// Packets after which a defense is cut off, so that one that only sends a lot does not slow the search.
const ENOUGH: u64 = 5000;

fn draw(graph: &Graph, delays: Delays) -> Result<Network> {
    Routing::new(graph, Map::new(graph, delays)?, None, &[], 0.1)?.draw(Seed(0))
}

fn specs(spec: &str) {
    let _ = (wiretell_attack::parse(spec), SplitRule::parse(spec), wiretell_topology::attack::Attack::parse(spec));
    let graph = || wiretell_topology::gabriel(12, Seed(0));
    if let Ok(delays) = Delays::parse(spec) {
        let _ = draw(&graph(), delays);
    }
    // A count of steps is the user's to choose, however long it takes.
    let is_brief = !spec.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > 3 && !spec.contains('.'));
    if let (Ok(defense), true) = (wiretell_topology::defense::Defense::parse(spec), is_brief) {
        let plan = defense.plan(&draw(&graph(), Delays::PAPER).expect("a Gabriel graph has a tree"), Seed(0));
        assert!(plan.target.delays.iter().all(|delay| delay.is_finite()), "{spec}");
    }
    let Ok(Some(defense)) = wiretell_defense::parse(spec) else { return };
    let words = "0:+100 0:-1500 0.001:-1500 0.001:-1 0.2:+9000 ".to_owned() + &"1:-512 ".repeat(9) + "2:+60";
    for trace in [None, Some(3.0)].map(|span| Trace { span, ..Trace::from_words(&words) }) {
        let mut sent = 0;
        let mut count = |_: Output| {
            sent += 1;
            if sent > ENOUGH { Err(Overflow { limit: ENOUGH }) } else { Ok(()) }
        };
        if shape(defense.as_ref(), &trace, Seed(0).rng(), &mut count).is_ok() {
            assert_eq!(wiretell_defense::conformance::check(defense.as_ref(), &trace, Seed(0)), Ok(()), "{spec}");
        }
    }
}

/// Runs one target: `captures`, `traces`, `tables`, `networks` or `specs`. Readers get the bytes in `file`.
pub fn feed(target: &str, file: &Path, bytes: &[u8]) {
    if target == "specs" {
        return specs(&String::from_utf8_lossy(bytes));
    }
    std::fs::write(file, bytes).expect("the scratch file can be written");
    let sources = [Source { path: file.into(), name: "1-1".into() }];
    match target {
        "captures" => {
            read::app_recordings(&sources, None, FlowRule::default(), &|| ());
            read::device_recordings(&sources, None, &|| ());
        }
        "traces" => {
            drop((read::site_recordings(&sources, None, &[], &|| ()), read::any_recordings(&sources, None, &|| ())))
        }
        "tables" => drop((
            Labels::read(file),
            FlowLabels::read(file, None),
            read::read_events(file, None),
            read::read_machines(file),
        )),
        "networks" => {
            if let Ok(Topology::Graph(graph)) = read::read_topology(file).map(|file| file.topology) {
                let _ = draw(&graph, Delays::Auto);
            }
        }
        _ => panic!("no target is called {target}"),
    }
}
