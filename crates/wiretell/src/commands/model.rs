//! `train` and `predict`.

use std::path::Path;

use wiretell_audit::stored::{Guess, Prediction, Seen, StoredModel, TracePrediction};
use wiretell_audit::task::{DeviceOptions, Observer};
use wiretell_audit::{Plan, Progress, defense_named, percent};
use wiretell_core::{Error, Host, Result, Seed, Task};
use wiretell_io::Fault;
use wiretell_io::write::{Kind, read_model, write_model};
use wiretell_report::Table;

use super::Written;
use crate::args::{PredictArgs, TrainArgs};
use crate::load::{cut, cut_to_learn};
use crate::output::{plain_table, table_format};
use crate::workbench::Workbench;

pub fn train(args: &TrainArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let console = workbench.console;
    let task = args.task.into();
    let options = args.windows.options(task)?;
    if options.observer != Observer::Device {
        return Err(Error::Usage("a kept model names one device; --observer is for `audit` and `defend`".into()));
    }
    let plan = Plan::new(task, args.attack.as_slice(), std::slice::from_ref(&args.defense), options.direction)?;
    let (recordings, mut intake) = args.input.read(task, &args.input.sources([&args.output], &[])?, console)?;
    let dataset = cut_to_learn(task, recordings, &options, &mut intake)?;
    workbench.plan(1);
    workbench.step(&format!("training {}", plan.attacks[0].spec));
    let model =
        StoredModel::train(&dataset, &plan.attacks[0], plan.defenses.first(), options.direction, seed, workbench)?;
    write_model(&args.output, &model.to_bytes()?)?;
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
fn lines(predictions: &[TracePrediction]) -> impl Iterator<Item = (&str, Option<f64>, &Prediction)> {
    predictions.iter().flat_map(|trace| {
        let windows = trace.windows.iter().map(|window| (&*trace.name, Some(window.start_seconds), &window.prediction));
        windows.chain([(&*trace.name, None, &trace.prediction)])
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
    ];
    plain_table(path, &columns, 1, |_, out| {
        for (name, start, prediction) in lines(predictions) {
            for (rank, guess) in (1..).zip(&prediction.top) {
                out.text(name)
                    .real(start.unwrap_or(f64::NAN))
                    .integer(rank)
                    .text(&guess.label)
                    .real(guess.confidence.into())
                    .text(seen(prediction));
            }
        }
    })
}

fn text(predictions: &[TracePrediction], task: Task) -> String {
    let guess = |guess: &Guess| format!("{} {}", guess.label, percent(guess.confidence.into()));
    let row = |(name, start, prediction): (&str, Option<f64>, &Prediction)| {
        let window = (task == Task::Devices).then(|| start.map_or("all".into(), |start| format!("{start:.1} s")));
        let others = prediction.top[1..].iter().map(guess).collect::<Vec<_>>().join(", ");
        [name.to_owned()]
            .into_iter()
            .chain(window)
            .chain([guess(&prediction.top[0]), seen(prediction).into(), others])
            .collect()
    };
    let header = ["trace", "window", "answer", "in training", "next guesses"]
        .into_iter()
        .filter(|&name| name != "window" || task == Task::Devices);
    Table::new(&header.collect::<Vec<_>>(), usize::MAX).with(lines(predictions).map(row)).text()
}

pub fn predict(args: &PredictArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let console = workbench.console;
    args.output.as_deref().map(table_format).transpose()?;
    let model =
        StoredModel::from_bytes(&read_model(&args.model)?).map_err(|error| Fault::from(error).in_file(&args.model))?;
    let defense = defense_named(&args.defense, model.direction)?;
    let sources = args.input.sources(&args.output, std::slice::from_ref(&args.model))?;
    let (recordings, mut intake) = args.input.read(model.task, &sources, console)?;
    let usual = DeviceOptions::default();
    let options = DeviceOptions { window: model.window.unwrap_or(usual.window), direction: model.direction, ..usual };
    let names: Vec<String> = recordings.iter().map(|recording| recording.name.clone()).collect();
    let dataset = cut(model.task, recordings, &options, &mut intake)?;
    console.count("predicting", 1);
    let predictions = model.predict(&dataset, defense.as_ref(), seed, workbench.device())?;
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
