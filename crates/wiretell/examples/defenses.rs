//! Times each defense on one thread: `cargo run --release --example defenses -- TRACES SPEC...`. Reading is not counted.

#![allow(clippy::print_stdout)]

use std::time::Instant;

use wiretell_core::{Fold, Intake, Output, Result, Seed};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let sources = wiretell_io::discover(&Vec::from_iter(arguments.first().map(Into::into)), &[])?;
    let recordings = wiretell_io::read::site_recordings(&sources, None, &[], &|| ()).recordings;
    let dataset = wiretell_audit::task::site_dataset(recordings, &mut Intake::default());
    let traces = dataset.recordings.len();
    println!("| Defense | Seconds for {traces} traces | ms a trace | Packets sent |\n|---|---|---|---|");
    for spec in arguments.iter().skip(1) {
        let (defense, began, mut sent) = (wiretell_audit::defense_named(spec, None)?, Instant::now(), 0u64);
        let (observation, _) =
            wiretell_audit::defended(&dataset, defense.as_ref(), &Fold::all_training(&dataset), Seed(0))?;
        let mut packets = Vec::new();
        for trace in 0..traces {
            observation.stream(trace, &mut |output| {
                if let Output::Sent { packet, .. } = output {
                    packets.push((packet.time, packet.size, packet.direction));
                }
                Ok(())
            })?;
            sent += std::hint::black_box(&packets).len() as u64;
            packets.clear();
        }
        let seconds = began.elapsed().as_secs_f64();
        println!("| `{spec}` | {seconds:.2} | {:.4} | {sent} |", seconds * 1e3 / traces as f64);
    }
    Ok(())
}
