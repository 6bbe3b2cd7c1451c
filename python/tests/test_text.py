"""`latimer.Translator`, `Generator` and `Encoder`, which take plain text."""

import json

import numpy as np
import pytest

import latimer
from material import STACKS, T5, TO_GERMAN

# What Transformers and sentence-transformers give.
EXPECTED = json.loads((STACKS / "texts.json").read_text(encoding="utf-8"))
EXACT = {"device": "cpu", "compute_type": "float32"}


@pytest.fixture(scope="module")
def translator():
    return latimer.Translator(T5, **EXACT)


@pytest.fixture(scope="module")
def generator():
    return latimer.Generator("HuggingFaceTB/SmolLM2-135M-Instruct", **EXACT)


@pytest.fixture(scope="module")
def encoder():
    return latimer.Encoder(STACKS / "modules-hf", **EXACT)


def test_a_translation_keeps_its_lines(translator):
    texts = ["The house is wonderful.\n\nThat is good.", ""]
    results = translator.translate_batch(iter(texts), source_prefix=TO_GERMAN)
    assert list(map(str, results)) == ["Das Haus ist wunderbar.\n\nDas ist gut.", ""]
    short = translator.translate(texts[0], source_prefix=TO_GERMAN, max_length=2, hypotheses=2)
    assert (short.text[:8], len(short.alternatives), short.target_truncated) == (
        "Das Haus",
        1,
        True,
    )


def test_a_chat_is_answered_as_by_transformers_whole_or_in_pieces(generator):
    chat = [{"role": "user", "content": EXPECTED["real"]["question"]}]
    options = {"max_length": 20, "repetition_penalty": 1.3}
    pieces = list(generator.stream(chat, **options))
    assert generator.generate(chat, **options).text == "".join(pieces) == EXPECTED["real"]["answer"]
    assert len(pieces) > 5


def test_a_text_is_continued_up_to_a_stop(generator):
    prompts = ["1, 2, 3, 4,", "a, b, c, d, e,"]
    numbers, letters = generator.generate_batch(prompts, stop_sequences=[", 7"], max_length=8)
    assert (numbers.text, numbers.truncated) == (" 5, 6", False)
    assert (letters.text, letters.truncated) == (" f, g, h, i,", True)


def test_a_text_that_the_context_cuts_has_a_warning(caplog):
    generator = latimer.Generator(STACKS / "opt-hf", **EXACT)
    [warning] = generator.generate("x" * 36, min_length=8).warnings
    assert "context of 40" in warning
    assert list(generator.stream("x" * 36, min_length=8)) and warning in caplog.text


def test_vectors_are_those_of_sentence_transformers(encoder, caplog):
    vectors = encoder.embed_batch(EXPECTED["texts"])
    np.testing.assert_allclose(vectors, EXPECTED["vectors"], atol=1e-4)
    assert "cut down to 24 tokens" in caplog.text
    np.testing.assert_array_equal(encoder.embed(EXPECTED["texts"][0]), vectors[0])
    short, long = encoder.embeddings(["a", "a " * 99])
    assert (short.warnings, long.warnings) == (
        [],
        ["the text was truncated to its first 24 tokens"],
    )
    assert encoder.embed_batch([], dimensions=4).shape == (0, 4)


def test_every_documented_option_is_taken(translator, generator, encoder):
    def unset(options):
        return dict.fromkeys(options.__annotations__)

    assert translator.translate("", **unset(latimer.TranslateOptions)).text == ""
    assert generator.generate_batch([], **unset(latimer.GenerateOptions)) == []
    assert encoder.embed("a", **unset(latimer.EmbedOptions)).shape == (12,)
    assert latimer.Encoder(STACKS / "modules-hf", **unset(latimer.LoadOptions)).dimensions == 12


def test_bad_input_is_refused(translator, generator, encoder):
    for batch in (translator.translate_batch, generator.generate_batch, encoder.embed_batch):
        with pytest.raises(TypeError, match="not one text"):
            batch("a text")
        with pytest.raises(TypeError):
            batch([None])
    with pytest.raises(TypeError, match="role and content"):
        generator.generate([{"content": "Hello."}])
    with pytest.raises(ValueError, match="context"):
        generator.generate("word " * 20_000)
    with pytest.raises(ValueError, match="dimensions"):
        encoder.embed("a", dimensions=13)
