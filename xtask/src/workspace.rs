//! Where the repository and its build products are, and the Cargo that builds it.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

pub(crate) fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask is inside the workspace")
}

pub(crate) fn target() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR")
        .and_then(|folder| path::absolute(folder).ok())
        .unwrap_or_else(|| root().join("target"))
}

/// A folder for what the chores install or convert, and keep from one run to the next.
pub(crate) fn kept(name: &str) -> PathBuf {
    target().join("xtask").join(name)
}

/// Cargo in the workspace's root, with the arguments in `words`.
pub(crate) fn cargo(words: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Some build scripts watch the variables that describe this package to `cargo run`, and passing
    // those on would rebuild them after every command that was typed directly.
    let own = ["CARGO_PKG_", "CARGO_MANIFEST_"];
    for (name, _) in env::vars_os() {
        if own.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.current_dir(root()).env("CARGO_TARGET_DIR", target()).args(words.split_whitespace());
    command
}

/// Whether Rust's standard library is installed for `target`.
pub(crate) fn has_target(target: &str) -> anyhow::Result<bool> {
    let query = ["--print", "target-libdir", "--target", target];
    let folder = String::from_utf8(Command::new("rustc").args(query).output()?.stdout)?;
    Ok(Path::new(folder.trim()).exists())
}
