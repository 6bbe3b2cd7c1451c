//! `cargo xtask wheel` and `cargo xtask drop-in`: build the Python package, install it, and use it.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::model::{self, Format};
use crate::python::{Packages, Python};
use crate::{process, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// For pytest
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

#[derive(clap::Args)]
pub(crate) struct Comparison {
    /// The folder that holds the workloads' recordings
    #[arg(long, value_name = "DIR", default_value = "../shared/data")]
    data: PathBuf,
    /// Timed runs of each engine
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// The precision of the timed runs
    #[arg(long, default_value = "int8")]
    compute_type: String,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    // Built like this, only PyO3 and the module itself are new after the workspace's tests.
    let python = install(&["--profile", "dev"])?;
    let tests = workspace::root().join("python").join("tests");
    let mut pytest = python.program("pytest");
    pytest.args(&options.arguments).env("CARGO_TARGET_DIR", workspace::target());
    process::run(pytest.current_dir(tests))
}

pub(crate) fn compare(options: &Comparison) -> Result<()> {
    let model = model::whisper("base", Format::Ct2)?;
    let mut script = install(&["--release"])?.script("compare_drop_in.py");
    let Comparison { data, runs, compute_type } = options;
    let flags = [format!("--runs={runs}"), format!("--compute-type={compute_type}")];
    process::run(script.arg(model).arg(data).args(flags))
}

/// An environment that has the wheel, built with these of maturin's `flags`.
fn install(flags: &[&str]) -> Result<Python> {
    let (python, folder) = (Python::with(Packages::Wheel)?, workspace::kept("wheel"));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    process::run(maturin(&python, &folder).args(["--compression-level", "1"]).args(flags))?;
    let wheel = fs::read_dir(&folder)?.next().context("maturin made no wheel")??.path();
    let again = ["install", "--quiet", "--no-deps", "--force-reinstall"];
    process::run(python.program("pip").args(again).arg(wheel))?;
    Ok(python)
}

/// `maturin build` into `folder`, in the environment that Cargo gets.
pub(crate) fn maturin(python: &Python, folder: &Path) -> Command {
    let mut maturin = python.program("maturin");
    for (name, value) in workspace::cargo("").get_envs() {
        match value {
            Some(value) => maturin.env(name, value),
            None => maturin.env_remove(name),
        };
    }
    maturin.current_dir(workspace::root()).args(["build", "--out"]).arg(folder);
    maturin
}
