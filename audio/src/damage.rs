//! Formats the warnings about a damaged recording, and limits their number.

use std::path::{Path, PathBuf};

use crate::{ErrorKind, Warnings};

const MAX_WARNINGS: u32 = 5;
/// Damage within this many seconds of other damage shares its warning.
const MERGE_SECONDS: f64 = 1.0;

/// Times are seconds from the start of the recording.
pub(crate) struct DamageReport {
    name: PathBuf,
    latest: f64,
    count: u32,
    warnings: Warnings,
}

impl DamageReport {
    pub(crate) fn new(name: &Path, warnings: Warnings) -> Self {
        Self { name: name.to_owned(), latest: f64::NEG_INFINITY, count: 0, warnings }
    }

    pub(crate) fn lost(&mut self, time: f64) {
        self.warn(time, "using silence for what cannot be decoded");
    }

    pub(crate) fn jumped(&mut self, time: f64, gap: f64) {
        self.warn(time, &format!("its clock jumps by {gap:.0} s, which later times leave out"));
    }

    pub(crate) fn ended(&self, time: f64, declared: Option<f64>, cause: &ErrorKind) {
        let name = self.name.display();
        self.warnings.add(match (cause, declared.filter(|&declared| declared >= time + 0.01)) {
            (ErrorKind::Damaged(_), Some(declared)) => format!(
                "{name} ends at {time:.2} s of a declared {declared:.2} s; it was cut short or \
                 has lost data"
            ),
            (ErrorKind::Damaged(reason), None) => {
                format!("{name} breaks off at {time:.2} s ({reason}); using the audio before that")
            }
            _ => format!("{name} cannot be read beyond {time:.2} s: {cause}"),
        });
    }

    fn warn(&mut self, time: f64, detail: &str) {
        if time - self.latest > MERGE_SECONDS && self.count < MAX_WARNINGS {
            self.count += 1;
            let (name, last) = (self.name.display(), self.count == MAX_WARNINGS);
            let note = if last { "; later damage is not reported" } else { "" };
            self.warnings.add(format!("{name} is damaged at {time:.2} s; {detail}{note}"));
        }
        self.latest = time;
    }
}
