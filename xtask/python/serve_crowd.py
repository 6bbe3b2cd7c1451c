"""Many clients at once, some of which misbehave."""

import asyncio
import io
import random
from collections import Counter
from contextlib import suppress
from urllib.parse import urlparse

import numpy as np
import openai
import soundfile
from wyoming.event import Event, write_event

from serving import RATE, Server, ask, chunks, pcm, utterance

CLIENTS = 32
# Parts of the sample, in seconds, whose texts differ.
PARTS = [(0.0, 1.0), (0.0, 2.5), (2.5, 5.0), (3.5, 5.0), (1.0, 2.5)]
KINDS = {"wyoming": 7, "http": 7, "dropped": 2, "stalled": 2, "malformed": 2}


def _bytes(events: list[Event]) -> bytes:
    stream = io.BytesIO()
    for event in events:
        write_event(event, stream)
    return stream.getvalue()


class Crowd:
    """Checks that each good request gets the text that its audio gets alone."""

    def __init__(self, server: Server) -> None:
        """Prepare the audio."""
        self.server, self.random = server, random.Random(0)
        self.parts = [pcm()[2 * int(start * RATE) : 2 * int(end * RATE)] for start, end in PARTS]
        self.expected: dict[tuple[str, bytes], str] = {}
        self.stalled: list[asyncio.StreamWriter] = []

    async def run(self, requests: int) -> Counter[str]:
        """Make `requests`, and return how many there were of each kind."""
        url = f"{self.server.url}/v1"
        self.client = openai.AsyncOpenAI(base_url=url, api_key="-", max_retries=0)
        if not self.expected:
            for key in [(kind, part) for kind in ("wyoming", "http") for part in self.parts]:
                self.expected[key] = await self._text(*key)
            assert len(set(self.expected.values())) >= len(PARTS), self.expected.values()
        kinds = self.random.choices(list(KINDS), list(KINDS.values()), k=requests)
        waiting = iter(kinds)

        async def client() -> None:
            for kind in waiting:
                part = self.random.choice(self.parts)
                if (kind, part) in self.expected:
                    assert await self._text(kind, part) == self.expected[kind, part]
                else:
                    await self._misbehave(kind, part)

        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        await self.client.close()
        while self.stalled:
            self.stalled.pop().close()
        return Counter(kinds)

    async def _text(self, kind: str, part: bytes) -> str:
        if kind == "wyoming":
            answer, _ = await ask(self.server.uri, utterance(chunks(part)))
            assert answer.type == "transcript", answer
            return str(answer.data["text"])
        reply = await self.client.audio.transcriptions.create(
            model="whisper-1", file=self._wav(part), language="en"
        )
        return str(reply.text)

    def _wav(self, part: bytes) -> bytes:
        file = io.BytesIO()
        soundfile.write(file, np.frombuffer(part, np.int16), RATE, format="WAV")
        return file.getvalue()

    async def _misbehave(self, kind: str, part: bytes) -> None:
        if self.random.random() < 0.5:
            address, request = urlparse(self.server.uri), _bytes(utterance(chunks(part)))
        else:
            body = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n%b\r\n--b--\r\n'
            body %= self._wav(part)
            head = "POST /v1/audio/transcriptions HTTP/1.1\r\nHost: localhost\r\n"
            head += f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {len(body)}"
            address, request = urlparse(self.server.url), f"{head}\r\n\r\n".encode() + body
        cut = self.random.randrange(1, len(request))
        if kind == "malformed":
            request = request[: cut % 300] + self.random.randbytes(200) + b"\n" + request[cut:]
        elif kind == "stalled" or self.random.random() < 0.5:
            request = request[:cut]
        _, writer = await asyncio.open_connection(address.hostname, address.port)
        with suppress(ConnectionError):
            writer.write(request)
            await writer.drain()
        if kind == "stalled":
            self.stalled.append(writer)
        else:
            await asyncio.sleep(self.random.random() / 5)
            writer.close()
