//! `cargo xtask summaries`: a real summariser's text against that of Transformers' `generate`.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;

use anyhow::Result;

use crate::python::{Packages, Python};
use crate::{process, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// English news with a sentence on each line, such as newstest2014; at least 1,300 lines
    sentences: PathBuf,
    /// A Hugging Face directory or a hub id
    #[arg(long, default_value = "facebook/bart-large-cnn")]
    model: String,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    process::run(&mut workspace::cargo("build --release --package latimer-cli"))?;
    let program = workspace::target().join("release").join(format!("latimer{EXE_SUFFIX}"));
    let scratch = workspace::target().join("xtask").join("summaries");
    let mut script = Python::with(Packages::Converter)?.script("compare_summaries.py");
    process::run(script.arg(program).arg(&options.model).arg(&options.sentences).arg(scratch))
}
