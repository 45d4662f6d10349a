//! Each defense against hand-worked traces, and all of them against the contract.

use std::sync::Arc;

use proptest::prelude::*;
use wiretell_core::{
    Dataset, Defense, Direction, Fold, Label, Observation, Output, Overflow, Packet, Recording, Rng, Sample, Seed,
    Setting, Shaper, Sink, Task, Trace,
};
use wiretell_defense::conformance::{check, outputs};
use wiretell_defense::{Cost, DEFENSES, measure_cost, paired_cost, parse};

fn defense(spec: &str) -> Arc<dyn Defense> {
    parse(spec).ok().flatten().unwrap_or_else(|| panic!("{spec} is no defense"))
}

/// The SPEC that runs a defense's Maybenot machines.
fn exported(spec: &str) -> String {
    let machines = defense(spec).machines().unwrap_or_else(|| panic!("{spec} has no machines"));
    format!("maybenot:client={},server={}", machines.client.join(";"), machines.server.join(";"))
}

/// A defense that has learnt from one trace.
fn fitted(spec: &str, trace: &Trace) -> Arc<dyn Defense> {
    let recordings = vec![Recording { trace: trace.clone(), ..Recording::default() }];
    let samples = vec![Sample { recording: 0, window: 0, label: Label::One(0), group: 0, scored: true }];
    let dataset =
        Dataset { task: Task::Sites, recordings, samples, window: None, classes: vec!["a".into()], background: None };
    let fitted = defense(spec).fit(&Fold::all_training(&dataset).train(&Observation::undefended(&dataset)));
    fitted.ok().flatten().unwrap_or_else(|| panic!("{spec} learns nothing"))
}

fn sent(spec: &str, trace: &Trace, seed: u64) -> Vec<(Packet, u32)> {
    let outputs = outputs(defense(spec).as_ref(), trace, Seed(seed)).unwrap_or_default();
    outputs
        .into_iter()
        .filter_map(|output| if let Output::Sent { packet, real } = output { Some((packet, real)) } else { None })
        .collect()
}

/// The output as `time:size/real` words.
fn words(spec: &str, trace: &Trace) -> String {
    let word = |(packet, real): (Packet, u32)| format!("{}:{:+}/{real}", packet.time, packet.signed_size(trace.unit));
    sent(spec, trace, 0).into_iter().map(word).collect::<Vec<_>>().join(" ")
}

fn watched(words: &str, span: f64) -> Trace {
    Trace { span: Some(span), ..Trace::from_words(words) }
}

fn cost(spec: &str, traces: Vec<Trace>) -> wiretell_core::Result<Cost> {
    let recordings = traces.into_iter().map(|trace| Recording { trace, ..Recording::default() }).collect();
    let dataset =
        Dataset { task: Task::Devices, recordings, samples: vec![], window: None, classes: vec![], background: None };
    measure_cost(&Observation::new(&dataset, parse(spec)?, Seed(0)))
}

fn any_trace() -> impl Strategy<Value = Trace> {
    let packet = (prop_oneof![Just(0.0), Just(0.5), 0.0..2.0], any::<bool>(), 0..4000u32);
    (prop::collection::vec(packet, 0..30), any::<bool>()).prop_map(|(steps, watched)| {
        let mut time = 0.0;
        let mut packet = |(gap, out, size)| {
            time += gap;
            Packet::new(time, if out { Direction::Out } else { Direction::In }, size)
        };
        Trace {
            packets: steps.into_iter().map(&mut packet).collect(),
            span: watched.then_some(70.0),
            ..Trace::default()
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_defense_and_every_pair_keeps_the_contract(trace in any_trace(), seed: u64) {
        let usual = |name| if name == "maybenot" { exported("buflo:gap=300ms") } else { format!("{name}:") };
        let names: Vec<String> = DEFENSES.iter().map(|entry| usual(entry.name)).collect();
        let one_way = names.iter().map(|name| format!("{name},direction=in"));
        let pairs = names.iter().flat_map(|a| names.iter().map(move |b| format!("{a}+{b}")));
        for spec in names.iter().cloned().chain(one_way).chain(pairs) {
            prop_assert_eq!(check(defense(&spec).as_ref(), &trace, Seed(seed)), Ok(()), "{}", spec);
        }
        for spec in ["decoy", "decoy:amount=3,piece=1s,ending=finish,pause=5s", "decoy:direction=in+regulator"] {
            prop_assert_eq!(check(fitted(spec, &trace).as_ref(), &trace, Seed(seed)), Ok(()), "{}", spec);
        }
    }
}

struct Faulty(fn(Packet) -> Option<Output>);

impl Defense for Faulty {
    fn start(&self, _: Setting, _: Rng) -> Box<dyn Shaper + '_> {
        Box::new(Faulty(self.0))
    }
}

impl Shaper for Faulty {
    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        (self.0)(packet).map_or(Ok(()), sink)
    }
}

#[test]
fn the_contract_catches_cheats() {
    let fault = |cheat| check(&Faulty(cheat), &Trace::from_words("1:+10 2:+10"), Seed(0)).unwrap_err();
    assert_eq!(fault(|_| None), "it loses real bytes");
    assert_eq!(
        fault(|p| Some(Output::whole(Packet { time: p.time / 2.0, ..p }))),
        "it sends real bytes that have not arrived"
    );
    assert_eq!(
        fault(|p| Some(Output::Dropped { direction: p.direction, bytes: 10 })),
        "it drops bytes without declaring so"
    );
}

#[test]
fn constant_rate_has_two_readings() {
    let trace = Trace::from_words("0.1:+10 0.2:+20 0.2:-5 3:+30");
    assert_eq!(words("constant-rate:gap=1s", &trace), "1:+10/10 1:-5/5 2:+20/20 3:+30/30");
    assert_eq!(words("constant-rate:gap=1s,mode=spacing", &trace), "0.1:+10/10 0.2:-5/5 1.1:+20/20 3:+30/30");
    assert_eq!(words("constant-rate:gap=1s,direction=out", &trace), "0.2:-5/5 1:+10/10 2:+20/20 3:+30/30");
}

#[test]
fn exponential_rate_serves_a_backlog_at_its_mean_gap() {
    let packets = sent("exponential-rate:gap=100ms", &Trace::from_words(&"0:+1 ".repeat(10_000)), 1);
    assert!((packets[9999].0.time - 1000.0).abs() < 30.0);
}

#[test]
fn padding_schemes_match_hand_values() {
    let trace = Trace::from_words("0:+9 0:+100 0:+128 0:+1000 0:+1499 0:+3000");
    let sizes =
        |scheme| sent(&format!("pad:to={scheme}"), &trace, 0).iter().map(|sent| sent.0.size).collect::<Vec<_>>();
    assert_eq!(sizes("mtu"), [1500, 1500, 1500, 1500, 1500, 3000]);
    assert_eq!(sizes("linear"), [128, 128, 128, 1024, 1500, 3000]);
    assert_eq!(sizes("exponential"), [16, 128, 128, 1024, 1500, 3000]);
    assert_eq!(sizes("mice-elephants"), [100, 1500, 1500, 1500, 1500, 3000]);
    assert_eq!(sizes("padme"), [10, 104, 128, 1024, 1500, 3000]);
    assert!(matches!(sizes("level-100")[..], [100, 200, 200, 1001..=1400, 1500, 3000]));
    assert!(matches!(sizes("random-255")[..], [10..=264, 101..=355, 129..=383, 1001..=1255, 1500, 3000]));
}

#[test]
fn tamaraw_keeps_the_joint_order_and_rounds_each_count_up() {
    let spec = "tamaraw:out=3s,in=2s,multiple=2,ending=round,size=10";
    assert_eq!(words(spec, &Trace::from_words("0:+10 0:-15")), "2:-10/0 3:+10/10 4:-10/10 6:-10/5 6:+10/0 8:-10/0");
}

#[test]
fn tamaraw_adds_two_multiples_on_average() {
    let trace = Trace::from_words("0:+750");
    let outgoing = (0..500).flat_map(|seed| sent("tamaraw", &trace, seed)).filter(|sent| sent.0.is_out()).count();
    assert!((outgoing as f64 / 500.0 - 200.0).abs() < 20.0, "{outgoing}");
}

#[test]
fn front_draws_rayleigh_times_from_each_sides_start_and_stops_with_the_load() {
    let trace = Trace::from_words("0:+512 100:-512 200:-512");
    let dummies: Vec<Packet> = (0..200)
        .flat_map(|seed| sent("front:min-window=2s,max-window=2s", &trace, seed))
        .filter(|s| s.1 == 0)
        .map(|s| s.0)
        .collect();
    assert!((dummies.len() as f64 / 400.0 - 850.0).abs() < 70.0);
    for (direction, start) in [(Direction::Out, 0.0), (Direction::In, 100.0)] {
        let times: Vec<f64> = dummies.iter().filter(|p| p.direction == direction).map(|p| p.time - start).collect();
        assert!((wiretell_core::stats::mean(&times) - 2.0 * (std::f64::consts::PI / 2.0).sqrt()).abs() < 0.02);
    }
    assert!(sent("front", &Trace::from_words("0:+512 1:-512"), 0).iter().all(|sent| sent.0.time <= 1.0));
}

#[test]
fn ilp_fills_the_whole_span_whatever_the_traffic() {
    let spec = "ilp:size=100,gap=1s,direction=out";
    assert_eq!(words(spec, &watched("0.5:+150 0.7:+20", 4.0)), "0:+100/0 1:+100/100 2:+100/70 3:+100/0");
    assert_eq!(words(spec, &watched("", 2.0)), "0:+100/0 1:+100/0");
}

#[test]
fn stp_pads_whole_periods_and_decoys_come_at_their_rate() {
    let spec = "stp:period=3s,gap=1s,size=10,direction=out";
    assert_eq!(words(&format!("{spec},q=0"), &watched("3.5:+15", 20.0)), "4:+10/10 5:+10/5 6:+10/0");
    let ticks = sent(&format!("{spec},q=0.25"), &watched("", 30_000.0), 1).len();
    assert!((ticks as f64 / 30_000.0 - 0.25).abs() < 0.015, "{ticks}");
}

#[test]
fn dp_answers_an_empty_slot_by_its_matrix() {
    // With weight e on silence and 1 on each of three sizes, 3 / (3 + e) of the slots carry a packet.
    let packets = sent("dp:gap=1s,direction=out", &watched("", 20_000.0), 1).len();
    assert!((packets as f64 / 20_000.0 - 3.0 / (3.0 + 1f64.exp())).abs() < 0.01);
}

#[test]
fn netshaper_drops_what_outlives_its_window() {
    let spec = "netshaper:gap=1s,window=2s,min=100,max=100";
    assert_eq!(cost(spec, vec![watched("0.5:+1000", 5.0)]).unwrap().dropped_bytes, 800);
}

#[test]
fn a_chain_still_knows_which_bytes_are_real() {
    assert_eq!(
        words("pad:mtu=150+ilp:size=100,gap=1s,direction=out", &Trace::from_words("0:+30 0:+60")),
        "0:+100/30 1:+100/50 2:+100/10"
    );
}

#[test]
fn cost_matches_a_hand_count() {
    // 100 bytes of the first packet wait 0.5 s and 50 wait 1.5 s; the second packet's 20 wait 1 s.
    let cost = cost("ilp:size=100,gap=1s,direction=out", vec![watched("0.5:+150 1:+20", 4.0)]).unwrap();
    assert_eq!((cost.real_bytes, cost.padding_bytes, cost.dummy_bytes), ([170, 0], [30, 0], [200, 0]));
    assert_eq!((cost.bandwidth, cost.added_bytes_per_second), (230.0 / 170.0, 57.5));
    assert_eq!((cost.delay_ms.mean, cost.delay_ms.max, cost.load_time), (1250.0, 1500.0, 1.0));
    assert_eq!((cost.queue_mean_bytes, cost.queue_peak_bytes, cost.undrained_traces), (145.0 / 4.0, 150, 0));
}

#[test]
fn a_queue_that_outgrows_its_rate_is_unusable_but_a_late_burst_is_not() {
    let steady: String = (0..3600).map(|second| format!("{second}:+100 ")).collect();
    let undrained =
        |words: &str| cost("constant-rate:gap=1100ms", vec![watched(words, 3600.0)]).unwrap().undrained_traces;
    assert_eq!((undrained(&steady), undrained(&"3590:+100 ".repeat(100))), (1, 0));
}

#[test]
fn endless_cover_is_refused() {
    for spec in ["ilp:gap=10us", "stp:q=0,gap=10us", "tamaraw:in=10us"] {
        assert!(cost(spec, vec![watched("", 1e7)]).unwrap_err().to_string().contains("longer gap"), "{spec}");
    }
}

#[test]
fn buflo_runs_until_the_load_is_over_and_its_least_time_has_passed() {
    let spec = |duration| format!("buflo:size=10,gap=1s,duration={duration},direction=out");
    assert_eq!(words(&spec("0s"), &Trace::from_words("0:+15")), "0:+10/10 1:+10/5");
    assert_eq!(words(&spec("3.5s"), &Trace::from_words("0:+15")), "0:+10/10 1:+10/5 2:+10/0 3:+10/0");
}

#[test]
fn regulator_paces_downloads_and_caps_the_wait_of_uploads() {
    let opening = "0:-1 ".repeat(10);
    let trace = Trace::from_words(&format!("{opening}0.5:-2 0.5:-3 0.5:-4 0.75:+5 0.75:+6"));
    let sent = words("regulator:r=1,d=1,t=100,n=0,u=2,c=5s", &trace);
    assert_eq!(sent, "0:-1/1 ".repeat(10) + "1:-2/2 2:-3/3 2:+5/5 3:-4/4 5.75:+6/6");
}

#[test]
fn regulator_fades_until_a_backlog_starts_a_new_surge() {
    // By 10 s the rate is 1 a second, so the next slot is by 11 s, and 100 packets take 100 s. A surge has fallen to 100 a
    // second by the slot after that, and then sends the other 99 in log2(144 / 45) = 1.7 s.
    let trace = Trace::from_words(&("0:-1 ".repeat(10) + &"10:-1 ".repeat(100)));
    let end = |t| sent(&format!("regulator:r=200,d=0.5,t={t},n=0"), &trace, 0).last().unwrap().0.time;
    assert!((12.6..13.7).contains(&end(3)) && (109.0..111.0).contains(&end(1000)), "{} and {}", end(3), end(1000));
}

#[test]
fn a_full_link_delays_real_packets_behind_dummies() {
    let trace = Trace::from_words("0:+100 0:+50 0:-7 0:+10");
    assert_eq!(words("link:rate=100B/s", &trace), "0:+100/100 0:-7/7 1:+50/50 1.5:+10/10");
    let delay = |spec| cost(spec, vec![Trace::from_words("0:+512 1:-512 5:+512 5:-512")]).unwrap().delay_ms.max;
    assert_eq!((delay("front"), delay("link:rate=10kB")), (0.0, 0.0));
    assert!(delay("front:n=5000+link:rate=10kB") > 1000.0);
}

#[test]
fn wtf_pad_fills_long_gaps_and_delays_nothing() {
    let spaced = |gap: f64| {
        Trace::from_words(&(0..200).map(|nth| format!("{}:-512 ", f64::from(nth) * gap)).collect::<String>())
    };
    for spec in ["wtf-pad", "wtf-pad:rules=paper"] {
        let [dense, sparse] = [1e-6, 1.0].map(|gap| cost(spec, vec![spaced(gap)]).unwrap());
        assert!(dense.bandwidth < 0.05 && sparse.bandwidth > 1.0 && sparse.delay_ms.max == 0.0, "{spec}");
    }
}

#[test]
fn decoy_replays_training_traffic_under_the_real_one() {
    let decoy = fitted("decoy:spread=0,stretch=1,lag=0s", &Trace::from_words("0:+7 1:-8 9:-9"));
    let outputs = outputs(decoy.as_ref(), &Trace::from_words("0.5:+100 2:-100"), Seed(0)).unwrap();
    let [first, second] = Trace::from_words("0:+7 1:-8").packets[..] else { unreachable!() };
    assert_eq!([outputs[0], outputs[2]], [first, second].map(|packet| Output::Sent { packet, real: 0 }));
    assert_eq!(outputs.len(), 4);
}

#[test]
fn exported_machines_come_close_to_their_defenses() {
    let loads = || vec![Trace::from_words("0:+512 0.1:-512 60:+512 60:-512"); 300];
    for spec in ["front:n=100", "front:n=300,burst=5,upload=20%", "buflo:gap=500ms,size=512"] {
        let [own, machines] = [spec, &exported(spec)].map(|spec| cost(spec, loads()).unwrap().bandwidth);
        assert!((machines / own - 1.0).abs() < 0.15, "{spec}: {own} and {machines}");
    }
}

#[test]
fn damaged_machines_are_refused() {
    let spec = exported("front");
    for damaged in [&spec[..40], "maybenot", "maybenot:client=02", "maybenot:server=02eé", "maybenot:client=03eNpj"] {
        assert!(parse(damaged).is_err(), "{damaged}");
    }
}

#[test]
fn defended_traces_are_matched_with_their_originals() {
    let (original, mut defended) = (Trace::from_words("0:+10 1:-10"), Trace::from_words("0:+10 0.5:-10 2:-10 3:-10"));
    let delay_and_bytes = |defended: &Trace| {
        let cost = paired_cost(&[(&original, defended)]).unwrap();
        (cost.delay_ms.max.round(), cost.bandwidth)
    };
    assert_eq!(delay_and_bytes(&defended), (1000.0, 1.0));
    defended.dummies = vec![false, true, true, false];
    assert_eq!(delay_and_bytes(&defended), (2000.0, 1.0));
    assert!(!paired_cost(&[(&original, &Trace::from_words("0:-10 0:-10 0:-10"))]).unwrap().delay_ms.is_known());
}
