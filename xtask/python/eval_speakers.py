"""Scores `latimer transcribe --speakers auto`, and times it. docs/speakers.md has the method."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from pyannote.core import Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from scipy.optimize import linear_sum_assignment

RATE = 16_000
# Each turn's start, end and speaker.
Turns = list[tuple[float, float, str]]


def join(path: Path, utterances: Sequence[Path], pause: float) -> Turns:
    """Write LibriSpeech's `utterances` end to end."""
    turns, reached = [], 0.0
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for utterance in utterances:
            samples = np.pad(soundfile.read(utterance)[0], (0, round(pause * RATE)))
            file.write(samples)
            turns.append((reached, reached + len(samples) / RATE, utterance.name.split("-")[0]))
            reached = turns[-1][1]
    return turns


def score(transcript: dict[str, Any], turns: Turns) -> tuple[int, int, int]:
    """Return the number of labels, the words that have the right one, and all words."""
    ends, pairs = [end for _, end, _ in turns[:-1]], Counter[tuple[str, str]]()
    for word in (word for segment in transcript["segments"] for word in segment["words"]):
        turn = turns[int(np.searchsorted(ends, (word["start"] + word["end"]) / 2))]
        pairs[turn[2], word["speaker"]] += 1
    people, labels = ({pair[side] for pair in pairs} for side in (0, 1))
    counts = np.array([[pairs[person, label] for label in labels] for person in people])
    return len(labels), counts[linear_sum_assignment(-counts)].sum(), counts.sum()


def run(command: Sequence[object]) -> tuple[str, float, float]:
    """Return a command's output, its seconds and its peak memory in MB."""
    start, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(list(map(str, command)), stdout=pipe, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return output, time.perf_counter() - start, usage.ru_maxrss * 1.024e-3


class Checks:
    """The evaluations, each of which prints its figures."""

    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        """Keep the command line, and a folder for recordings."""
        self.data: Path = options.data
        self.work, self.random = work, random.Random(options.seed)
        self.plain = [options.latimer, "transcribe", "--model", options.model]
        self.labelled = [*self.plain, "--speaker-model", options.speakers, "--speakers", "auto"]
        self.utterances = sorted((self.data / "librispeech").glob("*.flac"))

    def joined(self) -> None:
        """Conversations of 1 to 5 speakers, who each say 2, 3, 5 or 10 utterances."""
        by_speaker = defaultdict(list)
        for path in self.utterances:
            by_speaker[path.name.split("-")[0]].append(path)
        results, path = [], self.work / "joined.wav"
        for count, each in ((count, each) for count in range(1, 6) for each in (2, 3, 5, 10)):
            people = self.random.sample(list(by_speaker.values()), count)
            said = [path for own in people for path in self.random.sample(own, each)]
            self.random.shuffle(said)
            turns = join(path, said, self.random.choice([0, 0.3, 1]))
            found, right, words = score(json.loads(run([*self.labelled, "-fjson", path])[0]), turns)
            results.append((found == count, right, words))
            print(
                f"{count} speakers, {turns[-1][1]:.0f} s: {found} found, {right / words:.1%} right"
            )
        counts, right, words = np.sum(results, axis=0)
        print(f"Right counts: {counts} of {len(results)}. Words: {right / words:.2%} of {words}")

    def meetings(self) -> None:
        """Print the diarisation error rate, with a collar of 0.5 s in all and overlaps skipped."""
        metric, turns = DiarizationErrorRate(collar=0.5, skip_overlap=True), self.work / "a.rttm"
        for path in sorted((self.data / "conversations").glob("*.flac")):
            turns.write_text(run([*self.labelled, "-frttm", path])[0])
            reference, found = (
                load_rttm(it)[path.stem] for it in (path.with_suffix(".rttm"), turns)
            )
            whole = Timeline([Segment(0, soundfile.info(path).duration)])
            rate, counts = metric(reference, found, uem=whole), (found.labels(), reference.labels())
            print(f"{path.stem}: {rate:.1%}, with {len(counts[0])} of {len(counts[1])} speakers")
        print(f"Pooled diarisation error rate: {abs(metric):.1%}")

    def cost(self) -> None:
        """Time whole processes on all the utterances, in turn with and without speakers."""
        join(path := self.work / "all.wav", self.utterances, 0)
        times = [[run([*it, path])[1] for it in (self.plain, self.labelled)] for _ in range(7)]
        plain, labelled = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"{plain:.2f} s without speakers, {labelled:.2f} s with: {labelled / plain - 1:+.0%}")

    def long(self) -> None:
        """Run the utterances in random order for about 20 and 200 minutes."""
        for count in (143, 1430):
            said = self.random.choices(self.utterances, k=count)
            turns = join(path := self.work / "long.wav", said, 0)
            output, seconds, megabytes = run([*self.labelled, "-fjson", path])
            found, right, words = score(json.loads(output), turns)
            print(
                f"{turns[-1][1] / 60:.0f} minutes: {seconds:.1f} s, {megabytes:.0f} MB, "
                f"{found} speakers, {right / words:.2%} of words right"
            )


def main() -> None:
    """Run the chosen checks."""
    checks = ["joined", "meetings", "cost", "long"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("latimer", help="the command")
    parser.add_argument("speakers", help="the speaker model")
    parser.add_argument("data", type=Path, help="has librispeech and conversations")
    parser.add_argument("--model", default="base")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checks", nargs="+", choices=checks, default=checks)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for check in options.checks:
            getattr(Checks(options, Path(work)), check)()


if __name__ == "__main__":
    main()
