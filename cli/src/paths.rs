//! What a path on the command line means, where Windows differs from other systems.

use std::path::{self, Component, Path, PathBuf, Prefix};

use anyhow::{Result, anyhow, ensure};
use glob::{MatchOptions, Pattern};

/// Whether Windows takes `path` for a device or a named pipe, such as `NUL` or `\\.\pipe\audio`.
///
/// Only the name is read, since asking for a pipe's metadata uses up its one connection.
pub(crate) fn is_windows_device(path: &Path) -> bool {
    // This turns `NUL` into `\\.\NUL`. A name with a colon, as in `\\.\C:\talk.wav`, is a drive.
    let path = path::absolute(path).unwrap_or_default();
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    match prefix.kind() {
        Prefix::DeviceNS(name) => !name.as_encoded_bytes().ends_with(b":"),
        Prefix::Verbatim(name) | Prefix::UNC(_, name) => name.eq_ignore_ascii_case("pipe"),
        _ => false,
    }
}

/// [`Path::is_dir`], for a path that may name a pipe.
pub(crate) fn is_dir(path: &Path) -> bool {
    !is_windows_device(path) && path.is_dir()
}

/// Whether `path` is a regular file. Opening one has no side effect, unlike opening a named pipe.
pub(crate) fn is_regular(path: &Path) -> bool {
    !is_windows_device(path) && path.is_file()
}

/// Whether its name starts with a dot, or Windows hides it, as it does the recycle bin.
pub(crate) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        || has_hidden_attribute(path)
}

#[cfg(windows)]
fn has_hidden_attribute(path: &Path) -> bool {
    use std::os::windows::fs::MetadataExt;
    const FILE_ATTRIBUTE_HIDDEN: u32 = 2;
    path.symlink_metadata().is_ok_and(|file| file.file_attributes() & FILE_ATTRIBUTE_HIDDEN != 0)
}

#[cfg(not(windows))]
fn has_hidden_attribute(_: &Path) -> bool {
    false
}

/// The files that `path` stands for on Windows, whose shells leave `*` and `?` to the program.
///
/// No name there can hold those two, so they are wildcards inside quotes too. Brackets are common
/// in names, and stand for themselves.
pub(crate) fn expand_wildcards(path: &Path) -> Result<Vec<PathBuf>> {
    // The prefix may be `\\?\C:`.
    let prefix_len = match path.components().next() {
        Some(Component::Prefix(prefix)) => prefix.as_os_str().len(),
        _ => 0,
    };
    let (prefix, rest) = path.to_str().map_or(("", ""), |text| text.split_at(prefix_len));
    if !(cfg!(windows) && rest.contains(['*', '?'])) {
        return Ok(vec![path.to_owned()]);
    }
    let pattern = prefix.to_owned() + &rest.replace('[', &Pattern::escape("["));
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let matches = glob::glob_with(&pattern, options);
    let matches = matches.map_err(|error| anyhow!("{}: {}", path.display(), error.msg))?;
    let shown = Vec::from_iter(matches.flatten().filter(|found| !is_hidden(found)));
    ensure!(!shown.is_empty(), "no file matches {}", path.display());
    Ok(shown)
}
