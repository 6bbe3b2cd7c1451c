//! `cargo xtask dist`: what a release holds for this system, in `target/dist`.

mod glibc;
mod licences;
mod trial;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::kernels::{self, Architectures, Mode};
use crate::python::{Packages, Python};
use crate::{process, wheel, workspace};

const COMMANDS: [&str; 2] = ["latimer", "ct2-translator"];
/// Each shell, and the name under which it looks for completions.
const SHELLS: [(&str, &str); 5] = [
    ("bash", "latimer.bash"),
    ("elvish", "latimer.elv"),
    ("fish", "latimer.fish"),
    ("powershell", "_latimer.ps1"),
    ("zsh", "_latimer"),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A copy of target/kernels from another system, in place of compiling the kernels
    #[arg(long, value_name = "DIR")]
    kernels: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (python, out) = (Python::with(Packages::Dist)?, workspace::target().join("dist"));
    let target = String::from_utf8(process::filter(
        Command::new("rustc").args(["--print", "host-tuple"]),
        &[],
    )?)?;
    let target = target.trim();
    let kernels = env::join_paths(kernel_folders(options)?)?;
    let mut variables = vec![("LATIMER_CODE_OBJECTS".to_owned(), kernels)];
    variables.extend(portable(&python, target)?);

    // Both are built with the same features, so they share what is compiled.
    let mut cargo = workspace::cargo(
        "build --locked --release --bins --package latimer-cli --package latimer-python \
         --features latimer-python/extension --target",
    );
    process::run(cargo.arg(target).envs(variables.clone()))?;

    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    let name = format!("latimer-{}-{target}", env!("CARGO_PKG_VERSION"));
    let licences = licences::of_dependencies(target)?;
    let built = workspace::target().join(target).join("release");
    gather(&built, &licences, &out.join(&name))?;
    let archive = out.join(format!("{name}.{}", if cfg!(windows) { "zip" } else { "tar.gz" }));
    process::run(tar().arg("-caf").arg(&archive).arg("-C").arg(&out).arg(&name))?;
    fs::remove_dir_all(out.join(&name))?;

    // maturin takes licences from the project's root only.
    let listed = workspace::root().join(licences::FILE);
    fs::write(&listed, licences)?;
    let mut maturin = wheel::maturin(&python, &out);
    maturin.args(["--release", "--target", target]).envs(variables);
    if cfg!(target_os = "linux") {
        maturin.args(["--compatibility", glibc::WHEEL_TAG]);
    }
    let outcome = process::run(&mut maturin);
    fs::remove_file(listed)?;
    outcome?;

    let is_wheel = |path: &PathBuf| path.extension().is_some_and(|it| it == "whl");
    let wheel = entries(&out)?.into_iter().find(is_wheel).context("maturin made no wheel")?;
    trial::run(&archive, &name, &wheel)?;
    println!("\n{}\n{}", archive.display(), wheel.display());
    Ok(())
}

/// A folder of kernels for each GPU architecture.
fn kernel_folders(options: &Options) -> Result<Vec<PathBuf>> {
    if let Some(given) = &options.kernels {
        let folders = entries(&std::path::absolute(given)?)?;
        ensure!(!folders.is_empty(), "{} holds no kernels", given.display());
        return Ok(folders);
    }
    let all: Architectures = "all".parse().map_err(anyhow::Error::msg)?;
    kernels::compile(&all, None, Mode::Release)?;
    Ok(kernels::compile_ptx()?.into_iter().chain(all.0.iter().map(kernels::folder)).collect())
}

/// The variables with which binaries start on an old Linux, or on Windows without Visual C++'s runtime.
fn portable(python: &Python, target: &str) -> Result<Vec<(String, OsString)>> {
    if cfg!(target_os = "linux") {
        return glibc::toolchain(python, target);
    }
    let flags = ("RUSTFLAGS".to_owned(), "-C target-feature=+crt-static".into());
    Ok(Vec::from_iter(cfg!(windows).then_some(flags)))
}

/// Fills the archive's `folder`, with the commands that were `built`.
fn gather(built: &Path, licences: &str, folder: &Path) -> Result<()> {
    let (root, completions) = (workspace::root(), folder.join("completions"));
    fs::create_dir_all(&completions)?;
    fs::create_dir(folder.join("docs"))?;
    let commands = COMMANDS.map(|name| built.join(name).with_extension(env::consts::EXE_EXTENSION));
    let texts =
        ["CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT", "README.md"].map(|it| root.join(it));
    for (files, to) in [
        ([&commands[..], &texts].concat(), folder.to_owned()),
        (entries(&root.join("docs"))?, folder.join("docs")),
    ] {
        for file in files {
            fs::copy(&file, to.join(file.file_name().context("a file has no name")?))?;
        }
    }
    fs::write(folder.join(licences::FILE), licences)?;
    for (shell, file) in SHELLS {
        let script = process::filter(Command::new(&commands[0]).args(["completions", shell]), &[])?;
        fs::write(completions.join(file), script)?;
    }
    process::run(Command::new(&commands[0]).arg("man").arg(folder.join("man").join("man1")))
}

/// Windows's own `tar` writes and reads ZIP files, and Git's does not.
fn tar() -> Command {
    let of_windows =
        env::var_os("SystemRoot").map(|root| Path::new(&root).join("System32/tar.exe"));
    Command::new(of_windows.unwrap_or_else(|| "tar".into()))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
