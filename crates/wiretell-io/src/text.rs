//! Delimited tables as people save them: any common separator, any letter case, titles above the header, empty rows.

use csv::StringRecord;
use rayon::prelude::*;

use crate::Fault;

/// A time beyond this many seconds (1973) is a Unix time, and a smaller one is relative.
pub(crate) const UNIX_TIME_FROM: f64 = 1e8;
const SEPARATORS: [u8; 5] = *b"\t,;| ";
/// Lines in which the header must start.
const HEADER_WITHIN: usize = 40;
/// The text that one thread reads at a time.
const PART_BYTES: usize = 1 << 19;

/// The lines of a text, whichever system ended them.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).or((!rest.is_empty()).then_some(rest.len()))?;
        let (line, after) = rest.split_at(end);
        rest = after.strip_prefix("\r\n").or(after.get(1..)).unwrap_or("");
        Some(line)
    })
}

/// A column's name without its case, spacing, punctuation and trailing remark, so `IP.src` is `ipsrc`.
fn plain(name: &str) -> String {
    name.split(['(', '['])
        .next()
        .unwrap_or(name)
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The names in a header row.
pub(crate) struct Header<'a> {
    written: &'a [String],
    plain: Vec<String>,
}

impl Header<'_> {
    /// The place of the first of `names` that is there.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.plain.iter().position(|own| own == name))
    }

    /// The remark in brackets after a column's name, such as its unit.
    pub fn remark(&self, column: usize) -> Option<String> {
        self.written[column].split_once(['(', '[']).map(|(_, remark)| plain(remark))
    }

    pub fn names(&self) -> &[String] {
        self.written
    }

    pub fn len(&self) -> usize {
        self.written.len()
    }
}

/// The rows below a header.
#[derive(Clone)]
pub(crate) struct Table<'a> {
    /// The whole file, and the stretch of it that holds the rows.
    text: &'a str,
    body: &'a str,
    separator: u8,
    header: Vec<String>,
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(text.len().clamp(64, 1 << 16))
        .from_reader(text.as_bytes())
}

/// The cells of a record. Spaces part cells however many there are.
fn cells(record: &StringRecord, separator: u8) -> impl Iterator<Item = &str> {
    record.iter().filter(move |cell| separator != b' ' || !cell.is_empty()).map(trimmed)
}

/// As `str::trim`, which would decode both ends of every cell.
#[inline]
fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}

impl<'a> Table<'a> {
    /// Finds the first line that `columns` accepts as a header, under any separator.
    pub fn find<T>(text: &'a str, columns: impl Fn(&Header) -> Option<T>) -> Option<(Self, T)> {
        Self::find_row(text, false, |written| {
            columns(&Header { written, plain: written.iter().map(|name| plain(name)).collect() })
        })
    }

    /// Finds the first line that `accept` takes for a row of data, in a table without a header.
    pub fn find_headless<T>(text: &'a str, accept: impl Fn(&[String]) -> Option<T>) -> Option<(Self, T)> {
        Self::find_row(text, true, accept)
    }

    fn find_row<T>(text: &'a str, is_data: bool, accept: impl Fn(&[String]) -> Option<T>) -> Option<(Self, T)> {
        let candidates = lines(text).take(HEADER_WITHIN).filter(|line| line.len() < 1 << 16);
        for line in candidates {
            // A title such as "Time and size" must not pass for a header, so spaces need rows of as many words.
            let words = |line: &str| line.split_whitespace().count();
            let start = line.as_ptr() as usize - text.as_ptr() as usize;
            let next = lines(&text[start..]).skip(1).find(|next| words(next) > 0);
            let spaced = next.is_none_or(|next| words(next) == words(line));
            for separator in SEPARATORS
                .into_iter()
                .filter(|&separator| line.contains(char::from(separator)) && (separator != b' ' || spaced))
            {
                let Some(Ok(record)) = reader(line.trim_start_matches('#'), separator).records().next() else {
                    continue;
                };
                let row: Vec<String> = cells(&record, separator).map(String::from).collect();
                if let Some(found) = accept(&row) {
                    let (body, header) =
                        if is_data { (&text[start..], Vec::new()) } else { (&text[start + line.len()..], row) };
                    return Some((Self { text, body, separator, header }, found));
                }
            }
        }
        None
    }

    /// Leaves out a last row that stops short, as when the program writing it was killed, and says whether it did.
    pub fn drop_cut_row(&mut self) -> bool {
        let (whole, last) = self.body.split_at(self.body.rfind(['\n', '\r']).map_or(0, |end| end + 1));
        let is_cut = !last.trim().is_empty() && last.split(char::from(self.separator)).count() < self.header.len();
        self.body = if is_cut { whole } else { self.body };
        is_cut
    }

    /// Has threads `read` a long table in parts, and hands `take` what they made of each, in order.
    pub fn in_parts<T: Send>(
        &self,
        read: impl Fn(&Self) -> Result<T, Fault> + Sync,
        mut take: impl FnMut(T),
    ) -> Result<(), Fault> {
        let mut rest = self.body;
        while !rest.is_empty() {
            let next = || {
                let body;
                (body, rest) = rest.split_at(end_of_part(rest.as_bytes()));
                Self { body, ..self.clone() }
            };
            let parts: Vec<Self> = std::iter::repeat_with(next).take(8 * rayon::current_num_threads()).collect();
            let made: Vec<_> = parts.par_iter().filter(|part| !part.body.is_empty()).map(&read).collect();
            made.into_iter().try_for_each(|made| made.map(&mut take))?;
        }
        Ok(())
    }

    /// Visits each row, passing over empty ones, comments and repeats of the header. An error gets the line's number.
    pub fn rows(&self, mut visit: impl FnMut(&Cells) -> Result<(), String>) -> Result<(), Fault> {
        let (mut reader, mut record) = (reader(self.body, self.separator), StringRecord::new());
        while reader.read_record(&mut record).map_err(Fault::content)? {
            if self.separator == b' ' {
                record = cells(&record, b' ').collect();
            }
            let is_comment = record.get(0).is_some_and(|first| first.starts_with("# ") || first == "#");
            if is_comment
                || cells(&record, self.separator).all(str::is_empty)
                || cells(&record, self.separator).eq(&self.header)
            {
                continue;
            }
            visit(&Cells(&record)).map_err(|reason| {
                let start = record.position().map_or(0, |position| position.byte() as usize);
                let row = self.body[start..].trim_start_matches(['\r', '\n']);
                let above = &self.text[..row.as_ptr() as usize - self.text.as_ptr() as usize];
                Fault::Line { line: lines(above).count() + 1, reason }
            })?;
        }
        Ok(())
    }
}

/// The first line end past a part's size that is not within quotes.
fn end_of_part(text: &[u8]) -> usize {
    let (mut end, mut is_quoted) = (0, false);
    while end < text.len() && (end == 0 || is_quoted) {
        let from = text.len().min(end.max(PART_BYTES));
        let next = memchr::memchr(b'\n', &text[from..]).map_or(text.len(), |at| from + at + 1);
        is_quoted ^= memchr::memchr_iter(b'"', &text[end..next]).count() % 2 == 1;
        end = next;
    }
    end
}

/// One row.
pub(crate) struct Cells<'a>(&'a StringRecord);

impl Cells<'_> {
    /// A cell's text; empty if the row is short or the table has no such column.
    #[inline]
    pub fn get(&self, column: impl Into<Option<usize>>) -> &str {
        column.into().and_then(|column| self.0.get(column)).map_or("", trimmed)
    }

    /// A name, without the apostrophe that keeps a spreadsheet from taking it for a formula.
    pub fn name(&self, column: impl Into<Option<usize>>) -> &str {
        let text = self.get(column);
        text.strip_prefix('\'').filter(|rest| rest.starts_with(crate::write::FORMULA_STARTS)).unwrap_or(text)
    }

    /// The cells up to the last that holds anything.
    pub fn filled(&self) -> usize {
        self.0.len() - self.0.iter().rev().take_while(|cell| trimmed(cell).is_empty()).count()
    }
}

/// A finite number, with a decimal point or a decimal comma.
#[inline]
pub(crate) fn number(text: &str) -> Option<f64> {
    let respelt = || fast_float2::parse(text.replacen(',', ".", 1).replace('\u{2212}', "-")).ok();
    fast_float2::parse(text).ok().or_else(respelt).filter(|value: &f64| value.is_finite())
}

/// A whole number of bytes or cells, perhaps signed or written as `-1.0`.
#[inline]
pub(crate) fn whole(text: &str) -> Result<i64, String> {
    if let Ok(value) = text.parse::<i32>() {
        return Ok(value.into());
    }
    if text.contains(char::is_whitespace) {
        return whole(&text.replace(char::is_whitespace, ""));
    }
    let decimals = text.rsplit_once(['.', ',']).map_or("", |(_, decimals)| decimals);
    match number(text) {
        Some(_) if decimals.len() == 3 && decimals.bytes().all(|byte| byte.is_ascii_digit()) => {
            Err(format!("size {text:?} is ambiguous; write it without decimals or a thousands separator"))
        }
        Some(value) if value.fract() == 0.0 && value.abs() <= f64::from(i32::MAX) => Ok(value as i64),
        _ => Err(format!("size {text:?} is not a whole number below 2^31")),
    }
}

/// Decimal seconds as exact nanoseconds, which a float of today's Unix time is too coarse for.
pub(crate) fn exact_nanos(text: &str) -> Option<i64> {
    let (seconds, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    match seconds.parse::<u32>() {
        Ok(seconds) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
            Some(digits.fold(i64::from(seconds), |value, digit| value * 10 + i64::from(digit - b'0')))
        }
        _ => number(text).filter(|seconds| seconds.abs() < 9e9).map(wiretell_core::units::nanos),
    }
}
