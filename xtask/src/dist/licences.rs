//! The licences of the crates that a release is made of.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::{process, workspace};

pub(super) const FILE: &str = "LICENSE-THIRD-PARTY";
/// How the names of a crate's legal notices start.
const NOTICES: [&str; 6] = ["COPYING", "COPYRIGHT", "LICENCE", "LICENSE", "NOTICE", "UNLICENSE"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    /// The workspace's own have none.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// A list of the crates, and then each distinct notice under the names of those that have it.
pub(super) fn of_dependencies(target: &str) -> Result<String> {
    let ask = |words: &str| process::filter(workspace::cargo(words).arg(target), &[]);
    let features = "--locked --features latimer-python/extension";
    let tree = ask(&format!(
        "tree {features} --package latimer-python --edges normal,no-proc-macro --prefix none --target"
    ))?;
    let tree = String::from_utf8(tree)?;
    let linked =
        BTreeSet::from_iter(tree.lines().map(|line| Vec::from_iter(line.split(' ').take(2))));
    let metadata = ask(&format!("metadata {features} --format-version 1 --filter-platform"))?;
    let Metadata { packages } = serde_json::from_slice(&metadata)?;

    let mut text =
        "Latimer's binaries hold these crates, unchanged. Each link leads to the source.\n\n"
            .to_owned();
    let mut notices = BTreeMap::<String, Vec<&str>>::new();
    for Package { name, version, license, source, manifest_path } in &packages {
        if source.is_none() || !linked.contains(&vec![&**name, &format!("v{version}")]) {
            continue;
        }
        let licence = license.as_deref().unwrap_or("see below");
        writeln!(text, "{name} ({licence}): https://crates.io/crates/{name}/{version}")?;
        for file in super::entries(&manifest_path.with_file_name(""))? {
            let own = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
            if file.is_file() && NOTICES.iter().any(|start| own.starts_with(start)) {
                let notice = String::from_utf8_lossy(&fs::read(file)?).trim().to_owned();
                notices.entry(notice).or_default().push(name);
            }
        }
    }
    for (notice, names) in notices {
        writeln!(text, "\n===== {}\n\n{notice}", names.join(", "))?;
    }
    Ok(text)
}
