import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import openai
import pytest
from wyoming.event import read_event, write_event

from serve_crowd import Crowd
from serving import BOTH, SAMPLE, SENTENCE, ask, chunks, pcm, serve, utterance
from wire import FIELD, FORM, UPLOAD, connect, last_words


def transcribe(server, file=SAMPLE, key="-"):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0)
    return client.audio.transcriptions.create(model="-", file=file, language="en").text


def send(connection, events):
    with connection.makefile("wb") as file:
        for event in events:
            write_event(event, file)


@pytest.fixture(scope="module")
def strict():
    limits = ("--max-upload", "1", "--max-duration", "8", "--idle-timeout", "1")
    with serve(*BOTH, "--model", "tiny", *limits) as server:
        yield server


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (UPLOAD + b"X: " + b"x" * 200_000, 431),
        (UPLOAD + FORM + b"Content-Length: 1048577\r\n\r\n", 413),
        (UPLOAD + FORM + b"Transfer-Encoding: chunked\r\n\r\n200000\r\n" + FIELD * 30_000, 400),
        (
            UPLOAD
            + FORM
            + b"Transfer-Encoding: chunked\r\n\r\nfffff0\r\n"
            + FIELD
            + bytes(1 << 21),
            413,
        ),
        (UPLOAD + FORM + b"Content-Length: 1000\r\n\r\n" + FIELD, 408),
    ],
    ids=["header", "declared", "malformed", "undeclared", "stalled"],
)
def test_an_http_request_past_a_limit_is_refused(strict, request_, status):
    assert last_words(strict.url, request_).startswith(f"HTTP/1.1 {status}")


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (b"x" * 1_100_000, "too_large"),
        (b'{"type": "audio-chunk", "payload_length": 999999999999}\n', "too_large"),
        (b"[1, 2\n", "invalid_request"),
        (b'{"type": "audio-start"}\n', "timeout"),
        (b'{"type": "desc', "timeout"),
    ],
    ids=["header", "payload", "malformed", "stalled", "cut"],
)
def test_a_wyoming_event_past_a_limit_is_refused(strict, request_, code):
    header, data = last_words(strict.uri, request_).split("\n")
    assert (json.loads(header)["type"], json.loads(data)["code"]) == ("error", code)


def test_a_form_that_never_reaches_a_field_is_not_held_whole(server):
    head = UPLOAD + FORM + b"Content-Length: 900000000\r\n\r\n--b\r\nX: "
    assert last_words(server.url, head + b"x" * 2_000_000).startswith("HTTP/1.1 413")


def test_a_silent_connection_is_closed(strict):
    assert (last_words(strict.uri, b""), last_words(strict.url, b"GET / HT")) == ("", "")


def test_audio_past_the_longest_is_refused(strict, recording):
    with pytest.raises(openai.BadRequestError, match="limit of 8 s"):
        transcribe(strict, recording(2))
    answer, _ = asyncio.run(ask(strict.uri, utterance(chunks(pcm() * 2))))
    assert answer.type == "error" and "limit of 8 s" in answer.data["text"]
    assert transcribe(strict) == SENTENCE


def test_connections_past_the_most_are_turned_away():
    with serve(*BOTH, "--model", "tiny", "--max-connections", "2") as server, ExitStack() as held:
        for address in [server.uri, server.url] * 2:
            held.enter_context(connect(address))
        assert "rate_limit_exceeded" in last_words(server.uri, b"")
        with pytest.raises(openai.RateLimitError):
            transcribe(server)


def test_the_key_guards_the_api():
    variables = {"LATIMER_API_KEY": "sesame"}
    flags = ("--model", "tiny", "--translation-model", "google-t5/t5-small")
    with serve("--http", "127.0.0.1:0", *flags, variables=variables) as server:
        with pytest.raises(openai.AuthenticationError):
            transcribe(server, key="sesam")
        assert transcribe(server, key="sesame") == SENTENCE
        close = "HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        for route, status in [("/health", 200), ("/", 200), ("/metrics", 401), ("/v1/models", 401)]:
            assert f" {status} " in last_words(server.url, f"GET {route} {close}\r\n".encode())[:14]
        for key, status in [("sesame", 200), ("sesamo", 403)]:
            form = f"q=Yes&target=de&api_key={key}"
            request = f"POST /translate {close}Content-Length: {len(form)}\r\n"
            request += f"Content-Type: application/x-www-form-urlencoded\r\n\r\n{form}"
            assert f" {status} " in last_words(server.url, request.encode())[:14]


@pytest.mark.parametrize("protocol", ["http", "wyoming"])
def test_a_full_queue_refuses_and_a_client_that_leaves_cancels_its_work(protocol, recording):
    with serve(*BOTH, "--model", "tiny", "--max-queue", "1", "--vad", "off") as server:
        with connect(server.url if protocol == "http" else server.uri) as connection:
            if protocol == "http":
                body = FIELD + recording(150) + b"\r\n--b--\r\n"
                connection.sendall(UPLOAD + FORM + b"Content-Length: %d\r\n\r\n" % len(body) + body)
            else:
                send(connection, utterance(chunks(pcm() * 150)))
            server.wait_for("jobs", 1)
            with pytest.raises(openai.RateLimitError):
                transcribe(server)
            answer, _ = asyncio.run(ask(server.uri, utterance(chunks(pcm()))))
            assert answer.data["code"] == "rate_limit_exceeded"
        server.wait_for("jobs", 0)
        assert server.metric("audio_seconds_total") == 0


def test_a_command_overtakes_long_files_and_sigterm_finishes_what_was_accepted(recording):
    with serve(*BOTH, "--model", "tiny") as server, ThreadPoolExecutor() as threads:
        files = [threads.submit(transcribe, server, recording(12)) for _ in range(3)]
        server.wait_for("jobs", 3)
        assert transcribe(server) == SENTENCE and not any(file.done() for file in files)

        events = utterance(chunks(pcm()))
        with connect(server.uri) as speaker, connect(server.uri) as idler:
            replies = speaker.makefile("rb")
            send(speaker, events[:50])
            speaker.sendall(b'{"type": "ping"}\n')
            assert read_event(replies).type == "pong"
            server.process.terminate()
            assert idler.recv(1) == b""
            send(speaker, events[50:])
            assert [*iter(lambda: read_event(replies), None)][-2].data["text"] == SENTENCE
        assert all(file.result().count("warm coat") >= 10 for file in files)
        assert server.process.wait() == 0


def test_each_of_a_crowd_gets_its_own_text():
    with serve(*BOTH, "--model", "tiny", "--short-context") as server:
        assert len(asyncio.run(Crowd(server).run(100))) == 5
        server.wait_for("jobs", 0)
        server.wait_for("connections", 1)
