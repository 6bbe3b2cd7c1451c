"""The names, signatures and arrays of `latimer.ctranslate2`, beside CTranslate2's."""

import ast
import inspect
import re
from operator import attrgetter

import ctranslate2 as peer
import numpy as np
import pytest

import latimer.ctranslate2 as ours

MODELS = ["Translator", "Generator", "Encoder", "models.Whisper", "models.Wav2Vec2"]
MODELS += ["models.Wav2Vec2Bert"]
RESULTS = [
    "TranslationResult",
    "GenerationResult",
    "GenerationStepResult",
    "ScoringResult",
    "ExecutionStats",
    "EncoderForwardOutput",
    "models.WhisperGenerationResult",
]


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def parameters(function):
    """Return each parameter's name, default and whether it needs its name, but for the first."""
    if inspect.isfunction(function):
        found = [
            (each.name, each.default, each.kind is each.KEYWORD_ONLY)
            for each in inspect.signature(function).parameters.values()
        ]
        return [(n, list(d) if isinstance(d, tuple) else d, named) for n, d, named in found[1:]]
    # A compiled method has its signature in the first line of its documentation.
    before, _, after = function.__doc__.split(") -> ")[0].partition(", *, ")
    found = []
    for part, named in [(before, False), (after, True)]:
        for name, rest in re.findall(r"(\w+): (.*?)(?=, \w+: |$)", part):
            default = rest.partition(" = ")[2]
            found.append((name, ast.literal_eval(default) if default else inspect._empty, named))
    return found[1:]


def test_the_module_has_the_peers_names_but_for_its_specs():
    others = {"specs", "extensions", "logging", "sys"}
    assert public(peer) - others <= public(ours)
    assert ours.clear_cpu_allocator_cache() is peer.clear_cpu_allocator_cache()
    assert ours.__version__ == peer.__version__
    with pytest.raises(AttributeError, match=r"latimer\.convert"):
        _ = ours.specs


@pytest.mark.parametrize("name", MODELS)
def test_a_model_has_the_peers_methods_with_their_defaults(name):
    found, expected = attrgetter(name)(ours), attrgetter(name)(peer)
    assert public(found) == public(expected)
    for method in {"__init__", *public(expected)}:
        if callable(getattr(expected, method)):
            assert parameters(getattr(found, method)) == parameters(getattr(expected, method))


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_has_the_peers_fields(name):
    assert set(attrgetter(name)(ours).__dataclass_fields__) == public(attrgetter(name)(peer))


def test_the_cpus_compute_types_are_among_the_peers():
    assert {"int8", "float32"} <= ours.get_supported_compute_types("cpu")
    assert ours.get_supported_compute_types("cpu") <= peer.get_supported_compute_types("cpu")


def test_a_missing_gpu_is_an_error_that_names_both_vendors():
    if ours.get_cuda_device_count():
        pytest.skip("this machine has a GPU")
    with pytest.raises(RuntimeError, match=r"NVIDIA.*AMD"):
        ours.get_supported_compute_types("cuda")


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "float16", "float32"])
@pytest.mark.parametrize("shape", [(), (5,), (3, 4)])
def test_a_view_shares_its_array_and_prints_as_the_peers(dtype, shape):
    array = np.zeros(shape, dtype)
    found, expected = ours.StorageView.from_array(array), peer.StorageView.from_array(array)
    array[...] = np.arange(array.size).reshape(shape) * 1.5 - 4
    assert np.shares_memory(np.asarray(found), array)
    assert (found.shape, found.dtype.name, str(found)) == (expected.shape, dtype, str(expected))


def test_conversions_round_as_the_peers():
    array = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    for name in ("bfloat16", "float16"):
        found, expected = (
            api.StorageView.from_array(array)
            .to(getattr(api.DataType, name))
            .to(api.DataType.float32)
            for api in (ours, peer)
        )
        np.testing.assert_array_equal(np.asarray(found), np.asarray(expected))


@pytest.mark.parametrize(
    "array",
    [[1.0], np.zeros(2), np.zeros((2, 3), np.float32).T, np.broadcast_to(np.float32(1), (1,))],
)
def test_an_array_that_the_peer_refuses_is_refused(array):
    for api in (ours, peer):
        with pytest.raises(ValueError):
            api.StorageView.from_array(array)
