//! Writes the transcript of a recording that is not live, and shows its progress.

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use latimer::Transcription;

use super::Writer;
use super::report::Written;
use super::transcripts::Planned;
use crate::interrupt::Interrupt;
use crate::terminal;

/// `lead` tells its place in the run. After an interrupt, a file keeps a name that says that it is
/// partial, and standard output is finished with a warning.
pub(super) fn write(
    writer: &Writer<'_>,
    (plan, lead): (Planned, &str),
    mut segments: Transcription,
    interrupt: &Interrupt,
) -> Result<Written> {
    let (language, duration) = (segments.language().to_owned(), segments.duration());
    let input = plan.input.to_string();
    let length = duration.map(|seconds| format!("{seconds:.1} s, ")).unwrap_or_default();
    terminal::note(format_args!("{lead}{input}: {length}language {language}"));

    let mut transcripts = writer.open(plan)?;
    let bar = progress(duration);
    let shown = bar.downgrade();
    segments.on_progress(move |seconds| {
        let Some(bar) = shown.upgrade() else { return };
        let speed = seconds / bar.elapsed().as_secs_f64().max(0.1);
        bar.set_message(format!("{}, {speed:.1} times real time", reached(seconds, duration)));
        bar.set_position(seconds as u64);
    });
    while let Some(segment) = segments.next() {
        match segment.with_context(|| format!("cannot transcribe {input}")) {
            Ok(mut segment) => {
                writer.glossary.apply(&mut segment);
                transcripts.write(&segment)?;
            }
            Err(failure) if interrupt.has_come() && writer.arguments.output.printed().is_some() => {
                let warning = format!("{input}: interrupted, so the transcript is incomplete");
                terminal::warn(&warning);
                let warnings = [segments.warnings(), vec![warning]].concat();
                return transcripts.finish(&language, duration, warnings).and(Err(failure));
            }
            Err(failure) => return transcripts.break_off().and(Err(failure)),
        }
    }
    transcripts.finish(&language, segments.duration(), segments.warnings())
}

fn progress(duration: Option<f64>) -> ProgressBar {
    let bar = match duration {
        Some(seconds) => terminal::bar(seconds.ceil() as u64, "{wide_bar} {msg}, {eta} left"),
        None => terminal::bar(0, "{spinner} {msg}"),
    };
    bar.set_message(reached(0.0, duration));
    bar
}

/// Such as `0:01:30 of 1:00:00`.
fn reached(seconds: f64, duration: Option<f64>) -> String {
    let clock = |seconds: f64| {
        let whole = seconds as u64;
        format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
    };
    Vec::from_iter([seconds].into_iter().chain(duration).map(clock)).join(" of ")
}
