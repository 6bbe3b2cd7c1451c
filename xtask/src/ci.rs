//! `cargo xtask ci`: formatting, lints, AMD kernel builds, features and documentation, quickest first.

use anyhow::Result;

use crate::python::{Packages, Python};
use crate::workspace::{self, cargo};
use crate::{kernels, process};

/// Each has to build alone, as does the crate with none.
const FEATURES: [&str; 5] = ["cpu", "cuda", "hip", "hub", "microphone"];
const WINDOWS: &str = "x86_64-pc-windows-msvc";

pub(crate) fn run() -> Result<()> {
    process::run(&mut cargo("fmt --all --check"))?;
    check_python()?;
    kernels::run(&kernels::Options::default())?;
    process::run(&mut cargo(
        "clippy --locked --workspace --all-targets \
         --features latimer-xtask/worker,latimer-python/extension -- -D warnings",
    ))?;
    let bare = || cargo("check --locked --package latimer --no-default-features");
    process::run(&mut bare())?;
    for feature in FEATURES {
        process::run(bare().args(["--features", feature]))?;
    }
    check_windows()?;
    process::run(
        cargo("doc --locked --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings"),
    )
}

/// Only the backends and the microphone, since the rest needs a C compiler for the target.
fn check_windows() -> Result<()> {
    if !workspace::has_target(WINDOWS)? {
        eprintln!("skipped: the check for Windows, which needs `rustup target add {WINDOWS}`");
        return Ok(());
    }
    process::run(&mut cargo(&format!(
        "clippy --locked --target {WINDOWS} --package latimer-backend-cpu --package latimer-microphone \
         --package latimer-backend-hip --features latimer-backend-hip/cuda,latimer-backend-hip/hip -- -D warnings"
    )))
}

fn check_python() -> Result<()> {
    let python = Python::with(Packages::Lint)?;
    let checks: [(&str, &[&str]); 3] =
        [("ruff", &["format", "--check"]), ("ruff", &["check"]), ("mypy", &[])];
    for (tool, arguments) in checks {
        process::run(python.program(tool).args(arguments).current_dir(workspace::root()))?;
    }
    Ok(())
}
