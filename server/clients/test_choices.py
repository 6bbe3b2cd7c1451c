"""Several speech models, reranking, the OpenAPI document and the log."""

import asyncio
import json
import math
import re
import shutil

import jsonschema
import openai
import pytest
from wyoming.asr import Transcribe
from wyoming.info import Describe, Info

from serving import BOTH, ROOT, SAMPLE, SENTENCE, ask, chunks, pcm, serve, utterance
from wire import exchange

TOY, RERANKERS = "wav2vec2-group-hf", ROOT / "tests/fixtures/rerankers"


@pytest.fixture(scope="module")
def server():
    speech = ("--model", "tiny", "--other-models", str(ROOT / "tests/fixtures/stacks" / TOY))
    reranker = ("--reranking-model", "cross-encoder/ms-marco-MiniLM-L6-v2")
    with serve(*BOTH, *speech, *reranker) as server:
        yield server


@pytest.mark.parametrize(("asked", "answering"), [("whisper-1", "tiny"), (TOY, TOY)])
def test_a_request_chooses_its_speech_model_and_is_told_which_answered(
    server, client, asked, answering
):
    reply = client.audio.transcriptions.with_raw_response.create(model=asked, file=SAMPLE)
    assert reply.headers["latimer-model"] == reply.parse().model == answering
    assert (reply.parse().text == SENTENCE) == (answering == "tiny")

    events = [Transcribe(name=asked).event(), *utterance(chunks(pcm()))[1:]]
    assert (asyncio.run(ask(server.uri, events))[0].data["text"] == SENTENCE) == (
        answering == "tiny"
    )
    with client.realtime.connect(model=asked) as connection:
        assert connection.recv().session.audio.input.transcription.model == answering


def test_a_model_answers_to_each_spelling_and_folders_of_one_name_are_told_apart(tmp_path):
    folders = [tmp_path / parent / "model" for parent in ["a", "b"]]
    for folder in folders:
        shutil.copytree(ROOT / "tests/fixtures/stacks" / TOY, folder)
    models = ("--model", str(folders[0]), "--other-models", f"tiny,{folders[1]},tiny")
    with serve("--http", "127.0.0.1:0", *models) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        assert [model.id for model in client.models.list()] == ["a/model", "tiny", "b/model"]
        spellings = dict.fromkeys(["openai/whisper-tiny", "whisper-tiny", "Tiny"], "tiny")
        spellings |= {str(folders[1]): "b/model", "b/model": "b/model", "base": "a/model"}
        for asked, answering in spellings.items():
            assert client.audio.transcriptions.create(model=asked, file=SAMPLE).model == answering


def test_every_speech_model_is_listed(server, client):
    (program,) = Info.from_event(asyncio.run(ask(server.uri, [Describe().event()]))[0]).asr
    assert [model.name for model in program.models] == ["tiny", TOY]
    assert [model.id for model in client.models.list()][:2] == ["tiny", TOY]


def test_documents_are_ranked_by_the_sigmoid_of_sentence_transformers_scores(server):
    expected = json.loads((RERANKERS / "expected.json").read_text())
    logits = expected["scores"]["cross-encoder/ms-marco-MiniLM-L6-v2"][0]
    first, *rest = expected["documents"]
    request = {"query": expected["queries"][0], "documents": [{"text": first}, *rest], "top_n": 3}
    reply = json.loads(exchange(server.url, "/v1/rerank", request)[2])
    best = sorted(range(len(logits)), key=lambda index: -logits[index])[:3]
    assert [result["index"] for result in reply["results"]] == best
    scores = [result["relevance_score"] for result in reply["results"]]
    assert scores == pytest.approx([1 / (1 + math.exp(-logits[index])) for index in best], abs=2e-3)
    assert reply["results"][0]["document"] == {"text": first}
    assert reply["warnings"] == ["document 3: the pair was truncated to 512 tokens"]
    assert exchange(server.url, "/v2/rerank", request | {"documents": [3]})[0] == 400


def test_the_openapi_document_has_every_route_and_describes_their_replies(server, client):
    document = json.loads(exchange(server.url, "/openapi.json")[2])
    routes = re.findall(r'\.route\("([^"]+)"', (ROOT / "server/src/http/mod.rs").read_text())
    assert {route.replace("*", "") for route in routes} == {*document["paths"], "/openapi.json"}

    def check(route, reply):
        (operation,) = document["paths"][route].values()
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(reply, schema | {"components": document["components"]})

    for route, body in [
        ("/v1/models", None),
        ("/health", None),
        ("/v1/rerank", {"query": "a", "documents": ["b"]}),
    ]:
        check(route, json.loads(exchange(server.url, route, body)[2]))
    fields = {"response_format": "verbose_json", "timestamp_granularities": ["word"]}
    check(
        "/v1/audio/transcriptions",
        client.audio.transcriptions.create(model="-", file=SAMPLE, **fields).to_dict(),
    )


def test_a_refusal_is_logged_with_its_time_and_its_reason():
    with serve("--http", "127.0.0.1:0", "--model", "tiny") as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        with pytest.raises(openai.BadRequestError):
            client.audio.transcriptions.create(model="-", file=SAMPLE, language="Klingon")
    line = r"\d{4}-\d\d-\d\dT\S+ note: POST /v1/audio/transcriptions refused with 400: .* Klingon"
    assert re.match(line, server.log[-1])
