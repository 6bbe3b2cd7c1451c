"""Requests have no threads of their own, and short ones are answered while long ones run."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest

from serving import SENTENCE, serve
from wire import EMBEDDER, exchange


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("clients", [32, 64])
def test_many_clients_take_at_most_eight_threads_beyond_the_compute_threads(clients, recording):
    flags = ("--model", "tiny", "--short-context", "--beam-size", "1", "--threads", "2")
    with serve("--http", "127.0.0.1:0", *flags) as server, ThreadPoolExecutor(clients) as threads:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", max_retries=0)
        create, file = client.audio.transcriptions.create, recording(1)
        replies = [threads.submit(create, model="-", file=file) for _ in range(clients)]
        most, busiest = 0, 0.0
        while not all(reply.done() for reply in replies):
            most = max(most, len([*Path(f"/proc/{server.process.pid}/task").iterdir()]))
            busiest = max(busiest, server.metric("jobs"))
        print(f"{most} threads, with up to {busiest} requests")
        assert {reply.result().text.lower() for reply in replies} == {SENTENCE.lower()}
        assert most <= 2 + 8 and busiest > clients / 2


def test_one_embedding_and_two_words_are_answered_while_many_are_still_running():
    flags = ("--embedding-model", EMBEDDER, "--translation-model", "google-t5/t5-small")
    json = {"Content-Type": "application/json"}
    cases = [
        ("/v1/embeddings", {"input": "A ferry."}, {"input": [SENTENCE] * 1000}),
        ("/translate", {"q": "Yes.", "target": "de"}, {"q": [SENTENCE] * 100, "target": "de"}),
    ]
    with serve("--http", "127.0.0.1:0", *flags) as server, ThreadPoolExecutor() as threads:
        for route, short, long in cases:
            alone = exchange(server.url, route, short, json)[2]
            many = threads.submit(exchange, server.url, route, long, json)
            server.wait_for("jobs", 1)
            assert [exchange(server.url, route, short, json)[2] for _ in range(3)] == [alone] * 3
            assert server.metric("jobs") == 1 and many.result()[0] == 200
