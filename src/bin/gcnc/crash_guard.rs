//! Turns a crash, an infinite loop or unbounded allocation in LLVM's bitcode reader into an error message.
//!
//! The reader does not validate its input, so one wrong bit can cause any of these. None is recoverable, so the guard
//! exits the process. Each reading thread has its own state and its own CPU timer, and no process-wide resource limit
//! is set, so other threads may concurrently read, compile and start child processes.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::fs::File;
use std::io::{self, Read};
use std::sync::{Once, OnceLock};
use std::time::Duration;
use std::{mem, ptr};

use gcnc::inkwell::llvm_sys::error_handling::LLVMInstallFatalErrorHandler;
use gcnc::internal::BitcodeGuard;

use crate::output;

const CRASH_SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
const TIMER_SIGNAL: c_int = libc::SIGVTALRM;

/// The CPU time after which memory is first checked. Valid input is read in a fraction of it, so the memory that other
/// threads allocate is not attributed to it.
const BASE_GRACE_PERIOD: Duration = Duration::from_millis(50);
const GRACE_PERIOD_PER_BYTE: Duration = Duration::from_nanos(250);
/// The CPU time between later checks.
const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// The CPU time after which the reader is assumed to be in an infinite loop.
const BASE_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT_PER_BYTE: Duration = Duration::from_micros(2);
/// The growth of resident memory that is allowed: several times what valid modules need.
const BASE_MEMORY_BYTES: usize = 256 << 20;
const MEMORY_BYTES_PER_BYTE: usize = 128;

/// The state of one guarded read.
#[derive(Clone, Copy)]
struct ActiveRead {
    /// Valid while this is in [`ACTIVE_READ`].
    message: *const str,
    max_resident_bytes: usize,
    remaining_time: Duration,
}

thread_local! {
    /// Has a constant initializer and no destructor, so a signal handler can access it.
    static ACTIVE_READ: Cell<Option<ActiveRead>> = const { Cell::new(None) };
}

/// The actions of [`CRASH_SIGNALS`] before the first read. Rust's report of a stack overflow is among them.
static PREVIOUS_ACTIONS: OnceLock<[libc::sigaction; CRASH_SIGNALS.len()]> = OnceLock::new();

#[derive(Debug)]
pub struct CrashGuard;

impl BitcodeGuard for CrashGuard {
    fn guard_read(&self, input_names: &str, input_bytes: usize, read: &mut dyn FnMut()) {
        static INSTALL_HANDLERS: Once = Once::new();
        INSTALL_HANDLERS.call_once(install_handlers);

        let message = format!("{input_names}: the bitcode is damaged, or there is too little memory to read it");
        let byte_count = u32::try_from(input_bytes).unwrap_or(u32::MAX);
        let memory_budget = BASE_MEMORY_BYTES + MEMORY_BYTES_PER_BYTE * input_bytes;
        ACTIVE_READ.set(Some(ActiveRead {
            message: &raw const *message,
            max_resident_bytes: read_resident_bytes().map_or(usize::MAX, |bytes| bytes + memory_budget),
            remaining_time: BASE_TIMEOUT + TIMEOUT_PER_BYTE * byte_count,
        }));
        let _scope = ReadScope { timer: start_timer(BASE_GRACE_PERIOD + GRACE_PERIOD_PER_BYTE * byte_count) };
        read();
    }
}

/// Ends the guarded read when it is dropped, also during a panic.
struct ReadScope {
    timer: Option<libc::timer_t>,
}

impl Drop for ReadScope {
    fn drop(&mut self) {
        if let Some(timer) = self.timer {
            // SAFETY: `start_timer` created `timer`, and only this deletes it.
            unsafe { libc::timer_delete(timer) };
        }
        ACTIVE_READ.set(None);
    }
}

/// Exits with the guard's message if this thread is reading bitcode. It allocates nothing.
pub fn exit_if_reading() {
    if let Some(read) = ACTIVE_READ.get() {
        // The lock is never released, so only one of several crashing threads prints.
        let _stderr = io::stderr().lock();
        // SAFETY: `ReadScope` clears `ACTIVE_READ` before the message is dropped.
        output::exit_with_error(unsafe { &*read.message });
    }
}

fn install_handlers() {
    PREVIOUS_ACTIONS.get_or_init(|| CRASH_SIGNALS.map(|signal| set_handler(signal, handle_crash, libc::SA_ONSTACK)));
    set_handler(TIMER_SIGNAL, check_resources, libc::SA_RESTART);
    // SAFETY: the handler is a function with the C ABI, and no other is installed.
    unsafe { LLVMInstallFatalErrorHandler(Some(handle_llvm_fatal_error)) };
}

/// Returns the previous action of `signal`.
fn set_handler(signal: c_int, handler: extern "C" fn(c_int), flags: c_int) -> libc::sigaction {
    // SAFETY: zero is a valid `sigaction`, and both pointers are to locals.
    unsafe {
        let (mut action, mut previous_action): (libc::sigaction, _) = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, flags);
        libc::sigaction(signal, &action, &mut previous_action);
        previous_action
    }
}

/// A crash outside a guarded read gets its previous action: a faulting instruction runs again, and `abort` raises its
/// signal again.
extern "C" fn handle_crash(signal: c_int) {
    exit_if_reading();
    let mut previous_actions = CRASH_SIGNALS.iter().zip(PREVIOUS_ACTIONS.get().into_iter().flatten());
    // SAFETY: the action is one that `sigaction` returned for `signal`.
    unsafe {
        match previous_actions.find(|&(&candidate, _)| candidate == signal) {
            Some((_, action)) if action.sa_sigaction != libc::SIG_DFL => {
                libc::sigaction(signal, action, ptr::null_mut());
            }
            _ => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}

/// LLVM aborts after this returns.
extern "C" fn handle_llvm_fatal_error(reason: *const c_char) {
    exit_if_reading();
    // SAFETY: LLVM passes a NUL-terminated string.
    let reason = unsafe { std::ffi::CStr::from_ptr(reason) }.to_string_lossy();
    output::print_stderr(&format!("LLVM ERROR: {reason}\n"));
}

extern "C" fn check_resources(_signal: c_int) {
    let Some(read) = ACTIVE_READ.get() else { return };
    let remaining_time = read.remaining_time.saturating_sub(CHECK_INTERVAL);
    if remaining_time.is_zero() || read_resident_bytes().is_some_and(|bytes| bytes > read.max_resident_bytes) {
        exit_if_reading();
    }
    ACTIVE_READ.set(Some(ActiveRead { remaining_time, ..read }));
}

/// Sends [`TIMER_SIGNAL`] to this thread once it has used `delay` of CPU time, and then every [`CHECK_INTERVAL`].
fn start_timer(delay: Duration) -> Option<libc::timer_t> {
    let to_timespec =
        |duration: Duration| libc::timespec { tv_sec: duration.as_secs() as _, tv_nsec: duration.subsec_nanos() as _ };
    let schedule = libc::itimerspec { it_value: to_timespec(delay), it_interval: to_timespec(CHECK_INTERVAL) };
    // SAFETY: zero is a valid `sigevent` and `timer_t`, and every pointer is to a local or may be null.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, libc::timer_t) = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, TIMER_SIGNAL);
        event.sigev_notify_thread_id = libc::gettid();
        if libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0 {
            return None;
        }
        libc::timer_settime(timer, 0, &schedule, ptr::null_mut());
        Some(timer)
    }
}

/// Returns the resident set size of the process. It allocates nothing, so a signal handler can call it.
fn read_resident_bytes() -> Option<usize> {
    let mut buffer = [0; 128];
    let length = File::open("/proc/self/statm").ok()?.read(&mut buffer).ok()?;
    let page_count: usize = str::from_utf8(&buffer[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
    // SAFETY: `sysconf` has no preconditions.
    Some(page_count * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::process::Command;
    use std::{env, thread};

    use super::*;

    const CHILD_VARIABLE: &str = "GCNC_CRASH_GUARD_CHILD";

    /// The guard exits the process, so the test runs itself as a child.
    #[test]
    fn unbounded_allocation_is_attributed_to_the_allocating_read() {
        if env::var_os(CHILD_VARIABLE).is_some() {
            let mut allocate_8_gib = || (0..8 << 10).for_each(|_| mem::forget(black_box(vec![1u8; 1 << 20])));
            CrashGuard.guard_read("valid.bc", 0, &mut || {
                thread::scope(|scope| _ = scope.spawn(|| CrashGuard.guard_read("damaged.bc", 0, &mut allocate_8_gib)));
            });
            return;
        }
        let mut command = Command::new(env::current_exe().unwrap());
        let child = command.arg("unbounded_allocation_is_attributed").env(CHILD_VARIABLE, "1").output().unwrap();
        assert_eq!(child.status.code(), Some(1));
        assert!(child.stderr.starts_with(b"gcnc: error: damaged.bc: the bitcode is damaged"), "{child:?}");
    }
}
