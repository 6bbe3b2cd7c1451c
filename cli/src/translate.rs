//! `latimer translate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use latimer::{TranslateOptions, Translator};

use crate::linewise::{self, Files};
use crate::model::LoadArguments;
use crate::terminal;

/// The lines that are read ahead for each device: enough to keep batches full past one slow line.
const WINDOW: usize = 2048;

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
    let (options, lines) = (arguments.options(), arguments.files.lines()?);
    latimer::check_translate_options(&options)?;
    let translator = Translator::load_with(&arguments.model, &arguments.load.options())?;
    translator.check(&options)?;
    let mut out =
        arguments.files.output_in_place(translator.device_name(), translator.compute_type())?;

    let model = translator.clone();
    // A CR that is still inside a line is a stray one, and the library would break the line there.
    let submit = move |text: &str, _| model.submit(&text.replace('\r', " "), &options);
    linewise::answer(lines, WINDOW * arguments.load.devices(), submit, |pending, place| {
        let translation = pending.wait().with_context(|| place.to_owned())?;
        for warning in &translation.warnings {
            out.warn(format_args!("{place}: {warning}"));
        }
        out.write(&(translation.text + "\n"))
    })?;
    out.finish()?;
    if arguments.profile {
        terminal::table(translator.profile()?);
    }
    Ok(ExitCode::SUCCESS)
}
