//! Accounts for each recording of a run: its place in the run, what came of it, and a summary.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use indicatif::HumanDuration;
use serde_json::{Value, json};

use super::Input;
use crate::output::Output;
use crate::paths;
use crate::terminal::{self, UsageError};

/// That of the report's lines.
const VERSION: u32 = 1;
/// How many of the recordings that need attention the summary names.
const NAMED: usize = 20;
/// The time left is told only after this many seconds.
const ESTIMATED_AFTER: f64 = 5.0;

/// A recording that has been transcribed.
pub(super) struct Written {
    pub duration: f64,
    pub warnings: Vec<String>,
    /// Standard output has none.
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Done,
    Skipped,
    Damaged,
    Failed,
    Unfinished,
}

const STATUSES: [(Status, &str); 5] = [
    (Status::Done, "done"),
    (Status::Skipped, "skipped"),
    (Status::Damaged, "damaged"),
    (Status::Failed, "failed"),
    (Status::Unfinished, "unfinished"),
];

pub(super) struct Report {
    file: Option<Output>,
    /// Why that cannot be written. The run goes on.
    failure: Option<anyhow::Error>,
    outcomes: Vec<(Status, String)>,
    /// The bytes of each recording that is to be transcribed, and how many have been begun.
    sizes: Vec<u64>,
    begun: usize,
    /// The bytes that have been transcribed, and those that are left.
    bytes: (u64, u64),
    start: Instant,
}

impl Report {
    pub(super) fn new() -> Self {
        Self {
            file: None,
            failure: None,
            outcomes: Vec::new(),
            sizes: Vec::new(),
            begun: 0,
            bytes: (0, 0),
            start: Instant::now(),
        }
    }

    /// Also writes a line for each later outcome to `path`, which must be none of `inputs`.
    pub(super) fn write_to(&mut self, path: &Path, inputs: &[Input]) -> Result<()> {
        // With its name forgotten, the flag would take the first recording.
        ensure!(
            !paths::is_regular(path) || is_report(path),
            UsageError(format!(
                "{} exists and is no report; give --report a name of its own",
                path.display()
            ))
        );
        let inputs = Vec::from_iter(inputs.iter().map(|input| input.path.as_deref()));
        self.file = Some(Output::open(Some(path), &inputs)?);
        Ok(())
    }

    /// Starts the clock, for these recordings in this order.
    pub(super) fn expect<'a>(&mut self, inputs: impl Iterator<Item = &'a Input>) {
        let size = |input: &Input| {
            Some(input.path.as_ref().filter(|_| input.is_file())?.metadata().ok()?.len())
        };
        self.sizes = inputs.map(|input| size(input).unwrap_or(0)).collect();
        (self.bytes, self.start) = ((0, self.sizes.iter().sum()), Instant::now());
    }

    /// Moves on to the next recording. If there are several, it returns a lead such as
    /// `File 12 of 340, 5 minutes left: `.
    pub(super) fn begin(&mut self) -> String {
        if let Some(last) = self.begun.checked_sub(1).map(|last| self.sizes[last]) {
            let has_failed = matches!(self.outcomes.last(), Some((Status::Failed, _)));
            self.bytes = (self.bytes.0 + if has_failed { 0 } else { last }, self.bytes.1 - last);
        }
        self.begun += 1;
        let (place, (done, left), elapsed) = (
            format!("File {} of {}", self.begun, self.sizes.len()),
            self.bytes,
            self.start.elapsed(),
        );
        match self.sizes.len() {
            1 => String::new(),
            _ if done == 0 || elapsed.as_secs_f64() < ESTIMATED_AFTER => format!("{place}: "),
            _ => format!(
                "{place}, {} left: ",
                HumanDuration(elapsed.mul_f64((left as f64 / done as f64).min(1e6)))
            ),
        }
    }

    pub(super) fn written(&mut self, source: &str, Written { duration, warnings, files }: Written) {
        // The others are about the options.
        let is_damaged = warnings.iter().any(|warning| warning.contains(source));
        let files = Vec::from_iter(files.iter().map(|file| file.to_string_lossy()));
        let details = json!({ "duration": duration, "files": files, "warnings": warnings });
        self.add(if is_damaged { Status::Damaged } else { Status::Done }, source, details);
    }

    pub(super) fn skipped(&mut self, source: &str) {
        self.add(Status::Skipped, source, json!({}));
    }

    pub(super) fn unfinished(&mut self, source: &str) {
        self.add(Status::Unfinished, source, json!({}));
    }

    pub(super) fn failed(&mut self, source: &str, failure: &anyhow::Error) {
        terminal::error(failure);
        self.add(Status::Failed, source, json!({ "error": format!("{failure:#}") }));
    }

    /// Prints the summary of several recordings. The status says whether any failed.
    pub(super) fn finish(self) -> Result<ExitCode> {
        let of = |status| {
            self.outcomes.iter().filter(move |(own, _)| *own == status).map(|(_, source)| &**source)
        };
        if self.outcomes.len() > 1 {
            for (status, name) in [(Status::Damaged, "Damaged"), (Status::Failed, "Failed")] {
                of(status)
                    .take(NAMED)
                    .for_each(|source| terminal::note(format_args!("{name}: {source}")));
                if let more @ 1.. = of(status).count().saturating_sub(NAMED) {
                    terminal::note(format_args!("{name}: {more} more, which --report FILE lists"));
                }
            }
            let counts = STATUSES.iter().map(|&(status, name)| (of(status).count(), name));
            let counts = counts
                .filter(|&(count, _)| count > 0)
                .map(|(count, name)| format!("{count} {name}"));
            terminal::note(format_args!(
                "{} recordings: {}",
                self.outcomes.len(),
                Vec::from_iter(counts).join(", ")
            ));
        }
        let status =
            if of(Status::Failed).next().is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        self.failure.map_or(Ok(()), Err)?;
        self.file.map(Output::finish).transpose().map(|_| status)
    }

    fn add(&mut self, status: Status, source: &str, mut line: Value) {
        let name = STATUSES.iter().find(|(own, _)| *own == status).map(|&(_, name)| name);
        (line["source"], line["status"], line["version"]) =
            (source.into(), name.into(), VERSION.into());
        if let Some(Err(failure)) = self.file.as_mut().map(|file| file.write(&format!("{line}\n")))
        {
            (self.file, self.failure) = (None, Some(failure));
        }
        self.outcomes.push((status, source.into()));
    }
}

/// Whether `path` is empty, or starts with a line of a report.
fn is_report(path: &Path) -> bool {
    let mut line = String::new();
    let read =
        File::open(path).and_then(|file| BufReader::new(file.take(1 << 20)).read_line(&mut line));
    let has_status =
        serde_json::from_str::<Value>(&line).is_ok_and(|line| line["status"].is_string());
    read.is_ok_and(|len| len == 0 || has_status)
}
