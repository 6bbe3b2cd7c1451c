//! Lets a command finish its output after Ctrl-C.

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

const POLL: Duration = Duration::from_millis(20);
/// A signal within this time of the first is the same one, which a parent process has passed on.
const ECHO: Duration = Duration::from_millis(300);

type Action = Box<dyn FnOnce() + Send>;

/// Clones share its state.
#[derive(Clone, Default)]
pub(crate) struct Interrupt {
    /// The number of the signal that has come, or zero.
    signal: Arc<AtomicUsize>,
    action: Arc<Mutex<Option<Action>>>,
}

impl Interrupt {
    /// From now on, the first Ctrl-C or SIGTERM is only noted. A second ends the process.
    pub(crate) fn catch() -> Result<Self> {
        let (interrupt, is_fatal) = (Self::default(), Arc::default());
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&is_fatal))?;
            flag::register_usize(signal, Arc::clone(&interrupt.signal), signal as usize)?;
        }
        let watched = interrupt.clone();
        thread::Builder::new().spawn(move || {
            while !watched.has_come() {
                thread::sleep(POLL);
            }
            watched.act();
            thread::sleep(ECHO);
            is_fatal.store(true, Ordering::SeqCst);
        })?;
        Ok(interrupt)
    }

    pub(crate) fn has_come(&self) -> bool {
        self.signal.load(Ordering::SeqCst) != 0
    }

    /// Has `action` run when it comes, in place of any earlier one.
    pub(crate) fn then(&self, action: impl FnOnce() + Send + 'static) {
        *self.action.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(action));
        if self.has_come() {
            self.act();
        }
    }

    fn act(&self) {
        if let Some(action) = self.action.lock().unwrap_or_else(PoisonError::into_inner).take() {
            action();
        }
    }

    /// Ends the process as the signal would have, so that a shell's loop stops too.
    pub(crate) fn obey(&self) -> ExitCode {
        _ = low_level::emulate_default_handler(self.signal.load(Ordering::SeqCst) as i32);
        ExitCode::FAILURE
    }
}

/// Keeps the terminal from echoing Ctrl-C as `^C`, until the result is dropped. That would move the
/// cursor off a line that is being redrawn.
#[cfg(unix)]
pub(crate) fn hide_echo() -> Option<impl Drop> {
    use std::io::stderr;

    use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

    struct Restore(Termios);

    impl Drop for Restore {
        fn drop(&mut self) {
            _ = tcsetattr(stderr(), OptionalActions::Now, &self.0);
        }
    }

    // A job in the background would be stopped for trying.
    tcgetpgrp(stderr()).ok().filter(|&group| group == rustix::process::getpgrp())?;
    let before = tcgetattr(stderr()).ok()?;
    let mut hidden = before.clone();
    hidden.local_modes.remove(LocalModes::ECHOCTL);
    tcsetattr(stderr(), OptionalActions::Now, &hidden).ok().map(|()| Restore(before))
}
