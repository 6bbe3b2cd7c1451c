"""Which models a server loads, and what it says when one is not there."""

import json
import shutil
import time

import openai
import pytest

from serving import SAMPLE, serve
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
