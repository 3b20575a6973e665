//! Lays out line charts for `chart.html`.

use serde::Serialize;

/// The size of the plot area, which the template's view box surrounds.
const WIDTH: f64 = 500.0;
const HEIGHT: f64 = 200.0;
const COLORS: [&str; 8] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#222222", "#56b4e9", "#888888"];

pub struct Series {
    pub name: String,
    /// The x coordinates range from 0 to 1.
    pub polylines: Vec<Vec<(f64, f64)>>,
}

/// The x axis.
pub struct Axis {
    pub title: &'static str,
    pub ticks: Vec<(f64, String)>,
    /// Whether the points are separate measurements, which get markers.
    pub is_discrete: bool,
}

#[derive(Serialize)]
pub struct Chart {
    title: String,
    x_title: &'static str,
    has_markers: bool,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Tick {
    coordinate: f64,
    label: String,
}

#[derive(Serialize)]
struct Line {
    name: String,
    color: &'static str,
    path: String,
    /// Zero-length strokes, whose round caps draw dots.
    markers: String,
}

impl Chart {
    /// The y axis starts at `y_origin`, or at the lowest point if that is below it.
    pub fn new(title: String, axis: Axis, y_origin: f64, series: Vec<Series>) -> Chart {
        let iter_y = || series.iter().flat_map(|series| series.polylines.iter().flatten()).map(|(_, y)| *y);
        let (min_y, max_y) = (iter_y().fold(y_origin, f64::min), iter_y().fold(y_origin + 0.05, f64::max));
        let tick_interval = round_tick_interval((max_y - min_y) / 5.0);
        let (first_tick, last_tick) = ((min_y / tick_interval).floor(), (max_y / tick_interval).ceil());
        let project_y = |y: f64| HEIGHT * (last_tick - y / tick_interval) / (last_tick - first_tick);
        let precision = (-tick_interval.log10()).ceil().max(0.0) as usize;
        let create_y_tick = |index: i64| {
            let y = index as f64 * tick_interval;
            Tick { coordinate: project_y(y), label: format!("{y:.precision$}") }
        };
        let format_point = |&(x, y): &(f64, f64)| format!("{:.1},{:.1}", WIDTH * x, project_y(y));
        let format_polyline =
            |points: &Vec<_>| format!("M{}", points.iter().map(format_point).collect::<Vec<_>>().join(" "));
        let create_line = |(Series { name, polylines }, color): (Series, &&'static str)| {
            let marked_points = polylines.iter().flatten().filter(|_| axis.is_discrete);
            let markers = marked_points.map(|point| format!("M{}h0", format_point(point))).collect();
            Line { name, color, path: polylines.iter().map(format_polyline).collect(), markers }
        };
        Chart {
            title,
            x_title: axis.title,
            has_markers: axis.is_discrete,
            y_ticks: (first_tick as i64..=last_tick as i64).map(create_y_tick).collect(),
            lines: series.into_iter().zip(COLORS.iter().cycle()).map(create_line).collect(),
            x_ticks: axis.ticks.into_iter().map(|(x, label)| Tick { coordinate: WIDTH * x, label }).collect(),
        }
    }
}

/// Rounds `min_interval` up to 1, 2 or 5 times a power of ten.
fn round_tick_interval(min_interval: f64) -> f64 {
    let power = 10f64.powf(min_interval.log10().floor());
    let mut intervals = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    intervals.find(|&interval| interval >= min_interval).unwrap_or(10.0 * power)
}
