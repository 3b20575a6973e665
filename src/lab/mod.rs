//! The spill laboratory: explains an allocation, compares spill heuristics, and tunes their weights.
//!
//! Each tool returns data. Rendering it as text, JSON, CSV or HTML is a separate call.

pub(crate) mod decision_log;
mod explain;
mod html;
pub(crate) mod sweep;
mod table;
mod tune;

pub use self::explain::{
    BankPressure, EvictionReason, Explanation, FunctionExplanation, LiveValue, Location, LoopRange, NextWaveResult,
    ScratchUsage, SpillCause, SpillCodeCounts, SpillCodeSummary, SpillFreeLimits, SpilledValue,
};
pub use self::sweep::{Ranking, RankingEntry, RowStatus, Sweep, SweepResults, SweepRow};
pub use self::tune::{Evaluation, SplitResult, Trial, Tuning};
use crate::error::{Error, Result};

/// Runs `task` in a new rayon pool. A `thread_count` of 0 means one thread for each processor.
fn run_in_thread_pool<T: Send, E: From<Error> + Send>(
    thread_count: usize,
    task: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().map_err(Error::internal)?.install(task)
}

/// Returns 1 for no values.
fn compute_geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (count, log_sum) = values.into_iter().fold((0, 0.0), |(count, sum), value| (count + 1, sum + value.ln()));
    (log_sum / f64::from(count.max(1))).exp()
}

/// Adds 1 to both spill costs, since either may be 0.
fn compute_cost_ratio(cost: u64, reference_cost: u64) -> f64 {
    (1 + cost) as f64 / (1 + reference_cost) as f64
}
