//! Any Maybenot machines, run by Maybenot's own simulator.

pub(crate) mod export;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use maybenot::{Machine, TriggerEvent};
use maybenot_simulator::network::Network;
use maybenot_simulator::queue::SimQueue;
use maybenot_simulator::{SimulatorArgs, sim_advanced};
use rand::RngExt;
use wiretell_core::spec::{Args, Entry, Param};
use wiretell_core::{
    Defense, Direction, Machines, Output, Overflow, Packet, Result, Rng, Seconds, Setting, Shaper, Sink, Train,
};

use crate::dummies::Dummies;

pub(crate) const ENTRY: Entry<Arc<dyn Defense>> = Entry {
    name: "maybenot",
    summary: "any Maybenot machines, through Maybenot's simulator",
    source: "Pulls and Witwer, WPES 2023",
    params: &[
        Param::new("client", "none", "a file with a machine on each line, or machines parted by `;`"),
        Param::new("server", "none", "the same for the other end"),
        Param::new("delay", "10ms", "the one-way delay between them"),
        Param::new("max-padding", "0", "the framework's limit on padding, as a share of packets; 0 is none"),
        Param::new("max-blocking", "0", "its limit on blocking, as a share of time; 0 is none"),
        Param::new("ending", "stop", "`finish` lets machines go on after the last real packet, until they end"),
    ],
    build: |args| {
        let machines = [machines(args, "client")?, machines(args, "server")?];
        if machines.iter().all(Vec::is_empty) {
            return Err(args.refuse("client", "name the machines, as in maybenot:client=FILE,server=FILE"));
        }
        let mut settings = SimulatorArgs::new(
            Network::new(Duration::from_secs_f64(args.duration("delay", 0.0..=10.0)?), None),
            0,
            true,
        );
        let (padding, blocking) = (args.share("max-padding", 0.0..=1.0)?, args.share("max-blocking", 0.0..=1.0)?);
        (settings.max_padding_frac_client, settings.max_padding_frac_server) = (padding, padding);
        (settings.max_blocking_frac_client, settings.max_blocking_frac_server) = (blocking, blocking);
        settings.continue_after_all_normal_packets_processed =
            args.choice("ending", &[("stop", false), ("finish", true)])?;
        settings.only_client_events = true;
        Ok(Arc::new(Maybenot { machines, settings, dummies: Dummies::default() }))
    },
};

const MOST_MACHINES: usize = 256;
/// The simulator keeps a whole trace in memory, and a machine may never stop, so there is a limit on packets.
const MOST_DUMMIES: usize = 2_000_000;
/// Events that the simulator may take for each packet.
const EVENTS: usize = 12;

fn machines(args: &Args, key: &str) -> Result<Vec<Machine>> {
    let texts =
        args.text(key).split(';').map(str::trim).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("none"));
    let parse = |(nth, text): (usize, &str)| match text.parse::<Machine>() {
        _ if nth == MOST_MACHINES => Err(args.refuse(key, format!("over the limit of {MOST_MACHINES} machines"))),
        // The library lets a limit that is no number through.
        Ok(machine) if (machine.max_padding_frac + machine.max_blocking_frac).is_nan() => {
            Err(args.refuse(key, "a limit is no number"))
        }
        parsed => {
            parsed.map_err(|error| args.refuse(key, format!("machine {} is none of Maybenot 2: {error}", nth + 1)))
        }
    };
    texts.enumerate().map(parse).collect()
}

#[derive(Clone)]
struct Maybenot {
    machines: [Vec<Machine>; 2],
    settings: SimulatorArgs,
    dummies: Dummies,
}

impl Defense for Maybenot {
    fn fit(&self, train: &Train) -> Result<Option<Arc<dyn Defense>>> {
        Ok(Dummies::fit(train)?.map(|dummies| Arc::new(Self { dummies, ..self.clone() }) as _))
    }

    fn start(&self, _: Setting, rng: Rng) -> Box<dyn Shaper + '_> {
        Box::new(Running { own: self, real: Default::default(), rng })
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn machines(&self) -> Option<Machines> {
        Some(export::written(self.machines.clone()))
    }
}

/// The simulator takes a whole trace, so nothing leaves before `finish`.
struct Running<'a> {
    own: &'a Maybenot,
    real: [VecDeque<Packet>; 2],
    rng: Rng,
}

impl Shaper for Running<'_> {
    fn settled(&self, _: Seconds) -> Seconds {
        0.0
    }

    fn arrive(&mut self, packet: Packet, _: &mut Sink) -> Result<(), Overflow> {
        self.real[packet.direction.index()].push_back(packet);
        Ok(())
    }

    fn finish(&mut self, sink: &mut Sink) -> Result<(), Overflow> {
        // The queue is filled by hand: the library's parser panics on bad text, and takes a rate limit from the trace.
        // It counts in instants, of which only differences matter.
        let (mut queue, delay) = (SimQueue::new(), self.own.settings.network.delay);
        let origin = Instant::now() + delay;
        for packet in self.real.iter().flatten() {
            let seen = origin + Duration::from_secs_f64(packet.time.max(0.0));
            queue.push(
                TriggerEvent::NormalSent,
                packet.is_out(),
                false,
                if packet.is_out() { seen } else { seen - delay },
                Duration::ZERO,
            );
        }
        if queue.is_empty() {
            return Ok(());
        }
        let limit = queue.len() + MOST_DUMMIES;
        let settings = SimulatorArgs {
            insecure_rng_seed: Some(self.rng.random()),
            max_sim_iterations: EVENTS * limit,
            ..self.own.settings.clone()
        };
        let events = sim_advanced(&self.own.machines[0], &self.own.machines[1], &mut queue, &settings);
        let overflow = Err(Overflow { limit: limit as u64 });
        if events.len() > limit || !queue.no_normal_packets() {
            return overflow;
        }
        let mut now: Seconds = 0.0;
        let seen = events.iter().filter_map(|event| {
            let direction =
                [TriggerEvent::TunnelSent, TriggerEvent::TunnelRecv].iter().position(|kind| *kind == event.event)?;
            Some((
                event.time.saturating_duration_since(origin).as_secs_f64(),
                Direction::BOTH[direction],
                event.contains_padding,
            ))
        });
        for (time, direction, is_dummy) in seen {
            let real = if is_dummy { None } else { self.real[direction.index()].pop_front() };
            // The simulator's whole nanoseconds must not pass for a delay, or for sending early.
            now = now.max(real.map(|packet| packet.time).filter(|&own| time < own + 1e-9).unwrap_or(time));
            sink(real.map_or_else(
                || self.own.dummies.send(now, direction, &mut self.rng),
                |packet| Output::whole(Packet { time: now, ..packet }),
            ))?;
        }
        if self.real.iter().all(VecDeque::is_empty) { Ok(()) } else { overflow }
    }
}
