//! Applications: one trace for each two-way flow.

use rayon::prelude::*;
use wiretell_core::{FlowRule, Intake, Recording, Timestamp, Trace};

use super::labels::is_label_table;
use super::naming::without_serial;
use super::sites::{class_depth, class_folders, side_of};
use super::{FileFacts, FlowLabels, Loaded, full_name};
use crate::capture::flows::Timeouts;
use crate::capture::{Capture, Found, Summary, conversations};
use crate::content::{self, Content};
use crate::discover::stem;
use crate::{Fault, Source};

/// Hands on the flows that the rule keeps. A label table that lies among the data gives nothing.
fn read(source: &Source, rule: FlowRule, mut kept: impl FnMut(Found)) -> Result<Option<(Summary, Intake)>, Fault> {
    let (timeouts, mut left_out) =
        (Timeouts { idle: rule.idle_seconds, active: rule.active_seconds }, Intake::default());
    let mut read = |capture| {
        conversations(capture, &source.name, timeouts, |found| match rule.leaves_out(&found.trace) {
            Some(reason) => left_out.skip(reason, found.trace.packets.len()),
            None => kept(found),
        })
    };
    let no_flows = || Fault::content("not a capture, nor a table of packets with addresses, so it holds no flows");
    let (summary, mut intake) = match content::open(&source.path)? {
        Content::Capture(reader) => read(Capture::Binary(reader))?,
        Content::Text(bytes) => {
            let text = content::decode(&bytes);
            match Capture::from_text(&text) {
                Some(capture) => read(capture)?,
                None if is_label_table(&text) || FlowLabels::is_table(&text) => return Ok(None),
                None => return Err(no_flows()),
            }
        }
        Content::Zip(_) => return Err(no_flows()),
    };
    intake.merge(left_out);
    Ok(Some((summary, intake)))
}

/// Streams the flows of all files, in no order and from several threads, and gives the account of them.
pub fn stream_flows(sources: &[Source], rule: FlowRule, visit: impl Fn(&Trace) + Sync) -> Intake {
    let accounts: Vec<_> = sources.par_iter().map(|source| read(source, rule, |found| visit(&found.trace))).collect();
    let mut all = Intake::default();
    for (source, account) in sources.iter().zip(accounts) {
        match account {
            Ok(account) => all.merge(account.unwrap_or_default().1),
            Err(fault) => all.problem(&source.name, fault),
        }
    }
    all
}

/// Reads flows. Each is named by its file and its number there, and its group is its file unless the table names one.
pub fn app_recordings(
    sources: &[Source],
    labels: Option<&FlowLabels>,
    rule: FlowRule,
    file_done: &(dyn Fn() + Sync),
) -> Loaded {
    let flows_of = |source: &Source| {
        let mut flows = Vec::new();
        let account = read(source, rule, |found| flows.push(found));
        flows.sort_unstable_by_key(|found| found.order);
        file_done();
        Ok::<_, Fault>(account?.map(|account| (account, flows)))
    };
    let (mut loaded, mut captures) = (Loaded::default(), Vec::new());
    for (place, result) in sources.par_iter().with_max_len(1).map(flows_of).collect::<Vec<_>>().into_iter().enumerate()
    {
        match result {
            Err(fault) => loaded.intake.problem(&sources[place].name, fault),
            Ok(None) => {}
            Ok(Some(((summary, intake), flows))) => {
                loaded.intake.merge(intake);
                captures.push((
                    &sources[place],
                    summary.span.map_or(Timestamp(0), |span| span.0),
                    summary.is_dated(),
                    flows,
                ));
                let (format, packets) = (summary.format, summary.packets);
                loaded.files.push(FileFacts { source: place, format, packets, capture: Some(summary) });
            }
        }
    }
    let (depth, no_table) = (class_depth(captures.iter().map(|capture| capture.0)), FlowLabels::default());
    let labels = labels.unwrap_or(&no_table);
    for (source, opened, is_dated, flows) in captures {
        let own_label = class_folders(source).nth(depth).unwrap_or(without_serial(stem(&source.name)));
        let mut of_file = Recording {
            label: (!labels.gives_labels()).then(|| own_label.to_owned()),
            group: Some(source.name.clone()),
            side: side_of(source),
            ..Recording::default()
        };
        labels.plain.for_path(&source.path, "").into_iter().for_each(|row| row.apply(&mut of_file));
        let row_of = labels.for_capture(&source.path, opened);
        loaded.recordings.extend(flows.into_iter().zip(1usize..).map(|(found, number)| {
            let mut recording = Recording { name: full_name(&source.name, &number.to_string()), ..of_file.clone() };
            row_of(&found).into_iter().for_each(|row| row.apply(&mut recording));
            Recording { trace: Trace { start: found.trace.start.filter(|_| is_dated), ..found.trace }, ..recording }
        }));
    }
    loaded.intake.notes.push(rule.to_string());
    loaded
}
