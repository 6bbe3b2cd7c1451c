//! A hub with one repository. Like the real one, it redirects to another host for weights.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, mem};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use serde_json::json;
use tempfile::TempDir;

use super::server::{Request, STALL, Server, response};
use crate::settings::Settings;
use crate::{ErrorKind, Requirements, Snapshot, snapshot};

pub(super) const REPO: &str = "owner/model";
pub(super) const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
/// The commit of the tag `v1` and of `refs/pr/1`. It has the same files.
pub(super) const OLDER: &str = "76543210fedcba9876543210fedcba9876543210";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const MINIMAL: [&str; 3] = ["config.json", WEIGHTS, "tokenizer.json"];

/// What a host does with one request.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    None,
    /// Answers with this status and header.
    Refuses(u16, &'static str),
    HangsUp,
    /// Sends so many bytes of the body.
    StopsAfter(usize),
    /// The same, and then keeps the connection open.
    StallsAfter(usize),
    SendsTooMuch,
    FlipsABit,
    IgnoresRange,
}

/// The faults of a host's next requests.
#[derive(Clone, Default)]
pub(super) struct Faults(Arc<Mutex<VecDeque<Fault>>>);

pub(super) struct MockHub {
    pub(super) hub: Server,
    pub(super) storage: Server,
    pub(super) hub_faults: Faults,
    pub(super) storage_faults: Faults,
    pub(super) settings: Settings,
    pauses: Arc<Mutex<Vec<f64>>>,
    _home: TempDir,
}

impl Faults {
    pub(super) fn set(&self, faults: &[Fault]) {
        *self.0.lock().unwrap() = faults.iter().copied().collect();
    }

    fn answer(&self, otherwise: impl FnOnce(Fault) -> Vec<u8>) -> Vec<u8> {
        match self.0.lock().unwrap().pop_front().unwrap_or(Fault::None) {
            Fault::Refuses(status, header) => response(status, &[header.to_owned()], b""),
            Fault::HangsUp => Vec::new(),
            fault => otherwise(fault),
        }
    }
}

impl MockHub {
    /// Each file holds [`content`].
    pub(super) fn with_files(names: &[&str]) -> Self {
        Self::with_contents(names.iter().map(|&name| (name, content(name))))
    }

    pub(super) fn with_contents<'a>(files: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let files: Files = files.into_iter().map(|(name, text)| (name.to_owned(), text)).collect();
        let (hub_faults, storage_faults) = <(Faults, Faults)>::default();
        let storage = Server::start({
            let (files, faults) = (files.clone(), storage_faults.clone());
            move |request| {
                faults.answer(|fault| send(request, &files[&request.path[1..]], vec![], fault))
            }
        });
        let hub = Server::start({
            let (storage, faults) = (storage.url.clone(), hub_faults.clone());
            move |request| faults.answer(|fault| answer_as_hub(request, &files, &storage, fault))
        });
        let (home, pauses) = (TempDir::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&pauses);
        let sleep = Box::new(move |pause: Duration| log.lock().unwrap().push(pause.as_secs_f64()));
        let settings = Settings { sleep, ..settings(&hub, home.path()) };
        Self { settings, hub, storage, hub_faults, storage_faults, pauses, _home: home }
    }

    pub(super) fn fetch(&self) -> Result<PathBuf, ErrorKind> {
        self.fetch_named(REPO)
    }

    pub(super) fn fetch_named(&self, model: &str) -> Result<PathBuf, ErrorKind> {
        let snapshot =
            snapshot::fetch(&self.settings, model, Requirements::default(), &mut |_| {})?;
        Ok(snapshot.directory)
    }

    pub(super) fn fetch_requiring(&self, files: &[&str]) -> Result<Snapshot, ErrorKind> {
        snapshot::fetch(&self.settings, REPO, Requirements { files, suspect: None }, &mut |_| {})
    }

    /// Caches `names` at `commit` as Transformers does, which records no list of files.
    pub(super) fn fill(&self, commit: &str, names: &[&str]) -> PathBuf {
        write(self.cached("refs/main"), commit);
        let snapshot = self.cached("snapshots").join(commit);
        names.iter().for_each(|name| write(snapshot.join(name), content(name)));
        snapshot
    }

    /// A path in the repository's part of the cache.
    pub(super) fn cached(&self, path: &str) -> PathBuf {
        self.settings.cache.join("models--owner--model").join(path)
    }

    /// Where the cache keeps the content of the file `name`.
    pub(super) fn blob(&self, name: &str) -> PathBuf {
        self.cached("blobs").join(etag(name, &content(name)))
    }

    /// Whether there has been a request since the last call.
    pub(super) fn was_asked(&self) -> bool {
        !self.hub.take_requests().is_empty()
    }

    /// The seconds of each pause since the last call.
    pub(super) fn take_pauses(&self) -> Vec<f64> {
        mem::take(&mut self.pauses.lock().unwrap())
    }
}

/// No pause takes any time.
pub(super) fn settings(hub: &Server, home: &Path) -> Settings {
    let variable = |name: &str| (name == "HF_ENDPOINT").then(|| hub.url.clone().into());
    Settings { sleep: Box::new(|_| {}), ..Settings::from_variables(variable, Some(home)).unwrap() }
}

/// Valid JSON, whatever the file is called.
pub(super) fn content(name: &str) -> String {
    let lines = Vec::from_iter((0..50).map(|line| format!("line {line} of {name}")));
    serde_json::to_string_pretty(&lines).unwrap() + "\n"
}

pub(super) fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub(super) fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub(super) fn list(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}

type Files = HashMap<String, String>;

fn is_large(name: &str) -> bool {
    name.ends_with(".safetensors") || name.ends_with(".bin")
}

fn etag(name: &str, text: &str) -> String {
    let hash = match is_large(name) {
        true => digest(&SHA256, text.as_bytes()),
        false => {
            digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0{text}", text.len()).as_bytes())
        }
    };
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn answer_as_hub(request: &Request, files: &Files, storage: &str, fault: Fault) -> Vec<u8> {
    let listing = |commit| {
        let siblings: Vec<_> = files.keys().map(|name| json!({ "rfilename": name })).collect();
        send(request, &json!({ "sha": commit, "siblings": siblings }).to_string(), vec![], fault)
    };
    let redirect = |path| response(307, &[format!("location: {path}")], b"");
    // The hub sends a name without an owner on to the repository's present one.
    let path = &request.path;
    if path.starts_with("/model/") || path.starts_with("/api/models/model/") {
        return redirect(path.replacen("/model/", "/owner/model/", 1));
    }
    match path.strip_prefix(&format!("/api/models/{REPO}/revision/")) {
        Some("main" | COMMIT) => return listing(COMMIT),
        Some("v1" | "refs%2Fpr%2F1" | OLDER) => return listing(OLDER),
        Some(_) => return response(404, &[], b""),
        None => {}
    }
    if let Some(name) = path.strip_prefix("/small/") {
        let headers = vec![format!("etag: W/\"{}\"", etag(name, &files[name]))];
        return send(request, &files[name], headers, fault);
    }
    let name = &path.strip_prefix(&format!("/{REPO}/resolve/")).unwrap()[COMMIT.len() + 1..];
    if !is_large(name) {
        return redirect(format!("/small/{name}"));
    }
    let headers = [
        format!("location: {storage}/{name}"),
        format!("x-linked-etag: \"{}\"", etag(name, &files[name])),
        format!("x-linked-size: {}", files[name].len()),
    ];
    response(302, &headers, b"")
}

fn send(request: &Request, text: &str, mut headers: Vec<String>, fault: Fault) -> Vec<u8> {
    let range = request.headers.get("range").filter(|_| !matches!(fault, Fault::IgnoresRange));
    let start = range.map_or(0, |range| range["bytes=".len()..range.len() - 1].parse().unwrap());
    headers.extend(range.map(|_| format!("content-range: bytes {start}-{}/*", text.len() - 1)));
    let mut body = text.as_bytes()[start..].to_vec();
    if let Fault::SendsTooMuch = fault {
        body.extend(b"extra");
    }
    headers.push(format!("content-length: {}", body.len()));
    match fault {
        _ if request.method == "HEAD" => body.clear(),
        Fault::StopsAfter(len) => body.truncate(len),
        Fault::StallsAfter(len) => body = [&body[..len], STALL].concat(),
        Fault::FlipsABit => body[9] ^= 1,
        _ => {}
    }
    response(if range.is_some() { 206 } else { 200 }, &headers, &body)
}
