//! `latimer translate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};
use latimer::{Format, Pending, Subtitles, TranslateOptions, Translator};

use crate::lines::{self, Lines, Malformed};
use crate::linewise::{self, Files};
use crate::model::LoadArguments;
use crate::output::Output;
use crate::{pipeline, terminal};

/// The lines that are read ahead for each device: enough to keep batches full past one slow line.
const WINDOW: usize = 2048;
/// Some hundreds of films.
const MAX_SUBTITLES_MIB: u64 = 64;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A Hugging Face or CTranslate2 directory, or a hub id
    #[arg(long)]
    model: PathBuf,

    #[command(flatten)]
    files: Files,

    /// The language of the text, for a model that knows several
    #[arg(long, value_name = "CODE")]
    source_lang: Option<String>,

    /// The language to translate into, for a model that knows several
    #[arg(long, value_name = "CODE")]
    target_lang: Option<String>,

    /// Text to put before each sentence, such as "summarize: " for T5
    #[arg(long, value_name = "TEXT")]
    source_prefix: Option<String>,

    /// Hypotheses to keep; 1 is greedy search [default: the model's own, or 4]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    beam_size: Option<usize>,

    /// The encoding of a subtitle file that has no byte-order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,

    /// Translate each line whole, instead of sentence by sentence
    #[arg(long)]
    no_split: bool,

    /// Sentences to decode at a time [default: as many as suit the device]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    batch_size: Option<usize>,

    /// Print the time of each op at the end
    #[arg(long)]
    profile: bool,

    #[command(flatten)]
    load: LoadArguments,
}

fn encoding(name: &str) -> anyhow::Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes()).context("there is no such encoding")
}

impl Arguments {
    fn options(&self) -> TranslateOptions {
        // One group, so that lines are translated in order.
        let mut options = TranslateOptions::default().grouped();
        if let Some(prefix) = &self.source_prefix {
            options = options.source_prefix(prefix);
        }
        if let Some(size) = self.beam_size {
            options = options.beam_size(size);
        }
        if self.no_split {
            options = options.split_sentences(false);
        }
        if let Some(language) = &self.source_lang {
            options = options.source_language(language);
        }
        if let Some(language) = &self.target_lang {
            options = options.target_language(language);
        }
        if let Some(size) = self.batch_size {
            options = options.batch_size(size);
        }
        options
    }
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { files, encoding, .. } = arguments;
    let (options, mut lines) = (arguments.options(), files.lines()?);
    ensure!(
        !files.src_is(&["ass", "ssa"]),
        "only SRT and WebVTT subtitles are translated; save {} as one of those",
        lines.name()
    );
    latimer::check_translate_options(&options)?;
    let translator = Translator::load_with(&arguments.model, &arguments.load.options())?;
    translator.check(&options)?;
    let mut out = files.output_in_place(translator.device_name(), translator.compute_type())?;

    let name = lines.name().to_owned();
    if files.src_is(&["srt", "vtt"]) || Subtitles::begin_with(&lines.beginning()?) {
        let subtitles = read_subtitles(lines, encoding.unwrap_or(UTF_8))?;
        let (own, other) =
            if subtitles.format() == Format::Srt { ("srt", "vtt") } else { ("vtt", "srt") };
        ensure!(
            !files.out_is(&[other]),
            "{name} stays in its format; give --out the extension {own}"
        );
        translate_subtitles(&translator, options, (&subtitles, &name), &mut out)?;
    } else {
        ensure!(
            encoding.is_none_or(|it| it == UTF_8),
            "--encoding is for subtitle files; save plain text as UTF-8"
        );
        translate_lines(&translator, options, lines, WINDOW * arguments.load.devices(), &mut out)?;
    }
    out.finish()?;
    if arguments.profile {
        terminal::table(translator.profile()?);
    }
    Ok(ExitCode::SUCCESS)
}

fn translate_lines(
    translator: &Translator,
    options: TranslateOptions,
    lines: Lines,
    window: usize,
    out: &mut Output,
) -> anyhow::Result<()> {
    let model = translator.clone();
    // A CR that is still inside a line is a stray one, and the library would break the line there.
    let submit = move |text: &str, _| model.submit(&text.replace('\r', " "), &options);
    linewise::answer(lines, window, submit, |pending, place| {
        let translation = pending.wait().with_context(|| place.to_owned())?;
        for warning in &translation.warnings {
            out.warn(format_args!("{place}: {warning}"));
        }
        out.write(&(translation.text + "\n"))
    })
}

fn read_subtitles(lines: Lines, encoding: &'static Encoding) -> anyhow::Result<Subtitles> {
    let name = lines.name().to_owned();
    let hint = |error| anyhow!("{error}, or give its --encoding, such as windows-1252");
    let text = lines::read_rest(lines, MAX_SUBTITLES_MIB, encoding);
    let text = text.map_err(|error| if error.is::<Malformed>() { hint(error) } else { error })?;
    text.parse().map_err(|error| anyhow!("{name}, {error}"))
}

fn translate_subtitles(
    translator: &Translator,
    options: TranslateOptions,
    (subtitles, name): (&Subtitles, &str),
    out: &mut Output,
) -> anyhow::Result<()> {
    let sentences = Vec::from_iter(subtitles.sentences().map(str::to_owned));
    let bar = terminal::bar(sentences.len() as u64, "{wide_bar} {percent}%, {eta} left");
    let (model, mut translations) = (translator.clone(), Vec::new());
    let requests = sentences.into_iter().map(move |text| Ok((model.submit(&text, &options), text)));
    pipeline::run(requests, Some(WINDOW), |(pending, source)| {
        let place = format!("{name}, \"{source:.40}\"");
        let translation = pending.and_then(Pending::wait).with_context(|| place.clone())?;
        for warning in &translation.warnings {
            out.warn(format_args!("{place}: {warning}"));
        }
        translations.push(translation.text);
        bar.inc(1);
        Ok(())
    })?;
    out.write(&subtitles.with_sentences(&translations)?)
}
