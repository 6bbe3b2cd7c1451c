"""Text to text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Unpack

from . import _native
from ._model import AnyPath, LoadOptions, Model
from ._options import TranslateOptions
from ._streams import each, listed


@dataclass(slots=True)
class Translation:
    """The translation of one text. It prints as that."""

    text: str
    """It has as many lines as the source, with the same ones blank. A summary is one line."""
    alternatives: list[str]
    """The next best, if more than one hypothesis was asked for."""
    source_truncated: bool
    """Whether a sentence was too long for the model, and its end was left out."""
    target_truncated: bool
    """Whether a sentence's translation reached the limit on length."""
    warnings: list[str] = field(default_factory=list)
    """What the text lacks or has out of place, in plain sentences. Truncation is among them."""

    def __str__(self) -> str:
        """Return the text."""
        return self.text


class Translator(Model[_native.Translator]):
    """An encoder-decoder model for text, with its tokenizer."""

    def __init__(self, model: AnyPath, **options: Unpack[LoadOptions]) -> None:
        """Load a Hugging Face or CTranslate2 directory, or a hub id."""
        super().__init__(_native.Translator.load, model, options)

    @property
    def source_languages(self) -> list[str]:
        """The codes that the model translates from, as far as its files say."""
        return self._native.languages()[0]

    @property
    def target_languages(self) -> list[str]:
        """The codes that it translates into."""
        return self._native.languages()[1]

    def translate(self, text: str, **options: Unpack[TranslateOptions]) -> Translation:
        """Translate a text of any length, line by line and sentence by sentence."""
        return self.translate_batch([text], **options)[0]

    def translate_batch(
        self, texts: Iterable[str], **options: Unpack[TranslateOptions]
    ) -> list[Translation]:
        """Translate many texts, which is much faster than one after another."""
        return [Translation(*item) for item in each(self._native.translate(listed(texts), options))]
