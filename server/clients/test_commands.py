"""What the command does on a terminal, in a shell, and with a large folder that is interrupted."""

import json
import os
import pty
import random
import signal
import subprocess
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import pexpect

from serving import ROOT, SAMPLE

LATIMER = os.environ["LATIMER"]
FIXTURES = ROOT / "tests/fixtures"


def test_a_thousand_mixed_files_that_are_interrupted_and_resumed_are_each_accounted_for_once(
    tmp_path,
):
    names = ["tone-8000.mp3", "tone-gsm.wav", "tone-vorbis.ogg", "tone-alac.m4a"]
    whole = [(name, (FIXTURES / "audio" / name).read_bytes(), "done") for name in names]
    flac = (ROOT / "samples/speech.flac").read_bytes()
    kinds = [*whole * 4, ("cut.flac", flac[:12_000], "damaged"), ("empty.wav", b"", "failed")]
    kinds.append(("header.flac", flac[:20], "failed"))
    expected, choose = {}, random.Random(0).choice
    for index in range(1000):
        name, content, status = choose(kinds)
        (path := tmp_path / f"in/{index % 7}/{index}-{name}").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(content)
        expected[str(path)] = status
    report, model = tmp_path / "report.jsonl", FIXTURES / "stacks/wav2vec2-group-hf"
    command = [
        LATIMER,
        "transcribe",
        "--device",
        "cpu",
        "-m",
        model,
        "-f",
        "json,txt",
        tmp_path / "in",
    ]
    command += ["-o", tmp_path / "out", "--skip-existing", "--report", report]

    def statuses():
        lines = [json.loads(line) for line in report.read_text().splitlines()]
        assert Counter(line["source"] for line in lines) == Counter(expected.keys())
        return {line["source"]: line for line in lines}

    with subprocess.Popen(command, stderr=PIPE, text=True) as process:
        next(
            line for line in process.stderr if line.startswith(("File 300 of 1000", "File 301 of"))
        )
        process.send_signal(signal.SIGINT)
        assert "unfinished" in process.stderr.read().splitlines()[-1]
    first = statuses()
    resumed = subprocess.run(command, capture_output=True, text=True)
    second = statuses()

    assert (process.returncode, resumed.returncode) == (-signal.SIGINT, 1)
    for source, status in expected.items():
        allowed = [("unfinished", status), (status, "failed" if status == "failed" else "skipped")]
        assert (first[source]["status"], second[source]["status"]) in allowed
        if status != "failed":
            files = first[source].get("files") or second[source]["files"]
            transcript = json.loads(
                next(Path(file) for file in files if file.endswith("json")).read_text()
            )
            assert (transcript["source"], transcript["model"]) == (source, str(model))
    counts = Counter(line["status"] for line in second.values())
    summary = ", ".join(
        f"{counts[name]} {name}" for name in ["done", "skipped", "damaged", "failed"]
    )
    assert resumed.stderr.splitlines()[-1] == f"1000 recordings: {summary}"
    readable = sum(status != "failed" for status in expected.values())
    assert len(list((tmp_path / "out").glob("*/*.txt"))) == readable


def test_a_chat_on_a_terminal_remembers_and_a_pipe_does_not():
    command = [LATIMER, "generate", "-m", "HuggingFaceTB/SmolLM2-135M-Instruct", "--chat"]
    command += ["--device", "cpu", "--max-length", "30", "--json", "-q"]
    turns = b"What is the capital of France?\nWhich river flows through it?\n"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, turns + b"\x04")
    typed = subprocess.run(command, stdin=terminal, capture_output=True, check=True)
    piped = subprocess.check_output(command, input=turns)
    assert b"Seine" in typed.stdout.splitlines()[1] and b"Seine" not in piped.splitlines()[1]
    assert typed.stderr == b""


def test_a_chat_outlives_ctrl_c_and_a_message_that_is_too_long():
    flags = "generate -m HuggingFaceTB/SmolLM2-135M-Instruct --chat --device cpu --min-length 4000"
    flags += " --max-length 4000"
    environment = os.environ | {"TERM": "xterm"}
    chat = pexpect.spawn(str(LATIMER), flags.split(), env=environment, timeout=120)

    def ask(keys, answer):
        chat.expect_exact("\x1b[?2004h")  # The editor turns on bracketed paste.
        chat.send(keys + "\r")
        chat.expect(answer)

    ask("What is the capital of Frnce?" + "\x1b[D" * 4 + "a", "Paris")
    chat.sendintr()
    ask("\x1b[200~" + "a\r" * 5000 + "\x1b[201~", "that message is left out")
    ask("Which river flows through it?", "Seine")
    chat.sendintr()
    chat.expect_exact("\x1b[?2004h")
    chat.sendeof()
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0


def test_a_link_to_a_folder_above_is_no_failure_and_one_to_nothing_is(tmp_path):
    (tmp_path / "speech.flac").symlink_to(SAMPLE)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.wav").symlink_to("nowhere")
    command = [LATIMER, "transcribe", "-m", "tiny", "-o", "out", "--report", "-", "."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    gone, speech = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, gone["status"], speech["status"]) == (1, "failed", "done")
    assert gone["error"].startswith("cannot read the target of the link ./gone.wav")


def test_bash_completes_a_flag_and_each_command_has_a_manual_page(tmp_path):
    script = subprocess.check_output([LATIMER, "completions", "bash"], text=True)
    script += """COMP_WORDS=(latimer transcribe --micro); COMP_CWORD=2
        _latimer latimer --micro transcribe; echo $COMPREPLY"""
    assert subprocess.check_output(["bash"], input=script, text=True) == "--microphone\n"
    subprocess.run([LATIMER, "man", tmp_path], check=True)
    page = (tmp_path / "latimer-transcribe.1").read_text()
    assert "beam\\-size" in page and "The channels of raw PCM" in page
