"""`models.Whisper`, beside CTranslate2's."""

import random

import ctranslate2 as peer
import numpy as np
import pytest
from faster_whisper import decode_audio
from faster_whisper.audio import pad_or_trim
from faster_whisper.feature_extractor import FeatureExtractor

import latimer.ctranslate2 as ours
from material import FIXTURES, GERMAN, SAMPLE

TOY = str(FIXTURES / "whisper" / "ct2-float32")
# The toy's ids.
START, ENGLISH, TRANSCRIBE, PREVIOUS, UNTIMED, ZERO = 264, 265, 270, 272, 274, 275


def view(api, array):
    return api.StorageView.from_array(array)


@pytest.fixture(scope="module")
def toys():
    return {api: api.models.Whisper(TOY) for api in (ours, peer)}


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(0).uniform(-1, 1, (2, 80, 200)).astype(np.float32)


def test_properties_and_the_encoders_output_are_the_peers(toys, noise):
    names = ["is_multilingual", "n_mels", "num_languages", "num_workers", "compute_type", "device"]
    assert [getattr(toys[ours], name) for name in names] == [
        getattr(toys[peer], name) for name in names
    ]
    found, expected = (toys[api].encode(view(api, noise)) for api in (ours, peer))
    assert (found.shape, found.dtype.name) == (expected.shape, expected.dtype.name)
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), atol=1e-4)


@pytest.mark.parametrize("seed", range(60))
def test_a_search_with_any_prompt_and_options_is_the_peers(toys, noise, seed):
    choose = random.Random(seed).choice
    timed = choose([True, False])
    prompt = [
        *choose([[], [PREVIOUS, 40, 41, 42]]),
        *choose([[START], [START, ENGLISH, TRANSCRIBE]]),
        *([] if timed else [UNTIMED]),
        *choose([[], [], [ZERO, 50, 51] if timed else [50, 51]]),
    ]
    beam = choose([1, 2, 5])
    options = {
        "beam_size": beam,
        "num_hypotheses": choose([1, beam]),
        "patience": choose([1, 2]),
        "length_penalty": choose([0, 0.6, 1]),
        "repetition_penalty": choose([1, 1.5]),
        "no_repeat_ngram_size": choose([0, 2]),
        "max_length": choose([11, 24, 60]),
        "max_initial_timestamp_index": choose([5, 50]),
        "suppress_blank": choose([True, False]),
        "suppress_tokens": choose([[-1], None, [-1, 60, 61], list(range(200))]),
        "return_scores": True,
        "return_no_speech_prob": True,
    }
    results = (
        toys[api].generate(view(api, noise), [prompt] * 2, **options) for api in (ours, peer)
    )
    for found, expected in zip(*results, strict=True):
        assert found.sequences_ids == expected.sequences_ids
        assert found.sequences == expected.sequences
        assert found.scores == pytest.approx(expected.scores, abs=1e-3)
        assert found.no_speech_prob == pytest.approx(expected.no_speech_prob, rel=1e-3)


@pytest.mark.parametrize(("frames", "width"), [(200, 7), ([200, 61], 3), ([1, 120], 1), (90, 11)])
def test_alignments_are_the_peers(toys, noise, frames, width):
    texts = [[40, 50, 60, 70, 80], [45, 55, 65, 75, 85]]
    results = (
        toys[api].align(
            view(api, noise), [START, ENGLISH], texts, frames, median_filter_width=width
        )
        for api in (ours, peer)
    )
    for found, expected in zip(*results, strict=True):
        assert found.alignments == expected.alignments
        assert found.text_token_probs == pytest.approx(expected.text_token_probs, rel=1e-3)


def test_a_real_model_detects_spells_and_is_capped_as_in_the_peer(tiny):
    spectrograms = [FeatureExtractor()(decode_audio(str(path))) for path in (SAMPLE, GERMAN)]
    features = np.stack([pad_or_trim(each) for each in spectrograms])
    prompt = ["<|startoftranscript|>", "<|de|>", "<|transcribe|>"]

    def results(api):
        model = api.models.Whisper(tiny, compute_type="float32")
        encoded = model.encode(view(api, features))
        german = view(api, np.asarray(encoded)[1:].copy())
        [endless] = model.generate(german, [prompt], beam_size=1, suppress_tokens=[50257])
        spoken = [each.sequences for each in model.generate(encoded, [prompt] * 2)]
        return model.detect_language(encoded), spoken, len(endless.sequences_ids[0])

    (languages, *found), (expected_languages, *expected) = results(ours), results(peer)
    assert found == expected
    assert found[1] == 224
    assert [ranking[0][0] for ranking in languages] == ["<|en|>", "<|de|>"]
    for ranking, expected_ranking in zip(languages, expected_languages, strict=True):
        assert dict(ranking) == pytest.approx(dict(expected_ranking), abs=1e-4)


def test_an_encoding_serves_another_model_and_outlives_its_own(toys, noise):
    model, prompts = ours.models.Whisper(TOY), [[START]] * 2
    expected = toys[peer].generate(view(peer, noise), prompts, max_length=20)
    encoded = model.encode(view(ours, noise))
    model.unload_model()
    with pytest.raises(RuntimeError, match="unloaded"):
        model.generate(encoded, prompts)
    model.load_model()
    foreign = model.encode(view(ours, noise))
    for user, features in [(model, encoded), (toys[ours], foreign)]:
        pending = user.generate(features, prompts, max_length=20, asynchronous=True)
        assert [each.result().sequences for each in pending] == [
            each.sequences for each in expected
        ]


def test_samples_follow_the_seed(toys, noise):
    def draw(seed):
        ours.set_random_seed(seed)
        options = {"beam_size": 1, "num_hypotheses": 3, "sampling_topk": 0, "max_length": 20}
        results = toys[ours].generate(view(ours, noise), [[START]] * 2, **options)
        return [tuple(ids) for result in results for ids in result.sequences_ids]

    assert draw(1) == draw(1) != draw(2)
    assert len(set(draw(1))) == 6


@pytest.mark.parametrize(
    ("shape", "prompts", "options", "error", "words"),
    [
        ((80, 200), [[START]], {}, ValueError, "shape"),
        ((1, 128, 200), [[START]], {}, ValueError, "shape"),
        ((1, 80, 3001), [[START]], {}, ValueError, "3000 frames"),
        ((1, 80, 0), [[START]], {}, ValueError, "frames"),
        ((2, 80, 200), [[START]], {}, ValueError, "1 prompts for 2 windows"),
        ((1, 80, 200), [[ENGLISH]], {}, ValueError, "startoftranscript"),
        ((1, 80, 200), [[START, 9999]], {}, ValueError, "9999"),
        ((1, 80, 200), [[40] * 70 + [START]], {}, ValueError, "64"),
        ((1, 80, 200), [[START]], {"max_length": 1}, ValueError, "no room"),
        ((1, 80, 200), [[START]], {"beam_size": 0}, ValueError, "beam size"),
        ((1, 80, 200), [[START]], {"num_hypotheses": 6}, ValueError, "hypotheses"),
        ((1, 80, 200), [[START]], {"suppress_tokens": [9999]}, ValueError, "9999"),
        ((1, 80, 200), [[START]], {"return_logits_vocab": True}, NotImplementedError, "logits"),
    ],
)
def test_a_bad_request_is_refused(toys, shape, prompts, options, error, words):
    with pytest.raises(error, match=words):
        toys[ours].generate(view(ours, np.zeros(shape, np.float32)), prompts, **options)
