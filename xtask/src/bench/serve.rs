//! `latimer serve`, against wyoming-faster-whisper and under load.

use std::env::consts::EXE_SUFFIX;

use anyhow::Result;

use super::{Options, speech};
use crate::model::Format;
use crate::python::{Packages, Python};
use crate::worker::ONLY_AVX2;
use crate::{process, workspace};

pub(super) fn run(options: &Options) -> Result<()> {
    let setup = options.decoding.speech(Format::Ct2, true)?;
    process::run(&mut workspace::cargo("build --quiet --release --package latimer-cli"))?;
    process::run(
        Python::with(Packages::Wyoming)?
            .script("serve_bench.py")
            .env("LATIMER", workspace::target().join(format!("release/latimer{EXE_SUFFIX}")))
            .envs(ONLY_AVX2.into_iter().filter(|_| setup.avx2))
            .args([format!("--threads={}", setup.threads), format!("--runs={}", options.runs)])
            .arg("--model")
            .arg(&setup.model)
            .arg("--recording")
            .arg(options.data_file(speech::LONG)?),
    )
}
