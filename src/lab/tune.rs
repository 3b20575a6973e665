//! Searches for the weights of a spill formula on training programs, and evaluates the result on held-out programs.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::sweep::Sweep;
use super::table::Table;
use super::{compute_cost_ratio, compute_geometric_mean, run_in_thread_pool};
use crate::driver::staged::{SelectedCode, TraceLevel};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::regalloc::heuristics::Heuristic;

const FORMAT_VERSION: u32 = 1;
/// One program in this many is held out.
const HOLDOUT_INTERVAL: usize = 3;
const INITIAL_STEP_SIZE: f64 = 0.5;
const MIN_STEP_SIZE: f64 = 1.0 / 32.0;

/// The result of a search for the weights of a spill formula.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    version: u32,
    /// The formula with `w1` to `w9` for its weights.
    pub template: String,
    /// The template with the best weights substituted. It parses as a [`Heuristic`].
    pub formula: String,
    /// The name of the heuristic that costs are relative to.
    pub baseline: String,
    /// The result of `formula` on the programs that the search used.
    pub training: SplitResult,
    /// The result of `formula` on the other programs.
    pub held_out: SplitResult,
    /// Every set of weights that was evaluated, in order.
    pub trials: Vec<Trial>,
}

/// The result of the tuned formula on the training or the held-out programs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SplitResult {
    /// The file stems of the inputs, up to the first `-`.
    pub programs: BTreeSet<String>,
    /// The number of cases that spill. A case is a function under a pair of limits.
    #[serde(rename = "points")]
    pub case_count: usize,
    /// The cost over those cases.
    #[serde(flatten)]
    pub evaluation: Evaluation,
}

/// One set of weights, evaluated on the training programs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The weights that the template has, in the order of their numbers.
    pub weights: Vec<f64>,
    /// Their cost.
    #[serde(flatten)]
    pub evaluation: Evaluation,
}

/// The spill cost of a formula.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The geometric mean of the ratios to the baseline's cost. Infinite, and so null in JSON, if there is an error.
    pub relative_cost: f64,
    /// The first error of an allocation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A function under limits that make it spill.
struct Sample<'a> {
    program: &'a str,
    function_name: &'a str,
    code: SelectedCode,
    baseline_cost: u64,
}

/// A formula in which `w1` to `w9` are placeholders for numbers.
struct Template<'a> {
    text: &'a str,
    weight_names: Vec<String>,
}

impl<'a> Template<'a> {
    fn parse(text: &'a str) -> Result<Template<'a>> {
        let is_used = |name: &String| text.split(is_delimiter).any(|identifier| identifier == name);
        let template =
            Template { text, weight_names: (1..=9).map(|digit| format!("w{digit}")).filter(is_used).collect() };
        if template.weight_names.is_empty() {
            return Err(Error::invalid("the formula has no weight to tune; write w1 to w9 for them"));
        }
        template.substitute_weights(&vec![0.0; template.weight_names.len()]).map(|_| template)
    }

    fn substitute_weights(&self, weights: &[f64]) -> Result<Heuristic> {
        let replace_token = |token: &str| {
            let (identifier, delimiter) = token.split_at(token.trim_end_matches(is_delimiter).len());
            match self.weight_names.iter().position(|name| name == identifier).map(|index| weights[index]) {
                Some(weight) if weight < 0.0 => format!("({weight}){delimiter}"),
                Some(weight) => format!("{weight}{delimiter}"),
                None => token.to_owned(),
            }
        };
        self.text.split_inclusive(is_delimiter).map(replace_token).collect::<String>().parse()
    }
}

fn is_delimiter(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

/// Variants of one program, such as `blas-gemm-64.ll` and `blas-gemm-128.ll`, must not be on both sides of the split.
fn get_program_name(input_name: &str) -> &str {
    let stem = Path::new(input_name).file_stem().and_then(|stem| stem.to_str()).unwrap_or(input_name);
    stem.split('-').next().unwrap_or(stem)
}

impl Tuning {
    /// A template that is `next-use` when all its weights are 0, and that can approximate `cost`.
    pub const DEFAULT_TEMPLATE: &str = "(1 + next_use) * (1 + weighted_uses)^w1 * (1 + interval_end)^w2 \
        * 2^(w3 * stored + w4 * rematerialisable + w5 * used_in_loop)";

    /// Evaluates at most `max_trials` sets of weights for `template` on the inputs and limits of `sweep`, and calls
    /// `on_trial` after each. The baseline is the heuristic of [`Sweep::options`].
    ///
    /// Fails unless at least two programs spill.
    pub fn search_weights(
        sweep: &Sweep,
        template: &str,
        max_trials: usize,
        on_trial: impl Fn(&Trial) + Sync,
    ) -> Result<Tuning> {
        let template = Template::parse(template)?;
        let options = &Options { skip_check: true, ..sweep.options.clone() };
        run_in_thread_pool(options.threads, || {
            let (modules, limit_pairs) = (sweep.load_modules()?, sweep.list_limit_pairs());
            let functions =
                modules.iter().flat_map(|module| module.functions.iter().map(|function| (module.input, function)));
            let cases: Vec<_> =
                functions.flat_map(|function| limit_pairs.iter().map(move |pair| (function, pair))).collect();
            let samples = cases.into_par_iter().filter_map(|((input, function), &(sgprs, vgprs))| {
                let code = function.select_instructions(function.clamp_limits(sgprs, vgprs), options).ok()?;
                let stats = match code.allocate_registers(options, TraceLevel::Off) {
                    Ok(allocated) => allocated.summary.root_spill_stats,
                    Err(error) if error.get_exceeded_bank().is_some() => return None,
                    Err(error) => return Some(Err(error)),
                };
                let (program, function_name) = (get_program_name(&input.name), function.name());
                let sample = Sample { program, function_name, code, baseline_cost: stats.compute_cost() };
                stats.has_excess_pressure.then_some(Ok(sample))
            });
            let (training, held_out) = split_samples(samples.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?)?;

            let (weights, trials) = run_compass_search(template.weight_names.len(), max_trials, |weights| {
                let evaluation = evaluate_heuristic(&training, &template.substitute_weights(&weights)?, options);
                let trial = Trial { weights, evaluation };
                on_trial(&trial);
                Ok(trial)
            })?;
            let heuristic = template.substitute_weights(&weights)?;
            let evaluate_split = |samples: &[Sample]| SplitResult {
                programs: samples.iter().map(|sample| sample.program.to_owned()).collect(),
                case_count: samples.len(),
                evaluation: evaluate_heuristic(samples, &heuristic, options),
            };
            Ok(Tuning {
                version: FORMAT_VERSION,
                template: template.text.to_owned(),
                formula: heuristic.name().to_owned(),
                baseline: options.spill_heuristic.name().to_owned(),
                training: evaluate_split(&training),
                held_out: evaluate_split(&held_out),
                trials,
            })
        })
    }

    /// Renders the result as the contents of `tune.json`.
    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self).map_err(Error::internal)? + "\n")
    }

    /// Renders a table of the two splits, and the formula as a command-line flag.
    pub fn to_text(&self) -> String {
        let mut table = Table::new(["Split", "Cases", &format!("Cost relative to {}", self.baseline), "Programs"]);
        for (name, SplitResult { programs, case_count, evaluation }) in
            [("training", &self.training), ("held out", &self.held_out)]
        {
            let programs = programs.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            table.push_row([
                name.to_owned(),
                case_count.to_string(),
                format!("{:.3}", evaluation.relative_cost),
                programs,
            ]);
        }
        format!("{}\n--spill-heuristic '{}'\n", table.to_text(usize::MAX), self.formula)
    }
}

/// Returns the training samples and the held-out samples.
fn split_samples(samples: Vec<Sample>) -> Result<(Vec<Sample>, Vec<Sample>)> {
    let programs: BTreeSet<&str> = samples.iter().map(|sample| sample.program).collect();
    if programs.len() < 2 {
        return Err(Error::invalid(format!(
            "tuning needs two programs that spill, one to train on and one to hold out, and there are {}; \
             add inputs or lower --sgpr and --vgpr (files whose names agree up to the first '-' are one program)",
            programs.len()
        )));
    }
    let held_out: BTreeSet<&str> = programs.into_iter().skip(1).step_by(HOLDOUT_INTERVAL).collect();
    Ok(samples.into_iter().partition(|sample| !held_out.contains(sample.program)))
}

/// The cost is infinite if `heuristic` fails on a sample: a score is NaN, or the sample no longer fits its limits.
fn evaluate_heuristic(samples: &[Sample], heuristic: &Heuristic, options: &Options) -> Evaluation {
    let options = Options { spill_heuristic: heuristic.clone(), ..options.clone() };
    let compute_ratio = |sample: &Sample| match sample.code.allocate_registers(&options, TraceLevel::Off) {
        Ok(allocated) => {
            Ok(compute_cost_ratio(allocated.summary.root_spill_stats.compute_cost(), sample.baseline_cost))
        }
        Err(error) => {
            let error =
                error.get_exceeded_bank().map_or(error, |bank| Error::invalid(format!("too few {}s", bank.name())));
            Err(format!("{}: {}", sample.program, error.with_function(sample.function_name)))
        }
    };
    // Collecting in two steps makes the reported error independent of the thread schedule.
    let ratios: Vec<_> = samples.par_iter().with_max_len(1).map(compute_ratio).collect();
    match ratios.into_iter().collect::<Result<Vec<_>, _>>() {
        Ok(ratios) => Evaluation { relative_cost: compute_geometric_mean(ratios), error: None },
        Err(error) => Evaluation { relative_cost: f64::INFINITY, error: Some(error) },
    }
}

/// Compass search from the origin: moves one weight at a time while the cost decreases, and halves the step size when
/// no move decreases it. Returns the best weights and all the trials.
fn run_compass_search(
    weight_count: usize,
    max_trials: usize,
    mut run_trial: impl FnMut(Vec<f64>) -> Result<Trial>,
) -> Result<(Vec<f64>, Vec<Trial>)> {
    let mut best_trial = run_trial(vec![0.0; weight_count])?;
    let (mut trials, mut step_size) = (vec![best_trial.clone()], INITIAL_STEP_SIZE);
    while step_size >= MIN_STEP_SIZE {
        let previous_cost = best_trial.evaluation.relative_cost;
        for (index, sign) in (0..weight_count).flat_map(|index| [(index, 1.0), (index, -1.0)]) {
            while trials.len() < max_trials {
                let mut weights = best_trial.weights.clone();
                weights[index] += sign * step_size;
                if trials.iter().any(|trial| trial.weights == weights) {
                    break;
                }
                let trial = trials.push_mut(run_trial(weights)?);
                if trial.evaluation.relative_cost >= best_trial.evaluation.relative_cost {
                    break;
                }
                best_trial = trial.clone();
            }
        }
        if best_trial.evaluation.relative_cost >= previous_cost {
            step_size /= 2.0;
        }
    }
    Ok((best_trial.weights, trials))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_finds_minimum_of_quadratic() {
        let evaluate_quadratic = |weights: Vec<f64>| {
            let relative_cost = (weights[0] - 1.25).powi(2) + (weights[1] + 0.375).powi(2);
            Ok(Trial { weights, evaluation: Evaluation { relative_cost, error: None } })
        };
        assert_eq!(run_compass_search(2, 100, evaluate_quadratic).unwrap().0, [1.25, -0.375]);
        assert_eq!(run_compass_search(2, 4, evaluate_quadratic).unwrap().1.len(), 4);
    }

    #[test]
    fn weights_match_whole_identifiers() {
        let heuristic = Template::parse("w2*next_use-uses^w7").unwrap().substitute_weights(&[1.5, -2.0]).unwrap();
        assert_eq!(heuristic.name(), "1.5*next_use-uses^(-2)");
        assert!(Template::parse("next_use").is_err() && Template::parse("w1 + w12").is_err());
    }
}
