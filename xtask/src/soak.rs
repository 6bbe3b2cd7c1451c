//! `cargo xtask soak`: a server under a cap on memory, with greedy and ordinary requests mixed.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::python::{Packages, Python};
use crate::{process, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The latimer command to run [default: a release build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// How long requests keep coming
    #[arg(long, default_value_t = 600)]
    seconds: u32,
    /// The limit on the server's address space
    #[arg(long, value_name = "MB", default_value_t = 2000)]
    cap: u32,
    /// A cgroup in which to make one with that limit on memory too
    #[arg(long, value_name = "DIR")]
    cgroup: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the soak needs Linux");
    let binary = match &options.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => {
            process::run(&mut workspace::cargo("build --quiet --release --package latimer-cli"))?;
            workspace::target().join("release/latimer")
        }
    };
    let mut script = Python::with(Packages::Clients)?.script("serve_soak.py");
    script.env("LATIMER", binary);
    script.args([format!("--seconds={}", options.seconds), format!("--cap={}", options.cap)]);
    if let Some(parent) = &options.cgroup {
        script.arg("--cgroup").arg(parent);
    }
    process::run(&mut script)
}
