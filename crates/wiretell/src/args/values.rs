//! How the values of options are read.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::tz::TimeZone;
use wiretell_audit::tune::Bandwidth;
use wiretell_core::units::{parse_duration, parse_rate, parse_share};
use wiretell_core::{Device, Seconds, View};

pub fn rate(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|rate| (1e-7..=1.0).contains(rate)).ok_or("it must be a number from 1e-7 to 1".into())
}

pub fn window(text: &str) -> Result<Seconds, String> {
    Some(parse_duration(text)?)
        .filter(|time| (0.001..=1e8).contains(time))
        .ok_or("it must be from 1 ms to three years".into())
}

pub fn delay(text: &str) -> Result<Seconds, String> {
    Some(parse_duration(text)?)
        .filter(|time| (1e-9..=3600.0).contains(time))
        .ok_or("it must be from 0.001us to an hour".into())
}

pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let chosen =
        move |name: String| choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(&name)).unwrap_or(&choices[0]).1;
    PossibleValuesParser::new(choices.map(|choice| choice.0)).map(chosen)
}

pub fn view() -> impl TypedValueParser<Value = View> {
    one_of(View::EVERY.map(|view| (view.name(), view)))
}

pub fn device(text: &str) -> Result<Device, String> {
    let text = text.to_lowercase();
    let number = text.strip_prefix("cuda:").and_then(|number| number.parse().ok());
    match &*text {
        "cpu" => Ok(Device::Cpu),
        "cuda" => Ok(Device::Cuda(0)),
        _ => number.map(Device::Cuda).ok_or("write cpu, cuda or cuda:N".into()),
    }
}

pub fn share(text: &str) -> Result<f64, String> {
    Some(parse_share(text)?).filter(|share| *share <= 1.0).ok_or("it must be at most 100%".into())
}

pub fn zone(text: &str) -> Result<TimeZone, String> {
    let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
    parsed
        .map_err(|_| "not a known time zone; write a name such as America/New_York, or an offset such as +01:00".into())
}

pub fn link_rate(text: &str) -> Result<String, String> {
    let rate = parse_rate(text)?;
    (1.0..=1e12)
        .contains(&rate)
        .then(|| text.split_whitespace().collect())
        .ok_or("it must be from 1 B/s to 1 TB/s".into())
}

pub fn bandwidth(text: &str) -> Result<Bandwidth, String> {
    let parsed = parse_share(text).map(Bandwidth::Share).or_else(|_| parse_rate(text).map(Bandwidth::BytesPerSecond));
    parsed.map_err(|_| "write a share of the real bytes, as in 60%, or a rate, as in 2kB/s".into())
}

pub fn named_folder(text: &str) -> Result<(String, PathBuf), String> {
    let parts = text.split_once('=').filter(|(name, path)| !name.trim().is_empty() && !path.is_empty());
    parts.map(|(name, path)| (name.trim().into(), path.into())).ok_or("write it as NAME=DIR".into())
}

/// A part's place from 0, and the count. Part N is part 0, so that an array of jobs may count either way.
pub fn shard(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once('/').and_then(|(nth, count)| nth.trim().parse().ok().zip(count.trim().parse().ok()));
    let valid = numbers.filter(|&(nth, count): &(usize, usize)| nth <= count && (1..=1_000_000).contains(&count));
    valid
        .map(|(nth, count)| ((nth + count - 1) % count, count))
        .ok_or("write it as I/N, with I at most N, as in 3/20".into())
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(logged, captured)| (logged.into(), captured.into()))
        .ok_or("write it as LOGGED=CAPTURED".into())
}
