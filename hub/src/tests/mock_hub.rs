//! A hub with one repository. Like the real one, it redirects to another host for weights.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tempfile::TempDir;

use super::server::{Request, Server, response};
use crate::settings::Settings;
use crate::{ErrorKind, snapshot};

pub(super) const REPO: &str = "owner/model";
pub(super) const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const MINIMAL: [&str; 3] = ["config.json", WEIGHTS, "tokenizer.json"];

/// What the storage host does with its next request.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    StopsAfter(usize),
    SendsTooMuch,
    IgnoresRange,
}

pub(super) struct MockHub {
    pub(super) hub: Server,
    pub(super) storage: Server,
    pub(super) settings: Settings,
    fault: Arc<Mutex<Option<Fault>>>,
    _home: TempDir,
}

impl MockHub {
    /// Each file holds [`content`].
    pub(super) fn with_files(names: &[&str]) -> Self {
        Self::with_contents(names.iter().map(|&name| (name, content(name))))
    }

    pub(super) fn with_contents<'a>(files: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let files: Files = files.into_iter().map(|(name, text)| (name.to_owned(), text)).collect();
        let fault = Arc::new(Mutex::new(None));
        let storage = Server::start({
            let (files, fault) = (files.clone(), Arc::clone(&fault));
            move |request| answer_as_storage(request, &files, fault.lock().unwrap().take())
        });
        let storage_url = storage.url.clone();
        let hub = Server::start(move |request| answer_as_hub(request, &files, &storage_url));
        let home = TempDir::new().unwrap();
        Self { settings: settings(&hub, home.path()), hub, storage, fault, _home: home }
    }

    pub(super) fn fail_once(&self, fault: Fault) {
        *self.fault.lock().unwrap() = Some(fault);
    }

    pub(super) fn fetch(&self) -> Result<PathBuf, ErrorKind> {
        snapshot::fetch(&self.settings, REPO, false, &mut |_| {})
    }

    /// A path in the repository's part of the cache.
    pub(super) fn cached(&self, path: &str) -> PathBuf {
        self.settings.cache.join("models--owner--model").join(path)
    }
}

pub(super) fn settings(hub: &Server, home: &Path) -> Settings {
    let variable = |name: &str| (name == "HF_ENDPOINT").then(|| hub.url.clone().into());
    Settings::from_variables(variable, Some(home)).unwrap()
}

pub(super) fn content(name: &str) -> String {
    (0..50).map(|line| format!("line {line} of {name}\n")).collect()
}

pub(super) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub(super) fn list(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}

type Files = HashMap<String, String>;

fn answer_as_hub(request: &Request, files: &Files, storage: &str) -> Vec<u8> {
    if request.path == format!("/api/models/{REPO}/revision/main") {
        let siblings: Vec<_> = files.keys().map(|name| json!({ "rfilename": name })).collect();
        let listing = json!({ "sha": COMMIT, "siblings": siblings });
        return response(200, &[], listing.to_string().as_bytes());
    }
    let small = request.path.strip_prefix("/small/");
    let name = small.or(request.path.strip_prefix(&format!("/{REPO}/resolve/{COMMIT}/"))).unwrap();
    let (etag, size) = (format!("\"etag-{}\"", name.replace('/', "-")), files[name].len());
    if small.is_some() {
        let headers = [format!("etag: W/{etag}"), format!("content-length: {size}")];
        let body = if request.method == "GET" { &files[name] } else { "" };
        return response(200, &headers, body.as_bytes());
    }
    if name.ends_with(".safetensors") || name.ends_with(".bin") {
        let headers = [
            format!("location: {storage}/{name}"),
            format!("x-linked-etag: {etag}"),
            format!("x-linked-size: {size}"),
        ];
        return response(302, &headers, b"");
    }
    response(307, &[format!("location: /small/{name}")], b"")
}

fn answer_as_storage(request: &Request, files: &Files, fault: Option<Fault>) -> Vec<u8> {
    let body = files[&request.path[1..]].as_bytes();
    match (fault, request.headers.get("range")) {
        (Some(Fault::StopsAfter(len)), _) => response(200, &[], &body[..len]),
        (Some(Fault::SendsTooMuch), _) => response(200, &[], &[b"extra", body].concat()),
        (Some(Fault::IgnoresRange), _) | (None, None) => response(200, &[], body),
        (None, Some(range)) => {
            let start = range.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
            let range = format!("content-range: bytes {start}-{}/{}", body.len() - 1, body.len());
            response(206, &[range], &body[start..])
        }
    }
}
