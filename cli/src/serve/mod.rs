//! `latimer serve`.

mod addresses;
mod models;

use std::process::ExitCode;
use std::time::Duration;

use clap::Arg;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use latimer::{Encoder, Generator, Reranker, Translator};
use latimer_server::{Limits, Models, Pair, Settings, Translation};

use crate::options::OptionFlags;
use crate::terminal;
use addresses::AddressFlags;
use models::ModelFlags;

/// In MiB, unless an upload may be larger than 1,024.
const DEFAULT_IN_FLIGHT: usize = 1280;
/// No time is longer than a year, so that none overflows a clock.
const LONGEST: f64 = 365.0 * 86_400.0;

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    mut_args = from_environment,
    after_help = "With neither --uri nor --http, it serves both tcp://127.0.0.1:10300 and 127.0.0.1:8000. With an API key, Wyoming needs --uri. With a model for text, a speech model is loaded only if --model, --uri or a flag for decoding is given."
)]
pub(crate) struct Arguments {
    #[command(flatten)]
    addresses: AddressFlags,

    /// A model for /translate: a Hugging Face or CTranslate2 directory, or a hub id
    #[arg(long, value_name = "MODEL")]
    translation_model: Option<String>,

    /// Its languages, if its files do not name them [default for T5: en:de,en:fr,en:ro]
    #[arg(long, value_name = "FROM:TO,...", value_delimiter = ',', requires = "translation_model")]
    translation_pairs: Vec<Pair>,

    /// A decoder-only model for /v1/completions and /v1/chat/completions
    #[arg(long, value_name = "MODEL")]
    generation_model: Option<String>,

    /// An encoder-only model for /v1/embeddings
    #[arg(long, value_name = "MODEL")]
    embedding_model: Option<String>,

    /// A cross-encoder for /v1/rerank
    #[arg(long, value_name = "MODEL")]
    reranking_model: Option<String>,

    /// Free a model's memory after this long without use
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    idle_unload: Option<Duration>,

    /// Also log each request, without its audio or text
    #[arg(long, value_parser = BoolishValueParser::new())]
    debug: bool,

    /// Log the text of each transcript, to see what was misheard
    #[arg(long, value_parser = BoolishValueParser::new())]
    log_transcripts: bool,

    /// Pass uploads that Latimer cannot decode to FFmpeg, which then parses what any client sends
    #[arg(long, value_parser = BoolishValueParser::new())]
    ffmpeg: bool,

    /// Over Wyoming, answer after this much silence without waiting for audio-stop
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Voice detection")]
    vad_endpointing: Option<Duration>,

    #[command(flatten)]
    models: ModelFlags,

    #[command(flatten)]
    decoding: OptionFlags<true>,

    /// The most open connections, for each protocol
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count(), help_heading = "Limits")]
    max_connections: usize,

    /// The most requests that are running or waiting
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = count(), help_heading = "Limits")]
    max_queue: usize,

    /// The largest HTTP request
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = count(), help_heading = "Limits")]
    max_upload: usize,

    /// What all requests hold together, in temporary files and, up to a fifth, in memory [default: 1280, or a quarter more than --max-upload]
    #[arg(long, value_name = "MIB", value_parser = count(), help_heading = "Limits")]
    max_in_flight: Option<usize>,

    /// The longest recording. Over Wyoming it is at most 20 minutes
    #[arg(long, value_name = "SECONDS", default_value = "21600", value_parser = seconds, help_heading = "Limits")]
    max_duration: Duration,

    /// How long a client may keep the server waiting
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, help_heading = "Limits")]
    idle_timeout: Duration,

    #[command(flatten)]
    foreign: ForeignFlags,
}

/// wyoming-faster-whisper's flags that have no option of their own here.
#[derive(clap::Args)]
struct ForeignFlags {
    #[arg(long, hide = true, value_parser = ["auto", "faster-whisper", "transformers", "sherpa", "onnx-asr"])]
    stt_library: Option<String>,
    #[arg(long, hide = true)]
    log_format: Option<String>,
    #[arg(long, hide = true)]
    hass_token: Option<String>,
    #[arg(long, hide = true, aliases = ["hass-refresh-seconds", "hass-prompt-max-tokens", "hass-prompt-timeout"])]
    hass_api: Option<String>,
    // These two ask for what is on already.
    #[arg(long, hide = true, value_parser = BoolishValueParser::new())]
    vad_filter: bool,
    #[arg(long, hide = true, num_args = 0..)]
    vad_clip: Option<Vec<String>>,
    #[arg(long, hide = true)]
    vad_clip_threshold: Option<f32>,
}

pub(crate) fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { addresses, idle_unload, models, decoding, .. } = arguments;
    terminal::log_times();
    if arguments.debug {
        terminal::log_everything();
    }
    if arguments.foreign.hass_token.is_some() {
        terminal::warn("--hass-token is ignored; put the names of your devices in --hotwords");
    }
    let for_text = [
        ("translation", &arguments.translation_model),
        ("generation", &arguments.generation_model),
        ("embedding", &arguments.embedding_model),
        ("reranking", &arguments.reranking_model),
    ];
    let mut options = decoding.options;
    if let Some(threshold) = arguments.foreign.vad_clip_threshold
        && !options.given().contains(&"vad_threshold")
    {
        options = options.vad_threshold(threshold);
    }
    let has_speech = models.model.is_some()
        || !models.other_models.is_empty()
        || !options.given().is_empty()
        || arguments.vad_endpointing.is_some()
        || addresses.uri.is_some()
        || for_text.iter().all(|(_, model)| model.is_none());
    let (wyoming, http) = addresses.choose(has_speech);
    anyhow::ensure!(addresses.zeroconf.is_none() || wyoming.is_some(), "--zeroconf needs --uri");
    for (kind, model) in for_text {
        anyhow::ensure!(model.is_none() || http.is_some(), "--{kind}-model needs --http");
    }
    let translation = arguments.translation_model.map(|name| Translation {
        model: models.named(&name, Translator::load_with),
        pairs: arguments.translation_pairs,
    });
    let library = arguments.foreign.stt_library.as_deref();
    anyhow::ensure!(
        library != Some("onnx-asr") || models.model.as_ref().is_some_and(|name| name != "auto"),
        terminal::UsageError("Latimer does not run GigaAM, which --stt-library onnx-asr chooses; use --model parakeet".into())
    );
    let served = Models {
        speech: if has_speech { models.speech(library, &options) } else { Vec::new() },
        reranking: arguments.reranking_model.map(|name| models.named(&name, Reranker::load_with)),
        translation,
        generation: arguments
            .generation_model
            .map(|name| models.named(&name, Generator::load_with)),
        embedding: arguments.embedding_model.map(|name| models.named(&name, Encoder::load_with)),
    };
    let usual_in_flight = DEFAULT_IN_FLIGHT.max(arguments.max_upload + arguments.max_upload / 4);
    let settings = Settings {
        wyoming,
        zeroconf: addresses.zeroconf,
        http,
        api_key: addresses.api_key,
        allowed_hosts: addresses.allow_host,
        allowed_origins: addresses.allow_origin,
        endpointing: arguments.vad_endpointing,
        ffmpeg: arguments.ffmpeg,
        logs_transcripts: arguments.log_transcripts,
        idle_unload,
        limits: Limits {
            connections: arguments.max_connections,
            queue: arguments.max_queue,
            upload_bytes: arguments.max_upload.saturating_mul(1 << 20),
            in_flight_bytes: arguments
                .max_in_flight
                .unwrap_or(usual_in_flight)
                .saturating_mul(1 << 20),
            duration: arguments.max_duration,
            idle: arguments.idle_timeout,
        },
    };
    latimer_server::run(served, settings, &|line| terminal::note(line))?;
    Ok(ExitCode::SUCCESS)
}

/// As for wyoming-faster-whisper, `--beam-size` can also be given as `WYO_WHISPER_BEAM_SIZE`.
fn from_environment(flag: Arg) -> Arg {
    let name = flag.get_all_aliases().and_then(|aliases| aliases.first().copied());
    let name = name.or(flag.get_long()).unwrap_or_default();
    let variable = format!("WYO_WHISPER_{}", name.to_uppercase().replace('-', "_"));
    // A compose file leaves a variable empty to mean that it is not set.
    let is_set = std::env::var_os(&variable).is_some_and(|value| !value.is_empty());
    if is_set { flag.env(variable) } else { flag }.hide_env(true)
}

fn count() -> RangedU64ValueParser<usize> {
    (1..=1 << 20).into()
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds <= LONGEST);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0, up to a year")
}
