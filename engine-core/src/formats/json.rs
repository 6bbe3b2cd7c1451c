//! JSON files: configurations, vocabularies and indexes.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::wrong_file;
use crate::{Error, Result};

/// Parses the file at `path`, which an editor may have given a byte-order mark.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).map_err(|error| Error::model(path, error))?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(text).map_err(|error| {
        wrong_file::identify(path, text, "JSON").unwrap_or_else(|| Error::model(path, error))
    })
}
