//! `cargo xtask parakeet`: the checks that need Parakeet's real weights.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::python::{Packages, Python};
use crate::{process, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(subcommand)]
    check: Check,
    /// The hub id of the model that is compared
    #[arg(long, global = true, default_value = "nvidia/parakeet-tdt-0.6b-v3")]
    model: String,
}

#[derive(clap::Subcommand)]
enum Check {
    /// Run the tests of the ways in which the model is known to lose speech
    Failures,
    /// Compare the text of each FLAC file in a folder with Transformers', in float32
    Texts { folder: PathBuf },
    /// Time the encoder beside ONNX Runtime's, in int8
    Speed {
        /// The length of the clip
        #[arg(long, default_value_t = 10)]
        seconds: u32,
        /// Threads for each engine
        #[arg(long, default_value_t = 2)]
        threads: u32,
    },
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let arguments: Vec<OsString> = match &options.check {
        Check::Failures => {
            let test = "test --workspace --test transcription parakeet -- --ignored";
            return process::run(&mut workspace::cargo(test));
        }
        Check::Texts { folder } => vec!["--texts".into(), folder.into()],
        Check::Speed { seconds, threads } => {
            let sizes = [format!("--seconds={seconds}"), format!("--threads={threads}")];
            let kept = ["--speed".into(), workspace::kept("models").into()];
            sizes.map(Into::into).into_iter().chain(kept).collect()
        }
    };
    process::run(&mut workspace::cargo("build --release --package latimer-cli"))?;
    let program = workspace::target().join("release").join(format!("latimer{EXE_SUFFIX}"));
    let mut script = Python::with(Packages::Parakeet)?.script("compare_parakeet.py");
    process::run(script.arg(program).arg(&options.model).args(arguments))
}
