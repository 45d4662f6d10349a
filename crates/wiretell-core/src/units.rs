//! Times, sizes and shares, and how users spell them.

use serde::{Deserialize, Serialize};

/// A time within a trace, or a duration. Floating point, because published traces carry digits below a
/// nanosecond and the published feature vectors depend on them.
pub type Seconds = f64;

/// Nanoseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The moment `offset` later.
    #[inline]
    pub fn plus(self, offset: Seconds) -> Self {
        Self(self.0.saturating_add(nanos(offset)))
    }

    /// How long after `earlier` this is.
    #[inline]
    pub fn since(self, earlier: Self) -> Seconds {
        self.0.saturating_sub(earlier.0) as f64 / 1e9
    }
}

/// The nearest whole number of nanoseconds.
#[inline]
pub fn nanos(time: Seconds) -> i64 {
    // `round` is a library call on baseline x86-64, and this runs once a packet.
    (time * 1e9 + 0.5f64.copysign(time)) as i64
}

const TIME_UNITS: &[(&str, f64)] =
    &[("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];
const SIZE_UNITS: &[(&str, f64)] =
    &[("", 1.0), ("b", 1.0), ("kb", 1e3), ("mb", 1e6), ("kib", 1024.0), ("mib", 1_048_576.0)];

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
    let (_, scale) = units.iter().find(|(unit, _)| *unit == &text[number.len()..])?;
    let value: f64 = number.trim().parse().ok()?;
    // Dividing by the inverse makes 500ms exactly 0.5.
    let scaled = if *scale < 1.0 { value / scale.recip().round() } else { value * scale };
    (scaled.is_finite() && scaled >= 0.0).then_some(scaled)
}

/// Reads a duration such as `500ms`.
pub fn parse_duration(text: &str) -> Result<Seconds, String> {
    quantity(text, TIME_UNITS)
        .or((text.trim() == "0").then_some(0.0))
        .ok_or_else(|| format!("{text:?} is not a duration; write a number with us, ms, s, min, h or d, as in 500ms"))
}

/// Reads a size such as `1500`, `10kB` or `mtu`.
pub fn parse_bytes(text: &str) -> Result<f64, String> {
    quantity(text, SIZE_UNITS)
        .or(text.eq_ignore_ascii_case("mtu").then_some(1500.0))
        .ok_or_else(|| format!("{text:?} is not a size; write bytes, as in 1500 or 10kB"))
}

/// Reads a rate such as `10Mbit` or `2MB`, with or without `/s`, as bytes a second.
pub fn parse_rate(text: &str) -> Result<f64, String> {
    const BITS: &[(&str, f64)] = &[
        ("bit", 1.0),
        ("kbit", 1e3),
        ("mbit", 1e6),
        ("gbit", 1e9),
        ("bps", 1.0),
        ("kbps", 1e3),
        ("mbps", 1e6),
        ("gbps", 1e9),
    ];
    let amount = text.trim().trim_end_matches("/s");
    // `Mb` could be either, so bytes need their capital.
    let in_bytes = || quantity(amount, SIZE_UNITS).filter(|_| amount.ends_with('B'));
    quantity(amount, BITS)
        .map(|bits| bits / 8.0)
        .or_else(in_bytes)
        .ok_or_else(|| format!("{text:?} is not a rate; write it as in 10Mbit or 2MB/s"))
}

/// Reads a share such as `0.3` or `30%`.
pub fn parse_share(text: &str) -> Result<f64, String> {
    quantity(text, &[("", 1.0), ("%", 0.01)]).ok_or_else(|| format!("{text:?} is not a share; write 0.3 or 30%"))
}

/// A duration for people to read, to three digits.
pub fn show_duration(time: Seconds) -> String {
    let units = [(86400.0, 1.0, "d"), (3600.0, 1.0, "h"), (60.0, 2.0, "min"), (1.0, 1.0, "s")];
    let small = if time > 0.0 && time < 1e-4 { (1e-6, 0.0, "µs") } else { (1e-3, 0.0, "ms") };
    let (scale, _, unit) = units.into_iter().find(|(scale, least, _)| time >= scale * least).unwrap_or(small);
    format!("{} {unit}", three_digits(time / scale))
}

/// A size for people to read, to three digits.
pub fn show_bytes(bytes: f64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| bytes.abs() >= *scale).unwrap_or((1.0, "B"));
    format!("{} {unit}", three_digits(bytes / scale))
}

fn three_digits(value: f64) -> f64 {
    let scale =
        [(100.0, 1.0), (10.0, 10.0)].into_iter().find(|(least, _)| value.abs() >= *least).map_or(100.0, |s| s.1);
    (value * scale).round() / scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_their_units() {
        assert_eq!(parse_duration("500ms"), Ok(0.5));
        assert_eq!(parse_duration("1.5 MIN"), Ok(90.0));
        assert_eq!(parse_duration("1e3us"), Ok(0.001));
        assert_eq!(parse_bytes("2.5MB"), Ok(2_500_000.0));
        assert_eq!(parse_bytes("MTU"), Ok(1500.0));
        assert_eq!(parse_share("30%"), Ok(0.3));
        assert_eq!(
            ["8Mbit/s", "8 mbps", "1MB/s", "1Mb"].map(|text| parse_rate(text).ok()),
            [Some(1e6), Some(1e6), Some(1e6), None]
        );
    }

    #[test]
    fn a_duration_needs_a_unit_and_a_finite_value() {
        for text in ["5", "-1s", "infs", "1e999s", "", "s", "5 parsecs"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn figures_are_shown_to_three_digits() {
        assert_eq!(show_duration(0.012_345), "12.3 ms");
        assert_eq!([0.0, 4.8e-6].map(show_duration), ["0 ms", "4.8 µs"]);
        assert_eq!(show_duration(90.0), "90 s");
        assert_eq!(show_duration(900.0), "15 min");
        assert_eq!(show_bytes(1_234_567.0), "1.23 MB");
    }
}
