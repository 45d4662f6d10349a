//! `extract traces` and `defend`, which both write traces.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use rayon::prelude::*;
use wiretell_audit::defended;
use wiretell_core::{
    CELL_BYTES, Dataset, Error, Fold, Observation, Output, Overflow, Packet, Protocol, Result, Seed, SizeUnit, Task,
    Timestamp, UNMONITORED,
};
use wiretell_io::write::{
    Kind, LabelledRows, PcapWriter, Rows, TableFormat, write_file, write_folder, write_trace_line, write_traces_npz,
};
use wiretell_io::{Fault, stem};

use super::Written;
use crate::Keep;
use crate::args::{DefendArgs, DelayPlanArgs, TraceArgs};
use crate::console::Console;
use crate::load::cut;
use crate::output::table_format;
use crate::workbench::Workbench;

/// The table format that a path names, or `None` for a folder: a name without an extension.
pub fn folder_or_table(path: &Path) -> Result<Option<TableFormat>> {
    if path.is_dir() || path.extension().is_none() { Ok(None) } else { table_format(path).map(Some) }
}

/// A distinct, harmless relative path for each recording, from which its label reads back.
pub fn file_names(dataset: &Dataset) -> Vec<String> {
    let harmless = |part: &str| {
        part.trim_start_matches(['.', '~']).replace(|c: char| c.is_control() || "/\\:*?\"<>|".contains(c), "_")
    };
    let says_label = |recording: &wiretell_core::Recording| {
        let stem = stem(&recording.name);
        let by_name = stem.rsplit_once(['-', '_']).map_or(UNMONITORED, |parts| parts.0);
        !recording.name.contains(['/', '#']) && recording.label.as_deref().is_none_or(|label| label == by_name)
    };
    let is_flat = dataset.task == Task::Sites && dataset.recordings.iter().all(says_label);
    let mut taken = HashSet::new();
    let name = |(index, recording): (usize, &wiretell_core::Recording)| {
        let folder =
            recording.label.as_deref().filter(|_| !is_flat).map_or(String::new(), |label| harmless(label) + "/");
        let (file, own) = recording.name.split_once('#').unwrap_or((&recording.name, ""));
        let name = format!(
            "{}{}",
            folder.trim_start_matches('/'),
            harmless(if own.is_empty() || dataset.window.is_some() { stem(file) } else { stem(own) })
        );
        if !name.ends_with('/') && !name.is_empty() && taken.insert(name.to_lowercase()) {
            name
        } else {
            format!("{name}.{index}")
        }
    };
    dataset.recordings.iter().enumerate().map(name).collect()
}

/// Writes one file of a folder that is being filled.
pub fn write_new(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> Result<(), Fault>) -> Result<(), Fault> {
    path.parent().filter(|folder| !folder.exists()).map_or(Ok(()), std::fs::create_dir_all)?;
    let mut file = BufWriter::with_capacity(1 << 16, File::create_new(path)?);
    write(&mut file)?;
    Ok(file.flush()?)
}

/// Hands `write` each packet that one recording sends, with the real bytes in it.
fn sent(
    observation: &Observation,
    recording: usize,
    mut write: impl FnMut(&Packet, u32) -> std::io::Result<()>,
) -> Result<(), Fault> {
    let mut failed = None;
    let streamed = observation.stream(recording, &mut |output| match output {
        Output::Sent { packet, real } => {
            write(&packet, real).map_err(|error| (failed = Some(error), Overflow { limit: 0 }).1)
        }
        Output::Dropped { .. } => Ok(()),
    });
    failed.map_or_else(|| Ok(streamed.map_err(Error::from)?), |error| Err(error.into()))
}

/// Cells, if the trace counted them and the defense left every packet one cell.
fn written_unit(observation: &Observation, recording: usize) -> SizeUnit {
    let mut all_cells = |output| match output {
        Output::Sent { packet, .. } if packet.size != CELL_BYTES => Err(Overflow { limit: 0 }),
        _ => Ok(()),
    };
    let is_cells = observation.dataset().recordings[recording].trace.unit == SizeUnit::Cells;
    if is_cells && observation.stream(recording, &mut all_cells).is_ok() { SizeUnit::Cells } else { SizeUnit::Bytes }
}

fn write_rows(path: &Path, observation: &Observation, with_real: bool, console: &Console) -> Result<()> {
    let recordings = &observation.dataset().recordings;
    let mut columns = vec![
        ("trace", Kind::Text),
        ("label", Kind::Text),
        ("time", Kind::Real),
        ("direction", Kind::Text),
        ("size", Kind::Integer),
    ];
    let is_dated = recordings.iter().all(|recording| recording.trace.start.is_some());
    columns.extend(is_dated.then_some([("protocol", Kind::Text), ("start_ns", Kind::Integer)]).into_iter().flatten());
    let has_groups = recordings.iter().any(|recording| recording.group.is_some());
    columns.extend(has_groups.then_some(("group", Kind::Text)));
    columns.extend(with_real.then_some(("real_bytes", Kind::Integer)));
    let fill = |index: usize, out: &mut Rows| {
        let (recording, unit) = (&recordings[index], written_unit(observation, index));
        sent(observation, index, |packet, real| {
            out.text(&recording.name)
                .text(recording.label.as_deref().unwrap_or_default())
                .real(packet.time)
                .text(packet.direction.name());
            out.integer(packet.size / unit.bytes());
            if let Some(start) = recording.trace.start.filter(|_| is_dated) {
                out.text(if packet.protocol == Protocol::Tcp { "tcp" } else { "udp" }).integer(start.0);
            }
            has_groups.then(|| out.text(recording.group.as_deref().unwrap_or_default()));
            with_real.then(|| out.integer(real));
            Ok(())
        })
    };
    let check = |parts: &[Result<(), Fault>]| {
        parts.iter().find_map(|part| part.as_ref().err()).map_or(Ok(()), |f| Err(Fault::Content(f.to_string())))
    };
    console.write_table(path, &columns, recordings.len(), fill, check)
}

/// Gives the packets that did not fit.
fn write_wflib(path: &Path, observation: &Observation, length: Option<u32>) -> Result<usize> {
    let recordings = &observation.dataset().recordings;
    let packets = |recording: usize| {
        let mut packets = Vec::new();
        // Measuring the cost has run every trace to its end before, so this cannot fail.
        let _ = sent(observation, recording, |packet, _| {
            packets.push(*packet);
            Ok(())
        });
        packets
    };
    let lengths: Vec<usize> = (0..recordings.len()).into_par_iter().map(|recording| packets(recording).len()).collect();
    let length = length.map_or(lengths.iter().copied().max().unwrap_or(0), |length| length as usize);
    let names = recordings.iter().map(|recording| recording.name.clone()).collect();
    let rows = LabelledRows {
        names,
        labels: recordings.iter().map(|recording| recording.label.as_deref().unwrap_or_default()).collect(),
    };
    let is_cells =
        (0..recordings.len()).into_par_iter().all(|index| written_unit(observation, index) == SizeUnit::Cells);
    write_traces_npz(path, &rows, (length, if is_cells { SizeUnit::Cells } else { SizeUnit::Bytes }), packets)?;
    Ok(lengths.iter().map(|own| own.saturating_sub(length)).sum())
}

fn write_capture(
    file: &mut BufWriter<File>,
    observation: &Observation,
    recordings: impl Iterator<Item = usize>,
) -> Result<(), Fault> {
    let (dataset, mut writer) = (observation.dataset(), PcapWriter::new(file)?);
    for index in recordings {
        // A device keeps one address over its captures; page loads may share their times, so each gets its own.
        let class = dataset.samples[dataset.samples_of(index).start]
            .label
            .classes()
            .first()
            .filter(|_| !dataset.has_label_sets());
        let host = if dataset.task == Task::Devices { class.copied().unwrap_or(0) } else { index };
        let start = dataset.recordings[index].trace.start.unwrap_or(Timestamp(0));
        sent(observation, index, |packet, _| writer.write(host, start, packet))?;
    }
    Ok(())
}

/// A capture for each device's recording or each flow, or Wang's two columns for each page load.
fn write_files(path: &Path, observation: &Observation) -> Result<()> {
    let dataset = observation.dataset();
    let write = |folder: &Path, (index, name): (usize, String)| match dataset.task {
        Task::Devices | Task::Apps => {
            write_new(&folder.join(name + ".pcap"), |file| write_capture(file, observation, std::iter::once(index)))
        }
        Task::Sites => write_new(&folder.join(name), |file| {
            let unit = written_unit(observation, index);
            sent(observation, index, |packet, _| write_trace_line(file, packet, unit))
        }),
    };
    Ok(write_folder(path, |folder| {
        file_names(dataset).into_par_iter().enumerate().try_for_each(|named| write(folder, named))
    })?)
}

enum Target {
    Capture,
    Table(TableFormat),
    Folder,
}

impl Target {
    fn of(path: &Path) -> Result<Self> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pcap")) {
            return Ok(Self::Capture);
        }
        let unknown =
            |_| Error::Usage(format!("{} must end in .csv, .parquet, .npz or .pcap, or name a folder", path.display()));
        Ok(folder_or_table(path).map_err(unknown)?.map_or(Self::Folder, Self::Table))
    }

    /// Gives the packets that were cut off.
    fn write(
        self,
        path: &Path,
        observation: &Observation,
        length: Option<u32>,
        with_real: bool,
        console: &Console,
    ) -> Result<usize> {
        let dataset = observation.dataset();
        match self {
            Self::Table(TableFormat::Npz) if dataset.task == Task::Sites => {
                return write_wflib(path, observation, length);
            }
            Self::Table(_) => write_rows(path, observation, with_real, console)?,
            Self::Capture => {
                let mut in_time: Vec<usize> = (0..dataset.recordings.len()).collect();
                in_time.sort_by_key(|&index| dataset.recordings[index].trace.start);
                write_file(path, |file| write_capture(file, observation, in_time.into_iter()))?;
            }
            Self::Folder => write_files(path, observation)?,
        }
        Ok(0)
    }
}

pub fn extract(args: &TraceArgs, length: Option<u32>, console: &Console) -> Result<()> {
    let (task, target) = (args.task.into(), Target::of(&args.output)?);
    if length.is_some() && !(task == Task::Sites && matches!(target, Target::Table(TableFormat::Npz))) {
        return Err(Error::Usage("--length is for page loads in .npz".into()));
    }
    let options = args.windows.options(task, &args.input)?;
    let (recordings, mut intake) = args.input.read(task, &args.input.sources([&args.output], &[])?, console)?;
    let dataset = cut(task, recordings, &options, &mut intake)?;
    if console.keep == Keep::Dataset {
        console.reply(|reply| reply.dataset = Some(dataset));
        return Ok(());
    }
    intake.skip(
        "beyond --length",
        target.write(&args.output, &Observation::undefended(&dataset), length, false, console)?,
    );
    Written::new(&args.output, (dataset.recordings.len(), "traces"), intake).print(String::new(), console)
}

pub fn defend(task: Task, args: &DefendArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    let console = workbench.console;
    args.topology.check_unused()?;
    if args.delay_plan != DelayPlanArgs::default() {
        return Err(Error::Usage("--attack, --resolution, --max-hold and --replace are for the task topology".into()));
    }
    let spec = args
        .defense
        .as_deref()
        .ok_or(Error::Usage("name the defense with --defense SPEC; see `wiretell list`".into()))?;
    let target = Target::of(&args.output)?;
    let options = args.windows.options(task, &args.input)?;
    let defense = crate::defenses::named(spec, options.direction, workbench)?;
    let (recordings, mut intake) = args.input.read(task, &args.input.sources([&args.output], &[])?, console)?;
    let dataset = cut(task, recordings, &options, &mut intake)?;
    console.count("defending", 1);
    let (observation, _) = defended(&dataset, defense.as_ref(), &Fold::all_training(&dataset), seed)?;
    let cost = wiretell_defense::measure_cost(&observation)?;
    target.write(&args.output, &observation, None, true, console)?;
    intake.notes.extend(defense.and_then(|defense| defense.value.guarantee()));
    let table = wiretell_report::tables::cost_table([(spec, &cost)]).text();
    let written = Written::new(&args.output, (dataset.recordings.len(), "defended traces"), intake);
    Written { cost: Some(cost), ..written }.print(format!("\n{table}"), console)
}
