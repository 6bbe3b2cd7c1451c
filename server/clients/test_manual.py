"""Runs the manual's `sh` blocks."""

import itertools
import os
import shlex
import subprocess
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest

from manual import blocks, populate
from serving import pcm, serve

# A line that contains one of these is skipped. Every other line must succeed.
SKIPPED = {
    "cargo ": "builds the project",
    ".ci/run": "runs these tests",
    "pipx ": "installs a release",
    "pip ": "builds the Python package",
    "python -m latimer.ctranslate2 ": "needs the Python package, whose tests run this launcher",
    "docker compose ": "needs Docker",
    "sudo usermod ": "changes the user's groups",
    "--microphone": "runs until Ctrl-C, and has tests of its own",
    "--list-microphones": "needs a sound device",
    "latimer models remove ": "would empty the cache that these tests use",
    "--device cuda": "needs a GPU",
    "--device hip": "needs a GPU",
    "--device-index 0,1": "needs two GPUs",
    "gpu_bench.py": "needs a GPU",
    "gpu_llama.py": "needs a GPU",
    "gpu_parakeet.py": "needs a GPU",
}
REPLACED = {
    "arecord -f S16_LE -r 16000 -t raw": "cat microphone.raw",
    "curl ": "curl --fail-with-body --silent --show-error --noproxy 127.0.0.1 ",
    "latimer bench ": "latimer bench --runs 1 --tokens 2 ",
    "latimer doctor --": "latimer doctor --compute-type int8 --",
    # It refuses a loopback address.
    " --zeroconf": "",
}
URL = "http://127.0.0.1:8000"
FREE_PORTS = {"--http": "127.0.0.1:0", "--uri": "tcp://127.0.0.1:0"}


def examples():
    """Yield each block's lines that can run, and each of its other lines as a skipped case."""
    for place, code in blocks("sh"):
        lines = []
        for line in code.splitlines():
            if reason := next((why for text, why in SKIPPED.items() if text in line), None):
                skip = pytest.mark.skip(reason=f"`{line.split('  #')[0].strip()}` {reason}")
                yield pytest.param([line], id=f"{place}-skipped", marks=skip)
            else:
                lines.append(line)
        if lines:
            yield pytest.param(lines, id=place)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    flags = ["--model", "tiny", "--output-dir", folder]
    subprocess.run([os.environ["LATIMER"], "convert", *flags], check=True)
    return folder


def start(line):
    """Return the server that a line describes, on free loopback ports."""
    words = shlex.split(line, comments=True)
    command = words.index("latimer")
    variables = dict(word.split("=", 1) for word in words[:command])
    pairs = itertools.pairwise(words[command + 1 :])
    flags = [FREE_PORTS.get(previous, word) for previous, word in pairs]
    if "--http" not in flags:
        flags += ["--http", FREE_PORTS["--http"]]
    return serve(*flags, variables=variables)


def output(line):
    """Run a line, and return what it printed and the contents of the files that it made."""
    before = set(Path().rglob("*"))
    result = subprocess.run(["bash", "-o", "pipefail", "-c", line], input=b"", capture_output=True)
    assert result.returncode == 0, (line, result.stdout, result.stderr)
    new = (path for path in set(Path().rglob("*")) - before if ".latimer" not in path.parts)
    return result.stdout, [path.read_bytes() for path in new if path.is_file()]


@pytest.mark.parametrize("lines", list(examples()))
def test_an_example_succeeds_and_gives_output(lines, whisper, tmp_path, monkeypatch):
    populate(tmp_path, whisper)
    (tmp_path / "microphone.raw").write_bytes(pcm())
    program = Path(os.environ["LATIMER"]).absolute()
    monkeypatch.setenv("LATIMER", str(program))
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    server = None
    with ExitStack() as servers:
        for line in lines:
            for written, replacement in REPLACED.items():
                line = line.replace(written, replacement)
            if "latimer serve" in line:
                server = servers.enter_context(start(line))
                with urllib.request.urlopen(f"{server.url}/health") as response:
                    assert response.read()
                continue
            if "curl " in line:
                assert server and URL in line, f"{line} must call a server that its block starts"
                line = line.replace(URL, server.url)
            printed, files = output(line)
            assert all(content.strip() for content in files or [printed]), line


def test_every_exception_is_for_a_line_of_the_manual():
    code = "".join(code for _, code in blocks("sh"))
    assert [text for text in [*SKIPPED, *REPLACED] if text not in code] == []
