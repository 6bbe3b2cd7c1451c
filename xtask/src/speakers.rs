//! `cargo xtask speaker-model`, `speakers` and `alignment`: the checks on who said what, and when.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::python::{self, Packages, Python};
use crate::{process, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The folder of the public recordings, and then any flags for the script
    #[arg(required = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

/// The folder of a real CAM++ to test with, which is fetched the first time.
pub(crate) fn model() -> Result<PathBuf> {
    let folder = workspace::kept("models").join("campplus");
    process::run(python::plain_script("speaker_model.py").arg(&folder))?;
    Ok(folder)
}

pub(crate) fn score_speakers(options: &Options) -> Result<()> {
    process::run(script("eval_speakers.py")?.arg(model()?).args(&options.arguments))
}

pub(crate) fn score_alignment(options: &Options) -> Result<()> {
    process::run(script("eval_alignment.py")?.args(&options.arguments))
}

/// One whose first argument is the command.
fn script(name: &str) -> Result<Command> {
    process::run(&mut workspace::cargo("build --release --package latimer-cli"))?;
    let mut script = Python::with(Packages::Speakers)?.script(name);
    script.arg(workspace::target().join("release").join(format!("latimer{EXE_SUFFIX}")));
    Ok(script)
}
