//! Attacks and features on traces that a program holds, for one that does its own splitting.

use wiretell_core::{
    Dataset, Device, Error, Fold, Label, Model, Observation, Recording, Result, Row, Sample, Scores, Seed, Silent,
    Task, Trace, View,
};

/// Each trace as a sample, with its class and its group.
fn dataset(traces: Vec<Trace>, marks: impl Iterator<Item = [usize; 2]>, task: Task) -> Dataset {
    let sample = |(recording, [class, group]): (_, [usize; 2])| Sample {
        recording,
        window: 0,
        label: Label::One(class),
        group,
        scored: true,
    };
    let samples: Vec<Sample> = (0..traces.len()).zip(marks).map(sample).collect();
    let classes = samples.iter().map(|sample| sample.label.classes()[0] + 1).max().unwrap_or(0);
    let recordings = traces.into_iter().map(|trace| Recording { trace, ..Recording::default() }).collect();
    Dataset { task, recordings, samples, window: None, classes: vec![String::new(); classes], background: None }
}

fn unlabelled(traces: Vec<Trace>) -> Dataset {
    dataset(traces, std::iter::repeat([0, 0]), Task::Sites)
}

/// Flows are known by their payloads, and a device's windows by their span.
fn task_of(traces: &[Trace]) -> Task {
    match traces.first() {
        Some(Trace { flow: Some(_), .. }) => Task::Apps,
        Some(Trace { span: Some(_), .. }) => Task::Devices,
        _ => Task::Sites,
    }
}

/// The names of a feature set's columns, and a row for each trace.
pub fn features(set: &str, traces: Vec<Trace>) -> Result<(Vec<String>, Vec<Row>)> {
    let (set, dataset) = (wiretell_attack::feature_set(set)?, unlabelled(traces));
    Ok((wiretell_core::Extractor::columns(&set), Observation::undefended(&dataset).all_samples().features(&set)?))
}

/// An attack's model, on the attack's usual view.
pub struct Classifier {
    model: Box<dyn Model>,
    view: View,
}

impl Classifier {
    fn check(view: View, traces: &[Trace]) -> Result<()> {
        match view == View::Sizes || traces.iter().all(|trace| trace.flow.is_some()) {
            true => Ok(()),
            false => Err(Error::Input("this attack reads payload, which only the flows of the task apps have".into())),
        }
    }

    /// `marks` are each trace's class, from 0, and its group. An attack that validates holds out each class's last groups.
    pub fn fit(spec: &str, traces: Vec<Trace>, marks: Vec<[usize; 2]>, seed: Seed) -> Result<Self> {
        let (attack, task) = (wiretell_attack::parse(spec)?, task_of(&traces));
        let view = attack.views()[0];
        Self::check(view, &traces)?;
        if marks.len() != traces.len() || marks.iter().all(|mark| mark[0] == marks[0][0]) {
            return Err(Error::Input("each trace needs a label, and at least two labels must differ".into()));
        }
        let dataset = dataset(traces, marks.into_iter(), task);
        let observation = Observation::undefended(&dataset).viewed(view);
        Ok(Self {
            model: attack.fit(&Fold::all_training(&dataset).train(&observation), seed.derive("attack"), &Silent)?,
            view,
        })
    }

    /// Each class's probability, for each trace.
    pub fn predict(&self, traces: Vec<Trace>) -> Result<Scores> {
        Self::check(self.view, &traces)?;
        self.model.predict(&Observation::undefended(&unlabelled(traces)).viewed(self.view).all_samples())
    }

    /// Its state.
    pub fn save(&self) -> Result<Vec<u8>> {
        self.model.save()
    }

    /// Restores what [`Self::save`] gave.
    pub fn load(spec: &str, state: &[u8]) -> Result<Self> {
        let attack = wiretell_attack::parse(spec)?;
        Ok(Self { model: attack.load(state, Device::Cpu)?, view: attack.views()[0] })
    }
}
