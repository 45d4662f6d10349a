//! Takes addresses out of results. They get there through labels, file names and the command line.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use wiretell_audit::results::Results;
use wiretell_core::Intake;

static ADDRESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let mac = "([[:xdigit:]]{2}(?::[[:xdigit:]]{2}){5}|[[:xdigit:]]{2}(?:[-_][[:xdigit:]]{2}){5}|[[:xdigit:]]{4}(?:[.][[:xdigit:]]{4}){2})";
    let (v6, v4) = ("(?:[[:xdigit:]]{0,4}:){2,7}[[:xdigit:]]{1,4}", "[0-9]{1,3}(?:[.][0-9]{1,3}){3}");
    Regex::new(&format!("{mac}|{v6}|{v4}")).ok()
});

/// Replaces each MAC and IP address by a name that is the same wherever that address occurs.
#[derive(Debug, Default)]
pub struct Redactor {
    seen: std::collections::HashMap<String, usize>,
}

impl Redactor {
    /// Redacts one text.
    pub fn text(&mut self, text: &mut String) {
        // Building the pattern takes longer than a small audit, and most texts are too plain to need it.
        let may_hold_one = text.matches([':', '-', '_', '.']).count() >= 2
            && text.matches(|c: char| c.is_ascii_hexdigit()).count() >= 4;
        let Some(pattern) = may_hold_one.then(|| ADDRESS.as_ref()).flatten() else { return };
        let pseudonym = |found: &Captures| {
            if found.get(1).is_none() && found[0].parse::<IpAddr>().is_err() {
                return found[0].to_owned();
            }
            let next = self.seen.len() + 1;
            format!("address-{}", self.seen.entry(found[0].to_lowercase()).or_insert(next))
        };
        *text = pattern.replace_all(text, pseudonym).into_owned();
    }

    /// Redacts the names of a network's nodes, which may be host names too, and the command that may repeat them.
    pub fn nodes(&mut self, names: &mut [String], command: &mut String) {
        let is_host = |word: &str| {
            let (rest, last) = word.trim_end_matches('.').rsplit_once('.').unwrap_or_default();
            !rest.is_empty() && last.len() > 1 && last.chars().all(|c| c.is_ascii_alphabetic())
        };
        let is_in_word = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let mut hosts = std::collections::HashMap::new();
        for (text, is_name) in names.iter_mut().map(|name| (name, true)).chain([(command, false)]) {
            let mut redacted = String::new();
            for part in text.split_inclusive(|c| !is_in_word(c)) {
                let (word, next) = (part.trim_end_matches(|c| !is_in_word(c)), hosts.len() + 1);
                if is_name && is_host(word) {
                    hosts.entry(word.to_lowercase()).or_insert(next);
                }
                let pseudonym =
                    hosts.get(&word.to_lowercase()).map(|number| format!("host-{number}{}", &part[word.len()..]));
                redacted += pseudonym.as_deref().unwrap_or(part);
            }
            *text = redacted;
            self.text(text);
        }
    }

    /// Redacts the account of what was read.
    pub fn intake(&mut self, intake: &mut Intake) {
        let problems = intake.problems.iter_mut().flat_map(|problem| [&mut problem.file, &mut problem.problem]);
        problems.chain(&mut intake.notes).for_each(|text| self.text(text));
    }

    /// Redacts all of an audit's texts.
    pub fn results(&mut self, results: &mut Results) {
        let classes = results.data.classes.iter_mut().map(|class| &mut class.name);
        classes.chain(&mut results.verdict).chain([&mut results.command]).for_each(|text| self.text(text));
        self.intake(&mut results.data.intake);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_lose_their_host_names_and_addresses() {
        let mut names = ["core1.fra.example.net #4", "St. Louis", "10.0.0.1"].map(String::from);
        let mut command = "wiretell audit topology net.gml --source CORE1.fra.example.net".to_owned();
        Redactor::default().nodes(&mut names, &mut command);
        assert_eq!(names, ["host-1 #4", "St. Louis", "address-1"]);
        assert_eq!(command, "wiretell audit topology net.gml --source host-1");
    }

    #[test]
    fn addresses_go_and_other_figures_stay() {
        let mut text =
            "cam_192.168.1.7.pcap AA:bb:cc:00:11:22 2001:db8::7 aa:bb:cc:00:11:22 at 13:01:28, 99.5%, time:test=0.3"
                .to_owned();
        Redactor::default().text(&mut text);
        assert_eq!(text, "cam_address-1.pcap address-2 address-3 address-2 at 13:01:28, 99.5%, time:test=0.3");
    }
}
