//! Passes the library's messages on to Python's `logging`.
//!
//! They wait here until Python next looks at a stream. A thread that called `logging` itself would
//! need the interpreter, whose holder may be waiting for that thread to end.

use std::fmt::{Debug, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// More are dropped.
const MAX_WAITING: usize = 1000;

/// Each with `logging`'s number for its level.
static WAITING: Mutex<Vec<(u8, String)>> = Mutex::new(Vec::new());

struct Collector;

/// It waits for the first work, since the command has a subscriber of its own.
pub(crate) fn collect() {
    // It fails only if there is a collector already.
    let _ = tracing::subscriber::set_global_default(Collector);
}

pub(crate) fn deliver(py: Python<'_>) -> PyResult<()> {
    let messages = std::mem::take(&mut *waiting());
    for message in messages {
        let logger = py.import("logging")?.call_method1("getLogger", ("latimer",))?;
        logger.call_method1("log", message)?;
    }
    Ok(())
}

fn waiting() -> MutexGuard<'static, Vec<(u8, String)>> {
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Subscriber for Collector {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("latimer")
    }

    fn event(&self, event: &Event<'_>) {
        let level = match *event.metadata().level() {
            Level::ERROR => 40,
            Level::WARN => 30,
            Level::INFO => 20,
            _ => 10,
        };
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        let mut waiting = waiting();
        if waiting.len() < MAX_WAITING {
            waiting.push((level, text));
        }
    }

    // No span is enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
