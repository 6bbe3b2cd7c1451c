"""Times `latimer serve` beside wyoming-faster-whisper, during a long file, and under a crowd."""

import argparse
import asyncio
import io
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import openai
import soundfile
from faster_whisper import decode_audio
from wyoming.event import Event
from wyoming.info import Describe

from serve_crowd import CLIENTS, Crowd
from serving import BOTH, CHUNK, RATE, Server, ask, chunks, pcm, serve, utterance

# Three seconds of speech, and the same with the silence after which Home Assistant stops.
COMMAND = utterance(chunks(pcm()[: 2 * 3 * RATE]))
SPOKEN = utterance(chunks(pcm()[: 2 * 3 * RATE] + bytes(2 * 7 * RATE // 10)))
REAL_TIME = CHUNK / 2 / RATE


def spread(times: list[float]) -> str:
    """Return the median and the range."""
    median, least, most = (1000 * pick(times) for pick in (statistics.median, min, max))
    return f"{median:.0f} ms ({least:.0f} to {most:.0f})"


@contextmanager
def peer(flags: list[str]) -> Iterator[str]:
    """Run wyoming-faster-whisper, and give its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        uri = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "wyoming_faster_whisper", "--data-dir", folder]
        command += ["--stt-library", "faster-whisper", "--uri", uri, *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr and any("Ready" in line for line in process.stderr)
                # It says so just before it listens.
                time.sleep(1)
                yield uri
            finally:
                process.kill()


async def race(uris: dict[str, str], events: list[Event], pace: float, runs: int) -> None:
    """Print each server's time from `audio-stop` to `transcript`. The last is the peer."""
    times: dict[str, list[float]] = {name: [] for name in uris}
    texts = {name: (await ask(uri, events))[0].data["text"] for name, uri in uris.items()}
    for _ in range(runs):
        for name, uri in uris.items():
            times[name].append((await ask(uri, events, pace))[1])
    theirs = statistics.median([*times.values()][-1])
    for name, own in times.items():
        how = "As spoken, with 0.7 s of silence" if pace else "At once"
        share = statistics.median(own) / theirs
        print(f"| {how} | {name} | {spread(own)} | {share:.2f} | {texts[name].strip()} |")


async def neighbour(server: Server, recording: Path, runs: int) -> None:
    """Print how a ten-minute file delays other requests."""
    idle = [(await ask(server.uri, COMMAND))[1] for _ in range(runs)]
    file = io.BytesIO()
    soundfile.write(file, np.resize(decode_audio(str(recording)), 600 * RATE), RATE, format="WAV")
    client = openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key="-")
    long = asyncio.create_task(client.audio.transcriptions.create(model="-", file=file.getvalue()))
    commands, descriptions = [], []
    await asyncio.sleep(1)
    while not long.done():
        commands.append((await ask(server.uri, COMMAND))[1])
        for _ in range(5):
            descriptions.append((await ask(server.uri, [Describe().event()]))[1])
            await asyncio.sleep(0.17)
    assert (await long).text
    worst = max(commands) / statistics.median(idle)
    print(f"\nA command takes {spread(idle)} alone, and {spread(commands)} beside ten minutes")
    print(f"of speech: at worst {worst:.2f} times as long, in {len(commands)} tries.")
    print(f"`describe` then takes {spread(descriptions)}.")


async def crowd(server: Server) -> None:
    """Print the memory after each fifth of a thousand requests."""
    clients = Crowd(server)
    print(f"\n{CLIENTS} clients")
    for _ in range(5):
        kinds = await clients.run(200)
        await asyncio.to_thread(server.wait_for, "jobs", 0)
        print(f"{server.megabytes():.0f} MB after {dict(kinds)}", flush=True)


def main() -> None:
    """Run the three."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a CTranslate2 directory")
    parser.add_argument("--recording", type=Path, required=True, help="some minutes of speech")
    parser.add_argument("--threads", required=True)
    parser.add_argument("--runs", type=int, required=True)
    options = parser.parse_args()
    flags = ["--model", options.model, "--cpu-threads", options.threads, "--language", "en"]
    flags += ["--compute-type", "int8", "--beam-size", "5"]

    with ExitStack() as servers:
        usual = servers.enter_context(serve(*BOTH, *flags))
        short = servers.enter_context(serve(*BOTH, *flags, "--short-context"))
        uris = {"Latimer": usual.uri, "Latimer, `--short-context`": short.uri}
        uris["wyoming-faster-whisper"] = servers.enter_context(peer(flags))
        print("\n| Audio | Server | Median (range) | Share of the peer's | Text |")
        print("| --- " * 5 + "|")
        asyncio.run(race(uris, COMMAND, 0, options.runs))
        asyncio.run(race(uris, SPOKEN, REAL_TIME, options.runs))
        asyncio.run(neighbour(usual, options.recording, options.runs))
        asyncio.run(crowd(short))


if __name__ == "__main__":
    main()
