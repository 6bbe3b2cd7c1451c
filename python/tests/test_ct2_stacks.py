"""`Generator`, `Encoder` and `models.Wav2Vec2`, beside CTranslate2's."""

import asyncio
import random

import ctranslate2 as peer
import numpy as np
import pytest

import latimer.ctranslate2 as ours
from material import STACKS, fields

PROMPTS = [["<s>", "a", "b"], ["k", "unheard of", "e"]]


@pytest.fixture(scope="module")
def both():
    return [api.Generator(str(STACKS / "gpt2-ct2")) for api in (ours, peer)]


def random_call(seed):
    draw = random.Random(seed)
    prompt = draw.choice([[], ["<s>"]]) + draw.choices("abcdefgh", k=draw.randint(1, 4))
    options = {
        "max_length": draw.choice([2, 7, 16]),
        "min_length": draw.choice([0, 2]),
        "repetition_penalty": draw.choice([1, 1.5]),
        "no_repeat_ngram_size": draw.choice([0, 2]),
        "disable_unk": draw.choice([False, True]),
        "suppress_sequences": draw.choice([None, [["q"], ["v", "z"]]]),
        "end_token": draw.choice([None, "z", ["y", "p"], [2, 19]]),
        "static_prompt": draw.choice([None, ["<s>", "m", "n"]]),
    }
    return draw, prompt, options


@pytest.mark.parametrize("seed", range(60))
def test_continuations_are_the_peers(both, seed):
    draw, prompt, options = random_call(seed)
    options |= {
        name: draw.random() < 0.5 for name in ("include_prompt_in_result", "return_end_token")
    }
    if options["max_length"] >= len(prompt):
        options |= draw.choice([{}, {"beam_size": 3, "num_hypotheses": 2, "length_penalty": 0.6}])
    [found], [expected] = (
        each.generate_batch([prompt], return_scores=True, **options) for each in both
    )
    assert (found.sequences, found.sequences_ids) == (expected.sequences, expected.sequences_ids)
    assert found.scores == pytest.approx(expected.scores, abs=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_streamed_tokens_are_the_peers(both, seed):
    _, prompt, options = random_call(seed)
    found, expected = (
        list(each.generate_tokens(prompt, return_log_prob=True, **options)) for each in both
    )
    assert list(map(fields, found)) == list(map(fields, expected))
    assert [s.log_prob for s in found] == pytest.approx([s.log_prob for s in expected], abs=1e-3)


def test_a_callback_sees_the_prompt_and_ends_a_sequence(both):
    def run(generator):
        steps = []

        def callback(step):
            steps.append(fields(step))
            return (step.batch_id, step.step) == (0, 3)

        results = generator.generate_batch(PROMPTS, min_length=8, max_length=8, callback=callback)
        return sorted(steps), [result.sequences for result in results]

    assert run(both[0]) == run(both[1])


def test_a_batch_streams_to_a_coroutine_that_may_leave_early(both):
    async def collect(generator, count):
        steps = []
        async for step in generator.async_generate_tokens(PROMPTS, min_length=6, max_length=6):
            steps.append(fields(step))
            if len(steps) == count:
                break
        return steps

    expected = asyncio.run(collect(both[1], None))
    assert asyncio.run(collect(both[0], None)) == expected
    assert asyncio.run(collect(both[0], 3)) == expected[:3]


@pytest.mark.parametrize("limit", [0, 3])
def test_scores_are_the_peers(both, limit):
    batch = [*PROMPTS, [], ["a"], list("abcdef"), [*"abcd", "</s>"], [*"abcd", "</s>", "e"]]
    results = (each.score_iterable(batch, 9, "tokens", max_input_length=limit) for each in both)
    for found, expected in zip(*results, strict=True):
        assert found.tokens == expected.tokens
        assert found.log_probs == pytest.approx(expected.log_probs, abs=1e-3)


def forms(api):
    """Return two inputs of 5 and 3 tokens, in each way that `forward_batch` takes them."""
    ids = np.array([[7, 21, 5, 13, 9, 0], [8, 6, 20, 0, 0, 0]], np.int32)
    dense = [api.StorageView.from_array(each) for each in (ids, np.array([5, 3], np.int32))]
    return [[[list("abcde"), list("xyz")]], [[ids[0, :5].tolist(), ids[1, :3].tolist()]], dense]


def assert_equal_but_for_padding(found, expected):
    assert found.shape == expected.shape
    for row, length in enumerate([5, 3]):
        pair = (np.asarray(each)[row, :length] for each in (found, expected))
        np.testing.assert_allclose(*pair, atol=1e-3)


@pytest.mark.parametrize("log_probs", [False, True])
def test_logits_are_the_peers(both, log_probs):
    for mine, theirs in zip(forms(ours), forms(peer), strict=True):
        found = both[0].forward_batch(*mine, return_log_probs=log_probs)
        assert_equal_but_for_padding(
            found, both[1].forward_batch(*theirs, return_log_probs=log_probs)
        )


@pytest.mark.parametrize("model", ["bert-ct2", "distilbert-ct2"])
def test_an_encoders_states_are_the_peers(model):
    encoders = [api.Encoder(str(STACKS / model)) for api in (ours, peer)]
    types = [None, [[0, 0, 1, 1, 0], [1, 0, 1]] if model == "bert-ct2" else None, None]
    for mine, theirs, kinds in zip(forms(ours), forms(peer), types, strict=True):
        found = encoders[0].forward_batch(*mine, token_type_ids=kinds)
        expected = encoders[1].forward_batch(*theirs, token_type_ids=kinds)
        assert_equal_but_for_padding(found.last_hidden_state, expected.last_hidden_state)
        if model == "bert-ct2":
            pooled = (np.asarray(each.pooler_output) for each in (found, expected))
            np.testing.assert_allclose(*pooled, atol=1e-3)
        else:
            assert found.pooler_output is expected.pooler_output is None


def test_wav2vec2s_logits_are_the_peers():
    samples = np.random.default_rng(0).normal(size=(2, 1, 3000)).astype(np.float32)
    found, expected = (
        api.models.Wav2Vec2(str(STACKS / "wav2vec2-layer-ct2")).encode(
            api.StorageView.from_array(samples)
        )
        for api in (ours, peer)
    )
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda g: g.generate_batch([[]]), ValueError, "empty"),
        (lambda g: g.generate_batch(["text"]), TypeError, "does not tokenize"),
        (lambda g: g.generate_batch([["a"] * 999]), ValueError, "context"),
        (lambda g: g.generate_batch(PROMPTS, end_token="unheard of"), ValueError, "unheard of"),
        (lambda g: g.forward_batch([[9999]]), ValueError, "9999"),
        (lambda g: g.forward_batch(forms(ours)[2][0]), ValueError, "lengths"),
        (lambda _: ours.Encoder(STACKS / "gpt2-ct2"), RuntimeError, "cannot be used"),
    ],
)
def test_a_bad_call_is_refused(both, call, error, words):
    with pytest.raises(error, match=words):
        call(both[0])
