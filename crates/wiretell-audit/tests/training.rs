//! What the training loop of the neural attacks promises.

#![allow(clippy::unwrap_used)]

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use rand::RngExt;
use wiretell_audit::task::site_dataset;
use wiretell_core::stats::argmax;
use wiretell_core::{
    Dataset, Defense, Direction, Fold, Host, Intake, Model, Observation, Output, Overflow, Packet, Recording, Result,
    Rng, Seed, Setting, Shaper, Silent, Sink, Status, Trace,
};

/// So many visits to each page. Page n sends every (n + 2)th packet out.
fn pages(visits: &[usize]) -> Vec<Recording> {
    let visit = |page: usize, nth: usize| {
        let direction = |place: usize| if place.is_multiple_of(page + 2) { Direction::Out } else { Direction::In };
        let packet = |place: usize| Packet::new((place * (100 + nth)) as f64 / 1e4, direction(place), 512);
        let trace = Trace { packets: (0..60 + nth % 7).map(packet).collect(), ..Trace::default() };
        Recording { label: Some(page.to_string()), trace, ..Recording::default() }
    };
    visits.iter().enumerate().flat_map(|(page, &count)| (0..count).map(move |nth| visit(page, nth))).collect()
}

fn dataset(recordings: Vec<Recording>) -> Dataset {
    site_dataset(recordings, &mut Intake::default())
}

fn fit(spec: &str, observation: &Observation, host: &dyn Host) -> Box<dyn Model> {
    let train = Fold::all_training(observation.dataset()).train(observation);
    wiretell_attack::parse(spec).unwrap().fit(&train, Seed(0), host).unwrap()
}

/// Keeps the checkpoints of the steps up to `until`, as a run that was killed there would have.
#[derive(Default)]
struct Interrupted {
    until: usize,
    steps: Mutex<Vec<usize>>,
    kept: Mutex<HashMap<u128, Vec<u8>>>,
}

impl Host for Interrupted {
    fn trained(&self, status: &Status) {
        self.steps.lock().unwrap().push(status.step);
    }

    fn checkpoint(&self, key: u128) -> Option<Vec<u8>> {
        self.steps.lock().unwrap().clear();
        self.kept.lock().unwrap().get(&key).cloned()
    }

    fn offer_checkpoint(&self, key: u128, _: bool, state: &dyn Fn() -> Result<Vec<u8>>) {
        if self.steps.lock().unwrap().last() == Some(&self.until) {
            self.kept.lock().unwrap().insert(key, state().unwrap());
        }
    }
}

#[test]
fn a_run_resumes_from_any_step_and_ends_exactly_as_it_would_have() {
    // 36 samples train, so an epoch has three steps.
    let (dataset, spec) = (dataset(pages(&[20, 20])), "varcnn:width=2,epochs=3,batch=12");
    let observation = Observation::new(&dataset, wiretell_defense::parse("front:n=20").unwrap(), Seed(0));
    for until in [1, 3, 5, 9] {
        let host = Interrupted { until, ..Interrupted::default() };
        let whole = fit(spec, &observation, &host).save().unwrap();
        assert!(fit(spec, &observation, &host).save().unwrap() == whole, "{until}");
        assert_eq!(*host.steps.lock().unwrap(), (until + 1..=9).collect::<Vec<_>>());
    }
}

#[test]
fn a_checkpoint_of_other_data_or_settings_is_not_taken_up() {
    let (host, mut recordings) = (Interrupted { until: 1, ..Interrupted::default() }, pages(&[20, 20]));
    let first_step = |spec, recordings: &[Recording]| {
        fit(spec, &Observation::undefended(&dataset(recordings.to_vec())), &host);
        host.steps.lock().unwrap()[0]
    };
    let specs = ["gru:epochs=2", "gru:epochs=2", "gru:epochs=2,rate=0.004", "gru:epochs=2,slot=101ms"];
    assert_eq!(specs.map(|spec| first_step(spec, &recordings)), [1, 2, 1, 1]);
    recordings[39].trace.packets[5].size += 1;
    assert_eq!(first_step(specs[0], &recordings), 1);
}

#[test]
fn networks_are_the_same_on_any_number_of_threads() {
    let dataset = dataset(pages(&[40, 40]));
    for spec in ["df:epochs=1", "robust-fp:epochs=1", "varcnn:epochs=1", "lstm:epochs=2", "cnn:epochs=2"] {
        let outcome = |threads| {
            let (pool, observation) =
                (rayon::ThreadPoolBuilder::new().num_threads(threads).build(), Observation::undefended(&dataset));
            pool.unwrap().install(|| {
                let model = fit(spec, &observation, &Silent);
                (model.save(), model.predict(&observation.all_samples()))
            })
        };
        assert!(outcome(1) == outcome(5), "{spec}");
    }
}

/// Sends dummies before anything else, and notes the first number that each trace's dice give.
struct DummiesFirst {
    count: usize,
    throws: Mutex<HashSet<u64>>,
}

struct Flood(usize);

impl Shaper for Flood {
    fn arrive(&mut self, packet: Packet, sink: &mut Sink) -> Result<(), Overflow> {
        (0..std::mem::take(&mut self.0)).try_for_each(|_| sink(Output::Sent { packet, real: 0 }))?;
        sink(Output::whole(packet))
    }
}

impl Defense for DummiesFirst {
    fn start(&self, _: Setting, mut rng: Rng) -> Box<dyn Shaper + '_> {
        self.throws.lock().unwrap().insert(rng.random());
        Box::new(Flood(self.count))
    }
}

#[test]
fn each_epoch_draws_fresh_defended_traces() {
    let (dataset, defense) = (dataset(pages(&[10, 10])), Arc::new(DummiesFirst { count: 1, throws: Mutex::default() }));
    fit("mlp:epochs=3", &Observation::new(&dataset, Some(defense.clone()), Seed(0)), &Silent);
    // The first draw of all 20, then one for each epoch of the 18 that do not validate.
    assert_eq!(defense.throws.lock().unwrap().len(), 20 + 3 * 18);
}

fn answers(model: &dyn Model, observation: &Observation) -> Vec<usize> {
    model.predict(&observation.all_samples()).unwrap().iter().map(|scores| argmax(scores)).collect()
}

#[test]
fn dummies_cannot_push_real_packets_past_the_cut() {
    let (dataset, defense) = (dataset(pages(&[6, 6])), DummiesFirst { count: 5500, throws: Mutex::default() });
    let observation = Observation::new(&dataset, Some(Arc::new(defense)), Seed(0));
    let distinct = |spec| {
        let scores = fit(spec, &observation, &Silent).predict(&observation.samples(vec![0, 6])).unwrap();
        (scores[0][0] - scores[1][0]).abs() > 1e-4
    };
    assert_eq!(["df:epochs=1", "df:epochs=1,length=5000"].map(distinct), [true, false]);
}

#[test]
fn training_stops_early_where_there_is_nothing_to_learn_and_keeps_its_best_epoch() {
    let dataset = dataset(pages(&[50, 50]));
    let observation = Observation::undefended(&dataset);
    let train = Fold::all_training(&dataset).train(&observation).with_shuffled_labels(Seed(0));
    let model = wiretell_attack::parse("cnn:epochs=200,patience=4").unwrap().fit(&train, Seed(0), &Silent).unwrap();
    let curve = model.learning_curve();
    let kept: Vec<_> = curve.iter().filter(|epoch| epoch.kept).collect();
    assert!(curve.len() < 100 && kept.len() == 1, "{}", curve.len());
    assert!(curve.iter().all(|epoch| epoch.validation_accuracy <= kept[0].validation_accuracy));
}

#[test]
fn class_weights_move_the_answer_where_classes_look_alike() {
    let mut recordings = pages(&[100]);
    recordings.iter_mut().step_by(5).for_each(|recording| recording.label = Some("rare".into()));
    // Times differ within one slot, so the network sees one input.
    for (nth, recording) in recordings.iter_mut().enumerate() {
        recording.trace = Trace::from_words(&format!("0:+9 0.000{nth:03}:-9"));
    }
    let dataset = dataset(recordings);
    let observation = Observation::undefended(&dataset);
    for (weights, expected) in [("equal", 0.2), ("root", 1.0 / 3.0), ("balanced", 0.5)] {
        let model =
            fit(&format!("gru:units=1,span=100ms,epochs=150,validation=0,weights={weights}"), &observation, &Silent);
        let rare = model.predict(&observation.samples(vec![0])).unwrap()[0][1];
        assert!((rare - expected).abs() < 0.03, "{weights}: {rare}");
    }
}

#[test]
fn a_class_with_one_group_is_validated_too() {
    let mut recordings = pages(&[40, 40, 40]);
    recordings[40..].iter_mut().for_each(|recording| recording.group = recording.label.clone());
    let dataset = dataset(recordings);
    let observation = Observation::undefended(&dataset);
    let found = answers(fit("mlp:batch=8,epochs=15", &observation, &Silent).as_ref(), &observation);
    assert_eq!(found, [[0; 40], [1; 40], [2; 40]].concat());
}

#[test]
fn a_network_trained_on_a_handful_of_samples_knows_them() {
    let dataset = dataset(pages(&[2, 2, 2]));
    let observation = Observation::undefended(&dataset);
    for spec in ["varcnn:width=1,epochs=60,rate=0.01", "df:epochs=10", "robust-fp:epochs=10"] {
        assert_eq!(answers(fit(spec, &observation, &Silent).as_ref(), &observation), [0, 0, 1, 1, 2, 2], "{spec}");
    }
}

#[test]
fn timed_attacks_refuse_traces_without_times() {
    let mut recordings = pages(&[3, 3]);
    recordings.iter_mut().flat_map(|recording| &mut recording.trace.packets).for_each(|packet| packet.time = 0.0);
    let dataset = dataset(recordings);
    let observation = Observation::undefended(&dataset);
    let train = Fold::all_training(&dataset).train(&observation);
    let refusal = |spec| wiretell_attack::parse(spec).unwrap().fit(&train, Seed(0), &Silent).err();
    assert!(refusal("tiktok").unwrap().to_string().contains("need times") && refusal("df:epochs=1").is_none());
}
