//! A simplified model of spilling in straight-line code.

/// A value of a region.
#[derive(Clone, Copy, Debug)]
pub struct RegionValue {
    /// The cost of its first eviction. It is 0 for a live-in or rematerializable value.
    pub store_cost: u64,
    /// The cost of each reload.
    pub reload_cost: u64,
    /// Whether it is live after the region, in a register or in a slot.
    pub is_live_out: bool,
}

/// A sequence of points, each of which needs some values in registers: an instruction's sources, then its results.
///
/// A value's first point has no cost. Any register can hold any value, so tuples need no alignment or copies.
#[derive(Debug)]
pub struct Region {
    pub capacity: usize,
    /// For each point, the distinct indices into `values` that it uses.
    pub points: Vec<Vec<usize>>,
    pub values: Vec<RegionValue>,
    /// For each value, the points that use it, in ascending order.
    pub use_points: Vec<Vec<usize>>,
}

impl Region {
    pub fn new(capacity: usize, mut points: Vec<Vec<usize>>, values: Vec<RegionValue>) -> Region {
        let mut use_points = vec![Vec::new(); values.len()];
        for (point, used) in points.iter_mut().enumerate() {
            used.sort_unstable();
            used.dedup();
            used.iter().for_each(|&value| use_points[value].push(point));
        }
        Region { capacity, points, values, use_points }
    }

    pub fn is_live_after(&self, value: usize, point: usize) -> bool {
        self.values[value].is_live_out || self.use_points[value].last().is_some_and(|&last| last > point)
    }

    /// Returns the cost of evicting by `score`, which takes a point, a value index, and whether the value needs no
    /// store.
    pub fn simulate_cost(&self, score: impl Fn(usize, usize, bool) -> f64) -> u64 {
        let mut store_costs: Vec<u64> = self.values.iter().map(|value| value.store_cost).collect();
        let (mut active, mut cost) = (Vec::new(), 0);
        for (point, used) in self.points.iter().enumerate() {
            for &value in used {
                if self.use_points[value][0] < point && !active.contains(&value) {
                    cost += self.values[value].reload_cost;
                }
            }
            active.retain(|value| !used.contains(value));
            let excess = (active.len() + used.len()).saturating_sub(self.capacity).min(active.len());
            if excess > 0 {
                let rank_value =
                    |&value: &usize| (score(point, value, store_costs[value] == 0).max(f64::NEG_INFINITY), value);
                let mut ranking: Vec<_> = active.iter().map(rank_value).collect();
                ranking.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
                cost +=
                    ranking.drain(..excess).map(|(_, victim)| std::mem::take(&mut store_costs[victim])).sum::<u64>();
                active = ranking.into_iter().map(|(_, value)| value).collect();
            }
            // A value with no further use and no store cost can be evicted at no cost, so it does not stay active.
            let should_stay_active = |value: &&usize| {
                let is_used_again = self.use_points[**value].last() != Some(&point);
                self.is_live_after(**value, point) && (is_used_again || store_costs[**value] > 0)
            };
            active.extend(used.iter().filter(should_stay_active));
        }
        cost
    }
}
