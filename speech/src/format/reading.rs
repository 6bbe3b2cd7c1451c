//! Opens a JSON transcript: Latimer's or openai-whisper's, edited or not.

use latimer_engine_core::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use super::joining::is_unspaced;
use crate::{Origin, Segment, Transcript, Word};

/// Three years, in seconds.
const LATEST: f64 = 1e8;

#[derive(Deserialize)]
#[serde(expecting = "a transcript")]
struct File {
    segments: Vec<FileSegment>,
    language: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    // Other programs use these names for other things.
    #[serde(default)]
    source: Value,
    #[serde(default)]
    duration: Value,
    #[serde(default)]
    model: Value,
}

/// One that was added by hand needs only its times and its text.
#[derive(Deserialize)]
#[serde(expecting = "a segment")]
struct FileSegment {
    start: f64,
    end: f64,
    text: String,
    seek: Option<usize>,
    tokens: Option<Vec<u32>>,
    temperature: Option<f32>,
    avg_logprob: Option<f32>,
    compression_ratio: Option<f32>,
    no_speech_prob: Option<f32>,
    words: Option<Vec<FileWord>>,
    language: Option<String>,
    channel: Option<u16>,
    speaker: Option<String>,
    spoken: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a word")]
struct FileWord {
    word: String,
    start: f64,
    end: f64,
    probability: Option<f32>,
}

impl Transcript {
    /// Reads a transcript in [`Format::Json`](crate::Format::Json), or openai-whisper's.
    ///
    /// Segments are put in order and numbered anew. They have a language only if the file gives each its own. The
    /// duration is where speech ends. After an edit, see [`Segment::fit_words_to_text`].
    pub fn from_json(json: &str) -> Result<Self> {
        let file: File = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::Request(format!("it is not a JSON transcript: {error}")))?;
        let opened = file.segments.into_iter().map(FileSegment::open);
        let mut segments = opened.collect::<Result<Vec<_>>>()?;
        put_in_order(&mut segments);
        let has_channels = segments.iter().any(|segment| segment.channel.is_some());
        if let Some(odd) = segments.iter().find(|it| has_channels && it.channel.is_none()) {
            let start = odd.start;
            return Err(Error::Request(format!("the segment at {start} s lacks its channel")));
        }
        if segments.iter().any(|segment| segment.speaker.is_some()) {
            segments.iter_mut().for_each(|segment| _ = segment.speaker.get_or_insert_default());
        }
        let origin = file.source.as_str().zip(file.duration.as_f64()).zip(file.model.as_str());
        Ok(Self {
            origin: origin.map(|((source, duration), model)| Origin::new(source, duration, model)),
            language: file.language.unwrap_or_else(|| "und".into()),
            language_probability: 1.0,
            duration: segments.iter().map(|segment| segment.end).fold(0.0, f64::max),
            segments,
            warnings: file.warnings,
        })
    }
}

/// Also restores the space between two segments, which one that was typed may lack.
fn put_in_order(segments: &mut [Segment]) {
    segments.sort_by(|a, b| a.start.total_cmp(&b.start));
    let needs_space = |c: char| !c.is_whitespace() && !is_unspaced(c);
    let mut is_open = false;
    for (id, segment) in segments.iter_mut().enumerate() {
        segment.id = id;
        if is_open && segment.text.starts_with(needs_space) {
            segment.text.insert(0, ' ');
        }
        is_open = segment.text.ends_with(needs_space);
    }
}

impl FileSegment {
    fn open(self) -> Result<Segment> {
        let words = Vec::from_iter(self.words.into_iter().flatten().map(|saved| {
            Word::new(saved.start..saved.end, saved.word, saved.probability.unwrap_or(1.0))
        }));
        let times = words.iter().map(|word| (word.start, word.end));
        let mut times = [(self.start, self.end)].into_iter().chain(times);
        if let Some((start, end)) = times.find(|&(a, b)| ![0.0, a, b, LATEST].is_sorted()) {
            return Err(Error::Request(format!(
                "the segment at {} s has a time from {start} to {end}; times go forwards, from 0 \
                 to {LATEST} seconds",
                self.start
            )));
        }
        Ok(Segment {
            id: 0,
            seek: self.seek.unwrap_or_default(),
            start: self.start,
            end: self.end,
            text: self.text,
            tokens: self.tokens.unwrap_or_default(),
            temperature: self.temperature.unwrap_or_default(),
            avg_logprob: self.avg_logprob.unwrap_or_default(),
            compression_ratio: self.compression_ratio.unwrap_or_default(),
            no_speech_prob: self.no_speech_prob.unwrap_or_default(),
            words,
            language: self.language.unwrap_or_default(),
            channel: self.channel.map(usize::from),
            speaker: self.speaker,
            unspoken: self.spoken == Some(false) && self.start == self.end,
        })
    }
}
