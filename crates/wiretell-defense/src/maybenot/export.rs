//! Our defenses as Maybenot machines. A machine has no clock, so it can only come close; score it before you trust it.

use enum_map::EnumMap;
use maybenot::Machine;
use maybenot::action::Action;
use maybenot::constants::{MAX_SAMPLED_BLOCK_DURATION, STATE_END};
use maybenot::dist::{Dist, DistType};
use maybenot::event::Event;
use maybenot::state::{State, Trans};
use wiretell_core::{Machines, Seconds};

/// FRONT's machine picks one of so many counts and as many windows, and cuts its time into so many stretches.
const CHOICES: usize = 6;
const STRETCHES: usize = 8;

/// The client's machines and the server's, as Maybenot loads them.
pub(crate) fn written(machines: [Vec<Machine>; 2]) -> Machines {
    let [client, server] = machines.map(|machines| machines.iter().map(Machine::serialize).collect());
    Machines { client, server }
}

fn state(action: Option<Action>, events: &[Event], next: &[Trans]) -> State {
    let next: Vec<Trans> = next.iter().copied().filter(|next| next.1 > 0.0).collect();
    let mut state =
        State::new(EnumMap::from_fn(|event| if events.contains(&event) { next.clone() } else { Vec::new() }));
    state.action = action;
    state
}

fn exactly(time: Seconds) -> Dist {
    Dist { dist: DistType::Uniform { low: time * 1e6, high: time * 1e6 }, start: 0.0, max: 0.0 }
}

fn padding(timeout: Dist, takes_real: bool) -> Option<Action> {
    Some(Action::SendPadding { bypass: takes_real, replace: takes_real, timeout, limit: None })
}

fn machine(states: Vec<State>) -> Option<Machine> {
    Machine::new(u64::MAX, 0.0, u64::MAX, 0.0, states).ok()
}

/// One side of FRONT. Each stretch holds an equal share of the Rayleigh times, and has a state for waiting and one for
/// the rest of a burst.
pub(crate) fn front(most: usize, (least, widest): (Seconds, Seconds), burst: f64) -> Option<Machine> {
    let middle = |nth: usize| (nth as f64 + 0.5) / CHOICES as f64;
    // The library refuses shares that add up to over 1, even by rounding.
    let share = |share: f64| (share * 0.999_99) as f32;
    let starts: Vec<Trans> = (0..CHOICES * CHOICES)
        .map(|nth| Trans(1 + 2 * STRETCHES * nth, share(1.0 / (CHOICES * CHOICES) as f64)))
        .collect();
    let mut states = vec![state(None, &[Event::NormalSent], &starts)];
    for (count, window) in (0..CHOICES * CHOICES).map(|nth| (middle(nth / CHOICES), middle(nth % CHOICES))) {
        let bursts = (count * most as f64 / burst / STRETCHES as f64).max(1.0);
        let end = |stretch: usize| {
            (least + window * (widest - least))
                * (-2.0 * (1.0 - stretch as f64 / STRETCHES as f64).max(0.02).ln()).sqrt()
        };
        for stretch in 0..STRETCHES {
            let (own, ends) = (states.len(), burst.recip());
            let onward = if stretch + 1 == STRETCHES { STATE_END } else { own + 2 };
            let next = [
                Trans(own + 1, share(1.0 - ends)),
                Trans(own, share(ends * (1.0 - bursts.recip()))),
                Trans(onward, share(ends / bursts)),
            ];
            let wait = DistType::Weibull { scale: (end(stretch + 1) - end(stretch)) / bursts * 1e6, shape: 1.0 };
            let timeouts = [Dist { dist: wait, start: 0.0, max: 0.0 }, exactly(0.0)];
            states.extend(timeouts.map(|timeout| state(padding(timeout, false), &[Event::PaddingSent], &next)));
        }
    }
    machine(states)
}

/// One packet at every tick, real if one is waiting, for up to a day.
pub(crate) fn constant(gap: Seconds) -> Option<Machine> {
    let (timeout, duration) = (exactly(0.0), exactly(MAX_SAMPLED_BLOCK_DURATION / 1e6));
    let block = Action::BlockOutgoing { bypass: true, replace: true, timeout, duration, limit: None };
    machine(vec![
        state(None, &[Event::NormalSent, Event::TunnelRecv], &[Trans(1, 1.0)]),
        state(Some(block), &[Event::BlockingBegin], &[Trans(2, 1.0)]),
        state(padding(exactly(gap), true), &[Event::PaddingSent], &[Trans(2, 1.0)]),
    ])
}
