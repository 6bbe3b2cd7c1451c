//! Whisper's seek loop: decodes a window from its start, and again from where the text ended for as
//! long as speech is left.

use std::ops::Range;
use std::pin::Pin;

use latimer_engine_core::engine::Encoding;
use latimer_engine_core::{Result, TokenId};
use latimer_speech::mel::FRAME_RATE;
use latimer_speech::{Language, Segment, Window};

use crate::context::{Context, Features};
use crate::encoded::Encoded;
use crate::fallback::{Attempt, Decoding};
use crate::no_speech::is_brief;
use crate::prompt::Prompt;
use crate::repeats::{Repetition, drop_unspoken, unspoken};
use crate::review::Review;
use crate::segments::segments;
use crate::short_context::Padding;
use crate::speaking_rate::letters;
use crate::timestamps::Splitter;
use crate::words::{self, Aligner, Phrase};

/// The parts of a window that repeats itself replace it if they have this share of its text. With
/// less, they were too short to be understood.
const LEAST_SHARE: f64 = 0.67;

/// How often a window and then its parts are divided in search of missed speech.
const MOST_DIVISIONS: usize = 2;

/// What each pass hands on to the next, within a window or from one to another.
#[derive(Clone)]
pub(crate) struct Seeker {
    language: String,
    /// Whether the next pass is the recording's first.
    first: bool,
    /// The text that the next pass is prompted with. `None` stands for the initial prompt.
    previous: Option<Vec<TokenId>>,
    last_text: String,
    /// The frame of the window at which the next pass starts.
    seek: usize,
    /// When the last segment ended, on the window's clock.
    last_end: f64,
    /// How often a window has been divided to make the current one, which keeps its language.
    depth: usize,
}

impl Seeker {
    pub(crate) fn new(language: &Language, first: bool) -> Self {
        let (language, last_text) = (language.code.clone(), String::new());
        Self { language, first, previous: None, last_text, seek: 0, last_end: 0.0, depth: 0 }
    }

    pub(crate) fn rewind(&mut self) {
        (self.seek, self.last_end) = (0, 0.0);
    }

    pub(crate) fn seek(&self) -> usize {
        self.seek
    }

    /// The segments of all of `input`. Its start may have been `encoded` already.
    pub(crate) async fn run(
        &mut self,
        cx: &Context<'_>,
        input: &Features,
        mut encoded: Option<Encoded>,
    ) -> Result<Vec<Segment>> {
        self.rewind();
        let mut all = Vec::new();
        while self.seek < input.spectrogram.frames() {
            all.extend(self.step(cx, input, encoded.take()).await?);
        }
        Ok(all)
    }

    /// The segments of each of `parts` in turn. It is boxed, since a part may be divided again.
    pub(crate) fn run_each<'a>(
        &'a mut self,
        cx: &'a Context<'_>,
        parts: Vec<Window>,
    ) -> Pin<Box<dyn Future<Output = Result<Vec<Segment>>> + Send + 'a>> {
        Box::pin(async move {
            let mut all = Vec::new();
            for part in parts {
                all.extend(self.run(cx, &cx.features(&part), None).await?);
            }
            Ok(all)
        })
    }

    /// The segments of the next pass, which may have been `encoded` already.
    pub(crate) async fn step(
        &mut self,
        cx: &Context<'_>,
        input: &Features,
        encoded: Option<Encoded>,
    ) -> Result<Vec<Segment>> {
        let (seek, options, vocabulary) = (self.seek, cx.options(), &cx.model.vocabulary);
        let (window, frames) = (&input.window, cx.frames(input, seek));
        let Some(encoding) = self.encode(cx, input, encoded).await? else {
            self.seek += frames;
            return Ok(Vec::new());
        };
        let window_start = window.timeline().place(seconds(seek..seek)).start;
        let window_start = (window_start * FRAME_RATE).round() as usize;
        let (before, has_prefix) = (self.clone(), self.first && !options.prefix.is_empty());
        let (encoding, attempt) = self.decode(cx, input, encoding, window_start as u64).await?;
        self.first = false;
        if attempt.is_silence(options) {
            // Whisper's own test takes a single word for silence, and that has been checked already.
            let is_word = !options.is_sequential() && is_brief(window, seconds(seek..usize::MAX));
            tracing::debug!(window_start, is_word, "the model takes a window for silence");
            if !is_word {
                self.seek += frames;
                return Ok(Vec::new());
            }
        }

        let (mut phrases, closed) = self.phrases(cx, window, &attempt, frames);
        let (covered, repetition) = (seek..self.seek, repetition(cx, &attempt, &self.language));
        let repeats = repetition != Repetition::Little;
        let is_suspect = repeats || attempt.is_improbable(options);
        let review = Review::of(cx, window, seconds(covered.clone()), &phrases, is_suspect);
        let in_sentences = options.timestamps && !options.is_sequential();
        let is_asked = options.word_timestamps == Some(true)
            || options.hallucination_silence_threshold.is_some();
        let is_needed = repeats
            || review.is_some()
            || window.timeline().has_gaps()
            || (in_sentences && phrases.iter().any(Phrase::is_long));
        let mut starts = Vec::new();
        if (is_asked || is_needed) && !phrases.is_empty() {
            let (language, start) = (&self.language, seek as f64 / FRAME_RATE);
            let aligner = Aligner { cx, encoding: &encoding, language, start, frames };
            starts = aligner.time(&mut phrases, self.last_end).await?;
            self.last_end = phrases.last().map_or(self.last_end, |last| last.time.end);
            // Words tell better than timestamps where an unfinished window left off.
            let spoken = (self.last_end * FRAME_RATE).round() as usize;
            if is_asked && options.is_sequential() && !closed && spoken > seek {
                self.seek = spoken;
            }
        }
        // Its memory may be needed for what follows.
        drop(encoding);

        // Some frames to decode again in parts, and the letters that those must have to be taken.
        let written: f64 = phrases.iter().map(|phrase| phrase.letters(vocabulary)).sum();
        let has_unspoken_copies =
            repeats && unspoken(&phrases, window, attempt.truncated).contains(&true);
        let second_try = match &review {
            _ if repetition == Repetition::Much || has_unspoken_copies => {
                let least = if attempt.is_loop(options) { 0.0 } else { LEAST_SHARE * written };
                Some((seek..seek + frames, least))
            }
            Some(review) if self.depth < MOST_DIVISIONS => {
                review.missed(&starts).await?.map(|missed| (covered, written + missed))
            }
            _ => None,
        };
        if let Some((frames, least)) = second_try
            && let Some((after, segments)) = before.in_parts(cx, window, frames).await?
            && segments.iter().map(|segment| letters(&segment.text)).sum::<f64>() >= least
        {
            tracing::debug!(window_start, "a window is replaced by its parts");
            *self = after;
            return Ok(segments);
        }

        if let Some(review) = review.filter(|_| !has_prefix) {
            review.drop_invented(&mut phrases).await?;
        }
        if repeats {
            drop_unspoken(&mut phrases, window, attempt.truncated, vocabulary);
        }
        self.remember(cx, &attempt, &phrases);
        if in_sentences {
            phrases = phrases.into_iter().flat_map(|it| it.into_sentences(vocabulary)).collect();
        }
        let mut template = Segment::default();
        (template.seek, template.language) = (window_start, self.language.clone());
        (template.temperature, template.avg_logprob) = (attempt.temperature, attempt.avg_logprob);
        template.compression_ratio = attempt.compression_ratio;
        template.no_speech_prob = attempt.no_speech_prob;
        let time = seconds(seek..self.seek.min(input.spectrogram.frames()));
        Ok(segments(cx, phrases, window, time, &template))
    }

    /// Encodes the next pass unless it is `encoded`. Returns nothing if it has no speech.
    async fn encode(
        &mut self,
        cx: &Context<'_>,
        input: &Features,
        encoded: Option<Encoded>,
    ) -> Result<Option<Encoding>> {
        let (options, padding) = (cx.options(), Padding::first(cx.options()));
        let detects = options.multilingual && self.depth == 0;
        let encoded = match encoded {
            None if options.is_sequential() && !detects => {
                return cx.encode(input, self.seek, padding).await.map(Some);
            }
            None => Encoded::at(cx, input, self.seek, padding, detects).await?,
            encoded => encoded,
        };
        Ok(encoded.map(|Encoded { encoding, language }| {
            if detects {
                self.language = language.code;
            }
            encoding
        }))
    }

    /// The segments of `frames` when they are divided at their pauses, if they can be, and the state
    /// after them.
    async fn in_parts(
        mut self,
        cx: &Context<'_>,
        window: &Window,
        frames: Range<usize>,
    ) -> Result<Option<(Self, Vec<Segment>)>> {
        let time = seconds(frames.clone());
        let pauses = window.divisions(time.clone());
        if pauses.is_empty() {
            return Ok(None);
        }
        tracing::debug!(pauses = pauses.len(), "a window is decoded in parts");
        self.depth += 1;
        let all = self.run_each(cx, window.parts(time.clone(), &pauses)).await?;
        Ok(Some((
            Self { seek: frames.end, last_end: time.end, depth: self.depth - 1, ..self },
            all,
        )))
    }

    /// Decodes the next pass, and gives the encoding that its text came from.
    async fn decode(
        &mut self,
        cx: &Context<'_>,
        input: &Features,
        mut encoding: Encoding,
        seed: u64,
    ) -> Result<(Encoding, Attempt)> {
        let (seek, prompt) = (self.seek, &self.prompt(cx));
        let speech_end = input.window.speech_end().map(|end| end.saturating_sub(seek));
        if cx.is_short(&encoding) {
            let decoding = Decoding { cx, encoding: &encoding, prompt, speech_end, seed };
            if let Some(attempt) = decoding.try_short(cx.frames(input, seek)).await? {
                return Ok((encoding, attempt));
            }
            encoding = cx.encode(input, seek, Padding::Full).await?;
        }
        let is_divisible = !input.window.divisions(seconds(seek..usize::MAX)).is_empty();
        let language = self.language.clone();
        let is_divided = |attempt: &Attempt| {
            is_divisible && repetition(cx, attempt, &language) == Repetition::Much
        };
        let decoding = Decoding { cx, encoding: &encoding, prompt, speech_end, seed };
        let mut attempt = decoding.with_fallback(is_divided).await?;

        // A model that is prompted with its own text can go on repeating it, whatever the audio.
        let is_prompted = self.previous.as_ref().is_some_and(|previous| !previous.is_empty());
        let echoes = is_prompted && !attempt.text.is_empty() && attempt.text == self.last_text;
        if echoes && cx.options().temperatures.len() > 1 {
            tracing::debug!("a window repeats the one before it, and is decoded without that");
            self.previous = Some(Vec::new());
            attempt =
                Decoding { prompt: &self.prompt(cx), ..decoding }.with_fallback(is_divided).await?;
        }
        if !attempt.text.is_empty() {
            self.last_text.clone_from(&attempt.text);
        }
        Ok((encoding, attempt))
    }

    fn prompt(&self, cx: &Context<'_>) -> Prompt {
        let (model, options, prompts) = (cx.model, cx.options(), &cx.prepared.prompts);
        let instruction = model.instruction(&self.language, cx.prepared.task);
        let previous = self.previous.as_ref().unwrap_or(&prompts.initial);
        prompts.prompt(model, previous, &instruction, options.timestamps, self.first)
    }

    /// The pieces that have text, and whether the last was closed. Moves on past them.
    fn phrases(
        &mut self,
        cx: &Context<'_>,
        window: &Window,
        attempt: &Attempt,
        frames: usize,
    ) -> (Vec<Phrase>, bool) {
        let (vocabulary, seek) = (&cx.model.vocabulary, self.seek);
        let splitter = Splitter {
            tokens: &attempt.tokens,
            first_timestamp: vocabulary.first_timestamp(),
            continues: |token| matches!(vocabulary.bytes(token), [0x80..0xC0, ..]),
            frames,
        };
        let speech_end = window.speech_end();
        let (mut pieces, covered) = match speech_end {
            Some(end) => splitter.whole(end.saturating_sub(seek), attempt.truncated),
            None => splitter.sequential(),
        };
        self.seek += covered;
        // Before a pause, text without a length of time is still text. It is not past the end.
        let has_time = |frames: &Range<usize>| match speech_end {
            Some(_) => frames.start < splitter.frames,
            None => !frames.is_empty(),
        };
        pieces.retain(|piece| {
            has_time(&piece.frames) && !vocabulary.decode(piece.tokens).trim().is_empty()
        });
        let phrases = pieces.into_iter().map(|piece| Phrase {
            time: seconds(seek + piece.frames.start..seek + piece.frames.end),
            tokens: piece.tokens.to_vec(),
            words: Vec::new(),
        });
        (phrases.collect(), splitter.is_closed())
    }

    fn remember(&mut self, cx: &Context<'_>, attempt: &Attempt, phrases: &[Phrase]) {
        let options = cx.options();
        if options.is_conditioned() {
            let previous = self.previous.get_or_insert_with(|| cx.prepared.prompts.initial.clone());
            previous.extend(phrases.iter().flat_map(|phrase| &phrase.tokens));
            // Text that took a high temperature may be a loop, which would start the next.
            let trusted = attempt.temperature <= options.prompt_reset_on_temperature;
            let kept = if trusted { cx.model.context } else { 0 };
            previous.drain(..previous.len().saturating_sub(kept));
        }
    }
}

/// The sequential algorithm heeds only the compression ratio, as faster-whisper does.
fn repetition(cx: &Context<'_>, attempt: &Attempt, language: &str) -> Repetition {
    let (options, vocabulary) = (cx.options(), &cx.model.vocabulary);
    let is_loop = attempt.is_loop(options);
    if is_loop && attempt.truncated {
        return Repetition::Much;
    }
    if !is_loop && (options.is_sequential() || options.compression_ratio_threshold.is_none()) {
        return Repetition::Little;
    }
    let text = vocabulary.text_only(&attempt.tokens);
    let words = words::group(text.iter().map(|&token| vocabulary.bytes(token)), language);
    match Repetition::of(words.iter().map(|(word, _)| word.as_str())) {
        Repetition::Little if is_loop => Repetition::Some,
        repetition => repetition,
    }
}

fn seconds(frames: Range<usize>) -> Range<f64> {
    frames.start as f64 / FRAME_RATE..frames.end as f64 / FRAME_RATE
}
