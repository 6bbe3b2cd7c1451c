"""Runs a server under a cap on memory, with ordinary requests among greedy and stalled ones."""

import argparse
import asyncio
import os
import random
import shlex
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import openai

from serving import Server, serve

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    "What is the capital of France?",
    "Name three rivers.",
    "What is a lighthouse for?",
    "Count from one to five.",
]
# The clients of each kind.
ORDINARY, HUGE, MANY, STALLED = 2, 3, 2, 100
HUGE_BYTES = 8_000_000
# An ordinary request that takes longer has failed.
PATIENCE = 120
SETTLING = 10
LEAST_SHARE, MOST_GROWTH = 0.95, 1.3


class Soak:
    """Checks that each ordinary request gets the answer that it gets alone."""

    def __init__(self, server: Server) -> None:
        """Connect to `server`."""
        self.server, self.random = server, random.Random(0)
        self.client = openai.AsyncOpenAI(
            base_url=f"{server.url}/v1", api_key="-", max_retries=0, timeout=None
        )
        self.expected: dict[str, str] = {}
        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self.waits: list[float] = []
        self.peak = 0.0

    async def run(self, seconds: float) -> tuple[float, float]:
        """Return the resident megabytes when it is warm, and some time after the last request."""
        for question in QUESTIONS:
            self.expected[question] = await self._answer(question)
        assert len(set(self.expected.values())) == len(QUESTIONS), self.expected
        await asyncio.sleep(SETTLING)
        warm = self.server.megabytes()

        kinds = [self._huge] * HUGE + [self._many] * MANY + [self._stall] * STALLED + [self._watch]
        others = [asyncio.create_task(kind()) for kind in kinds]
        end = time.monotonic() + seconds
        await asyncio.gather(*(self._ordinary(end) for _ in range(ORDINARY)))
        for task in others:
            task.cancel()
        for task in others:
            with suppress(asyncio.CancelledError):
                await task
        await self.client.close()
        await asyncio.sleep(SETTLING)
        if self.server.process.poll() is not None:
            sys.exit(f"the server ended:\n{''.join(self.server.log[-10:])}")
        return warm, self.server.megabytes()

    async def _answer(self, question: str, **options: Any) -> str:  # noqa: ANN401
        reply = await self.client.chat.completions.create(
            model=MODEL,
            messages=[{"role": "user", "content": question}],
            **{"temperature": 0, "max_tokens": 16, **options},
        )
        return str(reply.choices[0].message.content)

    @contextmanager
    def _counting_failures(self, kind: str) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            self.outcomes[kind][str(error.status_code)] += 1
        except openai.APIConnectionError as error:
            self.outcomes[kind][type(error).__name__] += 1

    async def _ordinary(self, end: float) -> None:
        while (start := time.monotonic()) < end:
            question = self.random.choice(QUESTIONS)
            with self._counting_failures("ordinary"):
                is_right = await self._answer(question, timeout=PATIENCE) == self.expected[question]
                self.outcomes["ordinary"]["right" if is_right else "wrong"] += 1
                self.waits.append(time.monotonic() - start)
            await asyncio.sleep(0.5)

    async def _huge(self) -> None:
        while True:
            part = self.random.choice(["the tide ", "x", " ", "7"])
            prompt = part * (HUGE_BYTES // len(part))
            with self._counting_failures("8 MB prompts"):
                if self.random.random() < 0.5:
                    await self._answer(prompt)
                else:
                    await self.client.post("/completions", cast_to=object, body={"prompt": prompt})
                self.outcomes["8 MB prompts"]["200"] += 1
            await asyncio.sleep(2)

    async def _many(self) -> None:
        while True:
            # The longer texts need several times the cap in all.
            tokens = self.random.choice([16, 2000])
            question = f"Tell a story about {self.random.random()}." + " Make it long." * 100
            options = {"n": 128, "temperature": 1, "max_tokens": tokens}
            with self._counting_failures("n: 128"):
                await self._answer(question, **options, extra_body={"min_tokens": tokens})
                self.outcomes["n: 128"]["200"] += 1
            await asyncio.sleep(1)

    async def _stall(self) -> None:
        """Send most of a body, and wait until the server hangs up."""
        address = urlparse(self.server.url)
        route, kind, start = self.random.choice(
            [
                (
                    "audio/transcriptions",
                    "multipart/form-data; boundary=b",
                    '--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n',
                ),
                ("completions", "application/json", '{"prompt": "'),
            ]
        )
        head = f"POST /v1/{route} HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Type: {kind}\r\n"
        head += f"Content-Length: {HUGE_BYTES}\r\n\r\n{start}"
        while True:
            await asyncio.sleep(10 * self.random.random())
            with suppress(ConnectionError):
                reader, writer = await asyncio.open_connection(address.hostname, address.port)
                self.outcomes["stalled uploads"]["begun"] += 1
                try:
                    writer.write(head.encode() + b"a" * (HUGE_BYTES - 1000))
                    await reader.read()
                finally:
                    writer.transport.abort()

    async def _watch(self) -> None:
        while self.server.process.poll() is None:
            self.peak = max(self.peak, self.server.megabytes())
            await asyncio.sleep(0.1)


@contextmanager
def cgroup(parent: Path | None, cap: int) -> Iterator[Path | None]:
    """Make a cgroup of version 1 or 2 under `parent`, with `cap` bytes of memory."""
    if parent is None:
        yield None
        return
    group = parent / f"latimer-soak-{os.getpid()}"
    group.mkdir()
    try:
        modern = group / "memory.max"
        (modern if modern.exists() else group / "memory.limit_in_bytes").write_text(str(cap))
        yield group
    finally:
        group.rmdir()


def main() -> None:
    """Run the soak, report it, and fail if it misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--cap", type=int, required=True, help="in megabytes")
    parser.add_argument("--cgroup", type=Path)
    arguments = parser.parse_args()
    cap = arguments.cap * 1_000_000

    with cgroup(arguments.cgroup, cap) as group:
        script = f"ulimit -v {cap // 1024}"
        if group:
            script += f" && echo $$ > {shlex.quote(str(group / 'cgroup.procs'))}"
        launcher = ["sh", "-c", f'{script} && exec "$@"', "sh"]
        flags = ["--http", "127.0.0.1:0", "--model", "tiny", "--generation-model", MODEL]
        with serve(*flags, launcher=launcher) as server:
            soak = Soak(server)
            warm, after = asyncio.run(soak.run(arguments.seconds))

    limits = "address space and a cgroup" if arguments.cgroup else "address space"
    print(f"{arguments.seconds:g} s within {arguments.cap} MB of {limits}")
    for kind, counts in soak.outcomes.items():
        print(f"{kind}: {dict(counts)}")
    ordinary = soak.outcomes["ordinary"]
    share, growth = ordinary["right"] / ordinary.total(), after / warm
    print(f"Ordinary requests answered rightly: {share:.1%} (at least {LEAST_SHARE:.0%})")
    if soak.waits:
        print(f"They took {statistics.median(soak.waits):.1f} s, and at most {max(soak.waits):.1f}")
    print(f"Resident: {warm:.0f} MB warm, {soak.peak:.0f} at most, {after:.0f} {SETTLING} s after")
    print(f"That is {growth:.2f} times the warm size (at most {MOST_GROWTH})")
    if share < LEAST_SHARE or set(ordinary) - {"right", "429"} or growth > MOST_GROWTH:
        sys.exit("a target was missed, or an ordinary request got neither its answer nor 429")


if __name__ == "__main__":
    main()
