"""Scores `latimer align` on joined LibriSpeech recordings. docs/aligning.md has the method."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

FRAME_SECONDS = 0.01
# Speech starts with the first five frames in a row within 20 dB of the utterance's loud ones.
ONSET_FRAMES = 5
ONSET_SHARE = 0.1
TOLERANCE = 0.3
# The utterances that are taken out of the text, and that make the paragraph that is added.
PARAGRAPH = 3


def onset(samples: NDArray[np.float64], rate: int) -> float:
    """Return when an utterance's speech starts, by its level alone."""
    size = round(FRAME_SECONDS * rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    levels = frames.std(axis=1)
    loud = levels > ONSET_SHARE * np.percentile(levels, 95)
    runs = np.convolve(loud, np.ones(ONSET_FRAMES), "valid")
    return FRAME_SECONDS * int(np.argmax(runs == ONSET_FRAMES))


def utterances(recording: Path) -> list[tuple[str, float | None]]:
    """Return each one's text, and when its speech starts."""
    samples, rate = soundfile.read(recording, always_2d=True)
    table = recording.with_suffix(".segments.tsv").read_text(encoding="utf-8")
    found: list[tuple[str, float | None]] = []
    for start, end, _, text in (line.split("\t") for line in table.splitlines()):
        own = samples[round(float(start) * rate) : round(float(end) * rate)].mean(axis=1)
        found.append((text, float(start) + onset(own, rate)))
    return found


def score(command: Sequence[str], lines: list[tuple[str, float | None]]) -> str:
    """Describe how `command` times `lines`, of which those without a time are not spoken."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "script.txt"
        script.write_text("".join(f"{text}\n" for text, _ in lines), encoding="utf-8")
        output = subprocess.check_output([*command, "--text", script], stderr=subprocess.DEVNULL)
    words: list[dict[str, Any]] = [w for s in json.loads(output)["segments"] for w in s["words"]]
    assert [word["word"].strip() for word in words] == " ".join(t for t, _ in lines).split()
    errors, mismarked = [], 0
    for text, start in lines:
        own, words = words[: len(text.split())], words[len(text.split()) :]
        mismarked += sum(word.get("spoken", True) == (start is None) for word in own)
        errors += [] if start is None else [abs(own[0]["start"] - start)]
    near = sum(error <= TOLERANCE for error in errors)
    return (
        f"{near} of {len(errors)} within {TOLERANCE} s, median {np.median(errors):.2f} s, "
        f"worst {max(errors):.2f} s; {mismarked} words marked wrongly"
    )


def main() -> None:
    """Score each recording with its own text, and with an edited one."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("latimer", help="the command")
    parser.add_argument("data", type=Path, help="has long")
    parser.add_argument("--model", default="base")
    options = parser.parse_args()
    recordings = sorted(
        it for it in (options.data / "long").glob("joined_*") if it.suffix != ".tsv"
    )
    texts = [utterances(recording) for recording in recordings]
    for index, (recording, lines) in enumerate(zip(recordings, texts, strict=True)):
        command = [options.latimer, "align", str(recording), "--model", options.model, "-fjson"]
        added: list[tuple[str, float | None]] = [(t, None) for t, _ in texts[index - 1][:PARAGRAPH]]
        third = len(lines) // 3
        edited = lines[:third] + added + lines[third : 2 * third] + lines[2 * third + PARAGRAPH :]
        print(f"{recording.name}\n  as spoken: {score(command, lines)}")
        print(f"  edited: {score(command, edited)}")


if __name__ == "__main__":
    main()
