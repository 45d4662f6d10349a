//! Which parts of a flow give its application away.

use wiretell_core::View;

use super::{leaks, percent, short};
use crate::controls::RANDOM_CIPHERTEXT;
use crate::results::{FlowFacts, Outcome, Results};

/// What a view shows, and whether that is a plural.
pub(super) fn subject(view: View) -> (&'static str, bool) {
    match view {
        View::Sizes => ("sizes and times", true),
        View::Names => ("the server name", false),
        View::Handshake => ("the rest of the handshake", false),
        View::Ciphertext => ("ciphertext", false),
        View::Payload => ("the payload", false),
        View::Addresses => ("addresses and ports", true),
        View::All => ("all views together", true),
    }
}

/// Whether it is right at least half as often, beyond the largest class, as anyone could be.
fn gives_away(results: &Results, outcome: &Outcome) -> bool {
    leaks(results, outcome) && outcome.score.accuracy.value >= (1.0 + outcome.score.largest_class) / 2.0
}

fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// What ciphertext adds, where an attack was shown any.
fn ciphertext(results: &Results) -> Option<String> {
    let mut swapped = results.controls.iter().filter(|control| control.name == RANDOM_CIPHERTEXT).peekable();
    swapped.peek()?;
    let alone = results.strongest_in(&results.defenses[0], View::Ciphertext).filter(|alone| leaks(results, alone));
    Some(match (swapped.find(|control| control.falls == Some(true)), alone) {
        (Some(control), _) => {
            format!(
                "{} falls to {} when ciphertext is swapped for random bytes",
                control.attack,
                percent(control.accuracy.value)
            )
        }
        (None, Some(alone)) => format!("ciphertext adds nothing beyond its length ({})", short(results, &alone.score)),
        (None, None) => "ciphertext adds nothing".into(),
    })
}

/// What each view gives with no defense, as clauses.
pub(super) fn findings(results: &Results) -> Vec<String> {
    let order = [View::Names, View::Sizes, View::Handshake, View::Addresses, View::Payload, View::All];
    let outcomes: Vec<&Outcome> =
        order.iter().filter_map(|&view| results.strongest_in(&results.defenses[0], view)).collect();
    let named = |outcome: &&Outcome| format!("{} ({})", subject(outcome.view).0, short(results, &outcome.score));
    let (away, rest): (Vec<&Outcome>, Vec<&Outcome>) =
        outcomes.iter().partition(|outcome| gives_away(results, outcome));
    let (some, none): (Vec<&Outcome>, Vec<&Outcome>) = rest.iter().partition(|outcome| leaks(results, outcome));
    let is_plural = |outcomes: &[&Outcome]| outcomes.len() > 1 || subject(outcomes[0].view).1;
    let all_named = |outcomes: &[&Outcome]| listed(&outcomes.iter().map(named).collect::<Vec<_>>());
    let mut clauses = Vec::new();
    if let [first, others @ ..] = &away[..] {
        let ((what, plural), figure) = (subject(first.view), short(results, &first.score));
        let more = (!others.is_empty())
            .then(|| format!(", as {} {}", if is_plural(others) { "do" } else { "does" }, all_named(others)));
        clauses.push(format!(
            "{what} {} the app away ({figure}){}",
            if plural { "give" } else { "gives" },
            more.unwrap_or_default()
        ));
    }
    let kinds = [
        (some, ["helps to name the app", "help to name the app"]),
        (none, ["does not surely beat a blind guess", "do not surely beat a blind guess"]),
    ];
    for (outcomes, verbs) in kinds.iter().filter(|kind| !kind.0.is_empty()) {
        clauses.push(format!("{} {}", all_named(outcomes), verbs[usize::from(is_plural(outcomes))]));
    }
    clauses.into_iter().chain(ciphertext(results)).collect()
}

/// What the flows are made of.
pub(crate) fn make_up(facts: &FlowFacts) -> String {
    let [encrypted, clear, unrecognised, empty, background, named, duplicates] = [
        facts.encrypted,
        facts.clear,
        facts.unrecognised,
        facts.empty,
        facts.background,
        facts.named,
        facts.duplicates_across_split,
    ]
    .map(percent);
    format!(
        "Of the flows, {encrypted} are encrypted, {clear} clear text, {unrecognised} unrecognised and {empty} without payload. \
         {background} are background traffic such as DNS, and {named} show a host name. \
         {duplicates} of test flows are duplicates of a training flow's payload."
    )
}

/// What a defense leaves, since none of them touches names.
pub(super) fn visible_names(results: &Results) -> Option<String> {
    let named = results.data.flows.as_ref().map(|facts| facts.named).filter(|&named| named > 0.0)?;
    Some(format!("a host name stays visible in {} of flows", percent(named)))
}
