//! `cargo xtask libraries`: installs MKL and oneDNN, and runs the conformance suite on each.

use std::process::Command;

use anyhow::Result;

use crate::process;
use crate::python::{Packages, Python};
use crate::workspace::cargo;

pub(crate) fn run() -> Result<()> {
    if cfg!(not(all(target_os = "linux", target_arch = "x86_64"))) {
        eprintln!("skipped: MKL and oneDNN, which are installed only on Linux for x86-64");
        return Ok(());
    }
    let crate_ = "--locked --package latimer-backend-cpu --features mkl,onednn";
    process::run(provide(&mut cargo(&format!("clippy {crate_} -- -D warnings")))?)?;
    process::run(provide(&mut cargo(&format!(
        "test {crate_} --test conformance -- --skip builtin"
    )))?)
}

/// Lets `command` build with both libraries, and run with them. One that is named already is kept.
pub(crate) fn provide(command: &mut Command) -> Result<&mut Command> {
    let installed = Python::with(Packages::Libraries)?.root();
    let root = |name| std::env::var_os(name).map_or(installed.clone(), Into::into);
    let (mkl, onednn) = (root("MKLROOT"), root("DNNLROOT"));
    Ok(command
        .env("MKLROOT", mkl)
        .env("LD_LIBRARY_PATH", onednn.join("lib"))
        .env("DNNLROOT", onednn))
}
