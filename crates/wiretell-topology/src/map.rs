//! A graph made ready for routing: no self-loops, no parallel links, and a rule for each link's delay.

use std::collections::{BTreeMap, HashMap};

use rand::RngExt;
use rand::seq::IndexedRandom;
use wiretell_core::spec::{self, Entry, Param};
use wiretell_core::stats::{least, mean};
use wiretell_core::units::show_duration;
use wiretell_core::{Error, Graph, Link, Result, Rng, Seconds};

/// Light in fibre.
const SECONDS_PER_KM: f64 = 5e-6;
/// Routers in one building are still this far apart.
const LEAST_KM: f64 = 1.0;
const EARTH_KM: f64 = 6371.0;
/// Routing counts whole nanoseconds, and a link must take some.
const LEAST_DELAY: Seconds = 1e-9;

/// Where links get their delays.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Delays {
    /// The first of the others that the file allows.
    Auto,
    /// From the file.
    Measured,
    /// From lengths or coordinates.
    Distance,
    /// Drawn anew each time, between two ends.
    Uniform(Seconds, Seconds),
}

impl Delays {
    /// The paper's.
    pub const PAPER: Self = Self::Uniform(0.1, 0.5);

    /// What `--delays` can name.
    pub const ENTRIES: &[Entry<Self>] = &[
        Entry {
            name: "auto",
            summary: "measured if the file has delays, else distance if every link has one, else uniform",
            source: "",
            params: &[],
            build: |_| Ok(Self::Auto),
        },
        Entry {
            name: "measured",
            summary: "each link's delay in the file, or its distance where it has none",
            source: "",
            params: &[],
            build: |_| Ok(Self::Measured),
        },
        Entry {
            name: "distance",
            summary: "0.005 ms for each km of a link's length, or between its ends' coordinates",
            source: "",
            params: &[],
            build: |_| Ok(Self::Distance),
        },
        Entry {
            name: "uniform",
            summary: "drawn anew for each draw, as in the RoTO paper",
            source: "",
            params: &[
                Param::new("min", "100ms", "the shortest delay"),
                Param::new("max", "500ms", "the longest delay"),
            ],
            build: |args| {
                let least = args.duration("min", 1e-6..=3600.0)?;
                Ok(Self::Uniform(least, args.duration("max", least..=3600.0)?))
            },
        },
    ];

    /// Reads a SPEC.
    pub fn parse(spec: &str) -> Result<Self> {
        spec::build("delays", Self::ENTRIES, spec)
    }
}

/// A delay from a link's lower end to its higher one, and one back.
pub(crate) type BothWays = [Seconds; 2];

#[derive(Debug, Clone)]
enum Law {
    Fixed(Vec<BothWays>),
    Uniform(Seconds, Seconds),
}

/// The nodes and links that routes can use.
#[derive(Debug, Clone)]
pub struct Map {
    /// Each node's label or, where that does not tell it apart, its id too.
    pub names: Vec<String>,
    /// Where the delays come from, in words.
    pub delays: String,
    /// What was left out.
    pub notes: Vec<String>,
    /// The lower end first, in order.
    pub(crate) links: Vec<[usize; 2]>,
    /// For each node, the lowest node that it is connected to.
    pub(crate) parts: Vec<usize>,
    law: Law,
}

fn names(graph: &Graph) -> Vec<String> {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    graph.nodes.iter().for_each(|node| *uses.entry(node.label.as_ref().unwrap_or(&node.id)).or_default() += 1);
    let name = |node: &wiretell_core::Node| match &node.label {
        Some(label) if uses[label.as_str()] == 1 => label.clone(),
        Some(label) => format!("{label} #{}", node.id),
        None => node.id.clone(),
    };
    graph.nodes.iter().map(name).collect()
}

/// A link's delay by its length, where that is known.
fn by_distance(graph: &Graph) -> impl Fn(&Link) -> Option<Seconds> {
    let on_globe = graph.nodes.iter().flat_map(|node| node.position).all(|[x, y]| x.abs() <= 180.0 && y.abs() <= 90.0);
    move |link| {
        let between = || {
            let [a, b] = [graph.nodes[link.ends[0]].position?, graph.nodes[link.ends[1]].position?];
            let half_sine = |axis: usize| ((a[axis] - b[axis]).to_radians() / 2.0).sin().powi(2);
            let chord = (half_sine(1) + a[1].to_radians().cos() * b[1].to_radians().cos() * half_sine(0)).sqrt();
            Some(if on_globe { 2.0 * EARTH_KM * chord.min(1.0).asin() } else { (a[0] - b[0]).hypot(a[1] - b[1]) })
        };
        link.km.or_else(between).map(|km| km.max(LEAST_KM) * SECONDS_PER_KM)
    }
}

impl Map {
    /// Drops self-loops, and keeps the fastest of parallel links. A link that is listed one way only serves both.
    pub fn new(graph: &Graph, delays: Delays) -> Result<Self> {
        let (names, distance) = (names(graph), by_distance(graph));
        let real: Vec<&Link> = graph.links.iter().filter(|link| link.ends[0] != link.ends[1]).collect();
        let measured = real.iter().filter(|link| link.delay.is_some()).count();
        let (delays, why) = match delays {
            Delays::Auto if measured > 0 => (Delays::Measured, ""),
            Delays::Auto if real.iter().all(|link| distance(link).is_some()) => (Delays::Distance, ""),
            Delays::Auto => (Delays::PAPER, ", since not every link has a delay or a distance"),
            Delays::Measured if measured == 0 => {
                return Err(Error::Input("--delays measured: no link has a `delay`, `latency` or `rtt`".into()));
            }
            given => (given, ""),
        };
        let mut fastest: BTreeMap<[usize; 2], BothWays> = BTreeMap::new();
        for &link in &real {
            let delay = match delays {
                Delays::Measured => link.delay.or(distance(link)),
                Delays::Distance => distance(link),
                _ => Some(0.0),
            };
            let delay = delay.ok_or_else(|| {
                let [a, b] = link.ends.map(|end| &names[end]);
                let lacks = if delays == Delays::Measured { "delay, length" } else { "length" };
                Error::Input(format!(
                    "the link from {a} to {b} has no {lacks} or coordinates; give it one, or use --delays uniform"
                ))
            })?;
            let ways = fastest.entry(link.unordered()).or_insert([f64::INFINITY; 2]);
            for way in (0..2).filter(|&way| !graph.is_directed || link.ends[way] < link.ends[1 - way]) {
                ways[way] = ways[way].min(delay.max(LEAST_DELAY));
            }
        }
        let both =
            |&[there, back]: &BothWays| [there, back].map(|own| if own.is_finite() { own } else { there.min(back) });
        let fixed = || Law::Fixed(fastest.values().map(both).collect());
        let (law, delays) = match delays {
            Delays::Uniform(least, most) => (
                Law::Uniform(least, most),
                format!("drawn from {} to {}{why}", show_duration(least), show_duration(most)),
            ),
            Delays::Distance => (fixed(), "from distance".into()),
            _ if measured < real.len() => {
                (fixed(), format!("measured, and from distance for {}", real.len() - measured))
            }
            _ => (fixed(), "measured".into()),
        };
        let left_out = [
            (graph.links.len() - real.len(), "Self-loops left out"),
            (real.len() - fastest.len(), "Links merged with a parallel or reverse one, keeping the fastest"),
        ];
        let notes =
            left_out.iter().filter(|note| note.0 > 0).map(|(count, what)| format!("{what}: {count}.")).collect();
        Ok(Self { names, delays, notes, links: fastest.keys().copied().collect(), parts: graph.parts(), law })
    }

    /// How many links are left.
    pub fn links(&self) -> usize {
        self.links.len()
    }

    /// Whether each draw has other delays.
    pub fn is_drawn(&self) -> bool {
        matches!(self.law, Law::Uniform(..))
    }

    /// The mean delay of a link, and the least.
    pub(crate) fn mean_and_least(&self) -> (Seconds, Seconds) {
        match &self.law {
            Law::Fixed(delays) => (mean(delays.as_flattened()), least(delays.as_flattened())),
            Law::Uniform(least, most) => ((least + most) / 2.0, *least),
        }
    }

    /// Each link's delays for one draw.
    pub(crate) fn draw(&self, rng: &mut Rng) -> Vec<BothWays> {
        match &self.law {
            Law::Fixed(delays) => delays.clone(),
            Law::Uniform(least, most) => self.links.iter().map(|_| [rng.random_range(*least..=*most); 2]).collect(),
        }
    }

    /// Delays that the links might as well have had. Known ones vary as widely as the paper's do about their mean.
    pub(crate) fn draw_plausible(&self, rng: &mut Rng) -> Vec<BothWays> {
        let mut delays = self.draw(rng);
        for ways in delays.iter_mut().filter(|_| !self.is_drawn()) {
            let factor = rng.random_range(1.0 / 3.0..5.0 / 3.0);
            *ways = ways.map(|delay| (delay * factor).max(LEAST_DELAY));
        }
        delays
    }

    /// Another graph, which has no self-loops, with delays like this one's.
    pub(crate) fn imitated_by(&self, graph: &Graph, rng: &mut Rng) -> Self {
        let law = match &self.law {
            Law::Fixed(delays) => Law::Fixed(graph.links.iter().filter_map(|_| delays.choose(rng).copied()).collect()),
            drawn => drawn.clone(),
        };
        let links = graph.links.iter().map(Link::unordered).collect();
        Self { names: names(graph), delays: String::new(), notes: Vec::new(), links, parts: graph.parts(), law }
    }
}
