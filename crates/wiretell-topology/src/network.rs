//! From a mesh to the tree that one source's routes make.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rand::seq::{IndexedRandom, SliceRandom};
use wiretell_core::stats::argmax;
use wiretell_core::units::nanos;
use wiretell_core::{Error, Graph, MAX_RECEIVERS, Pairs, Result, Rng, Seconds, Seed};

use crate::generate::graph_like;
use crate::map::BothWays;
use crate::tree::NONE;
use crate::{Map, Tree};

/// Sources and delays that are tried for a draw with three receivers.
const TRIES: usize = 200;

/// What attacker and defender both know of a network's delays.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    /// The mean delay of a link.
    pub mean_link: Seconds,
    /// The shortest link that anyone would believe.
    pub min_link: Seconds,
    /// The standard deviation of a probe's noise, before what is negative is cut off.
    pub noise: Seconds,
}

/// The least-delay routes from one source.
pub(crate) struct Routes {
    parents: Vec<usize>,
    /// Whole nanoseconds, so that equal routes tie exactly; `i64::MAX` out of reach.
    delays: Vec<i64>,
}

impl Routes {
    /// Of two equal routes, the one through the lower node wins.
    pub fn new(nodes: usize, links: &[[usize; 2]], delays: &[BothWays], source: usize) -> Self {
        let mut arcs = vec![Vec::new(); nodes];
        for (ends, ways) in links.iter().zip(delays) {
            (0..2).for_each(|way| arcs[ends[way]].push((ends[1 - way], nanos(ways[way]))));
        }
        let mut routes = Self { parents: vec![NONE; nodes], delays: vec![i64::MAX; nodes] };
        routes.delays[source] = 0;
        let mut open = BinaryHeap::from([Reverse((0, source))]);
        while let Some(Reverse((delay, node))) = open.pop() {
            for &(next, link) in arcs[node].iter().take(if delay == routes.delays[node] { usize::MAX } else { 0 }) {
                if (delay + link, node) < (routes.delays[next], routes.parents[next]) {
                    open.extend((delay + link < routes.delays[next]).then_some(Reverse((delay + link, next))));
                    (routes.delays[next], routes.parents[next]) = (delay + link, node);
                }
            }
        }
        routes
    }

    /// The nodes other than the source that routes reach.
    fn reached(&self) -> impl Iterator<Item = usize> {
        (0..self.parents.len()).filter(|&node| self.parents[node] != NONE)
    }

    /// The nodes that no route goes on from.
    fn ends(&self) -> Vec<usize> {
        let mut is_transit = vec![false; self.parents.len()];
        self.reached().for_each(|node| is_transit[self.parents[node]] = true);
        self.reached().filter(|&node| !is_transit[node]).collect()
    }

    /// The logical tree, and its nodes' heights. Each receiver hangs from its own node, which may be in transit.
    pub fn tree(&self, receivers: &[usize]) -> (Tree, Vec<Seconds>) {
        let count = receivers.len();
        let parents: Vec<usize> =
            receivers.iter().chain(&self.parents).map(|node| node.saturating_add(count)).collect();
        let (tree, origins) = Tree::with_origins(count, &parents);
        let node = |origin: usize| origin.checked_sub(count).unwrap_or_else(|| receivers[origin]);
        (tree, origins.into_iter().map(|origin| self.delays[node(origin)] as f64 / 1e9).collect())
    }
}

/// How networks are drawn from a map.
#[derive(Debug, Clone)]
pub struct Routing {
    /// The nodes and links.
    pub map: Arc<Map>,
    /// Drawn, unless given.
    pub source: Option<usize>,
    /// Unless given, the nodes at which routes end.
    pub receivers: Vec<usize>,
    /// What is known of the delays.
    pub scale: Scale,
}

/// The node that a user means by an id or, failing that, by a label that only it has.
fn find(graph: &Graph, map: &Map, option: &str, name: &str) -> Result<usize> {
    let (name, lower) = (name.trim(), name.trim().to_lowercase());
    let tests: [&dyn Fn(usize) -> bool; 4] = [
        &|node| graph.nodes[node].id == name,
        &|node| map.names[node] == name,
        &|node| graph.nodes[node].label.as_ref().is_some_and(|label| label.to_lowercase() == lower),
        &|node| graph.nodes[node].id.to_lowercase() == lower,
    ];
    let matches = tests.iter().map(|test| (0..graph.nodes.len()).filter(|&node| test(node)).collect::<Vec<_>>());
    match &matches.into_iter().find(|nodes| !nodes.is_empty()).unwrap_or_default()[..] {
        [] => Err(Error::Input(format!("{option}: no node has the id or label {name:?}"))),
        [node] => Ok(*node),
        nodes => {
            let ids: Vec<&str> = nodes.iter().take(10).map(|&node| &*graph.nodes[node].id).collect();
            Err(Error::Input(format!(
                "{option}: {} nodes are called {name:?}; use an id: {}",
                nodes.len(),
                ids.join(", ")
            )))
        }
    }
}

impl Routing {
    /// Finds the named nodes of a map of `graph`. `noise` is a share of the mean link's delay.
    pub fn new(graph: &Graph, map: Map, source: Option<&str>, receivers: &[String], noise: f64) -> Result<Self> {
        let source = source.map(|name| find(graph, &map, "--source", name)).transpose()?;
        let mut receivers =
            receivers.iter().map(|name| find(graph, &map, "--receivers", name)).collect::<Result<Vec<_>>>()?;
        receivers.sort_unstable();
        receivers.dedup();
        let first = source.or(receivers.first().copied()).unwrap_or(0);
        if let Some(&lost) = receivers.iter().find(|&&receiver| map.parts[receiver] != map.parts[first]) {
            return Err(Error::Input(format!(
                "--receivers: no route leads from {} to {}",
                map.names[first], map.names[lost]
            )));
        } else if source.is_some() && receivers.contains(&first) {
            return Err(Error::Usage(format!("{} is both the source and a receiver", map.names[first])));
        } else if matches!(receivers.len(), 1 | 2) {
            return Err(Error::Usage("--receivers: a tree needs at least three".into()));
        }
        let (mean_link, least) = map.mean_and_least();
        // A real network has a few links of next to no delay, which noise hides. The paper's shortest is a third of its mean.
        let min_link = if map.is_drawn() { least } else { least.max(mean_link / 3.0) };
        Ok(Self {
            map: Arc::new(map),
            source,
            receivers,
            scale: Scale { mean_link, min_link, noise: noise * mean_link },
        })
    }

    /// The nodes that are connected to the source, to the receivers, or else to most others.
    pub fn reachable(&self) -> Vec<usize> {
        let parts = &self.map.parts;
        let mut sizes = vec![0; parts.len()];
        parts.iter().for_each(|&part| sizes[part] += 1);
        let part = self.source.or(self.receivers.first().copied()).map_or_else(|| argmax(&sizes), |node| parts[node]);
        (0..parts.len()).filter(|&node| parts[node] == part).collect()
    }

    /// Draws whatever was not given: delays, the source, and the order of the receivers.
    pub fn draw(&self, seed: Seed) -> Result<Network> {
        let mut sources = self.source.map_or_else(|| self.reachable(), |source| vec![source]);
        sources.retain(|source| self.receivers.binary_search(source).is_err());
        let mut rng = seed.rng();
        for _ in 0..TRIES {
            let source = *sources.choose(&mut rng).ok_or(Error::Input("no node is left to be the source".into()))?;
            let delays = self.map.draw(&mut rng);
            let routes = Routes::new(self.map.names.len(), &self.map.links, &delays, source);
            let receivers = if self.receivers.is_empty() { routes.ends() } else { self.receivers.clone() };
            if receivers.len() > MAX_RECEIVERS {
                let count = receivers.len();
                return Err(Error::Input(format!(
                    "{count} receivers are over the limit of {MAX_RECEIVERS}; name fewer with --receivers"
                )));
            } else if receivers.len() >= 3 {
                return Ok(self.network(source, receivers, delays, &routes, &mut rng));
            }
        }
        Err(Error::Input(
            "the source's routes end at fewer than three nodes, and a tree needs three; name more with --receivers"
                .into(),
        ))
    }

    fn network(
        &self,
        source: usize,
        mut receivers: Vec<usize>,
        delays: Vec<BothWays>,
        routes: &Routes,
        rng: &mut Rng,
    ) -> Network {
        // Their order must tell nothing.
        receivers.shuffle(rng);
        let (tree, heights) = routes.tree(&receivers);
        let (routing, scale) = (self.clone(), self.scale);
        Network { shared: tree.shared(&heights), tree, heights, scale, source, receivers, routing, delays }
    }
}

/// One draw: a source, its receivers, and the truth about their routes.
#[derive(Debug, Clone)]
pub struct Network {
    /// The logical tree. Nothing finer can be observed.
    pub tree: Tree,
    /// Each of its nodes' delay from the source. A receiver's is its end-to-end delay.
    pub heights: Vec<Seconds>,
    /// The delay that each two receivers share.
    pub shared: Pairs,
    /// What is known of the delays.
    pub scale: Scale,
    /// The source's node on the map.
    pub source: usize,
    /// Each receiver's node on the map.
    pub receivers: Vec<usize>,
    pub(crate) routing: Routing,
    pub(crate) delays: Vec<BothWays>,
}

impl Network {
    /// Each receiver's delay from the source.
    pub fn end_to_end(&self) -> &[Seconds] {
        &self.heights[..self.receivers.len()]
    }

    /// The same draw under other assumptions.
    pub fn with_scale(&self, scale: Scale) -> Self {
        Self { scale, routing: Routing { scale, ..self.routing.clone() }, ..self.clone() }
    }

    /// The routes that other plausible delays would give the same source.
    pub(crate) fn plausible_routes(&self, rng: &mut Rng) -> (Vec<BothWays>, Routes) {
        let map = &self.routing.map;
        let delays = map.draw_plausible(rng);
        let routes = Routes::new(map.names.len(), &map.links, &delays, self.source);
        (delays, routes)
    }

    /// The same map and source under other plausible delays, with the receivers in other places among the same nodes.
    pub(crate) fn look_alike(&self, rng: &mut Rng) -> Self {
        let (delays, routes) = self.plausible_routes(rng);
        self.routing.network(self.source, self.receivers.clone(), delays, &routes, rng)
    }

    /// A generated network of like size and delays, which has nothing of this one's wiring.
    pub(crate) fn stranger(&self, seed: Seed) -> Result<Self> {
        let (own, mut rng) = (&self.routing, seed.rng());
        let graph = graph_like(own.map.names.len(), &own.map.links, own.reachable().len(), seed.derive("graph"));
        let map = Arc::new(own.map.imitated_by(&graph, &mut rng));
        let mut routing = Routing { map, source: None, receivers: Vec::new(), scale: self.scale };
        let reachable = routing.reachable();
        // Where receivers were named, or would be too many, as many are picked at random.
        let count = if own.receivers.is_empty() && reachable.len() <= MAX_RECEIVERS { 0 } else { self.receivers.len() };
        routing.receivers = reachable.sample(&mut rng, count.min(reachable.len() - 1)).copied().collect();
        routing.receivers.sort_unstable();
        routing.draw(seed.derive("draw"))
    }
}
