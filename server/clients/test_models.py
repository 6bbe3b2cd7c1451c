"""Which models a server loads, and what it says when one is not there."""

import asyncio
import json
import os
import shutil
import subprocess
import time

import openai
import pytest
from wyoming.asr import Transcribe
from wyoming.info import Describe, Info

from serving import BOTH, ROOT, SAMPLE, SENTENCE, ask, chunks, pcm, serve, utterance
from wire import TOY_EMBEDDER, exchange


def test_with_only_a_text_model_no_whisper_is_looked_for(tmp_path):
    flags = ("--embedding-model", str(TOY_EMBEDDER), "--data-dir", str(tmp_path))
    with serve("--http", "127.0.0.1:0", *flags, "--local-files-only") as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        assert [model.id for model in client.models.list()] == [TOY_EMBEDDER.name]
        with pytest.raises(openai.NotFoundError, match="--model"):
            client.audio.transcriptions.create(model="-", file=SAMPLE)
        assert exchange(server.url, "/health")[0] == 200
    assert not list(tmp_path.iterdir())


def test_health_fails_while_a_model_cannot_be_loaded_and_recovers_unasked(tmp_path):
    def wait_for(status, *request):
        for _ in range(200):
            if (reply := exchange(server.url, *request))[0] == status:
                return reply
            time.sleep(0.3)
        raise TimeoutError

    folder = shutil.copytree(TOY_EMBEDDER, tmp_path / "model")
    flags = ("--embedding-model", str(folder), "--idle-unload", "0.01")
    with serve("--http", "127.0.0.1:0", *flags) as server:
        (folder / "config.json").rename(tmp_path / "config.json")
        _, headers, text = wait_for(503, "/v1/embeddings", {"input": "a"})
        assert headers["retry-after"] and json.loads(text)["error"]["code"] == "unavailable"
        assert exchange(server.url, "/health")[0] == 503

        (tmp_path / "config.json").rename(folder / "config.json")
        wait_for(200, "/health")
        assert exchange(server.url, "/v1/embeddings", {"input": "a"})[0] == 200


def test_a_text_that_outgrows_the_context_has_one_warning_whole_and_streamed():
    toy = ROOT / "tests/fixtures/stacks/llama-hf"
    context = json.loads((toy / "config.json").read_bytes())["max_position_embeddings"]
    with serve("--http", "127.0.0.1:0", "--generation-model", str(toy)) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        order = {"model": "-", "prompt": [5] * (context - 3), "n": 2, "max_tokens": 9}
        order["extra_body"] = {"min_tokens": 9}
        [warning] = client.completions.create(**order).warnings
        assert f"context of {context}" in warning
        chunks = client.completions.create(**order, stream=True)
        assert [each for chunk in chunks for each in chunk.to_dict().get("warnings", [])] == [
            warning
        ]


def test_a_prompt_that_can_never_fit_in_memory_is_too_large_and_the_next_is_served():
    flags = ("--generation-model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--max-memory", "200")
    with serve("--http", "127.0.0.1:0", *flags) as server:
        status, _, text = exchange(server.url, "/v1/completions", {"prompt": [5] * 8000})
        assert status == 413 and "memory" in text
        assert exchange(server.url, "/health")[0] == 200
        assert exchange(server.url, "/v1/completions", {"prompt": "a", "max_tokens": 2})[0] == 200


def test_a_wav2vec2_answers_over_http_and_wyoming():
    spoken = SENTENCE.upper().replace(",", "").replace(".", "")
    with serve(*BOTH, "--model", "facebook/wav2vec2-base-960h", "--beam-size", "0") as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        create = client.audio.transcriptions.create
        assert create(model="whisper-1", file=SAMPLE, language="en", temperature=0).text == spoken
        assert " --> " in create(model="-", file=SAMPLE, response_format="srt")
        timed = {"response_format": "verbose_json", "timestamp_granularities": ["word"]}
        assert [
            each.word for each in create(model="-", file=SAMPLE, **timed).words
        ] == spoken.split()
        with pytest.raises(openai.BadRequestError, match="initial_prompt"):
            create(model="-", file=SAMPLE, prompt="Trains")

        info, _ = asyncio.run(ask(server.uri, [Describe().event()]))
        assert Info.from_event(info).asr[0].models[0].languages == ["en"]
        request = Transcribe(language="en").event()
        request.data["transcript_names"] = ["Roomba"]
        answer, _ = asyncio.run(ask(server.uri, [request, *utterance(chunks(pcm()))[1:]]))
        assert (answer.data["text"], answer.data["language"]) == (spoken, "en")


def test_a_parakeet_gives_the_commands_text_over_http_and_wyoming():
    model = ROOT / "tests" / "fixtures" / "parakeet" / "tdt"
    command = [os.environ["LATIMER"], "transcribe", "--model", model, "--hotwords", "abc", SAMPLE]
    spoken = " ".join(subprocess.check_output(command, text=True).split())
    flags = ("--model", str(model), "--stt-library", "sherpa", "--beam-size", "1")
    with serve(*BOTH, *flags) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        create = client.audio.transcriptions.create
        usual = {"model": "whisper-1", "file": SAMPLE, "temperature": 0, "prompt": ""}
        timed = {"response_format": "verbose_json", "timestamp_granularities": ["word"]}
        reply = create(**usual, **timed, extra_body={"hotwords": "abc"})
        assert reply.text == spoken == " ".join(each.word for each in reply.words) != ""
        with pytest.raises(openai.BadRequestError, match="temperature"):
            create(model="-", file=SAMPLE, temperature=0.5)

        request = Transcribe(language="en").event()
        request.data["transcript_names"] = ["abc"]
        answer, _ = asyncio.run(ask(server.uri, [request, *utterance(chunks(pcm()))[1:]]))
        assert answer.data["text"] == spoken
