//! Lays out a function's listing, and the SVG diagram of its live intervals beside it.

use cranelift_entity::SecondaryMap;
use serde::Serialize;

use super::analysis::AllocationAnalysis;
use crate::mir::text::format_virtual_inst;
use crate::mir::{RegClass, Value};
use crate::regalloc::SpillAction;
use crate::report::table::escape_control_characters;
use crate::target::Bank;

/// In pixels. A line of the listing has two positions, and `page.css` repeats its height.
const POSITION_HEIGHT: u32 = 7;
const PREFERRED_WIDTH: u32 = 680;

#[derive(Serialize)]
pub struct IntervalDiagram {
    listing: String,
    width: u32,
    height: u32,
    bar_width: u32,
    marker_radius: f64,
    bars: Vec<Bar>,
    markers: Vec<Marker>,
}

/// One live range.
#[derive(Serialize)]
struct Bar {
    x: u32,
    y: u32,
    height: u32,
    class: String,
    title: String,
}

/// One store, reload or rematerialization.
#[derive(Serialize)]
struct Marker {
    x: f64,
    y: u32,
    class: &'static str,
    title: String,
}

impl IntervalDiagram {
    pub fn new(analysis: &AllocationAnalysis) -> IntervalDiagram {
        let AllocationAnalysis { function, names, profile, trace } = analysis;
        let (columns, column_count) = assign_columns(analysis);
        let column_width = (PREFERRED_WIDTH / column_count.max(1)).clamp(3, 12);
        let (mut is_spilled, mut markers) = (SecondaryMap::new(), Vec::new());
        for code in &trace.spill_code {
            is_spilled[code.value] = true;
            let class = match code.action {
                SpillAction::Store => "store",
                SpillAction::Reload => "reload",
                SpillAction::Rematerialize | SpillAction::Move => "rematerialize",
            };
            let x = f64::from(column_width * columns[code.value]) + f64::from(column_width - 1) / 2.0;
            let title = format!("{class} {} before {}", names.format_name_with_origin(code.value), code.program_point);
            markers.push(Marker { x, y: 2 * code.program_point * POSITION_HEIGHT, class, title });
        }
        let mut bars = Vec::new();
        for (value, class) in &function.values {
            let RegClass::Reg(bank) = *class else { continue };
            let mut title = names.format_name_with_origin(value);
            title.extend(names.get_source_line(value).map(|line| format!(" {line}")));
            bars.extend(profile.liveness.get_ranges(value).iter().map(|range| Bar {
                x: column_width * columns[value],
                y: range.start * POSITION_HEIGHT + 1,
                height: (range.end - range.start) * POSITION_HEIGHT - 2,
                class: if is_spilled[value] { "spilled".to_owned() } else { bank.name().to_lowercase() },
                title: title.clone(),
            }));
        }
        IntervalDiagram {
            listing: format_listing(analysis),
            width: column_width * column_count,
            height: 2 * analysis.count_points() * POSITION_HEIGHT,
            bar_width: column_width - 1,
            marker_radius: f64::from(column_width.clamp(4, 7)) / 2.0,
            bars,
            markers,
        }
    }
}

/// Assigns each interval the first free column of its bank. Also returns the number of columns.
fn assign_columns(
    AllocationAnalysis { function, profile, .. }: &AllocationAnalysis,
) -> (SecondaryMap<Value, u32>, u32) {
    let liveness = &profile.liveness;
    let mut values: Vec<Value> =
        function.values.keys().filter(|&value| !liveness.get_ranges(value).is_empty()).collect();
    values.sort_by_key(|&value| liveness.get_interval_bounds(value).start);
    let (mut columns, mut column_count) = (SecondaryMap::new(), 0);
    for bank in Bank::ALL {
        let mut column_ends: Vec<u32> = Vec::new();
        for &value in values.iter().filter(|&&value| function.values[value] == RegClass::Reg(bank)) {
            let bounds = liveness.get_interval_bounds(value);
            let column = column_ends.iter().position(|&end| end <= bounds.start).unwrap_or(column_ends.len());
            column_ends.resize(column_ends.len().max(column + 1), 0);
            column_ends[column] = bounds.end;
            columns[value] = column_count + column as u32;
        }
        column_count += column_ends.len() as u32 + 1;
    }
    (columns, column_count)
}

/// Returns a line for each program point.
fn format_listing(analysis: &AllocationAnalysis) -> String {
    let AllocationAnalysis { function, names, .. } = analysis;
    let mut lines = Vec::new();
    for (block, data) in &function.blocks {
        let results: Vec<Value> = data.phis.iter().map(|phi| phi.result).collect();
        let phis = if results.is_empty() { String::new() } else { format!(" {} = PHI", names.format_tuple(&results)) };
        lines.push(format!("{block}:{phis}"));
        let format_inst =
            |inst| format!("  {}", format_virtual_inst(function, inst, |values| names.format_tuple(values)));
        lines.extend(data.insts.iter().map(format_inst));
        lines.push(String::new());
    }
    let add_prefix = |(point, text): (u32, String)| {
        let source_line = analysis.get_source_line(point).and_then(|line| line.rsplit_once(':'));
        let line_number = source_line.map(|(_, number)| format!("L{number}")).unwrap_or_default();
        let loop_bars = "|".repeat(analysis.get_loop_depth(point) as usize);
        escape_control_characters(&format!("{point:5} {line_number:5} {loop_bars}{text}")) + "\n"
    };
    (0..).zip(lines).map(add_prefix).collect()
}
