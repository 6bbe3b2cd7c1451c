//! `latimer transcribe`.

mod inputs;
mod live;
mod outputs;
mod recorded;
mod report;
mod spelling;
mod transcripts;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use latimer::{Audio, Glossary, LiveStopper, Origin, Speakers, TranscribeOptions, Transcriber};

use inputs::{Input, InputFlags, Selection};
use outputs::OutputFlags;
use report::Report;
pub(crate) use spelling::{Switch, respell};
use transcripts::{Planned, Transcripts};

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
    let microphone = input.open_microphone()?;
    let (mut report, mut unlisted) = (Report::new(), Vec::new());
    let inputs =
        input.list(&mut |place, failure| unlisted.push((place.display().to_string(), failure)));
    output.report.as_deref().map(|path| report.write_to(path, &inputs)).transpose()?;
    unlisted.iter().for_each(|(place, failure)| report.failed(place, failure));
    let writer = Writer { arguments, glossary, has_several: inputs.len() > 1 };
    let mut plans = output.plan(inputs, input.selection(languages), &mut report)?;
    if !latimer::is_local(model, &load) {
        // A download is worth making only for good flags, and a recording that can be read.
        latimer::check_transcribe_options(model, &options)?;
        let is_unreadable = |plan: &Planned| {
            let outcome = input.check(&plan.input, languages);
            outcome.inspect_err(|failure| report.failed(&plan.input.to_string(), failure)).is_err()
        };
        plans = plans.into_iter().skip_while(is_unreadable).collect();
    }
    if plans.is_empty() {
        return report.finish();
    }
    let model = Transcriber::load_with(model, &load)?;
    decoding.check(&model)?;
    let resolved = model.resolve(&options)?;
    if languages.is_empty() && !resolved.spoken_languages().is_empty() {
        // The model's own language may choose other tracks than were planned for.
        let inputs = plans.into_iter().map(|plan| plan.input).collect();
        plans = output.plan(inputs, input.selection(resolved.spoken_languages()), &mut report)?;
    }
    let interrupt = Interrupt::catch()?;
    let is_cut_short =
        writer.transcribe((&model, options), plans, microphone, (&mut report, &interrupt))?;
    let status = report.finish()?;
    if *profile {
        terminal::table(model.profile()?);
    }
    Ok(if is_cut_short { interrupt.obey() } else { status })
}

/// What all the transcripts of a run are written with.
struct Writer<'a> {
    arguments: &'a Arguments,
    glossary: Glossary,
    has_several: bool,
}

impl Writer<'_> {
    /// Returns whether an interrupt left any of `plans` unfinished.
    fn transcribe(
        &self,
        (model, options): (&Transcriber, TranscribeOptions),
        plans: Vec<Planned>,
        mut microphone: Option<Audio>,
        (report, interrupt): (&mut Report, &Interrupt),
    ) -> Result<bool> {
        let audio = |plan: &Planned| self.arguments.input.audio(&plan.input);
        let watched = interrupt.clone();
        let cancellable = options.clone().cancel_when(move || watched.has_come());
        let start_all = || model.start_all(Vec::from_iter(plans.iter().map(audio)), &cancellable);
        let mut recorded = (!options.live).then(start_all).transpose()?;
        terminal::note(format_args!("Using {} in {}", model.device_name(), model.compute_type()));
        report.expect(plans.iter().map(|plan| &plan.input));
        let mut is_cut_short = false;
        for plan in plans {
            let (source, lead) = (plan.input.to_string(), report.begin());
            let outcome = match &mut recorded {
                _ if interrupt.has_come() => Err(anyhow!("interrupted")),
                Some(all) => match all.next().context("the transcription ended early")? {
                    Ok(segments) => recorded::write(self, (plan, &lead), segments, interrupt),
                    Err(error) => Err(error.into()),
                },
                None => {
                    let microphone = microphone
                        .take()
                        .inspect(|_| terminal::note("Listening. Press Ctrl-C to stop."));
                    let audio = microphone.unwrap_or_else(|| audio(&plan));
                    // A file can be read again, so it is not finished as if it ended there.
                    let session = model.live_from(
                        audio,
                        if plan.input.is_file() { &cancellable } else { &options },
                    )?;
                    let stopper = Some(session.stopper()).filter(|_| !plan.input.is_file());
                    interrupt.then(move || stopper.iter().for_each(LiveStopper::stop));
                    live::write(self, plan, session)
                }
            };
            match outcome {
                Ok(written) => report.written(&source, written),
                Err(failure) if terminal::is_broken_pipe(&failure) => return Err(failure),
                Err(_) if interrupt.has_come() => {
                    is_cut_short = true;
                    report.unfinished(&source);
                }
                Err(failure) => report.failed(&source, &failure),
            }
        }
        Ok(is_cut_short)
    }

    fn open(&self, plan: Planned) -> Result<Transcripts> {
        let (Arguments { output, decoding, model, .. }, input) = (self.arguments, &plan.input);
        let stem = input.path.as_deref().unwrap_or(&input.name).file_stem().unwrap_or_default();
        let layout = output
            .options(self.arguments.is_live())
            .segment_languages(decoding.options.multilingual);
        let layout = layout.recording_name(stem.to_string_lossy());
        let origin = Origin::new(input.to_string(), 0.0, model.to_string_lossy());
        let mut transcripts = plan.open(&layout, origin)?;
        if self.has_several && output.printed().is_some() {
            transcripts.name_source()?;
        }
        Ok(transcripts)
    }
}
