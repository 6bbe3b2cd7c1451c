//! A hub on the loopback interface that serves one fixture under any name, and a cache of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ring::digest::{SHA256, digest};
use serde_json::json;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::server::{Request, Server, response};
use crate::{LATIMER, Run, command};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

pub(super) struct Hub {
    pub(super) home: TempDir,
    server: Server,
    fixture: &'static Path,
}

impl Hub {
    pub(super) fn of(fixture: &'static str) -> Self {
        let fixture = Path::new(fixture);
        let server = Server::start(move |request| answer(request, fixture));
        Self { home: TempDir::new().unwrap(), server, fixture }
    }

    pub(super) fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = command(program, arguments);
        for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE"] {
            command.env_remove(name);
        }
        command.env("HF_HOME", self.home.path()).env("HF_ENDPOINT", &self.server.url);
        command.env("HF_TOKEN", "example").env("NO_PROXY", "127.0.0.1").stdin(Stdio::null());
        command
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Run {
        finish(&mut self.command(LATIMER, arguments))
    }

    /// Caches the fixture's `files` as Transformers does, and returns their folder.
    pub(super) fn fill(&self, id: &str, files: &[&str]) -> PathBuf {
        let repo = self.home.path().join("hub").join(format!("models--{}", id.replace('/', "--")));
        let snapshot = repo.join("snapshots").join(COMMIT);
        fs::create_dir_all(&snapshot).unwrap();
        fs::create_dir_all(repo.join("refs")).unwrap();
        fs::write(repo.join("refs/main"), COMMIT).unwrap();
        for file in files {
            fs::copy(self.fixture.join(file), snapshot.join(file)).unwrap();
        }
        snapshot
    }

    /// The requests since the last call.
    pub(super) fn take_requests(&self) -> Vec<Request> {
        self.server.take_requests()
    }
}

pub(super) fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { status: output.status.code().unwrap(), out, err }
}

fn answer(request: &Request, fixture: &Path) -> Vec<u8> {
    let Some((_, name)) = request.path.split_once(&format!("/resolve/{COMMIT}/")) else {
        let files = WalkDir::new(fixture).into_iter().flatten().filter(|e| e.path().is_file());
        let name = |path: &Path| path.strip_prefix(fixture).unwrap().display().to_string();
        let siblings = files.map(|e| json!({ "rfilename": name(e.path()).replace('\\', "/") }));
        let listing = json!({ "sha": COMMIT, "siblings": Vec::from_iter(siblings) });
        return response(200, &[], listing.to_string().as_bytes());
    };
    let body = fs::read(fixture.join(name)).unwrap();
    let etag =
        String::from_iter(digest(&SHA256, &body).as_ref().iter().map(|b| format!("{b:02x}")));
    let headers = [format!("etag: \"{etag}\""), format!("content-length: {}", body.len())];
    response(200, &headers, if request.method == "GET" { &body } else { &[] })
}
