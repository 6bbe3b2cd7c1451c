//! The flags that are options of a transcription. One that is not given keeps the library's default.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use latimer::{Task, TranscribeOptions};

use super::spelling::{Switch, Threshold};

#[derive(clap::Args)]
pub(super) struct DecodingFlags {
    /// The spoken language, such as de, de-AT or German; auto detects it [default: the model's own, or auto]
    #[arg(long, value_name = "LANGUAGE", help_heading = "Language")]
    pub language: Option<String>,
    /// Write the speech in its own language, or translate it into English [default: the model's own, or transcribe]
    #[arg(long, help_heading = "Language", value_parser = tasks())]
    task: Option<Task>,
    /// The languages that detection may choose from
    #[arg(long, value_name = "LANGUAGE,...", value_delimiter = ',', help_heading = "Language")]
    allowed_languages: Vec<String>,
    /// Detect the language anew in each window
    #[arg(long, help_heading = "Language", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    multilingual: Option<Switch>,
    /// The windows that detection may look at until it is sure [default: 1]
    #[arg(long, value_name = "N", help_heading = "Language")]
    language_detection_segments: Option<usize>,
    /// The probability above which it is sure [default: 0.5]
    #[arg(long, value_name = "P", help_heading = "Language")]
    language_detection_threshold: Option<f32>,

    /// Text that is taken to come before the recording, to set its style and spelling
    #[arg(long, value_name = "TEXT", help_heading = "Context")]
    initial_prompt: Option<String>,
    /// Names and terms that every window is reminded of
    #[arg(long, value_name = "TEXT", help_heading = "Context")]
    hotwords: Option<String>,
    /// The words that the transcript starts with
    #[arg(long, value_name = "TEXT", help_heading = "Context")]
    prefix: Option<String>,
    /// Give each window the text before it, and so decode each file in order [default: only with --vad off --batch-size 1]
    #[arg(long, help_heading = "Context", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    condition_on_previous_text: Option<Switch>,
    /// Text that took a higher temperature is not passed on [default: 0.5]
    #[arg(long, value_name = "T", help_heading = "Context")]
    prompt_reset_on_temperature: Option<f32>,

    /// Leave out what holds no voice [default: on]
    #[arg(long, alias = "vad-filter", value_name = "on|off", help_heading = "Cutting")]
    vad: Option<Switch>,
    /// Windows to decode at a time [default: as many as suit the device]
    #[arg(long, value_name = "N", help_heading = "Cutting")]
    batch_size: Option<usize>,
    /// For an endless pipe: write text at each pause, and after six seconds without one
    #[arg(long, help_heading = "Cutting")]
    stream: bool,
    /// Encode short speech in a shorter window, and again in full if its text looks wrong
    #[arg(long, help_heading = "Cutting")]
    short_context: bool,
    /// Transcribe only these times, in seconds; the last end may be left out
    #[arg(long, value_name = "START,END,...", value_delimiter = ',', help_heading = "Cutting")]
    clip_timestamps: Vec<f64>,
    /// The longest window [default: 30]
    #[arg(
        long,
        alias = "vad-max-speech-duration-s",
        value_name = "SECONDS",
        help_heading = "Cutting"
    )]
    pub chunk_length: Option<f64>,
    /// The detector's score, from 0 to 1, at which speech starts [default: 0.5]
    #[arg(long, value_name = "SCORE", help_heading = "Cutting")]
    vad_threshold: Option<f32>,
    /// The score below which it stops [default: 0.15 lower]
    #[arg(long, value_name = "SCORE", help_heading = "Cutting")]
    vad_neg_threshold: Option<f32>,
    /// A stretch with less speech is left out [default: 0]
    #[arg(long, value_name = "MS", help_heading = "Cutting")]
    vad_min_speech_duration_ms: Option<u32>,
    /// A shorter pause is kept [default: 2000, or 500 with --stream]
    #[arg(long, value_name = "MS", help_heading = "Cutting")]
    vad_min_silence_duration_ms: Option<u32>,
    /// What is kept on each side of speech [default: 400]
    #[arg(long, value_name = "MS", help_heading = "Cutting")]
    vad_speech_pad_ms: Option<u32>,

    /// Hypotheses to keep at temperature 0; 1 is greedy search [default: 5]
    #[arg(long, value_name = "N", help_heading = "Search")]
    beam_size: Option<usize>,
    /// Samples to draw at each higher temperature [default: 5]
    #[arg(long, value_name = "N", help_heading = "Search")]
    best_of: Option<usize>,
    /// A beam stops when its size times this many hypotheses have finished [default: 1]
    #[arg(long, value_name = "FACTOR", help_heading = "Search")]
    patience: Option<f32>,
    /// Log-probabilities are divided by the length to this power [default: 1]
    #[arg(long, value_name = "POWER", help_heading = "Search")]
    length_penalty: Option<f32>,
    /// Above 1, discourages the tokens that a window already has [default: 1]
    #[arg(long, value_name = "FACTOR", help_heading = "Search")]
    repetition_penalty: Option<f32>,
    /// No run of this many tokens comes twice in a window
    #[arg(long, value_name = "N", help_heading = "Search")]
    no_repeat_ngram_size: Option<usize>,
    /// The most tokens in a window [default: all that fit, or 224 with --vad off --batch-size 1]
    #[arg(long, value_name = "N", help_heading = "Search")]
    max_new_tokens: Option<usize>,
    /// Token ids to ban, where -1 is the marks that describe sounds; "" for none [default: -1]
    #[arg(long, value_name = "ID,...", help_heading = "Search", allow_hyphen_values = true, value_parser = suppressed)]
    suppress_tokens: Option<(bool, Vec<u32>)>,
    /// Without timestamps, keep a window from starting with a space or its end [default: on]
    #[arg(long, value_name = "on|off", help_heading = "Search")]
    suppress_blank: Option<Switch>,

    /// Temperatures to try in turn while the text is improbable or repeats itself [default: 0,0.2,0.4,0.6,0.8,1]
    #[arg(long, value_name = "T,...", value_delimiter = ',', help_heading = "Trying again")]
    temperature: Option<Vec<f32>>,
    /// Text that compresses better repeats itself [default: 2.4]
    #[arg(long, value_name = "RATIO|none", help_heading = "Trying again")]
    compression_ratio_threshold: Option<Threshold>,
    /// Text with a lower mean log-probability is improbable [default: -1]
    #[arg(
        long,
        alias = "logprob-threshold",
        value_name = "MEAN|none",
        help_heading = "Trying again"
    )]
    log_prob_threshold: Option<Threshold>,
    /// Improbable text is dropped if silence is more probable than this [default: 0.6]
    #[arg(long, value_name = "P|none", help_heading = "Trying again")]
    no_speech_threshold: Option<Threshold>,

    /// Have the model write no timestamps, which gives a segment for each window
    #[arg(long, help_heading = "Times", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    without_timestamps: Option<Switch>,
    /// The latest time in a window at which its first segment may start [default: 1]
    #[arg(long, value_name = "SECONDS", help_heading = "Times")]
    max_initial_timestamp: Option<f64>,
    /// The marks that belong to the word after them
    #[arg(long, value_name = "MARKS", help_heading = "Times", allow_hyphen_values = true)]
    prepend_punctuations: Option<String>,
    /// The marks that belong to the word before them
    #[arg(long, value_name = "MARKS", help_heading = "Times", allow_hyphen_values = true)]
    append_punctuations: Option<String>,
    /// Drop a segment that looks invented, if it has this much silence on both sides
    #[arg(long, value_name = "SECONDS", help_heading = "Times")]
    hallucination_silence_threshold: Option<f64>,
}

impl DecodingFlags {
    pub(super) fn is_multilingual(&self) -> bool {
        self.multilingual == Some(Switch(true))
    }

    /// Those that choose among a recording's tracks.
    pub(super) fn languages(&self) -> Vec<&str> {
        self.language.iter().chain(&self.allowed_languages).map(String::as_str).collect()
    }

    pub(super) fn options(&self) -> TranscribeOptions {
        let clips = self.clip_timestamps.chunks(2);
        let mut options = TranscribeOptions::default()
            .allowed_languages(&self.allowed_languages)
            .live(self.stream)
            .short_context(self.short_context)
            .clips(clips.map(|clip| clip[0]..clip.get(1).copied().unwrap_or(f64::INFINITY)));
        /// Calls the setter that is named like each flag, or else the one given, if the flag is.
        macro_rules! set {
            ($($flag:ident)+) => { set! { $($flag(value) => $flag(value);)+ } };
            ($($flag:ident($pattern:pat) => $setter:ident($value:expr);)+) => {$(
                if let Some($pattern) = self.$flag.clone() {
                    options = options.$setter($value);
                }
            )+};
        }
        set! {
            task language language_detection_threshold initial_prompt hotwords prefix
            prompt_reset_on_temperature batch_size chunk_length vad_threshold vad_neg_threshold
            beam_size best_of patience length_penalty repetition_penalty no_repeat_ngram_size
            max_new_tokens max_initial_timestamp prepend_punctuations append_punctuations
            hallucination_silence_threshold
        }
        set! {
            multilingual(Switch(on)) => multilingual(on);
            language_detection_segments(count) => language_detection_windows(count);
            condition_on_previous_text(Switch(on)) => condition_on_previous_text(on);
            vad(Switch(on)) => vad(on);
            vad_min_speech_duration_ms(time) => vad_min_speech(f64::from(time) / 1e3);
            vad_min_silence_duration_ms(time) => vad_min_silence(f64::from(time) / 1e3);
            vad_speech_pad_ms(time) => vad_speech_pad(f64::from(time) / 1e3);
            suppress_tokens((annotations, _)) => suppress_annotations(annotations);
            suppress_tokens((_, ids)) => suppress_tokens(ids);
            suppress_blank(Switch(on)) => suppress_blank(on);
            temperature(temperatures) => temperatures(temperatures);
            compression_ratio_threshold(Threshold(ratio)) => compression_ratio_threshold(ratio);
            log_prob_threshold(Threshold(mean)) => log_prob_threshold(mean);
            no_speech_threshold(Threshold(probability)) => no_speech_threshold(probability);
            without_timestamps(Switch(on)) => timestamps(!on);
        }
        options
    }
}

pub(crate) fn tasks() -> impl TypedValueParser<Value = Task> {
    PossibleValuesParser::new(["transcribe", "translate"])
        .map(|name| if name == "translate" { Task::Translate } else { Task::Transcribe })
}

/// Whether `list` has -1, and its other ids.
fn suppressed(list: &str) -> Result<(bool, Vec<u32>), std::num::ParseIntError> {
    let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
    let ids = words.clone().filter(|&word| word != "-1").map(str::parse);
    Ok((words.clone().any(|word| word == "-1"), ids.collect::<Result<_, _>>()?))
}
