//! Tests of the built-in heuristics' rankings and of formula evaluation.

use super::*;

const BASELINE: Candidate = Candidate {
    id: 0,
    position: 10,
    bank: Bank::Vgpr,
    next_use: 30,
    interval_end: 50,
    interval_length: 60,
    uses: 2,
    weighted_uses: 9.0,
    loop_depth: 1,
    stored: false,
    rematerialisable: false,
    used_in_loop: true,
};

fn evaluate_score(text: &str, candidate: Candidate) -> f64 {
    text.parse::<Heuristic>().unwrap().rules()[0].score(&candidate)
}

#[test]
fn each_heuristic_ranks_by_its_feature() {
    for (name, victim) in [
        ("next-use", Candidate { next_use: 31, interval_end: 40, ..BASELINE }),
        ("furthest-end", Candidate { next_use: 1, interval_end: 51, ..BASELINE }),
        ("weight", Candidate { next_use: 1, weighted_uses: 2.0, ..BASELINE }),
        ("weight", Candidate { interval_length: 600, ..BASELINE }),
        ("cost", Candidate { next_use: 20, stored: true, ..BASELINE }),
        ("cost", Candidate { next_use: 5, rematerialisable: true, ..BASELINE }),
    ] {
        assert!(evaluate_score(name, victim) > evaluate_score(name, BASELINE), "{name}");
    }
}

#[test]
fn random_score_depends_on_seed() {
    assert_eq!(evaluate_score("random", BASELINE), evaluate_score("random:0", BASELINE));
    assert_ne!(evaluate_score("random:1", BASELINE), evaluate_score("random:2", BASELINE));
}

#[test]
fn evaluates_formulas_over_features() {
    for (text, expected) in [
        ("next_use / (1 + weighted_uses)", 3.0),
        ("0-next_use", -30.0),
        ("interval_length - interval_end - uses", 8.0),
        ("next_use / uses * 3", 45.0),
        ("uses^3 + sqrt(weighted_uses) + max(stored, used_in_loop)", 12.0),
        ("(bank == 1) * loop_depth + rematerialisable", 1.0),
    ] {
        assert_eq!(evaluate_score(text, BASELINE), expected, "{text}");
    }
}

#[test]
fn operators_have_the_usual_precedence_and_associativity() {
    for (text, expected) in [
        ("-3^2", -9.0),
        ("(-3)^2", 9.0),
        ("2^3^2", 512.0),
        ("2^-1", 0.5),
        ("2^-1^2 * 4", 2.0),
        ("2*7%4", 2.0),
        ("7%4*2", 6.0),
        ("-7%4", -3.0),
        ("24/4/2", 3.0),
        ("1/2", 0.5),
        ("10-3+2", 9.0),
        ("1+2*3-4", 3.0),
        ("2--3", 5.0),
        ("!0+1", 2.0),
        ("1+1 < 3", 1.0),
        ("0 == 1 < 0", 1.0),
        ("1 || 0 && 0", 1.0),
        ("0 && 0 == 0", 0.0),
    ] {
        assert_eq!(evaluate_score(text, BASELINE), expected, "{text}");
    }
}

#[test]
fn logical_operators_and_comparisons_return_0_or_1() {
    for text in ["0 || 7", "7 || 0", "3 && 7", "!0", "!!5", "2<=2", "3>=2", "3>2", "2!=3", "1 || 0/0", "!!1e-300"] {
        assert_eq!(evaluate_score(text, BASELINE), 1.0, "{text}");
    }
    for text in ["0 || 0", "3 && 0", "!7", "2<2", "2>2", "2==3", "0 && 0/0"] {
        assert_eq!(evaluate_score(text, BASELINE), 0.0, "{text}");
    }
}

#[test]
fn literals_and_functions_have_their_documented_values() {
    for (text, expected) in [
        ("1e3 + 2.5E-1 + .5 + 1. + 1e+1-1", 1010.75),
        ("-inf", f64::NEG_INFINITY),
        ("min(3, 1, 2) + max(4) + abs(-2)", 7.0),
        ("log(2, 8) + log(1000) + ln(e()) + exp(0)", 8.0),
        ("round(2.5) + round(4, 9) + int(-1.5) + floor(-1.5) + ceil(1.5)", 10.0),
        ("sign(-3) + sign(0) + cos(pi())", -2.0),
        ("next_use * (1 + weighted_uses)^(-1) * 2^(0.1875 * (stored || rematerialisable))", 3.0),
    ] {
        assert_eq!(evaluate_score(text, BASELINE), expected, "{text}");
    }
    for text in ["min(0/0, 1)", "min(1, 0/0)", "max(0/0, 1)", "max(1, 0/0)"] {
        assert!(evaluate_score(text, BASELINE).is_nan(), "{text}");
    }
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    assert_eq!(evaluate_score(&vec!["1"; 100_000].join("+"), BASELINE), 100_000.0);
    for prefix in ["(", "-", "2^", "abs("] {
        let message = (prefix.repeat(100_000) + "1").parse::<Heuristic>().unwrap_err().to_string();
        assert!(message.contains("nested more than 64 levels"), "{prefix}");
    }
}

#[test]
fn syntax_errors_name_their_cause() {
    for (text, expected) in [
        ("1k", "'1k' is not a number"),
        ("min()", "'min' does not take 0 arguments"),
        ("log(1, 2, 3)", "'log' does not take 3 arguments"),
        ("max(1,)", "expected a number, a name or '(' before ')'"),
        ("1 = 2", "expected an operator before '= 2'"),
        ("(1", "expected ')' at the end"),
    ] {
        let message = text.parse::<Heuristic>().unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn malformed_formula_error_lists_features() {
    for text in ["", "next_use +", "nextuse", "1 || typo", "uses(2)", "sqrt", "print(1)", "2 uses", "(uses", "usés"] {
        let message = text.parse::<Heuristic>().unwrap_err().to_string();
        assert!(FEATURES.iter().all(|(name, _)| message.contains(name)), "{text}: {message}");
    }
}
