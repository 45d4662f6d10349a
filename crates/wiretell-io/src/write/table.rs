//! Tables as CSV, Parquet or one NumPy array for each column. Threads make the rows; they are written in order.

use std::io::{Seek, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::Access;
use super::npz::Npz;
use crate::{Fault, FileError};

/// A spreadsheet runs a cell that starts with one of these.
pub(crate) const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];
const BATCH_CELLS: usize = 1 << 16;
const ROW_GROUP_CELLS: usize = 1 << 22;

/// A table's file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableFormat {
    /// Comma-separated UTF-8.
    Csv,
    /// Parquet with Snappy.
    Parquet,
    /// A NumPy archive.
    Npz,
}

impl TableFormat {
    /// The format that a file's extension names.
    pub fn of(path: &Path) -> Option<Self> {
        let formats = [("csv", Self::Csv), ("parquet", Self::Parquet), ("npz", Self::Npz)];
        formats
            .into_iter()
            .find(|(name, _)| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(name)))
            .map(|format| format.1)
    }
}

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Text.
    Text,
    /// Whole numbers.
    Integer,
    /// Numbers; NaN is absent.
    Real,
}

/// One column's values; only the lists of its kind are used.
#[derive(Debug, Clone, Default)]
pub struct Column {
    /// Whole numbers.
    pub integers: Vec<i64>,
    /// Numbers.
    pub reals: Vec<f64>,
    /// All its texts, end to end.
    pub text: String,
    /// Where each of them ends.
    pub text_ends: Vec<usize>,
}

impl Column {
    fn append(&mut self, other: Self) {
        self.integers.extend(other.integers);
        self.reals.extend(other.reals);
        self.text_ends.extend(other.text_ends.iter().map(|end| end + self.text.len()));
        self.text.push_str(&other.text);
    }

    fn texts(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.text_ends.len())
            .map(|row| &self.text[row.checked_sub(1).map_or(0, |before| self.text_ends[before])..self.text_ends[row]])
    }
}

/// Rows as CSV text or, where `columns` is not empty, by column.
#[derive(Default)]
struct Batch {
    csv: Vec<u8>,
    columns: Vec<Column>,
    cells: usize,
}

/// Takes the cells of one part of a table, row by row.
pub struct Rows {
    batch: Batch,
    width: usize,
    column: usize,
    /// Gone once the writer has given up.
    writer: Option<SyncSender<Batch>>,
}

impl Rows {
    /// Adds a text cell. In CSV, one that a spreadsheet would run gets an apostrophe before it.
    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        match self.batch.columns.get_mut(self.column) {
            Some(column) => {
                column.text.push_str(text);
                column.text_ends.push(column.text.len());
            }
            None => push_csv_text(&mut self.batch.csv, text),
        }
        self.next()
    }

    /// Adds a whole number.
    #[inline]
    pub fn integer(&mut self, value: impl TryInto<i64>) -> &mut Self {
        let value = value.try_into().unwrap_or(i64::MAX);
        match self.batch.columns.get_mut(self.column) {
            Some(column) => column.integers.push(value),
            None => self.batch.csv.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
        }
        self.next()
    }

    /// Adds a number. In CSV, NaN is an empty cell.
    #[inline]
    pub fn real(&mut self, value: f64) -> &mut Self {
        match self.batch.columns.get_mut(self.column) {
            Some(column) => column.reals.push(value),
            None if value.is_nan() => {}
            None if value == f64::from(value as i32) => return self.integer(value as i32),
            None => self.batch.csv.extend_from_slice(ryu::Buffer::new().format(value).as_bytes()),
        }
        self.next()
    }

    #[inline]
    fn next(&mut self) -> &mut Self {
        self.column += 1;
        if self.batch.columns.is_empty() {
            self.batch.csv.push(if self.column == self.width { b'\n' } else { b',' });
        }
        if self.column == self.width {
            (self.column, self.batch.cells) = (0, self.batch.cells + self.width);
            if self.batch.cells >= BATCH_CELLS {
                self.send(self.batch.csv.len());
            }
        }
        self
    }

    #[cold]
    fn send(&mut self, room: usize) {
        let empty = Batch {
            csv: Vec::with_capacity(room + room / 8),
            columns: vec![Column::default(); self.batch.columns.len()],
            cells: 0,
        };
        let batch = std::mem::replace(&mut self.batch, empty);
        self.writer = self.writer.take().filter(|writer| writer.send(batch).is_ok());
    }
}

#[inline]
fn push_csv_text(csv: &mut Vec<u8>, text: &str) {
    let guard = if text.starts_with(FORMULA_STARTS) { "'" } else { "" };
    // Semicolons and tabs part cells in some spreadsheets, where what follows one could be a formula.
    if text.bytes().fold(false, |any, byte| any | (byte == b',') | (byte == b'"') | (byte == b';') | (byte < b' ')) {
        csv.extend_from_slice(format!("\"{guard}{}\"", text.replace('"', "\"\"")).as_bytes());
    } else {
        csv.extend(guard.bytes());
        csv.extend_from_slice(text.as_bytes());
    }
}

/// Writes a table in the format that `path` names, CSV if none. `fill` makes each of `parts`, in parallel, and `check`
/// gets what it returned, in order, before the file is kept. Memory does not grow with the rows, except for `.npz`.
pub fn write_table<T: Send>(
    path: &Path,
    columns: &[(&str, Kind)],
    parts: usize,
    fill: impl Fn(usize, &mut Rows) -> T + Sync,
    check: impl FnOnce(&[T]) -> Result<(), Fault>,
) -> Result<(), FileError> {
    Access::Usual.write_table(path, columns, parts, fill, check)
}

impl Access {
    /// As [`write_table`].
    pub fn write_table<T: Send>(
        self,
        path: &Path,
        columns: &[(&str, Kind)],
        parts: usize,
        fill: impl Fn(usize, &mut Rows) -> T + Sync,
        check: impl FnOnce(&[T]) -> Result<(), Fault>,
    ) -> Result<(), FileError> {
        let format = TableFormat::of(path).unwrap_or(TableFormat::Csv);
        self.write_file(path, |file| {
            let write = |batches: &mut dyn Iterator<Item = Batch>| match format {
                TableFormat::Csv => Ok(write_csv(file, columns, batches)?),
                TableFormat::Parquet => write_parquet(file, columns, batches).map_err(Fault::content),
                TableFormat::Npz => write_npz(file, columns, batches),
            };
            check(&stream(columns.len(), format == TableFormat::Csv, parts, fill, write)?)
        })
    }
}

/// As [`write_table`], into memory.
pub fn collect_table<T: Send>(
    width: usize,
    parts: usize,
    fill: impl Fn(usize, &mut Rows) -> T + Sync,
    check: impl FnOnce(&[T]) -> Result<(), Fault>,
) -> Result<Vec<Column>, Fault> {
    let mut columns = Vec::new();
    check(&stream(width, false, parts, fill, |mut batches| {
        columns = gather(&mut batches, width, usize::MAX).columns;
        Ok(())
    })?)?;
    Ok(columns)
}

/// Hands `consume` the rows in order while threads make them, and gives what `fill` returned for each part.
fn stream<T: Send>(
    width: usize,
    is_csv: bool,
    parts: usize,
    fill: impl Fn(usize, &mut Rows) -> T + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = Batch>) -> Result<(), Fault>,
) -> Result<Vec<T>, Fault> {
    let threads = rayon::current_num_threads().min(parts);
    let (queue, in_order) = sync_channel::<Receiver<Batch>>(16 * threads);
    let next = Arc::new(Mutex::new((0, queue)));
    let work = |next: Arc<Mutex<(usize, SyncSender<Receiver<Batch>>)>>| {
        // Taking a part and queueing its channel under one lock keeps the channels in the parts' order.
        let take = || {
            let mut next = next.lock().ok().filter(|next| next.0 < parts)?;
            let (writer, batches) = sync_channel(16);
            next.1.send(batches).ok()?;
            next.0 += 1;
            Some((next.0 - 1, writer))
        };
        let make = |(part, writer)| {
            let by_column = vec![Column::default(); if is_csv { 0 } else { width }];
            let mut rows = Rows {
                batch: Batch { columns: by_column, ..Batch::default() },
                width,
                column: 0,
                writer: Some(writer),
            };
            let made = fill(part, &mut rows);
            rows.send(0);
            (part, made)
        };
        std::iter::from_fn(take).map(make).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = std::iter::repeat_n(next, threads).map(|next| scope.spawn(|| work(next))).collect();
        consume(&mut in_order.into_iter().flatten().inspect(|_| wiretell_core::Interrupt::check()))?;
        let joined = workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        let mut made: Vec<(usize, T)> = joined.collect();
        made.sort_by_key(|(part, _)| *part);
        Ok(made.into_iter().map(|(_, made)| made).collect())
    })
}

fn write_csv(
    file: &mut impl Write,
    columns: &[(&str, Kind)],
    mut batches: impl Iterator<Item = Batch>,
) -> std::io::Result<()> {
    writeln!(file, "{}", columns.iter().map(|column| column.0).collect::<Vec<_>>().join(","))?;
    batches.try_for_each(|batch| file.write_all(&batch.csv))
}

/// Joins batches until they hold `limit` cells or there are no more.
fn gather(batches: &mut impl Iterator<Item = Batch>, width: usize, limit: usize) -> Batch {
    let mut whole = Batch { columns: vec![Column::default(); width], ..Batch::default() };
    while let Some(batch) = (whole.cells < limit).then(|| batches.next()).flatten() {
        whole.cells += batch.cells;
        whole.columns.iter_mut().zip(batch.columns).for_each(|(column, more)| column.append(more));
    }
    whole
}

fn write_npz(
    file: impl Write + Seek,
    columns: &[(&str, Kind)],
    mut batches: impl Iterator<Item = Batch>,
) -> Result<(), Fault> {
    let mut archive = Npz::new(file);
    for (&(name, kind), column) in columns.iter().zip(gather(&mut batches, columns.len(), usize::MAX).columns) {
        match kind {
            Kind::Text => archive.texts(name, column.texts())?,
            Kind::Integer => archive.numbers(name, &[column.integers.len()], column.integers.iter().copied())?,
            Kind::Real => archive.numbers(name, &[column.reals.len()], column.reals.iter().copied())?,
        }
    }
    archive.finish()
}

fn write_parquet(
    file: impl Write + Send,
    columns: &[(&str, Kind)],
    mut batches: impl Iterator<Item = Batch>,
) -> Result<(), ParquetError> {
    let field = |&(name, kind): &(&str, Kind)| {
        let builder = match kind {
            Kind::Text => {
                Type::primitive_type_builder(name, Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String))
            }
            Kind::Integer => Type::primitive_type_builder(name, Physical::INT64),
            Kind::Real => Type::primitive_type_builder(name, Physical::DOUBLE),
        };
        builder.with_repetition(Repetition::REQUIRED).build().map(Arc::new)
    };
    let schema =
        Type::group_type_builder("table").with_fields(columns.iter().map(field).collect::<Result<_, _>>()?).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
    while let batch @ Batch { cells: 1.., .. } = gather(&mut batches, columns.len(), ROW_GROUP_CELLS) {
        let mut group = writer.next_row_group()?;
        for (&(_, kind), column) in columns.iter().zip(batch.columns) {
            let Some(mut out) = group.next_column()? else { break };
            match kind {
                Kind::Text => {
                    let all = ByteArray::from(column.text.as_str());
                    let starts = std::iter::once(&0).chain(&column.text_ends);
                    let texts: Vec<ByteArray> =
                        starts.zip(&column.text_ends).map(|(&start, end)| all.slice(start, end - start)).collect();
                    out.typed::<ByteArrayType>().write_batch(&texts, None, None)?
                }
                Kind::Integer => out.typed::<Int64Type>().write_batch(&column.integers, None, None)?,
                Kind::Real => out.typed::<DoubleType>().write_batch(&column.reals, None, None)?,
            };
            out.close()?;
        }
        group.close()?;
    }
    writer.close().map(drop)
}
