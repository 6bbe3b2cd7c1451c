//! The public types for models with a single stack. Expected values are Transformers' and
//! sentence-transformers'.

#![cfg(all(feature = "cpu", feature = "hub"))]

mod embedding;
mod generation;
mod refusals;
mod speech;

use std::fs;
use std::path::{Path, PathBuf};

use latimer::{ComputeType, Device, LoadOptions};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new("tests/fixtures/stacks").join(name)
}

fn exact() -> LoadOptions {
    LoadOptions::default().device(Device::Cpu).compute_type(ComputeType::Float32).threads(2)
}

/// What lies at a JSON pointer in one of the files of results.
fn expected<T: DeserializeOwned>(file: &str, pointer: &str) -> T {
    let all: Value = serde_json::from_slice(&fs::read(fixture(file)).unwrap()).unwrap();
    T::deserialize(all.pointer(pointer).unwrap()).unwrap()
}

/// A copy of a fixture's files, in which the JSON `file` has `key` set to `value`.
fn edited(name: &str, file: &str, key: &str, value: Value) -> TempDir {
    let copy = TempDir::new().unwrap();
    for entry in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    let path = copy.path().join(file);
    let mut object: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    object[key] = value;
    fs::write(path, object.to_string()).unwrap();
    copy
}
