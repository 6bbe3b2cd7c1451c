//! `latimer align`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use latimer::Subtitles;

use crate::{lines, transcribe};

/// Some three million words.
const MAX_TEXT_MIB: u64 = 16;

#[derive(clap::Args)]
#[group(id = "Alignment")]
#[command(mut_arg("output_format", |format| format.default_value("tsv")))]
pub(crate) struct Arguments {
    /// What is said, as plain text or subtitles, or - for standard input
    #[arg(long, value_name = "FILE")]
    text: PathBuf,

    #[command(flatten)]
    transcription: transcribe::Arguments,
}

pub(crate) fn run(Arguments { text, transcription }: &Arguments) -> Result<ExitCode> {
    let path = Some(text.as_path()).filter(|&path| path != Path::new("-"));
    let mut script = lines::whole(path, MAX_TEXT_MIB)?;
    if Subtitles::begin_with(&script) {
        let subtitles: Subtitles =
            script.parse().map_err(|error| anyhow!("{}, {error}", text.display()))?;
        script = Vec::from_iter(subtitles.sentences()).join("\n");
    }
    ensure!(script.contains(char::is_alphanumeric), "{} has no words to align", text.display());
    transcribe::run_with(transcription, |options| options.script(script).word_timestamps(true))
}
