//! `cargo xtask fuzz`: runs one of the targets in `fuzz/` under libFuzzer, starting from the fixtures.

use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use crate::process;
use crate::workspace::{self, cargo};

/// The targets' bound on memory assumes inputs of this size at most.
const MAX_INPUT_BYTES: u64 = 1 << 16;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The parser to fuzz
    target: Target,

    /// How long to run
    #[arg(long, default_value_t = 600)]
    seconds: u32,

    /// Further arguments for libFuzzer, after `--`
    #[arg(last = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Containers,
    ModelBin,
    Pickle,
    Sentencepiece,
    Wyoming,
}

impl Target {
    fn is_seed(self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in = |folder| path.parent().is_some_and(|parent| parent.ends_with(folder));
        match self {
            Self::Containers => ["audio", "surround", "tracks"].into_iter().any(is_in),
            Self::ModelBin => name == "model.bin",
            Self::Pickle => name.starts_with("pytorch_model") && name.ends_with(".bin"),
            Self::Sentencepiece => name.ends_with(".model") || name.ends_with(".spm"),
            Self::Wyoming => name == "wyoming.txt",
        }
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let value = options.target.to_possible_value().expect("no target is hidden");
    let (name, fuzz) = (value.get_name(), workspace::root().join("fuzz"));
    let kept = workspace::kept("fuzz");
    let [corpus, scratch] = [name, "scratch"].map(|folder| kept.join(folder));
    [&corpus, &scratch].into_iter().try_for_each(fs::create_dir_all)?;
    for folder in [workspace::root().join("tests/fixtures"), fuzz.join("seeds")] {
        copy_seeds(options.target, &folder, &corpus)?;
    }
    // The versions that ship are the ones to fuzz.
    fs::copy(workspace::root().join("Cargo.lock"), fuzz.join("Cargo.lock"))?;
    process::run(
        // Cargo finds the flags for coverage in that folder.
        cargo(&format!("run --bin {name} --"))
            .current_dir(fuzz)
            .env("CARGO_TARGET_DIR", kept.join("build"))
            .env("LATIMER_FUZZ_SCRATCH", scratch)
            .arg(corpus)
            .arg(format!("-artifact_prefix={}-", kept.join(name).display()))
            .arg(format!("-max_total_time={}", options.seconds))
            .arg(format!("-max_len={MAX_INPUT_BYTES}"))
            .args(["-timeout=10", "-print_final_stats=1"])
            .args(&options.arguments),
    )
}

fn copy_seeds(target: Target, folder: &Path, corpus: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let (path, parent) = (entry?.path(), folder.file_name().unwrap_or_default().display());
        if path.is_dir() {
            copy_seeds(target, &path, corpus)?;
        } else if target.is_seed(&path) && path.metadata()?.len() <= MAX_INPUT_BYTES {
            let name = path.file_name().unwrap_or_default().display();
            fs::copy(&path, corpus.join(format!("{parent}-{name}")))?;
        }
    }
    Ok(())
}
