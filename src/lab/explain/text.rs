//! Renders an explanation for a terminal.

use textplots::{Chart, Plot, Shape};

use super::format::{
    build_live_value_table, build_spill_table, format_peak, format_summary, get_plotted_capacity, resample_maxima,
};
use super::{BankPressure, Explanation, FunctionExplanation};
use crate::report::table::escape_control_characters;

/// The size of a plot in Braille characters, each of which is 2 dots wide and 4 dots high.
const PLOT_COLUMN_COUNT: usize = 72;
const PLOT_ROW_COUNT: u32 = 7;

impl Explanation {
    /// Renders the output of `gcnc explain`. Each table is truncated to `max_rows`.
    pub fn to_text(&self, max_rows: usize) -> String {
        let sections: Vec<_> = self.functions.iter().map(|function| render_function(function, max_rows)).collect();
        if sections.is_empty() { "no kernels\n".to_owned() } else { sections.join("\n") }
    }
}

fn render_function(function: &FunctionExplanation, max_rows: usize) -> String {
    let kind = if function.is_kernel { "Kernel" } else { "Function" };
    let mut text = format!("{kind} {} on {}\n", escape_control_characters(&function.name), function.gpu);
    for (heading, sentence) in format_summary(function) {
        text += &format!("  {heading:16}{sentence}\n");
    }
    for pressure in &function.pressures {
        let (peak, table) = (escape_control_characters(&format_peak(pressure)), build_live_value_table(pressure));
        let (plot, loop_axis) = (render_plot(pressure), render_loop_axis(&function.loop_depths));
        text += &format!("\n{peak}\n{plot}{loop_axis}\n{}", table.to_text(max_rows));
    }
    if !function.spills.is_empty() {
        text += &format!("\n{}", build_spill_table(&function.spills).to_text(max_rows));
    }
    text
}

/// Draws the pressure as a solid line and the capacity as a dotted line.
fn render_plot(pressure: &BankPressure) -> String {
    let capacity = get_plotted_capacity(pressure);
    let (width, height) = (2 * PLOT_COLUMN_COUNT as u32, 4 * PLOT_ROW_COUNT);
    let max_y = pressure.peak.max(capacity.unwrap_or(1));
    let samples = resample_maxima(&pressure.profile, width as usize);
    let pressure_points: Vec<_> = (0..).zip(samples).map(|(x, y): (u16, _)| (x.into(), y as f32)).collect();
    let capacity_points: Vec<_> = (0..width).step_by(4).filter_map(|x| Some((x as f32, capacity? as f32))).collect();
    let (pressure_line, capacity_line) = (Shape::Lines(&pressure_points), Shape::Points(&capacity_points));
    let mut chart = Chart::new_with_y_range(width, height, 0.0, width as f32, 0.0, max_y as f32);
    let chart = chart.lineplot(&pressure_line).lineplot(&capacity_line);
    chart.figures();

    let get_row_index = |y: u32| (height - (height * y + max_y / 2) / max_y) / 4;
    let ticks = [Some((pressure.peak, "peak")), capacity.map(|y| (y, "limit")), Some((0, ""))];
    let mut text = String::new();
    for (row_index, dots) in (0..).zip(chart.frame().lines()) {
        let row_ticks = ticks.iter().flatten().filter(|(y, _)| get_row_index(*y) == row_index);
        let labels: Vec<_> = row_ticks.map(|(y, name)| format!("{y} {name}")).collect();
        text += format!("  |{dots:0$} {1}", PLOT_COLUMN_COUNT + 1, labels.join(", ")).trim_end();
        text.push('\n');
    }
    text
}

/// Draws the x axis, with a digit for the loop depth in each column that is in a loop.
fn render_loop_axis(loop_depths: &[u32]) -> String {
    let format_depth = |depth: u32| char::from_digit(depth.min(9), 10).filter(|_| depth > 0).unwrap_or('-');
    let axis: String = resample_maxima(loop_depths, PLOT_COLUMN_COUNT).map(format_depth).collect();
    format!("  +{axis}  loop depth, instructions 0 to {}\n", loop_depths.len().saturating_sub(1))
}
