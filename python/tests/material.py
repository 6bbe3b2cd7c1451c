"""The files that the tests use, and a way to run a program in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

from faster_whisper import decode_audio

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
STACKS = FIXTURES / "stacks"
SAMPLE = ROOT / "samples" / "speech.flac"
SENTENCE = "The morning train leaves the station early, so please bring a warm coat."
LONG = FIXTURES / "speech" / "long.mp3"
GERMAN = FIXTURES / "speech" / "german.flac"
DUBBED = FIXTURES / "tracks" / "dubbed.mkv"
T5 = "google-t5/t5-small"
TO_GERMAN = "translate English to German: "


def fields(step):
    return step.step, step.batch_id, step.token_id, step.hypothesis_id, step.token, step.is_last


def samples():
    return decode_audio(str(SAMPLE))


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=os.environ | variables
    )
