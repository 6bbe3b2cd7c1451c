//! Installs a release as its user would, and transcribes the sample.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::python::system_python;
use crate::{process, workspace};

const SENTENCE: &str = "The morning train leaves the station early, so please bring a warm coat.";

/// The `archive` holds a folder called `name`.
pub(super) fn run(archive: &Path, name: &str, wheel: &Path) -> Result<()> {
    let folder = workspace::kept("installed");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    fs::copy(workspace::root().join("samples/speech.flac"), folder.join("speech.flac"))?;
    process::run(super::tar().arg("-xf").arg(archive).arg("-C").arg(&folder))?;
    process::run(system_python().args(["-m", "venv"]).arg(folder.join("venv")))?;
    let programs = folder.join("venv").join(if cfg!(windows) { "Scripts" } else { "bin" });
    process::run(Command::new(programs.join("pip")).args(["install", "--quiet"]).arg(wheel))?;

    for place in [folder.join(name), programs] {
        let mut latimer =
            Command::new(place.join("latimer").with_extension(env::consts::EXE_EXTENSION));
        // With nothing else on the path, it can use neither Rust nor a compiler.
        latimer.env("PATH", &place).current_dir(&folder).args(["transcribe", "speech.flac"]);
        let text = String::from_utf8(process::filter(&mut latimer, &[])?)?;
        ensure!(text.trim() == SENTENCE, "the command in {} wrote {text:?}", place.display());
        eprintln!("{}: {}", place.display(), text.trim());
    }
    Ok(())
}
