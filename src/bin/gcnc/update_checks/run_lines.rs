//! Parses a test's RUN and DEFINE lines.

use std::path::Path;

use clap::CommandFactory;
use indexmap::{IndexMap, IndexSet};

use super::shell::{self, Quoting};
use super::test_file::TestFile;
use crate::Cli;

pub struct RunLine {
    /// The line number of its first line, starting at 1.
    pub number: usize,
    /// The shell command without its final FileCheck, after every substitution but those of paths.
    pub command: String,
    /// The prefixes that FileCheck reads from the test. Empty if the line does not run FileCheck.
    pub prefixes: Vec<String>,
    /// Whether FileCheck reads the standard output of a compilation, unfiltered, against the test itself.
    pub is_listing: bool,
}

impl RunLine {
    fn new(number: usize, command: String) -> RunLine {
        let pipes = shell::scan_quoting(&command)
            .filter(|&(_, character, quoting)| character == '|' && quoting == Quoting::Unquoted);
        let pipe_indices: Vec<usize> = pipes.map(|(index, ..)| index).collect();
        let words = shlex::split(&command).unwrap_or_default();
        let prefixes = parse_prefixes(&words);
        let Some((&last_pipe, earlier_pipes)) = pipe_indices.split_last() else {
            return RunLine { number, command, prefixes, is_listing: false };
        };
        let producer = &command[earlier_pipes.last().map_or(0, |index| index + 1)..last_pipe];
        let [producer, consumer] =
            [producer, &command[last_pipe + 1..]].map(|stage| shlex::split(stage).unwrap_or_default());
        let is_listing = producer.rsplit(|word| word == "&&").next().is_some_and(is_compilation)
            && consumer.first().is_some_and(|program| is_program(program, "FileCheck"))
            && consumer.iter().any(|word| word == "%s");
        let command = if is_listing { command[..last_pipe].into() } else { command };
        RunLine { number, command, prefixes, is_listing }
    }

    /// Whether the line may write a temporary file that a later line reads, or changes the working directory.
    pub fn is_setup(&self) -> bool {
        let is_test = !self.prefixes.is_empty() || self.command.trim_start().starts_with("not ");
        !is_test && (self.command.contains("%t") || self.command.contains("%T") || self.command.starts_with("cd "))
    }
}

fn is_program(word: &str, name: &str) -> bool {
    Path::new(word).file_name().is_some_and(|file_name| file_name.to_string_lossy().starts_with(name))
}

fn is_compilation(words: &[String]) -> bool {
    let [program, arguments @ ..] = words else { return false };
    let has_subcommand = arguments.first().is_some_and(|word| Cli::command().find_subcommand(word).is_some());
    is_program(program, "gcnc") && !has_subcommand && !arguments.iter().any(|word| word.starts_with("2>&"))
}

fn parse_prefixes(words: &[String]) -> Vec<String> {
    if !words.iter().any(|word| is_program(word.trim_start_matches('|'), "FileCheck")) {
        return Vec::new();
    }
    let mut prefixes = IndexSet::new();
    for (index, word) in words.iter().enumerate() {
        let next_word = words.get(index + 1).map_or("", String::as_str);
        let (flag, list) = word.split_once('=').unwrap_or((word, next_word));
        if matches!(flag.trim_start_matches('-'), "check-prefix" | "check-prefixes") {
            prefixes.extend(list.split(',').filter(|prefix| !prefix.is_empty()).map(String::from));
        }
    }
    if prefixes.is_empty() { vec!["CHECK".into()] } else { prefixes.into_iter().collect() }
}

/// Joins continued lines, and applies the test's DEFINE lines and then `suite_substitutions`.
pub fn parse_run_lines(test: &TestFile, suite_substitutions: &[(String, String)]) -> Vec<RunLine> {
    const KEYWORDS: [&str; 3] = ["RUN:", "REDEFINE:", "DEFINE:"];
    let mut substitutions: IndexMap<String, String> = suite_substitutions.iter().cloned().collect();
    substitutions.entry("%gcnc".into()).or_insert("gcnc".into());
    let mut run_lines = Vec::new();
    let mut continued: Option<(usize, String)> = None;
    for (number, line) in (1..).zip(&test.lines) {
        let directive = KEYWORDS.iter().find_map(|&keyword| Some((keyword, line.split_once(keyword)?.1.trim())));
        let Some((keyword, text)) = directive else { continue };
        let (number, start) = continued.take().unwrap_or((number, String::new()));
        if let Some(text) = text.strip_suffix('\\') {
            continued = Some((number, format!("{start}{text} ")));
            continue;
        }
        let text = start + text;
        if keyword == "RUN:" {
            let substitute = |command: String, (pattern, text): (&String, &String)| command.replace(pattern, text);
            run_lines.push(RunLine::new(number, substitutions.iter().fold(text, substitute)));
        } else if let Some((pattern, text)) = text.split_once('=') {
            // lit expands the newest definition first, so that it can use the earlier ones.
            let index = substitutions.get_index_of(pattern.trim()).unwrap_or(0);
            substitutions.shift_insert(index, pattern.trim().into(), text.trim().into());
        }
    }
    run_lines
}

/// Returns the prefixes that only listings use, in order of appearance. The checks of any other are written by hand.
pub fn list_generated_prefixes(run_lines: &[RunLine]) -> IndexSet<String> {
    let is_manual = |prefix: &String| run_lines.iter().any(|line| !line.is_listing && line.prefixes.contains(prefix));
    run_lines.iter().flat_map(|line| &line.prefixes).filter(|prefix| !is_manual(prefix)).cloned().collect()
}
