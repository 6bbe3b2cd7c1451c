//! What a transcription yields.

use std::ops::Range;

use serde::Serialize;

/// All that was said in a recording.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// The code of the spoken language, or `und` if it was neither given nor detected.
    pub language: String,
    /// How sure detection was of that language: 1 if it was given, and 0 if there was no speech.
    pub language_probability: f32,
    /// The recording's length in seconds.
    pub duration: f64,
    /// The speech, in order.
    pub segments: Vec<Segment>,
    /// What may be missing or wrong: damage to the recording, channels that cancel each other,
    /// prompts that were cut, and speech that the model seems not to understand.
    pub warnings: Vec<String>,
    /// Where it came from, if it was read from JSON that says so.
    pub origin: Option<Origin>,
}

/// The recording and the model that a stored transcript came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The recording's path or name.
    pub source: String,
    /// Its length in seconds.
    pub duration: f64,
    /// The model's name.
    pub model: String,
}

impl Origin {
    /// `source`, which lasts `duration` seconds, was transcribed by `model`.
    pub fn new(source: impl Into<String>, duration: f64, model: impl Into<String>) -> Self {
        Self { source: source.into(), duration, model: model.into() }
    }
}

impl Transcript {
    /// The text of all segments, with no space at either end.
    pub fn text(&self) -> String {
        String::from_iter(self.segments.iter().map(|segment| &*segment.text)).trim().to_owned()
    }
}

/// A stretch of speech and its text. Up to `words`, the fields are openai-whisper's.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// Counts the recording's segments from zero.
    pub id: usize,
    /// Where the window that it came from starts, in hundredths of a second.
    pub seek: usize,
    /// In seconds from the start of the recording.
    pub start: f64,
    /// In seconds from the start of the recording.
    pub end: f64,
    /// The text, with the space that separates it from the segment before, if the language has one.
    pub text: String,
    /// The model's token ids, timestamps included. Of a segment that was divided among speakers, the
    /// first part has them all.
    pub tokens: Vec<u32>,
    /// The last temperature at which its window was decoded.
    pub temperature: f32,
    /// The mean log-probability of its window's tokens.
    pub avg_logprob: f32,
    /// How well its window's text compresses. Above 2.4 it probably repeats itself.
    pub compression_ratio: f32,
    /// The probability that the model gave to there being no speech in its window.
    pub no_speech_prob: f32,
    /// Its words, if [`word_timestamps`](crate::TranscribeOptions::word_timestamps) is on.
    pub words: Vec<Word>,
    /// The code of the language that its window was decoded in.
    pub language: String,
    /// Its channel, counting from 1, unless the channels were mixed.
    pub channel: Option<usize>,
    /// Who says all of it, if [`speakers`](crate::TranscribeOptions::speakers) were asked for.
    pub speaker: Option<String>,
    /// Whether it is a part of a [`script`](crate::TranscribeOptions::script) that was not heard. It
    /// then has no duration.
    pub unspoken: bool,
}

/// A word and its time. In languages without spaces, it is a character or a few.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Word {
    /// The word, with its punctuation and any space before it. A segment's words make up its text.
    pub text: String,
    /// In seconds from the start of the recording.
    pub start: f64,
    /// In seconds from the start of the recording.
    pub end: f64,
    /// The mean probability of its tokens.
    pub probability: f32,
}

impl Segment {
    /// One that has only its time and its text.
    pub fn new(Range { start, end }: Range<f64>, text: impl Into<String>) -> Self {
        Self { start, end, text: text.into(), ..Self::default() }
    }
}

impl Word {
    /// `text`, spoken in that time.
    pub fn new(
        Range { start, end }: Range<f64>,
        text: impl Into<String>,
        probability: f32,
    ) -> Self {
        Self { text: text.into(), start, end, probability }
    }
}
