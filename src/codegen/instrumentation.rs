//! The outputs of the pass manager other than code: timers, statistics and the log.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::options::Diagnostics;
use crate::statistics::Statistics;

#[derive(Default)]
pub struct Instrumentation {
    pub timings: Timings,
    pub statistics: PassStatistics,
    pub log: String,
}

/// The exclusive time of each named phase, in the order in which the phases first ran.
#[derive(Default)]
pub struct Timings {
    durations: IndexMap<&'static str, Duration, FxBuildHasher>,
    total: Duration,
}

/// The counters of all passes, keyed by the name of the pass and the description of the counter.
#[derive(Default)]
pub struct PassStatistics(BTreeMap<(&'static str, &'static str), usize>);

impl Instrumentation {
    pub fn merge_from(&mut self, other: Instrumentation) {
        self.timings.merge_from(other.timings);
        for (key, count) in other.statistics.0 {
            *self.statistics.0.entry(key).or_default() += count;
        }
        self.log.push_str(&other.log);
    }

    /// Appends to `log` the statistics and the timing report, if `diagnostics` enables them.
    pub fn append_reports(&mut self, diagnostics: &Diagnostics) {
        if diagnostics.statistics {
            let _ = write!(self.log, "{}", self.statistics);
        }
        if diagnostics.time_passes {
            let _ = write!(self.log, "{}", self.timings);
        }
    }
}

impl Timings {
    /// Calls `run_phase` and adds its time to the phase `name`, excluding the time of the phases nested in `run_phase`.
    pub fn measure_time<T>(&mut self, name: &'static str, run_phase: impl FnOnce(&mut Timings) -> T) -> T {
        let entry = self.durations.entry(name);
        let index = entry.index();
        entry.or_default();
        let (start, total_at_start) = (Instant::now(), self.total);
        let result = run_phase(self);
        let exclusive_time = start.elapsed().saturating_sub(self.total - total_at_start);
        self.durations[index] += exclusive_time;
        self.total += exclusive_time;
        result
    }

    pub fn merge_from(&mut self, other: Timings) {
        for (name, duration) in other.durations {
            *self.durations.entry(name).or_default() += duration;
        }
        self.total += other.total;
    }

    pub fn get_duration(&self, name: &str) -> Duration {
        self.durations.get(name).copied().unwrap_or_default()
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Pass execution timing report\n{:>10} {:>6}  Name", "ms", "%")?;
        self.durations.iter().chain([(&"Total", &self.total)]).try_for_each(|(name, duration)| {
            let percentage = 100.0 * duration.div_duration_f64(self.total);
            writeln!(f, "{:10.3} {percentage:6.1}  {name}", 1e3 * duration.as_secs_f64())
        })
    }
}

impl PassStatistics {
    pub fn record_pass(&mut self, pass_name: &'static str, statistics: &Statistics) {
        for counter in statistics.iter() {
            *self.0.entry((counter.pass_name.unwrap_or(pass_name), counter.description)).or_default() += counter.count;
        }
    }
}

impl fmt::Display for PassStatistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Statistics Collected")?;
        let name_width = self.0.keys().map(|(pass_name, _)| pass_name.len()).max().unwrap_or(0);
        self.0.iter().try_for_each(|((pass_name, description), count)| {
            writeln!(f, "{count:10} {pass_name:name_width$} - {description}")
        })
    }
}
