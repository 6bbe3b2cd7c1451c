//! Writes one recording's transcripts, and replaces no file but its own unedited ones.
//!
//! Names are planned before the work starts, and checked again under a lock when it ends. By then
//! another run may have taken one, or someone may have edited a file.

mod identity;
mod plan;
mod stem;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use blake3::Hasher;
use latimer::{Format, FormatOptions, Formatter, LiveEvent, Origin, Segment};

use self::identity::Recording;
pub(super) use self::plan::Planner;
use self::stem::{Occupant, Stem, Transcript};
use super::report::Written;
use super::{Input, Selection};
use crate::output::Output;
use crate::terminal;

/// What to do about files that exist.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub skip_existing: bool,
    pub overwrite: bool,
}

/// A recording that is to be transcribed.
pub(super) struct Planned {
    pub input: Input,
    /// Each format, with the number of the stem that is planned for it.
    wanted: Vec<(Format, usize)>,
    /// Standard output has none.
    files: Option<Files>,
}

struct Files {
    /// The stem without a number.
    plain: PathBuf,
    recording: Recording,
    policy: Policy,
}

/// A plan's transcripts while they are written.
pub(super) struct Transcripts {
    input: Input,
    origin: Origin,
    formatters: Vec<Formatter>,
    drafts: Vec<Draft>,
    files: Option<Files>,
    /// Whether the recording has changed since it was planned, so that it may have been read in part.
    is_unsettled: bool,
}

struct Draft {
    format: Format,
    planned: usize,
    out: Output,
    hasher: Hasher,
}

impl Policy {
    fn may_write(self, stem: &Stem, format: Format) -> bool {
        self.overwrite || matches!(stem.occupant(format), Occupant::Nothing | Occupant::Unedited)
    }
}

impl Planned {
    pub(super) fn printing(input: Input, format: Format) -> Self {
        Self { input, wanted: vec![(format, 1)], files: None }
    }

    pub(super) fn open(self, layout: &FormatOptions, origin: Origin) -> Result<Transcripts> {
        let Self { input, wanted, mut files } = self;
        let is_unsettled = files.as_ref().is_some_and(|files| files.recording.has_changed());
        if let Some(files) = &mut files {
            files.plain.parent().map(stem::create_directory).transpose()?;
            if is_unsettled {
                let selection = files.recording.selection.clone();
                files.recording = Recording::at(input.path.as_deref(), selection);
            }
            // It is read now, while the model works, and not when other runs wait for the lock.
            files.recording.identity();
        }
        let draft = |&(format, planned): &(Format, usize)| {
            let path = files.as_ref().map(|files| Stem::read(&files.plain, planned).file(format));
            let out = Output::open(path.as_deref(), &[input.path.as_deref()])?;
            Ok(Draft { format, planned, out, hasher: Hasher::new() })
        };
        let drafts = wanted.iter().map(draft).collect::<Result<_>>()?;
        let formatters = wanted.iter().map(|&(format, _)| Formatter::new(format, layout)).collect();
        Ok(Transcripts { input, origin, formatters, drafts, files, is_unsettled })
    }
}

impl Transcripts {
    /// Sets it apart from the other transcripts on standard output. JSON and RTTM have the name anyway.
    pub(super) fn name_source(&mut self) -> Result<()> {
        for (formatter, draft) in self.formatters.iter_mut().zip(&mut self.drafts) {
            match draft.format {
                Format::Json | Format::Rttm => {}
                Format::Jsonl => formatter.set_origin(self.origin.clone()),
                _ => draft.write(&format!("==> {} <==\n", terminal::spelt(&self.origin.source)))?,
            }
        }
        Ok(())
    }

    pub(super) fn write(&mut self, segment: &Segment) -> Result<()> {
        let mut pairs = self.formatters.iter_mut().zip(&mut self.drafts);
        pairs.try_for_each(|(formatter, draft)| draft.write(&formatter.segment(segment)))
    }

    pub(super) fn write_events(&mut self, events: &[LiveEvent]) -> Result<()> {
        let mut pairs = self.formatters.iter_mut().zip(&mut self.drafts);
        pairs.try_for_each(|(formatter, draft)| {
            draft.write(&String::from_iter(events.iter().map(|event| formatter.event(event))))
        })
    }

    /// Ends an unfinished line of standard output, which would run into the next recording's.
    pub(super) fn break_off(&mut self) -> Result<()> {
        match (&self.files, &mut self.drafts[..]) {
            (None, [draft]) if draft.format == Format::Json => draft.write("\n"),
            _ => Ok(()),
        }
    }

    pub(super) fn finish(
        self,
        language: &str,
        duration: Option<f64>,
        warnings: Vec<String>,
    ) -> Result<Written> {
        let Self { input, mut origin, formatters, mut drafts, files, is_unsettled } = self;
        origin.duration = (duration.unwrap_or_default() * 1e3).round() / 1e3;
        for (mut formatter, draft) in formatters.into_iter().zip(&mut drafts) {
            formatter.set_origin(origin.clone());
            draft.write(&formatter.finish_with_warnings(language, &warnings))?;
        }
        let mut written = Written { duration: origin.duration, warnings, files: Vec::new() };
        let Some(files) = files else {
            return drafts.into_iter().try_for_each(|draft| draft.out.finish()).map(|()| written);
        };
        let current = !is_unsettled && !files.recording.has_changed();

        let _lock = stem::lock(&files.plain);
        let mut by_stem = BTreeMap::<usize, Vec<Draft>>::new();
        for draft in drafts {
            by_stem.entry(files.settle(&draft)).or_default().push(draft);
        }
        for (number, drafts) in by_stem {
            let (notice, stem) = (files.explain(number, &drafts), Stem::read(&files.plain, number));
            written.files.extend(drafts.iter().map(|draft| stem.file(draft.format)));
            files.publish(number, drafts, current)?;
            notice.inspect(|notice| terminal::warn(format_args!("{input}: {notice}")));
        }
        Ok(written)
    }
}

impl Draft {
    fn write(&mut self, text: &str) -> Result<()> {
        self.hasher.update(text.as_bytes());
        self.out.write(text)
    }
}

impl Files {
    /// The number of the planned stem if that is still right, or else of the first that is.
    fn settle(&self, draft: &Draft) -> usize {
        let suits = |number: usize, policy: Policy| {
            let stem = Stem::read(&self.plain, number);
            self.may_use(&stem, policy) && policy.may_write(&stem, draft.format)
        };
        if suits(draft.planned, self.policy) {
            return draft.planned;
        }
        let careful = Policy { overwrite: false, ..self.policy };
        (1..).find(|&number| suits(number, careful)).expect("a folder has only so many files")
    }

    fn may_use(&self, stem: &Stem, policy: Policy) -> bool {
        stem.owner().is_none_or(|owner| {
            policy.overwrite && owner.path == self.recording.path
                || self.recording.is(owner)
                || self.recording.continues(owner)
        })
    }

    /// The files get their names before the record does, so that it never vouches for older ones.
    fn publish(&self, number: usize, drafts: Vec<Draft>, current: bool) -> Result<()> {
        let (stem, mut written) = (Stem::read(&self.plain, number), Vec::new());
        let outcome =
            drafts.into_iter().try_for_each(|Draft { format, mut out, hasher, .. }| {
                out.redirect(&stem.file(format));
                let transcript = Transcript { blake3: hasher.finalize().to_string(), current };
                out.finish().map(|()| written.push((format, transcript)))
            });
        if !written.is_empty() {
            stem.save(self.recording.identity(), written);
        }
        outcome
    }

    /// Says where `drafts` went and why, unless that is the plain stem.
    fn explain(&self, number: usize, drafts: &[Draft]) -> Option<String> {
        let format = drafts.first().filter(|_| number > 1)?.format;
        let (plain, stem) = (Stem::read(&self.plain, 1), Stem::read(&self.plain, number));
        let (name, file) = (plain.path.display(), plain.file(format));
        let reason = match (plain.owner(), plain.occupant(format)) {
            (Some(owner), _) if !self.may_use(&plain, self.policy) => match &owner.path {
                path if path == "-" => format!("{name}.* holds an earlier session or pipe"),
                path if *path == self.recording.path && !self.recording.has_selection_of(owner) => {
                    format!("{name}.* is of another track or channel")
                }
                path if *path == self.recording.path => {
                    format!("{name}.* is of an earlier recording at that path")
                }
                path => format!("{name}.* is of {path}"),
            },
            (_, Occupant::Edited) => {
                format!("{} has been edited; --overwrite replaces it", file.display())
            }
            (_, Occupant::Unknown) => {
                format!("{} is of unknown origin; --overwrite replaces it", file.display())
            }
            _ => format!("{name}.* went to another recording or file"),
        };
        let extension = if drafts.len() == 1 { format.to_string() } else { "*".into() };
        Some(format!("wrote {}.{extension}, since {reason}", stem.path.display()))
    }
}
