"""faster-whisper and wyoming-faster-whisper, unchanged, on Latimer."""

import asyncio
import json
import socket
import subprocess
import sys
import time

import pytest
from faster_whisper import decode_audio
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient

from material import GERMAN, LONG, SAMPLE, SENTENCE, python

PROGRAM = f"""
import dataclasses, json, sys
import faster_whisper

model = faster_whisper.WhisperModel(sys.argv[1], device="cpu", compute_type="float32")
batched = faster_whisper.BatchedInferencePipeline(model)
runs = {{
    "sequential": (model, {str(LONG)!r}, {{"clip_timestamps": [0, 45], "language": "en"}}),
    "batched": (batched, {str(LONG)!r}, {{"language": "en", "beam_size": 2}}),
    "words": (model, {str(SAMPLE)!r}, {{"word_timestamps": True, "prefix": "The morning"}}),
    "detection": (batched, {str(GERMAN)!r}, {{"word_timestamps": True, "multilingual": True}}),
}}
results = {{"engine": type(model.model).__module__.split(".")[0]}}
for name, (engine, path, options) in runs.items():
    segments, info = engine.transcribe(path, temperature=0, **options)
    results[name] = [info.language, info.language_probability, *map(dataclasses.asdict, segments)]
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def results(tiny, tmp_path_factory):
    script = tmp_path_factory.mktemp("program") / "program.py"
    script.write_text(PROGRAM, encoding="utf-8")
    runs = [python(*launcher, script, tiny) for launcher in (["-m", "latimer.ctranslate2"], [])]
    assert [run.returncode for run in runs] == [0, 0], [run.stderr for run in runs]
    ours, peers = (json.loads(run.stdout) for run in runs)
    assert (ours["engine"], peers["engine"]) == ("latimer", "ctranslate2")
    return ours, peers


def approximately(value):
    if isinstance(value, dict):
        return {name: approximately(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, abs=1e-3) if isinstance(value, float) else value


@pytest.mark.parametrize("run", ["sequential", "batched", "words", "detection"])
def test_faster_whisper_gives_what_it_gives_on_ctranslate2(results, run):
    ours, peers = results
    assert len(peers[run]) > 2
    assert ours[run] == approximately(peers[run])


async def ask(port, audio):
    async with AsyncTcpClient("127.0.0.1", port) as client:
        parts = [AudioStart(16_000, 2, 1), AudioChunk(16_000, 2, 1, audio), AudioStop()]
        for part in [Transcribe(language="en"), *parts]:
            await client.write_event(part.event())
        while not Transcript.is_type((event := await client.read_event()).type):
            pass
        return Transcript.from_event(event).text


def test_wyoming_faster_whisper_answers(tiny, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = ["--model", tiny, "--uri", f"tcp://127.0.0.1:{port}", "--data-dir", tmp_path, "--debug"]
    command = [sys.executable, "-m", "latimer.ctranslate2", "-m", "wyoming_faster_whisper", *flags]
    audio = (decode_audio(str(SAMPLE)) * 32768).astype("<i2").tobytes()
    log = tmp_path / "log"
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as server:
        try:
            text = ""
            for _ in range(1200):
                assert server.poll() is None, log.read_text()
                try:
                    text = asyncio.run(asyncio.wait_for(ask(port, audio), 300))
                    break
                except ConnectionRefusedError:
                    time.sleep(0.1)
        finally:
            server.kill()
    assert text.strip() == SENTENCE
    assert "INFO:latimer:" in log.read_text()
