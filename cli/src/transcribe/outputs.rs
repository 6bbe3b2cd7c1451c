//! The flags that say how transcripts are laid out, and where they go.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use latimer::{Format, FormatOptions};

use super::spelling::Switch;
use super::transcripts::{Planned, Planner, Policy};
use super::{Input, Selection};
use crate::terminal::UsageError;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// How to write the transcript. With all, files go to the current directory unless another is named
    #[arg(long, short = 'f', value_name = "FORMAT", default_value = "txt", value_parser = formats())]
    output_format: &'static [Format],

    /// Write DIR/<stem>.<format> instead of standard output
    #[arg(long, short, value_name = "DIR")]
    output_dir: Option<PathBuf>,

    /// Write only the transcripts that are missing, or whose recording has changed
    #[arg(long)]
    skip_existing: bool,

    /// Also replace files that have been edited, or that Latimer has no record of writing
    #[arg(long)]
    overwrite: bool,

    /// Time each word. The flags for subtitles below imply this
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    word_timestamps: Option<Switch>,

    /// The most characters in a line of subtitles
    #[arg(long, value_name = "N")]
    max_line_width: Option<NonZeroUsize>,

    /// The most lines in a subtitle
    #[arg(long, value_name = "N", requires = "max_line_width")]
    max_line_count: Option<NonZeroUsize>,

    /// The most words in a subtitle
    #[arg(long, value_name = "N")]
    max_words_per_line: Option<NonZeroUsize>,

    /// Underline each word of the subtitles as it is spoken
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    highlight_words: Option<Switch>,
}

fn formats() -> impl TypedValueParser<Value = &'static [Format]> {
    PossibleValuesParser::new(["txt", "json", "srt", "vtt", "tsv", "all"]).map(|name| {
        Format::ALL.chunks(1).find(|format| format[0].to_string() == name).unwrap_or(Format::ALL)
    })
}

impl OutputFlags {
    pub(super) fn needs_words(&self) -> bool {
        [self.word_timestamps, self.highlight_words].contains(&Some(Switch(true)))
            || self.max_line_width.or(self.max_words_per_line).is_some()
    }

    pub(super) fn layout(&self) -> FormatOptions {
        let highlights = self.highlight_words == Some(Switch(true));
        let mut options = FormatOptions::default().highlight_words(highlights);
        if let Some(width) = self.max_line_width.map(usize::from) {
            options = options.max_line_width(width);
        }
        if let Some(count) = self.max_line_count.map(usize::from) {
            options = options.max_line_count(count);
        }
        if let Some(words) = self.max_words_per_line.map(usize::from) {
            options = options.max_words_per_line(words);
        }
        options
    }

    /// The recordings that are to be transcribed, and where to.
    pub(super) fn plan(&self, inputs: Vec<Input>, selection: Selection) -> Result<Vec<Planned>> {
        let Self { output_format: formats, skip_existing, overwrite, .. } = *self;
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
        Ok(inputs.into_iter().filter_map(|input| planner.plan(input)).collect())
    }
}
