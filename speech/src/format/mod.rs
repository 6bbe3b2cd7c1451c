//! Transcripts as files: openai-whisper's formats, Markdown, RTTM and JSON Lines.

mod breaks;
mod broadcast;
mod cues;
mod joining;
mod json;
mod paragraphs;
mod reading;
mod subtitles;
mod turns;
mod voice;

use std::fmt;
use std::str::FromStr;

use latimer_engine_core::{Error, Result, setters};
use unicode_width::UnicodeWidthStr;

pub(crate) use breaks::{cost as break_cost, ends_sentence, is_forbidden};
use broadcast::Broadcast;
pub(crate) use broadcast::line_width;
use cues::{Cue, Cues};
pub(crate) use joining::{continues, is_unspaced};
use paragraphs::Paragraphs;
pub(crate) use subtitles::{WORD_JOINER, clock, escape};
use turns::Turns;
use voice::Voice;

use crate::{LiveEvent, Origin, Segment};

/// A kind of transcript file. Its name is its extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A line for each segment.
    #[default]
    Txt,
    /// One line, with the segments, the text, the language and any warnings.
    Json,
    /// SubRip subtitles.
    Srt,
    /// WebVTT subtitles.
    Vtt,
    /// A table of each segment's start and end, in milliseconds, and its text.
    Tsv,
    /// Markdown to read: paragraphs, each with its time.
    Md,
    /// A line for each speaker's turn, without its text.
    Rttm,
    /// A line of JSON for each segment. Live text has one for each provisional and final result.
    Jsonl,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|format| format.to_string() == name).ok_or_else(|| {
            let names = Vec::from_iter(Self::ALL.iter().map(Self::to_string)).join(", ");
            Error::Request(format!("unknown format {name:?}; choose from {names}"))
        })
    }
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[
        Self::Txt,
        Self::Json,
        Self::Srt,
        Self::Vtt,
        Self::Tsv,
        Self::Md,
        Self::Rttm,
        Self::Jsonl,
    ];
}

/// How to lay a transcript out.
///
/// By default, subtitles follow broadcasters' rules: two lines of 42 columns for 0.8 to 7 s, broken
/// at sentences and clauses. Their times are estimated within a segment that lacks its words. A limit
/// on lines or words replaces those rules, and acts only on segments that have their words.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FormatOptions {
    max_line_width: Option<usize>,
    max_line_count: Option<usize>,
    max_words_per_line: Option<usize>,
    highlight_words: bool,
    segment_cues: bool,
    segment_languages: bool,
    recording_name: String,
}

impl FormatOptions {
    setters! {
        /// Breaks a subtitle's line before it has more characters than this.
        max_line_width(characters: usize) => max_line_width: Some(characters);
        /// The most lines in a subtitle. With a width too, subtitles are filled across segments,
        /// and end at pauses of more than three seconds.
        max_line_count(lines: usize) => max_line_count: Some(lines);
        /// Starts a new subtitle after this many words of a segment. A number or a hyphenated word
        /// is one word, though it may be timed in pieces.
        max_words_per_line(words: usize) => max_words_per_line: Some(words);
        /// Repeats each subtitle for each of its words, with that word underlined.
        highlight_words(highlight: bool) => highlight_words: highlight;
        /// Makes each segment one subtitle, which is written as soon as the segment is known.
        segment_cues(wanted: bool) => segment_cues: wanted;
        /// In JSON, gives each segment its language.
        segment_languages(wanted: bool) => segment_languages: wanted;
        /// What RTTM calls the recording.
        recording_name(name: impl Into<String>) => recording_name: name.into();
    }

    fn is_broadcast(&self) -> bool {
        !self.segment_cues && self.max_line_width.or(self.max_words_per_line).is_none()
    }
}

/// Writes one transcript, a segment at a time. Whatever was spoken stays text in every format.
#[derive(Debug)]
pub struct Formatter {
    format: Format,
    options: FormatOptions,
    origin: Option<Origin>,
    /// Whether the header has been written.
    started: bool,
    /// Whether live text has begun a line.
    is_in_line: bool,
    cues: Cues,
    /// How many of those have been written.
    written: usize,
    /// All the text so far, which JSON repeats.
    text: String,
    broadcast: Broadcast,
    paragraphs: Paragraphs,
    turns: Turns,
    /// Whether a table has columns for the channel and the speaker, as its first segment decides.
    columns: [bool; 2],
}

impl Formatter {
    /// Starts a file.
    pub fn new(format: Format, options: &FormatOptions) -> Self {
        let (options, cues, text) = (options.clone(), Cues::default(), String::new());
        let (broadcast, paragraphs, turns, columns) = Default::default();
        Self {
            format,
            options,
            origin: None,
            started: false,
            is_in_line: false,
            cues,
            written: 0,
            text,
            broadcast,
            paragraphs,
            turns,
            columns,
        }
    }

    /// Has JSON end with `origin`, and each later line of JSON Lines name its source.
    pub fn set_origin(&mut self, origin: Origin) {
        self.origin = Some(origin);
    }

    /// What can be written now that `segment` is known.
    pub fn segment(&mut self, segment: &Segment) -> String {
        let (first, voice) = (!self.started, Voice::of(segment));
        if first {
            self.columns = [voice.channel.is_some(), segment.speaker.is_some()];
        }
        let (header, text) = (self.header(), marked(segment));
        let body = match self.format {
            Format::Srt | Format::Vtt | Format::Rttm if segment.unspoken => String::new(),
            Format::Txt => format!("{}{}\n", voice.label(), text.trim()),
            Format::Tsv => {
                let (start, end) = (milliseconds(segment.start), milliseconds(segment.end));
                let channel = voice.channel.map(|channel| channel.to_string());
                let more = self.cells([channel, voice.speaker].map(Option::unwrap_or_default));
                format!("{start}\t{end}\t{}{more}\n", text.trim())
            }
            Format::Json => {
                self.text += &segment.text;
                json::segment(segment, first, self.options.segment_languages)
            }
            Format::Jsonl => {
                json::line("final", segment, self.options.segment_languages, self.origin.as_ref())
            }
            Format::Md => self.paragraphs.add(segment),
            Format::Rttm => self.turns.add(segment, &self.options.recording_name),
            Format::Srt | Format::Vtt if self.options.is_broadcast() => {
                let indent = if self.format == Format::Srt { voice.label().width() } else { 0 };
                let cues = self.broadcast.add(segment, indent);
                self.subtitles(&cues)
            }
            Format::Srt | Format::Vtt => {
                self.cues.add(segment, &self.options);
                let cues = std::mem::take(&mut self.cues.finished);
                self.subtitles(&cues)
            }
        };
        header + &body
    }

    /// What can be written after a live session's `event`. Plain text grows a few words at a time,
    /// JSON Lines has provisional text too, and the other formats wait for whole segments.
    pub fn event(&mut self, event: &LiveEvent) -> String {
        let with_language = self.options.segment_languages;
        match (self.format, event) {
            (Format::Jsonl, LiveEvent::Partial(words)) => {
                json::line("partial", words, with_language, self.origin.as_ref())
            }
            (Format::Jsonl, LiveEvent::Final(words)) => {
                json::line("final", words, with_language, self.origin.as_ref())
            }
            (Format::Jsonl, _) => String::new(),
            (Format::Txt, LiveEvent::Final(words)) => {
                let is_in_line = std::mem::replace(&mut self.is_in_line, true);
                one_line(if is_in_line { &words.text } else { words.text.trim_start() })
            }
            (Format::Txt, LiveEvent::Segment(_)) if std::mem::take(&mut self.is_in_line) => {
                "\n".into()
            }
            (_, LiveEvent::Segment(segment)) => self.segment(segment),
            _ => String::new(),
        }
    }

    /// The rest of the file, for a recording in `language`.
    pub fn finish(self, language: &str) -> String {
        self.finish_with_warnings(language, &[])
    }

    /// The same with a transcript's [warnings](crate::Transcript::warnings), which only JSON holds.
    pub fn finish_with_warnings(mut self, language: &str, warnings: &[String]) -> String {
        let header = self.header();
        self.cues.close();
        let mut cues = std::mem::take(&mut self.cues.finished);
        cues.extend(self.broadcast.finish());
        match self.format {
            Format::Json => {
                header + &json::ending(&self.text, language, warnings, self.origin.as_ref())
            }
            Format::Txt if self.is_in_line => "\n".into(),
            Format::Md => header + self.paragraphs.finish(),
            Format::Rttm => header + &self.turns.finish(&self.options.recording_name),
            _ => header + &self.subtitles(&cues),
        }
    }

    /// Is empty after the first call.
    fn header(&mut self) -> String {
        match self.format {
            _ if std::mem::replace(&mut self.started, true) => String::new(),
            Format::Txt | Format::Srt | Format::Md | Format::Rttm | Format::Jsonl => String::new(),
            Format::Json => json::BEGINNING.into(),
            Format::Vtt => "WEBVTT\n\n".into(),
            Format::Tsv => format!("start\tend\ttext{}\n", self.cells(["channel", "speaker"])),
        }
    }

    /// Those of a channel's and a speaker's `cells` that the table has, each after a tab.
    fn cells(&self, cells: [impl fmt::Display; 2]) -> String {
        let present = cells.iter().zip(self.columns).filter(|&(_, is_present)| is_present);
        present.map(|(cell, _)| format!("\t{cell}")).collect()
    }

    fn subtitles(&mut self, cues: &[Cue]) -> String {
        let (format, highlight) = (self.format, self.options.highlight_words);
        cues.iter().map(|cue| subtitles::write(cue, format, highlight, &mut self.written)).collect()
    }
}

/// Its text on one line, after a mark if it was not spoken.
fn marked(segment: &Segment) -> String {
    let text = one_line(&segment.text);
    if segment.unspoken { format!(" [not spoken] {}", text.trim()) } else { text }
}

/// `text` with a space for each tab, line break or other control character.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || c == '\u{2028}' || c == '\u{2029}', " ")
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1000.0).round() as u64
}
