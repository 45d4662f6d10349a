//! `extract features`.

use std::fmt::Write;
use std::path::Path;

use rayon::prelude::*;
use wiretell_attack::FeatureSet;
use wiretell_core::{Error, Extractor, Observation, Result, Sample, Task, View};
use wiretell_io::Fault;
use wiretell_io::write::{Kind, LabelledRows, TableFormat, write_features_npz, write_folder};

use super::Written;
use super::traces::{file_names, folder_or_table, write_new};
use crate::args::TraceArgs;
use crate::console::Console;
use crate::load::cut;

/// Recordings to a part of the table, so that small ones do not each pay for a hand-over between threads.
const PART: usize = 16;

/// Visits the features of each sample of one recording that counts by itself.
fn rows(
    observation: &Observation,
    set: FeatureSet,
    recording: usize,
    mut visit: impl FnMut(&Sample, Vec<f64>),
) -> wiretell_core::Result<()> {
    observation.visit(recording, &mut |index, observed| {
        let sample = &observation.dataset().samples[index];
        if sample.scored {
            visit(sample, set.extract(observed));
        }
    })
}

fn write_rows(path: &Path, observation: &Observation, set: FeatureSet, console: &Console) -> Result<()> {
    let (dataset, names) = (observation.dataset(), set.columns());
    let leading =
        [("sample", Kind::Text), ("label", Kind::Text), ("group", Kind::Integer), ("start_seconds", Kind::Real)];
    let leading = &leading[..if dataset.window.is_some() { 4 } else { 3 }];
    let columns: Vec<(&str, Kind)> =
        leading.iter().copied().chain(names.iter().map(|name| (name.as_str(), Kind::Real))).collect();
    let count = dataset.recordings.len();
    let part_size = if dataset.window.is_some() { 1 } else { PART };
    let fill = |part: usize, out: &mut wiretell_io::write::Rows| {
        (part * part_size..count.min((part + 1) * part_size)).try_for_each(|recording| {
            rows(observation, set, recording, |sample, values| {
                out.text(&dataset.recordings[recording].name).text(&dataset.label(sample)).integer(sample.group);
                dataset
                    .window
                    .map(|_| dataset.offset(sample))
                    .into_iter()
                    .chain(values)
                    .for_each(|value| _ = out.real(value));
            })
        })
    };
    console.write_table(path, &columns, count.div_ceil(part_size), fill, |parts| {
        Ok(parts.iter().cloned().collect::<Result<(), _>>()?)
    })
}

fn write_matrix(path: &Path, observation: &Observation, set: FeatureSet) -> Result<()> {
    let dataset = observation.dataset();
    let scored: Vec<usize> = (0..dataset.samples.len()).filter(|&index| dataset.samples[index].scored).collect();
    let samples = || scored.iter().map(|&index| &dataset.samples[index]);
    let labels: Vec<String> = samples().map(|sample| dataset.label(sample)).collect();
    let rows = LabelledRows {
        names: samples().map(|sample| dataset.name(sample)).collect(),
        labels: labels.iter().map(String::as_str).collect(),
    };
    Ok(write_features_npz(
        path,
        &rows,
        &set.columns(),
        &observation.samples(scored.clone()).map(|sample| set.extract(sample))?,
    )?)
}

/// Wang's feature files: the trace's name plus `f`, each value followed by a space, and `'X'` where one is absent.
fn write_wang_files(path: &Path, observation: &Observation, set: FeatureSet) -> Result<()> {
    let write = |folder: &Path, (recording, name): (usize, String)| -> Result<(), Fault> {
        let mut text = String::new();
        rows(observation, set, recording, |_, values| {
            for value in values {
                let _ = match value as i64 {
                    _ if value.is_nan() => write!(text, "'X' "),
                    whole if whole as f64 == value => write!(text, "{whole} "),
                    _ => write!(text, "{value} "),
                };
            }
        })?;
        write_new(&folder.join(name + "f"), |file| Ok(std::io::Write::write_all(file, text.as_bytes())?))
    };
    Ok(write_folder(path, |folder| {
        file_names(observation.dataset()).into_par_iter().enumerate().try_for_each(|named| write(folder, named))
    })?)
}

pub fn run(args: &TraceArgs, set: Option<&str>, view: View, console: &Console) -> Result<()> {
    let (task, format) = (args.task.into(), folder_or_table(&args.output)?);
    let usual = wiretell_attack::usual_features(task, view);
    if view != View::Sizes && task != Task::Apps {
        return Err(Error::Usage("--view is for the task apps".into()));
    }
    let set = wiretell_attack::feature_set(set.unwrap_or(usual))?;
    if format.is_none() && task != Task::Sites {
        return Err(Error::Usage("a file for each trace is for the task sites; write .csv, .parquet or .npz".into()));
    }
    let options = args.windows.options(task, &args.input)?;
    let (recordings, mut intake) = args.input.read(task, &args.input.sources([&args.output], &[])?, console)?;
    let dataset = cut(task, recordings, &options, &mut intake)?;
    let observation = Observation::undefended(&dataset).viewed(view);
    match format {
        Some(TableFormat::Npz) => write_matrix(&args.output, &observation, set)?,
        Some(_) => write_rows(&args.output, &observation, set, console)?,
        None => write_wang_files(&args.output, &observation, set)?,
    }
    let count = dataset.samples.iter().filter(|sample| sample.scored).count();
    Written::new(&args.output, (count, &format!("rows of {} features", set.name)), intake).print(String::new(), console)
}
