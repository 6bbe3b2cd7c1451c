//! The flags that say how a server transcribes. Most are spelt as wyoming-faster-whisper's.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use latimer::{Task, TranscribeOptions};

use crate::transcribe::tasks;

#[derive(clap::Args)]
#[command(next_help_heading = "Decoding")]
pub(super) struct DecodingFlags {
    /// The language of requests that name none; auto detects it [default: the model's own, or auto]
    #[arg(long, value_name = "LANGUAGE")]
    language: Option<String>,
    /// Over Wyoming, write the speech in its own language, or translate it into English [default: the model's own, or transcribe]
    #[arg(long, alias = "whisper-task", value_parser = tasks())]
    task: Option<Task>,
    /// Hypotheses to keep; 0 is 5, or 1 on Arm
    #[arg(long, value_name = "N", default_value_t = 0)]
    beam_size: usize,
    /// Text that is taken to come before each recording, to set its style and spelling
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    initial_prompt: String,
    /// Names and terms that the model is reminded of
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub hotwords: String,
    /// Encode short speech in a shorter window, and again in full if its text looks wrong
    #[arg(long, value_parser = BoolishValueParser::new())]
    short_context: bool,
    /// Windows of one recording to decode at a time [default: as many as suit the device]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,

    /// Leave out what holds no voice
    #[arg(long, value_name = "on|off", default_value = "on", action = clap::ArgAction::Set, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    vad: bool,
    /// The detector's score, from 0 to 1, at which speech starts [default: 0.5]
    #[arg(long, value_name = "SCORE")]
    vad_threshold: Option<f32>,
    /// A stretch with less speech is left out [default: 0]
    #[arg(long, value_name = "MS")]
    vad_min_speech_ms: Option<u32>,
    /// A shorter pause is kept [default: 2000]
    #[arg(long, value_name = "MS")]
    vad_min_silence_ms: Option<u32>,
    /// What is kept on each side of speech
    #[arg(long, alias = "vad-clip-pad-ms", value_name = "MS", default_value_t = 400)]
    vad_speech_pad_ms: u32,
    /// Over Wyoming, answer after this much silence without waiting for audio-stop
    #[arg(long, value_name = "SECONDS", value_parser = super::seconds)]
    pub vad_endpointing: Option<Duration>,

    // These ask for what is on already.
    #[arg(long, hide = true, value_parser = BoolishValueParser::new())]
    vad_filter: bool,
    #[arg(long, hide = true, num_args = 0..)]
    vad_clip: Option<Vec<String>>,
    #[arg(long, hide = true)]
    vad_clip_threshold: Option<f32>,
}

/// Whether `--model` or a flag for decoding was given. It adds no flag of its own.
pub(super) struct SpeechWanted(pub bool);

impl DecodingFlags {
    pub(super) fn speech_pad(&self) -> Option<Duration> {
        self.vad.then(|| Duration::from_millis(self.vad_speech_pad_ms.into()))
    }

    pub(super) fn options(&self) -> TranscribeOptions {
        let usual_beam_size = if cfg!(target_arch = "aarch64") { 1 } else { 5 };
        let seconds = |milliseconds: u32| f64::from(milliseconds) / 1e3;
        let mut options = TranscribeOptions::default()
            .beam_size(if self.beam_size == 0 { usual_beam_size } else { self.beam_size })
            .initial_prompt(&self.initial_prompt)
            .hotwords(&self.hotwords)
            .short_context(self.short_context)
            .vad(self.vad)
            .vad_min_speech(seconds(self.vad_min_speech_ms.unwrap_or(0)))
            .vad_speech_pad(seconds(self.vad_speech_pad_ms));
        if let Some(language) = &self.language {
            options = options.language(language);
        }
        if let Some(task) = self.task {
            options = options.task(task);
        }
        let (threshold, silence) =
            (self.vad_threshold.or(self.vad_clip_threshold), self.vad_min_silence_ms.map(seconds));
        options = threshold.into_iter().fold(options, TranscribeOptions::vad_threshold);
        options = silence.into_iter().fold(options, TranscribeOptions::vad_min_silence);
        self.batch_size.into_iter().fold(options, TranscribeOptions::batch_size)
    }
}

impl FromArgMatches for SpeechWanted {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = DecodingFlags::augment_args(Command::new("decoding"));
        let mut ids = flags.get_arguments().map(|flag| flag.get_id().as_str()).chain(["model"]);
        let is_given =
            |id| matches.value_source(id).is_some_and(|from| from != ValueSource::DefaultValue);
        Ok(Self(ids.any(is_given)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|wanted| *self = wanted)
    }
}

impl Args for SpeechWanted {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
