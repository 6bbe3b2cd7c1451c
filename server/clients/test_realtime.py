"""OpenAI's Realtime transcription, with its own client."""

import base64
import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import openai
import pytest
import soundfile
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from manual import blocks
from serving import RATE, ROOT, SENTENCE, pcm, serve
from wire import exchange

DELTA = "conversation.item.input_audio_transcription.delta"
COMPLETED = "conversation.item.input_audio_transcription.completed"
SCRIPT = (ROOT / "tests/fixtures/speech/long.txt").read_text().splitlines()


def at_24_khz(audio):
    samples = np.frombuffer(audio, np.int16)
    resampled = 1.5 * np.fft.irfft(np.fft.rfft(samples), len(samples) * 3 // 2)
    return resampled.clip(-32768, 32767).astype("<i2").tobytes()


SPEECH, SILENCE = at_24_khz(pcm()), bytes(48_000)


def words(text):
    return re.findall(r"\w+", text.lower())


def append(connection, audio, size=4800):
    for start in range(0, len(audio), size):
        part = base64.b64encode(audio[start : start + size]).decode()
        connection.input_audio_buffer.append(audio=part)


def until(connection, kind):
    """Return the events up to one of `kind`, each checked against the SDK's types."""
    events = []
    while not events or events[-1].type != kind:
        events.append(event := connection.recv())
        type(event).model_validate(event.to_dict())
        assert event.type != "error" or kind == "error", event
    return events


def configure(connection, **fields):
    connection.session.update(session={"type": "transcription", "audio": {"input": fields}})
    return until(connection, "session.updated")[-1].session.audio.input


def bare(server, **options):
    return connect(server.url.replace("http", "ws") + "/v1/realtime", proxy=None, **options)


def test_each_pause_completes_an_item_whose_deltas_came_while_it_was_spoken(client):
    with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
        assert connection.recv().type == "session.created"
        settings = configure(connection, transcription={"model": "whisper-1", "language": "en"})
        assert settings.turn_detection.silence_duration_ms == 500
        append(connection, SPEECH[:220_000])
        events = until(connection, DELTA)
        append(connection, SPEECH[220_000:] + SILENCE * 4 + SPEECH + SILENCE)
        events += until(connection, "conversation.item.done")
        later = until(connection, "conversation.item.done")

    for turn in [events, later]:
        kinds = [event.type.split(".")[-1] for event in turn if event.type != DELTA]
        assert kinds == [
            "speech_started",
            "speech_stopped",
            "committed",
            "added",
            "completed",
            "done",
        ]
        assert "".join(event.delta for event in turn if event.type == DELTA) == turn[-2].transcript
        assert words(turn[-2].transcript) == words(SENTENCE)
        assert {getattr(event, "item_id", None) or event.item.id for event in turn} == {
            turn[0].item_id
        }
    assert later[-1].previous_item_id == events[0].item_id
    assert abs(later[0].audio_start_ms - (len(SPEECH) / 48 + 4000)) < 500


def test_without_turn_detection_a_commit_ends_an_item_and_a_clear_drops_one(client):
    with client.realtime.connect(model="gpt-live-transcribe") as connection:
        configure(connection, turn_detection=None, transcription={"languages": ["en", "de"]})
        connection.input_audio_buffer.commit(event_id="early")
        error = until(connection, "error")[-1].error
        assert (error.code, error.event_id) == ("input_audio_buffer_commit_empty", "early")

        append(connection, SPEECH[:100_000])
        connection.input_audio_buffer.clear()
        until(connection, "input_audio_buffer.cleared")
        append(connection, SPEECH + SILENCE)
        include = ["item.input_audio_transcription.logprobs"]
        connection.session.update(session={"type": "transcription", "include": include})
        append(connection, SPEECH, size=len(SPEECH))
        connection.input_audio_buffer.commit()
        done = until(connection, COMPLETED)[-1]
    assert words(done.transcript) == words(SENTENCE) * 2 and done.languages[0].code == "en"
    assert done.usage.seconds == pytest.approx((2 * len(SPEECH) + len(SILENCE)) / 48_000, abs=0.01)
    assert words("".join(each.token for each in done.logprobs)) == words(SENTENCE)


def test_the_beta_client_sends_a_telephones_audio(server, tmp_path):
    client = openai.OpenAI(websocket_base_url=server.url.replace("http", "ws") + "/v1", api_key="-")
    samples = np.frombuffer(pcm(), np.int16) / 32768
    halved = 0.5 * np.fft.irfft(np.fft.rfft(samples), len(samples) // 2)
    soundfile.write(tmp_path / "call", halved, RATE // 2, "ULAW", format="RAW")
    with client.beta.realtime.connect(model="gpt-4o-transcribe") as connection:
        session = {
            "input_audio_format": "g711_ulaw",
            "input_audio_transcription": {"language": "en"},
        }
        connection.transcription_session.update(session=session)
        append(connection, (tmp_path / "call").read_bytes())
        connection.input_audio_buffer.commit()
        events = []
        while not events or events[-1].type not in [COMPLETED, "error"]:
            events.append(connection.recv())
    assert events[1].type == "transcription_session.updated"
    assert "warm coat" in events[-1].transcript


def test_eight_clients_get_their_own_text_beside_one_that_stalls_and_one_that_sends_rubbish(
    server, client
):
    with (ROOT / "tests/fixtures/speech/long.mp3").open("rb") as file:
        lines = client.audio.transcriptions.create(
            model="-", file=file, response_format="verbose_json", timestamp_granularities=["word"]
        ).words
    samples, rate = soundfile.read(ROOT / "tests/fixtures/speech/long.mp3", dtype="int16")
    ends = np.cumsum([0, *(len(line.split()) for line in SCRIPT[:8])])

    def speak(index):
        start, end = lines[ends[index]].start - 0.1, lines[ends[index + 1] - 1].end + 0.1
        with client.realtime.connect(model="-") as connection:
            layout = {"type": "audio/pcm", "rate": 24_000}
            configure(
                connection, format=layout, turn_detection=None, transcription={"language": "en"}
            )
            assert rate == RATE
            append(
                connection,
                at_24_khz(samples[max(0, int(start * rate)) : int(end * rate)].tobytes()),
            )
            connection.input_audio_buffer.commit()
            return set(words(until(connection, COMPLETED)[-1].transcript))

    with bare(server) as stalled, bare(server) as rude, ThreadPoolExecutor(8) as threads:
        # A frame that says it has a megabyte, and has not.
        stalled.socket.sendall(b"\x81\xff" + (1 << 20).to_bytes(8) + bytes(100))
        heard = threads.map(speak, range(8))
        rude.recv()
        rubbish = ["{", "[]", b"\0", '{"type": 3}', '{"type": "response.create"}', "[" * 9999]
        rubbish += [
            json.dumps({"type": "input_audio_buffer.append", "audio": audio})
            for audio in ["?", 3, None]
        ]
        settings = [[], {"include": ["x"]}, {"turn_detection": {"threshold": 9}}]
        settings += [{"input_audio_transcription": {"language": each}} for each in ["xx", 1]]
        settings += [{"audio": {"input": {"format": each}}} for each in ["mp3", {"rate": 0}]]
        rubbish += [json.dumps({"type": "session.update", "session": each}) for each in settings]
        for message in rubbish:
            rude.send(message)
            assert json.loads(rude.recv(60))["error"]["type"] == "invalid_request_error", message
        rude.socket.sendall(b"\xff" * 64)
        with pytest.raises(ConnectionClosed):
            list(rude)

        for index, own in enumerate(heard):
            shares = [len(own & set(words(line))) / len(set(words(line))) for line in SCRIPT[:8]]
            assert np.argmax(shares) == index and shares[index] > 0.7, own
        stalled.socket.shutdown(socket.SHUT_RDWR)
    server.wait_for("jobs", 0)
    server.wait_for("in_flight_bytes", 0)


def test_the_key_the_origin_and_the_limits_apply():
    limits = ("--max-queue", "1", "--max-duration", "8", "--idle-timeout", "2")
    with serve("--http", "127.0.0.1:0", "--model", "tiny", "--api-key", "a/b=", *limits) as server:
        key = {"additional_headers": {"Authorization": "Bearer a/b="}}
        assert exchange(server.url, "/v1/realtime", headers=key["additional_headers"])[0] == 400

        def status(**options):
            with pytest.raises(InvalidStatus) as refusal:
                bare(server, **options)
            return refusal.value.response.status_code

        def last_error(*messages, **options):
            for _ in range(1000):
                with suppress(InvalidStatus), bare(server, **options) as connection:
                    events = [connection.recv()]
                    assert status(**key) == 429
                    with suppress(ConnectionClosed):
                        for message in messages:
                            connection.send(message)
                    with suppress(ConnectionClosed):
                        events.extend(connection)
                    return json.loads(events[-1])["error"]
            raise TimeoutError("the queue stays full")

        assert status() == status(subprotocols=["realtime", "openai-insecure-api-key.a"]) == 401
        assert status(origin="http://other.example", **key) == 403
        as_a_browser = ["realtime", "openai-insecure-api-key.a%2Fb%3D"]
        assert last_error(subprotocols=as_a_browser)["code"] == "timeout"
        audio = {
            "type": "input_audio_buffer.append",
            "audio": base64.b64encode(SILENCE * 9).decode(),
        }
        assert "limit of 8 s" in last_error(json.dumps(audio), **key)["message"]
        assert "21 MiB" in last_error(" " * (22 << 20), **key)["message"]


def test_a_server_that_is_stopped_finishes_the_last_words():
    with serve("--http", "127.0.0.1:0", "--model", "tiny") as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-")
        with client.realtime.connect(model="-") as connection:
            append(connection, SPEECH, size=len(SPEECH))
            until(connection, DELTA)
            server.process.send_signal(signal.SIGTERM)
            assert until(connection, COMPLETED)[-1].transcript.endswith("warm coat.")
        assert server.process.wait() == 0


def test_the_manuals_example_prints_what_is_said(server):
    ((_, code),) = blocks("py")
    program = [sys.executable, "-c", code.replace("http://127.0.0.1:8000", server.url)]
    assert words(subprocess.check_output(program, input=SPEECH).decode()) == words(SENTENCE)
