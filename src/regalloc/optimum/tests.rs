//! Compares the solver with an exhaustive search over all eviction sequences.

use super::region::{Region, RegionValue};
use super::solver::find_optimal_cost;

/// Returns the optimal cost from `point` onwards. `active` and `stored` have one bit per value.
fn search_exhaustively(region: &Region, point: usize, active: u32, stored: u32) -> u64 {
    let Some(used) = region.points.get(point) else { return 0 };
    let iter_members = |set: u32| (0..region.values.len()).filter(move |value| set >> value & 1 == 1);
    let used: u32 = used.iter().map(|value| 1 << value).sum();
    if (active | used).count_ones() as usize > region.capacity {
        let compute_eviction_cost = |victim: usize| {
            let store_cost = if stored >> victim & 1 == 1 { 0 } else { region.values[victim].store_cost };
            store_cost + search_exhaustively(region, point, active & !(1 << victim), stored | 1 << victim)
        };
        return iter_members(active & !used).map(compute_eviction_cost).min().unwrap();
    }
    let reload_cost: u64 = iter_members(used & !active & stored).map(|value| region.values[value].reload_cost).sum();
    let live_after = iter_members(active | used).filter(|&value| region.is_live_after(value, point));
    reload_cost + search_exhaustively(region, point + 1, live_after.map(|value| 1 << value).sum(), stored)
}

#[test]
fn solver_matches_exhaustive_search_and_bounds_heuristics() {
    let mut spilling_region_count = 0;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let values = (0..6).map(|_| RegionValue {
            store_cost: rng.u64(0..4) * 3,
            reload_cost: rng.u64(1..9),
            is_live_out: rng.bool(),
        });
        let values = values.collect();
        let points = (0..10).map(|_| (0..rng.usize(1..3)).map(|_| rng.usize(..6)).collect()).collect();
        let region = Region::new(rng.usize(2..5), points, values);
        let optimal_cost = search_exhaustively(&region, 0, 0, 0);
        assert_eq!(find_optimal_cost(&region), Some(optimal_cost), "{region:?}");
        assert!(region.simulate_cost(|point, value, _| (point * value % 5) as f64) >= optimal_cost, "{region:?}");
        spilling_region_count += u32::from(optimal_cost > 0);
    }
    assert!(spilling_region_count > 150);
}

#[test]
fn belady_is_optimal_when_stores_are_free() {
    let mut rng = fastrand::Rng::with_seed(1);
    let points = (0..60).map(|_| vec![rng.usize(..9)]).collect();
    let region = Region::new(4, points, vec![RegionValue { store_cost: 0, reload_cost: 1, is_live_out: false }; 9]);
    let find_next_use =
        |point, value: usize, _| *region.use_points[value].iter().find(|&&use_point| use_point > point).unwrap() as f64;
    assert_eq!(find_optimal_cost(&region), Some(region.simulate_cost(find_next_use)));
}
