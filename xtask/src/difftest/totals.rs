//! Aggregates the output of `gcnc run --stats` for both compilers' code.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

/// For each statistic, gcnc's and llc's value in every launch.
#[derive(Default)]
pub struct ExecutionTotals(BTreeMap<String, Vec<[f64; 2]>>);

fn parse_statistics(log: &str) -> BTreeMap<&str, f64> {
    let pairs = log.lines().filter_map(|line| line.split_once(':'));
    pairs.filter_map(|(name, value)| Some((name.trim(), value.trim().parse().ok()?))).collect()
}

impl ExecutionTotals {
    pub fn add_launch(&mut self, gcnc_log: &str, llc_log: &str) {
        let llc_values = parse_statistics(llc_log);
        for (name, gcnc_value) in
            parse_statistics(gcnc_log).into_iter().filter(|&(name, _)| name != "waves" && name != "occupancy")
        {
            self.0
                .entry(name.to_owned())
                .or_default()
                .extend(llc_values.get(name).map(|&llc_value| [gcnc_value, llc_value]));
        }
    }

    pub fn merge_from(&mut self, other: &ExecutionTotals) {
        for (name, launches) in &other.0 {
            self.0.entry(name.clone()).or_default().extend(launches);
        }
    }

    /// Iterates over each statistic's name, gcnc's total and llc's total. Cycles use the geometric mean, so that the
    /// longest kernel does not dominate.
    fn iter_rows(&self) -> impl Iterator<Item = (String, [f64; 2])> {
        self.0.iter().map(|(name, launches)| {
            let iter_column = |compiler_index: usize| launches.iter().map(move |launch| launch[compiler_index]);
            if name.contains("cycles") {
                let compute_mean = |compiler_index| {
                    (iter_column(compiler_index).map(f64::ln).sum::<f64>() / launches.len() as f64).exp()
                };
                (format!("{name}, geometric mean"), [0, 1].map(compute_mean))
            } else {
                (name.clone(), [0, 1].map(|compiler_index| iter_column(compiler_index).sum()))
            }
        })
    }

    pub fn format_single_line(&self) -> String {
        self.iter_rows()
            .map(|(name, [gcnc_value, llc_value])| format!("{name} {gcnc_value:.0}/{llc_value:.0}"))
            .collect::<Vec<_>>()
            .join("; ")
    }
}

impl Display for ExecutionTotals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {:36}{:>12}{:>12}{:>8}", "executed", "gcnc", "llc", "ratio")?;
        self.iter_rows().try_for_each(|(name, [gcnc_value, llc_value])| {
            let ratio = if llc_value > 0.0 { format!("{:.2}", gcnc_value / llc_value) } else { "-".into() };
            writeln!(f, "  {name:36}{gcnc_value:12.0}{llc_value:12.0}{ratio:>8}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cycles_are_averaged_and_other_statistics_are_summed() {
        let mut totals = ExecutionTotals::default();
        totals.add_launch("cycles: 2\nlane moves: 1\n", "cycles: 1\nlane moves: 5\n");
        totals.add_launch("cycles: 8\nlane moves: 2\n", "cycles: 100\nlane moves: 5\n");
        assert_eq!(totals.format_single_line(), "cycles, geometric mean 4/10; lane moves 3/10");
    }
}
