import asyncio
import io
import os
import subprocess

import numpy as np
import pytest
from wyoming.asr import Transcribe, Transcript, TranscriptChunk
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.error import Error
from wyoming.event import Event, read_event, write_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong

from serving import BOTH, CHUNK, RATE, ROOT, SENTENCE, ask, chunks, pcm, serve, until, utterance

SPEECH = utterance(chunks(pcm()))
SILENCE = chunks(bytes(2 * RATE))


def answer(server, events):
    return asyncio.run(ask(server.uri, events))[0]


def talk(server, *turns):
    """Send each turn's events on one connection, and read up to its kind of event."""

    async def converse():
        async with AsyncClient.from_uri(server.uri) as client:
            answers = []
            for events, kind in turns:
                for event in events:
                    await client.write_event(event)
                answers.append(await until(client, kind))
            return answers

    return asyncio.run(converse())


def test_describe_gives_the_model_and_its_languages(server):
    (program,) = Info.from_event(answer(server, [Describe().event()])).asr
    assert program.installed and program.supports_transcript_streaming
    assert program.requires_external_vad
    (model,) = program.models
    assert (model.name, len(model.languages), "de" in model.languages) == ("tiny", 99, True)


def test_unknown_events_are_ignored_and_a_ping_is_echoed(server):
    events = [Event("synthesize", {"text": 1}, b"\n{"), Ping('"é\n').event()]
    assert Pong.from_event(answer(server, events)).text == '"é\n'


def test_a_transcript_comes_within_a_stream_and_the_connection_serves_again(server):
    wishes = Transcribe(name="../other", language="en-GB", context={"id": 7}).event()
    turns = ([wishes, *SPEECH[1:]], "transcript-stop"), (SPEECH[2:], "transcript-stop")
    for events, context in zip(talk(server, *turns), [{"id": 7}, None], strict=True):
        start, *parts, transcript, stop = events
        assert (start.type, stop.type) == ("transcript-start", "transcript-stop")
        assert TranscriptChunk.from_event(parts[-1]).text == SENTENCE
        assert Transcript.from_event(transcript) == Transcript(SENTENCE, context, "en")


def converted(audio, rate, width, channels):
    samples = np.frombuffer(audio, np.int16) / 32768
    length = len(samples) * rate // RATE
    samples = np.fft.irfft(np.fft.rfft(samples), length) * length / len(samples)
    wide = np.repeat(samples.clip(-1, 0.999) * 2**31, channels).astype("<i4")
    top = wide.view(np.uint8).reshape(-1, 4)[:, 4 - width :]
    return chunks((top ^ 128 if width == 1 else top).tobytes(), rate, width, channels)


@pytest.mark.parametrize("layout", [(48_000, 2, 2), (22_050, 1, 1), (44_100, 3, 5), (16_000, 4, 1)])
def test_any_rate_width_and_channel_count_gives_the_same_words(server, layout):
    assert answer(server, utterance(converted(pcm(), *layout))).data["text"] == SENTENCE


def test_the_layout_may_change_within_an_utterance(server):
    audio = converted(pcm()[:80_000], 48_000, 4, 2) + chunks(pcm()[80_000:])
    assert answer(server, utterance(audio)).data["text"] == SENTENCE


def test_the_language_is_detected_unless_it_is_named(server):
    german = chunks(pcm(ROOT / "tests/fixtures/speech/german.flac"))
    assert answer(server, utterance(german, None)).data["language"] == "de"
    late = [AudioStart(RATE, 2, 1).event(), Transcribe(language="nl").event()]
    assert answer(server, [*late, *german, AudioStop().event()]).data["language"] == "nl"


def test_names_steer_the_spelling(server):
    wishes = Transcribe(language="en", transcript_names=["Morning Train", "Warm Coat"]).event()
    assert "Morning Train" in answer(server, [wishes, *SPEECH[1:]]).data["text"]


@pytest.mark.parametrize("events", [[AudioStop().event()], utterance([]), utterance(SILENCE)])
def test_no_speech_is_an_empty_transcript(server, events):
    assert Transcript.from_event(answer(server, events)).text == ""


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (utterance(SILENCE, "klingon"), "klingon"),
        (utterance([AudioChunk(0, 2, 1, bytes(64)).event()] * 9), "0 Hz"),
        (utterance([AudioChunk(RATE, 7, 1, bytes(70)).event()]), "width of 7"),
        (utterance([AudioChunk(RATE, 2, 0, bytes(64)).event()]), "channels"),
        (utterance([Event("audio-chunk", {}, bytes(64))]), "rate"),
    ],
)
def test_a_bad_request_gets_one_error_and_the_next_is_served(server, events, cause):
    (error,), good = talk(server, (events + SPEECH[:1], "error"), (SPEECH[1:], "transcript"))
    assert cause in Error.from_event(error).text
    assert good[-1].data["text"] == SENTENCE and "error" not in [event.type for event in good]


def test_a_client_that_ignores_errors_sees_the_connection_close():
    # Home Assistant 2024.3 reads until a transcript or the end.
    with serve("--uri", "tcp://127.0.0.1:0", "--model", "tiny", "--idle-timeout", "9999") as server:
        (events,) = talk(server, (utterance(SILENCE, "klingon"), "transcript"))
    assert [event.type for event in events] == ["error"]


def test_endpointing_ends_an_utterance_without_speech_but_waits_for_a_late_speaker():
    # A buzz at a voice's pitch, which wavers and never pauses.
    time = np.arange(17 * RATE) / RATE
    phase = 2 * np.pi * 140 * time + 6 * np.sin(2 * np.pi * 3 * time)
    buzz = (3000 * sum(np.sin(n * phase) / n for n in range(1, 25))).astype("<i2").tobytes()
    flags = ("--model", "tiny", "--vad-endpointing", "0.8")
    with serve("--uri", "tcp://127.0.0.1:0", *flags) as server:
        for audio in [SILENCE * 6, chunks(buzz)]:
            assert answer(server, SPEECH[:2] + audio).data["text"] == ""
        late = SPEECH[:2] + SILENCE * 3 + SPEECH[2:-1] + SILENCE * 2
        assert answer(server, late).data["text"] == SENTENCE


def test_a_pause_starts_the_transcription_which_later_speech_replaces(server):
    opening = SPEECH[:2] + chunks(pcm()[:80_000]) + SILENCE
    before = server.metric("audio_seconds_total")
    early, late, last = talk(
        server,
        (opening, "transcript-chunk"),
        (chunks(pcm()[80_000:]) + SILENCE, "transcript-chunk"),
        (SPEECH[-1:], "transcript"),
    )
    assert "station" in early[-1].data["text"] and "coat" not in early[-1].data["text"]
    assert "station" in late[-1].data["text"]
    assert "station" in last[-1].data["text"] and "coat" in last[-1].data["text"]
    assert server.metric("audio_seconds_total") > before


def test_text_comes_while_the_speaker_is_still_talking(server):
    async def speak():
        async with AsyncClient.from_uri(server.uri) as client:
            for event in SPEECH[:2] + chunks(pcm()[:56_000]):
                await client.write_event(event)
                await asyncio.sleep(CHUNK / 2 / RATE)
            early = await until(client, "transcript-chunk")
            for event in chunks(pcm()[56_000:]) + SPEECH[-1:]:
                await client.write_event(event)
            return early, await until(client, "transcript-stop")

    early, late = asyncio.run(speak())
    assert [event.type for event in early] == ["transcript-start", "transcript-chunk"]
    assert early[-1].data["text"].lower().startswith("the") and late[-2].data["text"] == SENTENCE
    server.wait_for("jobs", 0)


def test_wyoming_faster_whispers_flags_and_variables_work_on_a_unix_socket(tmp_path):
    cache = os.environ.get("HF_HUB_CACHE", os.path.expanduser("~/.cache/huggingface/hub"))  # noqa: PTH111
    flags = "--model tiny-int8 --compute-type default --cpu-threads 2 --beam-size 0 --vad-filter"
    flags += " --vad-min-speech-ms 250 --vad-clip --local-files-only --stt-library auto"
    folders = ["--data-dir", str(tmp_path), "--data-dir", cache, "--download-dir", str(tmp_path)]
    variables = {"WYO_WHISPER_VAD_ENDPOINTING": "0.8", "WYO_WHISPER_LANGUAGE": ""}
    uri = f"unix://{tmp_path}/socket"
    with serve("--uri", uri, *flags.split(), *folders, variables=variables) as server:
        (program,) = Info.from_event(answer(server, [Describe().event()])).asr
        assert (program.models[0].name, program.requires_external_vad) == ("tiny-int8", False)
        # What follows the endpoint is ignored, and audio-stop brings no second transcript.
        first, second = talk(
            server,
            (SPEECH[:-1] + SILENCE + SPEECH[2:-1], "transcript-stop"),
            ([SPEECH[-1], Ping().event()], "pong"),
        )
        assert (first[-2].data["text"], len(second)) == (SENTENCE, 1)
        server.process.terminate()
        assert server.process.wait() == 0
    assert not list(tmp_path.iterdir())


def test_standard_input_is_answered_even_after_it_has_ended():
    request = io.BytesIO()
    for event in SPEECH * 2:
        write_event(event, request)
    command = [os.environ["LATIMER"], "serve", "--model", "tiny", "--uri", "stdio://"]
    reply = io.BytesIO(subprocess.check_output(command, input=request.getvalue()))
    events = iter(lambda: read_event(reply), None)
    assert [event.data["text"] for event in events if event.type == "transcript"] == [SENTENCE] * 2


def test_an_idle_model_is_unloaded_and_comes_back():
    with serve(*BOTH, "--model", "tiny", "--idle-unload", "1") as server:
        loaded = server.megabytes()
        server.wait_for("model_loaded", 0)
        assert answer(server, [Describe().event()]).type == "info"
        assert server.metric("model_loaded") == 0 and server.megabytes() < loaded - 50
        assert answer(server, SPEECH).data["text"] == SENTENCE
