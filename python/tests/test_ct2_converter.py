"""`TransformersConverter`, whose output CTranslate2 itself reads."""

import shutil

import ctranslate2 as peer
import pytest

from latimer.ctranslate2.converters import TransformersConverter
from material import FIXTURES, SAMPLE, SENTENCE, python

MARIAN = FIXTURES / "translation" / "marian-hf"
# The arguments that WhisperLive gives.
PROGRAM = """
import sys
import ctranslate2.converters
from faster_whisper import WhisperModel

files = ["tokenizer.json", "preprocessor_config.json"]
converter = ctranslate2.converters.TransformersConverter("openai/whisper-tiny", copy_files=files)
model = converter.convert(output_dir=sys.argv[1], quantization="float32", force=False)
print("".join(segment.text for segment in WhisperModel(model).transcribe(sys.argv[2])[0]))
"""


def names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(MARIAN, tmp_path / "source")


def test_an_unchanged_program_converts_whisper_and_transcribes(tmp_path):
    (script := tmp_path / "program.py").write_text(PROGRAM)
    result = python("-m", "latimer.ctranslate2", script, tmp_path / "new" / "tiny", SAMPLE)
    assert result.stdout.strip() == SENTENCE, result.stderr


def test_the_peer_scores_a_conversion_as_it_scores_its_own(tmp_path):
    ours = TransformersConverter(str(MARIAN)).convert(str(tmp_path / "model"))
    tokens = [["▁a", "▁the", "</s>"]]
    found, expected = (
        peer.Translator(model).score_batch(tokens, tokens)[0].log_probs
        for model in (ours, str(MARIAN.with_name("marian-ct2")))
    )
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("asked", "stored"), [(None, "float16"), ("int8", "int8_float16")])
def test_load_as_float16_sets_the_type_that_quantization_leaves(tmp_path, asked, stored):
    TransformersConverter(MARIAN, load_as_float16=True).convert(tmp_path / "a", quantization=asked)
    TransformersConverter(MARIAN).convert(tmp_path / "b", quantization=stored)
    assert (tmp_path / "a/model.bin").read_bytes() == (tmp_path / "b/model.bin").read_bytes()


def test_named_files_and_a_vocabulary_map_go_with_the_model(source, tmp_path):
    (source / "README.md").write_text("A model.")
    (vmap := tmp_path / "map").write_text("a\tb\n")
    TransformersConverter(source, copy_files=["README.md"]).convert(tmp_path / "out", vmap=vmap)
    assert (tmp_path / "out/README.md").read_text() == "A model."
    assert (tmp_path / "out/vmap.txt").read_text() == "a\tb\n"


def test_only_force_replaces_a_directory_and_only_with_a_whole_model(source, tmp_path):
    (output := tmp_path / "out").mkdir()
    (output / "notes.txt").write_text("Mine.")
    with pytest.raises(RuntimeError, match="exists already"):
        TransformersConverter(source).convert(output)
    with pytest.raises(ValueError, match=r"no file absent\.json"):
        TransformersConverter(source, copy_files=["absent.json"]).convert(output, force=True)
    for holder in (source, tmp_path):
        with pytest.raises(ValueError, match="would delete"):
            TransformersConverter(source).convert(holder, force=True)
    assert (names(output), names(source)) == (["notes.txt"], names(MARIAN))

    TransformersConverter(source).convert(output, force=True)
    assert peer.contains_model(str(output)) and "notes.txt" not in names(output)
    assert names(tmp_path) == ["out", "source"]
