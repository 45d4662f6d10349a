//! `list`.

use serde_json::json;
use wiretell_attack::{ATTACKS, FEATURE_SETS};
use wiretell_core::spec::{Entry, Param};
use wiretell_core::{Result, SplitRule};
use wiretell_defense::{COMMON_PARAMS, DEFENSES};
use wiretell_topology::{Delays, attack, defense};

use crate::console::Console;

fn params(params: &[Param]) -> String {
    params
        .iter()
        .map(|param| format!("      {:<20} {}\n", format!("{}={}", param.name, param.default), param.help))
        .collect()
}

fn section<T>(title: &str, entries: &[Entry<T>]) -> String {
    let entry = |entry: &Entry<T>| {
        let source = if entry.source.is_empty() { String::new() } else { format!("      [{}]\n", entry.source) };
        format!("  {}: {}\n{source}{}", entry.name, entry.summary, params(entry.params))
    };
    format!("{title}\n{}", entries.iter().map(entry).collect::<String>())
}

pub fn run(console: &Console) -> Result<()> {
    let sets: Vec<_> = FEATURE_SETS.iter().map(|set| json!({"name": set.name, "summary": set.summary})).collect();
    let listing = json!({
        "format": wiretell_audit::results::FORMAT,
        "attacks": ATTACKS,
        "defenses": DEFENSES,
        "common_defense_params": COMMON_PARAMS,
        "splits": SplitRule::ENTRIES,
        "feature_sets": sets,
        "topology": {
            "attacks": attack::ATTACKS,
            "defenses": defense::DEFENSES,
            "common_defense_params": defense::COMMON_PARAMS,
            "delays": Delays::ENTRIES,
        },
    });
    console.print(&listing, || {
        let sets: String = FEATURE_SETS.iter().map(|set| format!("  {}: {}\n", set.name, set.summary)).collect();
        let parts = [
            "A SPEC is NAME or NAME:key=value,key=value. Defaults are shown. `+` chains defenses of traffic.\n".into(),
            section("Attacks (--attack)", ATTACKS),
            section("Defenses (--defense)", DEFENSES) + "  every defense also takes:\n" + &params(COMMON_PARAMS),
            section("Splits (--split)", SplitRule::ENTRIES),
            format!("Feature sets (extract features --set)\n{sets}"),
            section("Attacks on topology (--attack)", attack::ATTACKS),
            section("Defenses of topology (--defense)", defense::DEFENSES)
                + "  every one also takes:\n"
                + &params(defense::COMMON_PARAMS),
            section("Links' delays (--delays)", Delays::ENTRIES),
        ];
        parts.join("\n")
    })
}
