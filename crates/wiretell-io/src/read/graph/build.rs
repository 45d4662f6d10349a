//! What the attributes of nodes and links mean, whichever format they came in.

use foldhash::HashMap;
use wiretell_core::{Graph, Link, MAX_LINKS, MAX_NODES, Node, Seconds, folded, natural_order};

use crate::Fault;
use crate::text::number;

/// Names and values.
pub(super) type Attributes = Vec<(String, String)>;

/// The longest delay of a link or a pair.
const MAX_DELAY: Seconds = 3600.0;
const MAX_KM: f64 = 1e8;
/// With the seconds in one of each.
const TIME_UNITS: &[(&str, f64)] = &[
    ("ms", 1e-3),
    ("msec", 1e-3),
    ("milliseconds", 1e-3),
    ("us", 1e-6),
    ("µs", 1e-6),
    ("μs", 1e-6),
    ("microseconds", 1e-6),
    ("ns", 1e-9),
    ("s", 1.0),
    ("sec", 1.0),
    ("seconds", 1.0),
];
const LENGTH_UNITS: &[(&str, f64)] = &[("km", 1.0), ("m", 1e-3), ("mi", 1.609_344), ("miles", 1.609_344)];
/// With the share that is one-way delay.
const DELAY_NAMES: [(&str, f64); 6] =
    [("delay", 1.0), ("latency", 1.0), ("linkdelay", 1.0), ("onewaydelay", 1.0), ("rtt", 0.5), ("", 1.0)];
const LENGTH_NAMES: [&str; 5] = ["dist", "distance", "length", "linklength", ""];

/// A name without its case, spacing and punctuation, so `Delay (ms)` is `delayms`.
pub(super) fn squeezed(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn scale(units: &[(&str, f64)], unit: &str) -> Option<f64> {
    units.iter().find(|known| known.0 == unit).map(|known| known.1)
}

/// The scale of the unit that follows `stem` in a squeezed name. Without a unit it is the first of `units`.
fn unit_after(name: &str, stem: &str, units: &[(&str, f64)]) -> Option<f64> {
    match name.strip_prefix(stem)? {
        "" => (!stem.is_empty()).then_some(units[0].1),
        // A single letter alone, such as `s` or `m`, could be anything.
        unit if stem.is_empty() && unit.len() < 2 => None,
        unit => scale(units, unit).or_else(|| scale(units, unit.strip_prefix("in")?)),
    }
}

/// The seconds in the unit that a heading ends in; a millisecond where it names none.
pub(super) fn time_unit(heading: &str) -> f64 {
    let mut words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.next_back().and_then(|word| scale(TIME_UNITS, &word.to_lowercase())).unwrap_or(TIME_UNITS[0].1)
}

/// A number in its own unit if it has one, and otherwise in `usual`.
fn quantity(text: &str, usual: Option<f64>, units: &[(&str, f64)]) -> Option<f64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[digits.len()..];
    Some(number(digits.trim())? * if unit.is_empty() { usual? } else { scale(units, &unit.to_lowercase())? })
}

/// Whether a cell says that there is no value.
pub(super) fn is_blank(text: &str) -> bool {
    ["", "-", "–", "nan", "na", "n/a", "#n/a", "none", "null", "{}"]
        .iter()
        .any(|blank| text.eq_ignore_ascii_case(blank))
}

/// A delay, perhaps below zero as a noisy measurement can be.
pub(super) fn signed_delay(text: &str, unit: f64) -> Result<Seconds, String> {
    quantity(text, Some(unit), TIME_UNITS)
        .filter(|delay| delay.abs() <= MAX_DELAY)
        .ok_or_else(|| format!("delay {text:.40?} is not a number of milliseconds, or with a unit, of at most an hour"))
}

/// The name of the attribute that a value stands for by its own unit.
pub(super) fn named_by_unit(text: &str) -> Option<&'static str> {
    let has = |units| quantity(text, None, units).is_some();
    has(TIME_UNITS).then_some("delay").or(has(LENGTH_UNITS).then_some("distance"))
}

fn value<'a>(attributes: &'a Attributes, names: &[&str]) -> Option<&'a str> {
    let named =
        |name: &&str| attributes.iter().find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty());
    names.iter().find_map(named).map(|(_, value)| value.as_str())
}

/// Collects nodes and links in any order.
#[derive(Default)]
pub(super) struct Builder {
    pub is_directed: bool,
    /// Whether nodes are known by typed names alone, so that links make them and letter case does not count.
    pub is_typed: bool,
    nodes: Vec<Node>,
    is_declared: Vec<bool>,
    places: HashMap<String, usize>,
    links: Vec<Link>,
}

impl Builder {
    pub fn new(is_directed: bool, is_typed: bool) -> Self {
        Self { is_directed, is_typed, ..Self::default() }
    }

    fn place(&mut self, id: &str) -> Result<usize, String> {
        let next = self.nodes.len();
        let place = *self.places.entry(if self.is_typed { folded(id) } else { id.to_owned() }).or_insert(next);
        if place == next {
            self.nodes.push(Node { id: id.to_owned(), label: None, position: None });
            self.is_declared.push(self.is_typed);
        }
        if place < MAX_NODES { Ok(place) } else { Err(format!("over the limit of {MAX_NODES} nodes")) }
    }

    pub fn node(&mut self, id: Option<&str>, attributes: &Attributes) -> Result<(), String> {
        let label = value(attributes, &["label", "name"]);
        let id = id.or(value(attributes, &["id"])).or(label).ok_or("a node has no id")?;
        let place = self.place(id)?;
        if std::mem::replace(&mut self.is_declared[place], true) {
            return Err(format!("two nodes have the id {id:.40?}"));
        }
        let coordinate = |names| value(attributes, names).and_then(number).filter(|value| value.abs() <= MAX_KM);
        let position = coordinate(&["longitude", "lon", "long", "lng"]).zip(coordinate(&["latitude", "lat"]));
        self.nodes[place].label = label.map(String::from);
        self.nodes[place].position = position.map(Into::into);
        Ok(())
    }

    pub fn link(&mut self, ends: [Option<&str>; 2], attributes: &Attributes) -> Result<(), String> {
        let mut end = |given: Option<&str>, name: &str| {
            let id = given.or(value(attributes, &[name])).filter(|id| !id.is_empty());
            self.place(id.ok_or_else(|| format!("a link has no {name}"))?)
        };
        let mut link = Link { ends: [end(ends[0], "source")?, end(ends[1], "target")?], delay: None, km: None };
        // The first attribute of each kind counts, but a one-way delay before a round trip.
        let mut one_way = 0.0;
        for (key, text) in attributes.iter().filter(|(_, text)| !is_blank(text)) {
            let key = squeezed(key);
            let delay =
                DELAY_NAMES.iter().find_map(|&(stem, share)| Some((unit_after(&key, stem, TIME_UNITS)?, share)));
            if let Some((unit, share)) = delay.filter(|found| found.1 > one_way) {
                let delay = Some(signed_delay(text, unit)?).filter(|&delay| delay >= 0.0);
                (link.delay, one_way) =
                    (Some(delay.ok_or_else(|| format!("delay {text} is negative"))? * share), share);
            } else if let Some(unit) = LENGTH_NAMES.iter().find_map(|stem| unit_after(&key, stem, LENGTH_UNITS)) {
                let km = quantity(text, Some(unit), LENGTH_UNITS).filter(|km| (0.0..=MAX_KM).contains(km));
                link.km.get_or_insert(km.ok_or_else(|| format!("distance {text:.40?} is not a number of km"))?);
            }
        }
        self.links.push(link);
        if self.links.len() <= MAX_LINKS { Ok(()) } else { Err(format!("over the limit of {MAX_LINKS} links")) }
    }

    pub fn finish(self) -> Result<Graph, Fault> {
        // A file may list links alone, but among listed nodes a stranger is a mistake.
        let stranger = self.is_declared.iter().position(|is| !is).filter(|_| self.is_declared.contains(&true));
        if let Some(place) = stranger {
            return Err(Fault::content(format!("a link ends at {:.40?}, which is no node's id", self.nodes[place].id)));
        } else if self.links.is_empty() {
            return Err(Fault::content("the network has no links"));
        }
        let mut order: Vec<(String, usize)> = self.places.into_iter().collect();
        order.sort_by(|a, b| natural_order(&a.0, &b.0));
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, (_, old))| places[*old] = new);
        Ok(Graph {
            links: self.links.iter().map(|link| Link { ends: link.ends.map(|end| places[end]), ..*link }).collect(),
            nodes: order.iter().map(|(_, old)| self.nodes[*old].clone()).collect(),
            is_directed: self.is_directed,
        })
    }
}
