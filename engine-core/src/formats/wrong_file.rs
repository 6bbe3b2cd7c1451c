//! Recognises what a failed download leaves where a model's file should be.

use std::path::Path;

use crate::Error;

/// An error for a file that is not the `expected` kind, if `bytes` show what it is instead.
pub(super) fn identify(path: &Path, bytes: &[u8], expected: &str) -> Option<Error> {
    let text = bytes[..bytes.len().min(256)].trim_ascii_start().to_ascii_lowercase();
    let (what, remedy) = if bytes.is_empty() {
        ("empty", "download it again")
    } else if text.starts_with(b"version https://git-lfs") {
        ("a Git LFS pointer", "run `git lfs pull` in its folder")
    } else if text.starts_with(b"<!doctype html") || text.starts_with(b"<html") {
        ("an HTML page", "download the file itself, not the page about it")
    } else if bytes.starts_with(b"PK\x03\x04") {
        ("a ZIP archive", "unpack it, or name it pytorch_model.bin if it is a PyTorch checkpoint")
    } else {
        return None;
    };
    Some(Error::model(
        path,
        format!("this is not a model file: it is {what}, and {expected} was expected; {remedy}"),
    ))
}
