"""The routes that generate and embed text, through OpenAI's client."""

import json
import math
import urllib.error
import urllib.request

import openai
import pytest

from serving import ROOT, serve

REAL = json.loads((ROOT / "tests/fixtures/stacks/texts.json").read_bytes())["real"]
QUESTION = [{"role": "user", "content": REAL["question"]}]
GREEDY = {"model": "any", "temperature": 0}


@pytest.fixture(scope="module")
def server():
    flags = ["--http", "127.0.0.1:0", "--compute-type", "float32"]
    flags += ["--generation-model", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    with serve(*flags, "--embedding-model", "sentence-transformers/all-MiniLM-L6-v2") as server:
        yield server


def test_a_chat_has_transformers_answer_whole_and_streamed(client):
    order = {"messages": QUESTION, "max_tokens": 20, "extra_body": {"repetition_penalty": 1.3}}
    whole = client.chat.completions.create(**GREEDY, **order)
    assert whole.choices[0].message.content == REAL["answer"]

    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = client.chat.completions.create(**GREEDY, **order, **options)
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == REAL["answer"]
    assert chunks[0].choices[0].delta.role == "assistant" and len(chunks) > 5
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
    assert last.usage == whole.usage and last.usage.prompt_tokens > 20


def test_completions_keep_their_order_and_end_at_a_stop(client):
    prompts = ["1, 2, 3, 4,", "a, b, c, d,"]
    reply = client.completions.create(**GREEDY, prompt=prompts, n=2, stop=[" 7", " g"])
    assert [choice.text for choice in reply.choices] == [" 5, 6,"] * 2 + [" e, f,"] * 2
    assert {choice.finish_reason for choice in reply.choices} == {"stop"}
    short = client.completions.create(**GREEDY, prompt=[28, 29], max_tokens=3)
    assert (short.choices[0].finish_reason, short.usage.total_tokens) == ("length", 5)


def test_a_chat_has_logprobs_whole_and_streamed(client):
    order = {"messages": QUESTION, "max_tokens": 6, "logprobs": True, "top_logprobs": 3}
    choice = client.chat.completions.create(**GREEDY, **order).choices[0]
    tokens = choice.logprobs.content
    assert b"".join(bytes(each.bytes) for each in tokens).decode() == choice.message.content
    for each in tokens:
        best, *others = each.top_logprobs
        assert (best.token, len(others)) == (each.token, 2)
        assert math.isclose(best.logprob, each.logprob, abs_tol=1e-5)
    chunks = client.chat.completions.create(**GREEDY, **order, stream=True)
    streamed = [each for chunk in chunks for each in chunk.choices[0].logprobs.content]
    assert streamed == tokens


def test_a_completion_has_logprobs_and_a_penalty_lowers_them(client):
    order = {"prompt": "1, 2, 3, 4,", "max_tokens": 6, "logprobs": 20}
    plain = client.completions.create(**GREEDY, **order).choices[0].logprobs
    assert plain.tokens == [*" 5, 6,"] and plain.text_offset == [*range(6)]
    penalties = {"frequency_penalty": 0.25, "presence_penalty": 0.5}
    penalised = client.completions.create(**GREEDY, **order, **penalties).choices[0].logprobs
    # At the fourth step, a space has been generated once and a line break has not.
    before, after = (each.top_logprobs[3] for each in (plain, penalised))
    assert math.isclose(before[" "] - before["\n"] - 0.75, after[" "] - after["\n"], abs_tol=1e-3)
    for bad in [{"logprobs": 21}, {"presence_penalty": 3}, {"max_tokens": 8000}]:
        with pytest.raises(openai.BadRequestError):
            client.completions.create(**GREEDY, **order | bad)


def test_a_seed_repeats_samples_that_differ_from_each_other(client):
    order = {"model": "any", "prompt": "Once", "n": 2, "seed": 7, "max_tokens": 8}
    first, again = (
        [each.text for each in client.completions.create(**order).choices] for _ in "12"
    )
    assert first == again and first[0] != first[1]


def test_a_client_that_leaves_takes_its_generation_along(client, server):
    order = {"prompt": "a", "max_tokens": 8000, "extra_body": {"min_tokens": 8000}}
    with client.completions.create(**GREEDY, **order, stream=True) as stream:
        next(stream)
    server.wait_for("jobs", 0)


@pytest.mark.parametrize("encoding", [openai.omit, "float"])
def test_embeddings_are_those_of_sentence_transformers(client, encoding):
    reply = client.embeddings.create(
        model="any", input=["", REAL["sentence"]], encoding_format=encoding
    )
    product = sum(a * b for a, b in zip(reply.data[1].embedding, REAL["vector"], strict=True))
    assert math.isclose(product, 1, abs_tol=1e-4)
    short = client.embeddings.create(model="any", input=[101, 102], dimensions=8)
    assert (len(short.data[0].embedding), short.usage.total_tokens) == (8, 2)


def test_openais_token_ids_are_not_taken_for_the_models(client):
    # What LangChain's OpenAIEmbeddings sends for "The house is on the hill."
    ids = [[791, 3838, 374, 389, 279, 24898, 13]]
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
        client.embeddings.create(model="any", input=ids)
    vouched = client.embeddings.create(model="any", input=ids, extra_body={"model_tokens": True})
    assert vouched.usage.total_tokens == 7
    # BERT's ids of "hello", between [CLS] and [SEP].
    own, text = (
        client.embeddings.create(model="any", input=[each]).data[0].embedding
        for each in ([101, 7592, 102], "hello")
    )
    assert own == text


def test_a_cut_text_is_named_in_the_warnings(client):
    reply = client.embeddings.create(model="any", input=["short", "long " * 300])
    assert reply.warnings == ["input 1: the text was truncated to its first 256 tokens"]
    assert "warnings" not in client.embeddings.create(model="any", input="short").to_dict()


def tools(*names):
    return [{"type": "function", "function": {"name": name, "parameters": {}}} for name in names]


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": tools("weather"), "tool_choice": "none"},
        {"tools": tools("get_current_timestamp", "calculate_timestamp", "ask_user")},
        {"temperature": 2, "top_p": 0},
        {"stop": [""]},
        {"stop": ""},
    ],
    ids=str,
)
def test_open_webuis_fields_are_answered(client, fields):
    def chat(fields):
        messages = [{"role": "user", "content": "Go on: 1, 2, 3,"}]
        order = GREEDY | {"messages": messages, "max_tokens": 4} | fields
        return client.chat.completions.create(**order)

    reply, expected = chat(fields), chat({}).choices[0].message.content
    assert reply.choices[0].message.content == expected
    is_offered = "tools" in fields and "tool_choice" not in fields
    assert ("warnings" in reply.to_dict()) == is_offered


def test_a_negative_limit_is_the_default(client):
    reply = client.completions.create(**GREEDY, prompt="1, 2, 3,", max_tokens=-1)
    assert reply.usage.completion_tokens == 16


def test_a_message_without_content_is_an_empty_one(client):
    def answer(turn):
        messages = [*QUESTION, {"role": "assistant"} | turn, *QUESTION]
        reply = client.chat.completions.create(**GREEDY, messages=messages, max_tokens=3)
        return reply.choices[0].message.content, reply.usage.prompt_tokens

    assert answer({"content": None}) == answer({"tool_calls": []}) == answer({"content": ""})


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("completions", "[", "not a JSON object"),
        ("completions", {"prompt": "a " * 9000}, "context holds 8192"),
        ("completions", {"prompt": [999999]}, "outside the vocabulary"),
        ("completions", {"prompt": "a", "temperature": -1}, "temperature"),
        ("completions", {"prompt": "a", "n": 129}, "n must be"),
        ("completions", {"prompt": "a", "max_tokens": "many"}, "max_tokens"),
        ("chat/completions", {"messages": []}, "messages"),
        ("chat/completions", {"messages": QUESTION, "tools": [{}]}, "tools is not supported"),
        ("chat/completions", {"messages": [{"role": "bard", "content": ""}]}, "role"),
        ("chat/completions", {"messages": [{"role": "user", "content": [{}]}]}, "parts"),
        ("completions", {"prompt": [1, "a"]}, "prompt: invalid type"),
        ("embeddings", {"input": 3}, "neither a text"),
        ("embeddings", {"input": []}, "input must hold"),
        ("embeddings", {"input": "a", "dimensions": 385}, "dimensions"),
    ],
)
def test_a_bad_request_is_told_why(server, route, body, cause):
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(f"{server.url}/v1/{route}", data)
    assert refusal.value.code == 400 and cause in json.load(refusal.value)["error"]["message"]
