"""Text to vectors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._model import AnyPath, LoadOptions, Model, logger
from ._options import EmbedOptions
from ._streams import each, listed


@dataclass(slots=True, eq=False)
class Embedding:
    """One text as a vector."""

    vector: NDArray[np.float32]
    tokens: int
    """The tokens that the model saw."""
    truncated: bool
    """Whether the text was too long, and its end was left out."""
    warnings: list[str]
    """A sentence for each thing that was lost, such as that end."""


class Encoder(Model[_native.Encoder]):
    """An encoder-only model, with its tokenizer and its pooling."""

    dimensions: int
    """The numbers in a vector."""
    max_tokens: int
    """A longer text is cut down to this, with a warning."""

    def __init__(self, model: AnyPath, **options: Unpack[LoadOptions]) -> None:
        """Load a Hugging Face or CTranslate2 directory, or a hub id."""
        super().__init__(_native.Encoder.load, model, options)
        self.dimensions, self.max_tokens = self._native.describe()

    def embed(self, text: str, **options: Unpack[EmbedOptions]) -> NDArray[np.float32]:
        """Return the vector of a text."""
        return self.embed_batch([text], **options).ravel()

    def embed_batch(
        self, texts: Iterable[str], **options: Unpack[EmbedOptions]
    ) -> NDArray[np.float32]:
        """Return a row for each text. This is much faster than one after another."""
        content, cut = bytearray(), 0
        for vector, _, truncated, _ in each(self._native.embed(listed(texts), options)):
            content += vector
            cut += truncated
        if cut:
            logger.warning("%d of the texts were cut down to %d tokens", cut, self.max_tokens)
        width = options.get("dimensions") or self.dimensions
        return np.frombuffer(content, np.float32).reshape(-1, width)

    def embeddings(self, texts: Iterable[str], **options: Unpack[EmbedOptions]) -> list[Embedding]:
        """Return each text's vector with its warnings, which `embed_batch` only logs."""
        items = each(self._native.embed(listed(texts), options))
        return [
            Embedding(np.frombuffer(vector, np.float32), tokens, truncated, warnings)
            for vector, tokens, truncated, warnings in items
        ]
