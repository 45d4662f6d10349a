//! Measured shared delays: a square table, or a pair in each row.

use foldhash::HashMap;
use wiretell_core::{MAX_RECEIVERS, Measured, Pairs, Seconds, folded, natural_order};

use super::build::{is_blank, signed_delay, squeezed, time_unit};
use super::table::ends;
use crate::Fault;
use crate::text::{Cells, Table, number};

/// Collects measurements in any order. Those of one pair are averaged.
#[derive(Default)]
struct Sums {
    names: Vec<String>,
    places: HashMap<String, usize>,
    /// For each pair, the sum and the count.
    sums: Vec<(Seconds, f64)>,
}

impl Sums {
    fn of(names: &[String]) -> Result<Self, Fault> {
        let mut sums = Self::default();
        for (column, name) in names.iter().enumerate() {
            if sums.place(name).map_err(Fault::content)? != column {
                return Err(Fault::content(format!("two columns are called {name:.40?}")));
            }
        }
        Ok(sums)
    }

    fn place(&mut self, name: &str) -> Result<usize, String> {
        let next = self.names.len();
        let place = *self.places.entry(folded(name)).or_insert(next);
        if name.is_empty() {
            return Err("a receiver has no name".into());
        } else if place == MAX_RECEIVERS {
            return Err(format!("over the limit of {MAX_RECEIVERS} receivers"));
        } else if place == next {
            self.names.push(name.to_owned());
            self.sums.resize(Pairs::count(next + 1), (0.0, 0.0));
        }
        Ok(place)
    }

    /// A receiver's delay with itself is passed over.
    fn add(&mut self, a: usize, b: usize, cell: &str, unit: f64) -> Result<(), String> {
        if a != b && !is_blank(cell) {
            let (sum, count) = &mut self.sums[Pairs::place(a, b)];
            (*sum, *count) = (*sum + signed_delay(cell, unit)?, *count + 1.0);
        }
        Ok(())
    }

    /// Adds one receiver's row of a square, whose delays start at column `first`.
    fn add_row(&mut self, receiver: usize, row: &Cells, first: usize, unit: f64) -> Result<(), String> {
        let count = self.names.len();
        if receiver >= count || row.filled() > first + count {
            return Err(format!(
                "a square has a row for each of its {count} columns, under the same name, and no more"
            ));
        }
        (0..count).try_for_each(|other| self.add(receiver, other, row.get(first + other), unit))
    }

    fn finish(self) -> Result<Measured, Fault> {
        let (names, receivers) = (&self.names, self.names.len());
        let mut order: Vec<usize> = (0..receivers).collect();
        order.sort_by(|&a, &b| natural_order(&names[a], &names[b]));
        let mean = |(a, b): (usize, usize)| match self.sums[Pairs::place(order[a], order[b])] {
            (_, 0.0) => Err(Fault::content(format!(
                "no shared delay for {:.40?} and {:.40?}; every pair needs one",
                names[order[a]], names[order[b]]
            ))),
            (sum, count) => Ok(sum / count),
        };
        let delays = Pairs::each(receivers).map(mean).collect::<Result<Vec<_>, _>>()?;
        if receivers < 3 {
            return Err(Fault::content("a tree needs at least three receivers"));
        }
        Ok(Measured {
            names: order.iter().map(|&place| names[place].clone()).collect(),
            shared: Pairs { receivers, delays },
        })
    }
}

/// Rows of two receivers and a column whose name has `shared` in it.
pub(super) fn long(text: &str) -> Option<Result<Measured, Fault>> {
    let (table, (ends, column, unit)) = Table::find(text, |header| {
        let column = header.names().iter().position(|name| squeezed(name).starts_with("shared"))?;
        let ends = ends(header).or((column == 2).then_some([0, 1]))?;
        Some((ends, column, time_unit(&header.names()[column])))
    })?;
    let mut sums = Sums::default();
    let read = table.rows(|row| {
        let (a, b) = (sums.place(row.name(ends[0]))?, sums.place(row.name(ends[1]))?);
        sums.add(a, b, row.get(column), unit)
    });
    Some(read.and_then(|()| sums.finish()))
}

/// The first row with at least three cells that hold anything, and the table that it starts.
fn first_row(text: &str) -> Option<(Table<'_>, Vec<String>)> {
    Table::find_headless(text, |cells| {
        let filled = cells.iter().rposition(|cell| !cell.is_empty())? + 1;
        (cells.iter().filter(|cell| !cell.is_empty()).count() >= 3).then(|| cells[..filled].to_vec())
    })
}

/// The first cell of each row, unless there are more than `most`.
fn first_cells(table: &Table, most: usize) -> Option<Vec<String>> {
    let mut cells = Vec::new();
    let read = table.rows(|row| {
        cells.push(row.name(0).to_owned());
        if cells.len() <= most { Ok(()) } else { Err(String::new()) }
    });
    read.ok().map(|()| cells)
}

/// Reads the rows after the first `skipped`. With `is_named`, each starts with its receiver's name.
fn square(table: &Table, names: &[String], skipped: usize, is_named: bool, unit: f64) -> Result<Measured, Fault> {
    let (mut sums, mut seen) = (Sums::of(names)?, 0usize);
    table.rows(|row| {
        seen += 1;
        let Some(nth) = (seen - 1).checked_sub(skipped) else { return Ok(()) };
        let receiver =
            if is_named { sums.places.get(&folded(row.name(0))).copied().unwrap_or(usize::MAX) } else { nth };
        sums.add_row(receiver, row, usize::from(is_named), unit)
    })?;
    let measured = sums.finish()?;
    let delays = &measured.shared.delays;
    if delays.contains(&unit) && delays.iter().all(|&delay| delay == 0.0 || delay == unit) {
        return Err(Fault::content(
            "a square of 0 and 1 looks like an adjacency matrix; write the links as an edge list",
        ));
    }
    Ok(measured)
}

/// A square with the receivers' names above and to the left. Its corner may name the unit.
pub(super) fn named(text: &str) -> Option<Result<Measured, Fault>> {
    let (table, header) = first_row(text)?;
    let cells = first_cells(&table, header.len() + 1)?;
    let names: Vec<String> = header[1..].iter().map(|name| folded(name)).collect();
    let known = cells.iter().skip(1).filter(|cell| names.contains(&folded(cell))).count();
    let is_named = number(&header[0]).is_none() && known >= 2;
    // A header may lack its corner, as R writes it.
    let lacks_corner = cells.len() == header.len() + 1 && cells[1..] == header && number(&header[0]).is_none();
    match (lacks_corner, is_named && header.len() > 3) {
        (true, _) => Some(square(&table, &header, 1, true, time_unit(""))),
        (_, true) => Some(square(&table, &header[1..], 1, true, time_unit(&header[0]))),
        _ => None,
    }
}

/// A square of numbers alone, or with names above it only. Three columns would as likely be an edge list.
pub(super) fn bare(text: &str) -> Option<Result<Measured, Fault>> {
    let (table, header) = first_row(text).filter(|(_, header)| header.len() > 3)?;
    let skipped = first_cells(&table, header.len() + 1)?.len().checked_sub(header.len())?;
    let names = if skipped == 1 { header } else { (1..=header.len()).map(|nth| nth.to_string()).collect() };
    Some(square(&table, &names, skipped, false, time_unit("")))
}
