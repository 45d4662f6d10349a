use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wiretell_core::{Extractor, Observed, Trace};

/// Collects features. Names and values come from the same calls, so they cannot drift apart.
#[derive(Default)]
pub struct Sheet {
    values: Vec<f64>,
    names: Option<Vec<String>>,
    prefix: Vec<&'static str>,
}

impl Sheet {
    /// Adds one feature.
    pub fn one(&mut self, name: &str, value: f64) {
        self.values.push(value);
        if let Some(names) = &mut self.names {
            names.push([&self.prefix[..], &[name]].concat().join("_"));
        }
    }

    /// Adds numbered features.
    pub fn many(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        let before = self.values.len();
        self.values.extend(values);
        if let Some(names) = &mut self.names {
            let stem = [&self.prefix[..], &[name]].concat().join("_");
            names.extend((0..self.values.len() - before).map(|index| format!("{stem}_{index}")));
        }
    }

    /// Adds exactly `count` numbered features: the first of `values`, then `filler`.
    pub fn first(&mut self, name: &str, count: usize, values: impl IntoIterator<Item = f64>, filler: f64) {
        self.many(name, values.into_iter().chain(std::iter::repeat(filler)).take(count));
    }

    /// Puts `prefix` before the names of what `fill` adds, and gives the sum of those values.
    pub fn under(&mut self, prefix: &'static str, fill: impl FnOnce(&mut Self)) -> f64 {
        let before = self.values.len();
        self.prefix.push(prefix);
        fill(self);
        self.prefix.pop();
        self.values[before..].iter().sum()
    }
}

/// A named set of features.
#[derive(Clone, Copy)]
pub struct FeatureSet {
    /// Its name in `extract features --set`.
    pub name: &'static str,
    /// What it is, in a line.
    pub summary: &'static str,
    pub(crate) fill: fn(&Observed, &mut Sheet),
}

impl Extractor for FeatureSet {
    fn name(&self) -> &'static str {
        self.name
    }

    fn columns(&self) -> Vec<String> {
        let mut sheet = Sheet { names: Some(Vec::new()), ..Sheet::default() };
        (self.fill)(&(&Trace::default()).into(), &mut sheet);
        sheet.names.unwrap_or_default()
    }

    fn extract(&self, sample: &Observed) -> Vec<f64> {
        let mut sheet = Sheet { values: Vec::with_capacity(128), ..Sheet::default() };
        (self.fill)(sample, &mut sheet);
        sheet.values
    }
}

/// A model stores the name of its feature set, so what a name computes must never change.
impl Serialize for FeatureSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for FeatureSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::feature_set(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
