"""What a transcription loses reaches its client, and hotwords are joined."""

import asyncio
from urllib.parse import unquote

import openai
import pytest
from wyoming.asr import Transcribe

from serving import BOTH, SAMPLE, ask, chunks, pcm, serve, utterance

CUT = {"model": "-", "language": "en", "file": SAMPLE.read_bytes()[:50_000]}
DAMAGE = "the upload ends at"


@pytest.mark.parametrize("kind", ["json", "verbose_json"])
def test_json_has_the_warnings_if_there_are_any(client, kind):
    [warning] = client.audio.transcriptions.create(**CUT, response_format=kind).warnings
    assert warning.startswith(DAMAGE)
    whole = client.audio.transcriptions.create(**CUT | {"file": SAMPLE}, response_format=kind)
    assert "warnings" not in whole.to_dict()


@pytest.mark.parametrize("kind", ["text", "srt", "vtt"])
def test_other_formats_have_a_header_for_each(client, kind):
    create = client.audio.transcriptions.with_raw_response.create
    reply = create(**CUT, response_format=kind, prompt="word " * 300)
    prompt, damage = map(unquote, reply.headers["latimer-warning"].split(", "))
    assert "tokens, so only the last" in prompt and damage.startswith(DAMAGE)
    assert "upload" not in reply.text


def test_a_streams_last_event_has_them(client):
    *_, done = client.audio.transcriptions.create(**CUT, stream=True)
    assert [warning[: len(DAMAGE)] for warning in done.warnings] == [DAMAGE]


def test_a_requests_hotwords_steer_the_spelling(client):
    fields = {"hotwords": "Morning Train, Warm Coat"}
    reply = client.audio.transcriptions.create(**CUT | {"file": SAMPLE}, extra_body=fields)
    assert "Morning Train" in reply.text


def test_a_requests_hotwords_are_joined_to_the_operators():
    # " word" is one token and so is a comma, so a warning's count shows what was joined.
    with serve(*BOTH, "--model", "tiny", "--hotwords", "word " * 100) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        fields = {"hotwords": "word " * 120, "keywords": ["word " * 30, "word"]}
        reply = client.audio.transcriptions.create(**CUT | {"file": SAMPLE}, extra_body=fields)
        assert reply.warnings == ["the hotwords have 254 tokens, so only the first 223 are used"]

        wishes = Transcribe(language="en", transcript_names=["word " * 150]).event()
        answer, _ = asyncio.run(ask(server.uri, [wishes, *utterance(chunks(pcm()))[1:]]))
        assert "have 251 tokens" in answer.data["warnings"][0]
