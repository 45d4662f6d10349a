//! One self-contained page: no script, and nothing fetched.

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;
use wiretell_audit::reproduce::Reproduction;
use wiretell_audit::results::{Outcome, Results};
use wiretell_core::{Intake, Task};

use crate::{Plot, Table, plot, printable, tables, tuning};

/// Problems listed on the page. `results.json` has them all.
const PROBLEMS_SHOWN: usize = 50;

const BOUNDS: &str = "Estimates from nearest neighbours, for these features and this much data. They are no guarantee: with few samples or poor features they understate what leaks. The aspects overlap, so their bits do not add up.";

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Block {
    Lead(String),
    Text(String),
    Aside(String),
    Code(String),
    Table(Table),
    Plot(Plot),
    /// Blocks that open on a click.
    Folded(String, Vec<Block>),
}

/// A report.
#[derive(Debug, Clone, Serialize)]
pub struct Page {
    title: String,
    subtitle: String,
    sections: Vec<(String, Vec<Block>)>,
}

impl Block {
    /// A verdict, with its summary first.
    pub(crate) fn verdict(verdict: &[String]) -> Vec<Self> {
        let details = verdict.iter().take(verdict.len().saturating_sub(1));
        verdict.last().cloned().map(Self::Lead).into_iter().chain(details.cloned().map(Self::Text)).collect()
    }
}

impl Page {
    /// Leaves out the sections that are empty.
    pub(crate) fn new(title: String, subtitle: String, sections: Vec<(&str, Vec<Block>)>) -> Self {
        let filled = sections.into_iter().filter(|section| !section.1.is_empty());
        Self { title, subtitle, sections: filled.map(|(heading, blocks)| (heading.into(), blocks)).collect() }
    }

    /// The page as HTML.
    pub fn html(&self) -> Result<String, minijinja::Error> {
        let mut environment = Environment::new();
        environment.add_filter("printable", |text: &str| printable(text));
        // The name's ending turns escaping on.
        environment.render_named_str("report.html", include_str!("report.html"), Serde(self))
    }

    /// Its plots.
    pub fn plots(&self) -> Vec<&Plot> {
        fn within(block: &Block) -> Vec<&Plot> {
            match block {
                Block::Plot(plot) => vec![plot],
                Block::Folded(_, blocks) => blocks.iter().flat_map(within).collect(),
                _ => Vec::new(),
            }
        }
        self.sections.iter().flat_map(|section| &section.1).flat_map(within).collect()
    }
}

fn table(table: Table) -> Option<Block> {
    (!table.is_empty()).then_some(Block::Table(table))
}

fn intake(intake: &Intake) -> Vec<Block> {
    let formats: Vec<String> = intake.files.iter().map(|(format, count)| format!("{count} ({format})")).collect();
    let problems =
        intake.problems.iter().take(PROBLEMS_SHOWN).map(|problem| vec![problem.file.clone(), problem.problem.clone()]);
    let title = format!("{} files left out or read in part", intake.problems.len());
    let files = (!formats.is_empty()).then(|| Block::Text(format!("Files read: {}.", formats.join(", "))));
    files
        .into_iter()
        .chain(intake.notes.iter().cloned().map(Block::Text))
        .chain(table(Table::new(&[&title, "why"], 2).with(problems)))
        .collect()
}

/// The report of an audit.
pub fn audit_page(results: &Results) -> Page {
    // The undefended case is open, and each defense a click away.
    let for_each_defense = |blocks: &dyn Fn(&Outcome) -> Vec<Block>| {
        let mut all = results.defenses.iter().map(|defense| (&defense.defense, blocks(results.strongest(defense))));
        let open = all.next().map(|first| first.1).unwrap_or_default();
        let folded = all
            .filter(|(_, blocks)| !blocks.is_empty())
            .map(|(name, blocks)| Block::Folded(format!("With {name}"), blocks));
        open.into_iter().chain(folded).collect::<Vec<_>>()
    };
    let class_blocks = |outcome: &Outcome| {
        vec![
            Block::Plot(plot::classes(results, outcome)),
            Block::Folded("Every class".into(), vec![Block::Table(tables::classes(results, outcome))]),
        ]
    };
    let plot_and_table = |plot: Option<Plot>, figures: Table| {
        plot.map(Block::Plot).into_iter().chain(table(figures)).collect::<Vec<_>>()
    };
    let scores = [Block::Table(tables::scores(results)), Block::Aside(tables::scores_caption(results))];
    let how = [
        Block::Code(results.command.clone()),
        Block::Text(format!("wiretell {}. {}", results.version, tables::data_line(results))),
        Block::Text(tables::packets_line(&results.data.intake, results.data.packets_used)),
    ];
    let seen = match results.task {
        Task::Apps => {
            "Each attacker saw its own view alone. Padding and dummies carry random bytes, and no defense hides names or addresses."
        }
        _ => "Attackers saw sizes, times and directions, and TCP or UDP where no tunnel hides it.",
    };
    let limits = format!(
        "{seen} Defenses are replayed open loop: real endpoints would react to delay, and dummies delay real packets only where a link is simulated."
    );
    let sections = vec![
        ("Verdict", Block::verdict(&results.verdict)),
        ("The search", results.tuning.iter().flat_map(tuning::blocks).collect()),
        ("What each view gives", plot::views(results).map(Block::Plot).chain(table(tables::splits(results))).collect()),
        ("Cost against leakage", plot_and_table(Some(plot::cost_against_leakage(results)), tables::costs(results))),
        ("Scores", scores.into_iter().chain(tables::control_lines(results).map(Block::Aside)).collect()),
        (
            "What any attacker could learn",
            table(tables::bounds(results)).into_iter().flat_map(|table| [table, Block::Aside(BOUNDS.into())]).collect(),
        ),
        ("More training data", plot_and_table(plot::data_curves(results), tables::data_curves(results))),
        ("Listening longer", plot_and_table(plot::listening(results), tables::listening(results))),
        (
            "Confusion",
            for_each_defense(&|outcome| plot::confusion(results, outcome).map(Block::Plot).into_iter().collect()),
        ),
        ("Most exposed and worst classes", for_each_defense(&class_blocks)),
        ("Precision and recall", plot_and_table(plot::precision_recall(results), tables::base_rates(results))),
        ("Learning curves", plot::learning_curves(results).map(Block::Plot).collect()),
        ("Window length", plot::window_sweep(results).map(Block::Plot).into_iter().collect()),
        ("What the attacker reads", plot::importance(results).map(Block::Plot).collect()),
        (
            "Before and after each defense",
            results.defenses.iter().filter_map(|defense| plot::example(results, defense)).map(Block::Plot).collect(),
        ),
        (
            "How it was run",
            how.into_iter().chain(intake(&results.data.intake)).chain([Block::Aside(limits)]).collect::<Vec<_>>(),
        ),
    ];
    Page::new(format!("wiretell audit: {}", results.task.name()), tables::data_line(results), sections)
}

/// The report of a reproduction.
pub fn reproduction_page(reproduction: &Reproduction) -> Page {
    let mut sections: Vec<_> = tables::reproduction(reproduction)
        .into_iter()
        .map(|(title, table)| (title, vec![Block::Table(table)]))
        .collect();
    sections.push(("Figures", reproduction.curves.iter().map(|curves| Block::Plot(plot::curves(curves))).collect()));
    sections.push((
        "How it was run",
        reproduction.notes.iter().cloned().map(Block::Text).chain(intake(&reproduction.data)).collect(),
    ));
    let subtitle = format!("The source's own protocol, flaws included, run by wiretell {}.", reproduction.version);
    Page::new(format!("wiretell reproduce: {}", reproduction.paper), subtitle, sections)
}
