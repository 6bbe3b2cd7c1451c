//! `latimer convert`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use latimer::{ConvertOptions, Quantization};

use crate::model::download_bar;
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A Hugging Face or CTranslate2 directory, a hub id, or the name of a Whisper model
    #[arg(long)]
    model: PathBuf,

    /// The directory to write, which must be new or empty
    #[arg(long, value_name = "DIR")]
    output_dir: PathBuf,

    /// The type to store the weights in [default: the one that they have]
    #[arg(long, value_name = "TYPE", value_parser = PossibleValuesParser::new(Quantization::ALL.iter().map(|choice| choice.name()))
        .try_map(|name| name.parse::<Quantization>()))]
    quantization: Option<Quantization>,
}

pub(crate) fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let mut options = ConvertOptions::default().on_download(download_bar());
    if let Some(quantization) = arguments.quantization {
        options = options.quantization(quantization);
    }
    latimer::convert(&arguments.model, &arguments.output_dir, &options)?;
    terminal::note(format_args!("Wrote {}", arguments.output_dir.display()));
    Ok(ExitCode::SUCCESS)
}
