//! Runs child processes, and defers termination signals until the temporary files are removed.

use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result, ensure};

const TERMINATION_SIGNALS: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
/// A shell reports a death by signal N as this plus N.
const SIGNAL_EXIT_CODE_BASE: i32 = 128;

/// The process id of the running command, or 0.
static CHILD_ID: AtomicI32 = AtomicI32::new(0);
/// The last termination signal received, or 0.
static PENDING_SIGNAL: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward_signal(signal: c_int) {
    PENDING_SIGNAL.store(signal, SeqCst);
    let child_id = CHILD_ID.load(SeqCst);
    if child_id != 0 {
        // SAFETY: `kill` is async-signal-safe and has no preconditions.
        unsafe { libc::kill(child_id, signal) };
    }
}

/// A signal that the caller ignores, as under `nohup`, stays ignored.
pub fn install_signal_handlers() {
    for signal in TERMINATION_SIGNALS {
        // SAFETY: the handler has the C ABI and is async-signal-safe.
        unsafe {
            if libc::signal(signal, forward_signal as extern "C" fn(c_int) as usize) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub fn has_pending_signal() -> bool {
    PENDING_SIGNAL.load(SeqCst) != 0
}

/// Terminates this process with the signal that it deferred, if any.
pub fn raise_pending_signal() {
    let signal = PENDING_SIGNAL.load(SeqCst);
    if signal != 0 {
        // SAFETY: neither function has preconditions.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

pub fn describe_spawn_error(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}

/// Waits for `command`, and forwards termination signals to it meanwhile.
pub fn run_command(command: &mut Command) -> Result<ExitStatus> {
    ensure!(!has_pending_signal(), "interrupted by a signal");
    let mut child = command.spawn().with_context(|| describe_spawn_error(command))?;
    CHILD_ID.store(child.id().cast_signed(), SeqCst);
    let status = child.wait();
    CHILD_ID.store(0, SeqCst);
    Ok(status?)
}

pub fn to_exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or_else(|| Some(SIGNAL_EXIT_CODE_BASE + status.signal()?));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
