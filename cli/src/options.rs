//! The flags for [`TranscribeOptions`], derived from its table. A flag is named like its option,
//! unless faster-whisper, openai-whisper or wyoming-faster-whisper spell it otherwise.

use std::num::{ParseFloatError, ParseIntError};

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use latimer::{OptionInfo, Setter, Speakers, Task, TranscribeOptions, Transcriber};

use crate::terminal::UsageError;

/// An option, and then its flag and that flag's aliases. One without a flag is set in another way.
type Spelling = (&'static str, &'static [&'static str]);

const OF_BOTH: &[Spelling] = &[
    ("chunk_length", &["chunk-length", "vad-max-speech-duration-s"]),
    ("favour_short", &[]),
    ("language_detection_windows", &["language-detection-segments"]),
    ("log_prob_threshold", &["log-prob-threshold", "logprob-threshold"]),
    ("script", &[]),
    ("suppress_annotations", &[]),
    ("temperatures", &["temperature"]),
    ("timestamps", &["without-timestamps"]),
    ("word_timestamps", &[]),
];
const OF_TRANSCRIBE: &[Spelling] = &[
    ("clips", &["clip-timestamps"]),
    ("live", &["stream"]),
    ("vad", &["vad", "vad-filter"]),
    ("vad_min_silence", &["vad-min-silence-duration-ms"]),
    ("vad_min_speech", &["vad-min-speech-duration-ms"]),
    ("vad_speech_pad", &["vad-speech-pad-ms"]),
];
const OF_SERVE: &[Spelling] = &[
    ("clips", &[]),
    ("live", &[]),
    ("prefix", &[]),
    ("speaker_names", &[]),
    ("speakers", &[]),
    ("task", &["task", "whisper-task"]),
    ("vad_min_silence", &["vad-min-silence-ms"]),
    ("vad_min_speech", &["vad-min-speech-ms"]),
    ("vad_speech_pad", &["vad-speech-pad-ms", "vad-clip-pad-ms"]),
];

/// The flags of `latimer serve` if `SERVES`, and otherwise those of `latimer transcribe`.
pub(crate) struct OptionFlags<const SERVES: bool> {
    pub options: TranscribeOptions,
    /// The option and the flag of each that was given.
    pub given: Vec<(&'static str, String)>,
}

/// A number, or `none`.
fn threshold(word: &str) -> Result<Option<f32>, ParseFloatError> {
    (!word.eq_ignore_ascii_case("none")).then(|| word.parse()).transpose()
}

/// Whether `list` has -1, and its other ids.
fn token_ids(list: &str) -> Result<(bool, Vec<u32>), ParseIntError> {
    let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
    let ids = words.clone().filter(|&word| word != "-1").map(str::parse);
    Ok((words.clone().any(|word| word == "-1"), ids.collect::<Result<_, _>>()?))
}

impl<const SERVES: bool> OptionFlags<SERVES> {
    /// Names the first flag that `model` does not take.
    pub(crate) fn check(&self, model: &Transcriber) -> anyhow::Result<()> {
        match self.given.iter().find(|(option, _)| !model.supports(option)) {
            Some((_, flag)) => {
                anyhow::bail!(UsageError(format!("this model does not support --{flag}")))
            }
            None => Ok(()),
        }
    }

    /// Each option that has a flag, with that flag and its aliases.
    fn flags() -> impl Iterator<Item = (&'static OptionInfo, String, &'static [&'static str])> {
        TranscribeOptions::ALL.iter().filter_map(|option| {
            let mut spellings = OF_BOTH.iter().chain(if SERVES { OF_SERVE } else { OF_TRANSCRIBE });
            match spellings.find(|(name, _)| *name == option.name) {
                Some((_, names)) => {
                    names.split_first().map(|(&flag, rest)| (option, flag.into(), rest))
                }
                None => Some((option, option.name.replace('_', "-"), &[][..])),
            }
        })
    }
}

fn declare(option: &OptionInfo, flag: String) -> Arg {
    let help = match option.name {
        "clips" => "Transcribe only these times, in seconds. The last end may be left out.",
        "suppress_tokens" => {
            "Token ids to ban. -1, the default, is the marks that describe sounds."
        }
        "timestamps" => {
            "Have the model write no timestamps, which gives a segment for each window."
        }
        _ => option.help,
    };
    let arg = Arg::new(option.name).long(&flag).help(help).help_heading(option.group);
    let list = |arg: Arg, name| arg.value_name(name).value_delimiter(',').action(ArgAction::Append);
    let number = |arg: Arg, name| arg.value_name(name).allow_negative_numbers(true);
    match option.setter {
        Setter::Switch(_) => {
            let arg = arg.value_name("on|off").value_parser(BoolishValueParser::new());
            match option.name {
                "vad" | "suppress_blank" => arg,
                _ => arg.num_args(0..=1).require_equals(true).default_missing_value("on"),
            }
            .hide_possible_values(true)
        }
        Setter::Count(_) => number(arg, "N").value_parser(value_parser!(usize)),
        Setter::Number(_) => number(arg, "NUMBER").value_parser(value_parser!(f32)),
        Setter::Seconds(_) if flag.ends_with("-ms") => {
            number(arg, "MS").value_parser(value_parser!(u32).map(|time| f64::from(time) / 1e3))
        }
        Setter::Seconds(_) => number(arg, "SECONDS").value_parser(value_parser!(f64)),
        Setter::Threshold(_) => number(arg, "NUMBER|none").value_parser(threshold),
        Setter::Text(_) if option.name == "language" => arg.value_name("LANGUAGE"),
        Setter::Text(_) => {
            arg.value_name("TEXT").allow_hyphen_values(flag.ends_with("punctuations"))
        }
        Setter::Task(_) => {
            let tasks = PossibleValuesParser::new(["transcribe", "translate"]);
            arg.value_name("TASK").value_parser(tasks.try_map(|name| name.parse::<Task>()))
        }
        Setter::Languages(_) => list(arg, "LANGUAGE,..."),
        Setter::Speakers(_) => {
            arg.value_name("auto|N|MIN-MAX").value_parser(value_parser!(Speakers))
        }
        Setter::Names(_) => list(arg, "NAME,..."),
        Setter::Tokens(_) => {
            arg.value_name("ID,...").allow_hyphen_values(true).value_parser(token_ids)
        }
        Setter::Numbers(_) => list(arg, "NUMBER,...").value_parser(value_parser!(f32)),
        Setter::Clips(_) => list(arg, "START,END,...").value_parser(value_parser!(f64)),
    }
}

/// `options` with the value that `matches` have for `option`, if they have one.
fn apply(
    options: TranscribeOptions,
    option: &OptionInfo,
    matches: &ArgMatches,
) -> Option<TranscribeOptions> {
    let id = option.name;
    Some(match option.setter {
        Setter::Switch(set) => set(options, matches.get_one::<bool>(id)? ^ (id == "timestamps")),
        Setter::Count(set) => set(options, *matches.get_one(id)?),
        Setter::Number(set) => set(options, *matches.get_one(id)?),
        Setter::Seconds(set) => set(options, *matches.get_one(id)?),
        Setter::Threshold(set) => set(options, *matches.get_one(id)?),
        Setter::Text(set) => set(options, matches.get_one(id).cloned()?),
        Setter::Task(set) => set(options, *matches.get_one(id)?),
        Setter::Speakers(set) => set(options, *matches.get_one(id)?),
        Setter::Languages(set) | Setter::Names(set) => {
            set(options, matches.get_many(id)?.cloned().collect())
        }
        Setter::Tokens(set) => {
            let (annotations, ids): (bool, _) = matches.get_one(id).cloned()?;
            set(options.suppress_annotations(annotations), ids)
        }
        Setter::Numbers(set) => set(options, matches.get_many::<f32>(id)?.copied().collect()),
        Setter::Clips(set) => {
            let times = Vec::from_iter(matches.get_many::<f64>(id)?.copied());
            let clip = |ends: &[f64]| ends[0]..ends.get(1).copied().unwrap_or(f64::INFINITY);
            set(options, times.chunks(2).map(clip).collect())
        }
    })
}

impl<const SERVES: bool> FromArgMatches for OptionFlags<SERVES> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let (mut options, mut given) = (TranscribeOptions::default(), Vec::new());
        for (option, flag, _) in Self::flags() {
            // wyoming-faster-whisper's launchers write these for a flag that has no value.
            let raw = matches.get_raw(option.name).and_then(|mut values| values.next());
            let is_unset =
                raw.is_some_and(|it| it.is_empty() || (flag == "beam-size" && it == "0"));
            if let Some(changed) =
                apply(options.clone(), option, matches).filter(|_| !(SERVES && is_unset))
            {
                options = changed;
                given.push((option.name, flag));
            }
        }
        Ok(Self { options, given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl<const SERVES: bool> Args for OptionFlags<SERVES> {
    fn augment_args(command: Command) -> Command {
        command.args(
            Self::flags().map(|(option, flag, aliases)| declare(option, flag).aliases(aliases)),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
