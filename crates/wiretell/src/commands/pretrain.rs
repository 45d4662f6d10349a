//! `pretrain`.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use wiretell_audit::{Progress, with_commas};
use wiretell_core::{Error, Intake, Pretrained, Result, Seed};
use wiretell_io::discover;
use wiretell_io::read::stream_flows;
use wiretell_io::write::{Stored, check_unused};
use wiretell_nn::{Albert, Encoder, Pretraining, pretrain};
use wiretell_report::tables::{packets_line, pretraining_line};
use wiretell_report::terminal::paragraph;

use crate::args::PretrainArgs;
use crate::encoders;
use crate::load::check_not_input;
use crate::workbench::{Workbench, locked};

/// Trains on the captures, and adds their flows to what the encoder has seen.
fn learn(
    encoder: &mut Encoder,
    args: &PretrainArgs,
    seed: Seed,
    workbench: &Workbench,
) -> Result<(Pretrained, Intake)> {
    let sources = discover(&args.paths, &[])?;
    args.output.iter().try_for_each(|output| check_not_input(output, sources.iter().map(|source| &source.path)))?;
    let (seen, account) = (Mutex::new(BTreeSet::from_iter(encoder.seen.iter().copied())), OnceLock::new());
    let scan = |visit: &(dyn Fn(&[u8]) + Sync)| {
        let intake = stream_flows(&sources, args.flows.rule(), |trace| {
            locked(&seen).extend(trace.identities().next());
            trace
                .flow
                .iter()
                .flat_map(|flow| &flow.payloads)
                .take(args.packets.into())
                .for_each(|payload| visit(&payload.bytes));
        });
        account.get_or_init(|| (workbench.console.warn_of(&intake), intake).1);
        Ok(())
    };
    workbench.plan(1);
    workbench.step("encoder");
    let plan = Pretraining { steps: args.steps.map(|steps| steps as usize), batch: args.batch.into(), rate: args.rate };
    let pretrained = pretrain(encoder, &scan, plan, seed, workbench)?;
    let intake = account.into_inner().unwrap_or_default();
    if pretrained.packets == 0 {
        return Err(Error::Input(format!(
            "no TCP or UDP payload to learn from. {}",
            packets_line(&intake, intake.packets_used())
        )));
    }
    encoder.seen = locked(&seen).iter().copied().collect();
    Ok((pretrained, intake))
}

pub fn run(args: &PretrainArgs, seed: Seed, workbench: &Workbench) -> Result<()> {
    args.export.as_deref().map(check_unused).transpose()?;
    args.output.iter().try_for_each(|output| check_not_input(output, &args.from))?;
    let mut encoder = match &args.from {
        Some(path) => encoders::read(path)?,
        None => Encoder::untrained(args.size.unwrap_or(Albert::SIZES[0].1), args.overlap),
    };
    let learnt = (!args.paths.is_empty()).then(|| learn(&mut encoder, args, seed, workbench)).transpose()?;
    if let Some(path) = &args.output {
        Stored::Encoder.write(path, &encoder.to_bytes()?)?;
    }
    args.export.iter().try_for_each(|folder| encoders::export(folder, &encoder))?;

    let outputs: Vec<String> = args.output.iter().chain(&args.export).map(|path| path.display().to_string()).collect();
    let Albert { hidden, layers, .. } = encoder.albert;
    let mut lines =
        vec![format!("Wrote an encoder of {} x {layers} to {}.", with_commas(hidden), outputs.join(" and "))];
    if let Some((pretrained, intake)) = &learnt {
        lines.extend([packets_line(intake, intake.packets_used()), pretraining_line(pretrained)]);
    }
    let (pretrained, data) = learnt.unzip();
    let format = wiretell_audit::results::FORMAT;
    let all = serde_json::json!({"format": format, "outputs": outputs, "sizes": encoder.albert, "pretrained": pretrained, "data": data});
    workbench.console.print(&all, || paragraph(lines))
}
