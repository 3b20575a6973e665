//! Parses the command line with `llc`'s single-dash long flags, and suggests corrections.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, Command, CommandFactory, Error, FromArgMatches};

use crate::Cli;

pub fn parse_arguments(mut arguments: Vec<OsString>) -> Result<Cli, Error> {
    let mut command = Cli::command();
    if arguments.len() <= 1 && io::stdin().is_terminal() {
        command = command.arg_required_else_help(true);
    }
    if let Some((token, closest)) =
        arguments.get(1).and_then(|first| find_misspelled_subcommand(&command, first.to_str()?))
    {
        let message = format!("'{token}' is neither a subcommand nor a file (did you mean '{closest}'?)");
        return Err(command.error(ErrorKind::InvalidSubcommand, message));
    }
    normalize_long_flags(&command, &mut arguments);
    let matches = command
        .try_get_matches_from_mut(arguments)
        .map_err(|error| rewrite_extra_argument_error(&mut command, error))?;
    Cli::from_arg_matches(&matches)
}

fn find_misspelled_subcommand<'a>(command: &Command, token: &'a str) -> Option<(&'a str, String)> {
    let is_alphabetic = token.bytes().all(|byte| byte.is_ascii_alphabetic());
    if !is_alphabetic || command.find_subcommand(token).is_some() || Path::new(token).exists() {
        return None;
    }
    let closest = gcnc::internal::find_closest_match(token, command.get_subcommands().map(Command::get_name))?;
    Some((token, closest.to_owned()))
}

/// Clap reports a second input as a misplaced subcommand.
fn rewrite_extra_argument_error(command: &mut Command, error: Error) -> Error {
    let extra_argument =
        error.get(ContextKind::InvalidSubcommand).filter(|_| error.kind() == ErrorKind::ArgumentConflict);
    let message = match extra_argument.map(ToString::to_string) {
        Some(token) if command.find_subcommand(&token).is_some() => format!("the subcommand '{token}' must come first"),
        Some(token) => format!("'{token}' is a second input; gcnc compiles one file at a time"),
        None => return error,
    };
    command.error(ErrorKind::ArgumentConflict, message)
}

/// Doubles the dash of each `-name` and `-name=value`, known or not, so that clap can suggest the closest match.
fn normalize_long_flags(command: &Command, arguments: &mut [OsString]) {
    let iter_flags = || command.get_subcommands().chain([command]).flat_map(Command::get_arguments);
    let mut is_value = false;
    for argument in arguments.iter_mut().skip(1).take_while(|argument| *argument != "--") {
        let text = argument.to_string_lossy().into_owned();
        if std::mem::take(&mut is_value) || !text.starts_with('-') {
            continue;
        }
        let (name, value) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
        let flag = iter_flags().find(|flag| flag.get_long() == Some(name.trim_start_matches('-')));
        is_value = value.is_none() && flag.is_some_and(Arg::is_allow_hyphen_values_set);
        if !name.starts_with("--") && (flag.is_some() || is_long_flag(&name[1..], value.is_some())) {
            *argument = OsString::from_iter(["-".as_ref(), argument.as_os_str()]);
        }
    }
}

/// Distinguishes a long flag from a short one with its value attached, such as `-O2`, `-j4` or `-okernel.s`.
fn is_long_flag(name: &str, has_value: bool) -> bool {
    let has_long_flag_syntax = name.bytes().take(2).filter(u8::is_ascii_alphabetic).count() == 2
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_');
    has_long_flag_syntax && !name.starts_with('O') && (!name.starts_with('o') || has_value || name.contains('-'))
}
