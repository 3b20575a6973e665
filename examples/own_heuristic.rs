//! A spill heuristic of your own, in a sweep against the built-in ones.
//!
//! `cargo run --example own_heuristic -- examples/*.ll`

use gcnc::{Candidate, Heuristic, SpillHeuristic, Sweep};

/// Evicts the value with the furthest next use relative to its use count, and prefers one that needs no store.
struct ScaledNextUse;

impl SpillHeuristic for ScaledNextUse {
    fn score(&self, candidate: &Candidate) -> f64 {
        let needs_no_store = candidate.stored || candidate.rematerialisable;
        let distance = f64::from(candidate.next_use) / f64::from(candidate.uses).sqrt();
        if needs_no_store { 2.0 * distance } else { distance }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut sweep = Sweep::default();
    sweep.options.gpu = Some("gfx900".into());
    sweep.heuristics.push(Heuristic::new("scaled-next-use", ScaledNextUse));
    sweep.sgprs = vec![24, 32];
    sweep.vgprs = vec![12, 16, 32];
    for path in std::env::args().skip(1) {
        sweep.add(&path, std::fs::read(&path)?);
    }
    print!("{}", sweep.run()?.ranking());
    Ok(())
}
