//! Defenses: a trace goes in, and a trace and its cost come out.
//!
//! All are open-loop replays. Real endpoints would react to delay by slowing down or retransmitting.
//!
//! ```
//! use wiretell_core::{Output, Seed, Trace};
//!
//! let defense = wiretell_defense::parse("pad:to=mtu")?.expect("only `none` is no defense");
//! let sent = wiretell_defense::conformance::outputs(&*defense, &Trace::from_words("0:+100"), Seed(0))?;
//! assert!(matches!(sent[..], [Output::Sent { packet, real: 100 }] if packet.size == 1500));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chain;
pub mod conformance;
mod cost;
mod decoy;
mod dp;
mod dummies;
mod front;
mod ilp;
mod ledger;
mod maybenot;
mod netshaper;
mod one_way;
mod pad;
mod rate;
mod recorded;
mod regulator;
mod slotted;
mod stp;
mod tamaraw;
mod whole;
mod wtf_pad;

use std::sync::Arc;

use wiretell_core::spec::{self, Entry, Param};
use wiretell_core::{Defense, Direction, Result};

pub use self::cost::{Cost, Delay, measure_cost};
pub use self::recorded::{paired_cost, totals_cost};
pub use self::whole::{Transform, WholeTrace};

/// The SPEC of no defense.
pub const NONE: &str = "none";

/// Every defense.
pub const DEFENSES: &[Entry<Arc<dyn Defense>>] = &[
    front::ENTRY,
    tamaraw::ENTRY,
    ilp::BUFLO,
    wtf_pad::ENTRY,
    regulator::ENTRY,
    decoy::ENTRY,
    self::maybenot::ENTRY,
    rate::CONSTANT,
    rate::EXPONENTIAL,
    pad::ENTRY,
    ilp::ILP,
    stp::ENTRY,
    dp::ENTRY,
    netshaper::ENTRY,
    rate::LINK,
];

/// Parameters that every defense takes.
pub const COMMON_PARAMS: &[Param] =
    &[Param::new("direction", "both", "`out` or `in` leaves the other direction as it is")];

/// The links of a chain. A Maybenot machine's own plus signs part nothing.
pub fn links(spec: &str) -> Vec<&str> {
    let starts_link = |rest: &str| {
        let name = rest.split([':', '+']).next().unwrap_or(rest).trim();
        DEFENSES.iter().map(|entry| entry.name).chain([NONE]).any(|known| known.eq_ignore_ascii_case(name))
    };
    let (mut links, mut start) = (Vec::new(), 0);
    for (at, _) in spec.match_indices('+') {
        let is_in_machine = spec[start..at].rsplit(['=', ';']).next().is_some_and(|value| value.starts_with("02e"));
        if !is_in_machine || starts_link(&spec[at + 1..]) {
            links.push(&spec[std::mem::replace(&mut start, at + 1)..at]);
        }
    }
    links.into_iter().chain([&spec[start..]]).collect()
}

/// Makes the defense that a SPEC names; `+` chains them. `none` gives `None`.
pub fn parse(spec: &str) -> Result<Option<Arc<dyn Defense>>> {
    parse_with(spec, |_| None)
}

/// The same, where `own` may know a link by its name.
pub fn parse_with(spec: &str, own: impl Fn(&str) -> Option<Arc<dyn Defense>>) -> Result<Option<Arc<dyn Defense>>> {
    let mut chained: Option<Arc<dyn Defense>> = None;
    for link in links(spec).into_iter().filter(|link| !link.trim().eq_ignore_ascii_case(NONE)) {
        let defense = own(link.trim()).map_or_else(|| built(link), Ok)?;
        chained = Some(match chained {
            Some(first) => Arc::new(chain::Chain { first, second: defense }),
            None => defense,
        });
    }
    Ok(chained)
}

fn built(link: &str) -> Result<Arc<dyn Defense>> {
    let (entry, args) = spec::parse("defense", DEFENSES, COMMON_PARAMS, link)?;
    let defense = (entry.build)(&args)?;
    let choices = [("both", None), ("out", Some(Direction::Out)), ("in", Some(Direction::In))];
    Ok(args.choice("direction", &choices)?.into_iter().fold(defense, one_way))
}

/// The same defense, for one direction alone.
pub fn one_way(defense: Arc<dyn Defense>, covered: Direction) -> Arc<dyn Defense> {
    Arc::new(one_way::OneWay { defense, covered })
}
