//! `cargo xtask ci`: formatting, lints, AMD kernel builds, features and documentation, quickest first.

use anyhow::Result;

use crate::python::{Packages, Python};
use crate::workspace::{self, cargo};
use crate::{kernels, process};

/// Each has to build alone, as does the crate with none.
const FEATURES: [&str; 5] = ["cpu", "cuda", "hip", "hub", "microphone"];
/// Other systems, and what is checked for each. The rest needs a C compiler for the target.
const TARGETS: [(&str, &str); 2] = [
    (
        "x86_64-pc-windows-msvc",
        "--package latimer-audio --package latimer-microphone --package latimer-backend-cpu \
         --package latimer-backend-hip --features latimer-backend-hip/cuda,latimer-backend-hip/hip",
    ),
    ("aarch64-apple-darwin", "--package latimer-microphone"),
];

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
    TARGETS.into_iter().try_for_each(check_target)?;
    process::run(
        cargo("doc --locked --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings"),
    )
}

fn check_target((target, packages): (&str, &str)) -> Result<()> {
    if !workspace::has_target(target)? {
        eprintln!("skipped: the check for {target}, which needs `rustup target add {target}`");
        return Ok(());
    }
    process::run(&mut cargo(&format!(
        "clippy --locked --target {target} {packages} -- -D warnings"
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
