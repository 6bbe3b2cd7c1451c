"""What a translation carries over and reports. The German is Transformers', with t5-small."""

import pytest

import latimer
from material import T5


@pytest.fixture(scope="module")
def translator():
    return latimer.Translator(T5, device="cpu", compute_type="float32")


def test_t5_is_told_its_languages_or_asks_for_them(translator):
    result = translator.translate("<i>The house is wonderful.</i> ♪", target_language="de")
    assert (result.text, result.warnings) == ("<i>Das Haus ist wunderbar.</i> ♪", [])
    with pytest.raises(ValueError, match="needs a source and a target language"):
        translator.translate("The house is wonderful.")


def test_truncation_is_a_warning(translator):
    result = translator.translate("The house is wonderful.", target_language="de", max_length=2)
    assert result.warnings == ["a translation reached the limit on length, and was truncated"]
