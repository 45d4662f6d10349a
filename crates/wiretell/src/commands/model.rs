//! `train` and `predict`.

use std::path::Path;

use wiretell_audit::stored::{Guess, Prediction, Seen, StoredModel, TracePrediction};
use wiretell_audit::task::{DeviceOptions, Observer};
use wiretell_audit::{Progress, percent};
use wiretell_core::{Error, Host, Result, Seed, Task};
use wiretell_io::Fault;
use wiretell_io::write::{Kind, Stored};
use wiretell_report::Table;

use super::Written;
use crate::args::{PlanArgs, PredictArgs, TrainArgs};
use crate::defenses;
use crate::load::{cut, cut_to_learn};
use crate::output::{plain_table, table_format};
use crate::workbench::Workbench;

/// Most flows of a capture are of no application that a model knows.
const UNKNOWN_FLOW_BELOW: f64 = 0.5;

pub fn train(args: &TrainArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let console = workbench.console;
    let task = args.task.into();
    let options = args.windows.options(task, &args.input)?;
    if options.observer != Observer::Device {
        return Err(Error::Usage("a kept model names one device; --observer is for `audit` and `defend`".into()));
    }
    let (attack, view) = (args.attack.as_slice().into(), args.view.as_slice().into());
    let plan = PlanArgs { attack, view, defense: vec![args.defense.clone()], ..PlanArgs::default() };
    let plan = plan.plan(task, options.direction, seed, workbench)?;
    let (recordings, mut intake) = args.input.read(task, &args.input.sources([&args.output], &[])?, console)?;
    let dataset = cut_to_learn(task, recordings, &options, &mut intake)?;
    workbench.plan(1);
    workbench.step(&format!("training {}", plan.attacks[0].spec));
    let mut model =
        StoredModel::train(&dataset, &plan.attacks[0], plan.defenses.first(), options.direction, seed, workbench)?;
    model.flows = (task == Task::Apps).then(|| args.input.flows.rule());
    Stored::Model.write(&args.output, &model.to_bytes()?)?;
    let what = format!("classes of {}", model.attack);
    Written::new(&args.output, (model.classes.len(), &what), intake).print(String::new(), console)
}

fn seen(prediction: &Prediction) -> &'static str {
    match prediction.in_training {
        Some(Seen::Copy) => "copy",
        Some(Seen::SamePeriod) => "same-period",
        None => "",
    }
}

/// Each window of each trace, then the whole trace, which has no start.
fn lines(predictions: &[TracePrediction]) -> impl Iterator<Item = (&TracePrediction, Option<f64>, &Prediction)> {
    predictions.iter().flat_map(|trace| {
        let windows = trace.windows.iter().map(move |window| (trace, Some(window.start_seconds), &window.prediction));
        windows.chain([(trace, None, &trace.prediction)])
    })
}

fn write_predictions(path: &Path, predictions: &[TracePrediction]) -> Result<()> {
    let columns = [
        ("trace", Kind::Text),
        ("start_seconds", Kind::Real),
        ("rank", Kind::Integer),
        ("label", Kind::Text),
        ("confidence", Kind::Real),
        ("in_training", Kind::Text),
        ("answer", Kind::Text),
    ];
    let has_ends = predictions.iter().any(|trace| trace.ends.is_some());
    let ends = [("client", Kind::Text), ("server", Kind::Text)].into_iter().filter(|_| has_ends);
    plain_table(path, &columns.into_iter().chain(ends).collect::<Vec<_>>(), 1, |_, out| {
        for (trace, start, prediction) in lines(predictions) {
            for (rank, guess) in (1..).zip(&prediction.top) {
                out.text(&trace.name)
                    .real(start.unwrap_or(f64::NAN))
                    .integer(rank)
                    .text(&guess.label)
                    .real(guess.confidence.into())
                    .text(seen(prediction))
                    .text(&prediction.label);
                trace.ends.iter().flatten().for_each(|end| _ = out.text(&end.to_string()));
            }
        }
    })
}

fn text(predictions: &[TracePrediction], task: Task) -> String {
    let guess = |guess: &Guess| format!("{} {}", guess.label, percent(guess.confidence.into()));
    let row = |(trace, start, prediction): (&TracePrediction, Option<f64>, &Prediction)| {
        let window = (task == Task::Devices).then(|| start.map_or("all".into(), |start| format!("{start:.1} s")));
        let ends = trace.ends.map(|[client, server]| format!("{client} > {server}"));
        let is_named = prediction.label == prediction.top[0].label;
        let answer = if is_named { guess(&prediction.top[0]) } else { prediction.label.clone() };
        let others = prediction.top[usize::from(is_named)..].iter().map(guess).collect::<Vec<_>>().join(", ");
        [trace.name.clone()]
            .into_iter()
            .chain(window)
            .chain(ends)
            .chain([answer, seen(prediction).into(), others])
            .collect()
    };
    let part = [(Task::Devices, "window"), (Task::Apps, "flow")].into_iter().find(|part| part.0 == task);
    let header = ["trace"].into_iter().chain(part.map(|part| part.1)).chain(["answer", "in training", "next guesses"]);
    Table::new(&header.collect::<Vec<_>>(), usize::MAX).with(lines(predictions).map(row)).text()
}

pub fn predict(args: &PredictArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let console = workbench.console;
    args.output.as_deref().map(table_format).transpose()?;
    let model = StoredModel::from_bytes(&Stored::Model.read(&args.model)?)
        .map_err(|error| Fault::from(error).in_file(&args.model))?;
    let mut input = args.input.clone();
    model.flows.into_iter().for_each(|rule| input.flows.follow(rule));
    let defense = defenses::named(&args.defense, model.direction, workbench)?;
    let sources = args.input.sources(&args.output, std::slice::from_ref(&args.model))?;
    let (recordings, mut intake) = input.read(model.task, &sources, console)?;
    let usual = DeviceOptions::default();
    let options = DeviceOptions { window: model.window.unwrap_or(usual.window), direction: model.direction, ..usual };
    let names: Vec<String> = recordings.iter().map(|recording| recording.name.clone()).collect();
    let dataset = cut(model.task, recordings, &options, &mut intake)?;
    console.count("predicting", 1);
    let unknown_below = args.unknown_below.unwrap_or(if model.task == Task::Apps { UNKNOWN_FLOW_BELOW } else { 0.0 });
    let predictions = model.predict(&dataset, defense.as_ref(), unknown_below as f32, seed, workbench.device())?;
    let answered: std::collections::HashSet<&String> = predictions.iter().map(|prediction| &prediction.name).collect();
    names
        .iter()
        .filter(|name| !answered.contains(name))
        .for_each(|name| console.say(&format!("warning: {name}: no traffic that the model observes")));
    if let remembered @ 1.. = predictions.iter().filter(|trace| trace.prediction.in_training.is_some()).count() {
        console.say(&format!(
            "warning: {remembered} of {} traces were in the training data, or captured during it; their confidence says nothing about new traffic",
            predictions.len()
        ));
    }
    args.output.as_deref().map_or(Ok(()), |path| write_predictions(path, &predictions))?;
    let format = wiretell_audit::results::FORMAT;
    let all = serde_json::json!({"format": format, "task": model.task, "attack": model.attack, "predictions": predictions, "problems": intake.problems});
    console.print(&all, || text(&predictions, model.task))
}
