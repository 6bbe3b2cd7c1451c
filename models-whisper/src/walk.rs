//! Takes a passage a window at a time, each starting where the text of the last one ended.

use std::ops::Range;

use latimer_engine_core::engine::Encoding;
use latimer_engine_core::{Result, TokenId};

use crate::attempt::{Attempt, Window};
use crate::heard::Heard;
use crate::language::Language;
use crate::mel::FRAME_RATE;
use crate::pace::letters;
use crate::passage::Passage;
use crate::piece::Splitter;
use crate::presence::is_brief;
use crate::prompt::Prompt;
use crate::repeats::{Repetition, drop_unspoken, unspoken};
use crate::review::Review;
use crate::span::Span;
use crate::transcription::Worker;
use crate::words::{self, Aligner, Phrase};
use crate::{Segment, placing};

/// The parts of a window that repeats itself replace it if they have this share of its text. With
/// less, they were too short to be understood.
const LEAST_SHARE: f64 = 0.67;

/// How often a window and then its parts are divided in search of missed speech.
const MOST_DIVISIONS: usize = 2;

/// What one window passes on to the next, within a passage or from one to another.
#[derive(Clone)]
pub(crate) struct Walk {
    language: String,
    /// Whether the next window is the recording's first.
    first: bool,
    /// The text that the next window is told of. Nothing stands for the initial prompt.
    previous: Option<Vec<TokenId>>,
    last_text: String,
    /// The frame of the passage at which the next window starts.
    seek: usize,
    /// When the last segment ended, on the passage's clock.
    last_end: f64,
    /// How often a window has been divided to make the passage, which keeps its language.
    depth: usize,
}

impl Walk {
    pub(crate) fn new(language: &Language, first: bool) -> Self {
        let (language, last_text) = (language.code.clone(), String::new());
        Self { language, first, previous: None, last_text, seek: 0, last_end: 0.0, depth: 0 }
    }

    pub(crate) fn start_passage(&mut self) {
        (self.seek, self.last_end) = (0, 0.0);
    }

    pub(crate) fn seek(&self) -> usize {
        self.seek
    }

    /// Gives the segments of each window of `passage` to `emit`. The first may have been `heard`.
    pub(crate) fn through(
        &mut self,
        worker: &Worker,
        passage: &Passage,
        mut heard: Option<Heard>,
        emit: &mut dyn FnMut(Vec<Segment>),
    ) -> Result<()> {
        self.start_passage();
        while self.seek < passage.spectrogram.frames() {
            emit(self.step(worker, passage, heard.take())?);
        }
        Ok(())
    }

    /// The segments of the next window, which may have been `heard` already.
    pub(crate) fn step(
        &mut self,
        worker: &Worker,
        passage: &Passage,
        heard: Option<Heard>,
    ) -> Result<Vec<Segment>> {
        let (seek, options, vocabulary) = (self.seek, worker.options(), &worker.model().vocabulary);
        let frames = worker.window_frames().min(passage.spectrogram.frames() - seek);
        let Some(encoding) = self.listen(worker, passage, heard)? else {
            self.seek += frames;
            return Ok(Vec::new());
        };
        let window_start = passage.timeline.place(seconds(seek..seek)).start;
        let window_start = (window_start * FRAME_RATE).round() as usize;
        let (before, has_prefix) = (self.clone(), self.first && !options.prefix.is_empty());
        let (encoding, attempt) = self.read(worker, passage, encoding, window_start as u64)?;
        self.first = false;
        if attempt.is_silence(options) {
            // Whisper's own test takes a single word for silence, and that has been checked already.
            let is_word = !options.is_sequential() && is_brief(passage, seconds(seek..usize::MAX));
            tracing::debug!(window_start, is_word, "the model takes a window for silence");
            if !is_word {
                self.seek += frames;
                return Ok(Vec::new());
            }
        }

        let (mut phrases, closed) = self.phrases(worker, passage, &attempt, frames);
        let (covered, repetition) = (seek..self.seek, repetition(worker, &attempt, &self.language));
        let repeats = repetition != Repetition::Little;
        let is_suspect = repeats || attempt.is_guess(options);
        let review = Review::of(worker, passage, seconds(covered.clone()), &phrases, is_suspect);
        let in_sentences = options.timestamps && !options.is_sequential();
        let is_asked = options.word_timestamps || options.hallucination_silence_threshold.is_some();
        let is_needed = repeats
            || review.is_some()
            || passage.timeline.is_broken()
            || (in_sentences && phrases.iter().any(Phrase::is_long));
        let mut starts = Vec::new();
        if (is_asked || is_needed) && !phrases.is_empty() {
            let (language, start) = (&self.language, seek as f64 / FRAME_RATE);
            let aligner = Aligner { worker, encoding: &encoding, language, start, frames };
            starts = aligner.time(&mut phrases, self.last_end)?;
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
            repeats && unspoken(&phrases, passage, attempt.truncated).contains(&true);
        let second_try = match &review {
            _ if repetition == Repetition::Much || has_unspoken_copies => {
                let least = if attempt.is_loop(options) { 0.0 } else { LEAST_SHARE * written };
                Some((seek..seek + frames, least))
            }
            Some(review) if self.depth < MOST_DIVISIONS => {
                review.missed(&starts)?.map(|missed| (covered, written + missed))
            }
            _ => None,
        };
        if let Some((frames, least)) = second_try
            && let Some((walk, segments)) = before.in_parts(worker, passage, frames)?
            && segments.iter().map(|segment| letters(&segment.text)).sum::<f64>() >= least
        {
            tracing::debug!(window_start, "a window is replaced by its parts");
            *self = walk;
            return Ok(segments);
        }

        if let Some(review) = review.filter(|_| !has_prefix) {
            review.drop_invented(&mut phrases)?;
        }
        if repeats {
            drop_unspoken(&mut phrases, passage, attempt.truncated, vocabulary);
        }
        self.remember(worker, &attempt, &phrases);
        if in_sentences {
            phrases = phrases.into_iter().flat_map(|it| it.into_sentences(vocabulary)).collect();
        }
        let template = Segment {
            seek: window_start,
            temperature: attempt.temperature,
            avg_logprob: attempt.avg_logprob,
            compression_ratio: attempt.compression_ratio,
            no_speech_prob: attempt.no_speech_prob,
            language: self.language.clone(),
            ..Segment::default()
        };
        let time = seconds(seek..self.seek.min(passage.spectrogram.frames()));
        Ok(placing::segments(worker, phrases, passage, time, &template))
    }

    /// Encodes the next window unless it was `heard`. Returns nothing if it has no speech.
    fn listen(
        &mut self,
        worker: &Worker,
        passage: &Passage,
        heard: Option<Heard>,
    ) -> Result<Option<Encoding>> {
        let (options, span) = (worker.options(), Span::first(worker.options()));
        let detects = options.multilingual && self.depth == 0;
        let heard = match heard {
            None if options.is_sequential() && !detects => {
                return worker.encode(passage, self.seek, span).map(Some);
            }
            None => Heard::at(worker, passage, self.seek, span, detects)?,
            heard => heard,
        };
        Ok(heard.map(|Heard { encoding, language }| {
            if detects {
                self.language = language.code;
            }
            encoding
        }))
    }

    /// The segments of `frames` when they are divided at their pauses, if they can be, and the walk
    /// after them.
    fn in_parts(
        mut self,
        worker: &Worker,
        passage: &Passage,
        frames: Range<usize>,
    ) -> Result<Option<(Self, Vec<Segment>)>> {
        let (time, mut all) = (seconds(frames.clone()), Vec::new());
        let pauses = passage.divisions(time.clone());
        if pauses.is_empty() {
            return Ok(None);
        }
        tracing::debug!(pauses = pauses.len(), "a window is decoded in parts");
        self.depth += 1;
        for part in passage.parts(time.clone(), &pauses, worker.crew()) {
            self.through(worker, &part, None, &mut |segments| all.extend(segments))?;
        }
        Ok(Some((
            Self { seek: frames.end, last_end: time.end, depth: self.depth - 1, ..self },
            all,
        )))
    }

    /// Decodes the next window, and gives the encoding that its text came from.
    fn read(
        &mut self,
        worker: &Worker,
        passage: &Passage,
        mut encoding: Encoding,
        seed: u64,
    ) -> Result<(Encoding, Attempt)> {
        let seek = self.seek;
        let speech_end = passage.speech_end.map(|end| end.saturating_sub(seek));
        if worker.is_short(&encoding) {
            let window = Window {
                worker,
                encoding: &encoding,
                prompt: &self.prompt(worker),
                speech_end,
                seed,
            };
            let frames = worker.window_frames().min(passage.spectrogram.frames() - seek);
            if let Some(attempt) = window.glance(frames)? {
                return Ok((encoding, attempt));
            }
            encoding = worker.encode(passage, seek, Span::Whole)?;
        }
        let is_divisible = !passage.divisions(seconds(seek..usize::MAX)).is_empty();
        let language = self.language.clone();
        let is_divided = |attempt: &Attempt| {
            is_divisible && repetition(worker, attempt, &language) == Repetition::Much
        };
        let decode = |prompt| {
            Window { worker, encoding: &encoding, prompt: &prompt, speech_end, seed }
                .decode(is_divided)
        };
        let mut attempt = decode(self.prompt(worker))?;

        // A model that is told its own text can go on saying it, whatever it hears.
        let told = self.previous.as_ref().is_some_and(|previous| !previous.is_empty());
        let echoes = told && !attempt.text.is_empty() && attempt.text == self.last_text;
        if echoes && worker.options().has_fallback() {
            tracing::debug!("a window repeats the one before it, and is decoded without that");
            self.previous = Some(Vec::new());
            attempt = decode(self.prompt(worker))?;
        }
        if !attempt.text.is_empty() {
            self.last_text.clone_from(&attempt.text);
        }
        Ok((encoding, attempt))
    }

    fn prompt(&self, worker: &Worker) -> Prompt {
        let (model, options, briefing) = (worker.model(), worker.options(), worker.briefing());
        let instruction = model.instruction(&self.language, options.task.unwrap_or_default());
        let previous = self.previous.as_ref().unwrap_or(&briefing.initial);
        briefing.prompt(model, previous, &instruction, options.timestamps, self.first)
    }

    /// The pieces that have text, and whether the last was closed. Moves on past them.
    fn phrases(
        &mut self,
        worker: &Worker,
        passage: &Passage,
        attempt: &Attempt,
        frames: usize,
    ) -> (Vec<Phrase>, bool) {
        let (vocabulary, seek) = (&worker.model().vocabulary, self.seek);
        let splitter = Splitter {
            tokens: &attempt.tokens,
            first_timestamp: vocabulary.first_timestamp(),
            continues: |token| matches!(vocabulary.bytes(token), [0x80..0xC0, ..]),
            frames,
        };
        let (mut pieces, covered) = match passage.speech_end {
            Some(end) => splitter.whole(end.saturating_sub(seek), attempt.truncated),
            None => splitter.sequential(),
        };
        self.seek += covered;
        // Before a pause, text without a length of time is still text. It is not past the end.
        let has_time = |frames: &Range<usize>| match passage.speech_end {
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

    fn remember(&mut self, worker: &Worker, attempt: &Attempt, phrases: &[Phrase]) {
        let options = worker.options();
        if options.is_conditioned() {
            let previous = self.previous.get_or_insert_with(|| worker.briefing().initial.clone());
            previous.extend(phrases.iter().flat_map(|phrase| &phrase.tokens));
            // Text that took a high temperature may be a loop, which would start the next.
            let trusted = attempt.temperature <= options.prompt_reset_on_temperature;
            let kept = if trusted { worker.model().context } else { 0 };
            previous.drain(..previous.len().saturating_sub(kept));
        }
    }
}

/// The sequential algorithm heeds only the compression ratio, as faster-whisper does.
fn repetition(worker: &Worker, attempt: &Attempt, language: &str) -> Repetition {
    let (options, vocabulary) = (worker.options(), &worker.model().vocabulary);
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
