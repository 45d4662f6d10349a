//! Results that have a report.

use wiretell_audit::results::Results;
use wiretell_audit::study::{Outcome, Study};
use wiretell_audit::topology::{self, measured::Inferred};
use wiretell_report::Page;

pub trait Delivered: Send + Sync {
    fn text(&self) -> String;

    fn page(&self) -> Page;

    fn verdict(&self) -> &[String];

    /// What a study takes of it.
    fn outcomes(&self) -> Vec<Outcome> {
        Vec::new()
    }
}

impl Delivered for Results {
    fn text(&self) -> String {
        wiretell_report::terminal::audit(self)
    }

    fn page(&self) -> Page {
        wiretell_report::audit_page(self)
    }

    fn verdict(&self) -> &[String] {
        &self.verdict
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.results.iter().map(|outcome| Outcome::Traffic(outcome.clone().into())).collect()
    }
}

impl Delivered for topology::results::Results {
    fn text(&self) -> String {
        wiretell_report::topology::text(self)
    }

    fn page(&self) -> Page {
        wiretell_report::topology::page(self)
    }

    fn verdict(&self) -> &[String] {
        &self.verdict
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.results.iter().map(|outcome| Outcome::Topology(outcome.clone().into())).collect()
    }
}

impl Delivered for Inferred {
    fn text(&self) -> String {
        wiretell_report::topology::inferred_text(self)
    }

    fn page(&self) -> Page {
        wiretell_report::topology::inferred_page(self)
    }

    fn verdict(&self) -> &[String] {
        &self.verdict
    }
}

impl Delivered for Study {
    fn text(&self) -> String {
        wiretell_report::study::text(self)
    }

    fn page(&self) -> Page {
        wiretell_report::study::page(self)
    }

    fn verdict(&self) -> &[String] {
        &self.verdict
    }
}
