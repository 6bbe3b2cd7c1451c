//! `latimer serve`, against wyoming-faster-whisper and under load.

use std::env::consts::EXE_SUFFIX;
use std::process::Command;

use anyhow::Result;

use super::{Options, speech, text};
use crate::model::Format;
use crate::python::{Packages, Python};
use crate::worker::ONLY_AVX2;
use crate::{process, workspace};

pub(super) fn run(options: &Options) -> Result<()> {
    let setup = options.decoding.speech(Format::Ct2, true)?;
    let mut script = script(options, Packages::Wyoming, "serve_bench.py")?;
    script.envs(ONLY_AVX2.into_iter().filter(|_| setup.avx2));
    process::run(
        script.arg(format!("--threads={}", setup.threads)).arg("--model").arg(&setup.model),
    )
}

pub(super) fn fairness(options: &Options) -> Result<()> {
    let mut script = script(options, Packages::Clients, "serve_fairness.py")?;
    process::run(script.arg("--lines").arg(options.data_file(text::SOURCES)?))
}

fn script(options: &Options, packages: Packages, name: &str) -> Result<Command> {
    process::run(&mut workspace::cargo("build --quiet --release --package latimer-cli"))?;
    let mut script = Python::with(packages)?.script(name);
    script.env("LATIMER", workspace::target().join(format!("release/latimer{EXE_SUFFIX}")));
    script.arg(format!("--runs={}", options.runs));
    script.arg("--recording").arg(options.data_file(speech::LONG)?);
    Ok(script)
}
