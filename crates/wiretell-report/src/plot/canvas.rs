//! The few kinds of chart that reports use, drawn with plotters.

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::printable;

pub(super) type Drawn = Result<(), Box<dyn std::error::Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub(super) const WIDTH: u32 = 760;
pub(super) const INK: RGBColor = RGBColor(40, 44, 52);
const GRID: RGBColor = RGBColor(228, 230, 235);
/// Okabe and Ito's colours, which stay apart under colour blindness.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(90, 90, 90),
];
const LABEL_CHARS: usize = 28;
const CHAR_PIXELS: u32 = 7;

pub(super) fn colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

pub(super) fn font(across: HPos) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK).pos(Pos::new(across, VPos::Center))
}

pub(super) fn shortened(name: &str) -> String {
    let name = printable(name);
    if name.chars().count() > LABEL_CHARS { name.chars().take(LABEL_CHARS - 1).chain(['…']).collect() } else { name }
}

pub(super) fn room_for<'a>(names: impl Iterator<Item = &'a str>) -> u32 {
    names.map(|name| shortened(name).chars().count() as u32).max().unwrap_or(0) * CHAR_PIXELS + 16
}

/// An SVG document. Drawing into a string cannot fail.
pub(super) fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
        let _ = area.fill(&WHITE).map_err(Into::into).and_then(|()| draw(&area));
    }
    text
}

fn legend<'a>(area: &Area, names: impl Iterator<Item = &'a str>, (x, top): (i32, i32)) -> Drawn {
    for (series, name) in names.enumerate() {
        let y = top + 20 * series as i32;
        area.draw(&Rectangle::new([(x, y - 5), (x + 10, y + 5)], colour(series).filled()))?;
        area.draw_text(&shortened(name), &font(HPos::Left), (x + 16, y))?;
    }
    Ok(())
}

/// A horizontal axis: its title, and its ticks from end to end.
pub(super) struct Axis<'a> {
    pub title: &'a str,
    pub ticks: Vec<(f64, String)>,
}

impl<'a> Axis<'a> {
    /// A few ticks at round numbers, which cover a range that is not empty.
    pub fn even(title: &'a str, [from, to]: [f64; 2], show: impl Fn(f64) -> String) -> Self {
        let (rough, power) = ((to - from) / 5.0, 10f64.powf(((to - from) / 5.0).log10().floor()));
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|digit| digit * power)
            .find(|&step| step >= rough * 0.999)
            .unwrap_or(10.0 * power);
        let ticks =
            ((from / step + 1e-9).floor() as i64..=(to / step - 1e-9).ceil() as i64).map(|tick| tick as f64 * step);
        Self { title, ticks: ticks.map(|tick| (tick, show(tick))).collect() }
    }
}

/// A point with, perhaps, an interval.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
    pub interval: Option<(f64, f64)>,
    pub hollow: bool,
}

/// How a series is drawn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Marks {
    Dots,
    Line,
    Both,
}

/// Shares from 0 to 1 against some quantity, with a dashed line at `floor`.
pub(super) fn shares(
    x: &Axis,
    y_title: &str,
    series: &[(&str, Vec<Point>)],
    marks: Marks,
    floor: Option<f64>,
) -> String {
    svg((WIDTH, 340.max(20 * series.len() as u32 + 30)), |area| {
        let (from, to) = (x.ticks[0].0, x.ticks[x.ticks.len() - 1].0);
        let (pad, side) = ((to - from) * 0.03, room_for(series.iter().map(|series| series.0)) + 24);
        let mut chart: Chart = ChartBuilder::on(area)
            .margin(12)
            .margin_right(side + 12)
            .x_label_area_size(46)
            .y_label_area_size(62)
            .build_cartesian_2d(from - pad..to + pad, 0.0..1.02)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(0)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(HPos::Left));
        mesh.y_label_formatter(&|share| format!("{:.0}%", share * 100.0)).x_desc(x.title).y_desc(y_title).draw()?;
        for (at, label) in &x.ticks {
            chart.draw_series([PathElement::new([(*at, 0.0), (*at, 1.0)], GRID)])?;
            let (x, y) = chart.backend_coord(&(*at, 0.0));
            area.draw_text(label, &font(HPos::Center), (x, y + 14))?;
        }
        chart.draw_series(floor.map(|y| plotters::element::DashedPathElement::new([(from, y), (to, y)], 5, 4, INK)))?;
        for (index, (_, points)) in series.iter().enumerate() {
            let ink = colour(index).stroke_width(2);
            chart.draw_series(
                (marks != Marks::Dots)
                    .then(|| PathElement::new(points.iter().map(|p| (p.x, p.y)).collect::<Vec<_>>(), ink)),
            )?;
            let dots = points.iter().filter(|_| marks != Marks::Line || points.len() == 1);
            chart.draw_series(dots.clone().filter_map(|p| {
                p.interval.map(|(low, high)| PathElement::new([(p.x, low), (p.x, high)], colour(index)))
            }))?;
            chart.draw_series(dots.map(|p| Circle::new((p.x, p.y), 4, if p.hollow { ink } else { ink.filled() })))?;
        }
        legend(area, series.iter().map(|series| series.0), ((WIDTH - side) as i32, 24))
    })
}

/// Two horizontal bars for each name.
pub(super) fn bars(rows: &[(&str, [f64; 2])], titles: [&str; 2], show: &dyn Fn(&f64) -> String) -> String {
    svg((WIDTH, 20 * rows.len() as u32 + 70), |area| {
        let greatest = rows.iter().flat_map(|row| row.1).fold(1e-6, f64::max);
        let side = room_for(titles.into_iter()) + 24;
        let mut chart: Chart = ChartBuilder::on(area)
            .margin(12)
            .margin_left(room_for(rows.iter().map(|row| row.0)))
            .margin_right(side + 20)
            .x_label_area_size(28)
            .build_cartesian_2d(0.0..greatest, rows.len() as f64..0.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh()
            .x_labels(6)
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(HPos::Left));
        mesh.x_label_formatter(show).draw()?;
        for (row, (name, values)) in rows.iter().enumerate() {
            let top = |series: usize| row as f64 + 0.14 + 0.36 * series as f64;
            let bar = |series: usize| {
                Rectangle::new(
                    [(0.0, top(series)), (values[series].max(0.0), top(series + 1))],
                    colour(series).filled(),
                )
            };
            chart.draw_series([bar(0), bar(1)])?;
            let (x, y) = chart.backend_coord(&(0.0, top(1)));
            area.draw_text(&shortened(name), &font(HPos::Right), (x - 6, y))?;
        }
        legend(area, titles.into_iter(), ((WIDTH - side) as i32, 24))
    })
}

/// A square matrix of (row, column, share). With many names, only some are written.
pub(super) fn matrix(names: &[&str], cells: &[(usize, usize, f64)]) -> String {
    let room = room_for(names.iter().copied()) as i32;
    let side = (names.len() as i32 * 44).clamp(180, WIDTH as i32 - room - 20);
    svg(((room + side + 20) as u32, (room + side + 20) as u32), |area| {
        let edge = |index: usize| (index as f64 * f64::from(side) / names.len() as f64) as i32;
        area.draw(&Rectangle::new([(room, 10), (room + side, 10 + side)], GRID))?;
        for &(row, column, share) in cells {
            let corner = (room + edge(column), 10 + edge(row));
            let far = ((room + edge(column + 1)).max(corner.0 + 1), (10 + edge(row + 1)).max(corner.1 + 1));
            // The root keeps rare mistakes visible.
            area.draw(&Rectangle::new([corner, far], colour(usize::from(row != column)).mix(share.sqrt()).filled()))?;
            if edge(1) >= 30 && share >= 0.005 {
                let ink = font(HPos::Center).color(if share > 0.5 { &WHITE } else { &INK });
                area.draw_text(
                    &format!("{:.0}", share * 100.0),
                    &ink,
                    ((corner.0 + far.0) / 2, (corner.1 + far.1) / 2),
                )?;
            }
        }
        let step = (names.len() * 15).div_ceil(side as usize);
        for (index, name) in names.iter().enumerate().rev().step_by(step) {
            let middle = (edge(index) + edge(index + 1)) / 2;
            area.draw_text(&shortened(name), &font(HPos::Right), (room - 6, 10 + middle))?;
            area.draw_text(
                &shortened(name),
                &font(HPos::Left).transform(FontTransform::Rotate90),
                (room + middle, side + 16),
            )?;
        }
        Ok(())
    })
}

/// Panels of outgoing amounts above an axis and incoming ones below it, all on one scale.
pub(super) fn mirrored(panels: &[(&str, &[[u64; 2]])], step: f64, show: &dyn Fn(&f64) -> String) -> String {
    svg((WIDTH, 170 * panels.len() as u32), |area| {
        let peak =
            |side: usize| panels.iter().flat_map(|panel| panel.1).map(|pair| pair[side]).max().unwrap_or(0) as f64;
        let room = 0.08 * (peak(0) + peak(1)).max(1.0);
        for (part, (title, steps)) in area.split_evenly((panels.len(), 1)).iter().zip(panels) {
            part.draw_text(&shortened(title), &font(HPos::Left), (76, 12))?;
            let mut chart: Chart = ChartBuilder::on(part)
                .margin(6)
                .margin_top(24)
                .margin_right(110)
                .x_label_area_size(24)
                .y_label_area_size(70)
                .build_cartesian_2d(0.0..step * steps.len() as f64, -peak(1) - room..peak(0) + room)?;
            let mut mesh = chart.configure_mesh();
            mesh.x_labels(8)
                .y_labels(5)
                .max_light_lines(0)
                .bold_line_style(GRID)
                .axis_style(GRID)
                .label_style(font(HPos::Left));
            mesh.x_label_formatter(&|seconds| format!("{} s", (seconds * 1e4).round() / 1e4))
                .y_label_formatter(show)
                .draw()?;
            for (side, sign) in [(0, 1.0), (1, -1.0)] {
                let bar = |(index, pair): (usize, &[u64; 2])| {
                    Rectangle::new(
                        [(index as f64 * step, 0.0), ((index + 1) as f64 * step, sign * pair[side] as f64)],
                        colour(side).filled(),
                    )
                };
                chart.draw_series(steps.iter().enumerate().filter(|(_, pair)| pair[side] > 0).map(bar))?;
            }
        }
        legend(area, ["outgoing", "incoming"].into_iter(), (WIDTH as i32 - 96, 34))
    })
}
