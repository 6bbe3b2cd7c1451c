//! `cargo xtask agreement`: a real Whisper's text and word times, beside faster-whisper's.

use std::path::PathBuf;

use anyhow::Result;

use crate::model::{self, Format};
use crate::python::{Packages, Python};
use crate::{process, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A folder of English utterances, with a refs.tsv
    recordings: PathBuf,
    /// A hub id, or the size of one of OpenAI's models
    #[arg(long, default_value = "tiny.en")]
    model: String,
    /// The command to use [default: a release build]
    #[arg(long, value_name = "PATH")]
    latimer: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    if options.latimer.is_none() {
        process::run(&mut workspace::cargo("build --locked --release --package latimer-cli"))?;
    }
    let built = workspace::target().join("release/latimer");
    let mut script = Python::with(Packages::Peer)?.script("compare_whisper.py");
    script.arg(options.latimer.as_ref().unwrap_or(&built));
    for format in [Format::Hf, Format::Ct2] {
        script.arg(model::whisper(&options.model, format)?);
    }
    process::run(script.arg(&options.recordings))
}
