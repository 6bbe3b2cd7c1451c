"""Latimer's families, beside the list of those that CTranslate2 converts and runs."""

import importlib
import inspect
import json
import pkgutil
import re
import shutil
from types import SimpleNamespace

import ctranslate2 as peer
import numpy as np
import pytest
from ctranslate2.converters.transformers import _MODEL_LOADERS
from ctranslate2.specs.model_spec import ModelSpec

import latimer
import latimer.ctranslate2 as ours
from material import FIXTURES, STACKS

MANUAL = (FIXTURES.parents[1] / "docs" / "models.md").read_text(encoding="utf-8")


def has_reason(name):
    """Whether the manual has it in the first column of a table, and a sentence in the second."""
    return re.search(rf"^\| [^|]*`{name}`[^|]*\| [^|]{{20,}}\|$", MANUAL, re.MULTILINE)


def test_each_loader_is_supported_or_has_its_reason_in_the_manual(tmp_path):
    shutil.copy(STACKS / "gpt2-hf" / "model.safetensors", tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "unheard of"}))
    with pytest.raises(OSError, match=", only ") as refusal:
        latimer.Generator(tmp_path)
    supported = re.sub("[-_ ]", "", str(refusal.value).split(", only ")[1]).split(",")
    assert len(_MODEL_LOADERS) > 40
    for name in _MODEL_LOADERS:
        model_type = name.removesuffix("Config").replace("_", "").lower()
        assert (model_type in supported) != bool(has_reason(name)), name


def test_each_spec_is_supported_or_has_its_reason_in_the_manual():
    names = set()
    for found in pkgutil.iter_modules(peer.specs.__path__):
        module = importlib.import_module(f"ctranslate2.specs.{found.name}")
        for _, spec in inspect.getmembers(module, inspect.isclass):
            if issubclass(spec, ModelSpec) and spec.name is not ModelSpec.name:
                # Drama 3 is told its name when it is made.
                names.add(spec.name.fget(SimpleNamespace(_model_name=spec.__name__)))
    supported = MANUAL.split("The latest supported revisions")[1].split(".")[0]
    assert "WhisperSpec" in names
    for name in names:
        assert (f"`{name}`" in supported) != bool(has_reason(name)), name


@pytest.mark.parametrize("name", ["gemma4", "gemma4-unified", "qwen3.5"])
def test_the_peer_runs_a_converted_generator_alike(name, tmp_path):
    source = shutil.copytree(STACKS / f"{name}-hf", tmp_path / "source")
    shutil.copy(STACKS / "llama-hf" / "tokenizer.json", source)
    latimer.convert(source, converted := tmp_path / "converted", quantization="float32")
    names = json.loads((converted / "vocabulary.json").read_bytes())
    tokens = [[names[index] for index in [5, 9, 20, 7, 7, 11, 28, 4, 13]]]
    found, expected = (
        api.Generator(str(folder), compute_type="float32").score_batch(tokens)[0].log_probs
        for api, folder in [(ours, source), (peer, converted)]
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["umt5", "t5gemma", "t5gemma2"])
def test_the_peer_runs_a_converted_translator_alike(name, tmp_path):
    source = FIXTURES / "translation" / f"{name}-hf"
    latimer.convert(source, tmp_path, quantization="float32")
    pair = [[*"eraost"]], [[*"tsoa"]]
    found, expected = (
        api.Translator(str(folder), compute_type="float32").score_batch(*pair)[0].log_probs
        for api, folder in [(ours, source), (peer, tmp_path)]
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_wav2vec2_bert_gives_transformers_logits():
    expected = json.loads((STACKS / "expected.json").read_bytes())["speech"][2]["logits"]
    features = np.float32([(index * index // 7 % 61 - 30) / 30 for index in range(18 * 160)])
    model = ours.models.Wav2Vec2Bert(str(STACKS / "wav2vec2-bert-ct2"))
    found = model.encode(ours.StorageView.from_array(features.reshape(1, 18, 160)))
    np.testing.assert_allclose(np.asarray(found).ravel(), expected, atol=1e-3)
    with pytest.raises(ValueError, match="rows of 160"):
        model.encode(ours.StorageView.from_array(features.reshape(1, 36, 80)))
