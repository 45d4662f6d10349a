//! The defenses that a search draws from, and the settings that their papers give.

use wiretell_core::Seconds;

use super::design::Values::{Count, Even, Number, Time, Words};
use super::design::{Family, Knob};

fn family(name: &'static str, spend: impl Into<Option<Knob>>, knobs: &[Knob]) -> Family {
    Family { name, spend: spend.into(), knobs: knobs.to_vec(), is_symmetric: false }
}

fn symmetric(family: Family) -> Family {
    Family { is_symmetric: true, ..family }
}

/// What spends the delay that a design leaves unused.
pub(super) fn pacer() -> Family {
    family("constant-rate", None, &[("gap", Time(1e-4, 30.0))])
}

/// What decides which defenses suit some traffic.
#[derive(Clone, Copy)]
pub(super) struct Traffic {
    /// Whether the link is watched all the time, as a device's is.
    pub is_watched: bool,
    /// Whether all packets are cells of one size.
    pub is_cells: bool,
}

impl Traffic {
    pub fn published(self) -> Vec<&'static str> {
        const LIGHT: &str = "regulator:r=260,d=0.86,t=3.75,n=2080,u=4.02,c=2.08s";
        let own = match self.is_watched {
            true => ["constant-rate", "exponential-rate", "ilp", "stp", "dp", "netshaper"].as_slice(),
            false => &["front", "front:n=2500", "wtf-pad", "regulator", LIGHT, "tamaraw", "buflo"],
        };
        [own, if self.is_cells { &[] } else { &["pad", "pad:to=padme"] }].concat()
    }

    pub fn families(self, max_delay: Seconds) -> Vec<Family> {
        let (mut families, size) = (self.without_delay(), ("size", Count(128.0, 1500.0)));
        if max_delay == 0.0 {
            return families;
        }
        let longest = max_delay.clamp(0.001, 60.0);
        let pace = ("gap", Time((longest / 2000.0).max(2e-5), longest / 2.0));
        families.extend(match self.is_watched {
            true => {
                let rate = ("gap", Time(60.0, 0.005));
                let noise = [
                    ("sensitivity", Count(1.0, 3000.0)),
                    ("gap", Time(longest / 8.0, longest)),
                    ("window", Words(&["2min"])),
                    ("max", Count(1500.0, 1e6)),
                ];
                vec![
                    symmetric(family("ilp", rate, &[size])),
                    symmetric(family("stp", rate, &[size, ("period", Time(10.0, 3600.0)), ("q", Even(0.05, 0.95))])),
                    symmetric(family("dp", rate, &[size, ("epsilon", Number(0.02, 3.0)), ("levels", Count(1.0, 6.0))])),
                    symmetric(family("netshaper", ("min", Count(1.0, 1e5)), &noise)),
                ]
            }
            false => {
                let surges = [
                    ("r", Number(50.0, 1500.0)),
                    ("d", Even(0.8, 0.998)),
                    ("t", Number(0.3, 30.0)),
                    ("u", Number(1.5, 12.0)),
                    ("c", Time(longest / 30.0, longest)),
                ];
                let sizes = if self.is_cells { ("size", Words(&["auto"])) } else { size };
                let fixed = [("out", Time(0.008, 0.2)), ("multiple", Count(10.0, 1000.0)), sizes];
                vec![
                    family("regulator", ("n", Count(20.0, 200_000.0)), &surges),
                    family("tamaraw", ("in", Time(0.2, 0.0005)), &fixed),
                    family("buflo", ("gap", Time(0.5, 0.0005)), &[("duration", Time(0.5, 30.0)), sizes]),
                ]
            }
        });
        families.extend(["constant-rate", "exponential-rate"].map(|name| symmetric(family(name, None, &[pace]))));
        families
    }

    fn without_delay(self) -> Vec<Family> {
        let decoy = [
            ("spread", Even(0.0, 1.0)),
            ("upload", Number(0.3, 8.0)),
            ("piece", Time(0.3, 100.0)),
            ("stretch", Number(1.0, 4.0)),
            if self.is_watched { ("pause", Time(3.0, 300.0)) } else { ("lag", Time(0.02, 5.0)) },
            ("ending", Words(&["finish", "stop"])),
        ];
        let front = [
            ("min-window", Time(0.2, 4.0)),
            ("max-window", Time(4.0, 40.0)),
            ("upload", Number(0.1, 5.0)),
            ("burst", Number(1.0, 60.0)),
        ];
        let schemes = &["random-255", "padme", "linear", "exponential", "level-100", "level-500", "level-900", "mtu"];
        let of_loads = [
            family("front", ("n", Count(5.0, 200_000.0)), &front),
            family("wtf-pad", ("scale", Number(300.0, 0.01)), &[("rules", Words(&["paper", "released"]))]),
        ];
        [family("decoy", ("amount", Number(0.005, if self.is_watched { 100.0 } else { 30.0 })), &decoy)]
            .into_iter()
            .chain(of_loads.into_iter().filter(|_| !self.is_watched))
            .chain((!self.is_cells).then(|| symmetric(family("pad", None, &[("to", Words(schemes))]))))
            .collect()
    }
}

pub(super) const PUBLISHED_FOR_NETWORKS: [&str; 5] = ["roto", "proto", "antitomo", "securent", "chameleonnet"];

/// `roto` is left out: it takes far longer than `direct`, and gets less for the same delay.
pub(super) fn for_networks(max_delay: Seconds) -> Vec<Family> {
    let longest = max_delay.clamp(1e-6, 3600.0);
    let budget = ("budget", Time(longest / 50.0, longest));
    let common = [("hold", Words(&["probes", "all", "all"])), ("pad", Words(&["yes", "no", "no"]))];
    let with = |knob| [&[knob][..], &common].concat();
    vec![
        family("direct", budget, &with(("goal", Words(&["mixed", "triplets", "triplets"])))),
        family("floor", budget, &common),
        family("crowd", ("cover", Number(0.02, 1.0)), &[]),
        family("antitomo", budget, &with(("candidates", Count(2.0, 200.0)))),
        family("proto", budget, &common),
    ]
}
