//! The outcome of one test, and the totals that a task prints.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

pub struct OutcomeCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl OutcomeCounts {
    pub fn new(outcomes: &[Outcome]) -> OutcomeCounts {
        let count_equal = |expected| outcomes.iter().filter(|&&outcome| outcome == expected).count();
        let [passed, failed, skipped] = [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(count_equal);
        OutcomeCounts { passed, failed, skipped }
    }

    /// Prints the counts. Returns an error if any test failed, or if none passed.
    pub fn report_result(&self, task_name: &str) -> anyhow::Result<()> {
        println!("{task_name}: {self}");
        anyhow::ensure!(self.failed == 0, "{task_name}: {} tests failed", self.failed);
        anyhow::ensure!(self.passed > 0, "{task_name}: no test passed");
        Ok(())
    }
}

impl Display for OutcomeCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}
