//! What a caller can choose about a transcription. Each option is declared here, once.

mod check;
mod declare;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use latimer_engine_core::engine::Cancellation;
use latimer_engine_core::{Error, Result};

use crate::Speakers;

pub use declare::{OptionInfo, Setter};
use declare::{argument, declare};

/// What to make of the speech. It is parsed from `transcribe` or `translate`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Task {
    /// Write it down in its own language.
    #[default]
    Transcribe,
    /// Write it down in English.
    Translate,
}

declare! {
    /// How to transcribe. Times are in seconds.
    ///
    /// By default, speech is found by voice detection, and its windows are decoded in batches.
    /// `.vad(false).batch_size(1)` is the model's own sequential algorithm: for Whisper, with
    /// faster-whisper's defaults. An option that is set, and that the model does not support, is
    /// an error.

    "Language" {
        /// The spoken language, such as de, de-AT or German, or auto to detect it. The default is
        /// the model's own, or else auto.
        language(Text): Option<String> = None;
        /// Write the speech in its own language, or translate it into English. The default is the
        /// model's own, or else to transcribe.
        task(Task): Option<Task> = None;
        /// The languages that detection may choose from. By default it is all of the model's.
        allowed_languages(Languages): Vec<String> = Vec::new();
        /// Detect the language anew in each utterance.
        multilingual(Switch): bool = false;
        /// The windows, up to 20, that detection may look at until it is sure. The default is 1.
        language_detection_windows(Count): usize = 1;
        /// The probability above which detection is sure. The default is 0.5.
        language_detection_threshold(Number): f32 = 0.5;
    }

    "Context" {
        /// Text that is taken to come before the recording, to set its style and spelling.
        initial_prompt(Text): String = String::new();
        /// Names and terms to favour, with commas between them.
        hotwords(Text): String = String::new();
        /// The words that the transcript starts with.
        prefix(Text): String = String::new();
        /// Prompt each window with the text before it, so that a recording is decoded in order. By
        /// default only the sequential algorithm does.
        condition_on_previous_text(Switch): Option<bool> = None;
        /// Text that took a higher temperature is not passed on. The default is 0.5.
        prompt_reset_on_temperature(Number): f32 = 0.5;
    }

    "Speakers" {
        /// Label who says each word. This is the number of speakers, a range such as 2-5, or auto.
        /// Segments then come only once the whole recording has been read.
        speakers(Speakers): Option<Speakers> = None;
        /// The speakers' names, in the order in which they first speak. This implies speakers.
        speaker_names(Names): Vec<String> = Vec::new();
    }

    "Voice detection" {
        /// Leave out what holds no voice. On by default.
        vad(Switch): bool = true;
        /// The detector's score, from 0 to 1, at which speech starts. The default is 0.5.
        vad_threshold(Number): f32 = 0.5;
        /// The score below which speech stops. The default is 0.15 lower.
        vad_neg_threshold(Number): Option<f32> = None;
        /// A stretch with less speech than this is left out. By default none is.
        vad_min_speech(Seconds): f64 = 0.0;
        /// A shorter pause than this is kept. The default is 2 s, or 0.5 s for live audio.
        vad_min_silence(Seconds): Option<f64> = None;
        /// What is kept on each side of speech. The default is 0.4 s, or 1 s for Parakeet.
        vad_speech_pad(Seconds): f64 = 0.4;
    }

    "Windows" {
        /// Transcribe only these times, which must be in order. The last may be endless.
        clips(Clips): Vec<Range<f64>> = Vec::new();
        /// The longest window, from 1 s to the model's limit. The default is 30 s.
        chunk_length(Seconds): f64 = 30.0;
        /// The windows that are decoded at a time, up to 256. By default it suits the devices.
        batch_size(Count): Option<usize> = None;
        /// For audio that arrives as it is spoken: give provisional text within a second, and
        /// final text at each pause or as soon as it is sure.
        live(Switch): bool = false;
        /// Let a recording whose speech fits in one window go ahead of the model's other work.
        favour_short(Switch): bool = false;
    }

    "Search" {
        /// The hypotheses kept at temperature 0, from 1 (greedy search) to 100. Whisper's default is 5.
        beam_size(Count): usize = 5;
        /// The samples drawn at each higher temperature, up to 100. The default is 5.
        best_of(Count): usize = 5;
        /// A beam stops when its size times this many hypotheses have finished. The default is 1.
        patience(Number): f32 = 1.0;
        /// A hypothesis's log-probability is divided by its length to this power. The default is 1.
        length_penalty(Number): f32 = 1.0;
        /// Above 1, which is the default, discourages the tokens that a window already has.
        repetition_penalty(Number): f32 = 1.0;
        /// No run of this many tokens comes twice in a window. The default, 0, allows any.
        no_repeat_ngram_size(Count): usize = 0;
        /// The most tokens in a window. By default it is all that fit, or 224 in the sequential
        /// algorithm.
        max_new_tokens(Count): Option<usize> = None;
        /// Token ids to ban.
        suppress_tokens(Tokens): Vec<u32> = Vec::new();
        /// Ban the marks that describe sounds and name speakers, such as ♪. On by default.
        suppress_annotations(Switch): bool = true;
        /// Without timestamps, keep a window from starting with a space or its end. On by default.
        suppress_blank(Switch): bool = true;
        /// Encode short speech with little padding, and again in full if its text looks wrong. It is
        /// much faster on commands, and a little less accurate.
        short_context(Switch): bool = false;
    }

    "Temperature fallback" {
        /// The temperatures to try in turn, while a window's text is improbable or repeats itself.
        /// Samples are the same in every run. Whisper's default is 0 to 1 in steps of 0.2.
        temperatures(Numbers): Vec<f32> = vec![0.0, 0.2, 0.4, 0.6, 0.8, 1.0];
        /// Text that compresses better than this repeats itself. The default is 2.4. With none,
        /// repeated text is not checked against the audio either.
        compression_ratio_threshold(Threshold): Option<f32> = Some(2.4);
        /// Text with a lower mean log-probability is improbable. The default is -1.
        log_prob_threshold(Threshold): Option<f32> = Some(-1.0);
        /// Improbable text is dropped if silence is more probable than this. The default is 0.6.
        /// A higher one keeps more windows whose speech is in doubt, and none keeps them all.
        no_speech_threshold(Threshold): Option<f32> = Some(0.6);
    }

    "Times" {
        /// What is known to be said. The transcript is then this text, with the times at which it is
        /// spoken, and comes only once the whole recording has been read.
        script(Text): String = String::new();
        /// Whether the model writes timestamps, as it does by default, or a segment for each window.
        timestamps(Switch): bool = true;
        /// The latest time in a window at which its first segment may start. The default is 1 s.
        max_initial_timestamp(Seconds): f64 = 1.0;
        /// Time each word. By default only a model that gets the times for free does.
        word_timestamps(Switch): Option<bool> = None;
        /// The marks that belong to the word after them.
        prepend_punctuations(Text): String = "\"'“¿([{-".into();
        /// The marks that belong to the word before them.
        append_punctuations(Text): String = "\"'.。,，!！?？:：”)]}、".into();
        /// Drop a segment whose words are improbable or oddly timed, if it has this much silence on
        /// both sides.
        hallucination_silence_threshold(Seconds): Option<f64> = None;
    }
}

impl TranscribeOptions {
    /// Ends the transcription with an error soon after `condition` holds. The scheduler calls it
    /// before each step, so it must be quick.
    #[must_use]
    pub fn cancel_when(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { cancellation: Cancellation::when(condition), ..self }
    }

    /// What [`cancel_when`](Self::cancel_when) has set.
    #[doc(hidden)]
    pub fn cancellation(&self) -> &Cancellation {
        &self.cancellation
    }

    /// The names of the options that have been set.
    pub fn given(&self) -> &[&'static str] {
        &self.given
    }

    /// The language that was given, or else those that detection may choose from.
    pub fn spoken_languages(&self) -> &[String] {
        match &self.language {
            Some(language) if !is_auto(language) => std::slice::from_ref(language),
            _ => &self.allowed_languages,
        }
    }

    /// The shortest pause that voice detection takes for one, in seconds.
    pub fn min_silence(&self) -> f64 {
        self.vad_min_silence.unwrap_or(if self.live { 0.5 } else { 2.0 }).max(self.vad_speech_pad)
    }

    /// The speakers to look for, if words are to be labelled.
    pub fn wanted_speakers(&self) -> Option<Speakers> {
        self.speakers.or((!self.speaker_names.is_empty()).then_some(Speakers::AUTO))
    }

    /// Whether the segments depend on all of the recording's windows and words.
    pub(crate) fn needs_whole_recording(&self) -> bool {
        self.wanted_speakers().is_some() || !self.script.is_empty()
    }

    /// Whether the model's own long-form algorithm is asked for, and nothing that needs windows.
    pub fn is_sequential(&self) -> bool {
        !self.vad && !self.live && self.batch_size == Some(1) && !self.needs_whole_recording()
    }

    /// Whether each window is prompted with the text before it.
    pub fn is_conditioned(&self) -> bool {
        self.condition_on_previous_text.unwrap_or(self.is_sequential())
    }
}

pub(crate) fn is_auto(language: &str) -> bool {
    language.trim().eq_ignore_ascii_case("auto")
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Transcribe => "transcribe",
            Self::Translate => "translate",
        })
    }
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let task =
            [Self::Transcribe, Self::Translate].into_iter().find(|it| it.to_string() == name);
        task.ok_or_else(|| {
            Error::Request(format!("unknown task {name:?}; choose from transcribe, translate"))
        })
    }
}
