"""Feeds recordings to `latimer transcribe --stream` at their own pace, and scores its text.

The recordings of a folder's refs.tsv are joined by pauses into one session. A word's end is taken
from the transcript of its file. It shows when the text, provisional or final, first has it in its
place, and a word that the final text lacks is left out.
"""

import argparse
import json
import re
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import IO, Any

import jiwer
import numpy as np
from faster_whisper.audio import decode_audio
from whisper_normalizer.english import EnglishTextNormalizer

RATE = 16_000
# In seconds: between two recordings, and in each write.
PAUSE = 4.0
WRITE = 0.02
# A word of live text is within this many seconds of its place in the file's.
NEAR = 1.5


@dataclass
class Recording:
    """A recording, its true text, and the transcript of its file."""

    pcm: bytes
    reference: str
    transcript: dict[str, Any]

    @property
    def seconds(self) -> float:
        """Its length with the pause after it."""
        return len(self.pcm) / 2 / RATE + PAUSE


@dataclass
class Session:
    """A session's lines, each with the time of the audio when it came, and its memory."""

    lines: list[tuple[float, dict[str, Any]]] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)


def load(folder: Path, command: Sequence[str]) -> list[Recording]:
    """Decode and transcribe each recording of `folder`."""
    recordings = []
    for line in (folder / "refs.tsv").read_text().splitlines():
        name, reference = line.split("\t")
        samples = np.clip(decode_audio(str(folder / name)), -1, 1) * 32767
        flags = ["-f", "json", "--word-timestamps", str(folder / name)]
        output = subprocess.run([*command, *flags], capture_output=True, check=True).stdout
        recordings.append(Recording(samples.astype("<i2").tobytes(), reference, json.loads(output)))
    return recordings


def stream(command: Sequence[str], pcm: bytes, pace: float) -> Session:
    """Write `pcm` to a session, `pace` times as fast as it was spoken."""
    flags = ["--stream", "-f", "jsonl", "--word-timestamps", "--raw-rate", str(RATE), "-"]
    session, size, pipe = Session(), int(WRITE * RATE) * 2, subprocess.PIPE
    with subprocess.Popen([*command, *flags], stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdin and process.stdout and process.stderr
        # It names its device once the model is ready.
        process.stderr.readline()
        start, status = time.perf_counter(), Path(f"/proc/{process.pid}/status")

        def read(output: IO[bytes]) -> None:
            for line in output:
                session.lines.append(((time.perf_counter() - start) * pace, json.loads(line)))

        reader = threading.Thread(target=read, args=(process.stdout,))
        reader.start()
        for index, offset in enumerate(range(0, len(pcm), size), 1):
            time.sleep(max(0, start + index * WRITE / pace - time.perf_counter()))
            process.stdin.write(pcm[offset : offset + size])
            process.stdin.flush()
            if index % 500 == 0 and status.exists():
                resident = re.findall(r"VmRSS:\s*(\d+)", status.read_text())
                session.megabytes.append(int(resident[0]) / 1000)
        process.stdin.close()
        reader.join()
        assert process.wait() == 0, process.stderr.read()
    return session


def spelling(word: dict[str, Any]) -> str:
    """Return a word's letters and digits, in lower case."""
    return re.sub(r"\W", "", word["word"].lower())


def delays(recording: Recording, start: float, session: Session) -> list[tuple[float, float]]:
    """Return how long after its end each word showed, and how long until it was final."""
    spoken = [word for segment in recording.transcript["segments"] for word in segment["words"]]
    heard = [
        (arrival, line["type"], word)
        for arrival, line in session.lines
        for word in line.get("words", [])
        if start - 1 <= word["start"] < start + recording.seconds - 1
    ]
    finals = [(arrival, word) for arrival, kind, word in heard if kind == "final"]
    showings: dict[str, list[tuple[float, float]]] = {}
    for arrival, _, word in heard:
        showings.setdefault(spelling(word), []).append((arrival, word["end"]))
    texts = [spelling(word) for word in spoken], [spelling(word) for _, word in finals]
    found = []
    for block in SequenceMatcher(None, *texts, autojunk=False).get_matching_blocks():
        for step in range(block.size):
            (final, word), end = finals[block.b + step], start + spoken[block.a + step]["end"]
            # An earlier word of the same spelling ends before this one starts.
            own = (at for at, to in showings[spelling(word)] if 0 < to - word["start"] < NEAR)
            found.append((min(own, default=final) - end, final - end))
    return found


def report(
    recordings: Sequence[Recording], start: float, session: Session, tidy: Callable[[str], str]
) -> str:
    """Describe one round of the recordings, which begins at `start`."""
    texts, found = [], []
    for recording in recordings:
        finals = (line for _, line in session.lines if line["type"] == "final")
        own = (
            line for line in finals if start - 1 <= line["start"] < start + recording.seconds - 1
        )
        texts.append("".join(line["text"] for line in own))
        found += delays(recording, start, session)
        start += recording.seconds
    references = [tidy(recording.reference) for recording in recordings]
    files = [recording.transcript["text"] for recording in recordings]
    live, file = (jiwer.wer(references, [tidy(text) for text in each]) for each in (texts, files))
    shown, final = (statistics.quantiles(column, n=10) for column in zip(*found, strict=True))
    return (
        f"word error rate {live:.2%}, against the files' {file:.2%}; "
        f"a word shows after {shown[4]:.2f} s (9 in 10: {shown[8]:.2f}) "
        f"and is final after {final[4]:.2f} s ({final[8]:.2f})"
    )


def main() -> None:
    """Print a line for each round."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--pace", type=float, default=1)
    parser.add_argument("--keep", type=Path, help="a file for the session's lines")
    parser.add_argument("command", nargs="+", help="latimer transcribe, and its flags")
    arguments = parser.parse_args()
    recordings = load(arguments.folder, arguments.command)
    pcm = b"".join(recording.pcm + bytes(int(PAUSE * RATE) * 2) for recording in recordings)
    session = stream(arguments.command, pcm * arguments.rounds, arguments.pace)
    if arguments.keep:
        arguments.keep.write_text("".join(json.dumps(line) + "\n" for line in session.lines))
    length, count = len(pcm) / 2 / RATE, len(session.megabytes) // arguments.rounds
    for index in range(arguments.rounds):
        scores = report(recordings, index * length, session, EnglishTextNormalizer())
        memory = session.megabytes[index * count : (index + 1) * count]
        most = f"; at most {max(memory):.0f} MB" if memory else ""
        print(f"To minute {(index + 1) * length / 60:.1f}: {scores}{most}")


if __name__ == "__main__":
    main()
