//! The transcripts that share a stem, and the record of where they came from.
//!
//! The record of `DIR/<stem>.*` is `DIR/.latimer/<stem>.json`. Files whose record is lost, damaged
//! or of another version are of unknown origin, and so are never replaced unasked.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use blake3::Hasher;
use latimer::Format;
use serde::{Deserialize, Serialize};

use super::identity::{Identity, Recording};
use crate::output::Output;
use crate::terminal;

const FOLDER: &str = ".latimer";
const VERSION: u32 = 1;

#[derive(Clone)]
pub(super) struct Stem {
    /// Without an extension.
    pub path: PathBuf,
    /// There is none once all the files that it lists are gone.
    record: Option<Record>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    version: u32,
    recording: Identity,
    /// By extension.
    transcripts: BTreeMap<String, Transcript>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Transcript {
    pub blake3: String,
    /// Whether it was made from the whole of the recording, as the record has that.
    pub current: bool,
}

/// What has the name of one of a stem's transcripts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occupant {
    Nothing,
    Unedited,
    Edited,
    Unknown,
}

impl Stem {
    /// `plain` itself is number 1, and `<plain>.2` follows it.
    pub(super) fn read(plain: &Path, number: usize) -> Self {
        let path = match number {
            1 => plain.to_owned(),
            _ => plain.with_added_extension(number.to_string()),
        };
        let stored = fs::read(record_path(&path)).ok();
        let record = stored.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        let mut stem = Self { path, record: record.filter(|record| record.version == VERSION) };
        if !Format::ALL.iter().any(|&format| stem.transcript(format).is_some()) {
            stem.record = None;
        }
        stem
    }

    /// Whether there is no sign that it has ever been used.
    pub(super) fn is_new(&self) -> bool {
        !record_path(&self.path).exists()
            && !Format::ALL.iter().any(|&format| self.file(format).exists())
    }

    /// The recording that its transcripts are of.
    pub(super) fn owner(&self) -> Option<&Identity> {
        self.record.as_ref().map(|record| &record.recording)
    }

    pub(super) fn file(&self, format: Format) -> PathBuf {
        self.path.with_added_extension(format.to_string())
    }

    pub(super) fn occupant(&self, format: Format) -> Occupant {
        let path = self.file(format);
        let digest = || Some(Hasher::new().update_reader(File::open(&path).ok()?).ok()?.finalize());
        match self.transcript(format) {
            Some(own) if digest().is_some_and(|now| now.to_string() == own.blake3) => {
                Occupant::Unedited
            }
            Some(_) => Occupant::Edited,
            None if path.is_file() || path.is_dir() => Occupant::Unknown,
            // Writing to a pipe or a device replaces nothing.
            None => Occupant::Nothing,
        }
    }

    /// Whether it has a transcript in `format`, edited or not, of `recording` as that is now.
    pub(super) fn is_done(&self, format: Format, recording: &Recording) -> bool {
        self.transcript(format).is_some_and(|transcript| transcript.current)
            && self.owner().is_some_and(|owner| recording.is(owner))
    }

    /// Makes it `recording`'s, and stores that with any new `transcripts`. A failure costs only
    /// the knowledge of their origin, and so is a warning.
    pub(super) fn save(self, recording: Identity, transcripts: Vec<(Format, Transcript)>) {
        let is_same = recording.content.is_some()
            && self.owner().is_some_and(|owner| owner.sound() == recording.sound());
        let mut all = self.record.map(|record| record.transcripts).unwrap_or_default();
        all.values_mut().for_each(|earlier| earlier.current &= is_same);
        all.extend(transcripts.into_iter().map(|(format, each)| (format.to_string(), each)));
        let record = Record { version: VERSION, recording, transcripts: all };
        let write = || {
            let mut out = Output::open(Some(&record_path(&self.path)), &[])?;
            out.write(&(serde_json::to_string_pretty(&record)? + "\n"))?;
            out.finish()
        };
        if let Err(error) = write() {
            let stem = self.path.display();
            terminal::warn(format_args!("the origin of {stem}.* is not recorded: {error:#}"));
        }
    }

    fn transcript(&self, format: Format) -> Option<&Transcript> {
        let listed = self.record.as_ref()?.transcripts.get(&format.to_string());
        listed.filter(|_| self.file(format).is_file())
    }
}

/// Keeps other runs from naming files in the folder of `stem`, until the result is dropped. Some
/// file systems have no locks.
pub(super) fn lock(stem: &Path) -> Option<File> {
    let folder = stem.with_file_name(FOLDER);
    fs::create_dir_all(&folder).ok()?;
    let path = folder.join("lock");
    // Another user's lock file may be only readable.
    let file = File::options().write(true).create(true).truncate(false).open(&path);
    file.or_else(|_| File::open(&path)).ok().filter(|file| file.lock().is_ok())
}

pub(super) fn create_directory(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)
        .with_context(|| format!("cannot create the directory {}", directory.display()))
}

fn record_path(stem: &Path) -> PathBuf {
    let name = stem.file_name().unwrap_or_default();
    stem.with_file_name(FOLDER).join(name).with_added_extension("json")
}
