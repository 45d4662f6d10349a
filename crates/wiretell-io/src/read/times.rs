//! Dates and times as people write them.

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use wiretell_core::Timestamp;

use crate::Fault;
use crate::text::{UNIX_TIME_FROM, exact_nanos};

const DATES: [&str; 7] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// Dates such as 03/08/2021, month first and day first.
const AMBIGUOUS_DATES: [[&str; 2]; 2] = [["%m/%d/%Y", "%m-%d-%Y"], ["%d/%m/%Y", "%d-%m-%Y"]];

fn civil(text: &str, dates: &[&str]) -> Option<DateTime> {
    let text = text.replace(" at ", " ").replace(',', " ");
    let by_format =
        |format: String| strtime::parse(format, &text).ok()?.to_datetime().ok().filter(|time| time.year() >= 1970);
    dates.iter().flat_map(|date| TIMES.map(|time| format!("{date} {time}"))).find_map(by_format)
}

enum Reading {
    Exact(Timestamp),
    Local(DateTime),
}

fn stamp(time: jiff::Timestamp) -> Option<Timestamp> {
    time.as_nanosecond().try_into().ok().map(Timestamp)
}

fn reading(text: &str, ambiguous: &[&str]) -> Option<Reading> {
    let unix = || exact_nanos(text).filter(|&nanos| nanos as f64 / 1e9 > UNIX_TIME_FROM).map(Timestamp);
    let iso = || text.parse().ok().filter(|_| text.contains(':') && text.get(4..5) == Some("-"));
    let exact = text.replace(" UTC", "Z").parse().ok().and_then(stamp).or_else(unix).map(Reading::Exact);
    exact.or_else(|| iso().or_else(|| civil(text, &DATES)).or_else(|| civil(text, ambiguous)).map(Reading::Local))
}

pub(super) fn is_time(text: &str) -> bool {
    AMBIGUOUS_DATES.iter().any(|dates| reading(text, dates).is_some())
}

/// How one file's times are read.
#[derive(Clone, Copy)]
pub(super) struct Calendar<'a> {
    ambiguous: &'a [&'a str],
    /// The zone of times that name no offset.
    zone: Option<&'a TimeZone>,
}

impl Calendar<'_> {
    pub fn instant(self, text: &str) -> Result<Timestamp, String> {
        let time = match (reading(text, self.ambiguous), self.zone) {
            (Some(Reading::Exact(time)), _) => Some(time),
            (Some(Reading::Local(time)), Some(zone)) => zone.to_timestamp(time).ok().and_then(stamp),
            (Some(Reading::Local(_)), None) => {
                return Err(format!("{text:?} names no time zone; give the file's with --timezone"));
            }
            (None, _) => None,
        };
        time.ok_or_else(|| format!("{text:?} is not a date and time; write it like 2021-03-08 13:01:28"))
    }
}

/// Reads a file both ways, so that the whole of it decides between month first and day first.
pub(super) fn with_calendar<T: PartialEq>(
    zone: Option<&TimeZone>,
    read: impl Fn(Calendar) -> Result<T, Fault>,
) -> Result<T, Fault> {
    match AMBIGUOUS_DATES.each_ref().map(|ambiguous| read(Calendar { ambiguous, zone })) {
        [Ok(a), Ok(b)] if a != b => {
            Err(Fault::content("its dates could be month first or day first; write them like 2021-03-08"))
        }
        [Ok(found), _] | [_, Ok(found)] => Ok(found),
        [Err(fault), _] => Err(fault),
    }
}
