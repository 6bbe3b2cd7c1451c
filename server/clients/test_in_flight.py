"""The bound on the bytes that all clients together make the server hold."""

import asyncio
import json
import select
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlparse

import openai
import pytest

from serving import BOTH, SAMPLE, SENTENCE, ask, chunks, pcm, serve, utterance
from wire import EMBEDDER, TOY_EMBEDDER, exchange, stall, unfinished_json, unfinished_upload

MIB = 1 << 20
SMALL = {"input": "A ferry."}
AUDIO = b'"data": {"rate": 16000, "width": 2, "channels": 1}'


def chunk_header(size):
    return b'{"type": "audio-chunk", %s, "payload_length": %d}\n' % (AUDIO, size)


def temporary_bytes(server):
    """Return the size of the deleted files that it holds open."""
    total = 0
    for link in Path(f"/proc/{server.process.pid}/fd").iterdir():
        try:
            total += link.stat().st_size if link.readlink().name.endswith("(deleted)") else 0
        except FileNotFoundError:
            continue
    return total


def eventually(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    raise TimeoutError


def transcribe(server, file):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
    return client.audio.transcriptions.create(model="-", file=file, language="en").text


@pytest.fixture(scope="module")
def tight():
    flags = ("--model", "tiny", "--embedding-model", EMBEDDER, "--max-in-flight", "40")
    with serve(*BOTH, *flags, "--idle-timeout", "600") as server:
        yield server


@pytest.mark.parametrize(
    ("protocol", "start"),
    [
        ("url", unfinished_upload(4 * MIB)),
        ("url", unfinished_json("/v1/embeddings", MIB)),
        ("uri", chunk_header(4 * MIB) + bytes(3 * MIB)),
    ],
    ids=["files", "json", "wyoming"],
)
def test_stalled_clients_share_one_bound_and_small_requests_go_on(tight, protocol, start):
    before = tight.megabytes()
    with ExitStack() as held:
        for _ in range(100):
            held.enter_context(stall(getattr(tight, protocol), start))
        assert 0 < tight.metric("in_flight_bytes") <= 40 * MIB
        assert temporary_bytes(tight) <= 40 * MIB and tight.megabytes() < before + 40
        assert exchange(tight.url, "/v1/embeddings", SMALL)[0] == 200
        assert transcribe(tight, SAMPLE) == SENTENCE
    tight.wait_for("in_flight_bytes", 0)


def test_a_stalled_client_gives_way_to_one_that_is_sending(tight):
    large = {"input": "A ferry.", "user": "x" * MIB}
    with stall(tight.url, unfinished_json("/v1/embeddings", MIB)) as stalled:
        eventually(lambda: tight.metric("in_flight_bytes") > 4 * MIB)
        replies = []

        def is_answered():
            status, headers, _ = exchange(tight.url, "/v1/embeddings", large)
            replies.append((status, headers["retry-after"]))
            return status == 200

        eventually(is_answered)
        assert set(replies) <= {(429, "1"), (200, None)}
        assert stalled.recv(12) == b"HTTP/1.1 429"


def test_what_can_never_fit_is_too_large_and_names_the_flag(tight):
    tight.wait_for("in_flight_bytes", 0)
    status, _, text = exchange(tight.url, "/v1/embeddings", {"input": "a" * 2 * MIB})
    assert status == 413 and "--max-in-flight" in text
    answer, _ = asyncio.run(ask(tight.uri, utterance(chunks(bytes(4 * MIB)))))
    assert answer.data["code"] == "too_large" and "--max-in-flight" in answer.data["text"]
    assert asyncio.run(ask(tight.uri, utterance(chunks(pcm()))))[0].data["text"] == SENTENCE


def test_a_reply_is_counted_until_it_is_read(tight):
    body = json.dumps({"input": ["a"] * 1400}).encode()
    head = b"POST /v1/embeddings HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect((urlparse(tight.url).hostname, urlparse(tight.url).port))
        deaf.sendall(head % len(body) + body)
        eventually(lambda: tight.metric("in_flight_bytes") > 5 * MIB)
        large = {"input": "A ferry.", "user": "x" * MIB}
        eventually(lambda: exchange(tight.url, "/v1/embeddings", large)[0] == 200)
        tight.wait_for("connections", 1)


def test_no_more_large_uploads_are_kept_than_the_queue_takes_and_none_has_a_name(tmp_path):
    flags = ("--http", "127.0.0.1:0", "--model", "tiny", "--max-queue", "2")
    with serve(*flags, variables={"TMPDIR": str(tmp_path)}) as server, ExitStack() as held:
        for _ in range(20):
            held.enter_context(stall(server.url, unfinished_upload(8 * MIB)))
        eventually(lambda: 7 * MIB < temporary_bytes(server) < 20 * MIB)
        assert transcribe(server, SAMPLE) == SENTENCE
        assert not list(tmp_path.iterdir())


def test_stalled_clients_do_not_keep_every_connection():
    flags = ("--http", "127.0.0.1:0", "--embedding-model", str(TOY_EMBEDDER))
    with serve(*flags, "--max-connections", "8", "--idle-timeout", "600") as server:
        stalled = [stall(server.url, unfinished_json("/v1/embeddings", 10)) for _ in range(8)]
        eventually(lambda: len(select.select(stalled, [], [], 0)[0]) == 4)
        eventually(lambda: exchange(server.url, "/v1/embeddings", SMALL)[0] == 200)
        for connection in stalled:
            connection.close()


def test_large_bodies_leave_no_memory_behind():
    with serve("--http", "127.0.0.1:0", "--embedding-model", str(TOY_EMBEDDER)) as server:
        assert exchange(server.url, "/v1/embeddings", SMALL)[0] == 200
        warm = server.megabytes()
        # As a tree of values, the first would take 600 MB.
        for unread in [[{"a": 1}] * 800_000, "x" * 8_000_000] * 2:
            assert exchange(server.url, "/v1/embeddings", SMALL | {"user": unread})[0] == 200
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) / 1e3 < warm + 60
        eventually(lambda: server.megabytes() < warm + 5)
