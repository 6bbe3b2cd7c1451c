"""Times Latimer beside CTranslate2 and PyTorch on an NVIDIA card, and prints a Markdown table.

It needs ctranslate2, faster-whisper, nvidia-ml-py, torch and transformers, and the card to itself.
docs/gpu-performance.md describes the workloads.
"""

import argparse
import json
import subprocess
import sys
import threading
import time
import wave
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pynvml

import gpu_models
import gpu_peer

Fields = dict[str, Any]

WINDOWS = 60
WINDOW_TOKENS = 100
SENTENCES = 3000
SENTENCE_TOKENS = 30
# About what a vocabulary of 32,000 pieces makes of English news.
TOKENS_A_WORD = 1.35


@dataclass(frozen=True)
class Figure:
    """A time, and the most device memory that its process held."""

    ms: float
    megabytes: float

    def __str__(self) -> str:
        """Return two cells of the table."""
        return f"{self.ms:,.{2 if self.ms < 100 else 0}f} ms | {self.megabytes:,.0f} MB"


Row = tuple[str, Figure, Figure]


def watched(work: Callable[[], Fields]) -> Fields:
    """Add to what `work` returns its time, and how far the card's used memory rose meanwhile."""
    card, done = pynvml.nvmlDeviceGetHandleByIndex(0), threading.Event()
    used = [pynvml.nvmlDeviceGetMemoryInfo(card).used]

    def watch() -> None:
        while not done.wait(0.02):
            used.append(pynvml.nvmlDeviceGetMemoryInfo(card).used)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    result = work()
    done.set()
    wall_ms = 1000 * (time.perf_counter() - start)
    return result | {"wall_ms": wall_ms, "megabytes": (max(used) - used[0]) / 1e6}


def figure(result: Fields, key: str = "ms") -> Figure:
    """Pick one time out of a result."""
    return Figure(result[key], result["megabytes"])


def answer(*command: object) -> Fields:
    """Run a program that prints JSON."""
    return watched(lambda: json.loads(subprocess.check_output(list(map(str, command)))))


def peer(task: str, **setup: object) -> Fields:
    """Run a function of `gpu_peer.py` in a process of its own."""
    setup |= {"task": task, "end_of_text": gpu_models.END_OF_TEXT}
    script = Path(__file__).with_name("gpu_peer.py")
    return answer(sys.executable, script, json.dumps(setup, default=str))


class Bench:
    """The workloads. Each yields its rows of the table."""

    def __init__(self, options: argparse.Namespace) -> None:
        """Keep the command line."""
        self.binaries: Path = options.binaries
        self.work: Path = options.work
        self.text: Path = options.sentences

    def model(self, name: str) -> Path:
        """Return a model's folder, which is written the first time."""
        if not (self.work / name).exists():
            gpu_models.save(gpu_models.SHAPES[name], self.work / name)
        return self.work / name

    def latimer(self, command: str, model: str, flags: str) -> list[str]:
        """Return a command line that runs on the card in float16."""
        start = [str(self.binaries / "latimer"), command, "--model", str(self.model(model))]
        return [*start, "--device", "cuda", "--compute-type", "float16", *flags.split()]

    def both(self, batch_size: int, tokens: int, runs: int) -> tuple[Fields, Fields]:
        """Run `latimer bench` on large-v3, and then the peer's equal of it."""
        flags = f"--batch-size {batch_size} --tokens {tokens} --runs {runs} --json"
        ours = answer(*self.latimer("bench", "large-v3", flags))
        model = self.model("large-v3")
        return ours, peer("drill", model=model, batch_size=batch_size, tokens=tokens, runs=runs)

    def start(self) -> Iterator[Row]:
        """Time whole processes. The first pair fills the caches of kernels and of files."""
        _, (ours, theirs) = (self.both(1, 1, 1) for _ in range(2))
        name = "large-v3, a process that decodes one token twice"
        yield name, figure(ours, "wall_ms"), figure(theirs, "wall_ms")

    def large(self) -> Iterator[Row]:
        """Time large-v3's encoder and steps."""
        fused = peer("fused_encoder", batch_sizes=[1, 16])
        for size in (1, 16):
            ours, theirs = self.both(size, WINDOW_TOKENS, 5)
            name = f"large-v3 encoder, batch {size} (PyTorch: {fused[str(size)]:.1f} ms)"
            yield name, figure(ours, "encode_ms"), figure(theirs, "encode_ms")
            yield f"large-v3 step, batch {size}", figure(ours, "step_ms"), figure(theirs, "step_ms")

    def transcribe(self, path: Path) -> Figure:
        """Time the second of two recordings, which is held back in a pipe until then."""
        flags = (
            "--vad off --language en --temperature 0 --without-timestamps --output-format json "
            "--compression-ratio-threshold none --no-speech-threshold none "
            f"--max-new-tokens {WINDOW_TOKENS} --suppress-tokens {gpu_models.END_OF_TEXT}"
        )
        command = [*self.latimer("transcribe", "large-v3-turbo", flags), str(path), "-"]
        recording, pipe = path.read_bytes(), subprocess.PIPE

        def work() -> Fields:
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as child:
                assert child.stdin and child.stdout and child.stderr
                child.stdout.readline()
                start = time.perf_counter()
                child.stdin.write(recording)
                child.stdin.close()
                line, end = child.stdout.readline(), time.perf_counter()
                note = child.stderr.read()
            assert child.returncode == 0, note
            # Latimer ends each window at a quiet moment, so it may have a few more than the peer.
            tokens = sum(len(segment["tokens"]) for segment in json.loads(line)["segments"])
            assert tokens >= WINDOWS * WINDOW_TOKENS
            return {"ms": 1000 * (end - start)}

        return figure(watched(work))

    def turbo(self) -> Iterator[Row]:
        """Time half an hour of noise."""
        model, path = self.model("large-v3-turbo"), self.work / "noise.wav"
        samples = np.random.default_rng(0).integers(-3000, 3000, WINDOWS * 480_000, np.int16)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes(samples.tobytes())
        ours = self.transcribe(path)
        theirs = peer("transcribe", model=model, path=path, tokens=WINDOW_TOKENS, batch_size=16)
        yield "large-v3-turbo, 30 minutes", ours, figure(theirs)

    def translate(self, path: Path, copies: int, batch_size: int) -> Figure:
        """Time passes of a file through one `ct2-translator`."""
        flags = (
            f"--device cuda --compute_type float16 --beam_size 4 --batch_size {batch_size} "
            f"--min_decoding_length {SENTENCE_TOKENS} --max_decoding_length {SENTENCE_TOKENS} "
            f"--device_index {','.join('0' * copies)}"
        )
        start = [self.binaries / "ct2-translator", "--model", self.model("transformer-base")]
        command = [*map(str, start), *flags.split()]
        text, pipe = path.read_bytes(), subprocess.PIPE

        def send(to: IO[bytes]) -> None:
            to.write(text)
            to.flush()

        def one_pass(child: subprocess.Popen[bytes]) -> None:
            assert child.stdin and child.stdout
            threading.Thread(target=send, args=[child.stdin]).start()
            for _ in range(text.count(b"\n")):
                assert child.stdout.readline().count(b" ") == SENTENCE_TOKENS - 1

        def work() -> Fields:
            with subprocess.Popen(command, stdin=pipe, stdout=pipe) as child:
                return {"ms": gpu_peer.timed(lambda: one_pass(child), 3)}

        return figure(watched(work))

    def base(self) -> Iterator[Row]:
        """Time random sentences, as long as those of the given text."""
        path, generator = self.work / "sentences.txt", np.random.default_rng(0)
        words = np.array(gpu_models.TEXT_VOCABULARY[4:])
        lines = self.text.read_text(encoding="utf-8").splitlines()[:SENTENCES]
        lengths = [round(TOKENS_A_WORD * len(line.split())) for line in lines]
        path.write_text("".join(" ".join(generator.choice(words, n)) + "\n" for n in lengths))
        setup = {"model": self.model("transformer-base"), "path": path, "tokens": SENTENCE_TOKENS}
        for workers, batch_size in [(1, 1024), (4, 256)]:
            theirs = peer("translate", workers=workers, batch_size=batch_size, **setup)
            name = f"Transformer base, {len(lines):,} sentences, workers: {workers}"
            yield name, self.translate(path, workers, batch_size), figure(theirs)


def main() -> None:
    """Run the chosen workloads."""
    workloads = ["start", "large", "turbo", "base"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binaries", type=Path, required=True, help="has both commands")
    parser.add_argument("--work", type=Path, required=True, help="keeps 5 GB of models")
    parser.add_argument("--sentences", type=Path, required=True, help="newstest2014's English")
    parser.add_argument("--workloads", nargs="+", choices=workloads, default=workloads)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)

    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
    print(f"{card}, driver {pynvml.nvmlSystemGetDriverVersion()}\n")
    print("| Workload | Latimer | Memory | CTranslate2 | Memory | Ratio |\n" + "| --- " * 6 + "|")
    for workload in options.workloads:
        for name, ours, theirs in getattr(Bench(options), workload)():
            print(f"| {name} | {ours} | {theirs} | {theirs.ms / ours.ms:.2f} |", flush=True)


if __name__ == "__main__":
    main()
