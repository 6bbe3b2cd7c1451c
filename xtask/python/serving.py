"""Starts `latimer serve`, and speaks to it through the `wyoming` package."""

import asyncio
import os
import re
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import soundfile
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "samples" / "speech.flac"
SENTENCE = "The morning train leaves the station early, so please bring a warm coat."
RATE = 16_000
# Home Assistant's, in bytes.
CHUNK = 1024
BOTH = ("--uri", "tcp://127.0.0.1:0", "--http", "127.0.0.1:0")


@dataclass
class Server:
    """A running server, with its addresses and what it has logged."""

    process: subprocess.Popen[str]
    uri: str = ""
    url: str = ""
    log: list[str] = field(default_factory=list)

    def metric(self, name: str) -> float:
        """Return the value of a metric without labels."""
        with urllib.request.urlopen(f"{self.url}/metrics") as response:
            return float(re.findall(rf"^latimer_{name} (.*)", response.read().decode(), re.M)[0])

    def wait_for(self, name: str, value: float) -> None:
        """Wait until a metric has a value."""
        for _ in range(3000):
            if self.metric(name) == value:
                return
            time.sleep(0.02)
        raise TimeoutError(f"{name} did not become {value}")

    def megabytes(self) -> float:
        """Return its resident memory, on Linux."""
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def serve(
    *flags: str, variables: Mapping[str, str] | None = None, launcher: Sequence[str] = ()
) -> Iterator[Server]:
    """Run the program that `LATIMER` names, on the CPU."""
    command = [*launcher, os.environ["LATIMER"], "serve", "--device", "cpu", *flags]
    environment = {**os.environ, **(variables or {})}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stderr
        server = Server(process)
        reader = threading.Thread(target=server.log.extend, args=(process.stderr,))
        try:
            while ("--uri" in flags and not server.uri) or ("--http" in flags and not server.url):
                server.log.append(line := process.stderr.readline())
                assert line, server.log
                if line.startswith("Wyoming is"):
                    server.uri = line.split()[-1]
                elif line.startswith("HTTP is"):
                    server.url = line.split()[-1]
            reader.start()
            yield server
        finally:
            process.kill()
            if reader.is_alive():
                reader.join()


def pcm(path: Path = SAMPLE) -> bytes:
    """Return the samples of a mono recording at 16 kHz."""
    samples, rate = soundfile.read(path, dtype="int16")
    assert rate == RATE and samples.ndim == 1
    return bytes(samples.tobytes())


def chunks(audio: bytes, rate: int = RATE, width: int = 2, channels: int = 1) -> list[Event]:
    """Return the events that carry `audio`."""
    parts = (audio[start : start + CHUNK] for start in range(0, len(audio), CHUNK))
    return [AudioChunk(rate, width, channels, part).event() for part in parts]


def utterance(audio: list[Event], language: str | None = "en") -> list[Event]:
    """Return the events of a whole request."""
    start = [Transcribe(language=language).event(), AudioStart(RATE, 2, 1).event()]
    return [*start, *audio, AudioStop().event()]


async def until(client: AsyncClient, *kinds: str) -> list[Event]:
    """Read up to an event of one of `kinds`, or to the end."""
    events: list[Event] = []
    while event := await asyncio.wait_for(client.read_event(), 600):
        events.append(event)
        if event.type in kinds:
            break
    return events


async def ask(uri: str, events: list[Event], pace: float = 0) -> tuple[Event, float]:
    """Send `events`, `pace` seconds apart. Return the answer, and how long after them it came."""
    async with AsyncClient.from_uri(uri) as client:
        start = time.perf_counter()
        for index, event in enumerate(events):
            if pace:
                await asyncio.sleep(start + index * pace - time.perf_counter())
            await client.write_event(event)
        sent = time.perf_counter()
        answers = await until(client, "transcript", "error", "info", "pong")
        return answers[-1], time.perf_counter() - sent
