"""Speakers, with the real CAM++ that `cargo xtask speaker-model` fetches."""

import itertools
import json
import os

import openai
import pytest

from serving import ROOT, serve

FIXTURES = ROOT / "tests/fixtures/speakers"
TURNS = json.loads((FIXTURES / "conversation.json").read_text())


@pytest.fixture(scope="module")
def ask():
    model = ("--model", "tiny", "--speaker-model", os.environ["SPEAKER_MODEL"])
    with serve("--http", "127.0.0.1:0", *model) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        yield lambda **fields: client.audio.transcriptions.create(
            model="gpt-4o-transcribe-diarize",
            file=FIXTURES / "conversation.opus",
            **{"response_format": "diarized_json", "chunking_strategy": "auto"} | fields,
        )


def test_three_voices_get_their_turns(ask):
    reply = ask()
    type(reply).model_validate(reply.to_dict())
    turns = [list(run) for _, run in itertools.groupby(reply.segments, lambda it: it.speaker)]
    assert [turn[0].speaker for turn in turns] == ["ABC"[turn["speaker"]] for turn in TURNS]
    for found, turn in zip(turns, TURNS, strict=True):
        assert found[0].text.split()[:2] == turn["text"].split()[:2]
        assert abs(found[0].start - turn["start"]) < 0.6


def test_a_stream_has_an_event_for_each_segment(ask):
    *segments, done = ask(stream=True, extra_body={"speakers": "2"})
    assert {(event.type, event.speaker) for event in segments} == {
        ("transcript.text.segment", speaker) for speaker in "AB"
    }
    assert "".join(event.text for event in segments).strip() == done.text


@pytest.mark.parametrize("fields", [{"known_speaker_names": ["Ada"]}, {"speakers": "0"}])
def test_what_cannot_be_honoured_is_refused(ask, fields):
    with pytest.raises(openai.BadRequestError, match="speakers"):
        ask(extra_body=fields)
