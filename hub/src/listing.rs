//! The files of one commit, which tell a partial snapshot from a whole one without a request.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;

/// It is stored as JSON, in a subset of the format of `huggingface_hub`'s `trees/COMMIT.json`.
#[derive(Deserialize, Serialize)]
pub(crate) struct Listing {
    format_version: u32,
    files: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize, Serialize)]
struct Entry {
    /// Unknown for a file that the hub has not been asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

impl Listing {
    pub(crate) fn new(names: impl Iterator<Item = String>) -> Self {
        let files = names.map(|name| (name, Entry::default())).collect();
        Self { format_version: FORMAT_VERSION, files }
    }

    /// `None` if the file is absent, damaged or of another version. The hub can then be asked again.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let listing: Self = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        (listing.format_version == FORMAT_VERSION).then_some(listing)
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("its keys are strings")
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.files.contains_key(file)
    }

    pub(crate) fn size(&self, file: &str) -> Option<u64> {
        self.files.get(file)?.size
    }

    pub(crate) fn set_size(&mut self, file: &str, size: u64) {
        self.files.entry(file.to_owned()).or_default().size = Some(size);
    }

    /// Takes the sizes from an `earlier` listing of the same commit.
    pub(crate) fn keep_sizes_of(&mut self, earlier: &Self) {
        for (name, entry) in &mut self.files {
            entry.size = earlier.size(name);
        }
    }
}
