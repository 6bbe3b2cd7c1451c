//! The public types for models with a single stack. Expected values are Transformers' and
//! sentence-transformers'.

#![cfg(all(feature = "cpu", feature = "hub"))]

mod embedding;
mod generation;
mod quantisation;
mod recurrent;
mod refusals;
mod reranking;
mod settings;
mod speech;

use std::fs;
use std::path::{Path, PathBuf};

use latimer::{ComputeType, Device, LoadOptions};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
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
    with_keys(name, file, &Map::from_iter([(key.to_owned(), value)]))
}

/// The same for several keys, in a file that need not exist.
fn with_keys(name: &str, file: &str, keys: &Map<String, Value>) -> TempDir {
    let copy = TempDir::new().unwrap();
    copy_folder(&fixture(name), copy.path());
    let path = copy.path().join(file);
    let mut object: Map<String, Value> =
        fs::read(&path).map(|bytes| serde_json::from_slice(&bytes).unwrap()).unwrap_or_default();
    object.extend(keys.clone());
    fs::write(path, Value::from(object).to_string()).unwrap();
    copy
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match (entry.path(), to.join(entry.file_name())) {
            (from, to) if from.is_dir() => copy_folder(&from, &to),
            (from, to) => drop(fs::copy(from, to).unwrap()),
        }
    }
}
