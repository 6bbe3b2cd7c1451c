//! `latimer embed`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use latimer::{EmbedOptions, Encoder};

use crate::linewise::{self, Files};
use crate::model::LoadArguments;
use crate::terminal;

/// The lines that are read ahead for each device: enough to keep batches full.
const WINDOW: usize = 512;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    /// A Hugging Face or CTranslate2 directory, or a hub id
    #[arg(long)]
    model: PathBuf,

    #[command(flatten)]
    files: Files,

    /// Text to put before each line, such as "query: " for E5 [default: the model's default prompt]
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,

    /// Keep only the first N numbers of each vector
    #[arg(long, value_name = "N")]
    dimensions: Option<usize>,

    /// Scale vectors to unit length, even if the model does not say so
    #[arg(long, alias = "normalize")]
    normalise: bool,

    /// Print the time of each op at the end
    #[arg(long)]
    profile: bool,

    #[command(flatten)]
    load: LoadArguments,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let mut options = EmbedOptions::default().normalise(arguments.normalise);
    if let Some(prefix) = &arguments.prefix {
        options = options.prefix(prefix);
    }
    if let Some(count) = arguments.dimensions {
        options = options.dimensions(count);
    }
    ensure!(
        arguments.dimensions != Some(0),
        terminal::UsageError("--dimensions must be above 0".into())
    );
    let lines = arguments.files.lines()?;
    let encoder = Encoder::load_with(&arguments.model, &arguments.load.options())?;
    encoder.check(&options)?;
    let mut out = arguments.files.output(encoder.device_name(), encoder.compute_type())?;

    let model = encoder.clone();
    let submit = move |text: &str, _| model.submit(text, &options);
    linewise::answer(lines, WINDOW * arguments.load.devices(), submit, |pending, place| {
        let embedding = pending.wait().with_context(|| place.to_owned())?;
        for warning in &embedding.warnings {
            terminal::warn(format_args!("{place}: {warning}"));
        }
        let vector = embedding.vector.to_vec();
        ensure!(
            vector.iter().all(|x| x.is_finite()),
            "{place}: the model's output is not a number"
        );
        out.write(&(serde_json::to_string(&vector)? + "\n"))
    })?;
    out.finish()?;
    if arguments.profile {
        terminal::table(encoder.profile()?);
    }
    Ok(ExitCode::SUCCESS)
}
