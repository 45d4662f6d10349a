//! Logs of what happened in a home: a time, a device and an event in each row.

use std::path::Path;

use jiff::tz::TimeZone;
use wiretell_core::{Event, folded};

use super::times::{Calendar, is_time, with_calendar};
use crate::text::{Header, Table};
use crate::{Fault, FileError, content};

/// The columns of the date if it stands alone, the time, the device and the event.
type Columns = (Option<usize>, usize, usize, usize);

fn columns(header: &Header) -> Option<Columns> {
    let (date, time) = (header.find(&["date"]), header.find(&["time", "timestamp", "datetime", "when"]));
    let device = header.find(&["device", "devicename", "label", "name"])?;
    Some((
        date.filter(|_| time.is_some()),
        time.or(date)?,
        device,
        header.find(&["event", "activity", "action", "kind", "type"])?,
    ))
}

fn events(table: &Table, (date, time, device, kind): Columns, calendar: Calendar) -> Result<Vec<Event>, Fault> {
    let mut events = Vec::new();
    table.rows(|row| {
        let time = calendar.instant(format!("{} {}", row.get(date), row.get(time)).trim())?;
        let kind = folded(row.name(kind));
        if kind.is_empty() || row.name(device).is_empty() {
            return Err("the device or the event is missing".into());
        }
        events.push(Event {
            time,
            precision: 1.0,
            device: row.name(device).to_owned(),
            kind: kind.trim_start_matches("event_").to_owned(),
        });
        Ok(())
    })?;
    // However it spells them, a log whose times all fall on the minute has dropped the seconds.
    if events.iter().all(|event| event.time.0 % 60_000_000_000 == 0) {
        events.iter_mut().for_each(|event| event.precision = 60.0);
    }
    Ok(events)
}

fn parse(text: &str, zone: Option<&TimeZone>) -> Result<Vec<Event>, Fault> {
    let headless =
        || Table::find_headless(text, |cells| (cells.len() >= 3 && is_time(&cells[0])).then_some((None, 0, 1, 2)));
    let (table, columns) = (Table::find(text, columns).or_else(headless)).ok_or(Fault::content(
        "no events found; rows must give a time, a device and an event, in that order or under those names",
    ))?;
    let events = with_calendar(zone, |calendar| events(&table, columns, calendar))?;
    if events.is_empty() { Err(Fault::content("the log has no rows")) } else { Ok(events) }
}

/// Reads an event log. Times that name no offset are in `zone`.
pub fn read_events(path: &Path, zone: Option<&TimeZone>) -> Result<Vec<Event>, FileError> {
    content::open_text(path).and_then(|text| parse(&text, zone)).map_err(|fault| fault.in_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(text: &str) -> Result<Vec<(i64, f64)>, String> {
        let events = parse(text, Some(&TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap()))
            .map_err(|fault| fault.to_string())?;
        Ok(events.iter().map(|event| (event.time.0 / 1_000_000_000, event.precision)).collect())
    }

    #[test]
    fn every_spelling_gives_the_same_moment() {
        let spellings = [
            "\"March 13, 2021 at 01:01:28PM\"",
            "2021-03-13 13:01:28",
            "2021-03-13T18:01:28Z",
            "2021-03-13T13:01:28.000-05:00",
            "13.03.2021 13:01:28",
            "3/13/2021 1:01:28 PM",
            "13/03/2021 13:01:28",
            "13 Mar 2021 13:01:28",
            "1615658488",
        ];
        for time in spellings {
            assert_eq!(seconds(&format!("{time},lock,event_unlock\n")), Ok(vec![(1_615_658_488, 1.0)]), "{time}");
        }
    }

    #[test]
    fn local_times_follow_the_clock_change_and_whole_minutes_are_vague() {
        let log =
            "Door log\nEvent;Device;Time\nlock;door;March 13, 2021 at 09:00AM\n\nlock;door;March 14, 2021 at 09:00AM\n";
        assert_eq!(seconds(log), Ok(vec![(1_615_644_000, 60.0), (1_615_644_000 + 23 * 3600, 60.0)]));
    }

    #[test]
    fn what_cannot_be_known_is_refused() {
        assert!(seconds("03/08/2021 13:01:28,lock,unlock").unwrap_err().contains("month first or day first"));
        assert!(parse("2021-03-08 13:01:28,lock,unlock", None).unwrap_err().to_string().contains("--timezone"));
        assert!(seconds("time,device,event\r\n\r\nsoon,lock,unlock").unwrap_err().starts_with("line 3:"));
    }
}
