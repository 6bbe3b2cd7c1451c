//! `latimer transcribe`.

mod inputs;
mod live;
mod outputs;
mod spelling;
mod transcripts;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use latimer::{FormatOptions, Glossary, Speakers, TranscribeOptions, Transcriber, Transcription};

use inputs::{Input, InputFlags, Selection};
use outputs::OutputFlags;
pub(crate) use spelling::{Switch, respell};
use transcripts::Planned;

use crate::interrupt::Interrupt;
use crate::model::LoadArguments;
use crate::options::OptionFlags;
use crate::terminal;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// A speech model: a Hugging Face or CTranslate2 directory, a hub id, or a name such as tiny, base.en, large-v3, turbo or parakeet
    #[arg(long, default_value = "base")]
    model: PathBuf,

    /// The CAM++ that tells speakers apart: a hub id, a directory or a checkpoint [default: funasr/campplus]
    #[arg(long, value_name = "MODEL", help_heading = "Speakers")]
    speaker_model: Option<PathBuf>,

    /// Print the time of each op at the end
    #[arg(long)]
    profile: bool,

    #[command(flatten)]
    load: LoadArguments,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    decoding: OptionFlags<false>,
}

impl Arguments {
    fn is_live(&self) -> bool {
        self.decoding.options.live || self.input.microphone.is_some()
    }
}

/// Transcribes every file that can be, and fails if any could not.
pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    run_with(arguments, |options| options)
}

/// The same, with the options that `change` makes of those of the flags.
pub(crate) fn run_with(
    arguments: &Arguments,
    change: impl FnOnce(TranscribeOptions) -> TranscribeOptions,
) -> Result<ExitCode> {
    let Arguments { model, speaker_model, profile, input, output, load, decoding } = arguments;
    if input.list_microphones {
        return live::list_microphones().map(|()| ExitCode::SUCCESS);
    }
    let mut status = ExitCode::SUCCESS;
    let mut fail = |failure: anyhow::Error| {
        terminal::error(&failure);
        status = ExitCode::FAILURE;
    };
    let glossary = output.layout.glossary()?;
    let mut options = decoding.options.clone();
    if arguments.is_live() {
        options = options.live(true);
    }
    if output.needs_speakers() && options.wanted_speakers().is_none() {
        options = options.speakers(Speakers::AUTO);
    }
    let mut load = load.options();
    if let Some(model) = speaker_model.as_ref().filter(|_| options.wanted_speakers().is_some()) {
        load = load.speaker_model(model);
    }
    let needs_words = output.needs_words(&options);
    let options = change(options.word_timestamps(needs_words));
    let languages = options.spoken_languages();
    let mut microphone = input.open_microphone()?;
    let mut plans = output.plan(input.list(&mut fail), input.selection(languages))?;
    if !latimer::is_local(model, &load) {
        // A download is worth making only for good flags, and a recording that can be read.
        latimer::check_transcribe_options(model, &options)?;
        let is_unreadable =
            |plan: &Planned| input.check(&plan.input, languages).map_err(&mut fail).is_err();
        plans = plans.into_iter().skip_while(is_unreadable).collect();
    }
    if plans.is_empty() {
        return Ok(status);
    }
    let model = Transcriber::load_with(model, &load)?;
    decoding.check(&model)?;
    let resolved = model.resolve(&options)?;
    if languages.is_empty() && !resolved.spoken_languages().is_empty() {
        // The model's own language may choose other tracks than were planned for.
        let inputs = plans.into_iter().map(|plan| plan.input).collect();
        plans = output.plan(inputs, input.selection(resolved.spoken_languages()))?;
    }
    // A file that is cut short keeps a name that says so. Standard output and live audio are finished.
    let is_finished = options.live || output.printed().is_some();
    let interrupt = if is_finished { Interrupt::catch()? } else { Interrupt::default() };
    terminal::note(format_args!("Using {} in {}", model.device_name(), model.compute_type()));
    let mut report = |outcome: Result<()>| match outcome {
        Err(failure) if terminal::is_broken_pipe(&failure) => Err(failure),
        outcome => Ok(outcome.unwrap_or_else(&mut fail)),
    };
    if options.live {
        for plan in plans.into_iter().take_while(|_| !interrupt.has_come()) {
            let audio =
                microphone.take().inspect(|_| terminal::note("Listening. Press Ctrl-C to stop."));
            let session =
                model.live_from(audio.unwrap_or_else(|| input.audio(&plan.input)), &options)?;
            let stopper = session.stopper();
            interrupt.then(move || stopper.stop());
            report(live::write(arguments, &glossary, plan, session))?;
        }
    } else {
        let recordings = Vec::from_iter(plans.iter().map(|plan| input.audio(&plan.input)));
        let cancelling = interrupt.clone();
        let options = options.cancel_when(move || cancelling.has_come());
        for (plan, transcription) in plans.into_iter().zip(model.start_all(recordings, &options)?) {
            let write =
                |transcription| write(arguments, &glossary, plan, transcription, &interrupt);
            let outcome = transcription.map_err(Into::into).and_then(write);
            if interrupt.has_come() {
                return Ok(interrupt.obey());
            }
            report(outcome)?;
        }
    }
    if *profile {
        terminal::table(model.profile()?);
    }
    Ok(status)
}

fn write(
    arguments: &Arguments,
    glossary: &Glossary,
    plan: Planned,
    mut segments: Transcription,
    interrupt: &Interrupt,
) -> Result<()> {
    let (language, duration) = (segments.language().to_owned(), segments.duration());
    let input = plan.input.to_string();
    let length = duration.map(|seconds| format!("{seconds:.1} s, ")).unwrap_or_default();
    terminal::note(format_args!("{input}: {length}language {language}"));

    let layout = layout(arguments, &plan.input);
    let mut transcripts = plan.open(&layout)?;
    let bar = progress(duration);
    let shown = bar.downgrade();
    segments.on_progress(move |seconds| {
        let Some(bar) = shown.upgrade() else { return };
        let speed = seconds / bar.elapsed().as_secs_f64().max(0.1);
        bar.set_message(format!("{}, {speed:.1} times real time", reached(seconds, duration)));
        bar.set_position(seconds as u64);
    });
    while let Some(segment) = segments.next() {
        if segment.is_err() && interrupt.has_come() {
            let warning = format!("{input}: interrupted, so the transcript is incomplete");
            terminal::warn(&warning);
            return transcripts.finish(&language, &[segments.warnings(), vec![warning]].concat());
        } else if segment.is_err() {
            transcripts.break_off()?;
        }
        let mut segment = segment.with_context(|| format!("cannot transcribe {input}"))?;
        glossary.apply(&mut segment);
        transcripts.write(&segment)?;
    }
    transcripts.finish(&language, &segments.warnings())
}

fn layout(arguments: &Arguments, input: &Input) -> FormatOptions {
    let stem = input.path.as_deref().unwrap_or(&input.name).file_stem().unwrap_or_default();
    let layout = arguments.output.options(arguments.is_live());
    layout
        .segment_languages(arguments.decoding.options.multilingual)
        .recording_name(stem.to_string_lossy())
}

fn progress(duration: Option<f64>) -> ProgressBar {
    let bar = match duration {
        Some(seconds) => terminal::bar(seconds.ceil() as u64, "{wide_bar} {msg}, {eta} left"),
        None => terminal::bar(0, "{spinner} {msg}"),
    };
    bar.set_message(reached(0.0, duration));
    bar
}

/// Such as `0:01:30 of 1:00:00`.
fn reached(seconds: f64, duration: Option<f64>) -> String {
    let clock = |seconds: f64| {
        let whole = seconds as u64;
        format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60)
    };
    Vec::from_iter([seconds].into_iter().chain(duration).map(clock)).join(" of ")
}
