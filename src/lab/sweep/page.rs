//! Renders a sweep's `report.html`.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use super::comparison::{CaseRows, Comparison};
use super::grouping::group_rows;
use super::row::{CaseKey, SweepRow};
use super::{LimitPair, Ranking, format_limit_pair};
use crate::error::Result;
use crate::lab::compute_geometric_mean;
use crate::lab::html::{self, Axis, Chart, Series};
use crate::lab::table::Table;
use crate::report::table::format_optional;

/// More tick labels would overlap.
const MAX_TICK_COUNT: usize = 12;
const CASE_HEADINGS: [&str; 4] = ["Input", "Kernel", "SGPR limit", "VGPR limit"];

#[derive(Serialize)]
struct PageBody {
    groups: Vec<GroupSection>,
    all_rows: Table,
}

#[derive(Serialize)]
struct GroupSection {
    /// Empty if there is only one group.
    title: String,
    summary: String,
    ranking: Table,
    charts: Vec<Chart>,
    case_costs: Table,
}

pub fn render_results(rows: &[SweepRow]) -> Result<String> {
    let groups = group_rows(rows);
    let build_section = |group| {
        let comparison = Comparison::new(group);
        let ranking = Ranking::new(&comparison);
        GroupSection {
            title: if groups.len() > 1 { ranking.format_title() } else { String::new() },
            summary: ranking.format_summary(),
            ranking: ranking.build_table(),
            charts: build_charts(&comparison),
            case_costs: build_cost_table(&comparison),
        }
    };
    let body = PageBody { groups: groups.iter().map(build_section).collect(), all_rows: build_row_table(rows) };
    html::render_page("Spill heuristics compared", include_str!("page.html"), body)
}

fn format_case_cells(CaseKey { input, kernel, limits: (sgprs, vgprs), .. }: CaseKey) -> impl Iterator<Item = String> {
    let file_name = Path::new(input).file_name().map_or(input.into(), |name| name.to_string_lossy());
    [file_name.into_owned(), kernel.to_owned(), format_optional(sgprs), format_optional(vgprs)].into_iter()
}

/// Every pair of limits shows the same kernels: those that have results under all pairs, and spill under some.
fn build_charts(comparison: &Comparison) -> Vec<Chart> {
    let limit_pairs: BTreeSet<LimitPair> = comparison.complete_cases.iter().map(|case| case.key.limits).collect();
    let mut kernels: IndexMap<_, Vec<&CaseRows>> = IndexMap::new();
    for case in &comparison.complete_cases {
        kernels.entry((case.key.input, case.key.kernel)).or_default().push(case);
    }
    kernels.retain(|_, cases| cases.len() == limit_pairs.len() && cases.iter().any(|case| case.has_spill_code()));
    if kernels.is_empty() {
        return Vec::new();
    }
    let project_x = |index: u32| (f64::from(index) + 0.5) / limit_pairs.len() as f64;
    let columns: Vec<(f64, LimitPair)> = (0..).map(project_x).zip(limit_pairs.iter().copied()).collect();
    // A polyline joins the VGPR limits of one SGPR limit, or else the SGPR limits.
    let has_one_vgpr_limit = columns.array_windows().all(|[(_, a), (_, b)]| a.1 == b.1);
    let build_chart = |title: &str, y_origin: f64, get_metric: &dyn Fn(&CaseRows, &str) -> f64| {
        let build_series = |variant: &&str| {
            let compute_point = |&(x, limits): &(f64, LimitPair)| {
                let cases = kernels.values().flatten().filter(|case| case.key.limits == limits);
                (x, compute_geometric_mean(cases.map(|case| get_metric(case, variant))))
            };
            let chunks = columns.chunk_by(|(_, a), (_, b)| has_one_vgpr_limit || a.0 == b.0);
            let polylines = chunks.map(|chunk| chunk.iter().map(compute_point).collect()).collect();
            Series { name: variant.to_string(), polylines }
        };
        let ticks = columns.iter().step_by(columns.len().div_ceil(MAX_TICK_COUNT));
        let ticks = ticks.map(|&(x, limits)| (x, format_limit_pair(limits))).collect();
        let axis = Axis { title: "SGPR limit / VGPR limit", ticks, is_discrete: true };
        let title = format!("{title} (geometric mean; kernels: {})", kernels.len());
        Chart::new(title, axis, y_origin, comparison.variants.iter().map(build_series).collect())
    };
    vec![
        build_chart("Cost", 0.0, &|case, variant| (1 + case.get_cost(variant)) as f64),
        build_chart("Relative cost", 1.0, &|case, variant| case.compute_relative_cost(variant)),
    ]
}

fn build_cost_table(comparison: &Comparison) -> Table {
    let mut table = Table::new(CASE_HEADINGS.iter().chain(&comparison.variants));
    for case in comparison.iter_ranked_cases() {
        let costs = comparison.variants.iter().map(|variant| case.get_cost(variant).to_string());
        let cells = table.push_row(format_case_cells(case.key).chain(costs));
        for (cell, variant) in cells[CASE_HEADINGS.len()..].iter_mut().zip(&comparison.variants) {
            if case.is_win(variant) {
                cell.class = "win";
            } else if case.is_loss(variant) {
                cell.class = "loss";
            }
        }
    }
    table
}

fn build_row_table(rows: &[SweepRow]) -> Table {
    type Column = (&'static str, fn(&SweepRow) -> String);
    let columns: [Column; 17] = [
        ("GPU", |row| row.gpu.clone()),
        ("Heuristic", |row| row.heuristic.clone()),
        ("Cost", |row| format_optional(row.cost)),
        ("SGPRs", |row| format_optional(row.sgprs)),
        ("VGPRs", |row| format_optional(row.vgprs)),
        ("Waves", |row| format_optional(row.occupancy)),
        ("S-stores", |row| format_optional(row.sgpr_stores)),
        ("S-reloads", |row| format_optional(row.sgpr_reloads)),
        ("V-stores", |row| format_optional(row.vgpr_stores)),
        ("V-reloads", |row| format_optional(row.vgpr_reloads)),
        ("Remats", |row| format_optional(row.sgpr_remats.zip(row.vgpr_remats).map(|(a, b)| a + b))),
        ("Moves", |row| format_optional(row.sgpr_moves.zip(row.vgpr_moves).map(|(a, b)| a + b))),
        ("Run scratch", |row| format_optional(row.executed_scratch_dwords)),
        ("Code bytes", |row| format_optional(row.code_bytes)),
        ("Alloc µs", |row| format_optional(row.allocation_us)),
        ("Configuration", |row| row.configuration.clone()),
        ("Message", |row| row.message.clone()),
    ];
    let mut table = Table::new(CASE_HEADINGS.into_iter().chain(columns.map(|(heading, _)| heading)));
    for row in rows {
        table.push_row(format_case_cells(row.get_case_key()).chain(columns.map(|(_, format_cell)| format_cell(row))));
    }
    table
}
