//! The counters that a pass reports under `-stats`.

use smallvec::SmallVec;

/// The counters of one run of one pass.
#[derive(Clone, Debug, Default)]
pub struct Statistics(SmallVec<Counter, 4>);

#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// `None` for the pass that is running.
    pub pass_name: Option<&'static str>,
    pub description: &'static str,
    pub count: usize,
}

impl Statistics {
    /// Adds `count` to the counter named `description`. A count of 0 does not create the counter.
    pub fn add(&mut self, description: &'static str, count: usize) {
        self.add_counter(Counter { pass_name: None, description, count });
    }

    pub fn increment(&mut self, description: &'static str) {
        self.add(description, 1);
    }

    /// As [`add`](Self::add), for work that the running pass does on behalf of the pass `pass_name`.
    pub fn add_for_pass(&mut self, pass_name: &'static str, description: &'static str, count: usize) {
        self.add_counter(Counter { pass_name: Some(pass_name), description, count });
    }

    pub fn iter(&self) -> impl Iterator<Item = Counter> {
        self.0.iter().copied()
    }

    fn add_counter(&mut self, counter: Counter) {
        if counter.count == 0 {
            return;
        }
        let key = (counter.pass_name, counter.description);
        match self.0.iter_mut().find(|existing| (existing.pass_name, existing.description) == key) {
            Some(existing) => existing.count += counter.count,
            None => self.0.push(counter),
        }
    }
}
