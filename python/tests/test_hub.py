"""Latimer and `huggingface_hub` share one cache, in both directions, behind a local hub."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.utils import WeakFileLock

import latimer
from material import STACKS

REPO, COMMIT = "owner/model", "0123456789abcdef0123456789abcdef01234567"
FOLDER = STACKS / "modules-hf"
FILES = {
    path.relative_to(FOLDER).as_posix(): path.read_bytes()
    for path in FOLDER.rglob("*")
    if path.is_file()
} | {"README.md": b"No model needs this."}
EXPECTED = json.loads((STACKS / "texts.json").read_text(encoding="utf-8"))


def git_hash(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path))
        if "/tree/" in self.path:
            entries = [
                {"type": "file", "path": name, "size": len(content), "oid": git_hash(content)}
                for name, content in FILES.items()
            ]
            body = json.dumps(entries).encode()
        elif self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": REPO, "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = FILES[self.path.split("/", 5)[5]]
        self.send_response(200)
        self.send_header("etag", f'"{git_hash(body)}"')
        self.send_header("x-repo-commit", COMMIT)
        self.send_header("content-length", len(body))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.keywords = {"endpoint": url, "cache_dir": tmp_path, "token": False}
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def downloads(hub):
    """Return the files that have been downloaded since the last call."""
    requests, hub.requests = hub.requests, []
    paths = [path for method, path in requests if method == "GET" and "/resolve/" in path]
    return {path.split("/", 5)[5] for path in paths}


def check_vector(cache):
    encoder = latimer.Encoder(REPO, cache_dir=cache, device="cpu", compute_type="float32")
    vector = encoder.embed(EXPECTED["texts"][0])
    np.testing.assert_allclose(vector, EXPECTED["vectors"][0], atol=1e-4)


def test_latimer_adds_what_transformers_leaves_out_and_nothing_twice(hub, tmp_path):
    first = {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    for name in first:
        huggingface_hub.hf_hub_download(REPO, name, **hub.keywords)
    assert downloads(hub) == first
    check_vector(tmp_path)
    assert downloads(hub) == FILES.keys() - first - {"README.md"}


def test_a_whole_snapshot_needs_no_request_until_a_file_is_cut_short(hub, tmp_path):
    snapshot = huggingface_hub.snapshot_download(REPO, **hub.keywords)
    hub.requests.clear()
    check_vector(tmp_path)
    assert hub.requests == []
    with (tmp_path / snapshot / "2_Dense" / "model.safetensors").open("r+b") as file:
        file.truncate(100)
    check_vector(tmp_path)
    assert downloads(hub) == {"2_Dense/model.safetensors"}


def test_huggingface_hub_uses_what_latimer_downloaded(hub, tmp_path):
    check_vector(tmp_path)
    downloads(hub)
    scan = huggingface_hub.scan_cache_dir(tmp_path)
    assert (scan.warnings, [list(repo.refs) for repo in scan.repos]) == ([], [["main"]])
    lacking = huggingface_hub.try_to_load_from_cache(REPO, "generation_config.json", tmp_path)
    assert lacking is huggingface_hub._CACHED_NO_EXIST
    offline = huggingface_hub.snapshot_download(REPO, local_files_only=True, **hub.keywords)
    assert huggingface_hub.snapshot_download(REPO, **hub.keywords) == offline
    assert downloads(hub) == {"README.md"}


def test_latimer_waits_for_the_lock_that_huggingface_hub_holds(hub, tmp_path):
    locks = tmp_path / ".locks" / "models--owner--model"
    locks.mkdir(parents=True)
    loader = threading.Thread(target=check_vector, args=(tmp_path,))
    with WeakFileLock(locks / f"{git_hash(FILES['model.safetensors'])}.lock"):
        loader.start()
        while not any(path.endswith(f"{COMMIT}/model.safetensors") for _, path in hub.requests):
            loader.join(0.01)
            assert loader.is_alive()
        loader.join(0.2)
        assert "model.safetensors" not in downloads(hub)
    loader.join()
    assert downloads(hub) == {"model.safetensors"}
