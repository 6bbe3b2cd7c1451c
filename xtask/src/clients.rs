//! `cargo xtask clients`: drives `latimer serve` with its protocols' own clients, and a browser.

use std::env::consts::EXE_SUFFIX;

use anyhow::Result;

use crate::python::{Packages, Python};
use crate::workspace::{self, cargo};
use crate::{process, speakers};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// For pytest
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    // This builds the command as the tests do, so that neither builds it again.
    process::run(&mut cargo("test --quiet --workspace --no-run"))?;
    process::run(
        Python::with(Packages::Clients)?
            .program("pytest")
            .args(&options.arguments)
            .env("LATIMER", workspace::target().join(format!("debug/latimer{EXE_SUFFIX}")))
            .env("SPEAKER_MODEL", speakers::model()?)
            .current_dir(workspace::root()),
    )
}
