"""Times a short request of each kind, alone and behind long ones, and what that costs those."""

import argparse
import io
import json
import statistics
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import soundfile

from serving import RATE, Server, pcm, serve

Request = Callable[[], object]
MODELS = {
    "--model": "base",
    "--translation-model": "google-t5/t5-small",
    "--generation-model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "--embedding-model": "sentence-transformers/all-MiniLM-L6-v2",
}


def timed(request: Request) -> float:
    """Return how many seconds it takes."""
    start = time.perf_counter()
    request()
    return time.perf_counter() - start


def measure(name: str, short: Request, long: list[Request], runs: int) -> None:
    """Print the medians. The short request is sent a quarter of the way into the long ones."""
    short()
    rows = []
    with ThreadPoolExecutor(len(long)) as threads:
        for _ in range(runs):
            alone, long_alone = timed(short), max(threads.map(timed, long))
            running = [threads.submit(timed, request) for request in long]
            time.sleep(long_alone / 4)
            behind = timed(short)
            rows.append((alone, behind, long_alone, max(each.result() for each in running)))
    cells = (f"{statistics.median(column):.2f} s" for column in zip(*rows, strict=True))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def stereo_wav() -> bytes:
    """Return 7 s of speech in 1.2 MB."""
    samples = np.resize(np.frombuffer(pcm() + bytes(2 * RATE), np.int16), 7 * RATE) / 32_768
    resampled = np.interp(np.arange(7 * 44_100) * RATE / 44_100, np.arange(7 * RATE), samples)
    file = io.BytesIO()
    soundfile.write(file, np.stack([resampled] * 2, axis=1), 44_100, format="WAV")
    return file.getvalue()


def measure_all(server: Server, recording: bytes, lines: list[str], runs: int) -> None:
    """Print a row for each kind of request."""
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)

    def chat(choices: int, tokens: int) -> Request:
        return lambda: client.chat.completions.create(
            model="-",
            messages=[{"role": "user", "content": "Tell me about lighthouses."}],
            n=choices,
            max_tokens=tokens,
            seed=1,
        )

    def transcribe(file: bytes) -> Request:
        return lambda: client.audio.transcriptions.create(model="-", file=file)

    def translate(text: str) -> Request:
        body = json.dumps({"q": text, "source": "en", "target": "de"}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{server.url}/translate", body, headers)
        return lambda: urllib.request.urlopen(request).read()

    def embed(texts: list[str]) -> Request:
        return lambda: client.embeddings.create(model="-", input=texts)

    print("\n| Short request | Alone | Behind | Long ones alone | With the short one |")
    print("| --- " * 5 + "|")
    measure("A chat of 3 tokens, behind `n: 128`", chat(1, 3), [chat(128, 64)], runs)
    both = [transcribe(recording)] * 2
    measure("7 s of speech, behind two recordings", transcribe(stereo_wav()), both, runs)
    text = "\n".join(lines[:150])
    measure("Two words, behind 150 lines", translate("Good morning."), [translate(text)], runs)
    measure("One embedding, behind 2,000", embed(["A ferry."]), [embed(lines[:2000])], runs)


def main() -> None:
    """Start a server with a model of each kind, and measure it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, required=True, help="some minutes of speech")
    parser.add_argument("--lines", type=Path, required=True, help="2,000 lines of English")
    parser.add_argument("--runs", type=int, required=True)
    options = parser.parse_args()
    lines = options.lines.read_text(encoding="utf-8").splitlines()
    with serve("--http", "127.0.0.1:0", *(word for pair in MODELS.items() for word in pair)) as it:
        measure_all(it, options.recording.read_bytes(), lines, options.runs)


if __name__ == "__main__":
    main()
