//! A chain of defenses as numbers from 0 to 1, which a search can draw and nudge.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;
use wiretell_core::{Direction, Rng, Seconds};

const LONGEST_CHAIN: usize = 3;
const UPLOAD_GAP: f64 = 2.0;
/// The deviation of a nudge.
const NUDGE: f64 = 0.2;

/// The values of a parameter, from one end to the other. They are spread by ratio unless they are `Even`.
#[derive(Clone, Copy)]
pub(super) enum Values {
    Count(f64, f64),
    Number(f64, f64),
    Time(Seconds, Seconds),
    Even(f64, f64),
    Words(&'static [&'static str]),
}

fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

impl Values {
    fn at(self, place: f64) -> String {
        let between = |from: f64, to: f64| three_digits(from * (to / from).powf(place));
        match self {
            Self::Count(from, to) => between(from, to).round().to_string(),
            Self::Number(from, to) => between(from, to).to_string(),
            Self::Time(from, to) => match between(from, to) {
                time @ 1.0.. => format!("{time}s"),
                time => format!("{}ms", three_digits(time * 1e3)),
            },
            Self::Even(from, to) => three_digits(from + (to - from) * place).to_string(),
            Self::Words(words) => words[((place * words.len() as f64) as usize).min(words.len() - 1)].into(),
        }
    }

    /// The logarithm of the ratio of the ends.
    fn reach(self) -> f64 {
        match self {
            Self::Count(from, to) | Self::Number(from, to) | Self::Time(from, to) => (to / from).ln().abs(),
            Self::Even(..) | Self::Words(_) => 1.0,
        }
    }
}

pub(super) type Knob = (&'static str, Values);

/// One defense with the parameters that are searched.
#[derive(Clone)]
pub(super) struct Family {
    pub name: &'static str,
    /// The parameter that buys protection, from its cheap end to its dear one.
    pub spend: Option<Knob>,
    pub knobs: Vec<Knob>,
    /// Whether one schedule serves both directions, which could each have their own.
    pub is_symmetric: bool,
}

#[derive(Clone)]
struct Link<'a> {
    family: &'a Family,
    spend: f64,
    places: Vec<f64>,
    direction: Option<Direction>,
}

impl<'a> Link<'a> {
    fn drawn(family: &'a Family, rng: &mut Rng) -> Self {
        let places = family.knobs.iter().map(|_| rng.random()).collect();
        Self { family, spend: rng.random_range(0.3..0.5), places, direction: None }
    }

    fn spec(&self) -> String {
        let knobs = self.family.spend.iter().zip([&self.spend]).chain(self.family.knobs.iter().zip(&self.places));
        let direction = self.direction.map(|direction| format!("direction={}", direction.name()));
        let settings = knobs.map(|((name, values), place)| format!("{name}={}", values.at(*place))).chain(direction);
        format!("{}:{}", self.family.name, settings.collect::<Vec<_>>().join(","))
    }
}

#[derive(Clone)]
pub(super) struct Design<'a>(Vec<Link<'a>>);

impl<'a> Design<'a> {
    /// One defense, with every parameter in the middle of its range.
    pub fn middling(family: &'a Family) -> Self {
        Self(vec![Link { family, spend: 0.4, places: vec![0.5; family.knobs.len()], direction: None }])
    }

    pub fn drawn(family: &'a Family, rng: &mut Rng) -> Self {
        Self(vec![Link::drawn(family, rng)])
    }

    pub fn spec(&self) -> String {
        self.0.iter().map(Link::spec).collect::<Vec<_>>().join("+")
    }

    /// The defenses that it chains, whatever their parameters.
    pub fn kind(&self) -> Vec<&'static str> {
        self.0.iter().map(|link| link.family.name).collect()
    }

    /// The same design with what each link spends multiplied by `exp(log_factor)`, as far as its range allows.
    pub fn scaled(&self, log_factor: f64) -> Self {
        let scaled = |link: &Link<'a>| {
            let step = link.family.spend.map_or(0.0, |(_, values)| log_factor / values.reach());
            Link { spend: (link.spend + step).clamp(0.0, 1.0), ..link.clone() }
        };
        Self(self.0.iter().map(scaled).collect())
    }

    /// The same design behind `pacer`, whose one parameter is a gap at `place`. Uploads are fewer, so theirs is longer.
    pub fn paced(&self, pacer: &'a Family, place: f64) -> Self {
        let longer = UPLOAD_GAP.ln() / pacer.knobs[0].1.reach();
        let link =
            |(direction, place)| Link { family: pacer, spend: 0.0, places: vec![place], direction: Some(direction) };
        Self([&self.0[..], &[(Direction::Out, place + longer), (Direction::In, place)].map(link)].concat())
    }

    /// A design like this one. `additions` may be chained to it.
    pub fn varied(&self, additions: &'a [Family], rng: &mut Rng) -> Self {
        let (mut links, dice) = (self.0.clone(), rng.random::<f64>());
        let (place, has_room) = (rng.random_range(0..links.len()), links.len() < LONGEST_CHAIN);
        let can_part = has_room && links[place].family.is_symmetric && links[place].direction.is_none();
        match additions.choose(rng).filter(|family| !self.kind().contains(&family.name)) {
            Some(family) if dice < 0.25 && has_room => {
                links.insert(rng.random_range(0..=links.len()), Link::drawn(family, rng));
                return Self(links);
            }
            _ if dice > 0.9 && links.len() > 1 => drop(links.remove(place)),
            _ if dice > 0.6 && can_part => {
                links.insert(place, Link { direction: Some(Direction::Out), ..links[place].clone() });
                links[place + 1].direction = Some(Direction::In);
            }
            _ => {}
        }
        for Link { spend, places, .. } in &mut links {
            for place in places.iter_mut().chain([spend]) {
                let step = if rng.random() { NUDGE * rng.sample::<f64, _>(StandardNormal) } else { 0.0 };
                *place = (*place + step).clamp(0.0, 1.0);
            }
        }
        Self(links)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_spread_by_ratio_and_scale_with_what_is_spent() {
        let knobs = vec![("gap", Values::Time(0.001, 0.1)), ("way", Values::Words(&["a", "b", "c"]))];
        let family =
            Family { name: "x", spend: Some(("n", Values::Count(1.0, 100_000.0))), knobs, is_symmetric: false };
        let design = Design::middling(&family);
        assert_eq!(design.spec(), "x:n=100,gap=10ms,way=b");
        assert_eq!(design.scaled(3f64.ln()).spec(), "x:n=300,gap=10ms,way=b");
        assert_eq!(design.scaled(-99.0).spec(), "x:n=1,gap=10ms,way=b");
    }
}
