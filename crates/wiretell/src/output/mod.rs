//! The folder behind `--out`.

mod delivered;
mod study;
mod topology;

use std::path::{Path, PathBuf};

use serde::Serialize;
use wiretell_audit::reproduce::{Figure, Reproduction};
use wiretell_audit::results::{Estimate, Outcome as Scored, Question, Results};
use wiretell_audit::{Recorded, abridged};
use wiretell_core::{Dataset, Error, Result};
use wiretell_io::Fault;
use wiretell_io::write::{Kind, Rows, TableFormat, write_bytes, write_table, write_together};
use wiretell_report::{Page, Redactor, audit_page, reproduction_page, tables};

pub use self::delivered::Delivered;
use crate::args::ReportArgs;
use crate::console::Console;

const FILES: [&str; 5] = ["report.html", "results.json", "results.csv", "table.tex", "predictions.csv"];
const MACHINE_FILES: [&str; 2] = ["maybenot-client.txt", "maybenot-server.txt"];
/// What the names of plots start with, so that those of an earlier run can be told from a user's own files.
const PLOT_PREFIX: &str = "plot-";

const PLOT_LIST: &str = "plots.json";

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map(|text| text + "\n").map_err(|error| Error::Input(error.to_string()))
}

/// The format of a table that the user named.
pub fn table_format(path: &Path) -> Result<TableFormat> {
    TableFormat::of(path).ok_or_else(|| Error::Usage(format!("{} must end in .csv, .parquet or .npz", path.display())))
}

/// Writes a table whose parts cannot fail.
pub fn plain_table(
    path: &Path,
    columns: &[(&str, Kind)],
    parts: usize,
    fill: impl Fn(usize, &mut Rows) + Sync,
) -> Result<()> {
    Ok(write_table(path, columns, parts, fill, |_| Ok(()))?)
}

/// A folder for a report.
pub struct Folder(PathBuf);

impl Folder {
    /// Makes sure that the folder can be written before the work starts.
    pub fn prepare(path: Option<&Path>) -> Result<Option<Self>> {
        let make = |path: &Path| {
            std::fs::create_dir_all(path)
                .map(|()| Self(path.to_owned()))
                .map_err(|error| Fault::Io(error).in_file(path))
        };
        Ok(path.map(make).transpose()?)
    }

    /// The files that a report would replace.
    pub fn files(path: Option<&Path>) -> Vec<PathBuf> {
        path.iter().flat_map(|path| FILES.map(|name| path.join(name))).collect()
    }

    /// Writes an audit's folder, if there is one, and prints its results even if that fails.
    pub fn deliver<T: Serialize + Delivered + 'static>(
        folder: Option<Self>,
        console: &Console,
        results: T,
        write: impl FnOnce(&Self, &T) -> Result<()>,
    ) -> Result<()> {
        wiretell_core::Interrupt::check();
        let written = folder.as_ref().map_or(Ok(()), |folder| folder.replace(|new| write(new, &results)));
        match (&folder, &written) {
            (Some(folder), Ok(())) => console.say(&format!("Report: {}", folder.0.join(FILES[0]).display())),
            (None, _) => console.say("Add --out DIR for the full report."),
            _ => {}
        }
        console.print(&results, || results.text())?;
        console.reply(|reply| reply.results = Some(std::sync::Arc::new(results)));
        written
    }

    /// Puts what `write` writes in the place of an earlier report, which stays whole until the new one is.
    pub fn replace(&self, write: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let plots = || {
            let listed = std::fs::read(self.0.join(PLOT_LIST)).unwrap_or_default();
            serde_json::from_slice::<Vec<String>>(&listed).unwrap_or_default()
        };
        let earlier = plots();
        write_together(&self.0, FILES[1], |hidden| write(&Self(hidden.into())))?;
        // An earlier run's plots would pass for this one's.
        let own = plots();
        for stale in earlier
            .iter()
            .filter(|name| name.starts_with(PLOT_PREFIX) && !name.contains(['/', '\\']) && !own.contains(name))
        {
            let _ = std::fs::remove_file(self.0.join(stale));
        }
        Ok(())
    }

    /// Writes the page, its plots, the LaTeX and the JSON.
    fn finish(&self, page: &Page, latex: &str, results: &impl Serialize) -> Result<()> {
        let plots: Vec<(String, &str)> =
            page.plots().iter().map(|plot| (format!("{PLOT_PREFIX}{}.svg", plot.name), &*plot.svg)).collect();
        let html = page.html().map_err(|error| Error::Input(format!("the report cannot be made: {error}")))?;
        let names: Vec<&String> = plots.iter().map(|plot| &plot.0).collect();
        let (listed, results) = (json(&names)?, json(results)?);
        let others = [(PLOT_LIST, &*listed), ("table.tex", latex), ("report.html", &html), ("results.json", &results)];
        for (name, text) in plots.iter().map(|(name, svg)| (&**name, *svg)).chain(others) {
            write_bytes(&self.0.join(name), text.as_bytes())?;
        }
        Ok(())
    }

    /// Delivers an audit of traffic, without its addresses unless they are wanted.
    pub fn deliver_audit(
        folder: Option<Self>,
        mut results: Results,
        dataset: &Dataset,
        recorded: &[Recorded],
        report: &ReportArgs,
        console: &Console,
    ) -> Result<()> {
        results.command = console.command.clone();
        let mut redactor = (!report.show_addresses).then(Redactor::default);
        redactor.iter_mut().for_each(|redactor| redactor.results(&mut results));
        // An earlier search's machines would pass for this one's.
        let lacks_machines = results.tuning.as_ref().is_some_and(|tuning| tuning.machines.is_none());
        let stale: Vec<PathBuf> = folder
            .iter()
            .filter(|_| lacks_machines)
            .flat_map(|own| MACHINE_FILES.map(|name| own.0.join(name)))
            .collect();
        Self::deliver(folder, console, results, |folder, results| {
            let datasets = [("", dataset)].into_iter().chain(recorded.iter().map(|own| (&*own.name, &own.dataset)));
            let named = |(_, dataset): (&str, &Dataset)| {
                let mut names: Vec<String> =
                    dataset.recordings.iter().map(|recording| recording.name.clone()).collect();
                names.iter_mut().for_each(|name| redactor.iter_mut().for_each(|redactor| redactor.text(name)));
                names
            };
            let names: Vec<Vec<String>> = datasets.clone().map(named).collect();
            folder.write_audit(
                results,
                &datasets
                    .zip(names)
                    .map(|((defense, dataset), names)| Tested { defense, dataset, names })
                    .collect::<Vec<_>>(),
            )
        })?;
        stale.iter().for_each(|path| _ = std::fs::remove_file(path));
        Ok(())
    }

    fn write_audit(&self, results: &Results, tested: &[Tested]) -> Result<()> {
        if let Some(machines) = results.tuning.as_ref().and_then(|tuning| tuning.machines.as_ref()) {
            for (name, machines) in MACHINE_FILES.into_iter().zip([&machines.client, &machines.server]) {
                write_bytes(&self.0.join(name), (machines.join("\n") + "\n").as_bytes())?;
            }
        }
        write_predictions(&self.0.join("predictions.csv"), results, tested)?;
        write_scores(&self.0.join("results.csv"), results)?;
        self.finish(&audit_page(results), &tables::scores(results).latex(), results)
    }

    pub fn write_reproduction(&self, reproduction: &Reproduction) -> Result<()> {
        let columns = [
            ("table", Kind::Text),
            ("name", Kind::Text),
            ("figure", Kind::Text),
            ("published", Kind::Real),
            ("measured", Kind::Real),
        ];
        let number = |figure: Option<&Figure>| match figure {
            Some(Figure::Count(count)) => *count as f64,
            Some(Figure::Share(share)) => *share,
            None => f64::NAN,
        };
        plain_table(&self.0.join("results.csv"), &columns, reproduction.rows.len(), |part, out| {
            let row = &reproduction.rows[part];
            for column in reproduction
                .columns
                .iter()
                .filter(|&column| row.published.contains_key(column) || row.measured.contains_key(column))
            {
                out.text(&row.table)
                    .text(&row.name)
                    .text(column)
                    .real(number(row.published.get(column)))
                    .real(number(row.measured.get(column)));
            }
        })?;
        let latex: Vec<String> = tables::reproduction(reproduction).iter().map(|(_, table)| table.latex()).collect();
        self.finish(&reproduction_page(reproduction), &latex.join("\n"), reproduction)
    }
}

const WHO: [(&str, Kind); 4] =
    [("defense", Kind::Text), ("attack", Kind::Text), ("attacker", Kind::Text), ("view", Kind::Text)];

fn who<'a>(out: &'a mut Rows, defense: &str, scored: &Scored) -> &'a mut Rows {
    out.text(defense).text(&scored.attack).text(scored.attacker.name()).text(scored.view.name())
}

/// The columns of a score and of its interval's ends.
fn with_ends((name, estimate): (&str, Option<Estimate>)) -> [(String, f64); 3] {
    let parts = [
        ("", estimate.map(|e| e.value)),
        ("_low", estimate.and_then(|e| e.low)),
        ("_high", estimate.and_then(|e| e.high)),
    ];
    parts.map(|(ending, value)| (format!("{name}{ending}"), value.unwrap_or(f64::NAN)))
}

fn figures(scored: &Scored) -> Vec<(String, f64)> {
    let (score, cost, found) = (&scored.score, &scored.cost, scored.score.detection.as_ref());
    let estimates: [(&str, Option<Estimate>); 7] = [
        ("accuracy", Some(score.accuracy)),
        ("macro_f1", Some(score.macro_f1)),
        ("weighted_f1", Some(score.weighted_f1)),
        ("tpr", found.map(|found| found.tpr)),
        ("wrong_positive_rate", found.map(|found| found.wrong_positive_rate)),
        ("fpr", found.and_then(|found| found.fpr)),
        ("precision", found.and_then(|found| found.precision)),
    ];
    let plain = [
        ("groups", score.accuracy.groups as f64),
        ("chance", score.chance),
        ("largest_class", score.largest_class),
        ("bandwidth", cost.bandwidth),
        ("added_bytes_per_second", cost.added_bytes_per_second),
        ("delay_mean_ms", cost.delay_ms.mean),
        ("delay_p99_ms", cost.delay_ms.p99),
        ("load_time", cost.load_time),
        ("queue_mean_bytes", cost.queue_mean_bytes),
        ("queue_peak_bytes", cost.queue_peak_bytes as f64),
    ];
    estimates.into_iter().flat_map(with_ends).chain(plain.map(|(name, value)| (name.to_owned(), value))).collect()
}

fn write_scores(path: &Path, results: &Results) -> Result<()> {
    let first = figures(&results.results[0]);
    let columns: Vec<(&str, Kind)> =
        WHO.into_iter().chain(first.iter().map(|(name, _)| (name.as_str(), Kind::Real))).collect();
    plain_table(path, &columns, results.results.len(), |part, out| {
        figures(&results.results[part])
            .into_iter()
            .fold(who(out, &results.results[part].defense, &results.results[part]), |out, (_, value)| out.real(value));
    })
}

/// The samples that a defense was tested on, with their recordings' names. The first serves all that have none of their own.
struct Tested<'a> {
    defense: &'a str,
    dataset: &'a Dataset,
    names: Vec<String>,
}

fn write_predictions(path: &Path, results: &Results, tested: &[Tested]) -> Result<()> {
    let own = [
        ("sample", Kind::Text),
        ("start_seconds", Kind::Real),
        ("group", Kind::Integer),
        ("label", Kind::Text),
        ("predicted", Kind::Text),
        ("confidence", Kind::Real),
    ];
    let classes = results.data.classes.iter().map(|class| &class.name);
    let answers: Vec<String> = match results.question {
        Question::Presence => {
            classes.flat_map(|name| ["idle", "active"].map(|state| format!("{name}: {state}"))).collect()
        }
        _ => classes.cloned().collect(),
    };
    plain_table(path, &[&WHO[..], &own].concat(), results.results.len(), |part, out| {
        let own = tested.iter().find(|own| own.defense == results.results[part].defense);
        let Tested { dataset, names, .. } = own.unwrap_or(&tested[0]);
        let defense = abridged(&results.results[part].defense);
        for decision in &results.results[part].decisions {
            let sample = &dataset.samples[decision.sample];
            who(out, &defense, &results.results[part])
                .text(&names[sample.recording])
                .real(dataset.offset(sample))
                .integer(decision.group);
            out.text(&answers[decision.truth])
                .text(&answers[decision.answer])
                .real((f64::from(decision.confidence) * 1e6).round() / 1e6);
        }
    })
}
