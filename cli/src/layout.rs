//! The flags that correct a transcript and lay it out, which `transcribe` and `render` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use latimer::{FormatOptions, Glossary};

use crate::lines;
use crate::transcribe::Switch;

/// The names of the formats.
pub(crate) const FORMATS: [&str; 8] = ["txt", "md", "json", "jsonl", "srt", "vtt", "tsv", "rttm"];
/// About 100,000 entries.
const MAX_GLOSSARY_MIB: u64 = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Layout")]
pub(crate) struct LayoutFlags {
    /// Correct words and phrases by a glossary, whose lines are: wrong => right
    #[arg(long, value_name = "FILE")]
    pub replace: Option<PathBuf>,

    /// Make each segment one subtitle, however long
    #[arg(long, conflicts_with_all = ["max_line_count", "max_words_per_line"])]
    segment_cues: bool,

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

impl LayoutFlags {
    /// Whether a flag was given that acts on words.
    pub(crate) fn needs_words(&self) -> bool {
        self.highlights() || self.max_line_width.or(self.max_words_per_line).is_some()
    }

    pub(crate) fn has_segment_cues(&self) -> bool {
        self.segment_cues
    }

    pub(crate) fn options(&self) -> FormatOptions {
        let mut options = FormatOptions::default()
            .highlight_words(self.highlights())
            .segment_cues(self.segment_cues);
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

    pub(crate) fn glossary(&self) -> Result<Glossary> {
        let Some(path) = &self.replace else { return Ok(Glossary::default()) };
        let entries = lines::whole(Some(path), MAX_GLOSSARY_MIB)?;
        entries.parse().with_context(|| format!("cannot read the glossary {}", path.display()))
    }

    fn highlights(&self) -> bool {
        self.highlight_words == Some(Switch(true))
    }
}
