"""`latimer transcribe` with a virtual microphone, on a terminal, and at Ctrl-C."""

import json
import os
import pty
import re
import signal
import subprocess
import termios
from contextlib import suppress
from subprocess import PIPE

import pytest

from serving import ROOT, SAMPLE, SENTENCE, pcm

COMMAND = [os.environ["LATIMER"], "transcribe", "--device", "cpu", "--model", "tiny"]
STREAM = ["--stream", "--language", "en", "--raw-rate", "16000", "-"]


def words(text):
    return re.findall(r"\w+", text.lower())


@pytest.mark.parametrize("name", [[], ["pulse:microphone"]], ids=["default", "named"])
def test_the_microphone_gives_provisional_and_final_lines_until_ctrl_c(device, name):
    listed = subprocess.check_output([*COMMAND, "--list-microphones"], env=device.environment)
    assert b"pulse\tPulseAudio Sound Server\n" in listed
    flags = ["--microphone", *name, "-f", "jsonl"]
    with subprocess.Popen([*COMMAND, *flags], env=device.environment, stdout=PIPE) as process:
        try:
            device.play(SAMPLE)
            lines = [json.loads(process.stdout.readline())]
            while "coat" not in lines[-1]["text"]:
                lines.append(json.loads(process.stdout.readline()))
        finally:
            process.send_signal(signal.SIGINT)
        lines += map(json.loads, process.stdout)
    assert process.returncode == 0 and lines[0]["type"] == "partial"
    assert all(line.keys() == {"type", "start", "end", "text", "version"} for line in lines)
    finals = [line["text"] for line in lines if line["type"] == "final"]
    assert words("".join(finals)) == words(SENTENCE)


def test_an_unknown_microphone_is_refused_with_the_choices(device):
    flags = ["--microphone", "Theremin"]
    run = subprocess.run([*COMMAND, *flags], env=device.environment, capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1), run.stderr
    assert "Theremin" in run.stderr and "PulseAudio Sound Server" in run.stderr


def test_ctrl_c_finishes_the_words_of_an_open_pipe_and_its_files(tmp_path):
    flags = [*STREAM, "-f", "all", "-o", tmp_path]
    with subprocess.Popen([*COMMAND, *flags], stdin=PIPE, stderr=PIPE) as process:
        process.stdin.write(pcm()[:150_000])
        process.stdin.flush()
        next(line for line in process.stderr if b"language en" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    text = json.loads((tmp_path / "stdin.json").read_text())["text"]
    assert words(text)[:7] == words(SENTENCE)[:7] and not list(tmp_path.glob("*.partial"))
    assert words((tmp_path / "stdin.txt").read_text()) == words(text)


def test_ctrl_c_leaves_a_files_json_valid_and_says_that_it_is_incomplete():
    with subprocess.Popen([*COMMAND, "-f", "json", "-"], stdin=PIPE, stdout=PIPE) as process:
        process.stdin.write((ROOT / "tests/fixtures/speech/long.mp3").read_bytes())
        process.stdin.flush()
        start = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        transcript = json.loads(start + process.stdout.read())
    assert process.returncode == -signal.SIGINT
    assert "lighthouse" in transcript["text"] and "incomplete" in transcript["warnings"][0]


def test_a_terminal_has_provisional_text_in_place_and_a_pipe_only_final_text(tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    environment = os.environ | {"TERM": "xterm"}
    streams = {"stdin": PIPE, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([*COMMAND, *STREAM], env=environment, **streams) as process:
        os.close(terminal)
        process.stdin.write(pcm()[:64_000])
        process.stdin.flush()
        shown = b""
        while b"morning" not in shown:
            shown += os.read(screen, 4096)
        assert b"\n" not in shown.split(b"morning", 1)[1]
        process.stdin.write(pcm()[64_000:])
        process.stdin.close()
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    # What is left of each line after it was last erased.
    lines = [line.split("\x1b[2K")[-1] for line in shown.decode().split("\r\n")[1:]]
    assert words(" ".join(line for line in lines if "language" not in line)) == words(SENTENCE)

    (glossary := tmp_path / "glossary.txt").write_text("warm coat => parka\n")
    piped = subprocess.check_output([*COMMAND, *STREAM, "--replace", glossary], input=pcm())
    assert words(piped.decode()) == words(SENTENCE.replace("warm coat", "parka"))
    assert piped.endswith(b"\n") and b"\x1b" not in piped
