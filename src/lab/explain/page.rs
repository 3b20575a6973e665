//! Renders an explanation as an HTML page.

use serde::Serialize;

use super::format::{
    build_live_value_table, build_spill_table, format_peak, format_summary, get_plotted_capacity, resample_maxima,
};
use super::interval_diagram::IntervalDiagram;
use super::{BankPressure, Explanation, FunctionExplanation};
use crate::error::Result;
use crate::lab::html::{self, Axis, Chart, Series};
use crate::lab::table::Table;

/// The number of points on a chart's pressure line.
const SAMPLE_COUNT: usize = 500;

#[derive(Serialize)]
struct PageBody<'a> {
    has_index: bool,
    functions: Vec<FunctionSection<'a>>,
}

#[derive(Serialize)]
struct FunctionSection<'a> {
    name: &'a str,
    gpu: &'a str,
    summary: Vec<(&'static str, String)>,
    banks: Vec<BankSection>,
    spills: Table,
    diagram: IntervalDiagram,
}

#[derive(Serialize)]
struct BankSection {
    chart: Chart,
    summary: String,
    live_values: Table,
}

impl Explanation {
    /// Renders a self-contained page with the complete tables, and the live intervals beside the code.
    pub fn to_html(&self) -> Result<String> {
        let functions = self.functions.iter().map(build_section).collect();
        let body = PageBody { has_index: self.functions.len() > 1, functions };
        html::render_page(&format!("Registers in {}", self.source_name), include_str!("page.html"), body)
    }
}

fn build_section(function: &FunctionExplanation) -> FunctionSection<'_> {
    let build_bank_section = |pressure| BankSection {
        chart: build_chart(function, pressure),
        summary: format_peak(pressure),
        live_values: build_live_value_table(pressure),
    };
    FunctionSection {
        name: &function.name,
        gpu: &function.gpu,
        summary: format_summary(function),
        banks: function.pressures.iter().map(build_bank_section).collect(),
        spills: build_spill_table(&function.spills),
        diagram: IntervalDiagram::new(&function.analysis),
    }
}

fn build_chart(function: &FunctionExplanation, pressure: &BankPressure) -> Chart {
    let point_count = function.analysis.count_points();
    let project_x = |point: u32| f64::from(point) / f64::from(point_count);
    let samples = resample_maxima(&pressure.profile, SAMPLE_COUNT).enumerate();
    let pressure_line = samples.map(|(index, y)| (index as f64 / SAMPLE_COUNT as f64, y.into())).collect();
    let capacity_line = get_plotted_capacity(pressure).map(|y| vec![(0.0, y.into()), (1.0, y.into())]);
    let outermost_loops = function.analysis.profile.indexes.loops.values().filter(|data| data.depth == 1);
    let loop_lines = outermost_loops.map(|data| vec![(project_x(data.start / 2), 0.0), (project_x(data.end / 2), 0.0)]);
    let series = [
        ("pressure", vec![pressure_line]),
        ("capacity under the limit", capacity_line.into_iter().collect()),
        ("loops", loop_lines.collect()),
    ];
    let series = series.into_iter().filter(|(_, polylines)| !polylines.is_empty());
    let series = series.map(|(name, polylines)| Series { name: name.to_owned(), polylines }).collect();
    let ticks = (0..=4).map(|quarter| point_count * quarter / 4).map(|point| (project_x(point), point.to_string()));
    let axis = Axis { title: "instruction", ticks: ticks.collect(), is_discrete: false };
    Chart::new(format!("{} pressure", pressure.bank.name()), axis, 0.0, series)
}
