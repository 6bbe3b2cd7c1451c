"""Runs unchanged faster-whisper on Latimer and on CTranslate2, and compares text and time."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

LAUNCHERS = {"Latimer": ["-m", "latimer.ctranslate2"], "CTranslate2": []}
WORKER = Path(__file__).with_name("ctranslate2_worker.py")
LONG, CLIP = "long/joined_librispeech_7312-92432.mp3", "long/jfk.wav"

Transcribe = Callable[[Path], dict[str, Any]]


@contextmanager
def worker(engine: str, model: str, compute_type: str, batched: bool) -> Iterator[Transcribe]:
    """Start faster-whisper in a process of its own, in English with beam 5 at temperature 0."""
    setup = {
        "task": "transcribe",
        "model": model,
        "compute_type": compute_type,
        "threads": os.cpu_count(),
        "batched": batched,
        "language": "en",
        "beam_size": 5,
        "temperatures": [0.0],
    }
    command = [sys.executable, *LAUNCHERS[engine], str(WORKER), json.dumps(setup)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def transcribe(path: Path) -> dict[str, Any]:
            assert process.stdout
            print(json.dumps(str(path)), file=process.stdin, flush=True)
            reply: dict[str, Any] = json.loads(process.stdout.readline())
            return reply

        yield transcribe


def agreement(model: str, data: Path) -> None:
    """Count the utterances that get the same text in float32."""
    folder = data / "librispeech"
    lines = (folder / "refs.tsv").read_text(encoding="utf-8").splitlines()
    files = [folder / line.split("\t")[0] for line in lines]
    texts = []
    for engine in LAUNCHERS:
        with worker(engine, model, "float32", batched=False) as transcribe:
            texts.append([transcribe(path)["text"] for path in files])
    same = sum(ours == theirs for ours, theirs in zip(*texts, strict=True))
    print(f"In float32, {same} of {len(files)} texts are identical.", flush=True)


def race(model: str, data: Path, runs: int, compute_type: str, batched: bool) -> None:
    """Time both engines in turn, and print a row."""
    times: dict[str, list[float]] = {engine: [] for engine in LAUNCHERS}
    with ExitStack() as stack:
        engines = [
            stack.enter_context(worker(each, model, compute_type, batched)) for each in times
        ]
        for transcribe in engines:
            transcribe(data / CLIP)
        for _ in range(runs):
            for seconds, transcribe in zip(times.values(), engines, strict=True):
                seconds.append(transcribe(data / LONG)["seconds"])
    ours, theirs = times.values()
    cells = [
        f"{median(each):.2f} s ({min(each):.2f} to {max(each):.2f})" for each in (ours, theirs)
    ]
    name = f"{'Batched' if batched else 'Sequential'}, `{compute_type}`"
    print(
        f"| {name} | {' | '.join(cells)} | {median(theirs) / median(ours):.2f} times |", flush=True
    )


def main() -> None:
    """Print the agreement, and then a table of the times on `long`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--compute-type", default="int8")
    arguments = parser.parse_args()
    agreement(arguments.model, arguments.data)
    print(f"\n| `long` | On {' | On '.join(LAUNCHERS)} | Result |\n| --- | --- | --- | --- |")
    for batched in (True, False):
        race(arguments.model, arguments.data, arguments.runs, arguments.compute_type, batched)


if __name__ == "__main__":
    main()
