//! The flags that say which transcripts are written, and where they go.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use latimer::{Format, FormatOptions, TranscribeOptions};

use super::spelling::Switch;
use super::transcripts::{Planned, Planner, Policy};
use super::{Input, Report, Selection};
use crate::layout::{FORMATS, LayoutFlags};
use crate::terminal::UsageError;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// How to write the transcript. all is txt, json, srt, vtt and tsv. Several formats go to files, in the current directory unless another is named
    #[arg(long, short = 'f', value_name = "FORMAT,...", default_value = "txt", value_delimiter = ',', value_parser = formats())]
    output_format: Vec<&'static [Format]>,

    /// Write DIR/<stem>.<format> instead of standard output
    #[arg(long, short, value_name = "DIR")]
    output_dir: Option<PathBuf>,

    /// Write only the transcripts that are missing, or whose recording has changed
    #[arg(long)]
    skip_existing: bool,

    /// Also replace files that have been edited, or that Latimer has no record of writing
    #[arg(long)]
    overwrite: bool,

    /// Write a line of JSON for each recording, with what came of it
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,

    /// Time each word. Subtitles and speakers imply this
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    word_timestamps: Option<Switch>,

    #[command(flatten)]
    pub layout: LayoutFlags,
}

/// What `all` writes: openai-whisper's formats.
const ALL: &[Format] = &[Format::Txt, Format::Json, Format::Srt, Format::Vtt, Format::Tsv];

fn formats() -> impl TypedValueParser<Value = &'static [Format]> {
    PossibleValuesParser::new(FORMATS.into_iter().chain(["all"])).map(|name| {
        Format::ALL.chunks(1).find(|format| format[0].to_string() == name).unwrap_or(ALL)
    })
}

impl OutputFlags {
    /// Each once.
    fn formats(&self) -> Vec<Format> {
        let is_named =
            |format: &Format| self.output_format.iter().any(|named| named.contains(format));
        Format::ALL.iter().copied().filter(is_named).collect()
    }

    pub(super) fn needs_speakers(&self) -> bool {
        self.formats().contains(&Format::Rttm)
    }

    /// The format of standard output, unless the transcripts go to files.
    pub(super) fn printed(&self) -> Option<Format> {
        match self.formats()[..] {
            [format] if self.output_dir.is_none() => Some(format),
            _ => None,
        }
    }

    pub(super) fn needs_words(&self, options: &TranscribeOptions) -> bool {
        let is_subtitles = |format: &Format| [Format::Srt, Format::Vtt].contains(format);
        let by_default = options.wanted_speakers().is_some()
            || !self.has_segment_cues(options.live) && self.formats().iter().any(is_subtitles);
        self.layout.needs_words() || self.word_timestamps.map_or(by_default, |Switch(on)| on)
    }

    pub(super) fn options(&self, is_live: bool) -> FormatOptions {
        self.layout.options().segment_cues(self.has_segment_cues(is_live))
    }

    /// Live subtitles cannot wait for the words that would settle their breaks.
    fn has_segment_cues(&self, is_live: bool) -> bool {
        is_live || self.layout.has_segment_cues()
    }

    /// The recordings that are to be transcribed, and where to.
    pub(super) fn plan(
        &self,
        inputs: Vec<Input>,
        selection: Selection,
        report: &mut Report,
    ) -> Result<Vec<Planned>> {
        let (&Self { skip_existing, overwrite, .. }, formats) = (self, &self.formats());
        let here = (formats.len() > 1).then_some(Path::new("."));
        let Some(directory) = self.output_dir.as_deref().or(here) else {
            ensure!(!skip_existing, UsageError("--skip-existing needs --output-dir".into()));
            return Ok(inputs
                .into_iter()
                .map(|input| Planned::printing(input, formats[0]))
                .collect());
        };
        let mut planner =
            Planner::new(directory, formats, Policy { skip_existing, overwrite }, selection)?;
        let plan = |input: Input| {
            let (source, plan) = (input.to_string(), planner.plan(input));
            if plan.is_none() {
                report.skipped(&source);
            }
            plan
        };
        Ok(inputs.into_iter().filter_map(plan).collect())
    }
}
