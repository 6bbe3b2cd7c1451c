//! `cargo xtask live`: the accuracy and the delay of live text.

use std::env::consts::EXE_SUFFIX;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Result;

use crate::python::{Packages, Python};
use crate::{process, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A folder with English recordings and refs.tsv, whose lines are file<TAB>text
    folder: PathBuf,
    /// How often the recordings are played, in one session
    #[arg(long, default_value = "1")]
    rounds: NonZero<usize>,
    /// How much faster than they were spoken. 2 stands for a machine half as fast
    #[arg(long, default_value_t = 1.0)]
    pace: f64,
    /// For latimer transcribe, such as --model parakeet
    #[arg(last = true)]
    flags: Vec<String>,
}

pub(crate) fn run(Options { folder, rounds, pace, flags }: &Options) -> Result<()> {
    process::run(&mut workspace::cargo("build --quiet --release --package latimer-cli"))?;
    let program = workspace::target().join("release").join(format!("latimer{EXE_SUFFIX}"));
    let mut script = Python::with(Packages::Peer)?.script("bench_live.py");
    script.arg(folder).args([format!("--rounds={rounds}"), format!("--pace={pace}")]);
    process::run(script.arg("--").arg(program).arg("transcribe").args(flags))
}
