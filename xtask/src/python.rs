//! Virtual environments with pinned packages, each installed when it is first needed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{process, workspace};

/// A list of packages in `xtask/python/requirements`.
#[derive(Clone, Copy)]
pub(crate) enum Packages {
    Clients,
    Converter,
    Dist,
    Exporters,
    Libraries,
    Lint,
    Nvrtc,
    Parakeet,
    Peer,
    Runtimes,
    Speakers,
    Voice,
    Wheel,
    Wyoming,
}

impl Packages {
    fn name(self) -> &'static str {
        match self {
            Self::Clients => "clients",
            Self::Converter => "converter",
            Self::Dist => "dist",
            Self::Exporters => "exporters",
            Self::Libraries => "libraries",
            Self::Lint => "lint",
            Self::Nvrtc => "nvrtc",
            Self::Parakeet => "parakeet",
            Self::Peer => "peer",
            Self::Runtimes => "runtimes",
            Self::Speakers => "speakers",
            Self::Voice => "voice",
            Self::Wheel => "wheel",
            Self::Wyoming => "wyoming",
        }
    }
}

/// An environment whose packages are up to date, by the folder of its programs.
pub(crate) struct Python(PathBuf);

impl Python {
    pub(crate) fn with(packages: Packages) -> Result<Self> {
        let folder = workspace::kept("venvs").join(packages.name());
        let python = Self(folder.join(if cfg!(windows) { "Scripts" } else { "bin" }));
        let requirements =
            scripts().join("requirements").join(packages.name()).with_extension("txt");
        let wanted = fs::read(&requirements)?;
        // Written last, so that an interrupted installation is done again.
        let installed = folder.join("installed.txt");
        if !fs::read(&installed).is_ok_and(|list| list == wanted) {
            let advice =
                "cannot install the packages, which need Python 3.11 or later (set PYTHON)";
            python.install(packages, &folder, &requirements).context(advice)?;
            fs::write(installed, wanted)?;
        }
        Ok(python)
    }

    fn install(&self, packages: Packages, folder: &Path, requirements: &Path) -> Result<()> {
        process::run(system_python().args(["-m", "venv", "--clear"]).arg(folder))?;
        let alone = matches!(packages, Packages::Libraries).then_some("--no-deps");
        process::run(
            self.program("pip")
                .args(["install", "--quiet", "--no-compile"])
                .args(alone)
                .arg("-r")
                .arg(requirements),
        )
    }

    /// The folder that holds `include` and `lib`.
    pub(crate) fn root(&self) -> PathBuf {
        self.0.parent().expect("it was joined to one").to_owned()
    }

    /// The folder of its programs.
    pub(crate) fn programs(&self) -> &Path {
        &self.0
    }

    /// A program that one of the packages installed.
    pub(crate) fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.0.join(name));
        command.env_remove("PYTHONPATH");
        command
    }

    /// A script in `xtask/python`.
    pub(crate) fn script(&self, name: &str) -> Command {
        let mut command = self.program("python");
        command.arg(scripts().join(name));
        command
    }
}

/// A script in `xtask/python` that needs no packages.
pub(crate) fn plain_script(name: &str) -> Command {
    let mut command = system_python();
    command.arg(scripts().join(name));
    command
}

fn scripts() -> PathBuf {
    workspace::root().join("xtask").join("python")
}

pub(crate) fn system_python() -> Command {
    let usual = if cfg!(windows) { "python" } else { "python3" };
    Command::new(env::var_os("PYTHON").unwrap_or_else(|| usual.into()))
}
