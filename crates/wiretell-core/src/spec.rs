//! SPEC strings, such as `constant-rate:gap=500ms`, and the tables of what they can name.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::units::{parse_bytes, parse_duration, parse_rate, parse_share, show_duration};
use crate::{Error, Result, Seconds};

/// A parameter that a SPEC may set.
#[derive(Debug, Clone, Copy, serde::Serialize)]
pub struct Param {
    /// Its key.
    pub name: &'static str,
    /// Its value when left out, spelt as a user would.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
}

impl Param {
    /// Describes a parameter.
    pub const fn new(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { name, default, help }
    }
}

/// Something that a SPEC can name. Parsing and `wiretell list` both read this, so they cannot disagree.
#[derive(serde::Serialize)]
#[serde(bound = "")]
pub struct Entry<T> {
    /// Its name.
    pub name: &'static str,
    /// What it is, in a line.
    pub summary: &'static str,
    /// The paper that describes it, if any.
    pub source: &'static str,
    /// Its parameters.
    pub params: &'static [Param],
    /// Makes it.
    #[serde(skip)]
    pub build: fn(&Args) -> Result<T>,
}

/// Makes what `spec` names. `kind` is the word for it in messages.
pub fn build<T>(kind: &str, entries: &[Entry<T>], spec: &str) -> Result<T> {
    let (entry, args) = parse(kind, entries, &[], spec)?;
    (entry.build)(&args)
}

/// Finds what `spec` names and checks its keys. Every entry also takes the `common` parameters.
pub fn parse<'e, T>(kind: &str, entries: &'e [Entry<T>], common: &[Param], spec: &str) -> Result<(&'e Entry<T>, Args)> {
    let (name, settings) = spec.split_once(':').unwrap_or((spec, ""));
    let entry = &entries[choose(kind, name, entries.iter().map(|entry| entry.name)).map_err(Error::Usage)?];
    let params: Vec<&Param> = entry.params.iter().chain(common).collect();
    let mut values: Vec<Option<&str>> = vec![None; params.len()];
    let usage = |message: String| Error::Usage(format!("{spec}: {message}"));
    for setting in settings.split(',').filter(|setting| !setting.trim().is_empty()) {
        let (key, value) = setting.split_once('=').ok_or_else(|| usage(format!("write {setting:?} as key=value")))?;
        let place = choose("parameter", key, params.iter().map(|param| param.name)).map_err(usage)?;
        if values[place].replace(value.trim()).is_some() {
            return Err(usage(format!("{key} is set twice")));
        }
    }
    let values =
        params.iter().zip(values).map(|(param, value)| (param.name, value.unwrap_or(param.default).to_owned()));
    Ok((entry, Args { spec: spec.to_owned(), values: values.collect() }))
}

/// The place of `given` among `names`, in any letter case, or a message that suggests the nearest.
pub fn choose<'a>(kind: &str, given: &str, names: impl Iterator<Item = &'a str>) -> Result<usize, String> {
    let names: Vec<&str> = names.collect();
    let wanted = given.trim().to_lowercase();
    names.iter().position(|name| name.eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
        let likeness = |name: &&&str| strsim::jaro_winkler(name, &wanted);
        let nearest = names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        match nearest {
            None => format!("unknown {kind} {given:?}; it takes none"),
            Some(name) if likeness(&name) > 0.8 => format!("unknown {kind} {given:?}; did you mean `{name}`?"),
            Some(_) => format!("unknown {kind} {given:?}; choose from {}", names.join(", ")),
        }
    })
}

/// The values of a SPEC's parameters, with defaults filled in.
#[derive(Debug, Clone)]
pub struct Args {
    spec: String,
    values: Vec<(&'static str, String)>,
}

impl Args {
    /// The text of a parameter.
    pub fn text(&self, key: &str) -> &str {
        self.values.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value)
    }

    /// An error about one parameter.
    pub fn refuse(&self, key: &str, reason: impl Display) -> Error {
        Error::Usage(format!("{}: {key}: {reason}", self.spec))
    }

    /// `None` where the parameter is `auto`; otherwise what `read` makes of it.
    pub fn unless_auto<T>(&self, key: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        if self.text(key).eq_ignore_ascii_case("auto") { Ok(None) } else { read(key).map(Some) }
    }

    /// One of a few words.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let place = choose("value", self.text(key), choices.iter().map(|choice| choice.0));
        Ok(choices[place.map_err(|reason| self.refuse(key, reason))?].1)
    }

    /// A whole number.
    pub fn count(&self, key: &str, range: RangeInclusive<usize>) -> Result<usize> {
        let parse = |text: &str| text.parse().map_err(|_| format!("{text:?} is not a whole number"));
        self.within(key, parse, range, |count| count.to_string())
    }

    /// A number without a unit.
    pub fn number(&self, key: &str, range: RangeInclusive<f64>) -> Result<f64> {
        let parse = |text: &str| text.parse().map_err(|_| format!("{text:?} is not a number"));
        self.within(key, parse, range, |number| number.to_string())
    }

    /// A share or a percentage.
    pub fn share(&self, key: &str, range: RangeInclusive<f64>) -> Result<f64> {
        self.within(key, parse_share, range, |share| share.to_string())
    }

    /// A duration.
    pub fn duration(&self, key: &str, range: RangeInclusive<Seconds>) -> Result<Seconds> {
        self.within(key, parse_duration, range, show_duration)
    }

    /// Bytes a second.
    pub fn rate(&self, key: &str, range: RangeInclusive<f64>) -> Result<f64> {
        self.within(key, parse_rate, range, |rate| format!("{rate}B/s"))
    }

    /// A size in bytes.
    pub fn bytes(&self, key: &str, range: RangeInclusive<u32>) -> Result<u32> {
        let range = f64::from(*range.start())..=f64::from(*range.end());
        Ok(self.within(key, parse_bytes, range, |bytes| format!("{bytes} bytes"))?.round() as u32)
    }

    fn within<T: PartialOrd + Copy>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
        range: RangeInclusive<T>,
        show: impl Fn(T) -> String,
    ) -> Result<T> {
        let value = parse(self.text(key)).map_err(|reason| self.refuse(key, reason))?;
        if range.contains(&value) {
            return Ok(value);
        }
        Err(self
            .refuse(key, format!("{} is not from {} to {}", self.text(key), show(*range.start()), show(*range.end()))))
    }
}

#[cfg(test)]
mod tests {
    use crate::SplitRule;

    fn refusal(spec: &str) -> String {
        SplitRule::parse(spec).unwrap_err().to_string()
    }

    #[test]
    fn defaults_fill_in_and_case_does_not_matter() {
        assert_eq!(SplitRule::parse("time"), Ok(SplitRule::Time { test: 0.3 }));
        assert_eq!(SplitRule::parse("Time: TEST = 25%"), Ok(SplitRule::Time { test: 0.25 }));
    }

    #[test]
    fn mistakes_are_named() {
        assert_eq!(refusal("fold"), "unknown split \"fold\"; did you mean `folds`?");
        assert_eq!(refusal("time:tset=0.2"), "time:tset=0.2: unknown parameter \"tset\"; did you mean `test`?");
        assert_eq!(refusal("folds:k=1"), "folds:k=1: k: 1 is not from 2 to 1000");
        assert_eq!(refusal("folds:5"), "folds:5: write \"5\" as key=value");
        assert_eq!(refusal("folds:k=2,k=3"), "folds:k=2,k=3: k is set twice");
    }
}
